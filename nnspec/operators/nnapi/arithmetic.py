"""Elementwise operators on two tensors, which broadcast."""

from typing import Annotated, NamedTuple, Unpack

import numpy as np

from nnspec.kernels.fixed_functions import Q31, bit_length
from nnspec.kernels.fixed_point import Multiplier, rescale, shift_right
from nnspec.kernels.requantize import ScaleRatio
from nnspec.model.arithmetic import LITERT, Arithmetic, Precision
from nnspec.model.dtypes import Array
from nnspec.model.errors import InvalidError, UnsupportedError, require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.accumulation import Accumulation, Addend, Addends, Product
from nnspec.operators.nnapi.declaration import Facts, operator
from nnspec.operators.nnapi.operands import Data, LiteRtFlag, MaybeEmpty4, Repeated, Slot
from nnspec.operators.nnapi.quantization import (
    OVERFLOW,
    Activation,
    Fused,
    centred,
    multiplier_of,
    positive,
    requantizer,
    saturate,
    scale_ratio,
    tabulated,
    wide,
)
from nnspec.operators.nnapi.shapes import broadcast_shape, enforce, require_shape
from nnspec.operators.nnapi.types import (
    ACTIVATIONS,
    FLOAT,
    INT8,
    INT32,
    INT64,
    NONE,
    NUMERIC,
    QUANT8,
    SYMM16,
    UINT8,
    WHOLE,
)
from nnspec.operators.registry import Trait

SUM_SHIFT = 20
"""The bits of precision that ADD and SUB give 8-bit inputs before they bring them to one scale."""


class SumScales(NamedTuple):
    """ADD and SUB rescale each shifted input to twice the larger of their scales, and the sum to the output."""

    a: Multiplier
    b: Multiplier
    out: ScaleRatio
    shift: int
    """The bits of precision that the inputs get first."""

    @classmethod
    def of(cls, a: Tensor, b: Tensor, out: Tensor) -> "SumScales":
        common, shift = 2 * max(a.scale, b.scale), SUM_SHIFT if a.dtype in QUANT8 else 15
        if out.scale <= (least := common / 2**shift):
            raise InvalidError(f'output "{out.name}" has scale {out.scale:.9g}, expected more than {least:.9g}')
        ratio = ScaleRatio(common / 2, 2.0, out.scale * 2**shift)
        return cls(Multiplier.of(a.scale / common), Multiplier.of(b.scale / common), ratio, shift)

    @classmethod
    def of_squares(cls, a: Tensor, b: Tensor, out: Tensor) -> "SumScales":
        common, shift = 2 * max(a.scale, b.scale), 7
        ratio = ScaleRatio(common, common, out.scale * 4**shift, Precision.FLOAT64)
        return cls(Multiplier.of(a.scale / common), Multiplier.of(b.scale / common), ratio, shift)

    def addends(self, a: Value, b: Value, negation: str) -> Addends:
        second = Addend(b, self.shift, self.b, negation)
        return Addends(Addend(a, self.shift, self.a), second, 2 * max(a.scale, b.scale))


_INT32_CAME_LATER = {"V1_3": lambda a: a.dtype in INT32}
_ARITHMETIC = Trait.ELEMENTWISE | Trait.REPEATABLE | Trait.UNSCALED


def _sum(name: str, combine: np.ufunc, **facts: Unpack[Facts]) -> None:
    @operator(
        name,
        NUMERIC,
        **Facts(traits=_ARITHMETIC, quirks=[OVERFLOW], litert=SYMM16 | INT64) | facts,
    )
    def evaluate(
        a: MaybeEmpty4,
        b: MaybeEmpty4,
        activation: Fused,
        shifts_int16: LiteRtFlag = False,
        *,
        out: Tensor,
        arithmetic: Arithmetic,
    ) -> Array | Accumulation:
        if not _is_quantized(a, b, out):
            require(name == "ADD" or a.dtype not in SYMM16, "LiteRT does not define it on int16 without scales")
            return _plain(combine, a, b, activation, arithmetic)
        broadcast_shape(a, b)
        if shifts_int16 and a.dtype in SYMM16 and _are_unequal_powers_of_two(a.scale, b.scale, out.scale):
            raise UnsupportedError("it is of LiteRT's old int16 kind, which shifts its inputs")
        scales = SumScales.of(a.tensor, b.tensor, out)
        finishing = requantizer(scales.out, out, activation)
        # Whether SUB negates `b` before or after it is rounded decides the way that its ties go.
        terms = scales.addends(a, b, "" if name == "ADD" else "after" if arithmetic.is_litert else "before")
        return tabulated(lambda x, y: terms.first.of(x) + terms.second.of(y), (a, b), finishing, terms)


