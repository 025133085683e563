"""The geometry that convolution and pooling share. Images are `[batch, *spatial, channels]`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from nnspec.model import limits
from nnspec.model.dtypes import Array, Shape

Pads = tuple[tuple[int, int], ...]
"""The cells added before and after each axis."""
Tile = tuple[slice, ...]


class Window(NamedTuple):
    """Each field has an entry for each spatial axis."""

    size: Shape
    stride: Shape
    dilation: Shape
    pads: Pads

    @property
    def extent(self) -> Shape:
        return tuple((size - 1) * dilation + 1 for size, dilation in zip(self.size, self.dilation, strict=True))

    def padded_shape(self, spatial: Sequence[int]) -> Shape:
        return tuple(before + size + after for size, (before, after) in zip(spatial, self.pads, strict=True))

    def output_shape(self, spatial: Sequence[int]) -> Shape:
        """The number of positions along each axis; less than 1 where the window does not fit."""
        return self._positions(self.padded_shape(spatial))

    def _positions(self, padded: Sequence[int]) -> Shape:
        axes = zip(padded, self.extent, self.stride, strict=True)
        return tuple((size - extent) // stride + 1 for size, extent, stride in axes)

    def pad(self, x: Array, fill: Any) -> Array:
        if not any(map(any, self.pads)):
            return x
        shape = (x.shape[0], *self.padded_shape(x.shape[1:-1]), x.shape[-1])
        limits.check("tensor_elements", math.prod(shape), f"the padded input of shape {list(shape)}")
        padded = np.full(shape, fill, x.dtype)
        inside = (slice(before, before + size) for size, (before, _) in zip(x.shape[1:-1], self.pads, strict=True))
        padded[:, *inside] = x
        return padded

    def cells(self, padded: Array) -> Array:
        """A view `[batch, *positions, *size, channels]` of what the window covers at each position."""
        batch, *spatial, channels = padded.shape
        steps = padded.strides[1:-1]
        moves = (step * stride for step, stride in zip(steps, self.stride, strict=True))
        taps = (step * dilation for step, dilation in zip(steps, self.dilation, strict=True))
        strides = (padded.strides[0], *moves, *taps, padded.strides[-1])
        shape = (batch, *self._positions(spatial), *self.size, channels)
        return np.lib.stride_tricks.as_strided(padded, shape, strides, writeable=False)


def tiles(shape: Shape, capacity: int) -> Iterator[Tile]:
    """Cut a shape, in order, into blocks of at most `capacity` elements, or of one."""
    steps = []
    for size in reversed(shape):
        steps.append(max(1, min(size, capacity)))
        capacity //= max(size, 1)
    axes = zip(shape, reversed(steps), strict=True)
    return itertools.product(*([slice(at, at + step) for at in range(0, size, step)] for size, step in axes))
