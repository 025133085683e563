"""The four convolutions."""

from dataclasses import replace
from typing import Annotated, TypeAlias

import numpy as np

from nnspec.kernels import ordered
from nnspec.kernels.convolution import Filter, convolve, convolve_transposed, transposed_shape
from nnspec.kernels.window import Pads, Window
from nnspec.model.arithmetic import Arithmetic
from nnspec.model.dtypes import Array, DType, Shape
from nnspec.model.errors import InvalidError, require
from nnspec.model.graph import Quantization, Tensor, Value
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
from nnspec.operators.nnapi.linear import has_gain
from nnspec.operators.nnapi.operands import Bias, Count, Flag, Image, Slot, integer, rank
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
from nnspec.operators.nnapi.quantization import OVERFLOW, Fused, has_litert_floats, scales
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
from nnspec.operators.nnapi.types import FLOAT, INT8, PER_CHANNEL, QUANT8, SYMM16, Types, same, signed_weights
from nnspec.operators.nnapi.weighted_sum import WeightedSum
from nnspec.operators.registry import Trait


def _filter_types(main: DType) -> Types:
    return same(main) | PER_CHANNEL if main in QUANT8 else same(main)


Kernel: TypeAlias = Annotated[Value, Slot(_filter_types, rank(4), litert=signed_weights)]


def _shape_under(
    x: Value, filter: Value, axis: int, padding: Padding, stride: Shape, nchw: bool, dilation: Shape, litert: bool
) -> Shape:
    """`axis` is the filter's axis of output channels."""
    if not litert:
        convolution_window(x, filter, padding, stride, nchw, dilation)
    spatial = padding.positions(nhwc_shape(x, nchw)[1:3], filter.shape[1:3], stride, dilation)
    return laid_out((x.shape[0], *spatial, filter.shape[axis]), nchw)


def _convolved_shape(
    x: Value, filter: Value, padding: Padding, stride: Shape, nchw: bool, dilation: Shape, litert: bool
) -> Shape:
    return _shape_under(x, filter, 0, padding, stride, nchw, dilation, litert)


def _depthwise_shape(
    x: Value, filter: Value, padding: Padding, stride: Shape, nchw: bool, dilation: Shape, litert: bool
) -> Shape:
    return _shape_under(x, filter, 3, padding, stride, nchw, dilation, litert)


def _transposed_shape(x: Value, filter: Value, padding: Padding, stride: Shape, nchw: bool, litert: bool) -> Shape:
    pads = transposed_pads(x, filter, padding, stride, nchw, litert)
    spatial = transposed_shape(nhwc_shape(x, nchw)[1:3], filter.shape[1:3], stride, pads)
    require(min(spatial) > 0, f"the padding leaves an output of height and width {list(spatial)}")
    return laid_out((x.shape[0], *spatial, filter.shape[0]), nchw)


_USUAL_FILTERS = (*[(3, 3), (1, 1), (3, 3)] * 3, (1, 3), (1, 5), (5, 5), (2, 2), (3, 1), (1, 8))


def _a_filter(draw: Draw, groups: int = 1) -> Shape:
    depth = image_depth(draw, summed=True)
    channels = draw.size("output channels", CHANNELS, biased=True)
    return channels * groups, *a_window(draw, _USUAL_FILTERS), max(depth // groups, 1) if draw.given else depth


def _convolution_example(draw: Draw) -> Example:
    groups = draw.setting("groups", 1, usual=(2, 4, 3))
    if not draw.slots["x"].is_strict:  # LiteRT finds the groups from the shapes
        groups = draw.choice("groups", (*[1] * 9, 2))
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
    count_terms=lambda filter: filter.size // filter.shape[0],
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
    litert: bool,
    arithmetic: Arithmetic,
) -> Array | Accumulation:
    """LiteRT convolves in groups if the filter has fewer input channels than the image."""
    groups = max(nhwc_shape(x, nchw)[3] // filter.shape[3], 1) if litert else 1
    layer = WeightedSum(x, _as_read(filter, litert), bias, activation, out, arithmetic, litert=litert)
    kernel, window = (
        _grouped_filter(layer, groups, nchw),
        convolution_window(x, filter, padding, stride, nchw, dilation),
    )
    if layer.is_hybrid and np.ptp(scales(filter.tensor)):
        return layer.hybrid(lambda steps: convolve(steps, kernel, window), symmetric=False, weights_first=True)
    return _convolved(layer, kernel, window, nchw, symmetric=True)


def _grouped_shape(x: Value, filter: Value, padding: Padding, stride: Shape, nchw: bool) -> Shape:
    return _convolved_shape(x, filter, padding, stride, nchw, (1, 1), False)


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
    litert: bool,
    arithmetic: Arithmetic,
) -> Array | Accumulation:
    layer = WeightedSum(x, filter, bias, activation, out, arithmetic, litert=litert)
    kernel = _grouped_filter(layer, groups, nchw)
    return _convolved(layer, kernel, convolution_window(x, filter, padding, stride, nchw), nchw)


_DEPTHWISE = Facts(
    shape=_depthwise_shape, count_terms=lambda filter: filter.size // filter.shape[3], example=_depthwise_example
)


