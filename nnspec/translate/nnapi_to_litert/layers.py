"""Convolutions, pooling and normalizations."""

import math
from dataclasses import replace

import numpy as np

from nnspec.kernels.pooling import window_counts
from nnspec.kernels.window import Window
from nnspec.model.dtypes import Shape
from nnspec.model.graph import Operation, Tensor, Value
from nnspec.operators.nnapi import OPERATORS
from nnspec.operators.nnapi.convolution import convolution_window, transposed_pads
from nnspec.operators.nnapi.padding import Padding, Scheme
from nnspec.operators.nnapi.pooling import pooling_window
from nnspec.operators.nnapi.quantization import Activation
from nnspec.operators.nnapi.sampling import Projection
from nnspec.translate.nnapi_to_litert.rewriting import ToLiteRt, decomposes
from nnspec.translate.rewriter import FLOAT32


def _scheme(window: Window, spatial: Shape, wanted: Shape) -> Scheme | None:
    """The implicit padding under which a window has the same positions, if there is one."""
    for scheme in (Scheme.VALID, Scheme.SAME):
        pads = Padding(scheme).pads(spatial, window.extent, window.stride)
        own = Window(window.size, window.stride, window.dilation, pads)
        if [before for before, _ in pads] == [before for before, _ in window.pads] and own.output_shape(
            spatial
        ) == wanted:
            return scheme
    return None


def _under(r: ToLiteRt, x: Value, padding: Padding, window: Window, out: Tensor, *fill: Tensor) -> tuple[Tensor, int]:
    """An image and its implicit padding. An explicit one that is neither SAME nor VALID is an operator of its own."""
    if scheme := padding.scheme or _scheme(window, x.shape[1:3], out.shape[1:3]):
        return x.tensor, scheme
    return r.step("PAD_V2" if fill else "PAD", x, [(0, 0), *window.pads, (0, 0)], *fill), Scheme.VALID


@decomposes("CONV_2D")
def conv_2d(
    r: ToLiteRt,
    x: Value,
    filter: Value,
    bias: Value,
    padding: Padding,
    stride: Shape,
    activation: Activation,
    dilation: Shape,
    out: Tensor,
) -> None:
    image, scheme = _under(r, x, padding, convolution_window(x, filter, padding, stride, False, dilation), out)
    r.emit("CONV_2D", image, filter, bias, scheme, *stride[::-1], activation, False, *dilation[::-1], to=out)


@decomposes("GROUPED_CONV_2D")
def grouped_conv_2d(
    r: ToLiteRt,
    x: Value,
    filter: Value,
    bias: Value,
    padding: Padding,
    stride: Shape,
    activation: Activation,
    out: Tensor,
) -> None:
    """LiteRT's CONV_2D takes the number of groups from the shapes."""
    conv_2d(r, x, filter, bias, padding, stride, activation, (1, 1), out)


@decomposes("DEPTHWISE_CONV_2D")
def depthwise_conv_2d(
    r: ToLiteRt,
    x: Value,
    filter: Value,
    bias: Value,
    padding: Padding,
    stride: Shape,
    multiplier: int,
    activation: Activation,
    dilation: Shape,
    out: Tensor,
) -> None:
    image, scheme = _under(r, x, padding, convolution_window(x, filter, padding, stride, False, dilation), out)
    settings = scheme, *stride[::-1], multiplier, activation, False, *dilation[::-1]
    r.emit("DEPTHWISE_CONV_2D", image, filter, bias, *settings, to=out)


