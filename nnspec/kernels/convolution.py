"""Convolution over any number of spatial axes. Images are `[batch, *spatial, channels]`."""

from __future__ import annotations

import itertools
import math
import string
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property

import numpy as np

from nnspec.kernels.matmul import Weights, centred, is_integer
from nnspec.kernels.window import Pads, Tile, Window, packed, tiles
from nnspec.model import limits
from nnspec.model.dtypes import Array, Shape

# Products in one tile: enough rows for BLAS to be at its best, and few enough to stay in the cache.
_MATRIX_TILE = 1 << 18
_CHANNEL_TILE = 1 << 20

# glibc hands freed memory back to the system, and faults it in again for the next tile, until it has once freed a
# larger block: see M_MMAP_THRESHOLD in mallopt(3). This one is never touched.
np.empty(_CHANNEL_TILE, np.float32)


class Filter:
    """Weights `[output channels, *size, input channels of a group]`. Keep it, as with `Value.derived`, to use again."""

    def __init__(self, values: Array, zero_point: int = 0, groups: int = 1) -> None:
        self.channels, self.size, self.groups = values.shape[0], values.shape[1:-1], groups
        by_group = values.reshape(groups, self.channels // groups, math.prod(values.shape[1:]))
        self.weights = Weights(by_group.swapaxes(1, 2), zero_point)
        self._by_group = by_group
        self._last: tuple[Hashable, _Sliding] | None = None

    def sliding(self, x: Array, window: Window, zero_point: int) -> _Sliding:
        last, key = self._last, (x.shape, x.dtype, window, zero_point)
        if not last or last[0] != key:
            is_pointwise = self.groups == 1 == max(window.size + window.stride) and x.shape[-1] > 0
            is_channelwise = x.shape[-1] == self.groups == self.channels
            way = _Channelwise if is_channelwise else _Pointwise if is_pointwise else _Grouped
            last = self._last = key, way(self, x, window, zero_point)
        return last[1]

    @cached_property
    def by_tap(self) -> Array:
        """`[*size, input channels of a group, groups, output channels of a group]`."""
        terms = np.ascontiguousarray(np.moveaxis(self._by_group, -1, 0))
        return terms.reshape(*self.size, -1, *terms.shape[1:])

    @classmethod
    def depthwise(cls, values: Array, zero_point: int, input_channels: int) -> Filter:
        """From weights `[*size, input channels * multiplier]`."""
        return cls(np.moveaxis(values, -1, 0)[..., np.newaxis], zero_point, input_channels)


class _Sliding(ABC):
    """A filter's way over images of one shape and type. For a small layer, finding it costs as much as the sums."""

    def __init__(self, kernel: Filter, x: Array, window: Window, zero_point: int) -> None:
        self.window, self.zero_point, self.weights = window, zero_point, kernel.weights.matching(x, zero_point)
        self.shape = (len(x), *window.output_shape(x.shape[1:-1]), kernel.channels)

    @cached_property
    def tiles(self) -> list[Tile]:
        groups, depth, columns = self.weights.shape
        return list(tiles(self.shape[:-1], _MATRIX_TILE // max(groups * max(depth, columns), 1)))

    @abstractmethod
    def cells(self, x: Array) -> Array:
        """What the sums are made of, with the batch and the positions as its first axes."""

    @abstractmethod
    def sums(self, cells: Array) -> Array:
        """`[positions, channels]`, for a tile of the cells."""

    def centred(self, values: Array) -> Array:
        return centred(values, self.zero_point, self.weights.dtype)


class _Pointwise(_Sliding):
    """Each position is a row of a matrix product as it stands."""

    def cells(self, x: Array) -> Array:
        return self.window.pad(x, self.zero_point)

    def sums(self, cells: Array) -> Array:
        return np.asarray(self.centred(cells).reshape(-1, cells.shape[-1]) @ self.weights[0])


class _Grouped(_Sliding):
    """A matrix product for each group, with a row for each position."""

    def cells(self, x: Array) -> Array:
        cells = self.window.cells(self.centred(self.window.pad(x, self.zero_point)))
        if self.window.dilation[-1] > 1:
            return cells
        return cells.reshape(*cells.shape[:-2], self.window.size[-1] * x.shape[-1])  # those taps lie side by side

    def sums(self, cells: Array) -> Array:
        (groups, depth, _), count = self.weights.shape, math.prod(cells.shape[: len(self.shape) - 1])
        if groups == 1:
            return np.asarray(packed(cells).reshape(count, depth) @ self.weights[0])
        taps = math.prod(self.window.size)
        by_group = packed(cells).reshape(count, taps, groups, depth // taps).transpose(2, 0, 1, 3)
        return np.asarray(by_group.reshape(groups, count, depth) @ self.weights).swapaxes(0, 1).reshape(count, -1)


class _Channelwise(_Sliding):
    """Each channel alone. The channels are joined with the last spatial axis, to give numpy long rows to work along."""

    def __init__(self, kernel: Filter, x: Array, window: Window, zero_point: int) -> None:
        super().__init__(kernel, x, window, zero_point)
        rank, taps = len(window.size), string.ascii_uppercase[: len(window.size)]
        self._order = *range(rank), *range(rank + 1, 2 * rank + 1), rank, 2 * rank + 1
        self._formula = f"...{taps}c,{taps}c->...c"
        self._has_gaps = window.stride[-1] > 1  # then the rows are copied, which is cheapest while they are bytes

    @cached_property
    def tiles(self) -> list[Tile]:
        return list(tiles(self.shape[:-1], (_MATRIX_TILE if self._has_gaps else _CHANNEL_TILE) // self.weights.size))

    @cached_property
    def _factors(self) -> Array:
        """`[*size, the longest row]`."""
        width, size = len(range(self.shape[-2])[self.tiles[0][-1]]), self.window.size
        return self.weights.T.reshape(*size, 1, -1).repeat(width, axis=-2).reshape(*size, -1)

    def cells(self, x: Array) -> Array:
        padded = self.window.pad(x, self.zero_point)
        return self.window.cells(padded if self._has_gaps else self.centred(padded))

    def sums(self, cells: Array) -> Array:
        rows = cells.transpose(self._order)
        rows = self.centred(packed(rows)) if self._has_gaps else rows
        rows = rows.reshape(*rows.shape[:-2], -1)
        sums: Array = np.einsum(self._formula, rows, self._factors[..., : rows.shape[-1]])
        return sums.reshape(-1, self.shape[-1])


def convolve(
    x: Array, kernel: Filter, window: Window, zero_point: int = 0, finish: Callable[[Array], Array] | None = None
) -> Array:
    """The sums of products at each position: int64 for integers, float64 for floats. Padding adds nothing.

    `finish` turns each tile of sums, which it may overwrite, into its part of the result while it is in the cache.
    Integer sums reach it exact, but possibly in a float type.
    """
    sliding = kernel.sliding(x, window, zero_point)
    finish = finish or (lambda sums: np.asarray(sums, np.int64 if is_integer(x) else np.float64))
    if 0 in sliding.shape:
        return finish(np.zeros(sliding.shape, sliding.weights.dtype))
    cells = sliding.cells(x)
    if len(sliding.tiles) == 1:
        return finish(sliding.sums(cells)).reshape(sliding.shape)
    return _joined((finish(sliding.sums(cells[tile])) for tile in sliding.tiles), sliding.shape)


def _joined(parts: Iterator[Array], shape: Shape) -> Array:
    """Like `np.concatenate`, but each part is let go before the next is made."""
    first = next(parts)
    rows, filled = np.empty((math.prod(shape[:-1]), shape[-1]), first.dtype), 0
    for part in itertools.chain([first], parts):
        rows[filled : filled + len(part)] = part
        filled += len(part)
    return rows.reshape(shape)


def transposed_shape(spatial: Shape, size: Shape, stride: Shape, pads: Pads) -> Shape:
    axes = zip(spatial, size, stride, pads, strict=True)
    return tuple((length - 1) * step + taps + before + after for length, taps, step, (before, after) in axes)


def convolve_transposed(x: Array, kernel: Filter, stride: Shape, pads: Pads, zero_point: int = 0) -> Array:
    """Spread each cell over a window of the result. `pads` add to its edges, or trim them when negative."""
    spatial, depth = x.shape[1:-1], x.shape[-1]
    shape = (len(x), *transposed_shape(spatial, kernel.size, stride, pads), kernel.channels)
    limits.check("tensor_elements", math.prod(shape), f"the output of shape {list(shape)}")
    weights = kernel.weights.matching(x, zero_point).reshape(*kernel.size, depth, kernel.channels)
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
