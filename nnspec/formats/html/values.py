"""A tensor's values as tables, with a heat map of where they differ from what was expected.

A tensor is seen as rows along its last long axis, and cut into blocks that fit the page. The page holds the blocks that
have differences, up to a number, or else the first.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from nnspec.model.dtypes import Array, Shape

_MOST_ROWS, _MOST_COLUMNS, _MOST_CELLS = 16, 16, 128
_MOST_BLOCKS = 64
_MOST_BINS = 1024
_NEAR, _WRONG, _WORST = 1, 2, 5


class Values(NamedTuple):
    name: str
    type: str
    actual: Array
    expected: Array | None = None
    wrong: Array | None = None
    """Beside `expected`: which values are out of tolerance."""
    is_ignored: bool = False


class Cell(NamedTuple):
    text: str
    heat: int = 0
    """0 for equal, 1 for within tolerance, and from 2 up by the size of the error. Only the worst have 5."""
    expected: str = ""


class ValueRow(NamedTuple):
    head: str
    position: int
    """The index of the row's first value in the flat tensor."""
    cells: list[Cell]


class ValueGrid(NamedTuple):
    heads: list[str]
    lines: list[ValueRow]


class Square(NamedTuple):
    """A run of a large tensor's values in its overview, with the worst of them."""

    position: int
    cell: Cell


class View(NamedTuple):
    """All that the page shows of a tensor. It is small whatever the tensor's size."""

    name: str
    type: str
    shape: list[int]
    size: int
    is_ignored: bool
    is_compared: bool
    range: tuple[str, str]
    blocks: list[ValueGrid]
    worst: int | None
    """The position of the worst value, if any differs."""
    differing: int
    wrong: int
    is_whole: bool
    """Whether one block holds it all."""
    reachable: int
    """How many of the wrong values the blocks hold."""
    overview: list[Square]
    """A map of where the differences lie. Only a large tensor has one."""


class _Grid(NamedTuple):
    shape: Shape
    axis: int
    """The axis that runs along a row."""
    length: int
    """The number of values in a row. A tensor with one long axis is wrapped into shorter rows."""
    rows: int
    """In a block."""
    columns: int

    @classmethod
    def of(cls, values: Array) -> _Grid:
        most = _MOST_COLUMNS if values.dtype.kind in "biu" and values.itemsize < 4 else _MOST_COLUMNS // 2
        shape = values.shape or (1,)
        axis = max((axis for axis, size in enumerate(shape) if size > 1), default=len(shape) - 1)
        length = min(shape[axis], most) if shape[axis] == values.size else shape[axis]
        columns = min(length, most)
        return cls(shape, axis, length, min(_MOST_ROWS, _MOST_CELLS // columns), columns)

    @property
    def is_wrapped(self) -> bool:
        return self.length < self.shape[self.axis]

    def corners(self, positions: Array) -> Array:
        """The first position of the block that holds each of these."""
        row, column = np.divmod(positions, self.length)
        return np.asarray((row - row % self.rows) * self.length + column - column % self.columns)

    def head(self, position: int) -> str:
        index = [str(at) for at in np.unravel_index(position, self.shape)]
        index[self.axis] = f"{index[self.axis]}+" if self.is_wrapped else ":"
        return f"[{', '.join(index)}]"


def view(values: Values) -> View:
    actual = values.actual.ravel()
    about = (
        values.name,
        values.type,
        list(values.actual.shape),
        actual.size,
        values.is_ignored,
        values.expected is not None,
    )
    if not actual.size:
        return View(*about, ("", ""), [], None, 0, 0, True, 0, [])
    expected, grid = actual if values.expected is None else values.expected.ravel(), _Grid.of(values.actual)
    heat = _heat(actual, expected, values.wrong)

    def cell(at: int) -> Cell:
        return Cell(_text(actual[at]), int(heat[at]), _text(expected[at]) if heat[at] else "")

    def block(corner: int) -> ValueGrid:
        column = corner % grid.length
        width = min(grid.columns, grid.length - column)
        starts = range(corner, min(corner + grid.rows * grid.length, actual.size), grid.length)
        lines = [ValueRow(grid.head(at), at, list(map(cell, range(at, min(at + width, actual.size))))) for at in starts]
        return ValueGrid([str(column + at) for at in range(width)], lines)

    blocks = list(map(block, _chosen(grid, heat)))
    is_whole = grid.length == grid.columns and actual.size <= grid.rows * grid.columns
    with np.errstate(invalid="ignore"):
        bounds = _text(actual.min()), _text(actual.max())
    return View(
        *about,
        range=bounds,
        blocks=blocks,
        worst=int(heat.argmax()) if heat.any() else None,
        differing=int(np.count_nonzero(heat)),
        wrong=int(np.count_nonzero(heat >= _WRONG)),
        is_whole=is_whole,
        reachable=sum(each.heat >= _WRONG for block in blocks for line in block.lines for each in line.cells),
        overview=[Square(at, cell(at)) for at in _worst_of_each_run(heat)] if heat.any() and not is_whole else [],
    )


def _heat(actual: Array, expected: Array, wrong: Array | None) -> Array:
    if wrong is None:
        return np.zeros(actual.size, np.uint8)
    wrong = wrong.ravel()
    with np.errstate(all="ignore"):
        heat: Array = ((actual != expected) & ((actual == actual) | (expected == expected))).astype(np.uint8)
        distance = np.abs(actual[wrong].astype(np.float64) - expected[wrong].astype(np.float64))
        distance[np.isnan(distance)] = math.inf
        shades = np.floor(np.nan_to_num(distance / distance.max(initial=0)) * (_WORST - _WRONG))
    heat[wrong] = np.where(distance == distance.max(initial=0), _WORST, np.minimum(_WRONG + shades, _WORST - 1))
    return heat


def _chosen(grid: _Grid, heat: Array) -> list[int]:
    """The corners of the blocks to show. Where there are too many, each stretch of the tensor gives its worst."""
    marked = np.flatnonzero(heat >= (_WRONG if heat.max() >= _WRONG else _NEAR))
    corners = np.unique(grid.corners(marked))
    if corners.size > _MOST_BLOCKS:
        worst = [part[heat[part].argmax()] for part in np.array_split(marked, _MOST_BLOCKS)]
        corners = np.unique(grid.corners(np.array(worst)))
    return corners.tolist() or [0]


def _worst_of_each_run(heat: Array) -> list[int]:
    length = -(-heat.size // _MOST_BINS)
    runs = np.pad(heat, (0, -heat.size % length)).reshape(-1, length)
    return [int(at) for at in runs.argmax(axis=1) + length * np.arange(len(runs))]


def _text(value: np.generic) -> str:
    return f"{value:.9g}" if value.dtype == np.float64 else str(value)
