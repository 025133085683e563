"""The geometry that convolution and pooling share. Images are `[batch, *spatial, channels]`."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from nnspec.model import limits
from nnspec.model.dtypes import Array, Shape

Pads = tuple[tuple[int, int], ...]
"""The cells added before and after each axis."""
Tile = tuple[slice, ...]

_remembering = lru_cache(maxsize=1024)  # for a small layer, the geometry costs as much as the sums


class Window(NamedTuple):
    """Each field has an entry for each spatial axis."""

    size: Shape
    stride: Shape
    dilation: Shape
    pads: Pads

    @property
    def is_padded(self) -> bool:
        return any(map(any, self.pads))

    @property
    @_remembering
    def extent(self) -> Shape:
        return tuple((size - 1) * dilation + 1 for size, dilation in zip(self.size, self.dilation, strict=True))

    @property
    @_remembering
    def by_axis(self) -> tuple[Window, ...]:
        """For each axis, the window that moves along that axis alone."""
        rank, still = len(self.size), (1, 1, 1, (0, 0))

        def along(axis: int) -> Any:
            return (
                tuple(own[at] if at == axis else rest for at in range(rank))
                for own, rest in zip(self, still, strict=True)
            )

        return tuple(Window(*along(axis)) for axis in range(rank))

    @_remembering
    def padded_shape(self, spatial: Shape) -> Shape:
        return tuple(before + size + after for size, (before, after) in zip(spatial, self.pads, strict=True))

    def output_shape(self, spatial: Sequence[int]) -> Shape:
        """The number of positions along each axis; less than 1 where the window does not fit."""
        return self._positions(self.padded_shape(tuple(spatial)))

    @_remembering
    def _positions(self, padded: Shape) -> Shape:
        axes = zip(padded, self.extent, self.stride, strict=True)
        return tuple((size - extent) // stride + 1 for size, extent, stride in axes)

    def pad(self, x: Array, fill: Any) -> Array:
        if not self.is_padded:
            return x
        shape, inside = self._padding(x.shape)
        if math.prod(shape) > limits.current().tensor_elements:
            raise limits.exceeded("tensor_elements", f"the padded input of shape {list(shape)}")
        padded = np.empty(shape, x.dtype)
        padded.fill(fill)
        padded[inside] = x
        return padded

    @_remembering
    def _padding(self, shape: Shape) -> tuple[Shape, Tile]:
        """The padded shape of an image, and the image's place in it."""
        inside = (slice(before, before + size) for size, (before, _) in zip(shape[1:-1], self.pads, strict=True))
        return (shape[0], *self.padded_shape(shape[1:-1]), shape[-1]), (slice(None), *inside)

    def cells(self, padded: Array) -> Array:
        """A view `[batch, *positions, *size, channels]` of what the window covers at each position."""
        shape, strides = self._view(padded.shape, padded.strides)
        if padded.flags.c_contiguous and padded.size and padded.dtype.kind != "V":  # the same, five times as fast
            return np.ndarray(shape, padded.dtype, padded.data.toreadonly(), strides=strides)
        return np.lib.stride_tricks.as_strided(padded, shape, strides, writeable=False)

    @_remembering
    def _view(self, shape: Shape, strides: Shape) -> tuple[Shape, Shape]:
        moves = (step * stride for step, stride in zip(strides[1:-1], self.stride, strict=True))
        taps = (step * dilation for step, dilation in zip(strides[1:-1], self.dilation, strict=True))
        return (shape[0], *self._positions(shape[1:-1]), *self.size, shape[-1]), (
            strides[0],
            *moves,
            *taps,
            strides[-1],
        )


def packed(view: Array) -> Array:
    """A contiguous copy. numpy moves short rows several times as fast if it takes each for one element."""
    if view.strides[-1] != view.itemsize or not view.size:
        return np.ascontiguousarray(view)
    return np.ascontiguousarray(view.view(f"V{view.shape[-1] * view.itemsize}")).view(view.dtype)


def tiles(shape: Shape, capacity: int) -> Iterator[Tile]:
    """Cut a shape, in order, into blocks of at most `capacity` elements, or of one."""
    if 0 < math.prod(shape) <= capacity:
        return iter([(slice(None),) * len(shape)])
    steps = []
    for size in reversed(shape):
        steps.append(max(1, min(size, capacity)))
        capacity //= max(size, 1)
    axes = zip(shape, reversed(steps), strict=True)
    return itertools.product(*([slice(at, at + step) for at in range(0, size, step)] for size, step in axes))
