"""Operators that read a feature map inside regions, which are rows of [x1, y1, x2, y2]."""

import math
from collections.abc import Iterator
from typing import Annotated, TypeAlias

import numpy as np

from nnspec.kernels.boxes import sizes
from nnspec.kernels.fixed_point import Multiplier, rescale
from nnspec.kernels.floats import round_away
from nnspec.model import work
from nnspec.model.dtypes import Array, NnapiType, Shape
from nnspec.model.errors import InvalidError, require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi.declaration import operator
from nnspec.operators.nnapi.operands import (
    POSITIVE_REAL,
    SAME_QUANTIZATION,
    SAME_TYPE,
    Flag,
    FullImage,
    Slot,
    integer,
    pair,
    rank,
)
from nnspec.operators.nnapi.quantization import centred, dequantize, encode, saturate, wide
from nnspec.operators.nnapi.shapes import (
    from_nhwc,
    laid_out,
    nhwc_shape,
    require_indices,
    require_shape,
    reserve,
    to_nhwc,
)
from nnspec.operators.nnapi.types import FLOAT, INT32, QUANT8, UINT16, only, when_quantized

_WEIGHT_SCALE = np.float32(1) / np.float32(255)


def eighths(*_: Tensor) -> tuple[float, int]:
    """Quantized coordinates count eighths of a pixel."""
    return 0.125, 0


COORDINATES = Slot(when_quantized(UINT16), quantization=eighths)

Boxes: TypeAlias = Annotated[Value, Slot(when_quantized(UINT16), rank(2), empty_axes=1, quantization=eighths)]
BatchIndices: TypeAlias = Annotated[Value, Slot(only(INT32), rank(1), empty_axes=1)]
Size: TypeAlias = Annotated[Shape, pair(integer(least=1), width_first=False)]
Strides: TypeAlias = Annotated[tuple[float, float], pair(POSITIVE_REAL, width_first=False)]
"""The pixels of the original image in one cell of the feature map, as (height, width)."""


def ordered_boxes(role: str, value: Value) -> Array:
    """The real coordinates, four to a row."""
    boxes = dequantize(value).reshape(-1, 4)
    if (wrong := ~(boxes[:, :2] <= boxes[:, 2:]).all(axis=1)).any():
        raise InvalidError(f'{role} "{value.name}" hold {boxes[wrong][0].tolist()}, expected x1 <= x2 and y1 <= y2')
    return boxes


def regions_in_cells(x: Value, rois: Value, batches: Value, strides: tuple[float, float], nchw: bool) -> Array:
    """`[region, start or end, y or x]` in cells of the feature map."""
    batch, height, width, _ = nhwc_shape(x, nchw)
    require_shape("rois", rois, batches.size, 4)
    require_indices("batches", batches, batch)
    corners = ordered_boxes("rois", rois).reshape(-1, 2, 2)[..., ::-1] * (1 / np.array(strides, np.float32))
    inside = ((corners >= 0) & (corners <= (height, width))).all(axis=(1, 2))
    require(inside.all(), f'a region of rois "{rois.name}" reaches outside the feature map of {height} by {width}')
    return np.asarray(corners)


def _regions_shape(x: Value, batches: Value, size: Shape, nchw: bool) -> Shape:
    return laid_out((batches.size, *size, nhwc_shape(x, nchw)[3]), nchw)


@operator("ROI_ALIGN", FLOAT | QUANT8, shape=_regions_shape)
def roi_align(
    x: FullImage,
    rois: Boxes,
    batches: BatchIndices,
    size: Size,
    strides: Strides,
    samples: Annotated[Shape, pair(integer(least=0), width_first=False)],
    nchw: Flag,
    *,
    out: Tensor,
) -> Array:
    """Each cell of the output is the mean of bilinear samples. Quantized, their weights count 255ths."""
    images = to_nhwc(wide(x) if x.dtype.is_float else centred(x), nchw)
    result = np.zeros(reserve((batches.size, *size, images.shape[3])), images.dtype)
    for index, (start, end) in enumerate(regions_in_cells(x, rois, batches, strides, nchw)):
        image, steps = images[batches.data[index]], np.maximum(end - start, 1) / np.array(size, np.float32)
        counts = [given or int(np.ceil(step)) for given, step in zip(samples, steps, strict=True)]
        shape = reserve((size[0], counts[0], size[1], counts[1], image.shape[2]))
        work.spend(80 * work.NUMPY_CALL + 16 * work.ELEMENT * math.prod(shape))
        rows, columns = (
            _samples(start[axis], steps[axis], size[axis], counts[axis], image.shape[axis]) for axis in (0, 1)
        )
        for cells, weights in _corners(image, rows, columns):
            factors = weights if x.dtype.is_float else round_away(weights / _WEIGHT_SCALE).astype(np.int64)
            result[index] += (cells * factors).reshape(shape).sum(axis=(1, 3))
        result[index] = _mean(result[index], counts[0] * counts[1], x, out)
    return from_nhwc(result, nchw)


_Samples: TypeAlias = list[tuple[Array, Array]]
"""For the cell before each sample and for the one after it, the indices and the weights."""


def _samples(start: Array, step: Array, bins: int, count: int, length: int) -> _Samples:
    spacing = step / np.float32(count)
    firsts = step * np.arange(bins, dtype=np.float32) + start + spacing / 2
    positions = np.add.outer(firsts, spacing * np.arange(count, dtype=np.float32)).ravel()
    positions = np.minimum(positions, length - 1)
    before, beyond = positions.astype(np.intp), positions % 1
    return [(before, 1 - beyond), (np.minimum(before + 1, length - 1), beyond)]


