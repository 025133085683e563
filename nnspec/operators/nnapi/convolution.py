"""The four convolutions."""

from typing import Annotated, TypeAlias

from nnspec.kernels import ordered
from nnspec.kernels.convolution import Filter, convolve, convolve_transposed, transposed_shape
from nnspec.kernels.window import Pads, Window
from nnspec.model.arithmetic import Arithmetic
from nnspec.model.dtypes import Array, DType, Shape
from nnspec.model.errors import InvalidError, require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.accumulation import Accumulation, Finish
from nnspec.operators.nnapi.declaration import Facts, operator
from nnspec.operators.nnapi.examples import (
    CHANNELS,
    Draw,
    Example,
    a_window,
    an_image,
    image_depth,
    image_sides,
    some_steps,
)
from nnspec.operators.nnapi.linear import Layer, has_gain, require_channel_axis
from nnspec.operators.nnapi.operands import Bias, Count, Flag, Image, Slot, rank
from nnspec.operators.nnapi.padding import (
    EDGES,
    USUAL_STRIDES,
    AnyPadding,
    Padding,
    Scheme,
    Steps,
    TransposedPadding,
    under_a_window,
)
from nnspec.operators.nnapi.quantization import OVERFLOW, Fused, has_litert_floats
from nnspec.operators.nnapi.shapes import (
    from_nhwc,
    laid_out,
    nhwc_shape,
    require_length,
    require_multiple,
    require_shape,
    reserve,
    to_nhwc,
)
from nnspec.operators.nnapi.types import FLOAT, PER_CHANNEL, QUANT8, SYMM16, Types, same, signed_weights
from nnspec.operators.registry import Trait


def _filter_types(main: DType) -> Types:
    return same(main) | PER_CHANNEL if main in QUANT8 else same(main)


Kernel: TypeAlias = Annotated[Value, Slot(_filter_types, rank(4), litert=signed_weights)]


def _convolved_shape(
    x: Value, filter: Value, bias: Value, padding: Padding, stride: Shape, nchw: bool, dilation: Shape = (1, 1)
) -> Shape:
    window = convolution_window(x, filter, padding, stride, nchw, dilation)
    return laid_out((x.shape[0], *window.output_shape(nhwc_shape(x, nchw)[1:3]), bias.size), nchw)


def _transposed_shape(x: Value, filter: Value, padding: Padding, stride: Shape, nchw: bool) -> Shape:
    pads = transposed_pads(x, filter, padding, stride, nchw)
    spatial = transposed_shape(nhwc_shape(x, nchw)[1:3], filter.shape[1:3], stride, pads)
    require(min(spatial) > 0, f"the padding leaves an output of height and width {list(spatial)}")
    return laid_out((x.shape[0], *spatial, filter.shape[0]), nchw)


_USUAL_FILTERS = ((3, 3), (1, 1), (3, 3), (1, 3), (1, 1), (3, 3), (1, 5), (5, 5), (3, 1), (2, 2), (1, 1), (1, 8))


def _a_filter(draw: Draw, groups: int = 1) -> Shape:
    depth = image_depth(draw, summed=True)
    channels = draw.size("output channels", CHANNELS, biased=True)
    return channels * groups, *a_window(draw, _USUAL_FILTERS), max(depth // groups, 1) if draw.given else depth


def _convolution_example(draw: Draw) -> Example:
    groups = draw.setting("groups", 1, usual=(2, 4, 3))
    shape = _a_filter(draw, groups)
    return {"filter": shape, "bias": shape[:1], **under_a_window(draw, shape[1:3], shape[3] * groups)}


def _depthwise_example(draw: Draw) -> Example:
    size, depth = a_window(draw, _USUAL_FILTERS), image_depth(draw, biased=True)
    channels = depth * draw.setting("multiplier", usual=(1, 2, 1, 4, 1))
    return {"filter": (1, *size, channels), "bias": (channels,), **under_a_window(draw, size, depth)}


def _transposed_example(draw: Draw) -> Example:
    shape, spatial = _a_filter(draw), image_sides(draw)
    steps = some_steps(draw, "stride", USUAL_STRIDES)
    example = steps | {"filter": shape, "bias": shape[:1], "x": an_image(draw, spatial, shape[3])}
    if "padding.scheme" not in draw.slots:
        sides = zip(EDGES, shape[1:3], strict=True)
        return example | {
            edge: min(draw.choice(edge, (0, 1, 2, 5)), taps - 1) for edges, taps in sides for edge in edges
        }
    strides, same = steps.values(), draw.setting("padding.scheme") is Scheme.SAME
    lasts = [int(draw.random.integers(1, stride + 1)) for stride in strides] if same else shape[1:3]
    wanted = [(size - 1) * stride + last for size, stride, last in zip(spatial, strides, lasts, strict=True)]
    return example | {"padding.output_shape": list(an_image(draw, wanted, shape[0]))}


_LAYER = Facts(
    traits=Trait.ACCUMULATES,
    count_terms=lambda filter, bias: filter.size // bias.size,
    quirks=[OVERFLOW],
    litert=SYMM16,
)
_FIRST_LAYER = _LAYER | Facts(
    traits=Trait.ACCUMULATES | Trait.REPEATABLE,
    shape=_convolved_shape,
    since="V1_0",
    # Android's validation reads the input's scale in place of the output's.
    later={"V1_2": lambda x, filter: has_gain(x, filter, out=x)},
)


@operator("CONV_2D", FLOAT | QUANT8, **_FIRST_LAYER | Facts(example=_convolution_example))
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
    arithmetic: Arithmetic,
) -> Array | Accumulation:
    kernel = _grouped_filter(x, filter, bias, 1, nchw)
    window = convolution_window(x, filter, padding, stride, nchw, dilation)
    return _convolved(Layer(x, filter, bias, activation, out, arithmetic), kernel, window, nchw)


