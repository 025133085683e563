"""Reductions over the cells of a window that lie inside the image, which is `[batch, *spatial, channels]`."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from nnspec.kernels.matmul import is_integer
from nnspec.kernels.window import Window
from nnspec.model import work
from nnspec.model.dtypes import Array, Shape


def window_sums(x: Array, window: Window) -> Array:
    """The sum under the window at each position: int64 for integers, float64 for floats."""
    if is_integer(x) and window.size == x.shape[1:-1] == window.extent and not window.is_padded:
        return np.asarray(x.sum(tuple(range(1, x.ndim - 1)), np.int64, keepdims=True))
    return reduce_windows(np.add, x.astype(np.int64 if is_integer(x) else np.float64), window, 0)


def window_counts(spatial: Shape, window: Window) -> Array:
    """The number of cells inside the image at each position of an undilated window, shaped to divide the sums by."""
    positions = window.output_shape(spatial)
    if not window.is_padded:
        return np.full((1, *positions, 1), math.prod(window.size), np.int64)
    counts = np.ones(1, np.int64)
    for axis, length in enumerate(spatial):
        starts = np.arange(positions[axis]) * window.stride[axis] - window.pads[axis][0]
        inside = np.minimum(starts + window.size[axis], length) - np.maximum(starts, 0)
        counts = counts[..., np.newaxis] * np.maximum(inside, 0)
    return counts[..., np.newaxis]


def window_maxima(x: Array, window: Window, ignore_nan: bool = False) -> Array:
    """The maximum at each position. With `ignore_nan`, only a window that holds nothing else gives NaN."""
    if is_integer(x):
        return reduce_windows(np.maximum, x, window, np.iinfo(x.dtype).min)
    maximum, fill = (np.fmax, np.nan) if ignore_nan else (np.maximum, -np.inf)
    return reduce_windows(maximum, x.astype(np.float32), window, fill).astype(x.dtype)


def reduce_windows(function: np.ufunc, x: Array, window: Window, fill: Any) -> Array:
    """Reduce each window one axis at a time, so that the work grows with the sum of its sides."""
    taps = tuple(range(x.ndim - 1, 2 * x.ndim - 3))
    for line in window.by_axis:
        cells = line.cells(line.pad(x, fill))
        work.spend(cells.size * 4 * work.ELEMENT)
        x = function.reduce(cells, axis=taps)
    return x
