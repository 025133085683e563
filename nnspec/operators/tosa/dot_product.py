"""The convolutions and the matrix products."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from itertools import product, zip_longest

import numpy as np

from nnspec.kernels import convolution, error_bounds
from nnspec.kernels.convolution import Filter
from nnspec.kernels.matmul import Weights, matmul
from nnspec.kernels.window import Window
from nnspec.model.dtypes import Array, DType, Shape, TosaType
from nnspec.model.errors import require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.accumulation import Accumulation, DotProduct, Sums
from nnspec.operators.calling import Rule
from nnspec.operators.registry import Trait
from nnspec.operators.tosa import accuracy, rules
from nnspec.operators.tosa.declaration import Facts, operator
from nnspec.operators.tosa.profiles import BF16, DRAFT, FP, FP8, FP8E4M3, FP8E5M2, INT, INT4, INT16, drafted, type_table


def _mixed(inputs: str, results: str) -> list[str]:
    """A row for each pair of these input types."""
    return [f"{a} {b} {results}" for a, b in product((*FP8, *inputs.split()), repeat=2)]


_SUMS = {
    "INT8 INT8 INT32 INT32": INT,
    "INT8 INT4 INT32 INT32": INT4,
    "INT16 INT8 INT48 INT48": INT16,
    "FP8E4M3 FP8E4M3 FP16 FP16": FP8E4M3,
    "FP8E5M2 FP8E5M2 FP16 FP16": FP8E5M2,
    "FP16 FP16 FP16 FP16": FP,
    "FP16 FP16 FP16 FP32": FP,
    "BF16 BF16 BF16 FP32": BF16,
    "FP32 FP32 FP32 FP32": FP,
}
_MIXED_SUMS = [
    *_mixed("FP16", "FP16 FP16"),
    *_mixed("FP16", "FP16 FP32"),
    *_mixed("BF16", "BF16 BF16"),
    *_mixed("BF16", "BF16 FP32"),
    *_mixed("FP16 BF16 FP32", "FP32 FP32"),
]
_COLUMNS = "In Weight Out Acc"
_CONVOLUTION_TYPES = type_table(_SUMS | drafted(row for row in _MIXED_SUMS if row not in _SUMS), _COLUMNS)
_DEPTHWISE_TYPES = type_table(_SUMS | drafted(f"{name} {name} FP32 FP32" for name in FP8), _COLUMNS)
_INTEGER_PRODUCTS = {"INT8 INT8 INT32": INT, "INT16 INT16 INT48": INT16}
_PRODUCTS = _INTEGER_PRODUCTS | {
    "FP8E4M3 FP8E4M3 FP16": FP8E4M3,
    "FP8E5M2 FP8E5M2 FP16": FP8E5M2,
    "FP16 FP16 FP16": FP,
    "FP16 FP16 FP32": FP,
    "BF16 BF16 FP32": BF16,
    "FP32 FP32 FP32": FP,
}
_MATMUL_TYPES = _PRODUCTS | drafted(row for row in _mixed("", "FP16") + _mixed("", "FP32") if row not in _PRODUCTS)
_MATMUL_T_TYPES = _INTEGER_PRODUCTS | drafted(
    [
        *(row for row in _mixed("FP16 BF16", "BF16") if row != "FP16 FP16 BF16"),
        "FP16 FP16 FP16",
        *_mixed("FP16 BF16 FP32", "FP32"),
    ]
)
_BIAS_AND_ZERO_POINTS = "bias: Out[BC], input_zp: zero In[1], weight_zp: zero Weight[1]"
_ACCUMULATOR = "acc_type:Acc local_bound"

Convolve = Callable[[Array, Filter, int, Callable[[Array], Array]], Array]
"""Takes the input, the filter, the input's zero point, and what turns sums into results."""


def _verify_channels(bias: Tensor, input_zp: Value, weight_zp: Value, channels: int) -> None:
    rules.check_zero_points(input_zp=input_zp, weight_zp=weight_zp)
    require(bias.size in (1, channels), f'bias "{bias.name}" has {bias.size} values, expected 1 or {channels}')


def _convolution_error(
    input: Value,
    weight: Value,
    bias: Value,
    acc_type: DType,
    local_bound: bool,
    result: Array,
    dtype: DType,
    terms: int,
    recompute: Rule,
) -> Array:
    """The sum is rounded, and again with the bias. Fast FP32 convolutions spread large inputs' errors everywhere."""
    offsets = error_bounds.finite(rules.real(bias))
    norms = accuracy.term_norms(partial(recompute, bias=np.zeros(bias.shape)), input=input, weight=weight)
    if dtype is TosaType.FP32 and not local_bound:
        norms = np.maximum(norms, norms.mean())
    sums = error_bounds.summed(result - offsets, np.hypot(norms, offsets), terms, acc_type, dtype)
    return np.asarray(sums + error_bounds.rounding(result, dtype) * (offsets != 0))


