"""From a layer's exact sums to its stored outputs."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nnspec.kernels.fixed_point import Multiplier, clamp, rescale
from nnspec.kernels.floats import round_away
from nnspec.kernels.window import tiles
from nnspec.model.arithmetic import Precision, Rounding
from nnspec.model.dtypes import Array
from nnspec.model.errors import InvalidError

_TILE = 1 << 16  # elements
_ROW = 1 << 13  # numpy copies a shorter row into a buffer to broadcast it, which can take ten times as long
_GREATEST_SUM = {"b": 2**7, "B": 2**8, "h": 2**15, "H": 2**16, "f": 2**24, "i": 2**31}  # exact ones, by type
_FEW = 1 << 11  # fewer sums than this do not repay preparing the float64 form
_ZERO = np.zeros(())  # numpy would convert a Python number at each call


class ScaleRatio(NamedTuple):
    """The real scale `first * second / divisor`, of float32 numbers. `second` may have one for each channel."""

    first: float
    second: Array | float
    divisor: float
    precision: Precision = Precision.MIXED

    @property
    def value(self) -> Array:
        product_type = np.float64 if self.precision is Precision.FLOAT64 else np.float32
        quotient_type = np.float32 if self.precision is Precision.FLOAT32 else np.float64
        product = np.multiply(self.first, self.second, dtype=product_type)
        return np.asarray(np.divide(product, self.divisor, dtype=quotient_type), np.float64)

    @property
    def multiplier(self) -> Multiplier:
        return Multiplier.of(self.value[()])


class _Line(NamedTuple):
    """A requantization in float64: `floor(sum * scale + offset)` is the output less its lower bound.

    Each array has one number, or one for each channel, repeated to give numpy a long row to work along.
    """

    scale: Array
    offset: Array
    dip: tuple[Array, Array] | None
    """If it matters: the line's value where the accumulator is 0, and how much lower it runs for negative ones."""
    row: int
    inexact: Array
    """The channels for which float64 is not enough."""

    def __call__(self, sums: Array) -> Array:
        """The line's values for rows of sums, which may be cut short."""
        values, count = sums.astype(np.float64), sums.shape[1]
        values *= self.scale[:count]
        values += self.offset[:count]
        if self.dip:
            at_zero, depth = self.dip
            is_negative = (values < at_zero[:count]).astype(np.float64)
            values -= np.multiply(is_negative, depth[:count], out=is_negative)
        return values


