"""Convolutions, dense layers, matrix products and pooling."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nnspec.formats.tflite.call import Call, Operand, converts
from nnspec.model.dtypes import DType, LiteRtType, NnapiType
from nnspec.model.errors import require
from nnspec.model.graph import DYNAMIC, Quantization, Tensor
from nnspec.operators.nnapi.padding import Padding, Scheme
from nnspec.operators.nnapi.quantization import scales
from nnspec.operators.nnapi.types import INT8, INT32, PER_CHANNEL, SYMM16

Product = Callable[[Tensor, Tensor, Tensor, int, Tensor], Tensor]
"""Writes a layer of this input, these weights and bias, and this activation to this result."""


def _window(call: Call) -> list[int]:
    require(call.option("padding") in (0, 1), "the padding is neither SAME nor VALID")
    return [call.option("padding") + 1, call.option("stride_w"), call.option("stride_h")]


def _image(call: Call, position: int) -> Tensor:
    tensor = call[position]
    require(
        len(tensor.shape) == 4 and 0 not in tensor.shape,
        f'"{tensor.name}" has shape {list(tensor.shape)}, expected 4 axes',
    )
    return tensor


@converts("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")
def _pool(call: Call) -> None:
    call.emit(call.name, call[0], *_window(call), call.option("width"), call.option("height"), call.activation)


@converts("CONV_2D", "DEPTHWISE_CONV_2D")
def _convolution(call: Call) -> None:
    x, weights, is_depthwise = _image(call, 0), _image(call, 1), call.name == "DEPTHWISE_CONV_2D"
    if DYNAMIC in (x.shape[3], weights.shape[3]):
        call.refuse("on a dynamic number of channels")
    dilation = [call.option("dilation_w", 1), call.option("dilation_h", 1)]
    operator, count, tail = call.name, list[int](), list[Operand]([False, *dilation] if dilation != [1, 1] else [])
    if is_depthwise:  # converters have written wrong multipliers, and LiteRT goes by the shapes
        count = [weights.shape[3] // x.shape[3]]
    elif x.shape[3] != weights.shape[3]:
        if tail:
            call.refuse("with both groups and dilation")
        operator, count, tail = "GROUPED_CONV_2D", [x.shape[3] // weights.shape[3]], [False]

    def product(x: Tensor, weights: Tensor, bias: Tensor, activation: int, out: Tensor) -> Tensor:
        return call.emit(operator, x, weights, bias, *_window(call), *count, activation, *tail, to=[out])

    is_symmetric = not is_depthwise and np.ptp(scales(weights)) == 0
    _layer(call, product, x, weights, weights.shape[3 if is_depthwise else 0], call.out, is_symmetric)


@converts("FULLY_CONNECTED")
def _fully_connected(call: Call) -> None:
    if call.option("shuffled"):
        call.refuse("with shuffled weights")
    x, weights = call[0], call[1]
    require(
        len(weights.shape) == 2 and min(weights.shape) > 0, f'weights "{weights.name}" have shape {list(weights.shape)}'
    )
    (units, depth), keeps_rank = weights.shape, call.option("keep_rank") and len(x.shape) != 2
    if len(x.shape) == 1 or (_is_hybrid(x, weights) and x.shape[1:] != (depth,)):
        x = call.reshaped(x, (DYNAMIC, depth))

    def product(x: Tensor, weights: Tensor, bias: Tensor, activation: int, out: Tensor) -> Tensor:
        return call.emit("FULLY_CONNECTED", x, weights, bias, activation, to=[out])

    out = call.temporary("rows", call.out, (DYNAMIC, units)) if keeps_rank else call.out
    _layer(call, product, x, weights, units, out, not call.option("asymmetric"))
    if keeps_rank:
        call.finish_as(out)


@converts("TRANSPOSE_CONV")
def _transposed_convolution(call: Call) -> None:
    """With explicit padding, as NNAPI's VALID leaves out cells that LiteRT's has."""
    weights, x, (scheme, *strides) = _image(call, 1), _image(call, 2), _window(call)
    wanted, size, stride = tuple(call.known(0, slice(1, 3))), weights.shape[1:3], tuple(strides[::-1])
    if DYNAMIC in (*x.shape[1:3], *weights.shape):
        call.refuse("on a dynamic height or width")
    require(len(wanted) == 2 and min(*wanted, *stride) > 0, f"has strides {strides} to a size of {list(wanted)}")
    before = [pads[0] for pads in Padding(Scheme(scheme)).pads(wanted, size, stride)]
    top, left = before
    bottom, right = ((x.shape[1 + at] - 1) * stride[at] + size[at] - before[at] - wanted[at] for at in (0, 1))
    bias = _bias(call, 3, x, weights, weights.shape[0])
    call.emit("TRANSPOSE_CONV_2D", x, weights, bias, left, right, top, bottom, *strides, call.activation, False)


@converts("BATCH_MATMUL")
def _batch_matmul(call: Call) -> None:
    """LiteRT broadcasts the batch axes, and NNAPI does not."""
    rank = max(len(call[0].shape), len(call[1].shape))
    a, b = (call.reshaped(x, (1,) * (rank - len(x.shape)) + x.shape) for x in (call[0], call[1]))

    def repeated(x: Tensor, other: Tensor) -> Tensor:
        times = [wanted if own == 1 else 1 for own, wanted in zip(x.shape[:-2], other.shape[:-2], strict=True)]
        if DYNAMIC in times:
            call.refuse("that broadcasts along a dynamic size")
        return call.step("TILE", x, [*times, 1, 1], like=x, shape=(DYNAMIC,) * rank) if max(times, default=1) > 1 else x

    call.emit(
        "BATCH_MATMUL", repeated(a, b), repeated(b, a), *(bool(call.option(f"transpose_{side}")) for side in "ab")
    )


def _is_hybrid(x: Tensor, weights: Tensor) -> bool:
    return x.dtype.is_float and weights.dtype in INT8 | PER_CHANNEL and weights.data is not None


def _layer(
    call: Call, product: Product, x: Tensor, weights: Tensor, channels: int, out: Tensor, is_symmetric: bool
) -> None:
    """Beside float inputs, 8-bit weights make LiteRT quantize each batch as it comes, and scale the exact sums back."""
    bias = _bias(call, 2, x, weights, channels)
    if not _is_hybrid(x, weights):
        product(x, weights, bias, call.activation, out)
        return
    steps, sizes = call.temporary("steps", x), call.temporary("step", x, (DYNAMIC,) * len(x.shape))
    call.emit("DYNAMIC_QUANTIZE", x, bool(is_symmetric), to=[steps, sizes])
    whole = call.builder.constant(np.asarray(weights.data), x.dtype, name=f"{weights.name}.steps")
    sums = product(steps, whole, call.builder.constant(np.zeros(channels), x.dtype), 0, call.temporary("sums", out))
    factors = call.builder.constant(scales(weights).ravel(), x.dtype, name=f"{weights.name}.scales")
    if call.name == "CONV_2D" and not is_symmetric:
        scaled = call.step("MUL", call.step("MUL", sums, factors, 0, like=out), sizes, 0, like=out)
    else:
        scaled = call.step("MUL", sums, call.step("MUL", sizes, factors, 0, like=sizes), 0, like=out)
    call.emit("ADD", scaled, bias, call.activation, to=[out])


def _bias(call: Call, position: int, x: Tensor, weights: Tensor, channels: int) -> Tensor:
    """With the scale that NNAPI asks for. One that is left out is zero."""
    bias = call.given(position)
    dtype: DType = x.dtype if x.dtype.is_float else NnapiType.TENSOR_INT32
    if x.dtype in SYMM16 and call.option("bias_type") != "INT32":
        dtype = LiteRtType.TENSOR_INT64
    if bias and bias.data is None:
        return bias
    require(channels > 0, f'weights "{weights.name}" have no fixed number of channels')
    values, dtype = (np.ravel(bias.data), bias.dtype) if bias and bias.data is not None else (np.zeros(channels), dtype)
    scale = float(np.float32(x.scale * weights.scale)) if dtype in INT32 else 0.0
    own = bias or call.builder.tensor("bias", dtype, values.shape)
    return replace(own, shape=values.shape, quantization=Quantization(scale), data=dtype.narrow(values))
