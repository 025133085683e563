"""Cutting a failing test's dimensions short: its batch, rows, columns, channels, kernel, and any other.

Which axes make one dimension is found by trying: they are the fewest that can be cut together and leave a valid test.
That takes only runs of the reference, which cost little beside those of a device.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from nnspec.device.reduction.editing import Setting, compensated, given_values, settings, settled, with_values
from nnspec.device.reduction.search import Search, WrongValue
from nnspec.judge.differences import short_name
from nnspec.model.graph import Value
from nnspec.model.testcase import TestCase

_MOST_COMBINATIONS = 400
_LONGEST_WINDOW = 24
_WINDOWS_TRIED = 2


class _Axis(NamedTuple):
    value: int
    """A position in `given_values`."""
    axis: int


class _Dimension(NamedTuple):
    """Axes and settings whose sizes are multiples of the first axis's, and must stay so."""

    first: _Axis
    others: tuple[_Axis | Setting, ...]

    def length(self, test: TestCase) -> int:
        return given_values(test)[self.first.value].shape[self.first.axis]

    def cropped(self, test: TestCase, kept: range, seed: int) -> TestCase | None:
        values, length, new = given_values(test), self.length(test), {}
        for member in (self.first, *self.others):
            if isinstance(member, _Axis):
                value = values[member.value]
                factor = value.shape[member.axis] // length
                new[value.tensor] = _sliced(value, member.axis, slice(kept.start * factor, kept.stop * factor))
            else:
                test = member.changed(test, member.value(test) // length * len(kept))
        return settled(with_values(test, new), seed)


def crop_dimensions(search: Search) -> bool:
    """Whether anything was cut. Dimensions of the result go first, since the wrong value shows where to cut them."""
    start = search.failing
    if not (whole := settled(start.test, search.seed)):
        return False
    found = [
        (dimension, _result_axis(whole, probe, start.symptom.wrong))
        for dimension, probe in _dimensions(whole, search.seed)
    ]
    for dimension, axis in sorted(found, key=lambda each: each[1] is None):
        if axis is None:
            _keeps(search, dimension, range(1))
        else:
            windows = islice(_windows_of_wrong_value(search, dimension, axis), _WINDOWS_TRIED)
            any(_keeps(search, dimension, kept) for kept in windows)
        _trim_ends(search, dimension)
    return search.failing is not start


def _dimensions(test: TestCase, seed: int) -> Iterator[tuple[_Dimension, TestCase]]:
    """Each dimension that can be cut, with a test in which it is shorter."""
    values, taken = given_values(test), set[_Axis | Setting]()
    sizes: dict[_Axis | Setting, int] = {
        _Axis(at, axis): size for at, value in enumerate(values) for axis, size in enumerate(value.shape) if size > 1
    }
    axes = [each for each in sizes if isinstance(each, _Axis)]
    sizes |= {each: size for each in settings(test) if type(size := each.value(test)) is int and size > 1}
    for first in (each for each in axes if each not in taken):
        length = sizes[first]
        multiples = sorted((each for each in sizes if sizes[each] % length == 0), key=sizes.__getitem__)
        shorter = dict.fromkeys(size for size in (*range(length - 1, length - 5, -1), length // 2) if size > 0)
        for dimension in islice(_joined(first, multiples), _MOST_COMBINATIONS):
            if probes := [probe for size in shorter if (probe := dimension.cropped(test, range(size), seed))]:
                taken.update(dimension.others)
                yield dimension, probes[-1]
                break


def _joined(first: _Axis, candidates: list[_Axis | Setting]) -> Iterator[_Dimension]:
    """The axis with ever more others, but never with two axes of one tensor."""
    candidates = [each for each in candidates if not (isinstance(each, _Axis) and each.value == first.value)]
    for count in range(len(candidates) + 1):
        for others in islice(combinations(candidates, count), _MOST_COMBINATIONS):
            tensors = [each.value for each in others if isinstance(each, _Axis)]
            if len(set(tensors)) == len(tensors):
                yield _Dimension(first, others)


def _result_axis(whole: TestCase, probe: TestCase, wrong: WrongValue | None) -> int | None:
    """The axis of the wrong output that is shorter in the probe, if any."""
    if not wrong:
        return None
    before, after = (np.asarray(each.expected[wrong.output]).shape for each in (whole, probe))
    return next((axis for axis, (old, new) in enumerate(zip(before, after, strict=False)) if new < old), None)


def _windows_of_wrong_value(search: Search, dimension: _Dimension, axis: int) -> Iterator[range]:
    """Short parts of a dimension from which the reference still computes the wrong value and those beside it."""
    test, symptom = search.failing
    if not (symptom.wrong and (whole := settled(test, search.seed))):
        return
    (output, index), length = symptom.wrong, dimension.length(test)
    result = np.asarray(whole.expected[output])
    if axis >= result.ndim or not result.shape[axis]:  # another cut has changed its rank
        return
    wanted, step = result.take([index[axis]], axis), -(-length // result.shape[axis])
    near = index[axis] * length // result.shape[axis]
    for size in range(1, min(length, _LONGEST_WINDOW)):
        starts = range(max(near - size - step, 0), min(near + step, length - size) + 1)
        for start in sorted(starts, key=lambda start: abs(start + size // 2 - near)):
            if part := dimension.cropped(test, range(start, start + size), search.seed):
                found = np.asarray(part.expected[output])
                places = range(found.shape[axis] if found.ndim == result.ndim else 0)  # a squeeze may drop the axis
                if any(np.array_equal(found.take([at], axis), wanted) for at in places):
                    yield range(start, start + size)
                    break


def _trim_ends(search: Search, dimension: _Dimension) -> None:
    """Cut powers of two off either end, the greatest first. That finds a threshold, and keeps a size's remainder."""
    for power in reversed(range(dimension.length(search.failing.test).bit_length())):
        test = search.failing.test
        length = dimension.length(test)
        # A stride may allow only some amounts.
        amounts = [amount for amount in range(1 << power, (1 << power) // 2, -1)[:8] if 1 << power < length]
        if amount := next((n for n in amounts if dimension.cropped(test, range(length - n), search.seed)), 0):
            any(_keeps(search, dimension, kept) for kept in (range(length - amount), range(amount, length)))


def _keeps(search: Search, dimension: _Dimension, kept: range) -> bool:
    test = search.failing.test
    candidate = compensated(dimension.cropped(test, kept, search.seed), search.failing, search.seed)
    name = short_name(given_values(test)[dimension.first.value].name)
    return search.keeps(candidate, f'axis {dimension.first.axis} of "{name}": {dimension.length(test)} to {len(kept)}')


def _sliced(value: Value, axis: int, kept: slice) -> Value:
    tensor, quantization = value.tensor, value.tensor.quantization
    if quantization.channel_axis == axis:
        tensor = replace(tensor, quantization=replace(quantization, channel_scales=quantization.channel_scales[kept]))
    return Value(tensor, value.data[(*[slice(None)] * axis, kept)])
