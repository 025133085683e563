"""Elementwise operators of two or three tensors, which broadcast."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from nnspec.kernels import error_bounds
from nnspec.model.dtypes import Array, DType, TosaType
from nnspec.model.graph import Tensor, Value
from nnspec.operators.registry import Span, Trait
from nnspec.operators.tosa import accuracy, rules
from nnspec.operators.tosa.declaration import Facts, operator
from nnspec.operators.tosa.profiles import (
    BF16,
    BOOLEAN,
    EITHER,
    FLOATS,
    FP,
    INT,
    INT64,
    INTEGERS,
    Needs,
    drafted,
    type_table,
)

_INPUTS, _OUTPUT = "input1: T, input2: T", "output: T"
_ORDERED = {"INT32": INT} | FLOATS | INT64
_SHIFTABLE = dict.fromkeys(INTEGERS, EITHER) | INT64
_BROADCASTING: Facts = {"shape": lambda input1, input2: rules.broadcast(input1, input2), "traits": Trait.ELEMENTWISE}
_SHIFTING: Facts = _BROADCASTING | {"spans": {"input2": lambda input2: Span(0, input2.dtype.bits - 1)}}
_ROUNDED: Facts = _BROADCASTING | {"error": lambda result, dtype: error_bounds.rounding(result, dtype)}

Function = Callable[[Array, Array], Array]


def _declare_plain(name: str, types: dict[str, Needs], function: Function, output: str = _OUTPUT) -> None:
    @operator(name, _INPUTS, output, type_table(types), **_BROADCASTING)
    def apply(input1: Value, input2: Value) -> Array:
        return function(input1.data, input2.data)


def _declare_sum(name: str, function: Function) -> None:
    @operator(name, _INPUTS, _OUTPUT, type_table({"INT32": EITHER} | FLOATS | INT64), **_ROUNDED)
    def apply(input1: Value, input2: Value, output: Tensor) -> Array:
        return rules.without_overflow(function(rules.exact(input1), rules.exact(input2)), output.dtype, output)


def _declare_extreme(name: str, propagating: Function, ignoring: Function) -> None:
    @operator(name, _INPUTS, _OUTPUT, type_table(_ORDERED), "nan_mode", **_BROADCASTING)
    def apply(input1: Value, input2: Value, nan_mode: str) -> Array:
        return (ignoring if nan_mode == "IGNORE" else propagating)(rules.wide(input1), rules.wide(input2))


_declare_plain("BITWISE_AND", INTEGERS | INT64, np.bitwise_and)
_declare_plain("BITWISE_OR", INTEGERS | INT64, np.bitwise_or)
_declare_plain("BITWISE_XOR", INTEGERS | INT64, np.bitwise_xor)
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


@operator("ARITHMETIC_RIGHT_SHIFT", _INPUTS, _OUTPUT, type_table(INTEGERS | INT64), "round", **_SHIFTING)
def shift_arithmetic(input1: Value, input2: Value, round: bool) -> Array:
    x, counts = rules.wide(input1), _shift_counts(input2)
    last_bit_lost = ((x << 1) >> counts) & 1 if round else 0
    return np.asarray((x >> counts) + last_bit_lost)


@operator("LOGICAL_LEFT_SHIFT", _INPUTS, _OUTPUT, type_table(_SHIFTABLE), **_SHIFTING)
def shift_left(input1: Value, input2: Value) -> Array:
    return np.asarray(rules.wide(input1) << _shift_counts(input2))


@operator("LOGICAL_RIGHT_SHIFT", _INPUTS, _OUTPUT, type_table(_SHIFTABLE), **_SHIFTING)
def shift_right(input1: Value, input2: Value) -> Array:
    bits = input1.data.view(f"u{input1.data.itemsize}")
    return np.asarray(bits >> _shift_counts(input2).astype(bits.dtype)).view(input1.dtype.storage)


@operator(
    "INTDIV",
    _INPUTS,
    _OUTPUT,
    type_table({"INT32": EITHER} | INT64),
    **_BROADCASTING | {"spans": {"input2": lambda input2: rules.positive(input2)}},
)
def divide(input1: Value, input2: Value, output: Tensor) -> Array:
    dividend, divisor = rules.exact(input1), rules.exact(input2)
    rules.predictable(input2.data != 0, divisor, f'is a divisor in "{input2.name}"')
    toward_zero = np.sign(dividend) * np.sign(divisor) * (abs(dividend) // abs(divisor))
    return rules.without_overflow(toward_zero, output.dtype, output)


def _verify_multiply(input1: Tensor, shift: Value) -> None:
    rules.within(shift.data, 0, 63 if input1.dtype is TosaType.INT32 else 0, f"the shift of {input1.dtype} inputs")


@operator(
    "MUL",
    inputs="input1: In, input2: In, shift: const INT8[1]",
    outputs="output: Out",
    types=type_table(
        {"INT8 INT32": INT, "INT16 INT32": INT, "INT32 INT32": EITHER}
        | {"FP16 FP16": FP, "BF16 BF16": BF16, "FP32 FP32": FP}
        | drafted(["INT64 INT64"]),
        columns="In Out",
    ),
    **_ROUNDED | {"verify": _verify_multiply},
)
def multiply(input1: Value, input2: Value, shift: Value, output: Tensor) -> Array:
    product = np.asarray(rules.wide(input1) * rules.wide(input2))
    if not (bits := rules.scalar(shift)):
        return product  # without a shift, an integer product keeps its low bits
    halves = product >> (bits - 1)  # adding the half before shifting could pass 2**63
    return rules.without_overflow((halves + 1) >> 1, output.dtype, output)


def _power_error(input1: Value, input2: Value, result: Array, dtype: DType) -> Array:
    """The error bound of POW, which is that of `exp(y * log(x))`."""
    logarithm = error_bounds.finite(rules.real(input2) * np.log(rules.real(input1)))
    drift = error_bounds.relative(logarithm, dtype, 5.5, 0.55 * np.abs(rules.real(input2)))
    bound = result * np.expm1(drift) + error_bounds.relative(
        result, dtype, accuracy.exp_factor(logarithm + drift, dtype)
    )
    return error_bounds.capped(bound, result, dtype)


@operator(
    "POW",
    _INPUTS,
    _OUTPUT,
    type_table(FLOATS),
    **_BROADCASTING | {"error": _power_error, "spans": {"input1": lambda input1: rules.positive(input1)}},
)
def power(input1: Value, input2: Value) -> Array:
    base, exponent = rules.real(input1), rules.real(input2)
    rules.predictable(np.isfinite(base) & (base >= 0), base, f'is a negative or non-finite base in "{input1.name}"')
    rules.predictable(np.isfinite(exponent), exponent, f'is a non-finite exponent in "{input2.name}"')
    rules.predictable((base > 0) | (exponent > 0), exponent, f'is a power of 0 in "{input2.name}"; it must be positive')
    return np.asarray(base**exponent)


@operator(
    "SELECT",
    inputs="input1: BOOL, input2: T, input3: T",
    outputs=_OUTPUT,
    types=type_table(BOOLEAN | INTEGERS | FLOATS | INT64),
    shape=lambda input1, input2, input3: rules.broadcast(input1, input2, input3),
    traits=Trait.ELEMENTWISE,
)
def select(input1: Value, input2: Value, input3: Value) -> Array:
    return np.where(input1.data, input2.data, input3.data)
