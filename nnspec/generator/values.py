"""The values of a generated tensor, in patterns that each suit some operators."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from nnspec.model.dtypes import Array, Shape

Pattern: TypeAlias = Callable[[np.random.Generator, Shape, int], Array]
"""Draws shares: numbers from 0 up to 1. Its last argument is how many of them the operator reads for one result."""


def _even(random: np.random.Generator, shape: Shape, terms: int) -> Array:
    """Evenly spread values in a random order. 256 or more of them hold every 8-bit value."""
    size = math.prod(shape)
    parts = min(size, 256)
    return random.permutation((np.arange(size) % parts + random.random(size)) / parts).reshape(shape)


def _extremes(random: np.random.Generator, shape: Shape, terms: int) -> Array:
    return np.clip(random.random(shape) * 3 - 1, 0, np.nextafter(1, 0))


def _levels(random: np.random.Generator, shape: Shape, terms: int) -> Array:
    """Values whose rows and channels each have a level of their own, which no average evens out."""
    levels = [
        random.random(size).reshape(-1, *[1] * axis) for axis, size in enumerate(reversed(shape)) if 1 < size <= 5
    ]
    level = random.random() if not levels else sum(levels, np.zeros(())) % 1
    return np.asarray(0.75 * level + 0.25 * random.random(shape))


def _rare_highs(random: np.random.Generator, shape: Shape, terms: int) -> Array:
    """Mostly low values, so that the greatest of `terms` of them is as likely to be low as high."""
    return np.asarray(random.random(shape) ** max(terms, 2))


def _rare_lows(random: np.random.Generator, shape: Shape, terms: int) -> Array:
    return np.asarray((1 - _rare_highs(random, shape, terms)) * np.nextafter(1, 0))


def _few(random: np.random.Generator, shape: Shape, terms: int) -> Array:
    return np.asarray(random.integers(1, 6, shape) / 6)


PATTERNS: dict[str, Pattern] = {
    "values all over the range": _even,
    "many extreme values": _extremes,
    "rows and channels at different levels": _levels,
    "rare high values": _rare_highs,
    "rare low values": _rare_lows,
    "few different values": _few,
}


def integers(shares: Array, low: int, high: int) -> Array:
    return np.asarray(low + np.floor(shares * (high - low + 1)), np.int64).clip(low, high)


def reals(shares: Array, low: float, high: float) -> Array:
    """Real numbers of four digits, which are easy to read, and already more than float16 holds."""
    return np.asarray(np.round(low + shares * (high - low), 3 - math.floor(math.log10(high - low))))


def without_ties(random: np.random.Generator, shape: Shape, axis: int, steps: int) -> Array:
    """Shares that fall into different `steps` along an axis. Where there are too few steps, only the middle repeats."""
    length = shape[axis]
    steps = min(steps, max(4 * length, 256))
    ladder = np.append(np.arange(steps) + 0.5, [steps / 2] * (length - steps)) / steps
    rows = np.broadcast_to(ladder, (math.prod(shape) // length, len(ladder)))
    others = np.delete(shape, axis)
    return np.moveaxis(random.permuted(rows, axis=1)[:, :length].reshape(*others, length), -1, axis)
