"""Operators that keep every value, and change only the shape or the order."""

import math
from collections.abc import Sequence
from typing import Annotated, TypeAlias

import numpy as np

from nnspec.model.dtypes import Array, NnapiType, Shape
from nnspec.model.errors import require
from nnspec.model.graph import Value
from nnspec.operators.nnapi.declaration import operator
from nnspec.operators.nnapi.examples import (
    SIDES,
    Draw,
    Example,
    a_shape,
    along_an_axis,
    an_axis,
    an_image,
    any_image,
    any_shape,
    image_depth,
    image_sides,
    in_equal_parts,
)
from nnspec.operators.nnapi.extension import ZERO_POINT_CAME_LATER, Paddings, checked_pads, padded, some_paddings
from nnspec.operators.nnapi.operands import (
    INDICES,
    SAME_QUANTIZATION,
    Count,
    Data,
    Data4,
    Flag,
    FullImage,
    Integer,
    Integers,
    MaybeEmpty,
    MaybeEmpty4,
    OptionalIntegers,
    Slot,
    integers,
    litert_only,
    rank,
)
from nnspec.operators.nnapi.shapes import (
    OperandError,
    enforce,
    from_nhwc,
    nhwc_shape,
    normalized_axes,
    normalized_axis,
    require_length,
    require_multiple,
    reserve,
    resized,
    to_nhwc,
    without_axes,
)
from nnspec.operators.nnapi.types import FLOAT, INT32, NONE, NUMERIC, QUANT8, TENSORS, only
from nnspec.operators.registry import Trait

Blocked: TypeAlias = Annotated[Value, Slot(ranks=rank(4)).with_litert(ranks=range(3, 5))]
"""An image, or in LiteRT also a sequence."""
Crops: TypeAlias = Annotated[list[list[int]] | None, litert_only(integers(dimensions=2))]


def _reshape_example(draw: Draw) -> Example:
    shape = a_shape(draw)
    shapes = {
        "reversed": [*shape[::-1]],
        "flat": [-1],
        "inferred": [shape[-1], -1],
        "longer": [1, *shape[:2], -1],
        "batches": [shape[0], math.prod(shape[1:])],
        "sequence": [1, math.prod(shape[:-1]), shape[-1]],
        "image": [1, 1, math.prod(shape[:-1]), shape[-1]],
        "column": [1, -1, 1, shape[-1]],
    }
    return {"x": shape, "shape": shapes[draw.choice("new shape", list(shapes))]}


@operator(
    "RESHAPE",
    NUMERIC,
    SAME_QUANTIZATION,
    traits=Trait.MOVES,
    example=_reshape_example,
    since="V1_0",
    later={"AIDL_V2": lambda x: x.dtype in INT32},
)
def reshape(x: Data4, shape: Integers, *, litert: bool) -> Array:
    known = [size for size in shape if size != -1]
    enforce(
        len(shape) - len(known) <= 1 and min(known, default=1) >= (0 if litert else 1),
        f"shape is {shape}, expected positive sizes and at most one -1",
    )
    size = math.prod(reserve(known))
    if (x.size % size if size else x.size) or (size != x.size and known == shape):
        raise OperandError(f'shape {shape} cannot hold the {x.size} values of input "{x.name}"')
    if size or known == shape:
        return x.data.reshape(shape)
    rest = math.prod(filter(None, x.shape)) // math.prod(filter(None, known))  # as LiteRT, by the other sizes
    return x.data.reshape([rest if length == -1 else length for length in shape])


def _squeeze_example(draw: Draw) -> Example:
    shape = a_shape(draw, least_rank=2)
    axis = an_axis(draw, len(shape))
    if draw.given and shape[axis] > 1:
        axis = shape.index(min(shape))
    return {"x": resized(shape, axis, 1), "axes": [axis] if draw.choice("axes given", (True, False)) else None}


@operator("SQUEEZE", FLOAT | QUANT8, SAME_QUANTIZATION, traits=Trait.MOVES, example=_squeeze_example, since="V1_1")
def squeeze(x: Data4, axes: OptionalIntegers) -> Array:
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    dropped = normalized_axes(axes, x.rank) if axes else ones
    require(set(dropped) <= set(ones), f'axes are {axes}, but only {ones} of input "{x.name}" have size 1')
    return x.data.reshape(without_axes(x.shape, dropped))


