"""Operators that move or pick values, and say how in other ways than NNAPI's do."""

import math
from collections.abc import Sequence

import numpy as np

from nnspec.model.dtypes import NnapiType
from nnspec.model.errors import UnsupportedError
from nnspec.model.graph import Quantization, Tensor, Value
from nnspec.operators.nnapi.quantization import scales
from nnspec.operators.nnapi.shapes import normalized_axes, resized
from nnspec.operators.nnapi.slicing import indexed_ranges
from nnspec.translate.litert_to_nnapi.forms import ToNnapiForms, decomposes
from nnspec.translate.litert_to_nnapi.layers import broadcast
from nnspec.translate.rewriter import BOOL, INT32, Operand


def finish(r: ToNnapiForms, operator: str, *operands: Operand, shape: Sequence[int], out: Tensor) -> None:
    """Add an operation whose result has this shape, and the values of `out`."""
    if tuple(shape) == out.shape:
        r.emit(operator, *operands, to=out)
    else:
        r.emit("RESHAPE", r.emit(operator, *operands, to=r.like(out, tuple(shape))), out.shape, to=out)


@decomposes("RESHAPE", "SQUEEZE", "EXPAND_DIMS")
def reshape(r: ToNnapiForms, name: str, operands: Sequence[Tensor], x: Value, out: Tensor) -> None:
    """What involves a scalar or leaves its axes open is a RESHAPE to the shape that it has in this run."""
    is_plain = x.rank and operands[1].size and out.size > 1
    if is_plain:
        r.emit(name, *operands, to=out)
    else:
        r.require_constants(*operands[1:] if out.size > 1 else ())
        r.emit("RESHAPE", x, out.shape, to=out)


@decomposes("TRANSPOSE")
def transpose(r: ToNnapiForms, operands: Sequence[Tensor], x: Value, permutation: list[int], out: Tensor) -> None:
    order = [axis % x.rank for axis in permutation]
    r.emit("TRANSPOSE", x, operands[1] if operands[1].data is None else order, to=out)


@decomposes("REVERSE")
def reverse(r: ToNnapiForms, operands: Sequence[Tensor], x: Value, axes: list[int], out: Tensor) -> None:
    r.require_constants(operands[1])
    if not axes:
        r.emit("RESHAPE", x, out.shape, to=out)
        return
    result, (*first, last) = operands[0], normalized_axes(axes, x.rank)
    for axis in first:
        result = r.step("REVERSE", result, [axis])
    r.emit("REVERSE", result, [last], to=out)


@decomposes("CONCATENATION", "PACK")
def join(r: ToNnapiForms, name: str, inputs: list[Value], axis: int, out: Tensor) -> None:
    parts, axis = [x for x in inputs if x.size] or inputs, axis % len(out.shape)
    if name == "PACK" and inputs[0].rank:
        r.emit("PACK", axis, *inputs, to=out)
    else:
        r.emit("CONCATENATION", *parts, axis, to=out)


@decomposes("UNPACK")
def unpack(r: ToNnapiForms, x: Value, axis: int, outs: Sequence[Tensor]) -> None:
    r.emit("UNPACK", x, axis, to=outs) if x.rank > 1 else r.emit("SPLIT", x, 0, len(outs), to=outs)


@decomposes("SLICE", "TILE", "PAD", "PAD_V2", "MIRROR_PAD")
def unless_scalar(r: ToNnapiForms, name: str, operands: Sequence[Tensor], x: Value, out: Tensor) -> None:
    r.emit(name, *operands, to=out) if x.rank else r.emit("RESHAPE", x, out.shape, to=out)


@decomposes("STRIDED_SLICE")
def strided_slice(
    r: ToNnapiForms,
    operands: Sequence[Tensor],
    x: Value,
    begin: list[int],
    end: list[int],
    strides: list[int],
    begin_mask: int,
    end_mask: int,
    shrink_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    offset: bool,
    out: Tensor,
) -> None:
    masks = begin_mask, end_mask, shrink_mask, ellipsis_mask, new_axis_mask
    if len(begin) == x.rank > 0 and not (any(masks[2:]) or offset):
        r.emit("STRIDED_SLICE", *operands[:7], to=out)
        return
    r.require_constants(*operands[1:4])
    ranges = indexed_ranges(x.shape, begin, end, strides, masks, offset)[0] or [range(1)]
    starts, stops, steps = ([getattr(each, part) for each in ranges] for part in ("start", "stop", "step"))
    to_the_first = sum((stop < 0) << axis for axis, stop in enumerate(stops))
    finish(r, "STRIDED_SLICE", x, starts, stops, steps, 0, to_the_first, 0, shape=[*map(len, ranges)], out=out)


