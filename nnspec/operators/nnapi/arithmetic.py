"""Elementwise operators on two tensors, which broadcast."""

from collections.abc import Callable
from typing import Annotated, NamedTuple, Unpack

import numpy as np

from nnspec.kernels.fixed_point import Multiplier, rescale
from nnspec.kernels.requantize import Requantizer, ScaleRatio
from nnspec.model.dtypes import Array
from nnspec.model.errors import InvalidError, require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.accumulation import Accumulation, Addend, Addends, Product, Rescaling
from nnspec.operators.nnapi.declaration import Facts, operator
from nnspec.operators.nnapi.operands import Data, MaybeEmpty4, Slot
from nnspec.operators.nnapi.quantization import (
    OVERFLOW,
    Activation,
    Fused,
    centred,
    dequantize,
    positive,
    requantize,
    requantizer,
    saturate,
    scale_ratio,
    wide,
)
from nnspec.operators.nnapi.shapes import (
    broadcast_shape,
    require_shape,
)
from nnspec.operators.nnapi.types import BOOL, FLOAT, INT32, NUMERIC, QUANT8, UINT8, Types, only
from nnspec.operators.registry import Trait

SUM_SHIFT = 20
"""The bits of precision that ADD and SUB give their inputs before they bring them to one scale."""


class SumScales(NamedTuple):
    """ADD and SUB rescale each shifted input to twice the larger of their scales, and the sum to the output."""

    a: Multiplier
    b: Multiplier
    out: ScaleRatio

    @classmethod
    def of(cls, a: Tensor, b: Tensor, out: Tensor) -> "SumScales":
        common = 2 * max(a.scale, b.scale)
        if out.scale <= (least := common / 2**SUM_SHIFT):
            raise InvalidError(f'output "{out.name}" has scale {out.scale:.9g}, expected more than {least:.9g}')
        ratio = ScaleRatio(common / 2, 2.0, out.scale * 2**SUM_SHIFT)
        return cls(Multiplier.of(a.scale / common), Multiplier.of(b.scale / common), ratio)

    def addends(self, a: Value, b: Value, subtract: bool) -> Addends:
        """SUB negates `b` before it is rounded, which decides the way that its ties go."""
        second = Addend(b, SUM_SHIFT, self.b, "before" if subtract else "")
        return Addends(Addend(a, SUM_SHIFT, self.a), second, 2 * max(a.scale, b.scale))


_INT32_CAME_LATER = {"V1_3": lambda a: a.dtype in INT32}


def _sum(name: str, combine: np.ufunc, **facts: Unpack[Facts]) -> None:
    @operator(name, NUMERIC, **Facts(traits=Trait.ELEMENTWISE, quirks=[OVERFLOW]) | facts)
    def evaluate(a: MaybeEmpty4, b: MaybeEmpty4, activation: Fused, *, out: Tensor) -> Array | Accumulation:
        if a.dtype not in QUANT8:
            return _plain(combine, a, b, activation)
        broadcast_shape(a, b)

        def prepare() -> tuple[SumScales, Requantizer]:
            scales = SumScales.of(a.tensor, b.tensor, out)
            return scales, requantizer(scales.out, out, activation)

        scales, finishing = b.derived((name, a.tensor, activation, out), prepare)
        terms = scales.addends(a, b, subtract=name == "SUB")
        return Rescaling(
            lambda finish: finish(terms.first.of(a.data) + terms.second.of(b.data)), finishing, terms=terms
        )


_sum("ADD", np.add, since="V1_0", later=_INT32_CAME_LATER)
_sum("SUB", np.subtract, since="V1_1", later={"V1_2": lambda a: a.dtype in UINT8, **_INT32_CAME_LATER})


@operator("MUL", NUMERIC, traits=Trait.ELEMENTWISE, since="V1_0", later=_INT32_CAME_LATER, quirks=[OVERFLOW])
def mul(a: MaybeEmpty4, b: MaybeEmpty4, activation: Fused, *, out: Tensor) -> Array | Accumulation:
    if a.dtype not in QUANT8:
        return _plain(np.multiply, a, b, activation)
    broadcast_shape(a, b)
    ratio = scale_ratio(a.tensor, b.tensor, out)
    if ratio.value >= 1:
        expected = f"more than the product of the inputs' scales, {a.scale * b.scale:.9g}"
        raise InvalidError(f'output "{out.name}" has scale {out.scale:.9g}, expected {expected}')
    finishing = requantizer(ratio, out, activation)
    return Rescaling(lambda finish: finish(centred(a) * centred(b)), finishing, terms=Product(a, b))


