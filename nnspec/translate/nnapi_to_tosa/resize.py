"""Resizing images: with RESIZE where its limits allow and it samples the same cells, and otherwise by GATHER."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nnspec.kernels.fixed_point import Multiplier
from nnspec.model.dtypes import DType, TosaType
from nnspec.model.graph import Value
from nnspec.operators.nnapi.resize import FRACTION_BITS, Sampling, blends_in_fixed_point, samplings
from nnspec.translate.auditing import samples_alike
from nnspec.translate.nnapi_to_tosa import fixed, integers
from nnspec.translate.nnapi_to_tosa.composites import from_nhwc, take, to_nhwc
from nnspec.translate.nnapi_to_tosa.expressions import Node
from nnspec.translate.nnapi_to_tosa.scope import Scope, lowers

_FINEST = 1 << 11
"""The most steps that RESIZE can make between two cells."""
_GREATEST_SCALE = 256  # at level 8K


class Grid(NamedTuple):
    """New cell `i` lies at `(i * step + offset) / unit`."""

    unit: int
    step: int
    offset: int
    sampling: Sampling

    @classmethod
    def of(cls, sampling: Sampling, nearest: bool) -> Grid:
        size, new_size, align_corners, half_pixel = sampling
        if align_corners and new_size > 1:
            terms = (new_size - 1, size - 1, 0)
        else:
            # RESIZE rounds to the nearest cell where NNAPI rounds down, hence half a cell less.
            terms = (2 * new_size, 2 * size, size * half_pixel - new_size * (half_pixel or nearest))
        unit, step, offset = (term // math.gcd(*terms) for term in terms)
        return cls(unit, step, offset, sampling)

    @property
    def border(self) -> int:
        return self.step * (self.sampling.new_size - 1) + self.offset - self.unit * (self.sampling.size - 1)

    @property
    def fits_resize(self) -> bool:
        unit = self.unit
        return (
            max(self.sampling.size, self.sampling.new_size) < 16384
            and unit <= min(_FINEST, _GREATEST_SCALE * self.step)
            and self.step < 16 * unit
            and -unit <= self.offset < 16 * unit
            and -16 * unit <= self.border < unit
        )

    def is_faithful(self, mode: str) -> bool:
        return samples_alike(self.sampling, mode, self.unit, self.step, self.offset)


@lowers("RESIZE_NEAREST_NEIGHBOR")
def nearest(
    scope: Scope, x: Value, size: tuple[float, float], nchw: bool, align_corners: bool, half_pixel: bool
) -> Node:
    grids = [Grid.of(each, nearest=True) for each in samplings(x, size, nchw, align_corners, half_pixel)]
    image = to_nhwc(scope[x], nchw)
    if all(grid.fits_resize and grid.is_faithful("NEAREST") for grid in grids):
        return from_nhwc(_resize(image, grids, "NEAREST", image.dtype), nchw)
    for axis, grid in enumerate(grids, start=1):
        image = take(image, axis, grid.sampling.nearest())
    return from_nhwc(image, nchw)


@lowers("RESIZE_BILINEAR")
def bilinear(
    scope: Scope, x: Value, size: tuple[float, float], nchw: bool, align_corners: bool, half_pixel: bool
) -> Node:
    grids = [Grid.of(each, nearest=False) for each in samplings(x, size, nchw, align_corners, half_pixel)]
    image = to_nhwc(scope.real(x) if x.dtype.is_float else scope[x], nchw)
    if blends_in_fixed_point(x, scope.arithmetic):
        return from_nhwc(_in_fixed_point(image, [grid.sampling for grid in grids]), nchw)
    dtype = TosaType.FP32 if x.dtype.is_float else TosaType.INT32
    # NNAPI's float32 coordinates drift along a wide image, and only floats are fine enough to show it.
    if all(grid.fits_resize and (x.dtype.is_integer or grid.is_faithful("BILINEAR")) for grid in grids):
        image, unit = _resize(image, grids, "BILINEAR", dtype), math.prod(grid.unit for grid in grids)
    else:
        image, unit = _blend(_blend(image.cast(dtype), 1, grids[0].sampling), 2, grids[1].sampling), _FINEST**2
    return from_nhwc(image if x.dtype.is_float else _divided(image, unit, integers.offset(x.dtype)), nchw)


def _in_fixed_point(image: Node, axes: Sequence[Sampling]) -> Node:
    """LiteRT's steps, with ties away from zero. Sums of 16-bit values are carried as two digits."""
    unit = 1 << FRACTION_BITS
    grids = [Grid(unit, *sampling.fixed_point_steps(), sampling) for sampling in axes]
    if image.dtype is TosaType.INT8 and all(grid.fits_resize and grid.step for grid in grids):
        return fixed.shift_rounding_away(_resize(image, grids, "BILINEAR", TosaType.INT32), 2 * FRACTION_BITS)

    def blend(values: Node, axis: int) -> Node:
        lower, upper, weights = axes[axis - 1].fixed_point_neighbours()
        weights = weights.reshape(-1, *[1] * (3 - axis))
        return take(values, axis, lower) * (unit - weights) + take(values, axis, upper) * weights

    rows = blend(integers.widened(image), 1)
    high, low = blend(rows >> FRACTION_BITS, 2), blend(rows & (unit - 1), 2)
    is_negative = (high + (low >> FRACTION_BITS)) >> 31
    return fixed.shift_rounding_up(high + ((low + is_negative) >> FRACTION_BITS), FRACTION_BITS)


def _resize(image: Node, grids: Sequence[Grid], mode: str, dtype: DType) -> Node:
    return image.apply(
        "RESIZE",
        image.shape_constant([(grid.unit, grid.step) for grid in grids]),
        image.shape_constant([grid.offset for grid in grids]),
        image.shape_constant([grid.border for grid in grids]),
        shape=(image.shape[0], *(grid.sampling.new_size for grid in grids), image.shape[3]),
        dtype=dtype,
        mode=mode,
    )


def _blend(image: Node, axis: int, sampling: Sampling) -> Node:
    lower, upper, weights = sampling.neighbours()
    unit = 1 if image.dtype.is_float else _FINEST
    weights = (weights if image.dtype.is_float else np.rint(weights * unit)).reshape(-1, *[1] * (3 - axis))
    return take(image, axis, lower) * (unit - weights) + take(image, axis, upper) * weights


def _divided(sums: Node, unit: int, offset: int) -> Node:
    """The stored value `sums / unit + 1/2`, cut toward zero."""
    if not offset:
        return (sums * 2 + unit).binary("INTDIV", 2 * unit).cast(TosaType.INT8)
    value, shift = Multiplier.of(1 / unit)  # one more in the multiplier takes the ties upward
    return integers.rescale(sums + offset * unit, Multiplier(value + 1, shift), TosaType.INT8, output_zp=-offset)