def _dilated_extents(kernel: Shape, pad: Shape, stride: Shape, dilation: Shape) -> dict[str, Shape]:
    return rules.window_extents(tuple(np.multiply(kernel, dilation).tolist()), pad, stride)


def _convolution_shape(input: Tensor, weight: Tensor, pad: Shape, stride: Shape, dilation: Shape) -> Shape:
    positions = rules.window_positions(input, Window(weight.shape[1:-1], stride, dilation, rules.pairs(pad)))
    return (input.shape[0], *positions, weight.shape[0])


_FULL: Facts = {
    "verify": lambda weight, bias, input_zp, weight_zp: _verify_channels(bias, input_zp, weight_zp, weight.shape[0]),
    "error": _convolution_error,
    "count_terms": lambda weight: math.prod(weight.shape[1:]),
    "traits": Trait.ACCUMULATES,
}
_SLIDING: Facts = _FULL | {
    "shape": _convolution_shape,
    "extents": lambda weight, pad, stride, dilation: _dilated_extents(weight.shape[1:-1], pad, stride, dilation),
}


@operator(
    "CONV2D",
    inputs=f"input: In[N,IH,IW,IC], weight: Weight[OC,KH,KW,IC], {_BIAS_AND_ZERO_POINTS}",
    outputs="output: Out[N,OH,OW,OC]",
    attributes=f"pad[4] stride[2] dilation[2] {_ACCUMULATOR}",
    types=_CONVOLUTION_TYPES,
    **_SLIDING,
)
@operator(
    "CONV3D",
    inputs=f"input: In[N,ID,IH,IW,IC], weight: Weight[OC,KD,KH,KW,IC], {_BIAS_AND_ZERO_POINTS}",
    outputs="output: Out[N,OD,OH,OW,OC]",
    attributes=f"pad[6] stride[3] dilation[3] {_ACCUMULATOR}",
    types=_CONVOLUTION_TYPES,
    **_SLIDING,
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
) -> Array | Accumulation:
    sliding = _sliding(Window(weight.shape[1:-1], stride, dilation, rules.pairs(pad)))
    return _accumulate(sliding, input, weight, bias, input_zp, weight_zp, output)


def _verify_depthwise(weight: Tensor, bias: Tensor, input_zp: Value, weight_zp: Value) -> None:
    _verify_channels(bias, input_zp, weight_zp, math.prod(weight.shape[2:]))


def _depthwise_shape(input: Tensor, weight: Tensor, pad: Shape, stride: Shape, dilation: Shape) -> Shape:
    positions = rules.window_positions(input, Window(weight.shape[:2], stride, dilation, rules.pairs(pad)))
    return (input.shape[0], *positions, math.prod(weight.shape[2:]))


@operator(
    "DEPTHWISE_CONV2D",
    inputs=f"input: In[N,IH,IW,C], weight: Weight[KH,KW,C,M], {_BIAS_AND_ZERO_POINTS}",
    outputs="output: Out[N,OH,OW,OC]",
    attributes=f"pad[4] stride[2] dilation[2] {_ACCUMULATOR}",
    types=_DEPTHWISE_TYPES,
    verify=_verify_depthwise,
    shape=_depthwise_shape,
    error=_convolution_error,
    count_terms=lambda weight: math.prod(weight.shape[:2]),
    extents=lambda weight, pad, stride, dilation: _dilated_extents(weight.shape[:2], pad, stride, dilation),
    traits=Trait.ACCUMULATES,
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
) -> Array | Accumulation:
    *size, groups, _ = weight.shape
    sliding = _sliding(Window(tuple(size), stride, dilation, rules.pairs(pad)))
    grouped = Value(weight.tensor, _channels_first(weight.data))
    return _accumulate(sliding, input, grouped, bias, input_zp, weight_zp, output, groups)


def _channels_first(weights: Array) -> Array:
    height, width, *_ = weights.shape
    return np.moveaxis(weights.reshape(height, width, 1, -1), -1, 0)


def _transposed_shape(input: Tensor, weight: Tensor, out_pad: Shape, stride: Shape) -> Shape:
    channels, *size, _ = weight.shape
    rules.check_at_least(1, stride=stride)
    pads = rules.pairs(out_pad)
    require(
        all(min(ends) > -taps for ends, taps in zip(pads, size, strict=True)),
        f"out_pad is {list(out_pad)}, which trims as much as the kernel's size, {size}, or more",
    )
    spatial = convolution.transposed_shape(input.shape[1:-1], tuple(size), stride, pads)
    return (input.shape[0], *spatial, channels)


