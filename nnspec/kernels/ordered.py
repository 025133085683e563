"""Float32 sums taken term by term, in the order of LiteRT's reference kernels, so that every bit is theirs."""

import math

import numpy as np

from nnspec.kernels.window import Window, tiles
from nnspec.model import work
from nnspec.model.dtypes import Array

_TILE = 1 << 16  # sums; they stay in the cache for all their terms
_FEW = 1 << 8  # with fewer sums than this, a call of numpy for each term costs more than the products


def dot(left: Array, right: Array) -> Array:
    """`left @ right`."""
    total = np.zeros((*left.shape[:-1], right.shape[-1]), np.float32)
    _add_products(total, np.moveaxis(left, -1, 0)[..., np.newaxis], np.moveaxis(right, -2, 0)[..., np.newaxis, :])
    return total


def convolve(x: Array, weights: Array, window: Window) -> Array:
    """A convolution with weights `[*size, input channels of a group, groups, output channels of a group]`."""
    cells, (depth, groups, columns) = window.cells(window.pad(x, 0)), weights.shape[-3:]
    grid = cells.shape[: x.ndim - 1]
    sums = np.zeros((*grid, groups, columns), np.float32)
    inside = None
    if window.is_padded and not np.isfinite(weights).all():  # LiteRT skips the padding, where 0 would give NaN
        inside = window.cells(window.pad(np.ones((*x.shape[:-1], 1), bool), False))
    work.spend(math.prod(window.size) * (1 + sums.size // _TILE) * 8 * work.NUMPY_CALL)
    for tile in tiles(grid, _TILE // (groups * columns)):
        total = sums[tile]
        for tap in np.ndindex(window.size):
            values = cells[*tile, *tap].reshape(*total.shape[:-1], depth, 1)
            before = None if inside is None else total.copy()
            _add_products(total, values.transpose(-2, *range(total.ndim - 1), -1), weights[tap])
            if inside is not None and before is not None:
                np.copyto(total, before, where=~inside[*tile, *tap, np.newaxis])
    return sums.reshape(*grid, groups * columns)


def _add_products(total: Array, left: Array, right: Array) -> None:
    """Add `left[0] * right[0]` to `total`, then `left[1] * right[1]`, and so on."""
    if total.size >= _FEW or len(left) < 8 or not total.size:
        row_start = 4 * work.ELEMENT // max(total.shape[-1], 1)
        work.spend(len(left) * (2 * work.NUMPY_CALL + total.size * (work.ELEMENT // 2 + row_start)))
        for first, second in zip(left, right, strict=True):
            total += first * second
        return
    work.spend(len(left) * total.size * 4 * work.ELEMENT)
    right = right.reshape(len(right), *[1] * (left.ndim - right.ndim), *right.shape[1:])
    for part in tiles((len(left),), _TILE // total.size):
        total[...] = np.add.accumulate(np.concatenate([total[np.newaxis], left[part] * right[part]]))[-1]


def window_sums(x: Array, window: Window) -> Array:
    return convolve(x, np.ones((*window.size, 1, x.shape[-1], 1), np.float32), window)


def sums(x: Array, axes: tuple[int, ...]) -> Array:
    """The flat sums over axes that are in ascending order."""
    rows = np.moveaxis(x, axes, range(-len(axes), 0)).reshape(-1, math.prod(x.shape[axis] for axis in axes))
    return np.asarray(np.add.accumulate(rows, 1)[:, -1])
