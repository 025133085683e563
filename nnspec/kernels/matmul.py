"""Matrix products. Integer ones are exact, and go through BLAS in a float type that holds every partial sum."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from nnspec.model.dtypes import Array

_SIGN = np.array(128, np.uint8)


def is_integer(values: Array) -> bool:
    return values.dtype.kind in "iu"


def centred(values: Array, zero_point: int, dtype: np.dtype[Any]) -> Array:
    if zero_point == -128 and values.dtype.char == "b":  # as after a ReLU; a pass over bytes is the cheapest
        return (values.view(np.uint8) ^ _SIGN).astype(dtype, order="C")
    result = values.astype(dtype, order="C", copy=bool(zero_point))
    if zero_point:
        result -= zero_point
    return result


def exact_type(bound: float) -> np.dtype[Any]:
    """The fastest type in which integers up to this size add and multiply without rounding."""
    return np.dtype(np.float32 if bound <= 2**24 else np.float64 if bound < 2**53 else np.int64)


@cache
def _range(dtype: np.dtype[Any]) -> tuple[int, int]:
    return np.iinfo(dtype).min, np.iinfo(dtype).max


class Weights:
    """The right side of a product, `[..., depth, columns]`. Keep it to multiply by it again at no extra cost."""

    def __init__(self, values: Array, zero_point: int = 0) -> None:
        self._values, self._zero_point = values, zero_point
        self._converted: dict[np.dtype[Any], Array] = {}
        self._matching: dict[tuple[np.dtype[Any], int], Array] = {}
        if is_integer(values):
            signed = self._in_type(np.dtype(np.float32 if values.itemsize <= 2 else np.float64))
            total, magnitude = (terms.sum(axis=-2, dtype=np.float64) for terms in (signed, np.abs(signed)))
            self._positive = float((magnitude + total).max(initial=0)) / 2
            self._negative = float((magnitude - total).max(initial=0)) / 2

    def bound(self, x: Array, zero_point: int) -> float:
        """No sum of any of one column's products is larger than this, whatever values of its type `x` has."""
        low, high = _range(x.dtype)
        above, below = max(high - zero_point, 0), max(zero_point - low, 0)
        rising = above * self._positive + below * self._negative
        falling = above * self._negative + below * self._positive
        return max(rising, falling, above, below)

    def matching(self, x: Array, zero_point: int) -> Array:
        """The centred weights in the type to multiply `x` in: an exact one for integers, float64 for floats."""
        if (key := (x.dtype, zero_point)) not in self._matching:
            dtype = exact_type(self.bound(x, zero_point)) if is_integer(x) else np.dtype(np.float64)
            self._matching[key] = self._in_type(dtype)
        return self._matching[key]

    def _in_type(self, dtype: np.dtype[Any]) -> Array:
        if dtype not in self._converted:
            self._converted[dtype] = centred(self._values, self._zero_point, dtype)
        return self._converted[dtype]


def matmul(x: Array, weights: Weights, zero_point: int = 0) -> Array:
    """`(x - zero_point) @ weights`: int64 for integers, float64 for floats."""
    right = weights.matching(x, zero_point)
    sums = centred(x, zero_point, right.dtype) @ right
    return np.asarray(sums, np.int64 if is_integer(x) else np.float64)
