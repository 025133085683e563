"""Operators that reduce or rank the values along axes."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from nnspec.model.dtypes import Array, Shape
from nnspec.model.errors import require
from nnspec.operators.accumulation import Accumulation, Quotient, Total
from nnspec.operators.nnapi.declaration import operator
from nnspec.operators.nnapi.operands import INDICES, SAME_QUANTIZATION, Count, Data, Data4, Flag, Integer, Integers
from nnspec.operators.nnapi.quantization import wide
from nnspec.operators.nnapi.shapes import normalized_axes, normalized_axis, without_axes
from nnspec.operators.nnapi.types import BOOL, FLOAT, NUMERIC, QUANT8, Types


def reduced_shape(shape: Shape, axes: Sequence[int], keep_dims: bool) -> Shape:
    if keep_dims:
        return tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return without_axes(shape, axes)


def _reduce(name: str, types: Types, function: Callable[[Array, Shape], Array]) -> None:
    @operator(name, types, SAME_QUANTIZATION)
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
_reduce("REDUCE_SUM", FLOAT, np.sum)


@operator("MEAN", FLOAT | QUANT8, SAME_QUANTIZATION)
def mean(x: Data4, axes: Integers, keep_dims: Integer) -> Array | Accumulation:
    """The mean of stored integers is cut toward zero."""
    reduced = normalized_axes(axes, x.rank)
    sums = np.reshape(wide(x).sum(reduced), reduced_shape(x.shape, reduced, keep_dims > 0))
    count = math.prod(x.shape[axis] for axis in reduced)
    return np.asarray(sums / count) if x.dtype.is_float else Quotient(sums, count, terms=Total(x.name, count))


def _position(name: str, function: Callable[[Array, int], Array]) -> None:
    @operator(name, NUMERIC, INDICES)
    def evaluate(x: Data, axis: Integer) -> Array:
        axis = normalized_axis(axis, x.rank)
        return np.reshape(function(x.data, axis), without_axes(x.shape, [axis]))


_position("ARGMAX", np.argmax)
_position("ARGMIN", np.argmin)


@operator("TOPK_V2", NUMERIC, SAME_QUANTIZATION, INDICES)
def topk_v2(x: Data, k: Count) -> tuple[Array, Array]:
    """Of equal values, the later one comes first."""
    require(k <= x.shape[-1], f'k is {k}, expected at most the last dimension of input "{x.name}", {x.shape[-1]}')
    indices = np.argsort(x.data, kind="stable")[..., ::-1][..., :k]
    return np.take_along_axis(x.data, indices, -1), indices
