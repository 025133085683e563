"""Changes of type, and the functions of one 8-bit value, each of which is a GATHER from a table."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from nnspec.model.dtypes import Array, DType, NnapiType, TosaType
from nnspec.model.errors import UnsupportedError
from nnspec.model.graph import Operation, OperatorSet, Quantization, Tensor, Value
from nnspec.operators.nnapi.quantization import Activation
from nnspec.operators.registry import find
from nnspec.runtime.interpreter import Interpreter
from nnspec.translate.tosa_to_nnapi.scope import INT8, UINT8, Scope, known, offset, translates

_EVERY_BYTE = np.arange(256, dtype=np.uint8)


@translates("RESCALE")
def rescale(scope: Scope, x: Tensor, multiplier: Tensor, *_: Tensor, operation: Operation) -> Tensor | None:
    if x.dtype is not TosaType.INT8 or multiplier.size > 1:
        raise UnsupportedError("NNAPI rescales only the sums of a convolution, a matrix product, an ADD or a MUL")
    return tabulated(scope, operation)


@translates("TABLE", "BITWISE_NOT")
def table(scope: Scope, x: Tensor, *_: Tensor, operation: Operation) -> Tensor | None:
    if x.dtype is not TosaType.INT8:
        raise UnsupportedError(f"NNAPI has no such operation on {x.dtype}")
    return tabulated(scope, operation)


def tabulated(scope: Scope, operation: Operation) -> Tensor | None:
    """An operation on one int8 tensor, by what it makes of every value."""
    (x, *parameters), out = operation.inputs, operation.outputs[0]
    every = (_EVERY_BYTE if x in scope.raw else _EVERY_BYTE ^ 128).view(np.int8)
    sample = replace(operation, inputs=(replace(x, shape=(256,)), *parameters), outputs=(replace(out, shape=(256,)),))
    operands = [Value(sample.inputs[0], every), *(Value(tensor, known(tensor)) for tensor in parameters)]
    [entries] = find(OperatorSet.TOSA, operation.operator).evaluate(sample, operands, Interpreter())
    if out.dtype is not TosaType.INT8:
        return looked_up(scope, scope.operand(x), entries, scope.own_type(out))
    ranks = entries.view(np.uint8) if out in scope.raw else entries.view(np.uint8) ^ 128
    if np.array_equal(ranks, _EVERY_BYTE):  # such as a step between unsigned and signed, which NNAPI does not need
        scope.aliases[out] = scope.aliases.get(x, x)
        return None
    held = scope.operand(x)
    dtype = UINT8 if out in scope.raw else held.dtype
    return looked_up(scope, held, ranks.astype(np.int32) + dtype.range[0], dtype)


def looked_up(scope: Scope, held: Tensor, entries: Array, dtype: DType) -> Tensor:
    """`entries` has a stored value for each stored value of `held`, from the least up."""
    if held.dtype is INT8:
        counted = scope.relabelled(held, INT8, Quantization(1.0, -128))
        held = scope.emit("DEQUANTIZE", counted, dtype=NnapiType.TENSOR_FLOAT32)
    indices = scope.emit("CAST", held, dtype=NnapiType.TENSOR_INT32)
    quantization = Quantization(1.0, offset(dtype)) if dtype in (UINT8, INT8) else Quantization()
    return scope.emit("GATHER", scope.builder.constant(entries, dtype, quantization), 0, indices, shape=indices.shape)


@translates("CAST")
def cast(scope: Scope, x: Tensor, *, operation: Operation, out: Tensor) -> Tensor | None:
    dtype = scope.own_type(out)
    if x.dtype is TosaType.INT8 and out.dtype.is_float:
        return scope.emit("DEQUANTIZE", scope.operand(x, None, 1.0, 0), dtype=dtype)
    if x.dtype is TosaType.INT8 and out.dtype is TosaType.INT32:
        return tabulated(scope, operation)
    held = scope.operand(x)
    if out.dtype is TosaType.BOOL:
        return scope.emit("NOT_EQUAL", held, scope.filled(offset(held.dtype), held), dtype=dtype)
    if x.dtype is TosaType.BOOL:
        label = Quantization(1.0 if dtype is INT8 else 0.0)
        one, zero = (scope.builder.constant(np.full(held.shape, value), dtype, label) for value in (1, 0))
        return scope.emit("SELECT", held, one, zero, dtype=dtype, quantization=label)
    if x.dtype.is_float and out.dtype is TosaType.INT8:
        scope.may_be_one_off("QUANTIZE rounds ties away from zero, not to even")
        return scope.emit("QUANTIZE", held, dtype=INT8, quantization=Quantization(1.0))
    if out.dtype.is_float:
        return scope.emit("CAST", held, dtype=dtype)
    if x.dtype is TosaType.INT32:
        return _wrapped(scope, held)
    raise UnsupportedError(f"NNAPI has no CAST from {x.dtype} to {out.dtype} that rounds as TOSA's does")


def _wrapped(scope: Scope, held: Tensor) -> Tensor:
    """The low byte of int32 values. NNAPI's CAST saturates, and its DIV rounds down."""

    def with_number(operator: str, tensor: Tensor, number: int) -> Tensor:
        return scope.emit(operator, tensor, scope.filled(number, tensor), int(Activation.NONE))

    raised = with_number("ADD", held, 128)
    excess = with_number("MUL", with_number("DIV", raised, 256), 256)
    low_byte = scope.emit("SUB", raised, excess, int(Activation.NONE))
    return scope.emit("CAST", low_byte, dtype=UINT8, quantization=Quantization(1.0, 128))