@decomposes("GATHER")
def gather(r: ToNnapiForms, x: Value, axis: int, indices: Value, batch_axes: int, out: Tensor) -> None:
    """If there are batch axes, each batch's indices are moved to its own part of one long axis."""
    axis, shared = axis % x.rank, batch_axes + indices.rank * (batch_axes < 0)
    if not shared:
        finish(
            r,
            "GATHER",
            x,
            axis,
            indices,
            shape=(*x.shape[:axis], *r.tensor(indices).shape, *x.shape[axis + 1 :]),
            out=out,
        )
        return
    count, outer = math.prod(x.shape[:shared]), math.prod(x.shape[shared:axis])
    starts = r.builder.constant(np.arange(count * outer).reshape(count, outer, 1) * x.shape[axis], INT32)
    positions = r.step("ADD", r.reshaped(r.step("CAST", indices, dtype=INT32), count, 1, -1), starts, 0)
    rows = r.reshaped(r.tensor(x), count * outer * x.shape[axis], -1)
    finish(r, "GATHER", rows, 0, positions, shape=(*positions.shape, rows.shape[1]), out=out)


@decomposes("EMBEDDING_LOOKUP")
def embedding_lookup(r: ToNnapiForms, lookups: Value, values: Value, out: Tensor) -> None:
    if values.dtype.is_float or not out.dtype.is_float:
        r.emit("EMBEDDING_LOOKUP", lookups, values, to=out)
        return
    r.require_constants(r.tensor(values))
    table = r.builder.constant(
        values.data.view(np.int8), NnapiType.TENSOR_QUANT8_ASYMM_SIGNED, Quantization(1.0), values.name
    )
    steps = np.broadcast_to(scales(values.tensor), values.shape[:1]).reshape(-1, *[1] * (values.rank - 1))
    rows = r.step("DEQUANTIZE", r.step("EMBEDDING_LOOKUP", lookups, table), dtype=out.dtype)
    r.emit("MUL", rows, r.step("EMBEDDING_LOOKUP", lookups, r.builder.constant(steps, out.dtype)), 0, to=out)


@decomposes("SPACE_TO_BATCH_ND")
def space_to_batch(
    r: ToNnapiForms, operands: Sequence[Tensor], x: Value, block: list[int], paddings: list[list[int]], out: Tensor
) -> None:
    if x.rank == 4:
        r.emit("SPACE_TO_BATCH_ND", *operands, to=out)
        return
    r.require_constants(*operands[1:])
    image, shape = r.step("EXPAND_DIMS", x, 2), (*out.shape[:2], 1, out.shape[2])
    finish(r, "SPACE_TO_BATCH_ND", image, [*block, 1], [*paddings, [0, 0]], shape=shape, out=out)


@decomposes("BATCH_TO_SPACE_ND")
def batch_to_space(
    r: ToNnapiForms, operands: Sequence[Tensor], x: Value, block: list[int], crops: list[list[int]], out: Tensor
) -> None:
    r.require_constants(*operands[1:])
    image, shape = operands[0], out.shape
    if x.rank == 3:
        image, block, crops, shape = (
            r.step("EXPAND_DIMS", x, 2),
            [*block, 1],
            [*crops, [0, 0]],
            (*shape[:2], 1, shape[2]),
        )
    if np.any(crops):
        whole = r.step("BATCH_TO_SPACE_ND", image, block)
        finish(r, "SLICE", whole, [0, crops[0][0], crops[1][0], 0], shape, shape=shape, out=out)
    else:
        finish(r, "BATCH_TO_SPACE_ND", image, block, shape=shape, out=out)


