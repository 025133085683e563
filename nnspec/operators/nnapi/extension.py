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
from nnspec.operators.nnapi.examples import (
    Draw,
    Example,
    a_shape,
    an_axis,
)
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
    integers,
    scalar,
)
from nnspec.operators.nnapi.quantization import saturate
from nnspec.operators.nnapi.shapes import (
    normalized_axis,
    require_length,
    require_shape,
    reserve,
    resized,
)
from nnspec.operators.nnapi.types import ACTIVATIONS, FLOAT, INT32, LITERT_TENSORS, NUMERIC, QUANT8, element_scalar
from nnspec.operators.registry import Trait


class Mirror(IntEnum):
    REFLECT = 0
    """The edge itself is not repeated."""
    SYMMETRIC = 1


Paddings: TypeAlias = Annotated[list[list[int]], integers(dimensions=2)]
Element: TypeAlias = Annotated[float, scalar(element_scalar, lambda number: number, 0, 1, 127, 255, -128)]


ZERO_POINT_CAME_LATER = {"V1_2": lambda x: x.zero_point != 0}
"""Version 1.1 did not say what a quantized tensor is padded with."""


def some_paddings(draw: Draw, axes: int) -> list[list[int]]:
    if draw.is_usual and axes == 4:  # around an image, or after its channels
        side, channels = draw.choice("padding", (([1, 1], 0), ([0, 1], 0), ([2, 2], 0), ([1, 1], 0), ([0, 0], 3)))
        return [[0, 0], side, side, [0, channels]]
    edges = ("before", "after")
    return [[draw.choice(f"padding {edge} {axis}", (0, 1, 2, 3)) for edge in edges] for axis in range(axes)]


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
        most = size - 1 if mode is Mirror.REFLECT else size
        require(max(sides) <= most, f"the padding of axis {axis} is {max(sides)}, expected at most {most}")
    _reserve_padded(x.data, pads)
    return np.pad(x.data, pads, "reflect" if mode is Mirror.REFLECT else "symmetric")


def checked_pads(paddings: list[list[int]], axes: int) -> Pads:
    shape = [len(paddings), len(paddings[0])]
    require(shape == [axes, 2], f"paddings has shape {shape}, expected {[axes, 2]}")
    require(min(map(min, paddings)) >= 0, f"paddings are {paddings}, expected 0 or more")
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
    require(min(multiples) >= 0, f"multiples are {multiples}, expected 0 or more")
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
    litert=LITERT_TENSORS,
)
def fill(shape: Integers, value: Element, *, out: Tensor) -> Array:
    require(min(shape) >= 0, f"shape is {shape}, expected sizes of 0 or more")
    return np.full(reserve(shape), value, out.dtype.storage)


def _joined_shape(inputs: list[Value], axis: int) -> Shape:
    axis = normalized_axis(axis, inputs[0].rank, from_end=False)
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
    return {"inputs.0": shape, **others, "axis": axis}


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
    traits=Trait.REPEATABLE,
)
def concatenation(
    inputs: Annotated[list[Value], Repeated(Slot(ranks=UP_TO_4, empty_axes=4))], axis: Integer, *, out: Tensor
) -> Array:
    reserve(_joined_shape(inputs, axis))
    return np.concatenate([concatenated(x, out) for x in inputs], axis)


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
def pack(axis: Integer, inputs: Annotated[list[Value], Repeated(SAME_QUANTIZATION)]) -> Array:
    for x in inputs:
        require_shape("input", x, *inputs[0].shape)
    reserve((len(inputs), *inputs[0].shape))
    return np.stack([x.data for x in inputs], normalized_axis(axis, inputs[0].rank + 1, from_end=False))