@decomposes("TRANSPOSE_CONV_2D")
def transpose_conv_2d(
    r: ToLiteRt,
    x: Value,
    filter: Value,
    bias: Value,
    padding: Padding,
    stride: Shape,
    activation: Activation,
    out: Tensor,
) -> None:
    """Padding that is neither SAME nor VALID is cut from a larger result."""
    pads = tuple((-before, -after) for before, after in transposed_pads(x, filter, padding, stride, False))
    scheme, result = _scheme(Window(filter.shape[1:3], stride, (1, 1), pads), out.shape[1:3], x.shape[1:3]), out
    if not scheme:
        sizes = (size + before + max(after, 0) for size, (before, after) in zip(out.shape[1:3], pads, strict=True))
        result = r.like(out, (out.shape[0], *sizes, out.shape[3]))
    r.emit(
        "TRANSPOSE_CONV_2D",
        x,
        filter,
        bias,
        result.shape,
        scheme or Scheme.VALID,
        *stride[::-1],
        activation,
        False,
        to=result,
    )
    if not scheme:
        r.emit("SLICE", result, [0, pads[0][0], pads[1][0], 0], out.shape, to=out)


@decomposes("MAX_POOL_2D")
def max_pool_2d(
    r: ToLiteRt, x: Value, padding: Padding, stride: Shape, size: Shape, activation: Activation, out: Tensor
) -> None:
    least = r.filled(x, float(x.dtype.finfo.min) if x.dtype.is_float else x.dtype.range[0])
    image, scheme = _under(r, x, padding, pooling_window(x, padding, stride, size, False), out, least)
    r.emit("MAX_POOL_2D", image, scheme, *stride[::-1], *size[::-1], activation, to=out)


