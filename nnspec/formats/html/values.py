"""A tensor's values as a table, with a heat map of where they differ from what was expected."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nnspec.model.dtypes import Array

_WINDOW_ROWS = 8
_MOST_COLUMNS = 16
_MOST_BINS = 1024
_SHADES = 4


class Values(NamedTuple):
    name: str
    type: str
    actual: Array
    expected: Array | None = None
    wrong: Array | None = None
    """Beside `expected`: which values are out of tolerance."""


class Cell(NamedTuple):
    text: str
    heat: str
    """A class of the style sheet; empty where there is no difference."""
    expected: str = ""


class Table(NamedTuple):
    rows: list[tuple[list[int], list[Cell]]]
    """Each with the index of its first value. Of a large tensor, only those at the start or at the worst value."""
    shown: int
    differing: int
    wrong: int
    overview: list[Cell]
    """Of a large tensor with differences: all of it, in runs of values."""


def table(values: Values) -> Table:
    actual, shape = values.actual.ravel(), values.actual.shape
    expected = actual if values.expected is None else values.expected.ravel()
    levels = _levels(actual, expected, values.wrong)
    columns = _columns(
        shape, _MOST_COLUMNS if actual.dtype.kind in "biu" and actual.itemsize < 4 else _MOST_COLUMNS // 2
    )
    worst_row = int(levels.argmax()) // columns if actual.size else 0
    all_rows = -(-actual.size // columns)
    count = all_rows if all_rows <= 2 * _WINDOW_ROWS else _WINDOW_ROWS
    first_row = max(0, min(worst_row - count // 2, all_rows - count))
    shown = range(first_row * columns, min((first_row + count) * columns, actual.size))

    def cell(at: int) -> Cell:
        return Cell(_text(actual[at]), _heat(levels[at]), _text(expected[at]) if levels[at] else "")

    rows = [
        (_index(shown[at], shape), list(map(cell, shown[at : at + columns]))) for at in range(0, len(shown), columns)
    ]
    overview = _overview(levels, shape) if len(shown) < actual.size and levels.any() else []
    return Table(rows, len(shown), int(np.count_nonzero(levels)), int(np.count_nonzero(levels > 1)), overview)


def _levels(actual: Array, expected: Array, wrong: Array | None) -> Array:
    """0 for equal, 1 for within tolerance, and from 2 up by the size of the error."""
    if wrong is None:
        return np.zeros(actual.size, np.uint8)
    wrong = wrong.ravel()
    with np.errstate(all="ignore"):
        levels: Array = ((actual != expected) & ((actual == actual) | (expected == expected))).astype(np.uint8)
        distance = np.abs(actual[wrong].astype(np.float64) - expected[wrong].astype(np.float64))
        share = np.nan_to_num(distance / distance[np.isfinite(distance)].max(initial=0), nan=1, posinf=1)
    levels[wrong] = 2 + np.floor(share * (_SHADES - 1))
    return levels


def _heat(level: int) -> str:
    return f"heat{level}" if level else ""


def _columns(shape: tuple[int, ...], most: int) -> int:
    """Rows follow the tensor's own, where those are of a readable length."""
    columns = 1
    for size in reversed(shape):
        if columns * size > most:
            return columns if columns >= 4 else most
        columns *= max(size, 1)
        if columns >= 6:
            break
    return columns


def _overview(levels: Array, shape: tuple[int, ...]) -> list[Cell]:
    starts = np.arange(0, levels.size, -(-levels.size // _MOST_BINS))
    worst = np.maximum.reduceat(levels, starts)
    return [Cell(str(_index(start, shape)), _heat(level)) for start, level in zip(starts, worst, strict=True)]


def _index(position: int, shape: tuple[int, ...]) -> list[int]:
    return [int(coordinate) for coordinate in np.unravel_index(position, shape)]


def _text(value: np.generic) -> str:
    return f"{value:.9g}" if value.dtype == np.float64 else str(value)