def _grouped_shape(x: Value, filter: Value, bias: Value, padding: Padding, stride: Shape, nchw: bool) -> Shape:
    return _convolved_shape(x, filter, bias, padding, stride, nchw)


@operator("GROUPED_CONV_2D", FLOAT | QUANT8, **_LAYER | Facts(shape=_grouped_shape, example=_convolution_example))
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
    arithmetic: Arithmetic,
) -> Array | Accumulation:
    kernel = _grouped_filter(x, filter, bias, groups, nchw)
    window = convolution_window(x, filter, padding, stride, nchw)
    return _convolved(Layer(x, filter, bias, activation, out, arithmetic), kernel, window, nchw)


@operator("DEPTHWISE_CONV_2D", FLOAT | QUANT8, **_FIRST_LAYER | Facts(example=_depthwise_example))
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
    arithmetic: Arithmetic,
) -> Array | Accumulation:
    depth = nhwc_shape(x, nchw)[3]
    require_shape("filter", filter, 1, *filter.shape[1:3], depth * multiplier)
    _check_channels(filter, bias, axis=3)
    kernel = Filter.depthwise(filter.data[0], filter.zero_point, depth)
    window = convolution_window(x, filter, padding, stride, nchw, dilation)
    return _convolved(Layer(x, filter, bias, activation, out, arithmetic), kernel, window, nchw)


@operator("TRANSPOSE_CONV_2D", FLOAT | QUANT8, **_LAYER | Facts(shape=_transposed_shape, example=_transposed_example))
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
    arithmetic: Arithmetic,
) -> Array | Accumulation:
    kernel = _grouped_filter(x, filter, bias, 1, nchw)
    pads = transposed_pads(x, filter, padding, stride, nchw)
    reserve(_transposed_shape(x, filter, padding, stride, nchw))
    zero_point = x.zero_point

    def compute(data: Array, finish: Finish) -> Array:
        return from_nhwc(finish(convolve_transposed(to_nhwc(data, nchw), kernel, stride, pads, zero_point)), nchw)

    return Layer(x, filter, bias, activation, out, arithmetic).finished(compute, nchw)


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
    if padding.scheme is Scheme.VALID:  # the cells that no window reaches are left out, whatever shape is asked for
        return forward.pads
    full = transposed_shape(spatial, forward.size, stride, ((0, 0), (0, 0)))
    axes = zip(forward.pads, wanted, full, strict=True)
    return tuple((-before, size - whole + before) for (before, _), size, whole in axes)


def _grouped_filter(x: Value, filter: Value, bias: Value, groups: int, nchw: bool) -> Filter:
    depth, needed = nhwc_shape(x, nchw)[3], filter.shape[3] * groups
    if depth != needed:
        raise InvalidError(f'filter "{filter.name}" has {needed} input channels, but input "{x.name}" has {depth}')
    if groups > 1:
        require_multiple(f'the number of output channels of filter "{filter.name}"', filter.shape[0], groups)
    _check_channels(filter, bias, axis=0)
    return Filter(filter.data, filter.zero_point, groups)


def _check_channels(filter: Value, bias: Value, axis: int) -> None:
    require_shape("bias", bias, filter.shape[axis])
    require_channel_axis("filter", filter, axis)


def _convolved(layer: Layer, kernel: Filter, window: Window, nchw: bool) -> Array | Accumulation:
    batch, *spatial, _ = nhwc_shape(layer.x, nchw)
    reserve((batch, *window.output_shape(spatial), kernel.channels))
    is_ordered, zero_point = has_litert_floats(layer.x, layer.arithmetic), layer.x.zero_point

    def compute(data: Array, finish: Finish) -> Array:
        if is_ordered:
            return from_nhwc(finish(ordered.convolve(to_nhwc(data, nchw), kernel.by_tap, window)), nchw)
        return from_nhwc(convolve(to_nhwc(data, nchw), kernel, window, zero_point, finish), nchw)

    return layer.finished(compute, nchw)
