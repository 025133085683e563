"""Softmax and the normalizations. The integer ones take the steps of `kernels.fixed_functions`, bit for bit."""

from __future__ import annotations

import math

from nnspec.kernels.fixed_functions import Q31
from nnspec.kernels.window import Window
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi.normalization import L2_EPSILON, SOFTMAX_SUM_BITS, softmax_table
from nnspec.translate.nnapi_to_tosa import storage
from nnspec.translate.nnapi_to_tosa.composites import around, take
from nnspec.translate.nnapi_to_tosa.convolution import average
from nnspec.translate.nnapi_to_tosa.nodes import Node, Term
from nnspec.translate.nnapi_to_tosa.scope import Scope, lowers

_NEGLIGIBLE_SHARE = 1 << 28
"""From this sum of exponentials up, every share rounds to 0."""


@lowers("SOFTMAX")
def softmax(scope: Scope, x: Value, beta: float, axis: int, out: Tensor) -> Node:
    if x.dtype.is_float:
        powers = _logits(scope.real(x), beta, axis).apply("EXP")
        return powers / powers.sum(axis)
    values = storage.widened(scope[x])
    powers = take(values.constant(softmax_table(x.tensor, beta)), 0, values.reduce("REDUCE_MAX", axis) - values)
    sums = _capped_sum(_rounded_shift(powers, SOFTMAX_SUM_BITS), axis)
    headroom = sums.apply("CLZ")
    shares = _one_over_twice(sums << (headroom - 1)).times(powers, shift=31)
    return storage.narrowed(_rounded_shift(shares >> 3, 32 - headroom), plus=storage.zero_point(out))


def _logits(x: Node, beta: float, axis: int) -> Node:
    return (x - x.reduce("REDUCE_MAX", axis)) * beta


def _capped_sum(terms: Node, axis: int) -> Node:
    """The sum along an axis. One long enough to overflow is added up in runs, each capped where it stops mattering."""
    longest = Q31.one >> 31 - SOFTMAX_SUM_BITS
    if terms.shape[axis] <= longest:
        return terms.sum(axis)
    rows = around(terms, axis)
    while (length := rows.shape[1]) > 1:
        outer, inner, run = rows.shape[0], rows.shape[2], min(longest, length)
        runs = rows.pad([(0, 0), (0, -length % run), (0, 0)]).reshape(outer, -1, run, inner)
        rows, longest = runs.sum(2).minimum(_NEGLIGIBLE_SHARE).reshape(outer, -1, inner), Q31.one // _NEGLIGIBLE_SHARE
    return rows.reshape(*(1 if at == axis % terms.rank else size for at, size in enumerate(terms.shape)))


def _one_over_twice(half: Node) -> Node:
    """For 1/2 <= half < 1, by three steps of Newton's method."""
    estimate = half.times(Q31.constant(-32 / 17, 2), shift=31) + Q31.constant(48 / 17, 2)
    for _ in range(3):
        error = Q31.constant(1, 2) - half.times(estimate, shift=31)
        estimate = estimate + (estimate.times(error, shift=31) << 2)
    return estimate + estimate.minimum(Q31.one - estimate)  # doubled, up to the greatest value


def _rounded_shift(x: Node, shift: Term) -> Node:
    """With ties upward."""
    return x.binary("ARITHMETIC_RIGHT_SHIFT", shift, round=True)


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
    multiplier, shift = _inverse_sqrt(squares)
    product = (values << 7).times(multiplier, shift=31)
    away_from_zero = product + (product >> 31) * shift.minimum(1)
    return storage.narrowed(_rounded_shift(away_from_zero, shift), plus=storage.zero_point(out))


def _inverse_sqrt(x: Node) -> tuple[Node, Node]:
    """A multiplier with 31 fractional bits, and a right shift."""
    pairs = (4 - x.maximum(2).apply("CLZ")) >> 1
    normalized = (x.maximum(2) << (pairs * -2).maximum(0)) >> (pairs * 2).maximum(0)
    half = _rounded_shift(normalized >> 1, 1)
    # The first of Newton's five steps starts from 1.
    estimate = (Q31.constant(1.5, 6) - half.times(Q31.constant(1, 3), shift=31)) << 3
    for _ in range(4):
        cube = estimate.times(estimate, shift=31).times(estimate, shift=31) << 6
        estimate = (estimate.times(Q31.constant(1.5, 3), shift=31) - half.times(cube, shift=31)) << 3
    multiplier = estimate.times(Q31.constant(math.sqrt(0.5)), shift=31) << (-11 - pairs).maximum(0)
    return multiplier.where(x > 1, Q31.one), (pairs + 11).maximum(0)


@lowers("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(
    scope: Scope, x: Value, radius: int, bias: float, alpha: float, beta: float, axis: int
) -> Node:
    values, radius = scope.real(x), min(radius, x.shape[axis] - 1)
    width, rows = 2 * radius + 1, around(values * values, axis).pad([(0, 0), (radius, radius), (0, 0)])
    means = average(rows.reshape(*rows.shape, 1), Window((width, 1), (1, 1), (1, 1), ((0, 0), (0, 0))))
    return values * (means.reshape(*x.shape) * (alpha * width) + bias).binary("POW", -beta)


@lowers("INSTANCE_NORMALIZATION")
def instance_normalization(scope: Scope, x: Value, gamma: float, beta: float, epsilon: float, nchw: bool) -> Node:
    values, axes = scope.real(x), (2, 3) if nchw else (1, 2)
    count = math.prod(x.shape[axis] for axis in axes)
    centred = values - values.sum(*axes) / count
    variance = (centred * centred).sum(*axes) / count
    return centred * ((variance + epsilon).apply("RSQRT") * gamma) + beta
