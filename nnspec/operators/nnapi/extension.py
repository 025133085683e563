"""Operators that make larger tensors: by padding, repeating and joining."""

from dataclasses import replace
from enum import IntEnum
from typing import Annotated, TypeAlias

import numpy as np

from nnspec.kernels.floats import round_away
from nnspec.kernels.window import Pads
from nnspec.model.dtypes import Array, Shape
from nnspec.model.errors import require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi.declaration import operator
from nnspec.operators.nnapi.examples import Draw, Example, a_shape, an_axis
from nnspec.operators.nnapi.operands import (
    SAME_QUANTIZATION,
    UP_TO_4,
    Data,
    Data4,
    Integer,
    Integers,
    Repeated,
    Slot,
    choice,
    integer,
    integers,
    scalar,
)
from nnspec.operators.nnapi.quantization import saturate
from nnspec.operators.nnapi.shapes import enforce, normalized_axis, require_length, require_shape, reserve, resized
from nnspec.operators.nnapi.types import (
    ACTIVATIONS,
    FLOAT,
    INT32,
    LITERT_TENSORS,
    NONE,
    NUMERIC,
    QUANT8,
    WHOLE,
    element_scalar,
    only,
    same,
)
from nnspec.operators.registry import Span, Trait


class Mirror(IntEnum):
    REFLECT = 0
    """The edge itself is not repeated."""
    SYMMETRIC = 1


Paddings: TypeAlias = Annotated[list[list[int]], integers(dimensions=2)]
_ELEMENT = scalar(element_scalar, lambda number: number, 0, 1, 127, 255, -128)
Element: TypeAlias = Annotated[float, replace(_ELEMENT, litert=same)]


ZERO_POINT_CAME_LATER = {"V1_2": lambda x: x.zero_point != 0}
"""Version 1.1 did not say what a quantized tensor is padded with."""


def some_paddings(draw: Draw, axes: int) -> list[list[int]]:
    if draw.is_usual and axes == 4:  # around an image, or after its channels
        side, channels = draw.choice("padding", (([1, 1], 0), ([0, 1], 0), ([2, 2], 0), ([1, 1], 0), ([0, 0], 3)))
        return [[0, 0], side, side, [0, channels]]
    edges, amounts = ("before", "after"), (0, 1, 0, 2, 0) if draw.given else (0, 1, 2, 3)
    return [[draw.choice(f"padding {edge} {axis}", amounts) for edge in edges] for axis in range(axes)]


def _padding_example(draw: Draw) -> Example:
    shape = a_shape(draw)
    return {"x": shape, "paddings": some_paddings(draw, len(shape))}


def _mirror_example(draw: Draw) -> Example:
    shape = a_shape(draw)
    most = np.array(shape)[:, np.newaxis] - (draw.setting("mode") is Mirror.REFLECT)
    return {"x": shape, "paddings": np.minimum(some_paddings(draw, len(shape)), most).tolist()}


@operator(
    "PAD",
    FLOAT | QUANT8,
    SAME_QUANTIZATION,
    traits=Trait.MOVES,
    example=_padding_example,
    since="V1_1",
    later=ZERO_POINT_CAME_LATER,
)
def pad(x: Data4, paddings: Paddings, *, out: Tensor) -> Array:
    return padded(x.data, checked_pads(paddings, x.rank), out.zero_point)


@operator("PAD_V2", FLOAT | QUANT8, SAME_QUANTIZATION, traits=Trait.MOVES, example=_padding_example)
def pad_v2(x: Data4, paddings: Paddings, value: Element) -> Array:
    if x.dtype in ACTIVATIONS:
        low, high = x.dtype.range
        require(low <= value <= high, f"the value to pad with is {value}, expected {low} to {high}")
    return padded(x.data, checked_pads(paddings, x.rank), value)


@operator("MIRROR_PAD", NUMERIC, SAME_QUANTIZATION, traits=Trait.MOVES, example=_mirror_example, since="AIDL_V3")
def mirror_pad(x: Data, paddings: Paddings, mode: Annotated[Mirror, replace(choice(Mirror), refused=(2,))]) -> Array:
    pads = checked_pads(paddings, x.rank)
    for axis, (size, sides) in enumerate(zip(x.shape, pads, strict=True)):
        most = max(size - 1, 0) if mode is Mirror.REFLECT else size
        require(max(sides) <= most, f"the padding of axis {axis} is {max(sides)}, expected at most {most}")
    _reserve_padded(x.data, pads)
    return np.pad(x.data, pads, "reflect" if mode is Mirror.REFLECT else "symmetric") if pads else x.data


