"""Convolution over any number of spatial axes. Images are `[batch, *spatial, channels]`."""

from __future__ import annotations

import itertools
import math
import string
from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np

from nnspec.kernels.matmul import Weights, centred, is_integer
from nnspec.kernels.window import Pads, Window, packed, tiles
from nnspec.model import limits
from nnspec.model.dtypes import Array, Shape

# Products in one tile: enough rows for BLAS to be at its best, and few enough to stay in the cache.
_MATRIX_TILE = 1 << 18
_CHANNEL_TILE = 1 << 20


class Filter:
    """Weights `[output channels, *size, input channels of a group]`. Keep it, as with `Value.derived`, to use again."""

    def __init__(self, values: Array, zero_point: int = 0, groups: int = 1) -> None:
        self.channels, self.size, self.groups = values.shape[0], values.shape[1:-1], groups
        by_group = values.reshape(groups, self.channels // groups, math.prod(values.shape[1:]))
        self.weights = Weights(by_group.swapaxes(1, 2), zero_point)
        self._by_group = by_group

    @cached_property
    def by_tap(self) -> Array:
        """`[*size, input channels of a group, groups, output channels of a group]`."""
        terms = np.ascontiguousarray(np.moveaxis(self._by_group, -1, 0))
        return terms.reshape(*self.size, -1, *terms.shape[1:])

    @classmethod
    def depthwise(cls, values: Array, zero_point: int, input_channels: int) -> Filter:
        """From weights `[*size, input channels * multiplier]`."""
        return cls(np.moveaxis(values, -1, 0)[..., np.newaxis], zero_point, input_channels)


def convolve(
    x: Array, kernel: Filter, window: Window, zero_point: int = 0, finish: Callable[[Array], Array] | None = None
) -> Array:
    """The sums of products at each position: int64 for integers, float64 for floats. Padding adds nothing.

    `finish` turns each tile of sums, which it may overwrite, into its part of the result while it is in the cache.
    Integer sums reach it exact, but possibly in a float type.
    """
    weights = kernel.weights.matching(x, zero_point)
    finish = finish or (lambda sums: np.asarray(sums, np.int64 if is_integer(x) else np.float64))
    shape = (len(x), *window.output_shape(x.shape[1:-1]), kernel.channels)
    if not math.prod(shape):
        return finish(np.zeros(shape, weights.dtype))
    tiled_sums = _channel_sums if x.shape[-1] == kernel.groups == kernel.channels else _group_sums
    parts = tiled_sums(window.pad(x, zero_point), zero_point, weights, window)
    return _joined((finish(sums.reshape(-1, kernel.channels)) for sums in parts), shape)


def _joined(parts: Iterator[Array], shape: Shape) -> Array:
    """Like `np.concatenate`, but each part is let go before the next is made."""
    first = next(parts)
    if first.size == math.prod(shape):
        return first.reshape(shape)
    rows, filled = np.empty((math.prod(shape[:-1]), shape[-1]), first.dtype), 0
    for part in itertools.chain([first], parts):
        rows[filled : filled + len(part)] = part
        filled += len(part)
    return rows.reshape(shape)


def _group_sums(padded: Array, zero_point: int, weights: Array, window: Window) -> Iterator[Array]:
    """A matrix product for each group, with a row for each position."""
    groups, depth, columns = weights.shape
    if groups == 1 == max(window.size + window.stride):  # each position is a row as it stands
        rows = padded.reshape(-1, depth)
        for tile in tiles(rows.shape[:1], _MATRIX_TILE // max(depth, columns)):
            yield centred(rows[tile], zero_point, weights.dtype) @ weights[0]
        return
    cells = window.cells(centred(padded, zero_point, weights.dtype))
    if window.dilation[-1] == 1:  # the taps of the last axis lie side by side
        cells = cells.reshape(*cells.shape[:-2], window.size[-1] * padded.shape[-1])
    for tile in tiles(cells.shape[: padded.ndim - 1], _MATRIX_TILE // max(groups * max(depth, columns), 1)):
        rows = packed(cells[tile])
        count = math.prod(rows.shape[: padded.ndim - 1])
        by_group = rows.reshape(count, math.prod(window.size), groups, padded.shape[-1] // groups).transpose(2, 0, 1, 3)
        yield (by_group.reshape(groups, count, depth) @ weights).swapaxes(0, 1)


def _channel_sums(padded: Array, zero_point: int, weights: Array, window: Window) -> Iterator[Array]:
    """Each channel alone. The channels are joined with the last spatial axis, to give numpy long rows to work along."""
    rank, channels = len(window.size), padded.shape[-1]
    has_gaps = window.stride[-1] > 1  # then the rows are copied, which is cheapest while the values are bytes
    cells = window.cells(padded if has_gaps else centred(padded, zero_point, weights.dtype))
    taps = string.ascii_uppercase[:rank]
    factors = own = np.ascontiguousarray(weights.T).reshape(*window.size, channels)
    order = *range(rank), *range(rank + 1, 2 * rank + 1), rank, 2 * rank + 1
    for tile in tiles(cells.shape[: rank + 1], (_MATRIX_TILE if has_gaps else _CHANNEL_TILE) // weights.size):
        rows = cells[tile].transpose(order)
        rows = centred(packed(rows), zero_point, weights.dtype) if has_gaps else rows
        rows = rows.reshape(*rows.shape[:-2], -1)
        if factors.shape[-1] != rows.shape[-1]:
            factors = own[..., np.newaxis, :].repeat(rows.shape[-1] // channels, axis=-2).reshape(*window.size, -1)
        yield np.einsum(f"...{taps}c,{taps}c->...c", rows, factors)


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
