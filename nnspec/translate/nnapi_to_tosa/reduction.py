"""Operations that reduce or rank the values along axes."""

from __future__ import annotations

import math

from nnspec.kernels.requantize import Requantizer
from nnspec.model.dtypes import Shape, TosaType
from nnspec.model.errors import UnsupportedError
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi.conversion import rescaler
from nnspec.operators.nnapi.reduction import mean_requantizer
from nnspec.operators.nnapi.shapes import normalized_axes
from nnspec.operators.nnapi.types import ACTIVATIONS
from nnspec.translate.nnapi_to_tosa import integers
from nnspec.translate.nnapi_to_tosa.composites import concatenate, positions, requantize, unrolled
from nnspec.translate.nnapi_to_tosa.expressions import Node
from nnspec.translate.nnapi_to_tosa.scope import Scope, lowers


@lowers("REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN")
def reduce(scope: Scope, name: str, x: Value, axes: list[int]) -> Node:
    return scope[x].reduce(name, *normalized_axes(axes, x.rank))


@lowers("REDUCE_SUM")
def reduce_sum(scope: Scope, x: Value, axes: list[int], out: Tensor) -> Node:
    reduced = normalized_axes(axes, x.rank)
    if x.dtype in ACTIVATIONS:
        return _rescaled_sum(scope, x, reduced, rescaler(x.tensor, out), out)
    return (scope.real(x) if x.dtype.is_float else scope[x]).sum(*reduced)


def _rescaled_sum(scope: Scope, x: Value, axes: Shape, finishing: Requantizer, out: Tensor) -> Node:
    largest = math.prod(x.shape[axis] for axis in axes) << x.dtype.bits
    return requantize(scope, scope.centred(x).sum(*axes), finishing, out, largest)


@lowers("REDUCE_PROD")
def reduce_product(scope: Scope, x: Value, axes: list[int]) -> Node:
    if not x.dtype.is_float:
        raise UnsupportedError("TOSA has no product of integers along an axis")
    values, reduced = scope.real(x), normalized_axes(axes, x.rank)
    has_zero = values.equals(0).reduce("REDUCE_ANY", *reduced)  # in NNAPI a zero wins over an infinity
    return values.constant(0).where(has_zero, values.reduce("REDUCE_PRODUCT", *reduced))


@lowers("MEAN")
def mean(scope: Scope, x: Value, axes: list[int], out: Tensor) -> Node:
    reduced = normalized_axes(axes, x.rank)
    count, offset = math.prod(x.shape[axis] for axis in reduced), integers.offset(x.dtype)
    if x.dtype in ACTIVATIONS and scope.arithmetic.is_litert:
        return _rescaled_sum(scope, x, reduced, mean_requantizer(x.tensor, out, count), out)
    if count == 1:
        return scope[x]
    if x.dtype.is_float:
        return scope.real(x).sum(*reduced) / count
    return integers.widened(scope[x], less=-offset).sum(*reduced).binary("INTDIV", count) - offset


@lowers("ARGMAX", "ARGMIN")
def position(scope: Scope, name: str, x: Value, axis: int) -> Node:
    values, axis = scope[x], axis % x.rank
    values = values.cast(TosaType.INT8) if values.dtype is TosaType.BOOL else values
    if name == "ARGMIN":
        values = -values if x.dtype.is_float else ~values
    if values.dtype is TosaType.INT32:  # which ARGMAX does not take
        values = values.equals(values.reduce("REDUCE_MAX", axis)).cast(TosaType.INT8)
    return values.apply("ARGMAX", shape=(*x.shape[:axis], *x.shape[axis + 1 :]), dtype=TosaType.INT32, axis=axis)


@lowers("TOPK_V2")
def top_k(scope: Scope, x: Value, k: int) -> tuple[Node, Node]:
    """Take the greatest value that is left, `k` times. `free` has the index of each such value, and -1 for the rest."""
    values = scope[x] if x.dtype.is_float else integers.widened(scope[x])
    lowest = -math.inf if x.dtype.is_float else values.dtype.range[0]
    free, greatest, indices = positions(values, -1), [], []
    last, is_earlier_first = x.shape[-1] - 1, scope.arithmetic.is_litert
    free = free.reverse(-1) if is_earlier_first else free
    for _ in unrolled(k):
        greatest.append(values.reduce("REDUCE_MAX", -1))
        indices.append(free.where(values.equals(greatest[-1]), -1).reduce("REDUCE_MAX", -1))
        left = ~free.equals(indices[-1])
        values, free = values.where(left, lowest), free.where(left, -1)
    places = concatenate(indices, -1)
    return concatenate(greatest, -1), last - places if is_earlier_first else places
