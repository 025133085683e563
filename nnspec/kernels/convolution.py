"""Convolution over any number of spatial axes. Images are `[batch, *spatial, channels]`."""

from __future__ import annotations

import itertools
import math
import string
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from nnspec.kernels.matmul import Weights, centred, is_integer, spend_on_products
from nnspec.kernels.window import Pads, Window, packed, tiles
from nnspec.model import limits, work
from nnspec.model.dtypes import Array, Shape

# Products in one tile: enough rows for BLAS to be at its best, and few enough to stay in the cache.
_MATRIX_TILE = 1 << 18
_CHANNEL_TILE = 1 << 20


class Filter:
    """A convolution's weights, from values `[output channels, *size, input channels of a group]`."""

    def __init__(self, values: Array, zero_point: int = 0, groups: int = 1) -> None:
        self.channels, self.size, self.groups = values.shape[0], values.shape[1:-1], groups
        self._by_group = values.reshape(groups, self.channels // groups, math.prod(values.shape[1:]))
        self.weights = Weights(self._by_group.swapaxes(1, 2), zero_point)

    @property
    def by_tap(self) -> Array:
        """The values as `[*size, input channels of a group, groups, output channels of a group]`."""
        terms = np.ascontiguousarray(self._by_group.transpose(2, 0, 1))
        return terms.reshape(*self.size, -1, *terms.shape[1:])

    @classmethod
    def depthwise(cls, values: Array, zero_point: int, input_channels: int) -> Filter:
        """The filter for weights `[*size, input channels * multiplier]`."""
        return cls(values.transpose(-1, *range(values.ndim - 1))[..., np.newaxis], zero_point, input_channels)


class _Convolution(NamedTuple):
    """One convolution. Each method is a way to compute its sums, as tiles of `[positions, channels]` in order."""

    x: Array
    weights: Array
    """`[groups, terms, output channels of a group]`, centred, in the type to multiply in."""
    window: Window
    zero_point: int
    grid: Shape
    """The result's batch size and spatial sizes."""

    def pointwise(self) -> Iterator[Array]:
        """Each position is a row of a matrix product as it stands."""
        rows = self.window.pad(self.x, self.zero_point).reshape(-1, self.x.shape[-1])
        for tile in tiles((len(rows),), _MATRIX_TILE // max(self.weights.shape[1:])):
            yield self._centred(rows[tile]) @ self.weights[0]

    def grouped(self) -> Iterator[Array]:
        """A matrix product for each group, with the cells under each position copied into a row."""
        (groups, depth, columns), taps = self.weights.shape, math.prod(self.window.size)
        work.spend(math.prod(self.grid) * groups * depth * work.ELEMENT * (1 if groups == 1 else 3))
        cells = self.window.cells(self._centred(self.window.pad(self.x, self.zero_point)))
        if self.window.dilation[-1] == 1:  # the taps along the last axis lie side by side
            cells = cells.reshape(*cells.shape[:-2], self.window.size[-1] * self.x.shape[-1])
        for tile in tiles(self.grid, _MATRIX_TILE // max(groups * max(depth, columns), 1)):
            rows = packed(cells[tile])
            count = math.prod(rows.shape[: len(self.grid)])
            if groups == 1:
                yield rows.reshape(count, depth) @ self.weights[0]
            else:
                by_group = rows.reshape(count, taps, groups, depth // taps).transpose(2, 0, 1, 3)
                yield (by_group.reshape(groups, count, depth) @ self.weights).swapaxes(0, 1).reshape(count, -1)

    def channelwise(self) -> Iterator[Array]:
        """Each channel alone. The channels are joined with the last spatial axis, to give numpy long rows."""
        size, rank, taps = self.window.size, len(self.window.size), string.ascii_uppercase[: len(self.window.size)]
        has_gaps = self.window.stride[-1] > 1  # then the rows are copied, which is cheapest while they are bytes
        parts = list(tiles(self.grid, (_MATRIX_TILE if has_gaps else _CHANNEL_TILE) // self.weights.size))
        width = len(range(self.grid[-1])[parts[0][-1]])
        row_start = 8 * work.ELEMENT // (width * len(self.weights))
        work.spend(math.prod(self.grid) * self.weights.size * (work.ELEMENT // 4 + row_start))
        factors = self.weights.T.reshape(*size, 1, -1).repeat(width, axis=-2).reshape(*size, -1)
        padded = self.window.pad(self.x, self.zero_point)
        cells = self.window.cells(padded if has_gaps else self._centred(padded))
        for tile in parts:
            rows = cells[tile].transpose(*range(rank), *range(rank + 1, 2 * rank + 1), rank, 2 * rank + 1)
            rows = self._centred(packed(rows)) if has_gaps else rows
            rows = rows.reshape(*rows.shape[:-2], -1)
            sums = np.einsum(f"...{taps}c,{taps}c->...c", rows, factors[..., : rows.shape[-1]])
            yield sums.reshape(-1, len(self.weights))

    def _centred(self, values: Array) -> Array:
        return centred(values, self.zero_point, self.weights.dtype)


def convolve(
    x: Array, kernel: Filter, window: Window, zero_point: int = 0, finish: Callable[[Array], Array] | None = None
) -> Array:
    """The sums of products at each position: int64 for integers, float64 for floats. Padding adds nothing.

    `finish` turns each tile of sums, which it may overwrite, into its part of the result while it is in the cache.
    Integer sums reach it exact, but possibly in a float type.
    """
    weights, grid = kernel.weights.matching(x, zero_point), (len(x), *window.output_shape(x.shape[1:-1]))
    shape, convolution = (*grid, kernel.channels), _Convolution(x, weights, window, zero_point, grid)
    finish = finish or (lambda sums: np.asarray(sums, np.int64 if is_integer(x) else np.float64))
    if 0 in shape:
        return finish(np.zeros(shape, weights.dtype))
    spend_on_products(math.prod(grid) * weights.size, weights.dtype)
    if x.shape[-1] == kernel.groups == kernel.channels:
        parts = convolution.channelwise()
    elif kernel.groups == 1 == max(window.size + window.stride) and x.shape[-1] > 0:
        parts = convolution.pointwise()
    else:
        parts = convolution.grouped()
    return _joined(map(finish, parts), math.prod(grid)).reshape(shape)


def _joined(parts: Iterator[Array], count: int) -> Array:
    """Like `np.concatenate` for `count` rows in all, but each part is let go before the next is made."""
    if len(first := next(parts)) == count:
        return first
    rows, filled = np.empty((count, first.shape[1]), first.dtype), 0
    for part in itertools.chain([first], parts):
        rows[filled : filled + len(part)] = part
        filled += len(part)
    return rows


def transposed_shape(spatial: Shape, size: Shape, stride: Shape, pads: Pads) -> Shape:
    axes = zip(spatial, size, stride, pads, strict=True)
    return tuple((length - 1) * step + taps + before + after for length, taps, step, (before, after) in axes)


def convolve_transposed(x: Array, kernel: Filter, stride: Shape, pads: Pads, zero_point: int = 0) -> Array:
    """Spread each cell over a window of the result. `pads` add to its edges, or trim them when negative."""
    spatial, depth = x.shape[1:-1], x.shape[-1]
    shape = (len(x), *transposed_shape(spatial, kernel.size, stride, pads), kernel.channels)
    limits.check("tensor_elements", math.prod(shape), f"the output of shape {list(shape)}")
    weights = kernel.weights.matching(x, zero_point).reshape(*kernel.size, depth, kernel.channels)
    cells = math.prod(x.shape[:-1])
    work.spend(math.prod(kernel.size) * (10 * work.NUMPY_CALL + cells * (depth + 2 * kernel.channels) * work.ELEMENT))
    spend_on_products(cells * weights.size, weights.dtype)
    values = centred(x, zero_point, weights.dtype)
    sums = np.zeros(shape, weights.dtype)
    for tap in np.ndindex(kernel.size):
        axes = zip(spatial, shape[1:-1], stride, tap, pads, strict=True)
        spans = [_span(length, limit, step, at + before) for length, limit, step, at, (before, _) in axes]
        sources, targets = zip(*spans, strict=True)
        sums[:, *targets] += values[:, *sources] @ weights[tap]
    return np.asarray(sums, np.int64 if is_integer(x) else np.float64)


def _span(length: int, limit: int, step: int, offset: int) -> tuple[slice, slice]:
    """The cells `i` below `length` for which `i * step + offset` is in `range(limit)`, and those places."""
    first = max(0, -(offset // step))
    stop = max(first, min(length, -((offset - limit) // step)))
    return slice(first, stop), slice(first * step + offset, stop * step + offset, step)
