"""Float32 sums taken term by term, in the order of LiteRT's reference kernels, so that every bit is theirs."""

import math

import numpy as np

from nnspec.kernels.window import Window, tiles
from nnspec.model.dtypes import Array

_TILE = 1 << 16  # sums; they stay in the cache for all their terms


def dot(left: Array, right: Array) -> Array:
    """`left @ right`."""
    total = np.zeros((*left.shape[:-1], right.shape[-1]), np.float32)
    for at in range(left.shape[-1]):
        total += left[..., at, np.newaxis] * right[..., at, np.newaxis, :]
    return total


def convolve(x: Array, weights: Array, window: Window) -> Array:
    """`weights` are `[*size, input channels of a group, groups, output channels of a group]`."""
    cells, (depth, groups, columns) = window.cells(window.pad(x, 0)), weights.shape[-3:]
    grid = cells.shape[: x.ndim - 1]
    sums = np.zeros((*grid, groups, columns), np.float32)
    for tile in tiles(grid, _TILE // (groups * columns)):
        total = sums[tile]
        for tap in np.ndindex(window.size):
            values = cells[*tile, *tap].reshape(*total.shape[:-1], depth)
            for channel in range(depth):
                total += values[..., channel, np.newaxis] * weights[*tap, channel]
    return sums.reshape(*grid, groups * columns)


def window_sums(x: Array, window: Window) -> Array:
    return convolve(x, np.ones((*window.size, 1, x.shape[-1], 1), np.float32), window)


def sums(x: Array, axes: tuple[int, ...]) -> Array:
    """Flat, over axes that are in ascending order."""
    rows = np.moveaxis(x, axes, range(-len(axes), 0)).reshape(-1, math.prod(x.shape[axis] for axis in axes))
    return np.asarray(np.add.accumulate(rows, 1)[:, -1])
