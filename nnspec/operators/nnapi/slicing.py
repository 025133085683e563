"""Operators that pick parts of a tensor."""

import itertools
from collections.abc import Sequence
from typing import Annotated, TypeAlias

import numpy as np

from nnspec.model.dtypes import Array, NnapiType, Shape
from nnspec.model.errors import require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi.declaration import Check, operator
from nnspec.operators.nnapi.examples import (
    Draw,
    Example,
    a_shape,
    along_an_axis,
    an_axis,
    in_equal_parts,
)
from nnspec.operators.nnapi.operands import (
    INDICES,
    MAX_RANK,
    SAME_IF_QUANTIZED,
    SAME_QUANTIZATION,
    Count,
    Data,
    Data4,
    Integer,
    Integers,
    MaybeEmpty,
    Slot,
    rank,
)
from nnspec.operators.nnapi.shapes import (
    normalized_axis,
    require_indices,
    require_length,
    require_multiple,
    require_shape,
    reserve,
    without_axes,
)
from nnspec.operators.nnapi.signatures import ONE_OR_MORE
from nnspec.operators.nnapi.types import FLOAT, INT32, NONE, NUMERIC, QUANT8, UINT8, only
from nnspec.operators.registry import Span, Trait

Keys: TypeAlias = Annotated[Value, Slot(only(INT32), rank(1))]