def _corners(image: Array, rows: _Samples, columns: _Samples) -> Iterator[tuple[Array, Array]]:
    for row, row_weights in rows:
        for column, column_weights in columns:
            yield image[np.ix_(row, column)], np.outer(row_weights, column_weights)[..., np.newaxis]


def _mean(sums: Array, count: int, x: Value, out: Tensor) -> Array:
    if x.dtype.is_float:
        return sums / count
    scale = np.float32(x.scale) * _WEIGHT_SCALE / np.float32(out.scale) / np.float32(count)
    require(scale < 1, f'output "{out.name}" has scale {out.scale:.9g}, expected more than {x.scale / 255 / count:.9g}')
    return saturate(rescale(NnapiType.TENSOR_INT32.narrow(sums), Multiplier.of(scale)) + out.zero_point, out)


@operator("ROI_POOLING", FLOAT | QUANT8, SAME_QUANTIZATION, shape=_regions_shape)
def roi_pooling(x: FullImage, rois: Boxes, batches: BatchIndices, size: Size, strides: Strides, nchw: Flag) -> Array:
    """Each cell of the output is the maximum of a bin of whole cells, or a real 0 when the bin is empty."""
    require(rois.size, f'rois "{rois.name}" has shape {list(rois.shape)}, but it may not be empty')
    images = to_nhwc(x.data, nchw)
    result = np.full(reserve((batches.size, *size, images.shape[3])), x.zero_point, images.dtype)
    for index, (start, end) in enumerate(round_away(regions_in_cells(x, rois, batches, strides, nchw))):
        image = images[batches.data[index]]
        rows, columns = (pooling_bins(start[axis], end[axis], size[axis], image.shape[axis]) for axis in (0, 1))
        work.spend((20 + 4 * sum(size)) * work.NUMPY_CALL + work.ELEMENT * image.size)
        if rows and columns:
            bands = np.stack([image[cells].max(axis=0) for cells in rows])
            result[index, : len(rows), : len(columns)] = np.stack([bands[:, cells].max(axis=1) for cells in columns], 1)
    return from_nhwc(result, nchw)


def pooling_bins(start: float, end: float, count: int, length: int) -> list[slice]:
    """The bins from cell `start` to cell `end` inclusive, without the last ones where they lie past `length`."""
    step = np.float32(end - start + 1) / np.float32(count)
    edges = step * np.arange(count + 1, dtype=np.float32) + np.float32(start)
    bins = zip(np.floor(edges[:-1]), np.ceil(edges[1:]), strict=True)
    return [slice(int(first), int(max(stop, first + 1))) for first, stop in bins if first < length]


def _keypoints_shapes(heatmaps: Value, nchw: bool) -> list[Shape]:
    count, _, _, keypoints = nhwc_shape(heatmaps, nchw)
    return [(count, keypoints), (count, keypoints, 2)]


@operator("HEATMAP_MAX_KEYPOINT", FLOAT | QUANT8, SAME_TYPE, COORDINATES, shape=_keypoints_shapes)
def heatmap_max_keypoint(
    heatmaps: FullImage, boxes: Boxes, nchw: Flag, *, outs: tuple[Tensor, Tensor]
) -> tuple[Array, Array]:
    count, side, width, keypoints = nhwc_shape(heatmaps, nchw)
    require(side == width >= 2, f'heatmaps "{heatmaps.name}" are {side} by {width}, expected squares of 2 or more')
    require_shape("boxes", boxes, count, 4)
    maps = from_nhwc(to_nhwc(dequantize(heatmaps), nchw), nchw=True).reshape(-1, side, side)
    row, column = np.divmod(maps.reshape(len(maps), -1).argmax(axis=1), side)
    mirrored = np.pad(maps, ((0, 0), (1, 1), (1, 1)), "reflect")
    grids = np.lib.stride_tricks.sliding_window_view(mirrored, (1, 3, 3))[np.arange(len(maps)), row, column, 0]
    offsets, scores = _peak(grids, heatmap_flatness(heatmaps))
    shares = (np.stack([column, row], axis=1).astype(np.float32) + offsets + 0.5) / side
    corners = ordered_boxes("boxes", boxes)[:, np.newaxis]
    points = shares.reshape(count, keypoints, 2) * sizes(corners) + corners[..., :2]
    return encode(scores.reshape(count, keypoints), outs[0]), encode(points, outs[1])


def heatmap_flatness(heatmaps: Value) -> float:
    """Below about this determinant, a peak is too flat to be moved off its cell."""
    return 1e-3 if heatmaps.dtype is NnapiType.TENSOR_FLOAT16 else 1e-5


def _peak(grids: Array, flatness: float) -> tuple[Array, Array]:
    """The (x, y) offset and the height of the top of the quadratic that fits each 3 by 3 grid around its centre."""
    (up_left, up, up_right), (left, centre, right), (down_left, down, down_right) = grids.transpose(1, 2, 0)
    slope_x, slope_y = (right - left) / 2, (down - up) / 2
    xx, yy, xy = left - 2 * centre + right, up - 2 * centre + down, (down_right - down_left - up_right + up_left) / 4
    determinant = xx * yy - xy * xy
    offsets = np.stack([xy * slope_y - yy * slope_x, xy * slope_x - xx * slope_y]) / determinant
    offsets[:, np.abs(determinant) < flatness + flatness * (xx * yy)] = 0
    dx, dy = offsets * np.minimum(1.5 / np.abs(offsets).max(axis=0), 1)
    heights = centre + slope_x * dx + slope_y * dy + ((xx * dx + xy * dy) * dx + (xy * dx + yy * dy) * dy) / 2
    return np.stack([dx, dy], axis=1), heights
