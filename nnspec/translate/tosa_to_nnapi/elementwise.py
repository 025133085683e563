"""Elementwise operations and reductions that have an NNAPI counterpart."""

from __future__ import annotations

import math

import numpy as np

from nnspec.model.dtypes import NnapiType, TosaType
from nnspec.model.errors import UnsupportedError
from nnspec.model.graph import Operation, Tensor
from nnspec.operators.nnapi.quantization import Activation
from nnspec.translate.tosa_to_nnapi.conversion import tabulated
from nnspec.translate.tosa_to_nnapi.scope import Scope, number, offset, translates

_NONE = int(Activation.NONE)
_UNARY = {name: name for name in ("ABS", "EXP", "FLOOR", "LOG", "LOGICAL_NOT", "RSQRT", "SIN", "TANH")}
_UNARY |= {"SIGMOID": "LOGISTIC"}
_BINARY = {name: name for name in ("EQUAL", "GREATER", "GREATER_EQUAL", "LOGICAL_AND", "LOGICAL_OR")}
_BINARY |= {"LOGICAL_XOR": "NOT_EQUAL", "MAXIMUM": "MAXIMUM", "MINIMUM": "MINIMUM", "POW": "POW"}
_REDUCTIONS = {name: name for name in ("REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_SUM")}
_REDUCTIONS |= {"REDUCE_PRODUCT": "REDUCE_PROD"}


@translates(*_UNARY)
def unary(scope: Scope, x: Tensor, *, name: str) -> Tensor:
    return scope.emit(_UNARY[name], scope.operand(x))


@translates("NEGATE")
def negate(scope: Scope, x: Tensor, *_: Tensor, operation: Operation) -> Tensor | None:
    return tabulated(scope, operation) if x.dtype is TosaType.INT8 else scope.emit("NEG", scope.operand(x))


@translates("CEIL")
def ceil(scope: Scope, x: Tensor) -> Tensor:
    return scope.emit("NEG", scope.emit("FLOOR", scope.emit("NEG", scope.operand(x))))


@translates("RECIPROCAL")
def reciprocal(scope: Scope, x: Tensor) -> Tensor:
    held = scope.operand(x)
    return scope.emit("DIV", scope.filled(1, held), held, _NONE, shape=held.shape)


@translates("CLAMP")
def clamp(scope: Scope, x: Tensor, *, min_val: float, max_val: float) -> Tensor:
    held = scope.operand(x)
    for activation in (Activation.RELU, Activation.RELU1, Activation.RELU6):
        if x.dtype.is_float and activation.bounds == (min_val, max_val) and len(x.shape) <= 4:
            return scope.emit(activation.name, held)
    return clamped(scope, held, min_val + offset(held.dtype), max_val + offset(held.dtype))


def clamped(scope: Scope, held: Tensor, low: float, high: float) -> Tensor:
    """Between these stored values."""
    extremes = (-math.inf, math.inf) if held.dtype.is_float else held.dtype.range
    for operator, bound, extreme in zip(("MAXIMUM", "MINIMUM"), (low, high), extremes, strict=True):
        if bound != extreme:
            held = scope.emit(operator, held, scope.filled(bound, held))
    return held


@translates(*_BINARY)
def binary(scope: Scope, a: Tensor, b: Tensor, *, name: str, out: Tensor) -> Tensor:
    return scope.emit(_BINARY[name], scope.operand(a), scope.operand(b), shape=out.shape, dtype=scope.own_type(out))


@translates("ADD", "SUB", "MUL")
def arithmetic(scope: Scope, a: Tensor, b: Tensor, *shift: Tensor, name: str, out: Tensor) -> Tensor:
    if any(map(number, shift)):
        raise UnsupportedError("NNAPI has no product of 64 bits to shift")
    if a.dtype is not out.dtype:
        raise UnsupportedError("NNAPI has integer products only on their way through a RESCALE to 8 bits")
    return scope.emit(name, scope.operand(a), scope.operand(b), _NONE, shape=out.shape)


@translates("SELECT")
def select(scope: Scope, condition: Tensor, a: Tensor, b: Tensor, *, out: Tensor) -> Tensor:
    chosen = scope.operand(a)
    operands = [_broadcast(scope, held, out) for held in (scope.operand(condition), chosen, scope.like(b, chosen))]
    return scope.emit("SELECT", *operands, dtype=chosen.dtype, quantization=chosen.quantization)


def _broadcast(scope: Scope, held: Tensor, out: Tensor) -> Tensor:
    """NNAPI's SELECT does not broadcast."""
    if held.size == out.size:
        return held
    if held.data is not None:
        return scope.builder.constant(np.broadcast_to(held.data, out.shape), held.dtype, held.quantization)
    if held.dtype is NnapiType.TENSOR_BOOL8:  # which TILE does not take
        return scope.emit("LOGICAL_OR", held, scope.builder.constant(np.zeros(out.shape), held.dtype), shape=out.shape)
    return scope.emit("TILE", held, np.array(out.shape) // held.shape, shape=out.shape)


@translates(*_REDUCTIONS)
def reduce(scope: Scope, x: Tensor, *, name: str, axis: int, out: Tensor) -> Tensor:
    return scope.emit(_REDUCTIONS[name], scope.operand(x), [axis], True, shape=out.shape)


@translates("ARGMAX")
def argmax(scope: Scope, x: Tensor, *, axis: int, out: Tensor) -> Tensor:
    return scope.emit("ARGMAX", scope.operand(x), axis, shape=out.shape, dtype=NnapiType.TENSOR_INT32)
