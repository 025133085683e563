"""The pools. The adaptive ones have their windows as operands, and are otherwise the same."""

from __future__ import annotations

import math

import numpy as np

from nnspec.kernels import error_bounds, pooling
from nnspec.kernels.convolution import Filter, convolve
from nnspec.kernels.window import Window
from nnspec.model.arithmetic import Averaging
from nnspec.model.dtypes import Array, DType, Shape, TosaType
from nnspec.model.errors import require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.accumulation import Accumulation, Average, Cells, Maximum
from nnspec.operators.calling import Rule
from nnspec.operators.registry import Trait
from nnspec.operators.tosa import accuracy, rules
from nnspec.operators.tosa.declaration import Facts, operator
from nnspec.operators.tosa.profiles import BF16, DRAFT, FLOATS, FP, FP8, FP8E4M3, FP8E5M2, INT, INT16, type_table

_AVERAGE_TYPES = type_table(
    {
        "INT8 INT32": INT,
        "INT16 INT32": INT16,
        "FP8E4M3 FP16": FP8E4M3,
        "FP8E5M2 FP16": FP8E5M2,
        "FP16 FP16": FP,
        "FP16 FP32": FP,
        "BF16 FP32": BF16,
        "FP32 FP32": FP,
    },
    columns="T Acc",
)
_MAXIMUM_TYPES = type_table({"INT8": INT, "INT16": INT16} | FP8 | FLOATS)
_IMAGE, _OUTPUT = "input: T[N,IH,IW,C]", "output: T[N,OH,OW,C]"
_ZERO_POINTS = "input_zp: zero T[1], output_zp: zero T[1]"
_WINDOW = "kernel[2] stride[2] pad[4]"
_WINDOW_OPERANDS = "kernel: const SHAPE[2], stride: const SHAPE[2], pad: const SHAPE[4]"


def _window(kernel: Shape, stride: Shape, pad: Shape) -> Window:
    return Window(kernel, stride, (1, 1), rules.pairs(pad))


def _pooled_shape(input: Tensor, kernel: Shape, stride: Shape, pad: Shape) -> Shape:
    window = _window(kernel, stride, pad)
    rules.check_at_least(1, kernel=window.size)
    require(
        all(max(ends) < size for ends, size in zip(window.pads, window.size, strict=True)),
        f"pad is {list(sum(window.pads, ()))}, but must be less than the kernel, {list(window.size)}",
    )
    return (input.shape[0], *rules.window_positions(input, window), input.shape[-1])


def _average_error(input: Value, acc_type: DType, result: Array, dtype: DType, terms: int, recompute: Rule) -> Array:
    norms = accuracy.term_norms(recompute, input=input) / math.sqrt(terms)
    return error_bounds.summed(result, norms, terms + 1, acc_type, dtype)


_POOL: Facts = {
    "shape": _pooled_shape,
    "count_terms": lambda kernel: math.prod(kernel),
    "extents": rules.window_extents,
}
_AVERAGE: Facts = _POOL | {
    "verify": lambda input_zp, output_zp: rules.check_zero_points(input_zp=input_zp, output_zp=output_zp),
    "error": _average_error,
    "traits": Trait.ACCUMULATES,
}


@operator(
    "AVG_POOL2D_ADAPTIVE",
    f"{_IMAGE}, {_ZERO_POINTS}, {_WINDOW_OPERANDS}",
    _OUTPUT,
    _AVERAGE_TYPES,
    "acc_type:Acc",
    **_AVERAGE | {"since": DRAFT},
)
@operator("AVG_POOL2D", f"{_IMAGE}, {_ZERO_POINTS}", _OUTPUT, _AVERAGE_TYPES, f"{_WINDOW} acc_type:Acc", **_AVERAGE)
def average_pool(
    input: Value, input_zp: Value, output_zp: Value, kernel: Shape, stride: Shape, pad: Shape, output: Tensor
) -> Array | Accumulation:
    window = _window(kernel, stride, pad)
    counts = pooling.window_counts(input.shape[1:-1], window)
    if output.dtype.is_float:
        return np.divide(pooling.window_sums(input.data, window), counts)
    if (int(counts.max()) << input.dtype.bits) > TosaType.INT32.range[1]:
        _check_partial_sums(rules.wide(input) - rules.scalar(input_zp), window, output)
    sums, zero_points = pooling.window_sums(input.data, window), (rules.scalar(input_zp), rules.scalar(output_zp))
    return Average(
        sums, counts, *zero_points, output.dtype.range, Averaging.RECIPROCAL, terms=Cells(input.data, window)
    )


def _check_partial_sums(x: Array, window: Window, output: Tensor) -> None:
    def dot(image: Array, weights: Array) -> Array:
        planes = np.moveaxis(image, -1, 1).reshape(-1, *image.shape[1:-1], 1)
        return convolve(planes.astype(np.int32), Filter(weights), window)

    order = np.arange(math.prod(window.size)).reshape(1, *window.size, 1)
    rules.check_partial_sums(dot, x, np.ones(order.shape, np.int8), order, TosaType.INT32, output)


@operator(
    "MAX_POOL2D_ADAPTIVE",
    f"{_IMAGE}, {_WINDOW_OPERANDS}",
    _OUTPUT,
    _MAXIMUM_TYPES,
    "nan_mode",
    **_POOL | {"since": DRAFT},
)
@operator("MAX_POOL2D", _IMAGE, _OUTPUT, _MAXIMUM_TYPES, f"{_WINDOW} nan_mode", **_POOL)
def max_pool(input: Value, kernel: Shape, stride: Shape, pad: Shape, nan_mode: str) -> Array | Accumulation:
    cells = Cells(input.data, _window(kernel, stride, pad))
    maxima = pooling.window_maxima(*cells, ignore_nan=nan_mode == "IGNORE")
    return maxima if input.dtype.is_float else Maximum(maxima, terms=cells)