@operator(
    "TRANSPOSE_CONV2D",
    inputs=f"input: In[N,IH,IW,IC], weight: Weight[OC,KH,KW,IC], {_BIAS_AND_ZERO_POINTS}",
    outputs="output: Out[N,OH,OW,OC]",
    attributes=f"out_pad[4] stride[2] {_ACCUMULATOR}",
    types=_CONVOLUTION_TYPES,
    **_FULL
    | {
        "shape": _transposed_shape,
        "extents": lambda weight, out_pad, stride: rules.window_extents(weight.shape[1:3], out_pad, stride),
    },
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
) -> Array | Accumulation:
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
) -> Array | Accumulation:
    """The sums, in the output's type, plus the bias."""
    dtype, x_zero, weight_zero = output.dtype, rules.scalar(input_zp), rules.scalar(weight_zp)
    kernel = Filter(weight.data, weight_zero, groups)
    if dtype.is_float:
        # No accumulator is wider than FP32.
        return run(rules.real(input), kernel, 0, lambda sums: sums.astype(np.float32).astype(dtype.storage) + bias.data)

    def add_bias(sums: Array) -> Array:
        result = sums.astype(dtype.storage)
        result += bias.data
        return result

    terms, bound = DotProduct(x_zero, weight_zero), kernel.weights.bound(input.data, x_zero)
    if _holds(dtype, bound + int(np.abs(rules.wide(bias)).max())):
        return Sums(run(input.data, kernel, x_zero, add_bias), bias.data, terms=terms)

    def dot(x: Array, weights: Array) -> Array:
        return run(x, Filter(weights, 0, groups), 0, lambda sums: sums.astype(np.int64))

    x, weights = _centred(input, x_zero), _centred(weight, weight_zero)
    if not _holds(dtype, bound):
        order = np.arange(weights[0].size).reshape(weights[0].shape)
        rules.check_partial_sums(dot, x, weights, order, dtype, output)
    return Sums(rules.without_overflow(dot(x, weights) + bias.data, dtype, output), bias.data, terms=terms)


def _product_shape(a: Tensor, b: Tensor, transposed: bool) -> Shape:
    """All axes but the last two are batches, which broadcast."""
    shapes = f'a "{a.name}" has shape {list(a.shape)}, but b "{b.name}" has shape {list(b.shape)}'
    require(min(len(a.shape), len(b.shape)) >= 2, f"{shapes}; both need rank 2 or more")
    depth, width = b.shape[:-3:-1] if transposed else b.shape[-2:]
    require(a.shape[-1] == depth, f"{shapes}; C must be the same in both")
    batches = list(zip_longest(a.shape[-3::-1], b.shape[-3::-1], fillvalue=1))[::-1]
    require(not any(1 != left != right != 1 for left, right in batches), f"{shapes}; the batches do not broadcast")
    return (*map(max, batches), a.shape[-2], width)


def _broadcasts(a: Tensor, b: Tensor) -> str:
    is_plain = len(a.shape) == len(b.shape) == 3 and a.shape[0] == b.shape[0]
    return "" if is_plain else f"the shapes {list(a.shape)} and {list(b.shape)} are not [N, H, C] and [N, C, W]"


def _product_error(a: Value, b: Value, result: Array, dtype: DType, terms: int, recompute: Rule) -> Array:
    return error_bounds.summed(result, accuracy.term_norms(recompute, a=a, b=b), terms, dtype, dtype)


_MATRICES = "a: A, b: B, a_zp: zero A[1], b_zp: zero B[1]"
_MATRIX_PRODUCT: Facts = {
    "verify": lambda a_zp, b_zp: rules.check_zero_points(a_zp=a_zp, b_zp=b_zp),
    "error": _product_error,
    "count_terms": lambda a: a.shape[-1],
    "traits": Trait.ACCUMULATES,
}


@operator(
    "MATMUL",
    inputs=_MATRICES,
    outputs="output: Out",
    types=type_table(_MATMUL_TYPES, columns="A B Out"),
    **_MATRIX_PRODUCT | {"shape": lambda a, b: _product_shape(a, b, transposed=False), "drafted": _broadcasts},
)
def multiply_matrices(a: Value, b: Value, a_zp: Value, b_zp: Value, output: Tensor) -> Array:
    a_zero, b_zero = rules.scalar(a_zp), rules.scalar(b_zp)
    weights = Weights(b.data, b_zero)
    if output.dtype.is_integer and not _holds(output.dtype, weights.bound(a.data, a_zero)):
        left, right, order = _centred(a, a_zero), _centred(b, b_zero), np.arange(b.shape[-2])[:, np.newaxis]
        rules.check_partial_sums(lambda x, part: matmul(x, Weights(part)), left, right, order, output.dtype, output)
    return matmul(a.data, weights, a_zero)


@operator(
    "MATMUL_T",
    inputs=_MATRICES,
    outputs="output: Out",
    types=type_table(_MATMUL_T_TYPES, columns="A B Out"),
    **_MATRIX_PRODUCT | {"shape": lambda a, b: _product_shape(a, b, transposed=True), "since": DRAFT},
)
def multiply_transposed(a: Value, b: Value, a_zp: Value, b_zp: Value, output: Tensor) -> Array:
    turned = Value(b.tensor, b.data.swapaxes(-1, -2))
    return multiply_matrices(a, turned, a_zp, b_zp, output)


def _holds(dtype: DType, bound: float) -> bool:
    return bound <= dtype.range[1]


def _centred(value: Value, zero_point: int) -> Array:
    return value.data.astype(np.int32) - zero_point