def checked_pads(paddings: list[list[int]], axes: int) -> Pads:
    shape = [len(paddings), len(paddings[0]) if paddings else 2]
    require(shape == [axes, 2], f"paddings has shape {shape}, expected {[axes, 2]}")
    require(min(map(min, paddings), default=0) >= 0, f"paddings are {paddings}, expected 0 or more")
    return tuple((before, after) for before, after in paddings)


def padded(values: Array, pads: Pads, fill: float) -> Array:
    result = np.full(_reserve_padded(values, pads), fill, values.dtype)  # np.pad takes three times as long
    result[*(slice(before, before + size) for size, (before, _) in zip(values.shape, pads, strict=True))] = values
    return result


def _reserve_padded(values: Array, pads: Pads) -> Shape:
    return reserve([size + sum(sides) for size, sides in zip(values.shape, pads, strict=True)])


def _tile_example(draw: Draw) -> Example:
    shape = a_shape(draw)
    return {"x": shape, "multiples": [draw.choice(f"multiple {axis}", (1, 2, 3)) for axis in range(len(shape))]}


@operator("TILE", NUMERIC, SAME_QUANTIZATION, traits=Trait.MOVES, example=_tile_example)
def tile(x: Data, multiples: Integers) -> Array:
    require_length("multiples", multiples, x.rank)
    require(min(multiples, default=0) >= 0, f"multiples are {multiples}, expected 0 or more")
    shape = reserve([size * count for size, count in zip(x.shape, multiples, strict=True)])
    return np.tile(x.data, multiples) if all(multiples) else np.empty(shape, x.data.dtype)


def _fill_example(draw: Draw) -> Example:
    return {"shape": [draw.size(f"axis {axis}") for axis in range(draw.choice("rank", (1, 2, 3, 4)))]}


@operator(
    "FILL",
    FLOAT | INT32,
    main=2,
    shape=lambda shape: tuple(shape),
    since="V1_3",
    example=_fill_example,
    traits=Trait.UNSCALED | Trait.REPEATABLE,
    litert=LITERT_TENSORS,
)
def fill(shape: Integers, value: Element, *, out: Tensor) -> Array:
    require(min(shape, default=0) >= 0, f"shape is {shape}, expected sizes of 0 or more")
    return np.full(reserve(shape), value, out.dtype.storage)


def _joined_shape(inputs: list[Value], axis: int, litert: bool) -> Shape:
    if not any(x.rank for x in inputs):  # LiteRT joins scalars into a vector
        return (len(inputs),)
    axis = normalized_axis(axis, min(x.rank for x in inputs), from_end=litert)
    before, after = inputs[0].shape[:axis], inputs[0].shape[axis + 1 :]
    for x in inputs:
        require_shape("input", x, *before, x.shape[min(axis, x.rank - 1)], *after)
    return *before, sum(x.shape[axis] for x in inputs), *after


def _joining_example(draw: Draw) -> Example:
    shape = a_shape(draw, "inputs.0")
    axis = an_axis(draw, len(shape), from_end=False)
    differing = [at for other in draw.given for at, size in enumerate(other[: len(shape)]) if size != shape[at]]
    axis = differing[0] if differing else axis
    others = {role: resized(shape, axis, draw.size(role, (shape[axis], 1, 4))) for role in list(draw.slots)[1:-1]}
    from_end = not draw.slots["inputs.0"].is_strict and draw.choice("from the end", (False, True, False))
    return {"inputs.0": shape, **others, "axis": axis - len(shape) * from_end}


def _requantizes(inputs: list[Tensor], out: Tensor) -> bool:
    return any((x.scale, x.zero_point) != (out.scale, out.zero_point) for x in inputs)


@operator(
    "CONCATENATION",
    FLOAT | QUANT8,
    shape=_joined_shape,
    since="V1_0",
    later={"V1_2": _requantizes},
    example=_joining_example,
    litert=LITERT_TENSORS,
    traits=Trait.REPEATABLE | Trait.UNSCALED,
)
def concatenation(
    inputs: Annotated[list[Value], Repeated(Slot(ranks=UP_TO_4, empty_axes=4))],
    axis: Integer,
    *,
    out: Tensor,
    litert: bool,
) -> Array:
    reserve(_joined_shape(inputs, axis, litert))
    return np.concatenate([concatenated(x, out) for x in inputs], axis if inputs[0].rank else None)


