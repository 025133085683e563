"""From a layer's exact sums to its stored outputs."""

from __future__ import annotations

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

_TILE, _ROW = 1 << 15, 1 << 14  # elements
_GREATEST_SUM = {"b": 2**7, "B": 2**8, "h": 2**15, "H": 2**16, "f": 2**24, "i": 2**31}  # exact ones, by type
_FEW = 1 << 9  # fewer sums than this do not repay preparing the float64 form
_MANY = 1 << 12  # nor fewer than this trying the float32 line
_ZERO, _SHORT_ZERO = np.zeros(()), np.zeros((), np.float32)  # numpy would convert a Python number at each call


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
    """`floor(sum * scale + offset)` is the output less its lower bound. Each array is one number, or a row of them."""

    scale: Array
    offset: Array
    at_zero: Array
    """The line's value where the accumulator is 0."""
    dip: Array | None
    """How much lower the line runs for negative accumulators."""
    span: Array
    """From the lower bound to the upper."""

    def __call__(self, sums: Array) -> Array:
        """For flat sums that are no longer than a row. The values are yet to be cut to integers."""
        (scale, offset, at_zero, dip, span), values, count = self, sums.astype(np.float64), sums.size
        values *= scale[:count]
        values += offset[:count]
        if dip is not None:
            is_negative = (values < at_zero[:count]).astype(np.float64)
            values -= np.multiply(is_negative, dip[:count], out=is_negative)
        return values.clip(_ZERO, span, out=values)


class _ShortLine(NamedTuple):
    """The same in float32, for one scale: `floor((sum + bias) * scale + offset)`."""

    bias: Array
    scale: Array
    offset: Array
    span: Array

    def __call__(self, sums: Array) -> Array:
        values: Array = sums + self.bias[: sums.size]
        values *= self.scale
        values += self.offset
        return values.clip(_SHORT_ZERO, self.span, out=values)


class _FloatForm(NamedTuple):
    line: _Line
    row: int
    low: Array
    """The bits of the lower bound, as an unsigned number: adding it wraps around to those of a signed result."""
    others: Array
    """The channels for which the line is not exact."""
    greatest_sum: int
    """Of those that cannot overflow the accumulator."""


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
        if (
            sums.size >= _FEW
            and (form := self._form)
            and _GREATEST_SUM.get(sums.dtype.char, math.inf) <= form.greatest_sum
        ):
            return self._in_floats(sums, form)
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
        if np.count_nonzero(excess := (accumulators + (1 << (bits - 1))) >> bits):
            raise InvalidError(f"the sum {accumulators[excess != 0][0]} overflows the {bits}-bit accumulator")
        clamped = clamp(self.rounded(accumulators) + self.zero_point, *self.bounds)
        return np.asarray(clamped, np.int64).astype(self.dtype)

    @cached_property
    def _form(self) -> _FloatForm | None:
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
        line = _Line(tiled(scale), tiled(self.bias * scale + at_zero), tiled(at_zero), dip, np.array(high - low, float))
        bits = np.array(low % (1 << (8 * self.dtype.itemsize)), f"u{self.dtype.itemsize}")
        greatest_bias = max(int(np.max(self.bias)) + 1, -int(np.min(self.bias))) if np.any(self.bias) else 0
        return _FloatForm(line, rows * is_exact.size, bits, np.flatnonzero(~is_exact), 2**31 - greatest_bias)

    @cached_property
    def _short_line(self) -> _ShortLine | None:
        """A line in float32, which is twice as fast again, if its rounding errors change no result.

        Neither it nor the exact function ever falls as the accumulator rises. So they are equal everywhere if they
        reach each level at the same accumulator. Past 2**24 one is rounded, but stays past all of those.
        """
        assert self._form
        (low, high), scale, most = self.bounds, self.multiplier.scale, _GREATEST_SUM["f"]
        if scale.size > 1 or not scale or not 0 < high - low < 256 or np.abs(self.bias).max() > most:
            return None
        levels = np.arange(1, high - low + 1)
        edges = np.ceil((levels - self._form.line.at_zero) / scale) - [[1], [0]]  # before each level, and on it
        if np.abs(edges).max() >= most:
            return None
        products = edges.astype(np.float32) * scale.astype(np.float32)
        offset = np.array(((levels - products[0]).min() + (levels - products[1]).max()) / 2, np.float32)
        exact = self.rounded(edges.astype(np.int64)) + (self.zero_point - low)
        if not all(((before < levels) & (levels <= on)).all() for before, on in (exact, products + offset)):
            return None
        bias = np.tile(np.asarray(self.bias, np.float32), self._form.row // np.size(self.bias))
        return _ShortLine(bias, scale.astype(np.float32), offset, np.array(high - low, np.float32))

    @cached_property
    def _of_other_channels(self) -> Requantizer:
        assert self._form
        value, shift, bias = (field[self._form.others] for field in np.broadcast_arrays(*self.multiplier, self.bias))
        return replace(self, multiplier=Multiplier(value, shift), bias=bias, ratio=None)

    def _in_floats(self, sums: Array, form: _FloatForm) -> Array:
        (_, row, low, others, _), flat = form, sums.ravel()
        line = (flat.size >= _MANY and flat.dtype.char == "f" and self._short_line) or form.line
        if flat.size <= row:
            result = line(flat).astype(low.dtype)
        else:
            result = np.empty(flat.size, low.dtype)
            for start in range(0, flat.size, row):
                result[start : start + row] = line(flat[start : start + row])
        if self.bounds[0]:
            result += low
        stored = result.view(self.dtype).reshape(sums.shape)
        if others.size:
            stored[..., others] = self._of_other_channels._in_integers(sums[..., others])
        return stored
