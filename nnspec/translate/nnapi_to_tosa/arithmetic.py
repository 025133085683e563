"""Elementwise operations on two tensors."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

import numpy as np

from nnspec.kernels import fixed_point
from nnspec.kernels.fixed_point import Multiplier
from nnspec.model.arithmetic import Rounding
from nnspec.model.dtypes import TosaType
from nnspec.model.errors import UnsupportedError
from nnspec.model.graph import Tensor, Value
from nnspec.operators.accumulation import Addend
from nnspec.operators.nnapi.arithmetic import SumScales, prelu_multipliers
from nnspec.operators.nnapi.comparison import as_compared, like_output
from nnspec.operators.nnapi.quantization import Activation, every_value, requantizer, scale_ratio
from nnspec.operators.nnapi.types import ACTIVATIONS, QUANT8
from nnspec.translate.nnapi_to_tosa import integers
from nnspec.translate.nnapi_to_tosa.composites import activate, requantize, table, take
from nnspec.translate.nnapi_to_tosa.expressions import Node
from nnspec.translate.nnapi_to_tosa.scope import Scope, lowers

_COMPARISONS: dict[str, Callable[[Node, Node], Node]] = {
    "EQUAL": Node.equals,
    "NOT_EQUAL": lambda a, b: ~a.equals(b),
    "GREATER": operator.gt,
    "GREATER_EQUAL": operator.ge,
    "LESS": operator.lt,
    "LESS_EQUAL": operator.le,
}


@lowers("ADD", "SUB")
def add(scope: Scope, name: str, a: Value, b: Value, activation: Activation, out: Tensor) -> Node:
    if a.dtype not in ACTIVATIONS:
        return activate(scope[a].binary(name, scope[b]), activation)
    scales = SumScales.of(a.tensor, b.tensor, out)
    first, second, _ = scales.addends(a, b, "")
    term = _term(scope, first)
    if name == "SUB" and scope.double_round and not scope.arithmetic.is_litert and _sign_matters(second):
        sums = term + scope.rescale(-_shifted(scope, second), scales.b, TosaType.INT32)
    else:
        sums = term.binary(name, _term(scope, second))
    return requantize(scope, sums, requantizer(scales.out, out, activation), out, largest=_widest(a) << scales.shift)


def _widest(x: Value) -> int:
    """The most that a value can be from its zero point."""
    return 255 if x.dtype in QUANT8 else (1 << 15) + abs(x.zero_point)


def _sign_matters(addend: Addend) -> bool:
    """Whether a value is rounded otherwise when it is negated first, as NNAPI's SUB does."""
    stored = every_value(addend.value.tensor).data
    return bool((addend._replace(negation="before").of(stored) != -addend.of(stored)).any())


def _term(scope: Scope, addend: Addend) -> Node:
    """Shift left and rescale: in one RESCALE where that rounds every value the same way, and otherwise in two."""
    x, shift, multiplier, _ = addend
    low, high = (bound - x.zero_point for bound in x.dtype.range)
    if not scope.double_round or _rounds_once(low, high, shift, *map(int, multiplier)):
        merged = Multiplier(multiplier.value, multiplier.shift - shift)
        return integers.rescale(scope[x], merged, TosaType.INT32, integers.zero_point(x))
    return scope.rescale(_shifted(scope, addend), multiplier, TosaType.INT32)


def _rounds_once(low: int, high: int, left: int, value: int, shift: int) -> bool:
    """Whether every value from `low` to `high`, shifted left, is rescaled alike by one rounding and by two."""
    if shift <= 31:
        return True
    shifted, multiplier = np.arange(low, high + 1) << left, Multiplier(np.array(value), np.array(shift))
    once, twice = (fixed_point.rescale(shifted, multiplier, way) for way in (Rounding.SINGLE, Rounding.DOUBLE))
    return np.array_equal(once, twice)


def _shifted(scope: Scope, addend: Addend) -> Node:
    x = addend.value
    if x.dtype not in QUANT8:  # RESCALE is undefined for so large a product
        return scope.centred(x) * (1 << addend.shift)
    return integers.rescale(scope[x], Multiplier.of(2**addend.shift), TosaType.INT32, integers.zero_point(x))


@lowers("SQUARED_DIFFERENCE")
def squared_difference(scope: Scope, a: Value, b: Value, out: Tensor) -> Node:
    if a.dtype not in QUANT8:
        return (difference := scope[a] - scope[b]) * difference
    scales = SumScales.of_squares(a.tensor, b.tensor, out)
    first, second, _ = scales.addends(a, b, "")
    difference = _term(scope, first) - _term(scope, second)
    return requantize(
        scope, difference * difference, requantizer(scales.out, out), out, largest=(255 << scales.shift) ** 2
    )


