"""Matrix products. Integer ones are exact, and go through BLAS in a float type that holds every partial sum."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np

from nnspec.model import work
from nnspec.model.dtypes import Array

_SIGN = np.array(128, np.uint8)
_EXACT_IN_FLOAT32 = 2**24
_WORK = {"f": 1, "d": 2}
"""The work of a product, by the code of its type. BLAS has no integers, which cost far more."""


def is_integer(values: Array) -> bool:
    return values.dtype.kind in "iu"


def centred(values: Array, zero_point: int, dtype: np.dtype[Any], order: Any = "C") -> Array:
    """The values less their zero point, in another type."""
    if zero_point == -128 and values.dtype.char == "b":  # as after a ReLU; a pass over bytes is the cheapest
        return (values.view(np.uint8) ^ _SIGN).astype(dtype, order=order)
    result = values.astype(dtype, order=order, copy=bool(zero_point))
    if zero_point:
        result -= zero_point
    return result


def exact_type(bound: float) -> np.dtype[Any]:
    """The fastest type in which integers up to this size add and multiply without rounding."""
    return np.dtype(np.float32 if bound <= _EXACT_IN_FLOAT32 else np.float64 if bound < 2**53 else np.int64)


def spend_on_products(count: int, dtype: np.dtype[Any]) -> None:
    """Charge the run for products in this type."""
    work.spend(count * _WORK.get(dtype.char, 2 * work.ELEMENT))


def _reach(values: Array, zero_point: int) -> tuple[int, int]:
    """How far above and how far below the zero point a value of the array's type can lie."""
    count = 1 << 8 * values.itemsize
    low = -count // 2 if values.dtype.kind == "i" else 0
    return max(low + count - 1 - zero_point, 0), max(zero_point - low, 0)


class Weights:
    """The right side of a product, `[..., depth, columns]`."""

    def __init__(self, values: Array, zero_point: int = 0) -> None:
        self._values, self._zero_point = values, zero_point

    def bound(self, x: Array, zero_point: int) -> float:
        """A bound on every partial sum of one column's products, whatever values of its type `x` has."""
        above, below = _reach(x, zero_point)
        by_types = max(above, below) * max(self._values.shape[-2], 1) * max(_reach(self._values, self._zero_point))
        if by_types <= _EXACT_IN_FLOAT32:
            return by_types
        positive, negative = self._column_sums
        return max(above * positive + below * negative, above * negative + below * positive, above, below)

    def matching(self, x: Array, zero_point: int) -> Array:
        """The centred weights in the type to multiply `x` in: an exact one for integers, float64 for floats."""
        if not is_integer(x):
            return centred(self._values, self._zero_point, np.dtype(np.float64))
        dtype = exact_type(self.bound(x, zero_point))
        return self._centred if dtype == self._centred.dtype else centred(self._values, self._zero_point, dtype, "K")

    @cached_property
    def _centred(self) -> Array:
        """The integer weights in a type that holds the sum of any column."""
        dtype = exact_type(self._values.shape[-2] * max(_reach(self._values, self._zero_point)))
        return centred(self._values, self._zero_point, dtype, "K")

    @cached_property
    def _column_sums(self) -> tuple[float, float]:
        """The greatest sum of a column's positive weights, and the greatest magnitude of its negative ones."""
        ones = np.ones(self._values.shape[-2], self._centred.dtype)
        total, magnitude = ((ones @ terms).astype(np.float64) for terms in (self._centred, np.abs(self._centred)))
        return float((magnitude + total).max(initial=0)) / 2, float((magnitude - total).max(initial=0)) / 2


def matmul(x: Array, weights: Weights, zero_point: int = 0) -> Array:
    """`(x - zero_point) @ weights`: int64 for integers, float64 for floats."""
    right = weights.matching(x, zero_point)
    matrices = math.prod(np.broadcast_shapes(x.shape[:-2], right.shape[:-2]))
    work.spend(matrices * work.NUMPY_CALL // 8 + right.size * work.ELEMENT // 4)
    spend_on_products(matrices * math.prod(x.shape[-2:]) * right.shape[-1], right.dtype)
    sums = centred(x, zero_point, right.dtype) @ right
    return np.asarray(sums, np.int64 if is_integer(x) else np.float64)