@dataclass(frozen=True, eq=False)
class Requantizer:
    """`clamp(rescale(sums + bias) + zero_point)`, for sums that have their channels last."""

    multiplier: Multiplier
    bias: Array | int
    zero_point: int
    bounds: tuple[int, int]
    dtype: np.dtype[Any]
    rounding: Rounding = Rounding.DOUBLE
    ratio: ScaleRatio | None = None
    """What the multiplier was made from, if that is known."""
    accumulator_bits: int = 32

    def __call__(self, sums: Array) -> Array:
        if sums.size >= _FEW and self._cannot_overflow(sums) and (line := self._line):
            return self._in_floats(sums, line)
        if sums.size <= _TILE:
            return self._in_integers(sums)
        result = np.empty(sums.shape, self.dtype)
        for tile in tiles(sums.shape[:-1], _TILE // sums.shape[-1]):
            result[tile] = self._in_integers(sums[tile])
        return result

    @property
    def scale(self) -> Array:
        return self.ratio.value if self.ratio else self.multiplier.scale

    def rounded(self, accumulators: Array) -> Array:
        """int64 accumulators times the scale, before the zero point and the clamp."""
        if self.rounding.is_fixed_point:
            return rescale(accumulators, self.multiplier, self.rounding)
        if self.rounding is Rounding.AWAY:
            return round_away(accumulators * self.scale)
        kind = np.float32 if self.rounding is Rounding.EVEN_FLOAT32 else np.float64
        return np.asarray(np.rint(np.multiply(accumulators, self.scale, dtype=kind)), np.float64)

    def _in_integers(self, sums: Array) -> Array:
        accumulators, bits = np.asarray(np.asarray(sums, np.int64) + self.bias), self.accumulator_bits
        if np.count_nonzero(excess := (accumulators + (1 << (bits - 1))) >> bits):
            raise InvalidError(f"the sum {accumulators[excess != 0][0]} overflows the {bits}-bit accumulator")
        rounded = np.asarray(self.rounded(accumulators) + self.zero_point)
        clamped = rounded.clip(*self.bounds) if rounded.size >= _FEW else clamp(rounded, *self.bounds)
        return np.asarray(clamped, np.int64).astype(self.dtype)

    def _cannot_overflow(self, sums: Array) -> bool:
        """Whether the type of the sums shows that no bias takes one of them past 32 bits."""
        return _GREATEST_SUM.get(sums.dtype.char, math.inf) + self._bias_reach <= 2**31

    @cached_property
    def _bias_reach(self) -> int:
        bias = np.asarray(self.bias)
        low, high = int(bias.min()), int(bias.max())
        return max(high + 1, -low) if low or high else 0

    @cached_property
    def _line(self) -> _Line | None:
        """The requantization in float64, which numpy does twice as fast, if that is exact for most channels.

        Every term is a multiple of 2**-shift, so it is exact while it is below 2**(53 - shift). A product beyond that
        is rounded, but stays beyond it, and so is clamped as the exact one would be.
        """
        if self.dtype.itemsize > 2 or not self.rounding.is_fixed_point:
            return None
        (low, high), (value, shift) = self.bounds, self.multiplier
        unit = np.ldexp(1.0, np.negative(shift, dtype=np.int32))
        nudge = (shift > 31) * unit * (2.0**30 if self.rounding is Rounding.DOUBLE else 0)
        scale, at_zero = value * unit, nudge + (0.5 + self.zero_point - low)
        scaled_bias = np.ravel(self.bias * scale)
        margin = abs(self.zero_point - low) + (high - low) + 3  # covers `at_zero` and the range of the results
        inexact = (np.abs(scaled_bias) + margin >= 2.0**53 * np.minimum(unit, 0.5)).nonzero()[0]
        if 2 * inexact.size > scaled_bias.size:
            return None
        repeats = -(-_ROW // scaled_bias.size)

        def tiled(field: Array) -> Array:
            return field[np.newaxis].repeat(repeats, 0).ravel() if field.size > 1 else field.ravel()

        dip = (tiled(at_zero), tiled(2 * nudge)) if low < self.zero_point and nudge.any() else None
        return _Line(tiled(scale), tiled(scaled_bias + at_zero), dip, repeats * scaled_bias.size, inexact)

    def _in_floats(self, sums: Array, line: _Line) -> Array:
        (low, high), flat = self.bounds, sums.ravel()
        result, span = np.empty(flat.size, f"u{self.dtype.itemsize}"), np.array(high - low, np.float64)
        in_whole_rows = flat.size - flat.size % line.row
        starts = [*range(0, in_whole_rows, max(_TILE // line.row, 1) * line.row), in_whole_rows]
        for start, stop in itertools.pairwise(dict.fromkeys([*starts, flat.size])):
            values = line(flat[start:stop].reshape(-1, min(line.row, stop - start))).ravel()
            result[start:stop] = values.clip(_ZERO, span, out=values)
        if low:  # as an unsigned number, which wraps around to the bits of a signed result
            result += low % (1 << 8 * self.dtype.itemsize)
        stored = result.view(self.dtype).reshape(sums.shape)
        if line.inexact.size:
            value, shift, bias = (field[line.inexact] for field in np.broadcast_arrays(*self.multiplier, self.bias))
            others = replace(self, multiplier=Multiplier(value, shift), bias=bias, ratio=None)
            stored[..., line.inexact] = others._in_integers(sums[..., line.inexact])
        return stored
