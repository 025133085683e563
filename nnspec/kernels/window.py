"""The geometry that convolution and pooling share. Images are `[batch, *spatial, channels]`."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from nnspec.model import limits
from nnspec.model.dtypes import Array, Shape

Pads = tuple[tuple[int, int], ...]
"""The cells added before and after each axis."""
Tile = tuple[slice, ...]


class Window(NamedTuple):
    """The sliding window of a convolution or a pool. Each field has an entry for each spatial axis."""

    size: Shape
    stride: Shape
    dilation: Shape
    pads: Pads

    @property
    def is_padded(self) -> bool:
        return any(map(any, self.pads))

    @property
    def extent(self) -> Shape:
        return tuple([(size - 1) * dilation + 1 for size, dilation in zip(self.size, self.dilation, strict=True)])

    @property
    def by_axis(self) -> tuple[Window, ...]:
        """For each axis, the window that moves along that axis alone."""
        rank, still = len(self.size), (1, 1, 1, (0, 0))

        def along(axis: int) -> Any:
            return (
                tuple(own[at] if at == axis else rest for at in range(rank))
                for own, rest in zip(self, still, strict=True)
            )

        return tuple(Window(*along(axis)) for axis in range(rank))

    def padded_shape(self, spatial: Shape) -> Shape:
        return tuple(before + size + after for size, (before, after) in zip(spatial, self.pads, strict=True))

    def output_shape(self, spatial: Sequence[int]) -> Shape:
        """The number of positions along each axis; less than 1 where the window does not fit."""
        axes = zip(spatial, *self, strict=True)
        return tuple([(sum(pads, length) - (taps - 1) * gap - 1) // step + 1 for length, taps, step, gap, pads in axes])

    def pad(self, x: Array, fill: Any) -> Array:
        if not self.is_padded:
            return x
        shape = (len(x), *self.padded_shape(x.shape[1:-1]), x.shape[-1])
        if math.prod(shape) > limits.current().tensor_elements:
            raise limits.exceeded("tensor_elements", f"the padded input of shape {list(shape)}")
        padded = np.empty(shape, x.dtype)
        padded.fill(fill)
        inside = [slice(before, before + size) for size, (before, _) in zip(x.shape[1:-1], self.pads, strict=True)]
        padded[:, *inside] = x
        return padded

    def cells(self, padded: Array) -> Array:
        """A view `[batch, *positions, *size, channels]` of what the window covers at each position."""
        (batch, *spatial, channels), (image, *steps, channel) = padded.shape, padded.strides
        axes = zip(spatial, self.extent, self.stride, strict=True)
        shape = batch, *[(length - extent) // stride + 1 for length, extent, stride in axes], *self.size, channels
        strides = image, *map(operator.mul, steps, self.stride), *map(operator.mul, steps, self.dilation), channel
        if padded.flags.c_contiguous and padded.size and padded.dtype.kind != "V":  # the same, five times as fast
            return np.ndarray(shape, padded.dtype, padded.data.toreadonly(), strides=strides)
        return np.lib.stride_tricks.as_strided(padded, shape, strides, writeable=False)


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
