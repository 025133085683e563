"""From a layer's exact sums to its stored outputs."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from nnspec.kernels.fixed_point import Multiplier, rescale
from nnspec.kernels.floats import round_away
from nnspec.kernels.window import tiles
from nnspec.model.arithmetic import Precision, Rounding
from nnspec.model.dtypes import Array
from nnspec.model.errors import InvalidError

_TILE, _ROW = 1 << 15, 1 << 14  # elements
_GREATEST_SUM = {"b": 2**7, "B": 2**8, "h": 2**15, "H": 2**16, "f": 2**24, "i": 2**31}  # by the type's character
_FEW = 1 << 9  # fewer sums than this do not repay preparing the float64 form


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
        return Multiplier.of(self.value)


class _Line(NamedTuple):
    """`floor(sum * scale + offset)` is the output less its lower bound. Each field is one number, or a row of them."""

    scale: Array
    offset: Array
    at_zero: Array
    """The line's value where the accumulator is 0."""
    dip: Array | None
    """How much lower the line runs for negative accumulators."""
    others: Array
    """The channels for which it is not exact."""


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
        if sums.size >= _FEW and self._cannot_overflow(sums.dtype) and self._line:
            return self._in_floats(sums, self._line)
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
        accumulators, bits = sums.astype(np.int64) + self.bias, self.accumulator_bits
        if (overflow := (accumulators + (1 << (bits - 1))) >> bits != 0).any():
            raise InvalidError(f"the sum {accumulators[overflow][0]} overflows the {bits}-bit accumulator")
        clamped = np.clip(self.rounded(accumulators) + self.zero_point, *self.bounds)
        return np.asarray(clamped, np.int64).astype(self.dtype)

    def _cannot_overflow(self, dtype: np.dtype[Any]) -> bool:
        """Whether the sums' type alone keeps the accumulators within 32 bits. Exact float32 sums end at 2**24."""
        return _GREATEST_SUM.get(dtype.char, math.inf) + self._greatest_bias <= 2**31

    @cached_property
    def _greatest_bias(self) -> int:
        return max(int(np.max(self.bias)) + 1, -int(np.min(self.bias))) if np.any(self.bias) else 0

    @cached_property
    def _line(self) -> _Line | None:
        """The same function in float64, which numpy does twice as fast, if that is exact for most channels.

        Every term is a multiple of 2**-shift, so it is exact while it is below 2**(53 - shift). A product beyond that
        is rounded, but stays beyond it, and so is clamped as the exact one would be.
        """
        (low, high), scale, shift = self.bounds, self.multiplier.scale, np.asarray(self.multiplier.shift)
        nudge = np.where((shift > 31) & (self.rounding is Rounding.DOUBLE), 2.0 ** (30 - shift), 0)
        at_zero = 0.5 + nudge + (self.zero_point - low)
        reach = np.abs(self.bias * scale) + np.abs(at_zero) + (high - low) + 2
        is_exact = np.ravel(reach < 2.0 ** (53 - np.maximum(shift, 1)))
        if self.dtype.itemsize > 2 or not self.rounding.is_fixed_point or is_exact.mean() < 0.5:
            return None
        rows = max(_ROW // is_exact.size, 1)

        def tiled(field: Array) -> Array:
            return np.tile(field, rows) if np.size(field) > 1 else np.ravel(field)

        dip = tiled(2 * nudge) if low < self.zero_point and nudge.any() else None
        others = np.flatnonzero(~is_exact)
        return _Line(tiled(scale), tiled(self.bias * scale + at_zero), tiled(at_zero), dip, others)

    @cached_property
    def _of_other_channels(self) -> Requantizer:
        assert self._line
        value, shift, bias = (field[self._line.others] for field in np.broadcast_arrays(*self.multiplier, self.bias))
        return replace(self, multiplier=Multiplier(value, shift), bias=bias, ratio=None)

    def _in_floats(self, sums: Array, line: _Line) -> Array:
        (low, high), flat, (scale, offset, at_zero, dip, others) = self.bounds, sums.reshape(-1), line
        step, result = _ROW if offset.size == 1 else offset.size, np.empty(flat.size, f"u{self.dtype.itemsize}")
        for start in range(0, flat.size, step):
            values = flat[start : start + step].astype(np.float64)
            count = values.size
            values *= scale[:count]
            values += offset[:count]
            if dip is not None:
                is_negative = (values < at_zero[:count]).astype(np.float64)
                values -= np.multiply(is_negative, dip[:count], out=is_negative)
            result[start : start + step] = values.clip(0.0, float(high - low), out=values)
        if low:
            result += result.dtype.type(low % (1 << (8 * result.itemsize)))  # wraps around to the signed value's bits
        stored = result.view(self.dtype).reshape(sums.shape)
        if others.size:
            stored[..., others] = self._of_other_channels._in_integers(sums[..., others])
        return stored
