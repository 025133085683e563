"""The convolutions and MATMUL."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from nnspec.kernels import convolution
from nnspec.kernels.convolution import Filter
from nnspec.kernels.matmul import Weights, matmul
from nnspec.kernels.window import Window
from nnspec.model.dtypes import Array, DType, Shape
from nnspec.model.errors import require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.tosa import rules
from nnspec.operators.tosa.declaration import operator
from nnspec.operators.tosa.profiles import BF16, FP, FP8E4M3, FP8E5M2, INT, INT4, INT16, type_table

_CONVOLUTION_TYPES = type_table(
    {
        "INT8 INT8 INT32 INT32": INT,
        "INT8 INT4 INT32 INT32": INT4,
        "INT16 INT8 INT48 INT48": INT16,
        "FP8E4M3 FP8E4M3 FP16 FP16": FP8E4M3,
        "FP8E5M2 FP8E5M2 FP16 FP16": FP8E5M2,
        "FP16 FP16 FP16 FP16": FP,
        "FP16 FP16 FP16 FP32": FP,
        "BF16 BF16 BF16 FP32": BF16,
        "FP32 FP32 FP32 FP32": FP,
    },
    columns="In Weight Out Acc",
)
_MATMUL_TYPES = type_table(
    {
        "INT8 INT32": INT,
        "INT16 INT48": INT16,
        "FP8E4M3 FP16": FP8E4M3,
        "FP8E5M2 FP16": FP8E5M2,
        "FP16 FP16": FP,
        "FP16 FP32": FP,
        "BF16 FP32": BF16,
        "FP32 FP32": FP,
    },
    columns="In Out",
)
_BIAS_AND_ZERO_POINTS = "bias: Out[BC], input_zp: const In[1], weight_zp: const Weight[1]"
_ACCUMULATOR = "acc_type:Acc local_bound"

Convolve = Callable[[Array, Filter, int, Callable[[Array], Array]], Array]
"""Takes the input, the filter, the input's zero point, and what turns sums into results."""


def _verify_channels(bias: Tensor, input_zp: Value, weight_zp: Value, channels: int) -> None:
    rules.check_zero_points(input_zp=input_zp, weight_zp=weight_zp)
    require(bias.size in (1, channels), f'bias "{bias.name}" has {bias.size} values, expected 1 or {channels}')


def _verify_convolution(
    input: Tensor,
    weight: Tensor,
    bias: Tensor,
    input_zp: Value,
    weight_zp: Value,
    pad: Shape,
    stride: Shape,
    dilation: Shape,
    output: Tensor,
) -> None:
    _verify_channels(bias, input_zp, weight_zp, weight.shape[0])
    positions = rules.window_positions(input, Window(weight.shape[1:-1], stride, dilation, rules.pairs(pad)))
    rules.check_output(output, (input.shape[0], *positions, weight.shape[0]))


@operator(
    "CONV2D",
    inputs=f"input: In[N,IH,IW,IC], weight: Weight[OC,KH,KW,IC], {_BIAS_AND_ZERO_POINTS}",
    outputs="output: Out[N,OH,OW,OC]",
    attributes=f"pad[4] stride[2] dilation[2] {_ACCUMULATOR}",
    types=_CONVOLUTION_TYPES,
    verify=_verify_convolution,
)
@operator(
    "CONV3D",
    inputs=f"input: In[N,ID,IH,IW,IC], weight: Weight[OC,KD,KH,KW,IC], {_BIAS_AND_ZERO_POINTS}",
    outputs="output: Out[N,OD,OH,OW,OC]",
    attributes=f"pad[6] stride[3] dilation[3] {_ACCUMULATOR}",
    types=_CONVOLUTION_TYPES,
    verify=_verify_convolution,
)
def convolve(
    input: Value,
    weight: Value,
    bias: Value,
    input_zp: Value,
    weight_zp: Value,
    pad: Shape,
    stride: Shape,
    dilation: Shape,
    output: Tensor,
) -> Array:
    sliding = _sliding(Window(weight.shape[1:-1], stride, dilation, rules.pairs(pad)))
    return _accumulate(sliding, input, weight, bias, input_zp, weight_zp, output)


def _verify_depthwise(
    input: Tensor,
    weight: Tensor,
    bias: Tensor,
    input_zp: Value,
    weight_zp: Value,
    pad: Shape,
    stride: Shape,
    dilation: Shape,
    output: Tensor,
) -> None:
    channels = math.prod(weight.shape[2:])
    _verify_channels(bias, input_zp, weight_zp, channels)
    positions = rules.window_positions(input, Window(weight.shape[:2], stride, dilation, rules.pairs(pad)))
    rules.check_output(output, (input.shape[0], *positions, channels))


@operator(
    "DEPTHWISE_CONV2D",
    inputs=f"input: In[N,IH,IW,C], weight: Weight[KH,KW,C,M], {_BIAS_AND_ZERO_POINTS}",
    outputs="output: Out[N,OH,OW,OC]",
    attributes=f"pad[4] stride[2] dilation[2] {_ACCUMULATOR}",
    types=_CONVOLUTION_TYPES,
    verify=_verify_depthwise,
)
def convolve_depthwise(
    input: Value,
    weight: Value,
    bias: Value,
    input_zp: Value,
    weight_zp: Value,
    pad: Shape,
    stride: Shape,
    dilation: Shape,
    output: Tensor,
) -> Array:
    *size, groups, _ = weight.shape
    sliding = _sliding(Window(tuple(size), stride, dilation, rules.pairs(pad)))
    grouped = weight.derived("by channel", lambda: Value(weight.tensor, _channels_first(weight.data)))
    return _accumulate(sliding, input, grouped, bias, input_zp, weight_zp, output, groups)


