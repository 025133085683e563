"""Operations that move values."""

from __future__ import annotations

import numpy as np

from nnspec.model.dtypes import Array, NnapiType, Shape
from nnspec.model.graph import Tensor
from nnspec.operators.nnapi.quantization import Activation
from nnspec.operators.nnapi.types import element_scalar
from nnspec.translate.tosa_to_nnapi.scope import Scope, known, number, offset, translates


@translates("IDENTITY", "RESHAPE")
def reshape(scope: Scope, x: Tensor, *_: Tensor, out: Tensor) -> Tensor:
    return scope.reshaped(scope.operand(x), out.shape)


@translates("TRANSPOSE")
def transpose(scope: Scope, x: Tensor, *, perms: Shape, out: Tensor) -> Tensor:
    return scope.emit("TRANSPOSE", scope.operand(x), perms, shape=out.shape)


@translates("REARRANGE")
def rearrange(scope: Scope, x: Tensor, *, indices: Array, out: Tensor) -> Tensor:
    return scope.emit("GATHER", scope.reshaped(scope.operand(x), (x.size,)), 0, indices, shape=out.shape)


@translates("REVERSE")
def reverse(scope: Scope, x: Tensor, *, axis: int) -> Tensor:
    return scope.emit("REVERSE", scope.operand(x), [axis])


@translates("SLICE")
def slice_(scope: Scope, x: Tensor, start: Tensor, _: Tensor, *, out: Tensor) -> Tensor:
    return scope.emit("SLICE", scope.operand(x), known(start), out.shape, shape=out.shape)


@translates("TILE")
def tile(scope: Scope, x: Tensor, multiples: Tensor, *, out: Tensor) -> Tensor:
    return scope.emit("TILE", scope.operand(x), known(multiples), shape=out.shape)


@translates("PAD")
def pad(scope: Scope, x: Tensor, padding: Tensor, value: Tensor, *, out: Tensor) -> Tensor:
    held = scope.operand(x)
    [scalar_type] = element_scalar(held.dtype)
    stored = number(value) % 256 if x in scope.raw else number(value) + offset(held.dtype)
    fill = scope.builder.scalar(stored, scalar_type)
    return scope.emit("PAD_V2", held, known(padding).reshape(-1, 2), fill, shape=out.shape)


@translates("CONCAT")
def concat(scope: Scope, *parts: Tensor, axis: int, out: Tensor) -> Tensor:
    model = scope.operand(next((part for part in parts if part.data is None), parts[0]))
    return scope.emit("CONCATENATION", *(scope.like(part, model) for part in parts), axis, shape=out.shape)


@translates("GATHER")
def gather(scope: Scope, values: Tensor, indices: Tensor, *, out: Tensor) -> Tensor:
    """NNAPI's has no batches, so they are laid end to end."""
    batches, count, depth = values.shape
    rows = scope.operand(indices)
    if batches > 1:
        starts = scope.builder.constant(np.arange(batches)[:, np.newaxis] * count, NnapiType.TENSOR_INT32)
        rows = scope.emit("ADD", rows, starts, int(Activation.NONE))
    return scope.emit(
        "GATHER", scope.reshaped(scope.operand(values), (batches * count, depth)), 0, rows, shape=out.shape
    )