@operator(
    "DIV",
    FLOAT | INT32,
    traits=Trait.ELEMENTWISE,
    spans={"b": lambda b: positive(b)},
    since="V1_1",
    later=_INT32_CAME_LATER,
    quirks=[OVERFLOW],
)
def div(a: MaybeEmpty4, b: MaybeEmpty4, activation: Fused) -> Array:
    # numpy and NNAPI both give 0 for an integer divided by 0.
    return _plain(np.divide if a.dtype.is_float else np.floor_divide, a, b, activation)


def _plain(combine: np.ufunc, a: Value, b: Value, activation: Activation) -> Array:
    broadcast_shape(a, b)
    if not a.dtype.is_float:
        require(activation is Activation.NONE, f"activation is {activation.name}, expected NONE for {a.dtype}")
    return activation(combine(wide(a), wide(b)))


@operator("PRELU", FLOAT | QUANT8, traits=Trait.ELEMENTWISE)
def prelu(x: Data, alpha: Data, *, out: Tensor) -> Array:
    broadcast_shape(x, alpha)
    if x.dtype.is_float:
        return np.where(x.data >= 0, x.data, wide(x) * wide(alpha))
    values, (positive, negative) = centred(x), prelu_multipliers(x.tensor, alpha.tensor, out)
    scaled = np.where(values >= 0, rescale(values, positive), rescale(values * centred(alpha), negative))
    return saturate(scaled + out.zero_point, out)


def prelu_multipliers(x: Tensor, alpha: Tensor, out: Tensor) -> tuple[Multiplier, Multiplier]:
    """For inputs from 0 up, and for the products of the others with alpha."""
    return Multiplier.of(np.float32(x.scale) / np.float32(out.scale)), scale_ratio(x, alpha, out).multiplier


@operator("SELECT", NUMERIC, main=1, traits=Trait.ELEMENTWISE)
def select(condition: Annotated[Value, Slot(only(BOOL))], a: Data, b: Data, *, out: Tensor) -> Array:
    require_shape("first input", a, *condition.shape)
    require_shape("second input", b, *condition.shape)
    return np.where(condition.data, requantize(a, out), requantize(b, out))


def _comparable(value: Value, _: Tensor) -> Array:
    return dequantize(value) if value.dtype in QUANT8 else value.data


def _binary(
    name: str,
    types: Types,
    combine: np.ufunc,
    read: Callable[[Value, Tensor], Array],
    output: Slot,
    **facts: Unpack[Facts],
) -> None:
    @operator(name, types, output, **Facts(traits=Trait.ELEMENTWISE) | facts)
    def evaluate(a: Data, b: Data, *, out: Tensor) -> Array:
        broadcast_shape(a, b)
        return np.asarray(combine(read(a, out), read(b, out)))


_TRUTH = Slot(only(BOOL))

_binary("MAXIMUM", NUMERIC, np.maximum, requantize, Slot())
_binary("MINIMUM", NUMERIC, np.minimum, requantize, Slot())
_binary("POW", FLOAT, np.power, lambda value, _: wide(value), Slot(), spans={"a": lambda a: positive(a)})
_binary("LOGICAL_AND", BOOL, np.logical_and, _comparable, _TRUTH)
_binary("LOGICAL_OR", BOOL, np.logical_or, _comparable, _TRUTH)
_binary("EQUAL", NUMERIC | BOOL, np.equal, _comparable, _TRUTH)
_binary("NOT_EQUAL", NUMERIC | BOOL, np.not_equal, _comparable, _TRUTH)
_binary("GREATER", NUMERIC | BOOL, np.greater, _comparable, _TRUTH)
_binary("GREATER_EQUAL", NUMERIC | BOOL, np.greater_equal, _comparable, _TRUTH)
_binary("LESS", NUMERIC | BOOL, np.less, _comparable, _TRUTH)
_binary("LESS_EQUAL", NUMERIC | BOOL, np.less_equal, _comparable, _TRUTH)