@decomposes("BROADCAST_TO")
def broadcast_to(r: ToNnapiForms, operands: Sequence[Tensor], out: Tensor) -> None:
    r.require_constants(operands[1])
    r.emit("RESHAPE", broadcast(r, operands[0], out.shape), out.shape, to=out)


@decomposes("FILL")
def fill(r: ToNnapiForms, operands: Sequence[Tensor], out: Tensor) -> None:
    if operands[1].data is None:
        broadcast_to(r, operands[::-1], out)
    else:
        r.emit("FILL", *operands, to=out)


@decomposes("RANGE")
def range_() -> None:
    raise UnsupportedError("its length depends on the data")


@decomposes("ONE_HOT")
def one_hot(r: ToNnapiForms, operands: Sequence[Tensor], indices: Value, depth: int, axis: int, out: Tensor) -> None:
    r.require_constants(operands[1])
    places = r.builder.constant(np.arange(depth).reshape(resized((1,) * len(out.shape), axis, depth)), INT32)
    chosen = r.step(
        "EQUAL", r.reshaped(r.step("CAST", indices, dtype=INT32), *resized(out.shape, axis, 1)), places, dtype=BOOL
    )
    r.emit("SELECT", chosen, *(broadcast(r, r.reshaped(each, 1), out.shape) for each in operands[2:4]), to=out)


@decomposes("SCATTER_ND")
def scatter_nd(r: ToNnapiForms, operands: Sequence[Tensor], indices: Value, updates: Value, out: Tensor) -> None:
    """Each position of the result is the sum of the updates whose index is its own."""
    r.require_constants(operands[2])
    if updates.dtype.bits < 32 and not updates.dtype.is_float:
        raise UnsupportedError(f"it adds up values of type {updates.dtype.storage}")
    sizes, count = out.shape[: indices.shape[-1]], indices.size // indices.shape[-1]
    rows = r.reshaped(r.step("CAST", indices, dtype=INT32), count, 1, len(sizes))
    every = r.builder.constant(np.indices(sizes).reshape(len(sizes), -1).T, INT32)
    matches = r.step("REDUCE_ALL", r.step("EQUAL", rows, every, dtype=BOOL), [2], True)
    shape = count, math.prod(sizes), updates.size // count
    spread = broadcast(r, r.reshaped(r.tensor(updates), count, 1, shape[2]), shape)
    terms = r.step("SELECT", spread_flags(r, matches, shape), spread, r.filled(spread, 0, *shape))
    finish(r, "REDUCE_SUM", terms, [0], False, shape=shape[1:], out=out)


def spread_flags(r: ToNnapiForms, flags: Tensor, shape: Sequence[int]) -> Tensor:
    """Booleans broadcast to a shape. NNAPI cannot repeat them, but its LOGICAL_OR broadcasts."""
    if flags.shape == tuple(shape):
        return flags
    return r.step("LOGICAL_OR", flags, r.filled(flags, False, *shape))


@decomposes("DYNAMIC_UPDATE_SLICE")
def dynamic_update_slice(r: ToNnapiForms, x: Value, update: Value, start: Value, out: Tensor) -> None:
    """The update is gathered to the input's shape axis by axis, and chosen where a position lies inside it."""
    room = np.subtract(x.shape, update.shape).tolist()
    first = r.step("MINIMUM", r.step("MAXIMUM", r.step("CAST", start, dtype=INT32), [0]), room)
    spread, inside = r.tensor(update), r.builder.constant([True], BOOL)
    for axis in (axis for axis in range(x.rank) if room[axis]):
        wanted = r.step("SUB", [*range(x.shape[axis])], r.step("SLICE", first, [axis], [1]), 0)
        nearest = r.step("MINIMUM", r.step("MAXIMUM", wanted, [0]), [update.shape[axis] - 1])
        along = resized((1,) * x.rank, axis, -1)
        is_inside = r.step("EQUAL", r.reshaped(wanted, *along), r.reshaped(nearest, *along), dtype=BOOL)
        spread, inside = r.step("GATHER", spread, axis, nearest), r.step("LOGICAL_AND", inside, is_inside)
    r.emit("SELECT", spread_flags(r, inside, x.shape), spread, x, to=out)
