"""Elementwise functions of one tensor. On quantized tensors each is a table of every value."""

from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

from nnspec.kernels.fixed_functions import Q15, Q31
from nnspec.kernels.fixed_point import Multiplier, rescale, shift_right, truncate
from nnspec.model.arithmetic import Arithmetic
from nnspec.model.dtypes import Array
from nnspec.model.errors import InvalidError, require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi import litert_tables
from nnspec.operators.nnapi.declaration import Facts, operator
from nnspec.operators.nnapi.litert_tables import QuantizedFunction
from nnspec.operators.nnapi.operands import (
    SAME_QUANTIZATION,
    SAME_TYPE,
    Data,
    Data4,
    Flag,
    MaybeEmpty,
    MaybeEmpty4,
    Real,
    Slot,
    signed_unit_interval,
    unit_interval,
)
from nnspec.operators.nnapi.quantization import (
    OVERFLOW,
    Activation,
    centred,
    dequantize,
    every_value,
    has_litert_floats,
    look_up,
    multiplier_of,
    positive,
    quantize,
    saturate,
    wide,
)
from nnspec.operators.nnapi.shapes import enforce
from nnspec.operators.nnapi.types import (
    ACTIVATIONS,
    BOOL,
    FLOAT,
    INT8,
    INT32,
    INT64,
    NONE,
    QUANT8,
    SYMM16,
    UINT8,
    Types,
)
from nnspec.operators.registry import Trait

_ROOTS = ("SQRT", "RSQRT")
_ANY_INTEGERS = Trait.ELEMENTWISE | Trait.UNSCALED


def table_operand(name: str, x: Tensor, arithmetic: Arithmetic) -> Value:
    """Every value of a quantized operand, to make a table from. One at which LiteRT would stop is replaced by 0."""
    values = every_value(x)
    return Value(x, np.maximum(values.data, x.zero_point)) if name in _ROOTS and arithmetic.is_litert else values


def _function(
    name: str,
    types: Types,
    kind: Any,
    function: Callable[[Array], Array],
    quantized: QuantizedFunction | None = None,
    output: Slot = SAME_TYPE,
    in_litert: QuantizedFunction | None = None,
    **facts: Unpack[Facts],
) -> None:
    """`in_litert` is for quantized values, where LiteRT's formula is not NNAPI's."""

    @operator(name, types, output, **Facts(traits=Trait.ELEMENTWISE) | facts)
    def evaluate(x: kind, *, out: Tensor, arithmetic: Arithmetic) -> Array:
        formula = (arithmetic.is_litert and in_litert) or quantized
        if name in _ROOTS and x.dtype in ACTIVATIONS and arithmetic.is_litert:
            is_real = int(x.data.min(initial=x.zero_point)) >= x.zero_point
            enforce(is_real, f'input "{x.name}" holds a negative value, at which LiteRT stops')
        if formula and x.dtype in ACTIVATIONS and x.scale:
            return look_up(formula(every_value(x.tensor), out), x)
        return function(wide(x))


def _clamp(activation: Activation) -> None:
    def quantized(x: Value, out: Tensor) -> Array:
        return np.clip(x.data, *activation.stored_bounds(out))

    kinds = FLOAT | QUANT8, MaybeEmpty4, activation, quantized, SAME_QUANTIZATION
    _function(
        activation.name,
        *kinds,
        litert_tables.clamp(*activation.bounds),
        since="V1_0",
        litert=SYMM16,
        traits=Trait.ELEMENTWISE | Trait.REPEATABLE,
        quirks=[OVERFLOW],
    )


def to_fixed_point(values: Array, scale: float, integer_bits: int, what: str) -> tuple[Array, int]:
    """`values * scale` with this many of 31 bits before the point, and the greatest value that is sure to fit."""
    fraction_bits = 31 - integer_bits
    require(scale > 2.0**-fraction_bits, f"{what} is {scale:.9g}, expected more than 2^-{fraction_bits}")
    multiplier = Multiplier.of(scale * 2**fraction_bits)
    radius = ((2**integer_bits - 1) << fraction_bits) >> (31 - int(multiplier.shift))
    return rescale(np.clip(values, -radius, radius), multiplier), radius


def _sigmoid(function: Callable[[Array, int], Array], dropped_bits: int) -> QuantizedFunction:
    def quantized(x: Value, out: Tensor) -> Array:
        values = centred(x)
        fixed, radius = to_fixed_point(values, x.scale, 4, f'the scale of input "{x.name}"')
        result = shift_right(function(fixed, 4), dropped_bits) + out.zero_point
        edge = radius if x.dtype in INT8 else radius + 1  # NNAPI's signed and unsigned kernels differ in this
        return saturate(np.select([values <= -edge, values >= edge], out.dtype.range, result), out)

    return quantized


def _quantized_hard_swish(x: Value, out: Tensor) -> Array:
    """In 16 bits: the input on the output's scale, times a ramp from 0 at -3 to 1 at 3."""
    fine, fine_scale = centred(x) << 7, np.float32(x.scale / 128)
    to_output, output_exponent = _multiplier_16(fine_scale / np.float32(out.scale))
    if output_exponent > 0:
        raise InvalidError(f'output "{out.name}" has scale {out.scale:.9g}, expected more than {fine_scale:.9g}')
    to_ramp, exponent = _multiplier_16(fine_scale / np.float32(3 / 32768))
    ramp = Q15.shift(Q15.multiply(Q15.shift(fine, max(exponent - 1, 0)), to_ramp), min(exponent, 1))
    product = ((ramp + (1 << 15)) >> 1) * Q15.multiply(fine, to_output)
    return saturate(_shift_right_16(truncate(product, 1 << 15), -output_exponent) + out.zero_point, out)