def _channels_first(weights: Array) -> Array:
    height, width, *_ = weights.shape
    return np.moveaxis(weights.reshape(height, width, 1, -1), -1, 0)


def _verify_transposed(
    input: Tensor,
    weight: Tensor,
    bias: Tensor,
    input_zp: Value,
    weight_zp: Value,
    out_pad: Shape,
    stride: Shape,
    output: Tensor,
) -> None:
    channels, *size, _ = weight.shape
    _verify_channels(bias, input_zp, weight_zp, channels)
    rules.check_at_least(1, stride=stride)
    pads = rules.pairs(out_pad)
    require(
        all(min(ends) > -taps for ends, taps in zip(pads, size, strict=True)),
        f"out_pad is {list(out_pad)}, which trims as much as the kernel's size, {size}, or more",
    )
    spatial = convolution.transposed_shape(input.shape[1:-1], tuple(size), stride, pads)
    rules.check_output(output, (input.shape[0], *spatial, channels))


@operator(
    "TRANSPOSE_CONV2D",
    inputs=f"input: In[N,IH,IW,IC], weight: Weight[OC,KH,KW,IC], {_BIAS_AND_ZERO_POINTS}",
    outputs="output: Out[N,OH,OW,OC]",
    attributes=f"out_pad[4] stride[2] {_ACCUMULATOR}",
    types=_CONVOLUTION_TYPES,
    verify=_verify_transposed,
)
def convolve_transposed(
    input: Value,
    weight: Value,
    bias: Value,
    input_zp: Value,
    weight_zp: Value,
    out_pad: Shape,
    stride: Shape,
    output: Tensor,
) -> Array:
    def spread(x: Array, kernel: Filter, zero_point: int, finish: Callable[[Array], Array]) -> Array:
        return finish(convolution.convolve_transposed(x, kernel, stride, rules.pairs(out_pad), zero_point))

    return _accumulate(spread, input, weight, bias, input_zp, weight_zp, output)


def _sliding(window: Window) -> Convolve:
    return lambda x, kernel, zero_point, finish: convolution.convolve(x, kernel, window, zero_point, finish)


def _accumulate(
    run: Convolve,
    input: Value,
    weight: Value,
    bias: Value,
    input_zp: Value,
    weight_zp: Value,
    output: Tensor,
    groups: int = 1,
) -> Array:
    """The sums, in the output's type, plus the bias."""
    dtype, x_zero, weight_zero = output.dtype, rules.scalar(input_zp), rules.scalar(weight_zp)
    kernel = weight.derived(("filter", weight_zero, groups), lambda: Filter(weight.data, weight_zero, groups))
    if dtype.is_float:
        # No accumulator is wider than FP32.
        return run(rules.real(input), kernel, 0, lambda sums: sums.astype(np.float32).astype(dtype.storage) + bias.data)

    def add_bias(sums: Array) -> Array:
        result = sums.astype(dtype.storage)
        result += bias.data
        return result

    bound = kernel.weights.bound(input.data, x_zero)
    if _holds(dtype, bound + bias.derived("largest", lambda: int(np.abs(rules.wide(bias)).max()))):
        return run(input.data, kernel, x_zero, add_bias)

    def dot(x: Array, weights: Array) -> Array:
        return run(x, Filter(weights, 0, groups), 0, lambda sums: sums.astype(np.int64))

    x, weights = _centred(input, x_zero), _centred(weight, weight_zero)
    if not _holds(dtype, bound):
        order = np.arange(weights[0].size).reshape(weights[0].shape)
        rules.check_partial_sums(dot, x, weights, order, dtype, output)
    return rules.without_overflow(dot(x, weights) + bias.data, dtype, output)


def _verify_matmul(a_zp: Value, b_zp: Value) -> None:
    rules.check_zero_points(a_zp=a_zp, b_zp=b_zp)


@operator(
    "MATMUL",
    inputs="a: In[N,H,C], b: In[N,C,W], a_zp: const In[1], b_zp: const In[1]",
    outputs="output: Out[N,H,W]",
    types=_MATMUL_TYPES,
    verify=_verify_matmul,
)
def multiply_matrices(a: Value, b: Value, a_zp: Value, b_zp: Value, output: Tensor) -> Array:
    a_zero, b_zero = rules.scalar(a_zp), rules.scalar(b_zp)
    weights = b.derived(("matrix", b_zero), lambda: Weights(b.data, b_zero))
    if output.dtype.is_integer and not _holds(output.dtype, weights.bound(a.data, a_zero)):
        left, right, order = _centred(a, a_zero), _centred(b, b_zero), np.arange(b.shape[1])[:, np.newaxis]
        rules.check_partial_sums(lambda x, part: matmul(x, Weights(part)), left, right, order, output.dtype, output)
    return matmul(a.data, weights, a_zero)


def _holds(dtype: DType, bound: float) -> bool:
    return bound <= dtype.range[1]


def _centred(value: Value, zero_point: int) -> Array:
    return value.data.astype(np.int32) - zero_point
