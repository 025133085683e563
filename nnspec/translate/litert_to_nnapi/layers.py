"""Convolutions, dense layers, matrix products, and the operators that stand for several of NNAPI's."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nnspec.model.dtypes import NnapiType, Shape
from nnspec.model.errors import UnsupportedError
from nnspec.model.graph import Quantization, Tensor, Value
from nnspec.operators.nnapi.convolution import transposed_pads
from nnspec.operators.nnapi.gates import Gates, LstmWeights
from nnspec.operators.nnapi.litert_layers import Intermediates, step_settings
from nnspec.operators.nnapi.padding import Padding
from nnspec.operators.nnapi.quantization import Activation
from nnspec.operators.nnapi.resize import samplings
from nnspec.operators.nnapi.sampling import Projection
from nnspec.operators.nnapi.types import INT8, INT32, SYMM16
from nnspec.translate import rewriter
from nnspec.translate.litert_to_nnapi.forms import ToNnapiForms, decomposes


def _layer(
    r: ToNnapiForms, x: Value, weights: Value, bias: Value, channels: int, is_dense: bool = False
) -> list[Tensor]:
    """The input, the weights as LiteRT reads them, and a bias with the scale that NNAPI asks for."""
    if weights.dtype in SYMM16:
        raise UnsupportedError("it has int16 weights")
    kernel, offsets = r.tensor(weights), r.tensor(bias)
    if kernel.dtype in INT8 and kernel.zero_point and not is_dense:
        r.require_constants(kernel)
        kernel = replace(kernel, quantization=Quantization(kernel.scale))
    scale = float(np.float32(x.scale * kernel.scale)) if bias.dtype in INT32 else 0.0
    if offsets.omitted:
        offsets = r.builder.constant(np.zeros(channels), bias.dtype, Quantization(scale), f"{r.builder.subject}.bias")
    elif offsets.data is not None:
        offsets = replace(offsets, shape=(channels,), quantization=Quantization(scale), data=bias.data.ravel())
    return [r.tensor(x), kernel, offsets]


@decomposes("CONV_2D")
def conv_2d(
    r: ToNnapiForms, operands: Sequence[Tensor], x: Value, filter: Value, bias: Value, dilation: Shape, out: Tensor
) -> None:
    """NNAPI's grouped convolution has no dilation, so zeros are put between its filter's taps."""
    (image, kernel, offsets), groups = _layer(r, x, filter, bias, filter.shape[0]), x.shape[3] // filter.shape[3]
    if groups == 1:
        r.emit("CONV_2D", image, kernel, offsets, *operands[3:], to=out)
        return
    if dilation != (1, 1):
        r.require_constants(kernel)
        extent = [(taps - 1) * step + 1 for taps, step in zip(filter.shape[1:3], dilation, strict=True)]
        spread = np.full((filter.shape[0], *extent, filter.shape[3]), kernel.zero_point, filter.data.dtype)
        spread[:, :: dilation[0], :: dilation[1]] = filter.data
        kernel = replace(kernel, shape=spread.shape, data=spread)
    r.emit("GROUPED_CONV_2D", image, kernel, offsets, *operands[3:6], groups, operands[6], False, to=out)


@decomposes("DEPTHWISE_CONV_2D")
def depthwise_conv_2d(
    r: ToNnapiForms, operands: Sequence[Tensor], x: Value, filter: Value, bias: Value, out: Tensor
) -> None:
    channels = filter.shape[3]
    r.emit(
        "DEPTHWISE_CONV_2D",
        *_layer(r, x, filter, bias, channels),
        *operands[3:6],
        channels // x.shape[3],
        *operands[7:],
        to=out,
    )


@decomposes("TRANSPOSE_CONV_2D")
def transpose_conv_2d(
    r: ToNnapiForms,
    operands: Sequence[Tensor],
    x: Value,
    filter: Value,
    bias: Value,
    padding: Padding,
    stride: Shape,
    out: Tensor,
) -> None:
    """The padding is made explicit, as NNAPI's VALID leaves out cells that LiteRT's has."""
    r.require_constants(operands[3])
    (top, bottom), (left, right) = transposed_pads(x, filter, padding, stride, nchw=False, litert=True)
    layer = _layer(r, x, filter, bias, filter.shape[0])
    r.emit("TRANSPOSE_CONV_2D", *layer, -left, -right, -top, -bottom, *operands[5:], to=out)


@decomposes("FULLY_CONNECTED")
def fully_connected(
    r: ToNnapiForms, x: Value, weights: Value, bias: Value, activation: Activation, out: Tensor
) -> None:
    (units, depth), (rows, *others) = weights.shape, _layer(r, x, weights, bias, weights.shape[0], is_dense=True)
    rows = rows if 2 <= x.rank <= 4 else r.reshaped(rows, x.size // depth, depth)
    result = r.emit(
        "FULLY_CONNECTED",
        rows,
        *others,
        activation,
        to=out if len(out.shape) == 2 else r.like(out, (x.size // depth, units)),
    )
    if result is not out:
        r.emit("RESHAPE", result, out.shape, to=out)


@decomposes("BATCH_MATMUL")
def batch_matmul(r: ToNnapiForms, a: Value, b: Value, transpose_a: bool, transpose_b: bool, out: Tensor) -> None:
    """LiteRT broadcasts the batch axes, and NNAPI does not."""

    def repeated(matrices: Value) -> Tensor:
        x, shape = r.tensor(matrices), (*out.shape[:-2], *matrices.shape[-2:])
        if out.dtype in INT32:
            x = r.step("CAST", x, dtype=out.dtype)
        if x.quantization.channel_scales:
            r.require_constants(x)
            axis = len(shape) - (2 if transpose_b else 1)
            quantization = replace(x.quantization, channel_axis=axis)
            return replace(x, shape=shape, quantization=quantization, data=np.broadcast_to(matrices.data, shape))
        return broadcast(r, x, shape)

    r.emit("BATCH_MATMUL", repeated(a), repeated(b), transpose_a, transpose_b, to=out)


def broadcast(r: ToNnapiForms, x: Tensor, shape: Shape) -> Tensor:
    x = r.reshaped(x, *[1] * (len(shape) - len(x.shape)), *x.shape)
    return (
        x
        if x.shape == shape
        else r.step("TILE", x, [wanted // max(own, 1) for own, wanted in zip(x.shape, shape, strict=True)])
    )


@decomposes("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def resize(
    r: ToNnapiForms,
    name: str,
    operands: Sequence[Tensor],
    x: Value,
    size: tuple[int, int],
    align_corners: bool,
    half_pixel: bool,
    out: Tensor,
) -> None:
    r.require_constants(*operands[1:])
    if align_corners and half_pixel:  # which NNAPI refuses
        rows, columns = (sampling.nearest().tolist() for sampling in samplings(x, size, False, True, True))
        r.emit("GATHER", r.step("GATHER", x, 1, rows), 2, columns, to=out)
    else:
        r.emit(name, x, *size[::-1], False, align_corners, half_pixel, to=out)


@decomposes("LSH_PROJECTION")
def lsh_projection(r: ToNnapiForms, operands: Sequence[Tensor], projection: Projection, out: Tensor) -> None:
    r.emit("LSH_PROJECTION", *operands[:3], projection if projection is Projection.DENSE else Projection.SPARSE, to=out)


@decomposes("SVDF")
def svdf(
    r: ToNnapiForms, operands: Sequence[Tensor], time_weights: Value, state: Value, outs: Sequence[Tensor]
) -> None:
    """LiteRT moves each filter's history on before a step, and NNAPI after it."""
    rows, memory = state.size // time_weights.shape[1], time_weights.shape[1]

    padded = r.step("PAD", r.reshaped(operands[4], rows, memory), [(0, 0), (0, 1)])
    before, after = r.reshaped(r.step("SLICE", padded, [0, 1], [rows, memory]), *state.shape), r.like(outs[0])
    r.emit("SVDF", *operands[:4], before, *operands[5:7], to=[after, outs[1]])
    oldest = r.step("SLICE", r.reshaped(before, rows, memory), [0, 0], [rows, 1])
    rest = r.step("SLICE", r.reshaped(after, rows, memory), [0, 0], [rows, memory - 1])
    r.emit("RESHAPE", r.step("CONCATENATION", oldest, rest, 1), outs[0].shape, to=outs[0])