def _shift_right_16(values: Array, shift: int) -> Array:
    """From 16 places on, the kernel's 16-bit rounding mask overflows, and every value becomes 1 or -1."""
    return shift_right(values, shift) if shift < 16 else np.where(values < 0, -1, 1)


def _multiplier_16(scale: np.floating[Any]) -> tuple[int, int]:
    """A 15-bit fraction, and the power of two that it is multiplied by."""
    value, shift = Multiplier.of(scale).in_16_bits
    return int(value), 15 - int(shift)


def _rsqrt(x: Array) -> Array:
    return np.asarray(1 / np.sqrt(x))


_WIDE = INT8 | SYMM16
_function(
    "ABS",
    FLOAT | INT32,
    Data,
    np.abs,
    in_litert=litert_tables.absolute,
    later={"V1_3": lambda x: x.dtype in INT32},
    litert=_WIDE,
    traits=_ANY_INTEGERS,
)
_function("NEG", FLOAT | INT32, Data, np.negative, litert=INT64)
_function("COS", NONE, Data, np.cos, litert=FLOAT)
_function("CEIL", NONE, Data, np.ceil, litert=FLOAT)
_function("ROUND", NONE, Data, np.rint, litert=FLOAT)
_function("SIGN", NONE, Data, np.sign, litert=FLOAT | INT32)
_function("SQUARE", NONE, Data, np.square, litert=FLOAT | INT32, traits=Trait.ELEMENTWISE | Trait.REPEATABLE)
_function("RELU_0_TO_1", NONE, Data, lambda x: np.clip(x, 0, 1), litert_tables.clamp(0, 1), litert=FLOAT | QUANT8)
_function("EXP", FLOAT, Data, np.exp, in_litert=litert_tables.exp, litert=_WIDE)
_function("LOG", FLOAT, Data, np.log, in_litert=litert_tables.log, spans={"x": positive}, litert=_WIDE)
_function("SIN", FLOAT, Data, np.sin)
_function("SQRT", FLOAT, Data, np.sqrt, in_litert=litert_tables.sqrt, spans={"x": positive}, litert=_WIDE)
_function("FLOOR", FLOAT, Data4, np.floor, since="V1_0")
_function("LOGICAL_NOT", BOOL, Data, np.logical_not)
_function(
    "RSQRT",
    FLOAT | QUANT8,
    Data,
    _rsqrt,
    lambda x, out: quantize(_rsqrt(dequantize(x)), out),
    in_litert=litert_tables.rsqrt,
    spans={"x": positive},
    later={"AIDL_V3": lambda x: x.dtype in QUANT8},
    litert=SYMM16,
)
_function(
    "LOGISTIC",
    FLOAT | QUANT8,
    MaybeEmpty4,
    Activation.SIGMOID,
    _sigmoid(Q31.logistic, 23),
    Slot(quantization=unit_interval),
    litert_tables.logistic,
    since="V1_0",
    litert=SYMM16,
)
_function(
    "TANH",
    FLOAT | QUANT8,
    MaybeEmpty4,
    np.tanh,
    _sigmoid(Q31.tanh, 24),
    Slot(quantization=signed_unit_interval),
    litert_tables.tanh,
    since="V1_0",
    later={"V1_2": lambda x: x.dtype in UINT8},
    litert=SYMM16,
)
_clamp(Activation.RELU)
_clamp(Activation.RELU1)
_clamp(Activation.RELU6)


@operator("HARD_SWISH", FLOAT | QUANT8, traits=Trait.ELEMENTWISE | Trait.REPEATABLE, since="V1_3")
def hard_swish(x: MaybeEmpty, *, out: Tensor, arithmetic: Arithmetic) -> Array:
    if x.dtype in QUANT8:
        return look_up(_quantized_hard_swish(every_value(x.tensor), out), x)
    values = x.data if has_litert_floats(x, arithmetic) else wide(x)
    return np.asarray(values * np.clip(values + 3, 0, 6) / 6)


@operator("GELU", NONE, traits=Trait.ELEMENTWISE | Trait.STEPWISE, litert=FLOAT | ACTIVATIONS)
def gelu(x: Data, approximate: Flag, *, out: Tensor) -> Array:
    if x.dtype.is_float:
        return litert_tables.float_gelu(wide(x), approximate)
    return look_up(litert_tables.gelu(every_value(x.tensor), out, approximate), x)


@operator("ELU", FLOAT, traits=Trait.ELEMENTWISE, since="V1_3", litert=INT8)
def elu(x: MaybeEmpty, alpha: Real, *, out: Tensor) -> Array:
    if x.dtype in INT8:
        return look_up(litert_tables.elu(every_value(x.tensor), out), x)
    return np.asarray(np.maximum(wide(x), 0) + np.minimum(alpha * np.expm1(wide(x)), 0))


@operator("LEAKY_RELU", NONE, traits=Trait.ELEMENTWISE | Trait.REPEATABLE, litert=FLOAT | ACTIVATIONS)
def leaky_relu(x: Data, alpha: Real, *, out: Tensor) -> Array:
    if x.dtype.is_float:
        return np.where(x.data > 0, x.data, wide(x) * alpha)
    values, (above, below) = centred(x), (multiplier_of(x.scale, slope, out.scale) for slope in (1, abs(alpha)))
    scaled = np.where(values >= 0, rescale(values, above), rescale(values, below) * np.sign(alpha))
    return saturate(scaled + out.zero_point, out)
