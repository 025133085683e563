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

from nnspec.kernels.error_bounds import FLOAT32_SLACK, capped, finite, ulp
from nnspec.model.dtypes import Array, DType, TosaType
from nnspec.model.graph import Operation, Value
from nnspec.operators.calling import Rule, call
from nnspec.operators.registry import Trait
from nnspec.operators.tosa.declaration import OPERATORS
from nnspec.operators.tosa.rules import real


def error_bound(operation: Operation, operands: Sequence[Value], result: Value) -> Array | None:
    """The bound for each element of one result, or None where it must be exact."""
    declaration = OPERATORS[operation.operator]
    if declaration.error is None or not result.dtype.is_float:
        return None
    terms, recompute = declaration.terms(operation, operands), partial(recomputed, operation, operands, result)
    context = {"result": real(result), "dtype": result.dtype, "terms": terms, "recompute": recompute}
    bound = call(declaration.error, declaration.bind(operation, operands) | context)
    return None if bound is None else np.broadcast_to(finite(bound), result.shape)


def plain_sum_bound(operation: Operation, operands: Sequence[Value], result: Value) -> Array | None:
    """The bound of a sum that is added up term by term in its result's type. Any other result counts as exact."""
    if Trait.ACCUMULATES not in OPERATORS[operation.operator].traits:
        return None
    plain = replace(operation, attributes={**operation.attributes, "acc_type": result.dtype, "local_bound": True})
    bound = error_bound(plain, operands, result)
    return bound / FLOAT32_SLACK if bound is not None and result.dtype is TosaType.FP32 else bound


def recomputed(operation: Operation, operands: Sequence[Value], result: Value, /, **values: Array) -> Array:
    """The operation's result before its last rounding, for other values of some operands."""
    declaration = OPERATORS[operation.operator]
    arguments = declaration.bind(operation, operands)
    others = {name: Value(arguments[name].tensor, data) for name, data in values.items()}
    output = replace(result.tensor, dtype=TosaType.FP32)
    return np.asarray(call(declaration.compute, arguments | others | {"output": output}), np.float64)


def ulps(count: float) -> Rule:
    return lambda result, dtype: capped(count * ulp(result, dtype), result, dtype)


def exp_factor(x: Array, dtype: DType) -> Array:
    """The epsilons that the specification grants `exp(x)`."""
    return np.asarray((3 if dtype is TosaType.FP32 else 1) + 2 * np.abs(x))


def term_norms(recompute: Rule, **factors: Value) -> Array:
    """The root of the sum of the squares of each result's terms, which are products of these operands."""
    values = {name: finite(real(value)) for name, value in factors.items()}
    peaks = {name: np.abs(data).max() or 1.0 for name, data in values.items()}  # so that the squares fit FP32
    squares = recompute(**{name: np.square(data / peaks[name]) for name, data in values.items()})
    return np.asarray(np.sqrt(squares) * math.prod(peaks.values()))
