"""Bounds on the rounding errors of floats, from which the operators' own bounds are made."""

from __future__ import annotations

import math

import numpy as np

from nnspec.model.dtypes import Array, DType

_MOST = 2.0**-7
"""The share of its value that a function's result may be off, whatever the specification grants a narrow type."""


_EXPONENT = np.int64(0x7FF << 52)  # of a float64
_DEVIATIONS = 3


_ROUNDING = 0.21
"""The root mean square of one rounding's relative error, in epsilons."""


FLOAT32_SLACK = 16
"""FP32 has room for products that are split into BF16 ones, for truncation, and for fast convolutions."""


def smallest_normal(dtype: DType) -> float:
    return float(dtype.finfo.smallest_normal)


def epsilon(dtype: DType) -> float:
    return float(dtype.finfo.eps)


def finite(values: Array) -> Array:
    """The values with 0 in place of infinities and NaNs."""
    is_finite = np.isfinite(values)
    return np.asarray(values if is_finite.all() else np.where(is_finite, values, 0))


def magnitude(values: Array, dtype: DType) -> Array:
    sizes = np.asarray(np.abs(values), np.float64)
    return np.asarray(np.maximum(sizes, smallest_normal(dtype), out=sizes))


def ulp(values: Array, dtype: DType) -> Array:
    """The unit in the last place of each value."""
    powers = np.asarray(np.asarray(values, np.float64).view(np.int64) & _EXPONENT).view(np.float64)
    np.maximum(powers, smallest_normal(dtype), out=powers)
    powers *= epsilon(dtype)
    return finite(powers)


def rounding(values: Array, dtype: DType) -> Array:
    """The bound of a last rounding. One step of FP8 is past any allowance, so it must round to the nearest."""
    return ulp(values, dtype) / 2 if dtype.bits > 8 else np.zeros(values.shape)


def relative(values: Array, dtype: DType, factor: Array | float, least: Array | float = 0) -> Array:
    """`factor` epsilons of each value, and no less than `least` epsilons."""
    return np.asarray(np.maximum(magnitude(values, dtype) * factor, least) * epsilon(dtype))


def capped(bound: Array, result: Array, dtype: DType) -> Array:
    """The specification's bound, but no more than a small share of each value or, near 0, of a typical one."""
    sizes = np.abs(finite(result))
    if (bound <= _MOST * sizes).all():
        return bound
    most = _MOST * np.maximum(sizes, np.median(sizes))
    return np.asarray(np.minimum(bound, np.maximum(most, rounding(result, dtype))))


def accumulation(scale: Array, terms: int, accumulator: DType) -> Array:
    """The bound of `terms` roundings of values of about this size. They are independent, so they add as squares."""
    slack = FLOAT32_SLACK if accumulator.bits == 32 else 1
    each = _ROUNDING * epsilon(accumulator) * magnitude(scale, accumulator)
    return np.asarray(_DEVIATIONS * slack * math.sqrt(terms) * each)


def summed(sums: Array, norms: Array, terms: int, accumulator: DType, dtype: DType) -> Array:
    """The bound of sums whose terms have these norms. A partial sum is about as large as the sum, or as the norm."""
    return np.asarray(accumulation(np.hypot(sums, norms), terms, accumulator) + rounding(sums, dtype))
