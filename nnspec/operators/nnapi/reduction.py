"""Operators that reduce or rank the values along axes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated

import numpy as np

from nnspec.model.dtypes import Array, Shape
from nnspec.model.errors import require
from nnspec.model.graph import Value
from nnspec.operators.accumulation import Accumulation, Quotient, Total
from nnspec.operators.nnapi.declaration import Facts, operator
from nnspec.operators.nnapi.examples import (
    Draw,
    Example,
    along_an_axis,
    over_axes,
)
from nnspec.operators.nnapi.operands import (
    INDICES,
    SAME_QUANTIZATION,
    UNSCALED_INDICES,
    Count,
    Data,
    Data4,
    Flag,
    Integer,
    Integers,
    integer,
)
from nnspec.operators.nnapi.quantization import wide
from nnspec.operators.nnapi.shapes import (
    normalized_axes,
    normalized_axis,
    without_axes,
)
from nnspec.operators.nnapi.types import BOOL, FLOAT, NUMERIC, QUANT8, Types
from nnspec.operators.registry import Trait


def reduced_shape(shape: Shape, axes: Sequence[int], keep_dims: bool) -> Shape:
    if keep_dims:
        return tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return without_axes(shape, axes)


def _count(x: Value, axes: list[int]) -> int:
    return math.prod(x.shape[axis] for axis in normalized_axes(axes, x.rank))


_REDUCTION = Facts(
    shape=lambda x, axes, keep_dims: reduced_shape(x.shape, normalized_axes(axes, x.rank), keep_dims > 0),
    count_terms=_count,
    example=over_axes,
)


def _reduce(name: str, types: Types, function: Callable[[Array, Shape], Array], traits: Trait = Trait.NONE) -> None:
    @operator(name, types, SAME_QUANTIZATION, **_REDUCTION | Facts(traits=traits))
    def evaluate(x: Data4, axes: Integers, keep_dims: Flag) -> Array:
        reduced = normalized_axes(axes, x.rank)
        return np.reshape(function(wide(x), reduced), reduced_shape(x.shape, reduced, keep_dims))


def _product(values: Array, axes: Shape) -> Array:
    """A zero wins over an infinity."""
    return np.where((values == 0).any(axes), 0.0, values.prod(axes))


_reduce("REDUCE_ALL", BOOL, np.all)
_reduce("REDUCE_ANY", BOOL, np.any)
_reduce("REDUCE_MAX", FLOAT | QUANT8, np.max)
_reduce("REDUCE_MIN", FLOAT | QUANT8, np.min)
_reduce("REDUCE_PROD", FLOAT, _product)
_reduce("REDUCE_SUM", FLOAT, np.sum, Trait.ACCUMULATES)


@operator("MEAN", FLOAT | QUANT8, SAME_QUANTIZATION, **_REDUCTION | Facts(traits=Trait.ACCUMULATES, since="V1_1"))
def mean(
    x: Data4, axes: Integers, keep_dims: Annotated[int, replace(integer(), options=(0, 1))]
) -> Array | Accumulation:
    """The mean of stored integers is cut toward zero."""
    reduced = normalized_axes(axes, x.rank)
    sums = np.reshape(wide(x).sum(reduced), reduced_shape(x.shape, reduced, keep_dims > 0))
    count = _count(x, axes)
    return np.asarray(sums / count) if x.dtype.is_float else Quotient(sums, count, terms=Total(x.name, count))


def _position(name: str, function: Callable[[Array, int], Array]) -> None:
    @operator(
        name,
        NUMERIC,
        INDICES,
        traits=Trait.RANKS,
        shape=lambda x, axis: without_axes(x.shape, [normalized_axis(axis, x.rank)]),
        example=along_an_axis,
    )
    def evaluate(x: Data, axis: Integer) -> Array:
        axis = normalized_axis(axis, x.rank)
        return np.reshape(function(x.data, axis), without_axes(x.shape, [axis]))


_position("ARGMAX", np.argmax)
_position("ARGMIN", np.argmin)


def _ranking_example(draw: Draw) -> Example:
    shape = draw.shape("x")
    return {"x": shape, "k": min(draw.setting("k"), shape[-1])}


@operator(
    "TOPK_V2",
    NUMERIC,
    SAME_QUANTIZATION,
    UNSCALED_INDICES,
    traits=Trait.RANKS,
    shape=lambda x, k: [(*x.shape[:-1], k)] * 2,
    example=_ranking_example,
)
def topk_v2(x: Data, k: Count) -> tuple[Array, Array]:
    """Of equal values, the later one comes first."""
    require(k <= x.shape[-1], f'k is {k}, expected at most the last dimension of input "{x.name}", {x.shape[-1]}')
    indices = np.argsort(x.data, kind="stable")[..., ::-1][..., :k]
    return np.take_along_axis(x.data, indices, -1), indices
