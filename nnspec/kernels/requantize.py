"""From a layer's exact sums to its stored outputs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from nnspec.kernels.fixed_point import Multiplier, Rounding, rescale
from nnspec.model.dtypes import Array
from nnspec.model.errors import InvalidError


@dataclass(frozen=True, eq=False)
class Requantizer:
    """`clamp(rescale(sums + bias) + zero_point)`, for sums that have their channels last."""

    multiplier: Multiplier
    bias: Array | int
    zero_point: int
    bounds: tuple[int, int]
    dtype: np.dtype[Any]
    rounding: Rounding = Rounding.DOUBLE

    def __call__(self, sums: Array) -> Array:
        accumulators = sums.astype(np.int64) + self.bias
        if (overflow := accumulators != accumulators.astype(np.int32)).any():
            raise InvalidError(f"the sum {accumulators[overflow][0]} overflows the 32-bit accumulator")
        scaled = rescale(accumulators, self.multiplier, self.rounding) + self.zero_point
        return np.asarray(np.clip(scaled, *self.bounds), self.dtype)