def _are_unequal_powers_of_two(*scales: float) -> bool:
    exponents = np.log2(scales)
    return bool((np.abs(exponents - exponents.round()) < 1e-3).all() and np.ptp(exponents.round()))


def _is_quantized(a: Value, b: Value, out: Tensor) -> bool:
    if a.dtype not in ACTIVATIONS or (a.dtype in SYMM16 and not (a.scale or b.scale or out.scale)):
        return False
    require(a.scale and b.scale and out.scale, "an operand has no scale, and LiteRT does not define the result then")
    return True


_sum("ADD", np.add, since="V1_0", later=_INT32_CAME_LATER)
_sum("SUB", np.subtract, since="V1_1", later={"V1_2": lambda a: a.dtype in UINT8, **_INT32_CAME_LATER})


@operator(
    "MUL",
    NUMERIC,
    traits=_ARITHMETIC,
    since="V1_0",
    later=_INT32_CAME_LATER,
    quirks=[OVERFLOW],
    litert=SYMM16 | INT64,
)
def mul(
    a: MaybeEmpty4, b: MaybeEmpty4, activation: Fused, *, out: Tensor, arithmetic: Arithmetic
) -> Array | Accumulation:
    if not _is_quantized(a, b, out):
        return _plain(np.multiply, a, b, activation, arithmetic)
    broadcast_shape(a, b)
    ratio = scale_ratio(a.tensor, b.tensor, out, arithmetic)
    if ratio.value >= 1 and not arithmetic.is_litert:
        expected = f"more than the product of the inputs' scales, {a.scale * b.scale:.9g}"
        raise InvalidError(f'output "{out.name}" has scale {out.scale:.9g}, expected {expected}')
    finishing = requantizer(ratio, out, activation)

    def products(x: Array, y: Array) -> Array:
        return centred(Value(a.tensor, x)) * centred(Value(b.tensor, y))

    return tabulated(products, (a, b), finishing, Product(a, b))


@operator("SQUARED_DIFFERENCE", NONE, traits=Trait.ELEMENTWISE, litert=FLOAT | INT32 | INT8)
def squared_difference(a: Data, b: Data, *, out: Tensor) -> Array:
    broadcast_shape(a, b)
    if a.dtype not in INT8:
        return np.asarray(np.square(a.data - b.data if a.dtype.is_float else wide(a) - wide(b)))
    scales = SumScales.of_squares(a.tensor, b.tensor, out)
    first, second, _ = scales.addends(a, b, "after")
    return requantizer(scales.out, out)(np.square(first.of(a.data) + second.of(b.data)))


@operator(
    "DIV",
    FLOAT | INT32,
    traits=Trait.ELEMENTWISE | Trait.REPEATABLE,
    spans={"b": lambda b: positive(b)},
    since="V1_1",
    later=_INT32_CAME_LATER,
    quirks=[OVERFLOW],
    litert=ACTIVATIONS,
)
def div(a: MaybeEmpty4, b: MaybeEmpty4, activation: Fused, *, out: Tensor, arithmetic: Arithmetic) -> Array:
    """NNAPI rounds integers down, and gives 0 for a divisor of 0, as numpy does. LiteRT cuts them toward zero."""
    if a.dtype.is_float or not arithmetic.is_litert:
        return _plain(np.divide if a.dtype.is_float else np.floor_divide, a, b, activation, arithmetic)
    _require_divisor(a, b)
    if a.dtype in ACTIVATIONS:
        return np.clip(_quantized_quotient(a, b, out), *activation.stored_bounds(out))
    return np.asarray(np.trunc(_plain(np.divide, a, b, activation, arithmetic)), np.int64)


def _quantized_quotient(a: Value, b: Value, out: Tensor) -> Array:
    """LiteRT multiplies the dividend, shifted left as far as it goes, by a fixed-point reciprocal."""
    dividend, divisor = np.broadcast_arrays(centred(a) * np.sign(centred(b)), np.abs(centred(b)))
    length, headroom = bit_length(divisor), 31 - bit_length(np.where(dividend < 0, ~dividend, dividend))
    quotient = Q31.multiply(dividend << headroom, Q31.one_over_one_plus((divisor << (32 - length)) - (1 << 31)))
    value, shift = Multiplier.of(a.scale / (b.scale * out.scale))
    dropped = shift - 31 + length - 1 + headroom
    if not ((dropped >= 0) & (dropped < 32) | (dividend == 0)).all():
        raise UnsupportedError("at these scales LiteRT's shift overflows, so its result is undefined")
    steps = shift_right(Q31.multiply(quotient, value), np.clip(dropped, 0, 31))
    return np.asarray(steps + (dropped >= 32) + out.zero_point)  # its rounding mask overflows, and makes 0 into 1


