"""Convolutions, matrix products and pooling."""

from __future__ import annotations

from typing import Any

import numpy as np

from nnspec.kernels.fixed_functions import Q31
from nnspec.kernels.window import Window
from nnspec.model.dtypes import Shape, TosaType
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi.convolution import convolution_window, transposed_pads
from nnspec.operators.nnapi.linear import product_requantizer
from nnspec.operators.nnapi.padding import Padding
from nnspec.operators.nnapi.pooling import pooling_window
from nnspec.operators.nnapi.quantization import Activation
from nnspec.operators.nnapi.types import INT32, SYMM16
from nnspec.operators.nnapi.weighted_sum import WeightedSum
from nnspec.translate.nnapi_to_tosa import integers
from nnspec.translate.nnapi_to_tosa.composites import (
    accumulator,
    activate,
    concatenate,
    from_nhwc,
    matmul,
    requantize,
    split,
    to_nhwc,
)
from nnspec.translate.nnapi_to_tosa.expressions import Node
from nnspec.translate.nnapi_to_tosa.scope import Scope, lowers

_LARGEST_PRODUCT = 255 * 255
_POINTWISE = {"pad": (0, 0, 0, 0), "stride": (1, 1), "dilation": (1, 1)}


@lowers("CONV_2D", "GROUPED_CONV_2D", "DEPTHWISE_CONV_2D")
def convolution(
    scope: Scope,
    name: str,
    x: Value,
    filter: Value,
    bias: Value,
    padding: Padding,
    stride: Shape,
    activation: Activation,
    nchw: bool,
    out: Tensor,
    dilation: Shape = (1, 1),
    groups: int = 1,
) -> Node:
    window = convolution_window(x, filter, padding, stride, nchw, dilation)
    image, grid, pad = _fitted(to_nhwc(scope[x], nchw), window)
    zero_points = integers.zero_point(x), integers.zero_point(filter)
    geometry: dict[str, Any] = {"pad": pad, "stride": stride, "dilation": dilation}
    if name == "DEPTHWISE_CONV_2D":
        weights = scope[filter].reshape(*window.size, image.shape[3], -1)
        sums = _convolve("DEPTHWISE_CONV2D", image, weights, _bias(scope, x, bias), zero_points, grid, **geometry)
    else:
        shares = zip(
            split(image, 3, groups),
            split(scope[filter], 0, groups),
            split(_bias(scope, x, bias), 0, groups),
            strict=True,
        )
        sums = concatenate([_convolve("CONV2D", *share, zero_points, grid, **geometry) for share in shares], 3)
    return from_nhwc(_finish(scope, sums, x, filter, bias, activation, out), nchw)


@lowers("TRANSPOSE_CONV_2D")
def transposed_convolution(
    scope: Scope,
    x: Value,
    filter: Value,
    bias: Value,
    padding: Padding,
    stride: Shape,
    activation: Activation,
    nchw: bool,
    out: Tensor,
) -> Node:
    image, size = to_nhwc(scope[x], nchw), np.array(filter.shape[1:3])
    wanted = np.array(transposed_pads(x, filter, padding, stride, nchw))
    pads = np.maximum(wanted, 1 - size[:, np.newaxis])  # TOSA crops less than a kernel; a SLICE does the rest
    full = (np.array(image.shape[1:3]) - 1) * stride + size
    zero_points, grid = (integers.zero_point(x), integers.zero_point(filter)), (image.shape[0], *(full + pads.sum(1)))
    geometry = {"out_pad": tuple(pads.ravel().tolist()), "stride": stride}
    sums = _convolve("TRANSPOSE_CONV2D", image, scope[filter], _bias(scope, x, bias), zero_points, grid, **geometry)
    result = _finish(scope, sums, x, filter, bias, activation, out)
    return from_nhwc(result.slice((0, *(pads - wanted)[:, 0], 0), (grid[0], *(full + wanted.sum(1)), bias.size)), nchw)


@lowers("FULLY_CONNECTED")
def fully_connected(scope: Scope, x: Value, weights: Value, bias: Value, activation: Activation, out: Tensor) -> Node:
    units, depth = weights.shape
    image, kernel = scope[x].reshape(-1, 1, 1, depth), scope[weights].reshape(units, 1, 1, depth)
    zero_points = integers.zero_point(x), integers.zero_point(weights)
    sums = _convolve("CONV2D", image, kernel, _bias(scope, x, bias), zero_points, image.shape[:3], **_POINTWISE)
    return _finish(scope, sums, x, weights, bias, activation, out, is_dense=True)