def concatenated(x: Value, out: Tensor) -> Array:
    """An input of CONCATENATION in the output's quantization. NNAPI works on unsigned values, in float32."""
    if x.dtype not in QUANT8 or (x.scale, x.zero_point) == (out.scale, out.zero_point):
        return x.data
    low, scale = x.dtype.range[0], np.float32(x.scale) * (1 / np.float32(out.scale))
    scaled = (x.data.astype(np.float32) - low) * scale + np.float32(low - x.zero_point) * scale
    return saturate(round_away(scaled) + out.zero_point, out)


def _packing_example(draw: Draw) -> Example:
    shape = a_shape(draw, "inputs.0")
    return dict.fromkeys(draw.slots, shape) | {"axis": an_axis(draw, len(shape) + 1, from_end=False)}


@operator("PACK", NUMERIC, SAME_QUANTIZATION, main=1, traits=Trait.MOVES, since="AIDL_V2", example=_packing_example)
def pack(axis: Integer, inputs: Annotated[list[Value], Repeated(SAME_QUANTIZATION)], *, litert: bool) -> Array:
    for x in inputs:
        require_shape("input", x, *inputs[0].shape)
    reserve((len(inputs), *inputs[0].shape))
    return np.stack([x.data for x in inputs], normalized_axis(axis, inputs[0].rank + 1, from_end=litert))


def _broadcast_example(draw: Draw) -> Example:
    shape = a_shape(draw)
    wider = [draw.choice("repeats", (3, 1, 2)) if size == 1 else size for size in shape]
    return {"x": shape, "shape": [2] * draw.choice("new axes", (1, 0)) + wider}


@operator("BROADCAST_TO", NONE, traits=Trait.MOVES, example=_broadcast_example)
def broadcast_to(x: Data, shape: Integers) -> Array:
    sizes = zip(reversed(x.shape), reversed(shape), strict=False)
    fits = x.rank <= len(shape) and min(shape, default=0) >= 0 and all(own in (1, wanted) for own, wanted in sizes)
    enforce(fits, f'input "{x.name}" of shape {list(x.shape)} does not broadcast to {shape}')
    return np.broadcast_to(x.data, reserve(shape))


@operator("ZEROS_LIKE", NONE, traits=Trait.MEASURES)
def zeros_like(x: Data) -> Array:
    return np.zeros(x.shape, x.data.dtype)


def _range_shape(start: float, limit: float, delta: float) -> Shape:
    enforce(delta and (limit - start) * delta >= 0, f"steps of {delta} do not lead from {start} to {limit}")
    if isinstance(delta, int):
        return reserve([-int((start - limit) // delta)])
    count = np.ceil((np.float32(limit) - np.float32(start)) / np.float32(delta))
    require(np.isfinite(count), "the range has no finite length")
    return reserve([int(count)])


@operator("RANGE", NONE, main=3, shape=_range_shape, traits=Trait.REPEATABLE, litert=FLOAT | WHOLE)
def range_(start: Element, limit: Element, delta: Element, *, out: Tensor) -> Array:
    """Each value is the one before it plus `delta`, so floats gather rounding errors."""
    steps = np.full(_range_shape(start, limit, delta), delta, out.dtype.storage)
    steps[:1] = start
    return np.cumsum(steps, dtype=steps.dtype)


def _one_hot_shape(indices: Value, depth: int, axis: int) -> Shape:
    axis = normalized_axis(axis, indices.rank + 1)
    return reserve((*indices.shape[:axis], depth, *indices.shape[axis:]))


@operator(
    "ONE_HOT",
    NONE,
    main=2,
    shape=_one_hot_shape,
    traits=Trait.REPEATABLE | Trait.UNSCALED,
    spans={"indices": lambda depth: Span(0, max(int(depth.data.max()) - 1, 0) if depth.data is not None else 3)},
    litert=LITERT_TENSORS,
)
def one_hot(
    indices: Annotated[Value, Slot(only(WHOLE))],
    depth: Annotated[int, integer(least=0)],
    on: Data,
    off: Data,
    axis: Integer,
) -> Array:
    """An index that is out of range gives `off` throughout."""
    _one_hot_shape(indices, depth, axis)
    require(on.size == 1 == off.size, f'"{on.name}" and "{off.name}" must each have one value')
    chosen = np.moveaxis(indices.data[..., np.newaxis].astype(np.int32) == np.arange(depth), -1, axis)
    return np.where(chosen, on.data.reshape(()), off.data.reshape(()))