@operator("EXPAND_DIMS", NUMERIC, SAME_QUANTIZATION, traits=Trait.MOVES, example=along_an_axis)
def expand_dims(x: Data, axis: Integer) -> Array:
    return np.expand_dims(x.data, normalized_axis(axis, x.rank + 1))


@operator(
    "RANK",
    TENSORS,
    Slot(only(NnapiType.INT32), range(1), litert=only(INT32)),
    traits=Trait.MEASURES,
    since="V1_3",
    example=any_shape,
)
def rank_of(x: MaybeEmpty) -> Array:
    return np.array(x.rank)


@operator("SHAPE", NONE, INDICES, traits=Trait.MEASURES, example=any_shape)
def shape_of(x: MaybeEmpty) -> Array:
    return np.array(x.shape, np.int64)


def _transpose_example(draw: Draw) -> Example:
    shape = a_shape(draw, least_rank=2)
    order = draw.random.permutation(len(shape)).tolist()
    if draw.is_usual and len(shape) == 4:  # to and from NCHW, and between the heads and positions of attention
        order = draw.choice("permutation", ([0, 3, 1, 2], [0, 2, 3, 1], [0, 2, 1, 3], order))
    return {"x": shape, "permutation": order}


@operator("TRANSPOSE", FLOAT | QUANT8, SAME_QUANTIZATION, traits=Trait.MOVES, example=_transpose_example, since="V1_1")
def transpose(x: MaybeEmpty4, permutation: OptionalIntegers, *, litert: bool) -> Array:
    require(x.rank, f'input "{x.name}" is a scalar, for which LiteRT leaves the result unwritten')
    if litert and permutation is not None:
        permutation = [normalized_axis(axis, x.rank) for axis in permutation]
    require(
        permutation is not None or x.rank == 2, f'input "{x.name}" has rank {x.rank}; only rank 2 needs no permutation'
    )
    return x.data.transpose(axis_order(x.rank, permutation))


def axis_order(dimensions: int, permutation: Sequence[int] | None) -> Shape:
    axes = list(range(dimensions))
    require(permutation is None or sorted(permutation) == axes, f"{permutation} is not a permutation of {axes}")
    return tuple(permutation or reversed(axes))


def _reverse_example(draw: Draw) -> Example:
    shape = a_shape(draw)
    return {"x": shape, "axes": [an_axis(draw, len(shape), from_end=False)]}


@operator("REVERSE", NUMERIC, SAME_QUANTIZATION, traits=Trait.MOVES, example=_reverse_example, since="AIDL_V3")
def reverse(x: Annotated[Value, Slot(ranks=range(1, 9))], axes: Integers, *, litert: bool) -> Array:
    if litert:
        return np.flip(x.data, normalized_axes(axes, x.rank)) if axes else x.data
    require_length("axes", axes, 1)
    return np.flip(x.data, normalized_axis(axes[0], x.rank, from_end=False))


def _shuffle_example(draw: Draw) -> Example:
    return in_equal_parts(draw, draw.setting("groups", usual=(2, 4, 3)))


@operator("CHANNEL_SHUFFLE", FLOAT | QUANT8, SAME_QUANTIZATION, traits=Trait.MOVES, example=_shuffle_example)
def channel_shuffle(x: Data4, groups: Count, axis: Integer) -> Array:
    axis = normalized_axis(axis, x.rank)
    require_multiple(f'dimension {axis} of input "{x.name}"', x.shape[axis], groups)
    return x.data.take(np.arange(x.shape[axis]).reshape(groups, -1).T.ravel(), axis)


def _blocks_example(draw: Draw, block: Sequence[int] = (1, 1), depth: int = 1, batch: int = 1) -> Example:
    """An image whose sizes are multiples of these."""
    spatial = [size * side for size, side in zip(image_sides(draw), block, strict=True)]
    return {"x": an_image(draw, spatial, image_depth(draw) * depth, batch)}


@operator(
    "DEPTH_TO_SPACE",
    FLOAT | QUANT8,
    SAME_QUANTIZATION,
    traits=Trait.MOVES,
    example=lambda draw: _blocks_example(draw, depth=draw.setting("block", usual=[2]) ** 2),
    since="V1_0",
)
def depth_to_space(x: FullImage, block: Count, nchw: Flag = False) -> Array:
    batch, height, width, depth = nhwc_shape(x, nchw)
    require_multiple(f'the depth of input "{x.name}"', depth, block * block)
    blocks = to_nhwc(x.data, nchw).reshape(batch, height, width, block, block, -1)
    return from_nhwc(blocks.swapaxes(2, 3).reshape(batch, height * block, width * block, -1), nchw)


