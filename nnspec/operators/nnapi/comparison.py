"""Elementwise operators that compare two tensors, or choose between them."""

import math
from collections.abc import Callable
from typing import Annotated, TypeAlias, Unpack

import numpy as np

from nnspec.kernels.fixed_point import Multiplier, rescale
from nnspec.kernels.floats import round_away
from nnspec.model.arithmetic import Arithmetic
from nnspec.model.dtypes import Array, Shape
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi.declaration import Facts, operator
from nnspec.operators.nnapi.operands import Data, Slot
from nnspec.operators.nnapi.quantization import centred, dequantize, saturate
from nnspec.operators.nnapi.shapes import broadcast_shape, require_shape
from nnspec.operators.nnapi.types import (
    ACTIVATIONS,
    BOOL,
    INT64,
    LITERT_TENSORS,
    NONE,
    NUMERIC,
    QUANT8,
    SYMM16,
    Types,
    only,
)
from nnspec.operators.registry import Trait

_CHOICE = Facts(main=1, traits=Trait.ELEMENTWISE | Trait.UNSCALED | Trait.REPEATABLE, litert=LITERT_TENSORS)
Condition: TypeAlias = Annotated[Value, Slot(only(BOOL))]


def _chosen_shape(condition: Value, a: Value, b: Value, out: Tensor, litert: bool) -> Shape:
    """Where every tensor has one value, LiteRT keeps the shape that the model declares."""
    if litert and condition.size == a.size == b.size == out.size == 1:
        return out.shape
    return a.shape


@operator("SELECT", NUMERIC, **_CHOICE | Facts(shape=_chosen_shape))
def select(condition: Condition, a: Data, b: Data, *, out: Tensor, litert: bool, arithmetic: Arithmetic) -> Array:
    """In LiteRT, a condition may also be a scalar, or a vector that chooses along the first axis."""
    chosen = condition.data
    if litert and condition.rank <= 1 <= a.rank and condition.shape in ((), a.shape[:1]):
        chosen = np.broadcast_to(chosen.reshape(-1, *[1] * (a.rank - 1)), a.shape)
    if not (litert and chosen.size == a.size == b.size == 1):
        require_shape("first input", a, *chosen.shape)
        require_shape("second input", b, *chosen.shape)
    result = np.where(chosen, like_output(a, out, arithmetic), like_output(b, out, arithmetic))
    return result.reshape(_chosen_shape(condition, a, b, out, litert))


@operator("SELECT_V2", NONE, **_CHOICE)
def select_v2(condition: Condition, a: Data, b: Data, *, out: Tensor) -> Array:
    shape = broadcast_shape(condition, Value.placeholder(a.tensor, broadcast_shape(a, b)))
    return np.where(condition.data, a.data, b.data).reshape(out.shape if math.prod(shape) == out.size == 1 else shape)


def like_output(value: Value, out: Tensor, arithmetic: Arithmetic) -> Array:
    """An input of MAXIMUM, MINIMUM or SELECT in the output's quantization. LiteRT takes it as it is stored."""
    if value.dtype not in QUANT8 or arithmetic.is_litert:
        return value.data
    return saturate(round_away(dequantize(value).astype(np.float64) / out.scale + out.zero_point), out)


def as_compared(value: Value, _: Tensor, arithmetic: Arithmetic) -> Array:
    """What stands for an input in a comparison. LiteRT keeps 8 fractional bits of its real value."""
    if value.dtype not in ACTIVATIONS:
        return value.data
    return rescale(centred(value) << 8, Multiplier.of(value.scale)) if arithmetic.is_litert else dequantize(value)


def _binary(
    name: str,
    types: Types,
    combine: Callable[[Array, Array], Array],
    read: Callable[[Value, Tensor, Arithmetic], Array],
    output: Slot,
    **facts: Unpack[Facts],
) -> None:
    @operator(name, types, output, **Facts(traits=Trait.ELEMENTWISE) | facts)
    def evaluate(a: Data, b: Data, *, out: Tensor, arithmetic: Arithmetic) -> Array:
        broadcast_shape(a, b)
        return np.asarray(combine(read(a, out, arithmetic), read(b, out, arithmetic)))


def _in_order(value: Value, out: Tensor, arithmetic: Arithmetic) -> Array:
    """LiteRT orders int16 values as they are stored."""
    return value.data if value.dtype in SYMM16 else as_compared(value, out, arithmetic)


def _comparison(name: str, combine: np.ufunc) -> None:
    read = as_compared if name in ("EQUAL", "NOT_EQUAL") else _in_order
    _binary(name, NUMERIC | BOOL, combine, read, _TRUTH, litert=INT64 | SYMM16)


def _extreme(name: str, combine: np.ufunc) -> None:
    @operator(name, NUMERIC, traits=Trait.ELEMENTWISE | Trait.UNSCALED, litert=SYMM16 | INT64)
    def evaluate(a: Data, b: Data, *, out: Tensor, arithmetic: Arithmetic) -> Array:
        """LiteRT takes the second value where the first is NaN."""
        broadcast_shape(a, b)
        result = np.asarray(combine(like_output(a, out, arithmetic), like_output(b, out, arithmetic)))
        return np.where(np.isnan(a.data), b.data, result) if a.dtype.is_float and arithmetic.is_litert else result


_TRUTH = Slot(only(BOOL))
_extreme("MAXIMUM", np.maximum)
_extreme("MINIMUM", np.minimum)
_binary("LOGICAL_AND", BOOL, np.logical_and, as_compared, _TRUTH)
_binary("LOGICAL_OR", BOOL, np.logical_or, as_compared, _TRUTH)
_comparison("EQUAL", np.equal)
_comparison("NOT_EQUAL", np.not_equal)
_comparison("GREATER", np.greater)
_comparison("GREATER_EQUAL", np.greater_equal)
_comparison("LESS", np.less)
_comparison("LESS_EQUAL", np.less_equal)
