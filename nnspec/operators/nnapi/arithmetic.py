"""Elementwise operators on two tensors, which broadcast."""

from collections.abc import Callable
from typing import Annotated, NamedTuple, Unpack

import numpy as np

from nnspec.kernels.fixed_point import Multiplier, rescale
from nnspec.kernels.floats import round_away
from nnspec.kernels.requantize import ScaleRatio
from nnspec.model.arithmetic import Arithmetic, Precision
from nnspec.model.dtypes import Array
from nnspec.model.errors import InvalidError, require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.accumulation import Accumulation, Addend, Addends, Product
from nnspec.operators.nnapi.declaration import Facts, operator
from nnspec.operators.nnapi.operands import Data, MaybeEmpty4, Slot
from nnspec.operators.nnapi.quantization import (
    OVERFLOW,
    Activation,
    Fused,
    centred,
    dequantize,
    multiplier_of,
    positive,
    requantizer,
    saturate,
    scale_ratio,
    tabulated,
    wide,
)
from nnspec.operators.nnapi.shapes import (
    broadcast_shape,
    require_shape,
)
from nnspec.operators.nnapi.types import (
    ACTIVATIONS,
    BOOL,
    FLOAT,
    INT8,
    INT32,
    INT64,
    LITERT_TENSORS,
    NONE,
    NUMERIC,
    QUANT8,
    SYMM16,
    UINT8,
    Types,
    only,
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


def _sum(name: str, combine: np.ufunc, **facts: Unpack[Facts]) -> None:
    @operator(
        name,
        NUMERIC,
        **Facts(traits=Trait.ELEMENTWISE | Trait.REPEATABLE, quirks=[OVERFLOW], litert=SYMM16 | INT64) | facts,
    )
    def evaluate(
        a: MaybeEmpty4, b: MaybeEmpty4, activation: Fused, *, out: Tensor, arithmetic: Arithmetic
    ) -> Array | Accumulation:
        if a.dtype not in ACTIVATIONS:
            return _plain(combine, a, b, activation)
        broadcast_shape(a, b)
        scales = SumScales.of(a.tensor, b.tensor, out)
        finishing = requantizer(scales.out, out, activation)
        # Whether SUB negates `b` before or after it is rounded decides the way that its ties go.
        terms = scales.addends(a, b, "" if name == "ADD" else "after" if arithmetic.is_litert else "before")
        return tabulated(lambda x, y: terms.first.of(x) + terms.second.of(y), (a, b), finishing, terms)


_sum("ADD", np.add, since="V1_0", later=_INT32_CAME_LATER)
_sum("SUB", np.subtract, since="V1_1", later={"V1_2": lambda a: a.dtype in UINT8, **_INT32_CAME_LATER})


@operator(
    "MUL",
    NUMERIC,
    traits=Trait.ELEMENTWISE | Trait.REPEATABLE,
    since="V1_0",
    later=_INT32_CAME_LATER,
    quirks=[OVERFLOW],
    litert=SYMM16 | INT64,
)
def mul(
    a: MaybeEmpty4, b: MaybeEmpty4, activation: Fused, *, out: Tensor, arithmetic: Arithmetic
) -> Array | Accumulation:
    if a.dtype not in ACTIVATIONS:
        return _plain(np.multiply, a, b, activation)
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
)
def div(a: MaybeEmpty4, b: MaybeEmpty4, activation: Fused, *, arithmetic: Arithmetic) -> Array:
    """NNAPI rounds integers down, and gives 0 for a divisor of 0, as numpy does. LiteRT cuts them toward zero."""
    if a.dtype.is_float or not arithmetic.is_litert:
        return _plain(np.divide if a.dtype.is_float else np.floor_divide, a, b, activation)
    _require_divisor(b)
    return np.asarray(np.trunc(_plain(np.divide, a, b, activation)))


@operator("FLOOR_DIV", NONE, traits=Trait.ELEMENTWISE, spans={"b": lambda b: positive(b)}, litert=FLOAT | INT32)
def floor_div(a: Data, b: Data) -> Array:
    _require_divisor(b)
    return np.asarray(np.floor(_plain(np.divide, a, b, Activation.NONE)))


def _require_divisor(b: Value) -> None:
    require(b.data.all(), f'the divisor "{b.name}" holds 0, which LiteRT refuses')