@lowers("MUL")
def mul(scope: Scope, a: Value, b: Value, activation: Activation, out: Tensor) -> Node:
    if a.dtype not in ACTIVATIONS:
        return activate(scope[a] * scope[b], activation)
    finishing = requantizer(scale_ratio(a.tensor, b.tensor, out, scope.arithmetic), out, activation)
    return requantize(scope, scope.centred(a) * scope.centred(b), finishing, out, largest=_widest(a) * _widest(b))


@lowers("DIV")
def div(scope: Scope, a: Value, b: Value, activation: Activation) -> Node:
    if a.scale and a.dtype.bits < 32:
        raise UnsupportedError("TOSA has no division of quantized values")
    if a.dtype.is_float:
        return activate(scope.real(a) / scope.real(b), activation)
    return scope[a].binary("INTDIV", scope[b]) if scope.arithmetic.is_litert else floor_div(scope, a, b)


@lowers("FLOOR_DIV")
def floor_div(scope: Scope, a: Value, b: Value) -> Node:
    if a.dtype.is_float:
        return (scope.real(a) / scope.real(b)).apply("FLOOR")
    # INTDIV cuts toward zero and has no result for a divisor of 0. NNAPI rounds down, and gives 0.
    dividend, defined = scope[a], ~scope[b].equals(0)
    divisor = scope[b].where(defined, 1)
    quotient = dividend.binary("INTDIV", divisor)
    remainder = dividend - quotient * divisor
    rounded_up = ~remainder.equals(0) & (remainder.binary("BITWISE_XOR", divisor) < 0)
    return (quotient - rounded_up.cast(TosaType.INT32)).where(defined, 0)


@lowers("POW")
def power(scope: Scope, a: Value, b: Value) -> Node:
    """TOSA's POW is defined for a positive base only."""
    base, exponent = scope[a], scope[b]
    nonzero = ~base.equals(0)
    of_zero = base.constant(0).where(exponent > 0, base.constant(math.inf).where(exponent < 0, 1))
    size = base.apply("ABS").where(nonzero, 1).binary("POW", exponent).where(nonzero, of_zero)
    of_negative = size.where(_is_whole(exponent * 0.5), (-size).where(_is_whole(exponent), math.nan))
    return of_negative.where(base < 0, size)


def _is_whole(x: Node) -> Node:
    return x.apply("FLOOR").equals(x)


@lowers("PRELU")
def prelu(scope: Scope, x: Value, alpha: Value, out: Tensor) -> Node:
    if x.dtype.is_float:
        return scope[x].where(scope[x] >= 0, scope[x] * scope[alpha])
    values, zero_point = scope.centred(x), integers.zero_point(out)
    positive, negative = prelu_multipliers(x.tensor, alpha.tensor, out, scope.arithmetic)
    below = scope.rescale(values * scope.centred(alpha), negative, scope[x].dtype, output_zp=zero_point)
    if (x.scale, x.zero_point) == (out.scale, out.zero_point):
        return scope[x].where(values >= 0, below)
    return scope.rescale(scope[x], positive, scope[x].dtype, integers.zero_point(x), zero_point).where(
        values >= 0, below
    )


@lowers("MAXIMUM", "MINIMUM")
def extreme(scope: Scope, name: str, a: Value, b: Value, out: Tensor) -> Node:
    if a.dtype not in ACTIVATIONS:
        return scope[a].binary(name, scope[b])
    return integers.widened(_like_output(scope, a, out)).binary(name, integers.widened(_like_output(scope, b, out)))


@lowers("SELECT")
def select(scope: Scope, condition: Value, a: Value, b: Value, out: Tensor) -> Node:
    return _like_output(scope, a, out).where(scope[condition], _like_output(scope, b, out))


def _like_output(scope: Scope, x: Value, out: Tensor) -> Node:
    return (
        table(scope[x], like_output(every_value(x.tensor), out, scope.arithmetic), out)
        if x.dtype in QUANT8
        else scope[x]
    )


@lowers("LOGICAL_AND", "LOGICAL_OR")
def logical(scope: Scope, name: str, a: Value, b: Value) -> Node:
    return scope[a].binary(name, scope[b])


@lowers(*_COMPARISONS)
def compare(scope: Scope, name: str, a: Value, b: Value) -> Node:
    if a.dtype.is_float:
        return _COMPARISONS[name](scope[a], scope[b])
    if a.dtype not in QUANT8:
        return _COMPARISONS[name](integers.widened(scope[a]), integers.widened(scope[b]))
    if a.scale == b.scale and not scope.arithmetic.is_litert:
        return _COMPARISONS[name](scope.centred(a), scope.centred(b))
    # Compare each value's rank among all that the two tensors can hold.
    reals = [as_compared(every_value(x.tensor), x.tensor, scope.arithmetic) for x in (a, b)]
    ranks = np.unique(np.concatenate(reals), return_inverse=True)[1].reshape(2, 256)
    left, right = (
        take(scope[x].constant(own, TosaType.INT32), 0, integers.widened(scope[x], less=-128))
        for x, own in zip((a, b), ranks, strict=True)
    )
    return _COMPARISONS[name](left, right)
