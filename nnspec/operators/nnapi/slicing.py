"""Operators that pick parts of a tensor."""

import itertools
from collections.abc import Sequence

import numpy as np

from nnspec.model.dtypes import Array, Shape
from nnspec.model.errors import require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi.declaration import RuleKind, operator
from nnspec.operators.nnapi.examples import Draw, Example, a_shape, along_an_axis, an_axis, in_equal_parts
from nnspec.operators.nnapi.operands import (
    SAME_IF_QUANTIZED,
    SAME_QUANTIZATION,
    Count,
    Data,
    Data4,
    Integer,
    Integers,
    LiteRtFlag,
    LiteRtInteger,
    MaybeEmpty,
)
from nnspec.operators.nnapi.shapes import enforce, normalized_axis, require_length, require_multiple, without_axes
from nnspec.operators.nnapi.signatures import ONE_OR_MORE
from nnspec.operators.nnapi.types import FLOAT, NONE, NUMERIC, QUANT8
from nnspec.operators.registry import Trait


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


@operator("SLICE", NUMERIC, SAME_IF_QUANTIZED, traits=Trait.MOVES, example=_slice_example, unchecked=RuleKind.SCALES)
def slice_(x: MaybeEmpty, begin: Integers, size: Integers) -> Array:
    return _picked(x, slice_ranges(x.shape, begin, size))


def slice_ranges(shape: Shape, begin: Sequence[int], size: Sequence[int]) -> list[range]:
    require_length("begin", begin, len(shape))
    require_length("size", size, len(shape))
    ranges = []
    for axis, (length, start, count) in enumerate(zip(shape, begin, size, strict=True)):
        stop = length if count == -1 else start + count
        enforce(0 <= start <= stop <= length, f"{start} to {stop} is outside axis {axis}, which has size {length}")
        ranges.append(range(start, stop))
    return ranges


@operator(
    "STRIDED_SLICE",
    FLOAT | QUANT8,
    SAME_QUANTIZATION,
    traits=Trait.MOVES,
    example=_strided_example,
    since="V1_1",
    unchecked=RuleKind.SCALES,
)
def strided_slice(
    x: Data4,
    begin: Integers,
    end: Integers,
    strides: Integers,
    begin_mask: Integer,
    end_mask: Integer,
    shrink_mask: Integer,
    ellipsis_mask: LiteRtInteger = 0,
    new_axis_mask: LiteRtInteger = 0,
    offset: LiteRtFlag = False,
    *,
    litert: bool,
) -> Array:
    if litert:
        masks = begin_mask, end_mask, shrink_mask, ellipsis_mask, new_axis_mask
        ranges, shape = indexed_ranges(x.shape, begin, end, strides, masks, offset)
        return np.reshape(_picked(x, ranges), shape)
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


def indexed_ranges(
    shape: Shape, begin: Sequence[int], end: Sequence[int], strides: Sequence[int], masks: Sequence[int], offset: bool
) -> tuple[list[range], Shape]:
    """The indices that LiteRT takes along each axis, and the result's shape. It has all of Python's indexing.

    `masks` are those of begin, end, shrunk axes, an ellipsis and new axes. With `offset`, `end` counts from the start.
    """
    enforce(len(begin) == len(end) == len(strides), "begin, end and strides differ in length")
    flags = [[bool((mask >> at) & 1) for mask in masks] for at in range(len(begin))]
    unnamed = len(shape) - sum(not (ellipsis or new) for *_, ellipsis, new in flags)
    require(unnamed >= 0 or not any(masks[3:]), "it has more entries than the input has axes")
    ranges, sizes = list[range](), list[int]()
    for start, stop, step, (from_start, to_end, shrunk, ellipsis, new) in zip(begin, end, strides, flags, strict=True):
        if ellipsis:
            whole, unnamed = shape[len(ranges) :][:unnamed], 0
            ranges += map(range, whole)
            sizes += whole
        elif new:
            sizes.append(1)
        elif len(ranges) < len(shape):
            enforce(step, f"strides are {strides}, expected none to be 0")
            axis = range(shape[len(ranges)])
            first = axis[None if from_start else start :: step].start
            if shrunk:
                require(
                    step > 0 and first < len(axis), f"index {start} is undefined in LiteRT, on an axis of {len(axis)}"
                )
                ranges.append(range(first, first + 1))
                continue
            picked = axis[None if from_start else start : None if to_end else stop + first * offset : step]
            is_defined = not offset or (len(picked) == len(range(0, stop, step)) and not any(masks[3:]))
            require(is_defined, f"an offset of {stop} from {start} leaves the axis, where LiteRT's result is undefined")
            ranges.append(picked)
            sizes.append(len(picked))
    rest = shape[len(ranges) :]
    return [*ranges, *map(range, rest)], (*sizes, *rest)


def _picked(x: Value, ranges: Sequence[range]) -> Array:
    starts = x.data[*(slice(indices.start, None, indices.step) for indices in ranges), ...]
    return starts[*(slice(len(indices)) for indices in ranges), ...]


def _split_example(draw: Draw) -> Example:
    count = draw.setting("count", usual=(2, 3, 2, 4))
    return in_equal_parts(draw, count) | {"outputs": count}


@operator("SPLIT", NUMERIC, SAME_QUANTIZATION, output_counts=ONE_OR_MORE, traits=Trait.MOVES, example=_split_example)
def split(x: Data, axis: Integer, count: Count, *, outs: Sequence[Tensor]) -> list[Array]:
    axis = normalized_axis(axis, x.rank)
    require(count == len(outs), f"has {len(outs)} outputs, expected {count}")
    require_multiple(f'dimension {axis} of input "{x.name}"', x.shape[axis], count)
    return np.split(x.data, count, axis)


def _uneven_example(draw: Draw) -> Example:
    example = along_an_axis(draw)
    length = example["x"][example["axis"]]
    cuts = np.unique([0, *draw.random.integers(length, size=3), length])
    return example | {"sizes": np.diff(cuts).tolist(), "outputs": len(cuts) - 1}


@operator("SPLIT_V", NONE, output_counts=ONE_OR_MORE, traits=Trait.MOVES, example=_uneven_example)
def split_v(x: Data, sizes: Integers, axis: Integer, *, outs: Sequence[Tensor]) -> list[Array]:
    axis = normalized_axis(axis, x.rank)
    require_length("sizes", sizes, len(outs))
    return [x.data.take(part, axis) for part in split_ranges(x.shape[axis], sizes)]


def split_ranges(length: int, sizes: Sequence[int]) -> list[range]:
    """One size may be -1, for what the others leave."""
    filled = [length - sum(sizes) - 1 if size == -1 else size for size in sizes]
    require(sum(filled) == length and min(filled) >= 0, f"sizes are {sizes}, but the axis has size {length}")
    return [range(stop - size, stop) for size, stop in zip(filled, itertools.accumulate(filled), strict=True)]


def _unpacking_example(draw: Draw) -> Example:
    example = along_an_axis(draw)
    count = example["x"][example["axis"]]
    require(count <= 5, "too many outputs")
    return example | {"outputs": count}


@operator("UNPACK", NONE, output_counts=ONE_OR_MORE, traits=Trait.MOVES, example=_unpacking_example)
def unpack(x: Data, axis: Integer, *, outs: Sequence[Tensor]) -> list[Array]:
    axis = normalized_axis(axis, x.rank)
    require(x.shape[axis] == len(outs), f"has {len(outs)} outputs, expected {x.shape[axis]}")
    return [part.reshape(without_axes(x.shape, [axis])) for part in np.split(x.data, len(outs), axis)]
