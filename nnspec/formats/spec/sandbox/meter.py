"""Counts the work of a running spec against the limits.

A step is one piece of syntax evaluated, one item drawn from an iterator, or a few items that a library reads or makes.
Since making an item costs a step, the limit on steps bounds memory as well as time.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator, MappingView, Set
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from nnspec.formats.spec.syntax.tree import Source
from nnspec.model import limits
from nnspec.model.errors import Location

ITEMS_PER_STEP = 4
COLLECTIONS = (list, tuple, dict, deque, Set, MappingView)
_SIZED = frozenset({list, tuple, str, dict})
_LARGEST_ARRAY = 0  # a key that is no object's id
_PLAIN_NUMBERS = frozenset({float, bool, np.float64, np.float32, np.int64, np.int32})


class Meter:
    __slots__ = ("call_offset", "depth", "limits", "source", "steps_left")

    def __init__(self, source: Source) -> None:
        self.source = source
        self.limits = limits.current()
        self.steps_left = self.limits.steps
        self.depth = 0
        self.call_offset = 0

    def spend(self, steps: int) -> None:
        self.steps_left -= steps
        if self.steps_left < 0:
            raise limits.exceeded("steps", "the spec's work")


_running: ContextVar[Meter] = ContextVar("meter")
current = _running.get


@contextmanager
def running(meter: Meter) -> Iterator[None]:
    token = _running.set(meter)
    try:
        yield
    finally:
        _running.reset(token)


def here() -> Location:
    """The place of the call that the spec is making."""
    meter = current()
    return meter.source.location(meter.call_offset)


def reserve(items: int) -> None:
    """Pay for a value of this many items before it is made or read."""
    meter = current()
    if items > meter.limits.value_size:
        raise limits.exceeded("value_size", f"a value of {items:,} items" if items < 10**30 else "this value")
    if items >= ITEMS_PER_STEP:
        meter.spend(items // ITEMS_PER_STEP)


def reserve_bits(bits: int) -> None:
    """Pay for arithmetic on an integer of this size, which takes quadratic time."""
    if bits > 64:
        limits.check("integer_bits", bits, "an integer")
        current().spend((bits // 256) ** 2)


def extent(shape: Any) -> int:
    """The items of an array. An empty axis counts as one, since a reduction or `tolist` may drop it."""
    return math.prod(max(int(size), 1) for size in shape)


def length(value: Any) -> int:
    """The items directly in a value; 0 for an iterator, which pays as it goes."""
    if type(value) in _SIZED:
        return len(value)
    if type(value) is range:
        return max(0, -((value.start - value.stop) // value.step))
    if isinstance(value, np.ndarray):
        return extent(value.shape)
    return len(value) if isinstance(value, (str, *COLLECTIONS)) else 0


def weigh(value: Any) -> int:
    """Pay for reading all of a value, as hashing or printing it does, and return its count of items."""
    weight = _weight(value, {}, current().limits.nesting)
    reserve(weight)
    return weight


def weigh_to_compare(values: Any) -> None:
    """The same for values whose parts may be compared, where an array is broadcast against whatever it meets."""
    known: dict[int, int] = {}
    weight = _weight(values, known, current().limits.nesting)
    largest = known.get(_LARGEST_ARRAY, 0)
    reserve(max(weight, largest * (weight - largest - 1)))


def _weight(value: Any, known: dict[int, int], depth_left: int) -> int:
    if type(value) is int:
        return 1 + value.bit_length() // 16 if value.bit_length() > 64 else 1
    if type(value) is str:
        return len(value) or 1
    if weight := getattr(value, "weight", 0):
        return weight
    if type(value) is range:
        return 1 + length(value) * _weight(max(abs(value.start), abs(value.stop)), known, depth_left)
    if type(value) is slice:
        parts: Any = (value.start, value.stop, value.step)
    elif isinstance(value, dict):
        parts = [*value, *value.values()]
    elif isinstance(value, COLLECTIONS):
        parts = value if isinstance(value, (list, tuple)) else _members(value)
    else:
        if type(value) is np.ndarray:
            known[_LARGEST_ARRAY] = max(known.get(_LARGEST_ARRAY, 0), value.size)
        return max(length(value), 1)
    # Shared parts count each time that they occur, but are visited once.
    if id(value) not in known:
        if depth_left == 0:
            raise limits.exceeded("nesting", "the depth of a value")
        kinds = set(map(type, parts))
        if kinds <= _PLAIN_NUMBERS or (kinds == {int} and max(map(int.bit_length, parts)) <= 64):
            known[id(value)] = 1 + len(parts)
        else:
            current().spend(len(parts))
            known[id(value)] = 1 + sum([_weight(part, known, depth_left - 1) for part in parts])
    return known[id(value)]


def _members(collection: Any) -> list[Any]:
    """A dict's items are made on demand, so they have no identity to be known by: take their halves instead."""
    is_items = isinstance(collection, type({}.items()))
    return [half for item in collection for half in item] if is_items else list(collection)
