"""Rounding floats: to the narrow float types, and to whole numbers."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from nnspec.model.dtypes import Array

_UNDER_HALF = np.nextafter(0.5, 0)  # adding 0.5 itself would round this very number up


def round_away(x: ArrayLike) -> Array:
    """C's `round`, in float64: ties go away from zero."""
    x = np.asarray(x, np.float64)
    return np.asarray(np.trunc(x + np.copysign(_UNDER_HALF, x)))


def rounded(values: Array, dtype: np.dtype[Any]) -> Array:
    """The nearest values of a float type, with ties to even."""
    if values.dtype == np.float64 and dtype not in (np.float16, np.float32, np.float64):
        values = _rounded_to_odd(values)
    return values.astype(dtype, copy=False)


def _rounded_to_odd(values: Array) -> Array:
    """ml_dtypes narrows by way of float32. An odd last bit there keeps an inexact value from looking like a tie."""
    near = values.astype(np.float32)
    is_even = near.view(np.uint32) & 1 == 0
    other = np.nextafter(near, np.where(values > near, np.float32(np.inf), np.float32(-np.inf)))
    return np.where(is_even & (near != values), other, near)
