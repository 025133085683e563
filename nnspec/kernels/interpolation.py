"""LiteRT's functions of 16-bit numbers, which it reads off a table along straight lines. Numbers are int64 arrays."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from nnspec.kernels.floats import round_away
from nnspec.model.dtypes import Array

_LEAST, _GREATEST = -(1 << 15), (1 << 15) - 1


def knots(function: Callable[[Array], Array], low: float, high: float, unit: float, kind: type) -> Array:
    """513 samples in steps of `1 / unit`, each moved by half of what its line misses the midpoint by."""
    step = kind(high - low) / 512
    places = kind(low) + np.arange(513, dtype=kind) * step
    values, middles = (function(at).astype(kind) * kind(unit) for at in (places[:-1], places[:-1] + step / 2))
    following = function(places[1:]).astype(kind) * kind(unit)
    samples = round_away(values)
    missed = round_away((following + samples.astype(kind)) / 2) - round_away(middles)
    last = round_away(function(np.array([high], kind)).astype(kind) * kind(unit))
    return (
        np.nan_to_num(np.append(samples - round_away(missed / 2), last), nan=_GREATEST)
        .clip(_LEAST, _GREATEST)
        .astype(np.int64)
    )


def between(table: Array, x: Array) -> Array:
    """The value of a table of `knots` at `x`."""
    base, following = table[256 + (x >> 7)], table[257 + (x >> 7)]
    return np.asarray(base + (((following - base) * (x & 127) + 64) >> 7))


@cache
def softmax_tables() -> tuple[Array, Array]:
    """exp(x) from -10 to 0, and 1 / (1 + x) from 0 to 1, both with 15 fractional bits."""
    steps = _GREATEST - _LEAST
    unit = (steps + 1) / (float(np.float32(2 / steps)) * steps)
    exp_span, reciprocal_span = (float(np.float32(span / steps)) * steps for span in (10, 1))
    return (
        knots(np.exp, -exp_span, 0, unit, np.float64),
        knots(lambda x: 1 / (1 + x), 0, reciprocal_span, unit, np.float64),
    )


def logistic(x: Array, scale: float) -> Array:
    steps = _in_table_steps(x, scale, (0,))
    upper = _sigmoid(np.abs(steps), 9, _GREATEST << 10)
    return np.asarray(np.where(steps >= 0, upper + (1 << 9), (1 << 25) - upper + (1 << 9) - 1) >> 10)


def tanh(x: Array, scale: float) -> Array:
    """tanh(x), computed as 2 * logistic(2 * x) - 1."""
    steps = _in_table_steps(x, scale, (0, 1))
    upper = _sigmoid(np.abs(steps), 8, 0xFFFF << 8) - (1 << 23)
    return np.asarray(np.where(steps >= 0, upper + (1 << 7), (1 << 7) - 1 - upper) >> 8)


def _in_table_steps(x: Array, scale: float, plain_shifts: tuple[int, ...]) -> Array:
    """`x * scale` in units of 1 / (3 * 4096). A few scales near a power of two count as that power."""
    exponent = math.log2(scale)
    if abs(exponent - round(exponent)) < 1e-3 and 12 + round(exponent) in plain_shifts:
        return np.asarray(x * (3 << (12 + round(exponent))))
    factor = scale * 3 * 4096
    shift = next((shift for shift in range(31) if factor * 2**shift > _GREATEST / 2), 31)
    return np.asarray((x * int(factor * 2**shift) + ((1 << shift) >> 1)) >> shift)


def _sigmoid(steps: Array, fraction_bits: int, beyond: int) -> Array:
    table, at = _sigmoid_knots(), np.minimum(steps >> fraction_bits, 254)
    line = (table[at] << fraction_bits) + (steps & ((1 << fraction_bits) - 1)) * (table[at + 1] - table[at])
    return np.where(steps >> fraction_bits >= 255, beyond, line)


@cache
def _sigmoid_knots() -> Array:
    """logistic(i / 24) with 16 fractional bits, raised by half of what each line sags. The last is the greatest."""
    start, middle, end = (65536 / (1 + np.exp(-(np.arange(255) + offset) / 24)) for offset in (0, 0.5, 1))
    return np.append(np.rint(start + (middle - (start + end) / 2) / 2), 0xFFFF).astype(np.int64)
