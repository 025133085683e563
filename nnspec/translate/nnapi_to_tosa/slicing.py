"""Operations that pick parts of a tensor."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from nnspec.model.dtypes import Shape, TosaType
from nnspec.model.graph import Value
from nnspec.operators.nnapi.shapes import resized
from nnspec.operators.nnapi.slicing import slice_ranges, split_ranges, strided_ranges
from nnspec.operators.nnapi.types import BOOL
from nnspec.translate.nnapi_to_tosa import integers
from nnspec.translate.nnapi_to_tosa.composites import around, split, take
from nnspec.translate.nnapi_to_tosa.expressions import Node
from nnspec.translate.nnapi_to_tosa.scope import Scope, lowers


@lowers("SLICE", only_moves=True)
def slice_(x: Node, begin: list[int], size: list[int]) -> Node:
    return _picked(x, slice_ranges(x.shape, begin, size))


@lowers("STRIDED_SLICE", only_moves=True)
def strided_slice(
    x: Node, begin: list[int], end: list[int], strides: list[int], begin_mask: int, end_mask: int, shape: Shape
) -> Node:
    return _picked(x, strided_ranges(x.shape, begin, end, strides, begin_mask, end_mask)).reshape(*shape)


def _picked(x: Node, ranges: Sequence[range]) -> Node:
    x = x.slice([min(each[0], each[-1]) for each in ranges], [abs(each[-1] - each[0]) + 1 for each in ranges])
    for axis, indices in enumerate(ranges):
        if len(indices) < x.shape[axis]:  # lay the axis out in rows of one stride, and keep the first column
            rows, step = around(x, axis), abs(indices.step)
            rows = rows.pad([(0, 0), (0, step - 1), (0, 0)]).reshape(rows.shape[0], -1, step, rows.shape[2])
            x = rows.part(2, 0).reshape(*resized(x.shape, axis, len(indices)))
        if indices.step < 0:
            x = x.reverse(axis)
    return x


@lowers("SPLIT", only_moves=True)
def split_(x: Node, axis: int, count: int) -> list[Node]:
    return split(x, axis, count)


@lowers("SPLIT_V", only_moves=True)
def split_v(x: Node, sizes: list[int], axis: int) -> list[Node]:
    return [x.part(axis, part.start, len(part)) for part in split_ranges(x.shape[axis], sizes)]


@lowers("UNPACK", only_moves=True)
def unpack(x: Node, axis: int) -> list[Node]:
    return split(x, axis, x.shape[axis])


@lowers("GATHER_ND")
def gather_nd(scope: Scope, x: Value, indices: Value) -> Node:
    sizes = x.shape[: indices.shape[-1]]
    strides = np.cumprod((1, *sizes[:0:-1]))[::-1]
    return take(scope[x].reshape(math.prod(sizes), -1), 0, (scope[indices] * strides).sum(-1).reshape(-1))


@lowers("GATHER")
def gather(scope: Scope, x: Value, axis: int, indices: Value) -> Node:
    return take(scope[x].cast(TosaType.INT8) if x.dtype in BOOL else scope[x], axis, scope[indices])


@lowers("EMBEDDING_LOOKUP")
def embedding_lookup(scope: Scope, lookups: Value, values: Value) -> Node:
    return take(scope[values], 0, scope[lookups])


@lowers("HASHTABLE_LOOKUP")
def hashtable_lookup(scope: Scope, lookups: Value, keys: Value, values: Value) -> tuple[Node, Node]:
    matches = scope[lookups].reshape(-1, 1).equals(scope[keys])
    first = matches.cast(TosaType.INT8).apply("ARGMAX", shape=lookups.shape, dtype=TosaType.INT32, axis=1)
    hits, rows = matches.reduce("REDUCE_ANY", 1), take(scope[values], 0, first).reshape(lookups.size, -1)
    return rows.where(hits, -integers.offset(values.dtype)), hits.constant(1 - 128, TosaType.INT8).where(hits, -128)
