"""The four convolutions."""

from functools import partial
from typing import Annotated, TypeAlias

from nnspec.kernels.convolution import Filter, convolve, convolve_transposed, transposed_shape
from nnspec.kernels.window import Pads, Window
from nnspec.model.dtypes import Array, DType, Shape
from nnspec.model.errors import InvalidError, require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.accumulation import Accumulation, Finish
from nnspec.operators.nnapi.declaration import operator
from nnspec.operators.nnapi.linear import finish_layer
from nnspec.operators.nnapi.operands import Bias, Count, Flag, Image, Slot, rank
from nnspec.operators.nnapi.padding import AnyPadding, Padding, Steps, TransposedPadding
from nnspec.operators.nnapi.quantization import Fused
from nnspec.operators.nnapi.shapes import (
    from_nhwc,
    nhwc_shape,
    require_length,
    require_multiple,
    require_shape,
    reserve,
    to_nhwc,
)
from nnspec.operators.nnapi.types import FLOAT, PER_CHANNEL, QUANT8, Types, same


def _filter_types(main: DType) -> Types:
    return same(main) | PER_CHANNEL if main in QUANT8 else same(main)


Kernel: TypeAlias = Annotated[Value, Slot(_filter_types, rank(4))]


@operator("CONV_2D", FLOAT | QUANT8)
def conv_2d(
    x: Image,
    filter: Kernel,
    bias: Bias,
    padding: AnyPadding,
    stride: Steps,
    activation: Fused,
    nchw: Flag = False,
    dilation: Steps = (1, 1),
    *,
    out: Tensor,
) -> Array | Accumulation:
    kernel = _grouped_filter(x, filter, bias, 1, nchw)
    window = convolution_window(x, filter, padding, stride, nchw, dilation)
    return finish_layer(partial(_convolve, x, kernel, window, nchw), x, filter, bias, activation, out, nchw)


@operator("GROUPED_CONV_2D", FLOAT | QUANT8)
def grouped_conv_2d(
    x: Image,
    filter: Kernel,
    bias: Bias,
    padding: AnyPadding,
    stride: Steps,
    groups: Count,
    activation: Fused,
    nchw: Flag,
    *,
    out: Tensor,
) -> Array | Accumulation:
    kernel = _grouped_filter(x, filter, bias, groups, nchw)
    window = convolution_window(x, filter, padding, stride, nchw)
    return finish_layer(partial(_convolve, x, kernel, window, nchw), x, filter, bias, activation, out, nchw)


@operator("DEPTHWISE_CONV_2D", FLOAT | QUANT8)
def depthwise_conv_2d(
    x: Image,
    filter: Kernel,
    bias: Bias,
    padding: AnyPadding,
    stride: Steps,
    multiplier: Count,
    activation: Fused,
    nchw: Flag = False,
    dilation: Steps = (1, 1),
    *,
    out: Tensor,
) -> Array | Accumulation:
    depth = nhwc_shape(x, nchw)[3]
    require_shape("filter", filter, 1, *filter.shape[1:3], depth * multiplier)
    _check_channels(filter, bias, axis=3)
    kernel = filter.derived(("depthwise", depth), lambda: Filter.depthwise(filter.data[0], filter.zero_point, depth))
    window = convolution_window(x, filter, padding, stride, nchw, dilation)
    return finish_layer(partial(_convolve, x, kernel, window, nchw), x, filter, bias, activation, out, nchw)


@operator("TRANSPOSE_CONV_2D", FLOAT | QUANT8)
def transpose_conv_2d(
    x: Image,
    filter: Kernel,
    bias: Bias,
    padding: TransposedPadding,
    stride: Steps,
    activation: Fused,
    nchw: Flag,
    *,
    out: Tensor,
) -> Array | Accumulation:
    kernel = _grouped_filter(x, filter, bias, 1, nchw)
    pads = transposed_pads(x, filter, padding, stride, nchw)
    spatial = transposed_shape(nhwc_shape(x, nchw)[1:3], kernel.size, stride, pads)
    require(min(spatial) > 0, f"the padding leaves an output of height and width {list(spatial)}")
    reserve((x.shape[0], *spatial, kernel.channels))

    def compute(finish: Finish) -> Array:
        return from_nhwc(finish(convolve_transposed(to_nhwc(x.data, nchw), kernel, stride, pads, x.zero_point)), nchw)

    return finish_layer(compute, x, filter, bias, activation, out, nchw)


def convolution_window(
    x: Value, filter: Value, padding: Padding, stride: Shape, nchw: bool, dilation: Shape = (1, 1)
) -> Window:
    return padding.window(nhwc_shape(x, nchw)[1:3], filter.shape[1:3], stride, dilation)


def transposed_pads(x: Value, filter: Value, padding: Padding, stride: Shape, nchw: bool) -> Pads:
    """What is added to each edge of the full result, so mostly negative: TOSA's `out_pad`."""
    if padding.output_shape is None:
        return tuple((-before, -after) for before, after in padding.explicit)
    require_length("the output shape", padding.output_shape, 4)
    wanted = tuple(padding.output_shape[2:] if nchw else padding.output_shape[1:3])
    require(min(wanted) > 0, f"the output shape is {padding.output_shape}, expected a positive height and width")
    spatial, forward = nhwc_shape(x, nchw)[1:3], padding.window(wanted, filter.shape[1:3], stride)
    if (needed := forward.output_shape(wanted)) != spatial:
        found = f'input "{x.name}" has height and width {list(spatial)}'
        raise InvalidError(f"{found}, expected {list(needed)} for an output of shape {padding.output_shape}")
    full = transposed_shape(spatial, forward.size, stride, ((0, 0), (0, 0)))
    axes = zip(forward.pads, wanted, full, strict=True)
    return tuple((-before, size - whole + before) for (before, _), size, whole in axes)


def _grouped_filter(x: Value, filter: Value, bias: Value, groups: int, nchw: bool) -> Filter:
    depth, needed = nhwc_shape(x, nchw)[3], filter.shape[3] * groups
    if depth != needed:
        raise InvalidError(f'filter "{filter.name}" has {needed} input channels, but input "{x.name}" has {depth}')
    require_multiple(f'the number of output channels of filter "{filter.name}"', filter.shape[0], groups)
    _check_channels(filter, bias, axis=0)
    return filter.derived(("groups", groups), lambda: Filter(filter.data, filter.zero_point, groups))


def _check_channels(filter: Value, bias: Value, axis: int) -> None:
    require_shape("bias", bias, filter.shape[axis])
    if filter.dtype in PER_CHANNEL and (found := filter.tensor.quantization.channel_axis) != axis:
        raise InvalidError(f'filter "{filter.name}" has channel dimension {found}, expected {axis}')


def _convolve(x: Value, kernel: Filter, window: Window, nchw: bool, finish: Finish) -> Array:
    image = to_nhwc(x.data, nchw)
    reserve((len(image), *window.output_shape(image.shape[1:3]), kernel.channels))
    return from_nhwc(convolve(image, kernel, window, x.zero_point, finish), nchw)
