"""Operations that make larger tensors: by padding, repeating and joining."""

from __future__ import annotations

from functools import partial

from nnspec.model.dtypes import Shape
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi.extension import Mirror, concatenated
from nnspec.operators.nnapi.quantization import every_value
from nnspec.operators.nnapi.shapes import resized
from nnspec.operators.nnapi.types import QUANT8
from nnspec.translate.nnapi_to_tosa import integers
from nnspec.translate.nnapi_to_tosa.composites import along, concatenate, table
from nnspec.translate.nnapi_to_tosa.expressions import Node
from nnspec.translate.nnapi_to_tosa.scope import Scope, lowers


@lowers("PAD", "PAD_V2")
def pad(scope: Scope, x: Value, paddings: list[list[int]], out: Tensor, value: float | None = None) -> Node:
    return scope[x].pad(paddings, (out.zero_point if value is None else value) - integers.offset(x.dtype))


@lowers("MIRROR_PAD", only_moves=True)
def mirror_pad(x: Node, paddings: list[list[int]], mode: Mirror) -> Node:
    for axis, (before, after) in enumerate(paddings):
        x = along(x, axis, partial(_mirrored, before=before, after=after, edge=int(mode is Mirror.REFLECT)))
    return x


def _mirrored(x: Node, axis: int, before: int, after: int, edge: int) -> Node:
    head = [x.part(axis, edge, before).reverse(axis)] if before else []
    tail = [x.part(axis, x.shape[axis] - edge - after, after).reverse(axis)] if after else []
    return concatenate([*head, x, *tail], axis)


@lowers("TILE", only_moves=True)
def tile(x: Node, multiples: list[int]) -> Node:
    return x.tile(multiples)


@lowers("FILL")
def fill(scope: Scope, shape: Shape) -> Node:
    _, value = scope.operands  # the declaration reads it as a number, but here it is data
    return scope[value].reshape(*[1] * len(shape)).tile(shape)


@lowers("CONCATENATION")
def concatenation(scope: Scope, inputs: list[Value], axis: int, out: Tensor) -> Node:
    if out.dtype not in QUANT8:
        return concatenate([scope[x] for x in inputs], axis)
    return concatenate([table(scope[x], concatenated(every_value(x.tensor), out), out) for x in inputs], axis)


@lowers("PACK")
def pack(scope: Scope, axis: int, inputs: list[Value], shape: Shape) -> Node:
    return concatenate([scope[x].reshape(*resized(shape, axis, 1)) for x in inputs], axis)
