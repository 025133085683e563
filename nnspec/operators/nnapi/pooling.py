"""Pooling. Cells of the padding do not count."""

import numpy as np

from nnspec.kernels.fixed_point import divide
from nnspec.kernels.pooling import window_counts, window_maxima, window_sums
from nnspec.kernels.window import Window
from nnspec.model.dtypes import Array, Shape
from nnspec.model.graph import Value
from nnspec.operators.nnapi.declaration import operator
from nnspec.operators.nnapi.operands import SAME_QUANTIZATION, Flag, Image
from nnspec.operators.nnapi.padding import AnyPadding, Padding, Steps
from nnspec.operators.nnapi.quantization import Activation, Fused, wide
from nnspec.operators.nnapi.shapes import from_nhwc, nhwc_shape, reserve, to_nhwc
from nnspec.operators.nnapi.types import FLOAT, QUANT8


@operator("AVERAGE_POOL_2D", FLOAT | QUANT8, SAME_QUANTIZATION)
def average_pool_2d(
    x: Image, padding: AnyPadding, stride: Steps, size: Steps, activation: Fused, nchw: Flag = False
) -> Array:
    sums, counts = sums_and_counts(x.data, pooling_window(x, padding, stride, size, nchw), nchw)
    return activated(sums / counts if x.dtype.is_float else divide(sums, counts), x, activation)


@operator("L2_POOL_2D", FLOAT)
def l2_pool_2d(
    x: Image, padding: AnyPadding, stride: Steps, size: Steps, activation: Fused, nchw: Flag = False
) -> Array:
    sums, counts = sums_and_counts(wide(x) ** 2, pooling_window(x, padding, stride, size, nchw), nchw)
    return activation(np.sqrt(sums / counts))


@operator("MAX_POOL_2D", FLOAT | QUANT8, SAME_QUANTIZATION)
def max_pool_2d(
    x: Image, padding: AnyPadding, stride: Steps, size: Steps, activation: Fused, nchw: Flag = False
) -> Array:
    maxima = window_maxima(to_nhwc(x.data, nchw), pooling_window(x, padding, stride, size, nchw))
    return activated(from_nhwc(maxima, nchw), x, activation)


def pooling_window(x: Value, padding: Padding, stride: Shape, size: Shape, nchw: bool) -> Window:
    batch, height, width, depth = nhwc_shape(x, nchw)
    window = padding.window((height, width), size, stride)
    reserve((batch, *window.padded_shape((height, width)), depth))
    return window


def sums_and_counts(values: Array, window: Window, nchw: bool) -> tuple[Array, Array]:
    image = to_nhwc(values, nchw)
    return from_nhwc(window_sums(image, window), nchw), from_nhwc(window_counts(image.shape[1:3], window), nchw)


def activated(values: Array, x: Value, activation: Activation) -> Array:
    """Apply an activation to values that have the quantization of `x`, if it has any."""
    return activation(values) if x.dtype.is_float else np.clip(values, *activation.stored_bounds(x.tensor))
