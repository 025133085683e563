"""How far one operation's float results may be from the exact ones: the parts that declarations make their rules of.

Beside the operator's own names, a rule may take `result` in float64, its `dtype`, the number of `terms` behind each
value, and `recompute`, which gives the operation's float64 result for other values of some operands.

A bound is the specification's where that is tight. Where it would let an error of a few percent pass, it is what
rounding errors really add up to.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from nnspec.model.dtypes import Array, DType, TosaType
from nnspec.model.graph import Operation, Value
from nnspec.operators.calling import Rule, call
from nnspec.operators.registry import Trait
from nnspec.operators.tosa.declaration import OPERATORS
from nnspec.operators.tosa.rules import real

_MOST = 2.0**-7
"""The share of its value that a function's result may be off, whatever the specification grants a narrow type."""
_DEVIATIONS = 3
_ROUNDING = 0.21
"""The root mean square of one rounding's relative error, in epsilons."""
_FP32_SLACK = 16
"""FP32 has room for products that are split into BF16 ones, for truncation, and for fast convolutions."""


def error_bound(operation: Operation, operands: Sequence[Value], result: Value) -> Array | None:
    """The bound for each element of one result, or None where it must be exact."""
    declaration = OPERATORS[operation.operator]
    if declaration.error is None or not result.dtype.is_float:
        return None
    terms, recompute = declaration.terms(operation, operands), partial(_recomputed, operation, operands, result)
    context = {"result": real(result), "dtype": result.dtype, "terms": terms, "recompute": recompute}
    bound = call(declaration.error, declaration.bind(operation, operands) | context)
    return None if bound is None else np.broadcast_to(finite(bound), result.shape)


def plain_sum_bound(operation: Operation, operands: Sequence[Value], result: Value) -> Array | None:
    """The bound of a sum that is added up term by term in its result's type. Any other result counts as exact."""
    if Trait.ACCUMULATES not in OPERATORS[operation.operator].traits:
        return None
    plain = replace(operation, attributes={**operation.attributes, "acc_type": result.dtype, "local_bound": True})
    bound = error_bound(plain, operands, result)
    return bound / _FP32_SLACK if bound is not None and result.dtype is TosaType.FP32 else bound


def origin(operation: Operation, operands: Sequence[Value], result: Value) -> Array:
    """What a bound is measured from. FP8's has no last rounding in it, so that is the value before it was rounded."""
    return real(result) if result.dtype.bits > 8 else _recomputed(operation, operands, result)


def _recomputed(operation: Operation, operands: Sequence[Value], result: Value, /, **values: Array) -> Array:
    declaration = OPERATORS[operation.operator]
    arguments = declaration.bind(operation, operands)
    others = {name: Value(arguments[name].tensor, data) for name, data in values.items()}
    output = replace(result.tensor, dtype=TosaType.FP32)
    return np.asarray(call(declaration.compute, arguments | others | {"output": output}), np.float64)


def smallest_normal(dtype: DType) -> float:
    return float(dtype.finfo.smallest_normal)


def epsilon(dtype: DType) -> float:
    return float(dtype.finfo.eps)


def finite(values: Array) -> Array:
    return np.asarray(np.nan_to_num(values, posinf=0, neginf=0))


def magnitude(values: Array, dtype: DType) -> Array:
    return np.asarray(np.maximum(np.abs(values), smallest_normal(dtype)))


def ulp(values: Array, dtype: DType) -> Array:
    """The unit in the last place of each value."""
    return np.asarray(np.ldexp(epsilon(dtype), np.frexp(magnitude(values, dtype))[1] - 1))


def rounding(values: Array, dtype: DType) -> Array:
    """The bound of a last rounding. One step of FP8 is past any allowance, so it must round to the nearest."""
    return ulp(values, dtype) / 2 if dtype.bits > 8 else np.zeros(values.shape)


def ulps(count: float) -> Rule:
    return lambda result, dtype: capped(count * ulp(result, dtype), result, dtype)


def relative(values: Array, dtype: DType, factor: Array | float, least: Array | float = 0) -> Array:
    """`factor` epsilons of each value, and no less than `least` epsilons."""
    return np.asarray(np.maximum(magnitude(values, dtype) * factor, least) * epsilon(dtype))


def capped(bound: Array, result: Array, dtype: DType) -> Array:
    """The specification's bound, but no more than a small share of each value or, near 0, of a typical one."""
    sizes = np.abs(finite(result))
    most = _MOST * np.maximum(sizes, np.median(sizes))
    return np.asarray(np.minimum(bound, np.maximum(most, rounding(result, dtype))))


def exp_factor(x: Array, dtype: DType) -> Array:
    """The epsilons that the specification grants `exp(x)`."""
    return np.asarray((3 if dtype is TosaType.FP32 else 1) + 2 * np.abs(x))


def accumulation(scale: Array, terms: int, accumulator: DType) -> Array:
    """The bound of `terms` roundings of values of about this size. They are independent, so they add as squares."""
    slack = _FP32_SLACK if accumulator is TosaType.FP32 else 1
    each = _ROUNDING * epsilon(accumulator) * magnitude(scale, accumulator)
    return np.asarray(_DEVIATIONS * slack * math.sqrt(terms) * each)


def term_norms(recompute: Rule, **factors: Value) -> Array:
    """The root of the sum of the squares of each result's terms, which are products of these operands."""
    values = {name: finite(real(value)) for name, value in factors.items()}
    peaks = {name: np.abs(data).max() or 1.0 for name, data in values.items()}  # so that the squares fit FP32
    squares = recompute(**{name: np.square(data / peaks[name]) for name, data in values.items()})
    return np.asarray(np.sqrt(squares) * math.prod(peaks.values()))


def summed(sums: Array, norms: Array, terms: int, accumulator: DType, dtype: DType) -> Array:
    """The bound of sums whose terms have these norms. A partial sum is about as large as the sum, or as the norm."""
    return np.asarray(accumulation(np.hypot(sums, norms), terms, accumulator) + rounding(sums, dtype))