@decomposes("AVERAGE_POOL_2D", "L2_POOL_2D")
def averaging_pool(
    r: ToLiteRt,
    operation: Operation,
    x: Value,
    padding: Padding,
    stride: Shape,
    size: Shape,
    activation: Activation,
    out: Tensor,
) -> None:
    """Cells of the padding do not count, so it cannot be added first. Other windows are picked from all of SAME's."""
    window = pooling_window(x, padding, stride, size, False)
    if scheme := padding.scheme or _scheme(window, x.shape[1:3], out.shape[1:3]):
        r.emit(operation.operator, x, scheme, *stride[::-1], *size[::-1], activation, to=out)
        return
    first = np.array([(taps - 1) // 2 - before for taps, (before, _) in zip(size, window.pads, strict=True)])
    last = first + (np.array(out.shape[1:3]) - 1) * stride
    if first.min() < 0 or (last >= x.shape[1:3]).any():
        _over_zeros(r, operation.operator, x, window, activation, out)
        return
    every = r.step(operation.operator, x, Scheme.SAME, 1, 1, *size[::-1], activation)
    begin, end = [0, *first.tolist(), 0], [x.shape[0], *(last + 1).tolist(), x.shape[3]]
    r.emit("STRIDED_SLICE", every, begin, end, [1, *stride, 1], 0, 0, 0, to=out)


def _over_zeros(r: ToLiteRt, operator: str, x: Value, window: Window, activation: Activation, out: Tensor) -> None:
    """A pool in floats over a padding of zeros, and a factor for each window that takes those cells out again."""
    factors = math.prod(window.size) / window_counts(x.shape[1:3], window)
    real = x.tensor if x.dtype.is_float else r.step("DEQUANTIZE", x, dtype=FLOAT32)
    padded = r.step("PAD", real, [(0, 0), *window.pads, (0, 0)])
    pooled = r.step(operator, padded, Scheme.VALID, *window.stride[::-1], *window.size[::-1], 0)
    correction = r.builder.constant(np.sqrt(factors) if operator == "L2_POOL_2D" else factors, real.dtype)
    if x.dtype.is_float:
        r.emit("MUL", pooled, correction, activation, to=out)
    else:
        r.emit("QUANTIZE", r.step("MUL", pooled, correction, activation), to=out)
        r.note(operator, "computes in float32, as LiteRT's pools cannot reach so far past an edge")


@decomposes("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def resize(r: ToLiteRt, operation: Operation, x: Value, align_corners: bool, half_pixel: bool, out: Tensor) -> None:
    r.emit(operation.operator, x, out.shape[1:3], False, align_corners, half_pixel, to=out)


@decomposes("SOFTMAX", "L2_NORMALIZATION")
def along_the_last_axis(r: ToLiteRt, operation: Operation, x: Value, axis: int, out: Tensor) -> None:
    """LiteRT's work along the last axis only."""
    roles = [role for role, _ in OPERATORS[operation.operator].signature(operation).slots]
    settings = {"axis": -1} if "axis" in roles else {}
    if axis % x.rank == x.rank - 1:
        r.keep(operation, **settings)
        return
    order = [*range(x.rank)]
    order[axis], order[-1] = order[-1], order[axis]
    moved = r.step("TRANSPOSE", x, order)
    result = r.like(out, moved.shape)
    r.keep(replace(operation, inputs=(moved, *operation.inputs[1:]), outputs=(result,)), **settings)
    r.emit("TRANSPOSE", result, order, to=out)


@decomposes("LOG_SOFTMAX")
def log_softmax(r: ToLiteRt, operation: Operation, x: Value, beta: float, axis: int, out: Tensor) -> None:
    logits = x.tensor if beta == 1 else r.step("MUL", x, r.filled(x, beta), 0)
    plain = replace(operation, inputs=(logits, r.tensor(1.0), operation.inputs[2]), litert=True)
    along_the_last_axis(r, plain, Value.as_declared(logits), axis, out)


@decomposes("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(
    r: ToLiteRt, x: Value, radius: int, bias: float, alpha: float, beta: float, axis: int, out: Tensor
) -> None:
    """LiteRT's reference kernel leaves the last neighbour out, so it serves only where the radius spans the axis."""
    axis %= x.rank
    if x.rank == 4 == axis + 1 and radius >= x.shape[3]:
        r.emit("LOCAL_RESPONSE_NORMALIZATION", x, radius, bias, alpha, beta, to=out)
        return
    reach = min(radius, x.shape[axis] - 1)
    columns = r.reshaped(r.step("SQUARE", x), math.prod(x.shape[:axis]), x.shape[axis], -1, 1)
    ones = r.filled(x, 1, 1, 2 * reach + 1, 1, 1)
    sums = r.reshaped(r.step("CONV_2D", columns, ones, r.filled(x, 0), Scheme.SAME, 1, 1, 0), *x.shape)
    base = r.step("ADD", r.step("MUL", sums, r.filled(x, alpha), 0), r.filled(x, bias), 0)
    r.emit("MUL", x, r.step("POW", base, r.filled(x, -beta)), 0, to=out)


@decomposes("INSTANCE_NORMALIZATION")
def instance_normalization(r: ToLiteRt, x: Value, gamma: float, beta: float, epsilon: float, out: Tensor) -> None:
    centred = r.step("SUB", x, r.step("MEAN", x, [1, 2], 1), 0)
    variance = r.step("ADD", r.step("MEAN", r.step("SQUARE", centred), [1, 2], 1), r.filled(x, epsilon), 0)
    factor = r.step("MUL", r.step("RSQRT", variance), r.filled(x, gamma), 0)
    r.emit("ADD", r.step("MUL", centred, factor, 0), r.filled(x, beta), 0, to=out)


@decomposes("LSH_PROJECTION")
def lsh_projection(r: ToLiteRt, operation: Operation, seeds: Value, projection: Projection, out: Tensor) -> None:
    """LiteRT's sparse projection has the code of NNAPI's deprecated one, and the offsets of its current one."""
    if projection is not Projection.SPARSE_DEPRECATED:
        r.keep(
            operation, projection=Projection.DENSE if projection is Projection.DENSE else Projection.SPARSE_DEPRECATED
        )
        return
    functions, width = seeds.shape
    r.emit(
        "SUB",
        r.step("LSH_PROJECTION", *operation.inputs, dtype=out.dtype),
        [at << width for at in range(functions)],
        0,
        to=out,
    )
