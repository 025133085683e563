"""RESIZE. Sample positions are exact fractions, and an integer result is scaled by both numerators."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nnspec.kernels import error_bounds
from nnspec.model.dtypes import Array, DType, Shape, TosaType
from nnspec.model.errors import require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.calling import Rule
from nnspec.operators.tosa import rules
from nnspec.operators.tosa.declaration import operator
from nnspec.operators.tosa.profiles import BF16, FP, FP8, INT, INT16, drafted, type_table

_TYPES = type_table(
    {"INT8 INT8": INT, "INT8 INT32": INT, "INT16 INT16": INT16, "INT16 INT48": INT16}
    | {"FP16 FP16": FP, "BF16 BF16": BF16, "FP32 FP32": FP}
    | drafted(f"{name} {name}" for name in FP8),
    columns="In Out",
)
_SIZE_LIMIT, _NUMERATOR_LIMIT, _REDUCTION_LIMIT = 1 << 14, 1 << 11, 16


class Axis(NamedTuple):
    numerator: int
    denominator: int
    offset: int
    border: int


def _axes(scale: Shape, offset: Shape, border: Shape) -> dict[int, Axis]:
    return {1: Axis(scale[0], scale[1], offset[0], border[0]), 2: Axis(scale[2], scale[3], offset[1], border[1])}


def _verify(input: Tensor, mode: str, output: Tensor) -> None:
    require(mode in ("NEAREST", "BILINEAR"), f"mode is {mode}, expected NEAREST or BILINEAR")
    require(
        input.dtype.is_float or (output.dtype is input.dtype) == (mode == "NEAREST"),
        f'output "{output.name}" is {output.dtype}, but integers keep their type with NEAREST and widen with BILINEAR',
    )
    require(max(*input.shape[1:3], *output.shape[1:3]) < _SIZE_LIMIT, f"heights and widths must be below {_SIZE_LIMIT}")


def _shape(input: Tensor, scale: Shape, offset: Shape, border: Shape) -> Shape:
    rules.check_at_least(1, scale=scale)
    shape = list(input.shape)
    for at, axis in _axes(scale, offset, border).items():
        reach = _REDUCTION_LIMIT * axis.numerator
        bounds = (1, _NUMERATOR_LIMIT), (1, reach - 1), (-axis.numerator, reach - 1), (-reach, axis.numerator - 1)
        for name, value, (low, high) in zip(Axis._fields, axis, bounds, strict=True):
            require(low <= value <= high, f"the {name} of axis {at} is {value}, expected {low} to {high}")
        span = (shape[at] - 1) * axis.numerator - axis.offset + axis.border
        require(
            span % axis.denominator == 0,
            f"axis {at} spans {span}, which is not a multiple of the scale's denominator, {axis.denominator}",
        )
        shape[at] = span // axis.denominator + 1
    return tuple(shape)


def _error(input: Value, mode: str, result: Array, dtype: DType, recompute: Rule) -> Array | None:
    """The error bound of a blend, whose four rounded terms err as two whole values would. FP8 is computed in FP32."""
    if mode == "NEAREST":
        return None
    sizes = np.abs(error_bounds.finite(rules.real(input)))
    scale = recompute(input=sizes) + sizes.mean((1, 2), keepdims=True) / 2
    rounded_in = dtype if dtype.bits > 8 else TosaType.FP32
    return np.asarray(error_bounds.accumulation(scale, 2, rounded_in) + error_bounds.rounding(result, dtype))


@operator(
    "RESIZE",
    inputs="input: In[N,IH,IW,C], scale: const SHAPE[4], offset: const SHAPE[2], border: const SHAPE[2]",
    outputs="output: Out[N,OH,OW,C]",
    attributes="mode",
    types=_TYPES,
    verify=_verify,
    shape=_shape,
    error=_error,
    extents=lambda scale: {"scale": (scale[0] // scale[1], scale[2] // scale[3])},
)
def resize(input: Value, scale: Shape, offset: Shape, border: Shape, mode: str, output: Tensor) -> Array:
    image = input.data if mode == "NEAREST" else rules.wide(input)
    axes = _axes(scale, offset, border)
    # The axis that shrinks goes first, so that nothing is larger than the input or the output.
    for at in sorted(axes, key=lambda at: output.shape[at] / input.shape[at]):
        axis = axes[at]
        cell, remainder = np.divmod(np.arange(output.shape[at]) * axis.denominator + axis.offset, axis.numerator)
        if mode == "NEAREST":
            image = image.take(cell + (2 * remainder >= axis.numerator), at, mode="clip")
        else:
            share = remainder.reshape(-1, *[1] * (3 - at))
            before, after = image.take(cell, at, mode="clip"), image.take(cell + 1, at, mode="clip")
            image = before * (axis.numerator - share) + after * share
    return image / (scale[0] * scale[2]) if mode == "BILINEAR" and input.dtype.is_float else image
