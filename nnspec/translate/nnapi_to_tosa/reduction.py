"""Operations that reduce or rank the values along axes."""

from __future__ import annotations

import math

from nnspec.model.dtypes import TosaType
from nnspec.model.graph import Value
from nnspec.operators.nnapi.shapes import normalized_axes
from nnspec.translate.nnapi_to_tosa import storage
from nnspec.translate.nnapi_to_tosa.composites import concatenate, positions, unrolled
from nnspec.translate.nnapi_to_tosa.nodes import Node
from nnspec.translate.nnapi_to_tosa.scope import Scope, lowers


@lowers("REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN")
def reduce(scope: Scope, name: str, x: Value, axes: list[int]) -> Node:
    return scope[x].reduce(name, *normalized_axes(axes, x.rank))


@lowers("REDUCE_SUM")
def reduce_sum(scope: Scope, x: Value, axes: list[int]) -> Node:
    return scope.real(x).sum(*normalized_axes(axes, x.rank))


@lowers("REDUCE_PROD")
def reduce_product(scope: Scope, x: Value, axes: list[int]) -> Node:
    values, reduced = scope.real(x), normalized_axes(axes, x.rank)
    has_zero = values.equals(0).reduce("REDUCE_ANY", *reduced)  # in NNAPI a zero wins over an infinity
    return values.constant(0).where(has_zero, values.reduce("REDUCE_PRODUCT", *reduced))


@lowers("MEAN")
def mean(scope: Scope, x: Value, axes: list[int]) -> Node:
    reduced = normalized_axes(axes, x.rank)
    count, offset = math.prod(x.shape[axis] for axis in reduced), storage.offset(x.dtype)
    if count == 1:
        return scope[x]
    if x.dtype.is_float:
        return scope.real(x).sum(*reduced) / count
    return storage.widened(scope[x], less=-offset).sum(*reduced).binary("INTDIV", count) - offset


@lowers("ARGMAX", "ARGMIN")
def position(scope: Scope, name: str, x: Value, axis: int) -> Node:
    values, axis = scope[x], axis % x.rank
    if name == "ARGMIN":
        values = -values if x.dtype.is_float else ~values
    if values.dtype is TosaType.INT32:  # which ARGMAX does not take
        values = values.equals(values.reduce("REDUCE_MAX", axis)).cast(TosaType.INT8)
    return values.apply("ARGMAX", shape=(*x.shape[:axis], *x.shape[axis + 1 :]), dtype=TosaType.INT32, axis=axis)


@lowers("TOPK_V2")
def top_k(scope: Scope, x: Value, k: int) -> tuple[Node, Node]:
    """Take the greatest value that is left, `k` times. `free` has the index of each such value, and -1 for the rest."""
    values = scope[x] if x.dtype.is_float else storage.widened(scope[x])
    lowest = -math.inf if x.dtype.is_float else values.dtype.range[0]
    free, greatest, indices = positions(values, -1), [], []
    for _ in unrolled(k):
        greatest.append(values.reduce("REDUCE_MAX", -1))
        indices.append(free.where(values.equals(greatest[-1]), -1).reduce("REDUCE_MAX", -1))
        left = ~free.equals(indices[-1])
        values, free = values.where(left, lowest), free.where(left, -1)
    return concatenate(greatest, -1), concatenate(indices, -1)