@operator("DEPTHWISE_CONV_2D", FLOAT | QUANT8, **_FIRST_LAYER | _DEPTHWISE)
def depthwise_conv_2d(
    x: Image,
    filter: Kernel,
    bias: Bias,
    padding: AnyPadding,
    stride: Steps,
    multiplier: Annotated[int, replace(integer(least=1), litert_form=integer())],
    activation: Fused,
    nchw: Flag = False,
    dilation: Steps = (1, 1),
    *,
    out: Tensor,
    litert: bool,
    arithmetic: Arithmetic,
) -> Array | Accumulation:
    depth, filter = nhwc_shape(x, nchw)[3], _as_read(filter, litert)
    if litert:  # converters have written wrong multipliers, and LiteRT goes by the shapes
        multiplier = filter.shape[3] // depth
    require_shape("filter", filter, 1, *filter.shape[1:3], depth * multiplier)
    layer = WeightedSum(x, filter, bias, activation, out, arithmetic, litert=litert)
    layer.check_channels("filter", axis=3)
    kernel = Filter.depthwise(filter.data[0], filter.zero_point, depth)
    return _convolved(layer, kernel, convolution_window(x, filter, padding, stride, nchw, dilation), nchw)


@operator(
    "TRANSPOSE_CONV_2D",
    FLOAT | QUANT8,
    **_LAYER
    | Facts(
        traits=Trait.ACCUMULATES | Trait.NEEDS_MODERATE_FLOATS, shape=_transposed_shape, example=_transposed_example
    ),
)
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
    litert: bool,
    arithmetic: Arithmetic,
) -> Array | Accumulation:
    layer = WeightedSum(x, _as_read(filter, litert), bias, activation, out, arithmetic, litert=litert)
    kernel, pads = _grouped_filter(layer, 1, nchw), transposed_pads(x, filter, padding, stride, nchw, litert)
    reserve(_transposed_shape(x, filter, padding, stride, nchw, litert))
    if layer.is_hybrid:
        return layer.hybrid(
            lambda steps: convolve_transposed(steps, kernel, stride, pads, 0), symmetric=False, weights_first=True
        )
    zero_point = x.zero_point

    def compute(data: Array, finish: Finish) -> Array:
        return from_nhwc(finish(convolve_transposed(to_nhwc(data, nchw), kernel, stride, pads, zero_point)), nchw)

    return layer.finished(compute, nchw)


def _as_read(filter: Value, litert: bool) -> Value:
    """LiteRT's convolutions ignore the zero point of an int8 filter."""
    if not (litert and filter.zero_point and filter.dtype in INT8):
        return filter
    return Value(replace(filter.tensor, quantization=Quantization(filter.scale)), filter.data)


def convolution_window(
    x: Value, filter: Value, padding: Padding, stride: Shape, nchw: bool, dilation: Shape = (1, 1)
) -> Window:
    return padding.window(nhwc_shape(x, nchw)[1:3], filter.shape[1:3], stride, dilation)


def transposed_pads(x: Value, filter: Value, padding: Padding, stride: Shape, nchw: bool, litert: bool = False) -> Pads:
    """What is added to each edge of the full result, so mostly negative: TOSA's `out_pad`."""
    if padding.output_shape is None:
        return tuple((-before, -after) for before, after in padding.explicit)
    require_length("the output shape", padding.output_shape, 4)
    wanted = tuple(padding.output_shape[2:] if nchw else padding.output_shape[1:3])
    require(min(wanted) > 0, f"the output shape is {padding.output_shape}, expected a positive height and width")
    spatial = nhwc_shape(x, nchw)[1:3]
    full = transposed_shape(spatial, filter.shape[1:3], stride, ((0, 0), (0, 0)))
    axes = zip(padding.pads(wanted, filter.shape[1:3], stride), wanted, full, strict=True)
    to_wanted = tuple((-before, size - whole + before) for (before, _), size, whole in axes)
    if litert:
        own, given = [x.shape[0], filter.shape[0]], [padding.output_shape[0], padding.output_shape[1 if nchw else 3]]
        require(given == own, f"the output shape has batch and channels {given}, where LiteRT's kernel needs {own}")
        return to_wanted
    forward = padding.window(wanted, filter.shape[1:3], stride)
    if (needed := forward.output_shape(wanted)) != spatial:
        found = f'input "{x.name}" has height and width {list(spatial)}'
        raise InvalidError(f"{found}, expected {list(needed)} for an output of shape {padding.output_shape}")
    # With VALID, NNAPI leaves out the cells that no window reaches, whatever shape is asked for.
    return forward.pads if padding.scheme is Scheme.VALID else to_wanted


def _grouped_filter(layer: WeightedSum, groups: int, nchw: bool) -> Filter:
    x, filter = layer.x, layer.weights
    depth, needed = nhwc_shape(x, nchw)[3], filter.shape[3] * groups
    if depth != needed:
        raise InvalidError(f'filter "{filter.name}" has {needed} input channels, but input "{x.name}" has {depth}')
    if groups > 1:
        require_multiple(f'the number of output channels of filter "{filter.name}"', filter.shape[0], groups)
    layer.check_channels("filter", axis=0)
    return Filter(filter.data, filter.zero_point, groups)


def _convolved(
    layer: WeightedSum, kernel: Filter, window: Window, nchw: bool, symmetric: bool = False
) -> Array | Accumulation:
    batch, *spatial, _ = nhwc_shape(layer.x, nchw)
    reserve((batch, *window.output_shape(spatial), kernel.channels))
    if layer.is_hybrid:
        return layer.hybrid(lambda steps: convolve(steps, kernel, window), symmetric)
    is_ordered, zero_point = has_litert_floats(layer.x, layer.arithmetic), layer.x.zero_point

    def compute(data: Array, finish: Finish) -> Array:
        if is_ordered:
            return from_nhwc(finish(ordered.convolve(to_nhwc(data, nchw), kernel.by_tap, window)), nchw)
        return from_nhwc(convolve(to_nhwc(data, nchw), kernel, window, zero_point, finish), nchw)

    return layer.finished(compute, nchw)
