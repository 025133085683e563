"""Multiplying integers by a real scale, as integer hardware does."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nnspec.model.arithmetic import Rounding
from nnspec.model.dtypes import Array


class Multiplier(NamedTuple):
    """The scale `value / 2**shift`. Each field is one integer, or an array with one for each channel."""

    value: Array
    shift: Array

    @classmethod
    def of(cls, scale: ArrayLike) -> Multiplier:
        """The nearest 31-bit form of a scale, up to 2**31 - 1. One below 2**-32 rounds any int32 away, and is 0."""
        if isinstance(scale, float) and 2.0**-31 <= scale <= 2.0**30:  # the same steps, without numpy's overhead
            mantissa, power = math.frexp(scale)
            whole = int(mantissa * 2.0**31 + 0.5)
            return cls(np.array(whole >> (whole >> 31)), np.array(31 - power - (whole >> 31)))
        fraction, exponent = np.frexp(np.minimum(scale, 2**31 - 1, dtype=np.float64))
        value = (fraction * 2.0**31 + 0.5).astype(np.int64)
        carry = value >> 31
        shift = 31 - exponent - carry
        if (is_zero := shift > 62).any():
            value, shift = np.where(is_zero, 0, value), np.where(is_zero, 31, shift)
        return cls(np.asarray(value >> carry), np.asarray(shift))

    @classmethod
    def reciprocal(cls, counts: Array) -> Multiplier:
        """TOSA's form of `1 / counts`."""
        bits = np.frexp(counts - 1)[1].astype(np.int64)
        return cls((((1 << 30) + 1) << bits) // counts, 30 + bits)

    @property
    def in_16_bits(self) -> Multiplier:
        return Multiplier(np.minimum((self.value + (1 << 15)) >> 16, (1 << 15) - 1), self.shift - 16)

    @property
    def scale(self) -> Array:
        return np.asarray(np.ldexp(np.asarray(self.value, np.float64), -np.asarray(self.shift, np.int32)))


def rescale(values: Array, multiplier: Multiplier, rounding: Rounding = Rounding.DOUBLE) -> Array:
    """`values * multiplier`, rounded, as int64. Channels are last; shifts are 0 to 62; products must fit 63 bits."""
    shift = np.asarray(multiplier.shift, np.int64)
    product, half = values.astype(np.int64), (1 << shift) >> 1
    product *= multiplier.value
    if rounding is Rounding.DOUBLE:
        # Rounding twice is the same as moving away from zero by half of the first rounding's unit.
        nudge, dip = (shift > 31) << 30, product >> 63
        dip &= 2 * nudge
        product -= dip
        half = half + nudge
    product += half
    product >>= shift
    return product


def clamp(values: Array, low: int, high: int) -> Array:
    """The values within two bounds. On small arrays this is quicker than `np.clip`."""
    return np.asarray(np.minimum(np.maximum(values, low), high))


def shift_right(values: Array, shift: Array | int) -> Array:
    """`values / 2**shift` for int64 values, with ties away from zero."""
    half = (np.int64(1) << shift) >> 1
    return np.asarray((values + half - ((values < 0) & (half > 0))) >> shift)


def divide(values: Array, divisor: Array | int) -> Array:
    """`values / divisor` for a positive divisor, with ties away from zero."""
    return np.asarray(np.sign(values) * ((np.abs(values) + divisor // 2) // divisor))


def truncate(values: Array, divisor: int) -> Array:
    """`values / divisor` for a positive divisor, cut toward zero."""
    return np.asarray(np.sign(values) * (np.abs(values) // divisor))
