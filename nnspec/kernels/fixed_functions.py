"""Exponentials and their relatives on fixed-point numbers, bit for bit those of the gemmlowp library.

Numbers are int64 arrays that hold the raw bits. One with `n` integer bits is `raw / 2**(bits - 1 - n)`; results have
none, so 1 is the greatest raw value.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from nnspec.kernels.fixed_point import Multiplier, clamp, shift_right
from nnspec.model.dtypes import Array


class Fixed(NamedTuple):
    """Saturating arithmetic on signed numbers of one width."""

    bits: int

    @property
    def one(self) -> int:
        return (1 << (self.bits - 1)) - 1

    def constant(self, real: float, integer_bits: int = 0) -> int:
        return round(math.ldexp(real, self.bits - 1 - integer_bits))

    def saturate(self, x: Array) -> Array:
        return clamp(x, -self.one - 1, self.one)

    def multiply(self, a: Array | int, b: Array | int) -> Array:
        """The product, with ties upward. Its integer bits are those of both factors."""
        return self.saturate(self._product(np.asarray(a, np.int64), b))

    def _product(self, a: Array, b: Array | int) -> Array:
        """The rounded product, not saturated. Only the least value times itself would need that."""
        return (a * b + (1 << (self.bits - 2))) >> (self.bits - 1)

    def shift(self, x: Array, left: int) -> Array:
        return self.saturate(x << left) if left >= 0 else shift_right(x, -left)

    def exp(self, x: Array, integer_bits: int) -> Array:
        """exp(x) for x <= 0: a polynomial for the last quarter, times exp(-2**k) for each higher bit of -x."""
        fraction_bits = self.bits - 1 - integer_bits
        quarter = 1 << (fraction_bits - 2)
        last = (x.astype(np.int64) & (quarter - 1)) - quarter
        result = self._exp_of_quarter(last << integer_bits)
        for power in range(-2, min(integer_bits, 5)):
            is_set = (last - x) & (1 << (fraction_bits + power))
            result = np.where(is_set, self._product(result, self.constant(math.exp(-(2.0**power)))), result)
        return np.where(x == 0, self.one, np.where(x < -32 << fraction_bits, 0, result))

    def _exp_of_quarter(self, x: Array) -> Array:
        """exp(x) for -1/4 <= x < 0: Taylor's series around -1/8, to the fourth power."""
        d = x + self.constant(1 / 8)
        square = self._product(d, d)
        higher = shift_right(self._product(square, square), 2) + self._product(square, d)
        series = d + shift_right(self._product(higher, self.constant(1 / 3)) + square, 1)
        centre = self.constant(math.exp(-1 / 8))
        return self.saturate(centre + self._product(series, centre))

    def _two_over_one_plus(self, x: Array) -> Array:
        """2 / (1 + x) for 0 <= x <= 1, with two integer bits, by three steps of Newton's method."""
        half = (x + self.one + 1) >> 1
        estimate = self.constant(48 / 17, 2) + self._product(half, self.constant(-32 / 17, 2))
        for _ in range(3):
            error = self.constant(1, 2) - self._product(half, estimate)
            estimate = estimate + (self._product(estimate, error) << 2)
        return estimate

    def one_over_one_plus(self, x: Array) -> Array:
        return self.shift(self._two_over_one_plus(x.squeeze()), 1).reshape(x.shape)  # a lone number is quicker bare

    def logistic(self, x: Array, integer_bits: int) -> Array:
        upper = self.one_over_one_plus(self.exp(-np.abs(x), integer_bits))
        return np.select([x > 0, x < 0], [upper, self.one - upper], self.constant(1 / 2))

    def tanh(self, x: Array, integer_bits: int) -> Array:
        doubled = self._two_over_one_plus(self.exp(-np.abs(x), integer_bits + 1))
        return np.asarray(np.sign(x) * self.shift(doubled - self.constant(1, 2), 2))


Q15, Q31 = Fixed(16), Fixed(32)


def bit_length(x: Array) -> Array:
    """The bit length of integers from 0 to 2**53."""
    return np.asarray(np.frexp(x)[1], np.int64)


def inverse_sqrt(x: Array) -> Multiplier:
    """1 / sqrt(x) for int32 values, by five steps of Newton's method; 0 counts as 1."""
    pairs = (bit_length(x) - 28) >> 1  # to bring x between 2**27 and 2**29
    normalized = np.where(pairs > 0, x >> (2 * np.abs(pairs)), x << (2 * np.abs(pairs)))
    half, estimate = shift_right(normalized >> 1, 1), np.full_like(x, Q31.constant(1, 3))
    for _ in range(5):
        cube = Q31.shift(Q31.multiply(Q31.multiply(estimate, estimate), estimate), 6)
        estimate = Q31.shift(Q31.multiply(Q31.constant(1.5, 3), estimate) - Q31.multiply(half, cube), 3)
    value, shift = Q31.multiply(estimate, Q31.constant(math.sqrt(0.5))), 11 + pairs
    value, shift = value << np.maximum(-shift, 0), np.maximum(shift, 0)
    return Multiplier(np.where(x > 1, value, Q31.one), 31 + np.where(x > 1, shift, 0))