@operator(
    "SPACE_TO_DEPTH",
    FLOAT | QUANT8,
    SAME_QUANTIZATION,
    traits=Trait.MOVES,
    example=lambda draw: _blocks_example(draw, [draw.setting("block", usual=[2])] * 2),
    since="V1_0",
)
def space_to_depth(x: FullImage, block: Count, nchw: Flag = False) -> Array:
    blocks = _in_blocks(to_nhwc(x.data, nchw), [block, block], f'input "{x.name}"').swapaxes(2, 3)
    return from_nhwc(blocks.reshape(*blocks.shape[:3], -1), nchw)


def _a_block(draw: Draw) -> list[int]:
    if draw.is_usual:
        return list(draw.choice("block", ((2, 2), (1, 2))))
    return [draw.choice(f"block {side}", (1, 2, 3, 4)) for side in SIDES]


def _batches_example(draw: Draw) -> Example:
    block = _a_block(draw)
    crops = [[draw.choice(f"crop {side}", (0, 1)) if "crops" in draw.slots else 0] * 2 for side in SIDES]
    return {"block": block, "crops": crops, **_blocks_example(draw, batch=math.prod(block))}


@operator(
    "BATCH_TO_SPACE_ND", FLOAT | QUANT8, SAME_QUANTIZATION, traits=Trait.MOVES, example=_batches_example, since="V1_1"
)
def batch_to_space_nd(x: Blocked, block: Integers, nchw: Flag = False, crops: Crops = None) -> Array:
    if x.rank == 3:
        return batch_to_space_nd(_one_wide(x), [*block, 1], nchw, crops and [*crops, [0, 0]])[:, :, 0]
    batch, height, width, depth = nhwc_shape(x, nchw)
    _check_block(block)
    require_multiple(f'the batch size of input "{x.name}"', batch, math.prod(block))
    blocks = to_nhwc(x.data, nchw).reshape(*block, -1, height, width, depth).transpose(2, 3, 0, 4, 1, 5)
    image = blocks.reshape(-1, height * block[0], width * block[1], depth)
    (top, bottom), (left, right) = checked_pads(crops or [[0, 0], [0, 0]], 2)
    require(top + bottom <= image.shape[1] and left + right <= image.shape[2], f"crops of {crops} leave nothing")
    return from_nhwc(image[:, top : image.shape[1] - bottom, left : image.shape[2] - right], nchw)


def _one_wide(x: Value) -> Value:
    """A sequence as an image of width 1."""
    return Value(x.tensor, x.data[:, :, np.newaxis])


def _padded_blocks_example(draw: Draw) -> Example:
    block, example = _a_block(draw), any_image(draw)
    pads = some_paddings(draw, 2)
    for size, side, edges in zip(image_sides(draw), block, pads, strict=True):
        edges[1] += -(size + sum(edges)) % side
    return example | {"block": block, "paddings": pads}


@operator(
    "SPACE_TO_BATCH_ND",
    FLOAT | QUANT8,
    SAME_QUANTIZATION,
    traits=Trait.MOVES,
    example=_padded_blocks_example,
    since="V1_1",
    later=ZERO_POINT_CAME_LATER,
)
def space_to_batch_nd(x: Blocked, block: Integers, paddings: Paddings, nchw: Flag = False) -> Array:
    if x.rank == 3:
        return space_to_batch_nd(_one_wide(x), [*block, 1], [*paddings, [0, 0]], nchw)[:, :, 0]
    _check_block(block)
    image = padded(to_nhwc(x.data, nchw), ((0, 0), *checked_pads(paddings, 2), (0, 0)), x.zero_point)
    blocks = _in_blocks(image, block, f'padded input "{x.name}"').transpose(2, 4, 0, 1, 3, 5)
    return from_nhwc(blocks.reshape(-1, *blocks.shape[3:]), nchw)


def _check_block(block: list[int]) -> None:
    require(len(block) == 2 and min(block) > 0, f"block is {block}, expected two positive sizes")


def _in_blocks(image: Array, block: list[int], role: str) -> Array:
    """`[batch, rows of blocks, block height, columns of blocks, block width, depth]`."""
    batch, height, width, depth = image.shape
    require_multiple(f"the height of {role}", height, block[0])
    require_multiple(f"the width of {role}", width, block[1])
    return image.reshape(batch, height // block[0], block[0], width // block[1], block[1], depth)
