"""Softmax and the normalizations."""

from __future__ import annotations

import numpy as np

from nnspec.kernels import interpolation
from nnspec.kernels.fixed_functions import Q15, Q31
from nnspec.kernels.window import Window
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi.normalization import (
    L2_EPSILON,
    SOFTMAX_SUM_BITS,
    l2_scales_multiplier,
    neighbours,
    softmax_table,
)
from nnspec.operators.nnapi.shapes import resized
from nnspec.operators.nnapi.types import SYMM16
from nnspec.translate.nnapi_to_tosa import fixed, integers
from nnspec.translate.nnapi_to_tosa.composites import around, standardized, take
from nnspec.translate.nnapi_to_tosa.convolution import average
from nnspec.translate.nnapi_to_tosa.expressions import Node
from nnspec.translate.nnapi_to_tosa.scope import Scope, lowers

_NEGLIGIBLE_SHARE = 1 << 28
"""From this sum of exponentials up, every share rounds to 0."""


@lowers("SOFTMAX")
def softmax(scope: Scope, x: Value, beta: float, axis: int, out: Tensor) -> Node:
    if x.dtype.is_float:
        powers = _logits(scope.real(x), beta, axis).apply("EXP")
        return powers / powers.sum(axis)
    values = integers.widened(scope[x])
    powers = take(values.constant(softmax_table(x.tensor, beta)), 0, values.reduce("REDUCE_MAX", axis) - values)
    if x.dtype in SYMM16:
        return _shares_in_16_bits(powers, axis)
    sums = _capped_sum(fixed.shift_rounding_up(powers, SOFTMAX_SUM_BITS), axis)
    headroom = sums.apply("CLZ")
    shares = fixed.multiply(fixed.one_over_twice(sums << (headroom - 1)), powers)
    if out.dtype in SYMM16:
        return fixed.shift_rounding_up(shares, 27 - headroom).minimum(0xFFFF) - (1 << 15)
    return integers.narrowed(fixed.shift_rounding_up(shares >> 3, 32 - headroom), plus=-128)


def _shares_in_16_bits(powers: Node, axis: int) -> Node:
    headroom = (sums := powers.sum(axis)).apply("CLZ")
    fraction = (fixed.shift_rounding_up(sums << (headroom - 1), 14) - (1 << 16)).minimum(0xFFFF)
    inverses = interpolation.between(interpolation.softmax_tables()[1], np.arange(-(1 << 15), 1 << 15))
    return fixed.shift_rounding_up(powers * take(powers.constant(inverses), 0, fraction), 31 - headroom).minimum(
        Q15.one
    )


def _logits(x: Node, beta: float, axis: int) -> Node:
    return (x - x.reduce("REDUCE_MAX", axis)) * beta


def _capped_sum(terms: Node, axis: int) -> Node:
    """The sum along an axis. One long enough to overflow is added up in runs, each capped where it stops mattering."""
    longest = Q31.one >> (31 - SOFTMAX_SUM_BITS)
    if terms.shape[axis] <= longest:
        return terms.sum(axis)
    rows = around(terms, axis)
    while (length := rows.shape[1]) > 1:
        outer, inner, run = rows.shape[0], rows.shape[2], min(longest, length)
        runs = rows.pad([(0, 0), (0, -length % run), (0, 0)]).reshape(outer, -1, run, inner)
        rows, longest = runs.sum(2).minimum(_NEGLIGIBLE_SHARE).reshape(outer, -1, inner), Q31.one // _NEGLIGIBLE_SHARE
    return rows.reshape(*resized(terms.shape, axis, 1))


@lowers("LOG_SOFTMAX")
def log_softmax(scope: Scope, x: Value, beta: float, axis: int) -> Node:
    logits = _logits(scope.real(x), beta, axis)
    return logits - logits.apply("EXP").sum(axis).apply("LOG")


@lowers("L2_NORMALIZATION")
def l2_normalization(scope: Scope, x: Value, axis: int, out: Tensor) -> Node:
    values = scope.real(x) if x.dtype.is_float else scope.centred(x)
    squares = (values * values).sum(axis)
    if x.dtype.is_float:
        return values * squares.maximum(L2_EPSILON**2).apply("RSQRT")
    inverse = fixed.inverse_sqrt(squares)
    if l2_scales_multiplier(x, axis):
        scaled = inverse._replace(shift=(inverse.shift - 7).maximum(0)).scale(values << (7 - inverse.shift).maximum(0))
    else:
        scaled = inverse.scale(values << 7)
    return integers.narrowed(scaled, plus=integers.zero_point(out))


@lowers("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(
    scope: Scope, x: Value, radius: int, bias: float, alpha: float, beta: float, axis: int
) -> Node:
    values, reach = scope.real(x), neighbours(radius, x.shape[axis], scope.arithmetic)
    width, rows = sum(reach) + 1, around(values * values, axis).pad([(0, 0), reach, (0, 0)])
    means = average(rows.reshape(*rows.shape, 1), Window((width, 1), (1, 1), (1, 1), ((0, 0), (0, 0))))
    return values * (means.reshape(*x.shape) * (alpha * width) + bias).binary("POW", -beta)


@lowers("INSTANCE_NORMALIZATION")
def instance_normalization(scope: Scope, x: Value, gamma: float, beta: float, epsilon: float, nchw: bool) -> Node:
    return standardized(scope.real(x), (2, 3) if nchw else (1, 2), epsilon) * gamma + beta