@lowers("BATCH_MATMUL")
def batch_matmul(scope: Scope, a: Value, b: Value, transpose_a: bool, transpose_b: bool, out: Tensor) -> Node:
    left, right = _matrices(scope[a], transpose_a), _matrices(scope[b].cast(scope[a].dtype), transpose_b)
    if a.dtype in INT32:  # which MATMUL does not take
        return (left.reshape(*left.shape, 1) * right.reshape(right.shape[0], 1, *right.shape[1:])).sum(2)
    sums = matmul(left, right, a.zero_point, b.zero_point)
    if a.dtype.is_float:
        return sums
    return requantize(
        scope, sums, product_requantizer(a, b, out, scope.arithmetic), out, largest=left.shape[2] * _LARGEST_PRODUCT
    )


@lowers("AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D")
def pool(
    scope: Scope,
    name: str,
    x: Value,
    padding: Padding,
    stride: Shape,
    size: Shape,
    activation: Activation,
    nchw: bool,
    out: Tensor,
) -> Node:
    window = pooling_window(x, padding, stride, size, nchw)
    if name == "L2_POOL_2D":
        image = to_nhwc(scope.real(x), nchw)
        pooled = average(image * image, window).sqrt()
    elif name == "AVERAGE_POOL_2D":
        # NNAPI averages the stored values, so the zero point to take out is what a stored 0 has become.
        pooled = average(to_nhwc(scope[x], nchw), window, -integers.offset(x.dtype))
    else:
        image, grid, pad = _fitted(to_nhwc(scope[x], nchw), window)
        pooled = image.apply("MAX_POOL2D", shape=(*grid, image.shape[3]), kernel=size, stride=stride, pad=pad)
    return from_nhwc(activate(pooled, activation, out), nchw)


def average(image: Node, window: Window, zero_point: int = 0) -> Node:
    image, grid, pad = _fitted(image, window)
    zero, shape = image.constant([zero_point]), (*grid, image.shape[3])
    geometry: dict[str, Any] = {"kernel": window.size, "stride": window.stride, "pad": pad}
    return image.apply(
        "AVG_POOL2D",
        zero,
        zero,
        shape=shape,
        acc_type=TosaType.FP32 if image.dtype.is_float else TosaType.INT32,
        **geometry,
    )


def _fitted(image: Node, window: Window) -> tuple[Node, Shape, Shape]:
    """TOSA's last window must end on the last cell, so drop the padding and then the cells that none reaches.

    Returns the image, the output's batch, height and width, and the `pad` attribute.
    """
    batch, *spatial, depth = image.shape
    grid = window.output_shape(spatial)
    kept, pad = [], []
    for size, count, stride, extent, (before, _) in zip(
        spatial, grid, window.stride, window.extent, window.pads, strict=True
    ):
        reach = (count - 1) * stride + extent - before
        kept.append(min(size, reach))
        pad += [before, max(reach - size, 0)]
    return image.slice((0, 0, 0, 0), (batch, *kept, depth)), (batch, *grid), tuple(pad)


def _convolve(
    operator: str, image: Node, weights: Node, bias: Node, zero_points: tuple[int, int], grid: Shape, **geometry: Any
) -> Node:
    zeros = (node.constant([zero_point]) for node, zero_point in zip((image, weights), zero_points, strict=True))
    attributes = {**geometry, "local_bound": False, "acc_type": accumulator(image)}
    return image.apply(operator, weights, bias, *zeros, shape=(*grid, *bias.shape), dtype=bias.dtype, **attributes)


def _bias(scope: Scope, x: Value, bias: Value) -> Node:
    return scope[x].constant(scope.constant(bias), TosaType.INT48) if x.dtype in SYMM16 else scope[bias]


def _finish(
    scope: Scope,
    sums: Node,
    x: Value,
    weights: Value,
    bias: Value,
    activation: Activation,
    out: Tensor,
    is_dense: bool = False,
) -> Node:
    if x.dtype.is_float:
        return activate(sums, activation)
    largest_bias = int(np.abs(scope.constant(bias), dtype=np.int64).max()) if scope.is_constant(bias) else Q31.one
    largest = weights.size // bias.size * (_LARGEST_PRODUCT if x.dtype not in SYMM16 else 1 << 22)
    if is_dense and x.dtype in SYMM16 and scope.is_constant(weights):
        largest = int(np.abs(scope.constant(weights), dtype=np.int64).sum(1).max()) << 15
    finishing = WeightedSum(x, weights, bias, activation, out, scope.arithmetic, is_dense).requantizer()
    return requantize(scope, sums, finishing, out, largest + largest_bias)


def _matrices(x: Node, transposed: bool) -> Node:
    stacked = x.reshape(-1, *x.shape[-2:])
    return stacked.transpose(0, 2, 1) if transposed else stacked
