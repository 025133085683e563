"""Elementwise operations on two tensors."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

import numpy as np

from nnspec.kernels import fixed_point
from nnspec.kernels.fixed_point import Multiplier, Rounding
from nnspec.model.dtypes import TosaType
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi import quantization
from nnspec.operators.nnapi.arithmetic import SUM_SHIFT, SumScales, prelu_multipliers
from nnspec.operators.nnapi.quantization import Activation, every_value, requantizer, scale_ratio
from nnspec.operators.nnapi.types import QUANT8
from nnspec.translate.nnapi_to_tosa import storage
from nnspec.translate.nnapi_to_tosa.composites import activate, requantize, table, take
from nnspec.translate.nnapi_to_tosa.nodes import Node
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
    if a.dtype not in QUANT8:
        return activate(scope[a].binary(name, scope[b]), activation)
    scales = SumScales.of(a.tensor, b.tensor, out)
    first = _term(scope, a, scales.a)
    if name == "SUB" and scope.double_round and _sign_matters(b, scales.b):
        sums = first + scope.rescale(-_shifted(scope, b), scales.b, TosaType.INT32)
    else:
        sums = first.binary(name, _term(scope, b, scales.b))
    return requantize(scope, sums, requantizer(scales.out, out, activation), out, largest=255 << SUM_SHIFT)


def _sign_matters(x: Value, multiplier: Multiplier) -> bool:
    """Whether a value is rounded otherwise when it is negated first, as NNAPI's SUB does."""
    shifted = quantization.centred(every_value(x.tensor)) << SUM_SHIFT
    return bool((fixed_point.rescale(-shifted, multiplier) != -fixed_point.rescale(shifted, multiplier)).any())


def _term(scope: Scope, x: Value, multiplier: Multiplier) -> Node:
    """Shift left and rescale: in one RESCALE where that rounds all 256 values the same way, and otherwise in two."""
    values, zero_point = quantization.centred(every_value(x.tensor)), storage.zero_point(x)
    rounding = Rounding.DOUBLE if scope.double_round else Rounding.SINGLE
    merged = Multiplier(multiplier.value, multiplier.shift - SUM_SHIFT)
    wanted = fixed_point.rescale(values << SUM_SHIFT, multiplier, rounding)
    if np.array_equal(fixed_point.rescale(values, merged, Rounding.SINGLE), wanted):
        return storage.rescale(scope[x], merged, TosaType.INT32, zero_point)
    return scope.rescale(_shifted(scope, x), multiplier, TosaType.INT32)


def _shifted(scope: Scope, x: Value) -> Node:
    return storage.rescale(scope[x], Multiplier.of(2**SUM_SHIFT), TosaType.INT32, storage.zero_point(x))


@lowers("MUL")
def mul(scope: Scope, a: Value, b: Value, activation: Activation, out: Tensor) -> Node:
    if a.dtype not in QUANT8:
        return activate(scope[a] * scope[b], activation)
    finishing = requantizer(scale_ratio(a.tensor, b.tensor, out), out, activation)
    return requantize(scope, scope.centred(a) * scope.centred(b), finishing, out, largest=255 * 255)


@lowers("DIV")
def div(scope: Scope, a: Value, b: Value, activation: Activation) -> Node:
    if a.dtype.is_float:
        return activate(scope.real(a) / scope.real(b), activation)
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
    values, zero_point = scope.centred(x), storage.zero_point(out)
    positive, negative = prelu_multipliers(x.tensor, alpha.tensor, out)
    below = scope.rescale(values * scope.centred(alpha), negative, TosaType.INT8, output_zp=zero_point)
    if (x.scale, x.zero_point) == (out.scale, out.zero_point):
        return scope[x].where(values >= 0, below)
    return scope.rescale(scope[x], positive, TosaType.INT8, storage.zero_point(x), zero_point).where(values >= 0, below)


@lowers("MAXIMUM", "MINIMUM")
def extreme(scope: Scope, name: str, a: Value, b: Value, out: Tensor) -> Node:
    if a.dtype not in QUANT8:
        return scope[a].binary(name, scope[b])
    return storage.widened(_like_output(scope, a, out)).binary(name, storage.widened(_like_output(scope, b, out)))


@lowers("SELECT")
def select(scope: Scope, condition: Value, a: Value, b: Value, out: Tensor) -> Node:
    return _like_output(scope, a, out).where(scope[condition], _like_output(scope, b, out))


def _like_output(scope: Scope, x: Value, out: Tensor) -> Node:
    return table(scope[x], quantization.requantize(every_value(x.tensor), out), out) if x.dtype in QUANT8 else scope[x]


@lowers("LOGICAL_AND", "LOGICAL_OR")
def logical(scope: Scope, name: str, a: Value, b: Value) -> Node:
    return scope[a].binary(name, scope[b])


@lowers(*_COMPARISONS)
def compare(scope: Scope, name: str, a: Value, b: Value) -> Node:
    if a.dtype.is_float:
        return _COMPARISONS[name](scope[a], scope[b])
    if a.dtype not in QUANT8:
        return _COMPARISONS[name](storage.widened(scope[a]), storage.widened(scope[b]))
    if a.scale == b.scale:
        return _COMPARISONS[name](scope.centred(a), scope.centred(b))
    # Compare each value's rank among all that the two tensors can hold.
    reals = [quantization.dequantize(every_value(x.tensor)) for x in (a, b)]
    ranks = np.unique(np.concatenate(reals), return_inverse=True)[1].reshape(2, 256)
    left, right = (
        take(scope[x].constant(own, TosaType.INT32), 0, storage.widened(scope[x], less=-128))
        for x, own in zip((a, b), ranks, strict=True)
    )
    return _COMPARISONS[name](left, right)
