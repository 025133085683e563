"""Operators that read or write the parts of a tensor that indices name."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, TypeAlias

import numpy as np

from nnspec.model.dtypes import Array, NnapiType, Shape
from nnspec.model.errors import require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi.declaration import RuleKind, operator
from nnspec.operators.nnapi.examples import Draw, Example, a_shape, along_an_axis
from nnspec.operators.nnapi.operands import (
    INDICES,
    MAX_RANK,
    SAME_IF_QUANTIZED,
    SAME_QUANTIZATION,
    Data,
    Integer,
    Integers,
    LiteRtInteger,
    Slot,
    rank,
)
from nnspec.operators.nnapi.quantization import scales
from nnspec.operators.nnapi.shapes import enforce, like_input, normalized_axis, require_indices, require_shape, reserve
from nnspec.operators.nnapi.types import FLOAT, INT32, LITERT_TENSORS, NONE, NUMERIC, PER_CHANNEL, UINT8, WHOLE, only
from nnspec.operators.nnapi.weighted_sum import require_channel_axis
from nnspec.operators.registry import Span, Trait

Keys: TypeAlias = Annotated[Value, Slot(only(INT32), rank(1)).with_litert(empty_axes=1)]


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
    unchecked=RuleKind.SCALES,
    spans={"indices": lambda x: _any_index(x.shape)},
)
def gather(x: Data, axis: Integer, indices: Annotated[Value, INDICES], batch_axes: LiteRtInteger = 0) -> Array:
    """The first `batch_axes` axes of `x` and of `indices` go together."""
    axis, shared = normalized_axis(axis, x.rank), batch_axes + indices.rank * (batch_axes < 0)
    enforce(0 <= shared <= axis and x.shape[:shared] == indices.shape[:shared], f"cannot share {batch_axes} batch axes")
    require_indices("indices", indices, x.shape[axis])
    shape = reserve((*x.shape[:axis], *indices.shape[shared:], *x.shape[axis + 1 :]))
    if not shared:
        return np.asarray(x.data.take(indices.data, axis))
    count, outer, inner = (math.prod(part) for part in (x.shape[:shared], x.shape[shared:axis], x.shape[axis + 1 :]))
    positions = indices.data.reshape(count, 1, math.prod(indices.shape[shared:]), 1)
    return np.take_along_axis(x.data.reshape(count, outer, x.shape[axis], inner), positions, 2).reshape(shape)


def _positions_example(draw: Draw) -> Example:
    shape = a_shape(draw)
    sizes = shape[: draw.choice("indexed axes", (1, 2, 3))]
    return {"x": shape, "indices": draw.random.integers(sizes, size=(draw.size("lookups"), len(sizes)))}


@operator(
    "GATHER_ND", NONE, traits=Trait.MOVES, example=_positions_example, spans={"indices": lambda x: _any_index(x.shape)}
)
def gather_nd(x: Data, indices: Annotated[Value, INDICES]) -> Array:
    """The last axis of `indices` holds a position along each of the first axes of `x`."""
    positions = _positions(indices, x.shape)
    shape = reserve((*indices.shape[:-1], *x.shape[len(positions) :]))
    return np.broadcast_to(x.data[positions], shape)


def _positions(indices: Value, shape: Sequence[int]) -> tuple[Array, ...]:
    fits = indices.rank and indices.shape[-1] <= len(shape)
    enforce(fits, f'indices "{indices.name}" of shape {list(indices.shape)} do not suit shape {list(shape)}')
    positions = tuple(np.moveaxis(indices.data, -1, 0))
    for along, size in zip(positions, shape, strict=False):
        require_indices("indices", Value(indices.tensor, np.asarray(along)), size)
    return positions


@operator(
    "SCATTER_ND",
    NONE,
    main=1,
    shape=lambda shape: tuple(shape),
    traits=Trait.REPEATABLE | Trait.UNSCALED,
    spans={"indices": lambda shape: _any_index(() if shape.data is None else tuple(shape.data.ravel().tolist()))},
    litert=LITERT_TENSORS,
)
def scatter_nd(indices: Annotated[Value, INDICES], updates: Data, shape: Integers) -> Array:
    """Updates of one position add up."""
    require(min(shape, default=0) >= 0, f"shape is {shape}, expected sizes of 0 or more")
    result, positions = np.zeros(reserve(shape), updates.data.dtype), _positions(indices, shape)
    require(positions, f'indices "{indices.name}" are for no axis')
    require_shape("updates", updates, *indices.shape[:-1], *shape[len(positions) :])
    np.add.at(result, positions, updates.data)
    return result


@operator(
    "DYNAMIC_UPDATE_SLICE",
    NONE,
    shape=like_input,
    traits=Trait.REPEATABLE | Trait.UNSCALED,
    spans={"start": lambda x: Span(0, max((*x.shape, 1)) - 1)},
    litert=LITERT_TENSORS,
)
def dynamic_update_slice(x: Data, update: Data, start: Annotated[Value, Slot(only(WHOLE), rank(1))]) -> Array:
    """The start is moved as far as it takes for the update to fit."""
    fits = update.rank == x.rank == start.size and min(room := np.subtract(x.shape, update.shape)) >= 0
    enforce(fits, f'update "{update.name}" of shape {list(update.shape)} does not fit shape {list(x.shape)}')
    result, first = x.data.copy(), np.clip(start.data, 0, room)
    result[*map(slice, first, first + update.shape)] = update.data
    return result


def _embedding_example(draw: Draw) -> Example:
    shape = a_shape(draw, "values")
    return {"values": shape, "lookups": draw.random.integers(shape[0], size=draw.size("lookups"))}


@operator(
    "EMBEDDING_LOOKUP",
    NUMERIC,
    replace(SAME_QUANTIZATION, litert=lambda main: FLOAT if main.bits == 8 else NONE),
    main=1,
    litert=PER_CHANNEL,
    traits=Trait.MOVES,
    spans={"lookups": lambda values: _any_index(values.shape[:1])},
    since="V1_0",
    later={
        "V1_2": lambda values: not values.dtype.is_float,
        "V1_3": lambda values: values.dtype is NnapiType.TENSOR_FLOAT16,
    },
    example=_embedding_example,
)
def embedding_lookup(
    lookups: Keys, values: Annotated[Value, Slot(ranks=range(2, MAX_RANK + 1))], *, out: Tensor
) -> Array:
    """LiteRT gives the rows of an 8-bit table as floats too. It reads them as signed, with a scale for each or all."""
    rows = gather(values, 0, lookups)
    if values.dtype.is_float or not out.dtype.is_float:
        return rows
    enforce(not values.zero_point, f'table "{values.name}" has a zero point, which LiteRT refuses')
    require_channel_axis("table", values, 0)
    steps = np.broadcast_to(scales(values.tensor), values.shape[:1])[lookups.data]
    return np.asarray(rows.view(np.int8) * steps.reshape(-1, *[1] * (values.rank - 1)))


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
    unchecked=RuleKind.SHAPES,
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