_FLOORING = Facts(traits=Trait.ELEMENTWISE | Trait.UNSCALED, spans={"b": lambda b: positive(b)})


@operator("FLOOR_DIV", NONE, **_FLOORING | Facts(litert=FLOAT | INT32 | INT8 | SYMM16))
def floor_div(a: Data, b: Data) -> Array:
    """Scales play no part."""
    _require_divisor(a, b, stored=True)
    quotients = np.asarray(np.floor(wide(a) / wide(b)) if a.dtype.is_float else wide(a) // wide(b))
    if a.dtype in INT8 | SYMM16:  # LiteRT wraps such a quotient in a short tensor, and saturates it in a long one
        fits = (quotients <= a.dtype.range[1]).all()
        enforce(fits, f'the least value of "{a.name}" is divided by -1, where LiteRT\'s result is undefined')
    return quotients


@operator("FLOOR_MOD", NONE, **_FLOORING | Facts(litert=FLOAT | WHOLE | INT8 | SYMM16))
def floor_mod(a: Data, b: Data) -> Array:
    """The remainder has the divisor's sign. Scales play no part."""
    broadcast_shape(a, b)
    if not a.dtype.is_float:
        _require_divisor(a, b, stored=True)
    return np.asarray(np.mod(a.data, b.data))


def _require_divisor(a: Value, b: Value, stored: bool = False) -> None:
    is_empty = 0 in broadcast_shape(a, b)
    zero = 0 if stored else b.zero_point
    enforce(is_empty or (wide(b) != zero).all(), f'the divisor "{b.name}" holds 0, which LiteRT refuses')


def _plain(combine: np.ufunc, a: Value, b: Value, activation: Activation, arithmetic: Arithmetic) -> Array:
    broadcast_shape(a, b)
    result = np.asarray(combine(wide(a), wide(b)))
    if a.dtype.is_float:
        return activation.fused(result, a.tensor, arithmetic)
    if activation is Activation.NONE:
        return result
    require(arithmetic.is_litert, f"activation is {activation.name}, expected NONE for {a.dtype}")
    low, high = (bound if np.isinf(bound) else int(bound) for bound in activation.bounds)
    return np.asarray(np.clip(result.astype(a.dtype.storage), low, min(high, a.dtype.range[1])))


@operator("ADD_N", NONE, traits=Trait.ELEMENTWISE, quirks=[OVERFLOW], litert=FLOAT | INT32)
def add_n(inputs: Annotated[list[Value], Repeated(Slot(), least=2)]) -> Array:
    for x in inputs:
        require_shape("input", x, *inputs[0].shape)
    total = np.asarray(sum(x.data for x in inputs))
    return Activation.NONE.fused(total, x.tensor, LITERT) if x.dtype.is_float else total


@operator("PRELU", FLOAT | QUANT8, traits=Trait.ELEMENTWISE | Trait.REPEATABLE, litert=SYMM16)
def prelu(
    x: Data,
    alpha: Annotated[Value, Slot(litert=lambda main: INT8 if main in SYMM16 else NONE)],
    *,
    out: Tensor,
    arithmetic: Arithmetic,
) -> Array:
    broadcast_shape(x, alpha)
    if x.dtype.is_float:
        return np.where(x.data >= 0, x.data, wide(x) * wide(alpha))
    values, (positive, negative) = centred(x), prelu_multipliers(x.tensor, alpha.tensor, out, arithmetic)
    scaled = np.where(values >= 0, rescale(values, positive), rescale(values * centred(alpha), negative))
    return saturate(scaled + out.zero_point, out)


def prelu_multipliers(x: Tensor, alpha: Tensor, out: Tensor, arithmetic: Arithmetic) -> tuple[Multiplier, Multiplier]:
    """For inputs from 0 up, and for the products of the others with alpha."""
    return multiplier_of(x.scale, 1, out.scale, arithmetic), scale_ratio(x, alpha, out, arithmetic).multiplier


@operator("POW", FLOAT, spans={"a": lambda a: positive(a)}, traits=Trait.ELEMENTWISE | Trait.STEPWISE, litert=INT32)
def power(a: Data, b: Data) -> Array:
    broadcast_shape(a, b)
    powers = np.asarray(a.data.astype(np.float64) ** wide(b))
    if not a.dtype.is_float:
        enforce(b.data.min(initial=0) >= 0, "an integer exponent is negative, which LiteRT refuses")
        require((np.abs(powers) < 2**31).all(), "a power overflows, where LiteRT's result is undefined")
    return powers


@operator("ATAN2", NONE, traits=Trait.ELEMENTWISE, litert=FLOAT)
def atan2(a: Data, b: Data) -> Array:
    broadcast_shape(a, b)
    return np.asarray(np.arctan2(wide(a), wide(b)))
