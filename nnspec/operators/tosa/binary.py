"""Elementwise operators of two or three tensors, which broadcast."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from nnspec.model.dtypes import Array, TosaType
from nnspec.model.graph import Tensor, Value
from nnspec.operators.tosa import rules
from nnspec.operators.tosa.declaration import operator
from nnspec.operators.tosa.profiles import BF16, BOOLEAN, EITHER, FLOATS, FP, INT, INTEGERS, Needs, type_table

_INPUTS, _OUTPUT = "input1: T, input2: T", "output: T"
_ORDERED = {"INT32": INT} | FLOATS
_SHIFTABLE = dict.fromkeys(INTEGERS, EITHER)

Function = Callable[[Array, Array], Array]


def _verify(input1: Tensor, input2: Tensor, output: Tensor) -> None:
    rules.check_broadcast(output, input1, input2)


def _verify_extreme(input1: Tensor, input2: Tensor, nan_mode: str, output: Tensor) -> None:
    rules.check_nan_mode(output, nan_mode)
    rules.check_broadcast(output, input1, input2)


def _declare_plain(name: str, types: dict[str, Needs], function: Function, output: str = _OUTPUT) -> None:
    @operator(name, _INPUTS, output, type_table(types), verify=_verify)
    def apply(input1: Value, input2: Value) -> Array:
        return function(input1.data, input2.data)


def _declare_sum(name: str, function: Function) -> None:
    @operator(name, _INPUTS, _OUTPUT, type_table({"INT32": EITHER} | FLOATS), verify=_verify)
    def apply(input1: Value, input2: Value, output: Tensor) -> Array:
        return rules.without_overflow(function(rules.wide(input1), rules.wide(input2)), output.dtype, output)


def _declare_extreme(name: str, propagating: Function, ignoring: Function) -> None:
    @operator(name, _INPUTS, _OUTPUT, type_table(_ORDERED), "nan_mode", _verify_extreme)
    def apply(input1: Value, input2: Value, nan_mode: str) -> Array:
        return (ignoring if nan_mode == "IGNORE" else propagating)(rules.wide(input1), rules.wide(input2))


_declare_plain("BITWISE_AND", INTEGERS, np.bitwise_and)
_declare_plain("BITWISE_OR", INTEGERS, np.bitwise_or)
_declare_plain("BITWISE_XOR", INTEGERS, np.bitwise_xor)
_declare_plain("LOGICAL_AND", BOOLEAN, np.logical_and)
_declare_plain("LOGICAL_OR", BOOLEAN, np.logical_or)
_declare_plain("LOGICAL_XOR", BOOLEAN, np.logical_xor)
_declare_plain("EQUAL", _ORDERED, np.equal, "output: BOOL")
_declare_plain("GREATER", _ORDERED, np.greater, "output: BOOL")
_declare_plain("GREATER_EQUAL", _ORDERED, np.greater_equal, "output: BOOL")
_declare_sum("ADD", np.add)
_declare_sum("SUB", np.subtract)
_declare_extreme("MAXIMUM", np.maximum, np.fmax)
_declare_extreme("MINIMUM", np.minimum, np.fmin)


def _shift_counts(counts: Value) -> Array:
    return rules.within(rules.wide(counts), 0, counts.dtype.bits - 1, f'a shift in "{counts.name}"')


@operator("ARITHMETIC_RIGHT_SHIFT", _INPUTS, _OUTPUT, type_table(INTEGERS), "round", _verify)
def shift_arithmetic(input1: Value, input2: Value, round: bool) -> Array:
    counts = _shift_counts(input2)
    half = (1 << counts) >> 1 if round else 0
    return np.asarray((rules.wide(input1) + half) >> counts)


@operator("LOGICAL_LEFT_SHIFT", _INPUTS, _OUTPUT, type_table(_SHIFTABLE), verify=_verify)
def shift_left(input1: Value, input2: Value) -> Array:
    return np.asarray(rules.wide(input1) << _shift_counts(input2))


@operator("LOGICAL_RIGHT_SHIFT", _INPUTS, _OUTPUT, type_table(_SHIFTABLE), verify=_verify)
def shift_right(input1: Value, input2: Value) -> Array:
    bits = rules.wide(input1) & ((1 << input1.dtype.bits) - 1)
    return np.asarray(bits >> _shift_counts(input2))


@operator("INTDIV", _INPUTS, _OUTPUT, type_table({"INT32": EITHER}), verify=_verify)
def divide(input1: Value, input2: Value, output: Tensor) -> Array:
    dividend, divisor = rules.wide(input1), rules.wide(input2)
    rules.predictable(divisor != 0, divisor, f'is a divisor in "{input2.name}"')
    toward_zero = (dividend - np.fmod(dividend, divisor)) // divisor
    return rules.without_overflow(toward_zero, output.dtype, output)


def _verify_multiply(input1: Tensor, input2: Tensor, shift: Value, output: Tensor) -> None:
    rules.within(shift.data, 0, 63 if input1.dtype is TosaType.INT32 else 0, f"the shift of {input1.dtype} inputs")
    rules.check_broadcast(output, input1, input2)


@operator(
    "MUL",
    inputs="input1: In, input2: In, shift: const INT8[1]",
    outputs="output: Out",
    types=type_table(
        {"INT8 INT32": INT, "INT16 INT32": INT, "INT32 INT32": EITHER}
        | {"FP16 FP16": FP, "BF16 BF16": BF16, "FP32 FP32": FP},
        columns="In Out",
    ),
    verify=_verify_multiply,
)
def multiply(input1: Value, input2: Value, shift: Value, output: Tensor) -> Array:
    product = np.asarray(rules.wide(input1) * rules.wide(input2))
    if not (bits := rules.scalar(shift)):
        return product  # without a shift, an integer product keeps its low 32 bits
    halves = product >> bits - 1  # adding the half before shifting could pass 2**63
    return rules.without_overflow((halves + 1) >> 1, output.dtype, output)


@operator("POW", _INPUTS, _OUTPUT, type_table(FLOATS), verify=_verify)
def power(input1: Value, input2: Value) -> Array:
    base, exponent = rules.real(input1), rules.real(input2)
    rules.predictable(np.isfinite(base) & (base >= 0), base, f'is a negative or non-finite base in "{input1.name}"')
    rules.predictable(np.isfinite(exponent), exponent, f'is a non-finite exponent in "{input2.name}"')
    rules.predictable((base > 0) | (exponent > 0), exponent, f'is a power of 0 in "{input2.name}"; it must be positive')
    return np.asarray(base**exponent)


def _verify_select(input1: Tensor, input2: Tensor, input3: Tensor, output: Tensor) -> None:
    rules.check_broadcast(output, input1, input2, input3)


@operator(
    "SELECT",
    inputs="input1: BOOL, input2: T, input3: T",
    outputs=_OUTPUT,
    types=type_table(BOOLEAN | INTEGERS | FLOATS),
    verify=_verify_select,
)
def select(input1: Value, input2: Value, input3: Value) -> Array:
    return np.where(input1.data, input2.data, input3.data)