@decomposes("LSTM")
def lstm(r: ToNnapiForms, operands: Sequence[Tensor], norms: Gates, outs: Sequence[Tensor]) -> None:
    r.emit("LSTM", *operands[: None if norms.forget else 23], to=outs)


@decomposes("INTEGER_LSTM", "INTEGER_SEQUENCE_LSTM")
def integer_lstm(
    r: ToNnapiForms,
    operands: Sequence[Tensor],
    x: Value,
    weights: LstmWeights,
    norms: Gates,
    cell_clip: float,
    projection_clip: float,
    intermediates: Intermediates,
    outs: Sequence[Tensor],
) -> None:
    """A QUANTIZED_LSTM for each step."""
    clip, scales, zero_point, scale = step_settings(weights, norms, projection_clip, intermediates, outs[0])
    r.require_constants(*operands[1:18])
    matrices = [
        replace(each, dtype=NnapiType.TENSOR_QUANT8_SYMM) if each.dtype in INT8 else each for each in operands[1:18]
    ]
    axis = int(x.rank == 3 and not Value.as_declared(operands[-1]).data.item())
    series, (state, cell), outputs = r.reshaped(operands[0], *[1] * (3 - x.rank), *x.shape), operands[18:20], []
    for time in range(count := series.shape[axis]):
        begin, size = ([own if at == axis else other for at in range(3)] for own, other in ((time, 0), (1, -1)))
        row = r.reshaped(r.step("SLICE", series, begin, size), series.shape[1 - axis], series.shape[2])
        results = [*(outs[1:] if time == count - 1 else map(r.like, outs[1:])), r.like(outs[1])]
        settings = float(cell_clip), clip, *scales, zero_point, scale
        r.emit("QUANTIZED_LSTM", row, *matrices, state, cell, *operands[23:27], *settings, to=results)
        state, cell, output = results
        outputs.append(output)
    r.emit("RESHAPE", r.step("CONCATENATION", *outputs, axis), outs[0].shape, to=outs[0])


@decomposes("DETECTION_POSTPROCESS")
def detection(r: ToNnapiForms, operands: Sequence[Tensor], classes: int, outs: Sequence[Tensor]) -> None:
    deltas, scores, anchors = (
        x if x.dtype.is_float else r.step("DEQUANTIZE", x, dtype=rewriter.FLOAT32) for x in operands[:3]
    )
    if scores.shape[2] == classes:  # NNAPI's first class is always the background
        scores = r.step("PAD", scores, [[0, 0], [0, 0], [1, 0]])
    boxes, labels, best, count = outs
    whole = [
        r.builder.tensor(role, rewriter.INT32, like.shape) for role, like in (("labels", labels), ("found", count))
    ]
    r.emit("DETECTION_POSTPROCESSING", scores, deltas, anchors, *operands[3:-1], False, to=[best, boxes, *whole])
    r.emit("CAST", whole[0], to=labels)
    r.emit("CAST", whole[1], to=count)
