"""Pooling. Cells of the padding do not count."""

import math

import numpy as np

from nnspec.kernels import ordered
from nnspec.kernels.pooling import window_counts, window_maxima, window_sums
from nnspec.kernels.window import Window
from nnspec.model.arithmetic import Arithmetic, Averaging
from nnspec.model.dtypes import Array, Shape
from nnspec.model.graph import Tensor, Value
from nnspec.operators.accumulation import Accumulation, Average, Cells, Maximum
from nnspec.operators.nnapi.declaration import Facts, operator
from nnspec.operators.nnapi.examples import SIDES, Draw, Example, a_window, an_image, image_depth, image_sides
from nnspec.operators.nnapi.operands import SAME_QUANTIZATION, Flag, Image
from nnspec.operators.nnapi.padding import AnyPadding, Padding, Scheme, Steps, under_a_window
from nnspec.operators.nnapi.quantization import OVERFLOW, Fused, has_litert_floats, wide
from nnspec.operators.nnapi.shapes import from_nhwc, laid_out, nhwc_shape, reserve, to_nhwc
from nnspec.operators.nnapi.types import FLOAT, QUANT8, SYMM16
from nnspec.operators.registry import Trait


def _pooled_shape(x: Value, padding: Padding, stride: Shape, size: Shape, nchw: bool, litert: bool) -> Shape:
    batch, height, width, depth = nhwc_shape(x, nchw)
    if not litert:
        pooling_window(x, padding, stride, size, nchw)
    return laid_out((batch, *padding.positions((height, width), size, stride), depth), nchw)


_USUAL_WINDOWS = ((2, 2), (3, 3), (2, 2), (1, 2), (2, 2), (3, 3), (1, 3), (2, 2))
_USUAL_STRIDES = ((2, 2), (1, 1), (2, 2), (1, 2), (2, 2), (1, 1), (2, 2))


def _example(draw: Draw) -> Example:
    is_global = draw.is_usual and draw.choice("global", (False, False, False, True))
    size, depth = image_sides(draw) if is_global else a_window(draw, _USUAL_WINDOWS), image_depth(draw)
    example = under_a_window(draw, size, depth, _USUAL_STRIDES)
    example |= {f"size.{side}": size[at] for at, side in enumerate(SIDES)}
    return example | {"x": an_image(draw, size, depth), "padding.scheme": Scheme.VALID} if is_global else example


_POOL = Facts(
    shape=_pooled_shape, count_terms=lambda size: math.prod(size), since="V1_0", example=_example, quirks=[OVERFLOW]
)


@operator(
    "AVERAGE_POOL_2D",
    FLOAT | QUANT8,
    SAME_QUANTIZATION,
    **_POOL | Facts(litert=SYMM16, traits=Trait.ACCUMULATES | Trait.REPEATABLE),
)
def average_pool_2d(
    x: Image,
    padding: AnyPadding,
    stride: Steps,
    size: Steps,
    activation: Fused,
    nchw: Flag = False,
    *,
    out: Tensor,
    arithmetic: Arithmetic,
) -> Array | Accumulation:
    window = pooling_window(x, padding, stride, size, nchw)
    sums, counts = sums_and_counts(x.data, window, nchw)
    if has_litert_floats(x, arithmetic):
        sums = from_nhwc(ordered.window_sums(to_nhwc(x.data, nchw), window), nchw)
    if x.dtype.is_float:
        return activation.fused(sums / counts, out, arithmetic)
    zero, bounds, cells = x.zero_point, activation.stored_bounds(out), Cells(to_nhwc(x.data, nchw), window)
    return Average(sums, counts, zero, zero, bounds, Averaging.STORED, terms=cells, channel_axis=1 if nchw else -1)


@operator("L2_POOL_2D", FLOAT, **_POOL | Facts(traits=Trait.ACCUMULATES | Trait.NEEDS_MODERATE_FLOATS))
def l2_pool_2d(
    x: Image,
    padding: AnyPadding,
    stride: Steps,
    size: Steps,
    activation: Fused,
    nchw: Flag = False,
    *,
    arithmetic: Arithmetic,
) -> Array:
    sums, counts = sums_and_counts(wide(x) ** 2, pooling_window(x, padding, stride, size, nchw), nchw)
    return activation.fused(np.sqrt(sums / counts), x.tensor, arithmetic)


@operator("MAX_POOL_2D", FLOAT | QUANT8, SAME_QUANTIZATION, **_POOL | Facts(litert=SYMM16, traits=Trait.REPEATABLE))
def max_pool_2d(
    x: Image,
    padding: AnyPadding,
    stride: Steps,
    size: Steps,
    activation: Fused,
    nchw: Flag = False,
    *,
    out: Tensor,
    arithmetic: Arithmetic,
) -> Array | Accumulation:
    skips_nan = x.dtype.is_float and arithmetic.is_litert
    cells = Cells(
        to_nhwc(np.fmax(x.data, -np.inf) if skips_nan else x.data, nchw), pooling_window(x, padding, stride, size, nchw)
    )
    maxima = from_nhwc(window_maxima(*cells), nchw)
    if x.dtype.is_float:
        return activation.fused(maxima, out, arithmetic)
    return Maximum(maxima, activation.stored_bounds(out), terms=cells, channel_axis=1 if nchw else -1)


def pooling_window(x: Value, padding: Padding, stride: Shape, size: Shape, nchw: bool) -> Window:
    batch, height, width, depth = nhwc_shape(x, nchw)
    window = padding.window((height, width), size, stride)
    reserve((batch, *window.padded_shape((height, width)), depth))
    return window


def sums_and_counts(values: Array, window: Window, nchw: bool) -> tuple[Array, Array]:
    image = to_nhwc(values, nchw)
    return from_nhwc(window_sums(image, window), nchw), from_nhwc(window_counts(image.shape[1:3], window), nchw)
