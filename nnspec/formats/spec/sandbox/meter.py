"""Counts the work of a running spec against the limits.

A step is one piece of syntax evaluated, one item drawn from an iterator, or a few items that a library reads or makes.
Since making an item costs a step, the limit on steps bounds memory as well as time.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import ItemsView, Iterator, MappingView, Sequence, Set
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from nnspec.formats.spec.syntax.tree import Script
from nnspec.model import limits
from nnspec.model.errors import Location

ITEMS_PER_STEP = 4
COLLECTIONS: tuple[Any, ...] = (list, tuple, dict, deque, Set, MappingView)
_SIZED = frozenset({list, tuple, str, dict})
_HASH_BITS = 60
_STEPS_PER_COLLECTION = 8
_STEPS_PER_WIDE_INTEGER = 2000
_PLAIN_NUMBERS = frozenset({float, bool, np.float64, np.float32, np.int64, np.int32})


class Meter:
    __slots__ = ("call", "depth", "limits", "steps_left")

    def __init__(self, script: Script) -> None:
        self.limits = limits.current()
        self.steps_left = self.limits.steps
        self.depth = 0
        self.call = script, 0
        """The place of the call that is being made."""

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
    script, offset = current().call
    return script.location(offset)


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
    return len(value) if isinstance(value, COLLECTIONS) else 0


def weigh(value: Any) -> int:
    """Pay for reading all of a value, as printing it does, and return its count of items."""
    weight = _Scales().weight(value, current().limits.nesting)
    reserve(weight)
    return weight


def weigh_to_compare(value: Any) -> tuple[int, int]:
    """Pay for hashing or comparing a value's parts. Returns its count of items, and that of its largest array."""
    scales = _Scales()
    weight = scales.weight(value, current().limits.nesting)
    # An array is broadcast against whatever it meets, and any number of wide integers can have one hash.
    reserve(max(weight, scales.largest_array * (weight - scales.largest_array - 1)))
    current().spend(_STEPS_PER_WIDE_INTEGER * scales.wide_integers)
    return weight, scales.largest_array


class _Scales:
    def __init__(self) -> None:
        self.largest_array = self.wide_integers = 0
        self._known: dict[int, int] = {}  # a shared part counts each time that it occurs, but is visited once

    def weight(self, value: Any, depth_left: int) -> int:
        if type(value) is int:
            if value.bit_length() <= _HASH_BITS:
                return 1
            self.wide_integers += 1
            return value.bit_length() // 16
        if type(value) is str:
            return len(value) or 1
        if weight := getattr(value, "weight", 0) or self._known.get(id(value)):
            return weight
        if type(value) is range:
            widest = max(abs(value.start), abs(value.stop))
            self.wide_integers += length(value) * (widest.bit_length() > _HASH_BITS)
            return 1 + length(value) * self.weight(widest, depth_left)
        if (parts := _parts(value)) is None:
            self.largest_array = max(self.largest_array, value.size if type(value) is np.ndarray else 0)
            return max(length(value), 1)
        if depth_left == 0:
            raise limits.exceeded("nesting", "the depth of a value")
        kinds = set(map(type, parts))
        is_flat = kinds <= _PLAIN_NUMBERS or (kinds == {int} and max(map(int.bit_length, parts)) <= _HASH_BITS)
        current().spend(_STEPS_PER_COLLECTION + (0 if is_flat else len(parts)))
        weight = 1 + (len(parts) if is_flat else sum([self.weight(part, depth_left - 1) for part in parts]))
        self._known[id(value)] = weight
        return weight


def _parts(value: Any) -> Sequence[Any] | None:
    if isinstance(value, (list, tuple)):
        return value
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, ItemsView):  # its pairs are made on demand, so they have no identity to be known by
        return [half for pair in value for half in pair]
    if type(value) is slice:
        return value.start, value.stop, value.step
    return list(value) if isinstance(value, COLLECTIONS) else None