def _plain(combine: np.ufunc, a: Value, b: Value, activation: Activation) -> Array:
    broadcast_shape(a, b)
    if not a.dtype.is_float:
        require(activation is Activation.NONE, f"activation is {activation.name}, expected NONE for {a.dtype}")
    return activation(combine(wide(a), wide(b)))


@operator("PRELU", FLOAT | QUANT8, traits=Trait.ELEMENTWISE | Trait.REPEATABLE)
def prelu(x: Data, alpha: Data, *, out: Tensor, arithmetic: Arithmetic) -> Array:
    broadcast_shape(x, alpha)
    if x.dtype.is_float:
        return np.where(x.data >= 0, x.data, wide(x) * wide(alpha))
    values, (positive, negative) = centred(x), prelu_multipliers(x.tensor, alpha.tensor, out, arithmetic)
    scaled = np.where(values >= 0, rescale(values, positive), rescale(values * centred(alpha), negative))
    return saturate(scaled + out.zero_point, out)


def prelu_multipliers(x: Tensor, alpha: Tensor, out: Tensor, arithmetic: Arithmetic) -> tuple[Multiplier, Multiplier]:
    """For inputs from 0 up, and for the products of the others with alpha."""
    return multiplier_of(x.scale, 1, out.scale, arithmetic), scale_ratio(x, alpha, out, arithmetic).multiplier


@operator("SELECT", NUMERIC, main=1, traits=Trait.ELEMENTWISE, litert=LITERT_TENSORS)
def select(
    condition: Annotated[Value, Slot(only(BOOL))], a: Data, b: Data, *, out: Tensor, arithmetic: Arithmetic
) -> Array:
    if arithmetic.is_litert:
        broadcast_shape(condition, Value.placeholder(a.tensor, broadcast_shape(a, b)))
    else:
        require_shape("first input", a, *condition.shape)
        require_shape("second input", b, *condition.shape)
    return np.where(condition.data, like_output(a, out, arithmetic), like_output(b, out, arithmetic))


def like_output(value: Value, out: Tensor, arithmetic: Arithmetic) -> Array:
    """An input of MAXIMUM, MINIMUM or SELECT in the output's quantization. LiteRT takes it as it is stored."""
    if value.dtype not in QUANT8 or arithmetic.is_litert:
        return value.data
    return saturate(round_away(dequantize(value).astype(np.float64) / out.scale + out.zero_point), out)


def comparable(value: Value, _: Tensor, arithmetic: Arithmetic) -> Array:
    """What stands for an input in a comparison. LiteRT keeps 8 fractional bits of its real value."""
    if value.dtype not in ACTIVATIONS:
        return value.data
    return rescale(centred(value) << 8, Multiplier.of(value.scale)) if arithmetic.is_litert else dequantize(value)


def _binary(
    name: str,
    types: Types,
    combine: np.ufunc,
    read: Callable[[Value, Tensor, Arithmetic], Array],
    output: Slot,
    **facts: Unpack[Facts],
) -> None:
    @operator(name, types, output, **Facts(traits=Trait.ELEMENTWISE) | facts)
    def evaluate(a: Data, b: Data, *, out: Tensor, arithmetic: Arithmetic) -> Array:
        broadcast_shape(a, b)
        return np.asarray(combine(read(a, out, arithmetic), read(b, out, arithmetic)))


def _comparison(name: str, combine: np.ufunc) -> None:
    _binary(name, NUMERIC | BOOL, combine, comparable, _TRUTH, litert=INT64)


_TRUTH = Slot(only(BOOL))
_binary("MAXIMUM", NUMERIC, np.maximum, like_output, Slot(), litert=SYMM16 | INT64)
_binary("MINIMUM", NUMERIC, np.minimum, like_output, Slot(), litert=SYMM16 | INT64)
_binary(
    "POW",
    FLOAT,
    np.power,
    lambda value, *_: wide(value),
    Slot(),
    spans={"a": lambda a: positive(a)},
    traits=Trait.ELEMENTWISE | Trait.STEPWISE,
)
_binary("LOGICAL_AND", BOOL, np.logical_and, comparable, _TRUTH)
_binary("LOGICAL_OR", BOOL, np.logical_or, comparable, _TRUTH)
_comparison("EQUAL", np.equal)
_comparison("NOT_EQUAL", np.not_equal)
_comparison("GREATER", np.greater)
_comparison("GREATER_EQUAL", np.greater_equal)
_comparison("LESS", np.less)
_comparison("LESS_EQUAL", np.less_equal)
