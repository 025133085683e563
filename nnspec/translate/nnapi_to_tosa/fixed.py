"""Fixed-point arithmetic on int32 nodes. It takes the steps of `kernels.fixed_functions`, bit for bit."""

from __future__ import annotations

import math
from typing import NamedTuple

from nnspec.kernels.fixed_functions import Q31
from nnspec.translate.nnapi_to_tosa.expressions import Node


def multiply(a: Node, b: Node | int) -> Node:
    return a.times(b, shift=31)


def shift_rounding_up(x: Node, shift: Node | int) -> Node:
    return x.binary("ARITHMETIC_RIGHT_SHIFT", shift, round=True)


def shift_rounding_away(x: Node, shift: Node | int) -> Node:
    """One less makes a negative tie round down, unless nothing is shifted out."""
    return shift_rounding_up(x + (x >> 31) * (shift.minimum(1) if isinstance(shift, Node) else min(shift, 1)), shift)


def one_over_twice(half: Node) -> Node:
    """For 1/2 <= half < 1, by three steps of Newton's method."""
    estimate = multiply(half, Q31.constant(-32 / 17, 2)) + Q31.constant(48 / 17, 2)
    for _ in range(3):
        error = Q31.constant(1, 2) - multiply(half, estimate)
        estimate = estimate + (multiply(estimate, error) << 2)
    return estimate + estimate.minimum(Q31.one - estimate)  # doubled, up to the greatest value


class Factor(NamedTuple):
    """A scale that the graph computes: a multiplier with 31 fractional bits, and a right shift."""

    multiplier: Node
    shift: Node

    def scale(self, x: Node) -> Node:
        return shift_rounding_away(multiply(x, self.multiplier), self.shift)


def inverse_sqrt(x: Node) -> Factor:
    """0 counts as 1."""
    pairs = (4 - x.maximum(2).apply("CLZ")) >> 1
    normalized = (x.maximum(2) << (pairs * -2).maximum(0)) >> (pairs * 2).maximum(0)
    half = shift_rounding_up(normalized >> 1, 1)
    estimate = (Q31.constant(1.5, 6) - multiply(half, Q31.constant(1, 3))) << 3  # Newton's first step, from 1
    for _ in range(4):
        cube = multiply(multiply(estimate, estimate), estimate) << 6
        estimate = (multiply(estimate, Q31.constant(1.5, 3)) - multiply(half, cube)) << 3
    multiplier = multiply(estimate, Q31.constant(math.sqrt(0.5))) << (-11 - pairs).maximum(0)
    return Factor(multiplier.where(x > 1, Q31.one), (pairs + 11).maximum(0))