def _some_ranges(draw: Draw, shape: Shape) -> tuple[list[int], list[int]]:
    """A start and a stop for each axis, with at least half of it between them."""
    starts = [int(draw.random.integers(size // 4 + 2)) % size for size in shape]
    return starts, [
        max(size - int(draw.random.integers(size // 4 + 2)), at + 1) for size, at in zip(shape, starts, strict=True)
    ]


def _slice_example(draw: Draw) -> Example:
    shape = a_shape(draw)
    starts, stops = _some_ranges(draw, shape)
    return {"x": shape, "begin": starts, "size": np.subtract(stops, starts).tolist()}


def _strided_example(draw: Draw) -> Example:
    shape = a_shape(draw)
    strides = [draw.choice(f"stride {axis}", (1, 2, -1, 3, -2)) for axis in range(len(shape))]
    begin, end = _some_ranges(draw, shape)
    masks = {
        role: int(draw.random.integers(1 << len(shape))) * draw.choice(role, (0, 1))
        for role in ("begin_mask", "end_mask")
    }
    shrunk = (
        an_axis(draw, len(shape), from_end=False) if len(shape) > 1 and draw.choice("shrinks", (False, True)) else None
    )
    for axis, size in enumerate(shape):
        if axis == shrunk:
            strides[axis], end[axis] = 1, begin[axis] + 1
            masks = {role: mask & ~(1 << axis) for role, mask in masks.items()}
        elif strides[axis] < 0:  # counted from the end, where one before the first has a number
            begin[axis], end[axis] = end[axis] - 1 - size, begin[axis] - 1 - size
    shrink_mask = 0 if shrunk is None else 1 << shrunk
    return {"x": shape, "begin": begin, "end": end, "strides": strides, "shrink_mask": shrink_mask, **masks}


@operator("SLICE", NUMERIC, SAME_IF_QUANTIZED, traits=Trait.MOVES, example=_slice_example, unchecked=Check.SCALES)
def slice_(x: MaybeEmpty, begin: Integers, size: Integers) -> Array:
    return _picked(x, slice_ranges(x.shape, begin, size))


def slice_ranges(shape: Shape, begin: Sequence[int], size: Sequence[int]) -> list[range]:
    require_length("begin", begin, len(shape))
    require_length("size", size, len(shape))
    ranges = []
    for axis, (length, start, count) in enumerate(zip(shape, begin, size, strict=True)):
        stop = length if count == -1 else start + count
        require(0 <= start <= stop <= length, f"{start} to {stop} is outside axis {axis}, which has size {length}")
        ranges.append(range(start, stop))
    return ranges


@operator(
    "STRIDED_SLICE",
    FLOAT | QUANT8,
    SAME_QUANTIZATION,
    traits=Trait.MOVES,
    example=_strided_example,
    since="V1_1",
    unchecked=Check.SCALES,
)
def strided_slice(
    x: Data4,
    begin: Integers,
    end: Integers,
    strides: Integers,
    begin_mask: Integer,
    end_mask: Integer,
    shrink_mask: Integer,
) -> Array:
    ranges = strided_ranges(x.shape, begin, end, strides, begin_mask, end_mask)
    shrunk = [axis for axis in range(x.rank) if (shrink_mask >> axis) & 1]
    for axis in shrunk:
        require(strides[axis] > 0, f"the stride of shrunk axis {axis} is {strides[axis]}, expected a positive one")
        require(len(ranges[axis]) == 1, f"shrunk axis {axis} has {len(ranges[axis])} elements, expected exactly 1")
    result = _picked(x, ranges)
    return result.reshape(without_axes(result.shape, shrunk))


def strided_ranges(
    shape: Shape, begin: Sequence[int], end: Sequence[int], strides: Sequence[int], begin_mask: int, end_mask: int
) -> list[range]:
    """The indices taken along each axis. The rules are those of Python's slices."""
    for role, entries in (("begin", begin), ("end", end), ("strides", strides)):
        require_length(role, entries, len(shape))
    require(all(strides), f"strides are {strides}, expected none to be 0")
    starts = (None if (begin_mask >> axis) & 1 else start for axis, start in enumerate(begin))
    stops = (None if (end_mask >> axis) & 1 else stop for axis, stop in enumerate(end))
    return [range(size)[start:stop:step] for size, start, stop, step in zip(shape, starts, stops, strides, strict=True)]


def _picked(x: Value, ranges: Sequence[range]) -> Array:
    starts = x.data[tuple(slice(indices.start, None, indices.step) for indices in ranges)]
    return starts[tuple(slice(len(indices)) for indices in ranges)]


def _split_example(draw: Draw) -> Example:
    count = draw.setting("count", usual=(2, 3, 2, 4))
    return in_equal_parts(draw, count) | {"outputs": count}


@operator("SPLIT", NUMERIC, SAME_QUANTIZATION, output_counts=ONE_OR_MORE, traits=Trait.MOVES, example=_split_example)
def split(x: Data, axis: Integer, count: Count, *, outs: Sequence[Tensor]) -> list[Array]:
    axis = normalized_axis(axis, x.rank)
    require(count == len(outs), f"has {len(outs)} outputs, expected {count}")
    require_multiple(f'dimension {axis} of input "{x.name}"', x.shape[axis], count)
    return np.split(x.data, count, axis)


@operator("SPLIT_V", NONE, output_counts=ONE_OR_MORE, traits=Trait.MOVES)
def split_v(x: Data, sizes: Integers, axis: Integer, *, outs: Sequence[Tensor]) -> list[Array]:
    axis = normalized_axis(axis, x.rank)
    require_length("sizes", sizes, len(outs))
    return [x.data.take(part, axis) for part in split_ranges(x.shape[axis], sizes)]


def split_ranges(length: int, sizes: Sequence[int]) -> list[range]:
    """One size may be -1, for what the others leave."""
    filled = [length - sum(sizes) - 1 if size == -1 else size for size in sizes]
    require(sum(filled) == length and min(filled) >= 0, f"sizes are {sizes}, but the axis has size {length}")
    return [range(stop - size, stop) for size, stop in zip(filled, itertools.accumulate(filled), strict=True)]


@operator("UNPACK", NONE, output_counts=ONE_OR_MORE, traits=Trait.MOVES)
def unpack(x: Data, axis: Integer, *, outs: Sequence[Tensor]) -> list[Array]:
    axis = normalized_axis(axis, x.rank)
    require(x.shape[axis] == len(outs), f"has {len(outs)} outputs, expected {x.shape[axis]}")
    return [part.reshape(without_axes(x.shape, [axis])) for part in np.split(x.data, len(outs), axis)]


def _any_index(sizes: Shape) -> Span:
    """The indices that suit axes of all these sizes."""
    return Span(0, max(min(sizes, default=1), 1) - 1)


def _gather_example(draw: Draw) -> Example:
    example = along_an_axis(draw)
    shape = [draw.size(f"index axis {axis}") for axis in range(draw.choice("index rank", (1, 2)))]
    return example | {"indices": draw.random.integers(example["x"][example["axis"]], size=shape)}


@operator(
    "GATHER",
    NUMERIC,
    SAME_IF_QUANTIZED,
    traits=Trait.MOVES,
    example=_gather_example,
    unchecked=Check.SCALES,
    spans={"indices": lambda x: _any_index(x.shape)},
)
def gather(x: Data, axis: Integer, indices: Annotated[Value, INDICES]) -> Array:
    axis = normalized_axis(axis, x.rank)
    require_indices("indices", indices, x.shape[axis])
    reserve((*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))
    return x.data.take(indices.data, axis)


@operator("GATHER_ND", NONE, traits=Trait.MOVES, spans={"indices": lambda x: _any_index(x.shape)})
def gather_nd(x: Data, indices: Annotated[Value, INDICES]) -> Array:
    """The last axis of `indices` holds a position along each of the first axes of `x`."""
    depth = indices.shape[-1]
    require(depth <= x.rank, f'indices "{indices.name}" are for {depth} axes, but input "{x.name}" has {x.rank}')
    positions = [Value(indices.tensor, indices.data[..., axis]) for axis in range(depth)]
    for along, size in zip(positions, x.shape, strict=False):
        require_indices("indices", along, size)
    shape = reserve((*indices.shape[:-1], *x.shape[depth:]) or (1,))
    return np.reshape(x.data[tuple(along.data for along in positions)], shape)


def _embedding_example(draw: Draw) -> Example:
    shape = a_shape(draw, "values")
    return {"values": shape, "lookups": draw.random.integers(shape[0], size=draw.size("lookups"))}


@operator(
    "EMBEDDING_LOOKUP",
    NUMERIC,
    SAME_QUANTIZATION,
    main=1,
    traits=Trait.MOVES,
    spans={"lookups": lambda values: _any_index(values.shape[:1])},
    since="V1_0",
    later={
        "V1_2": lambda values: not values.dtype.is_float,
        "V1_3": lambda values: values.dtype is NnapiType.TENSOR_FLOAT16,
    },
    example=_embedding_example,
)
def embedding_lookup(lookups: Keys, values: Annotated[Value, Slot(ranks=range(2, MAX_RANK + 1))]) -> Array:
    return gather(values, 0, lookups)


def _hashtable_example(draw: Draw) -> Example:
    shape = a_shape(draw, "values")
    keys = np.sort(draw.random.choice(2 * shape[0], shape[0], replace=False)) - shape[0]
    return {
        "values": shape,
        "keys": keys,
        "lookups": draw.random.integers(-shape[0], shape[0], draw.size("lookups") + 2),
    }


@operator(
    "HASHTABLE_LOOKUP",
    INT32 | UINT8 | {NnapiType.TENSOR_FLOAT32},
    SAME_QUANTIZATION,
    Slot(only(UINT8), quantization=lambda *_: (1.0, 0)),
    main=2,
    shape=lambda lookups, values: [(lookups.size, *values.shape[1:]), lookups.shape],
    since="V1_0",
    example=_hashtable_example,
    unchecked=Check.SHAPES,
)
def hashtable_lookup(lookups: Keys, keys: Keys, values: Data) -> tuple[Array, Array]:
    """The rows that were found, with stored zeros for the others, and which were found."""
    require_shape("keys", keys, values.shape[0])
    require((keys.data[:-1] <= keys.data[1:]).all(), f'keys "{keys.name}" are not in ascending order')
    reserve((lookups.size, *values.shape[1:]))
    positions = np.minimum(np.searchsorted(keys.data, lookups.data), keys.size - 1)
    rows, hits = values.data[positions], keys.data[positions] == lookups.data
    rows[~hits] = 0
    return rows, hits.astype(np.uint8)
