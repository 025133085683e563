"""Operations on regions of a feature map. The regions stay data: the graph computes where to look."""

from __future__ import annotations

import itertools
import math

import numpy as np

from nnspec.model.dtypes import Shape, TosaType
from nnspec.model.errors import UnsupportedError
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi.regions import heatmap_flatness, pooling_bins
from nnspec.translate.nnapi_to_tosa import integers
from nnspec.translate.nnapi_to_tosa.composites import (
    concatenate,
    from_nhwc,
    gather,
    split,
    store,
    take,
    to_nhwc,
)
from nnspec.translate.nnapi_to_tosa.expressions import Node
from nnspec.translate.nnapi_to_tosa.scope import Scope, lowers

_LARGEST_TABLE = 1 << 21


def _spans(rois: Node) -> list[tuple[Node, Node]]:
    """Each region's start and end along the height, and then along the width."""
    left, top, right, bottom = split(rois, 1, 4)
    return [(top, bottom), (left, right)]


def _inverse(stride: float) -> float:
    return float(1 / np.float32(stride))


@lowers("ROI_ALIGN")
def roi_align(
    scope: Scope,
    x: Value,
    rois: Value,
    batches: Value,
    size: Shape,
    strides: tuple[float, float],
    samples: Shape,
    nchw: bool,
    out: Tensor,
) -> Node:
    images = to_nhwc(scope.real(x), nchw)
    _, height, width, depth = images.shape
    axes = zip(_spans(scope.real(rois)), map(_inverse, strides), size, samples, (height, width), strict=True)
    (rows, row_weights, row_shares), (columns, column_weights, column_shares) = (
        _samples(start * scale, end * scale, *geometry) for (start, end), scale, *geometry in axes
    )

    def crossed(vertical: Node, horizontal: Node) -> tuple[Node, Node]:
        return vertical.reshape(*vertical.shape, 1, 1, 1), horizontal.reshape(batches.size, 1, 1, size[1], -1, 1)

    rows, columns = crossed(rows + scope[batches].reshape(-1, 1, 1) * height, columns)
    row_weights, column_weights = crossed(row_weights, column_weights)
    weights = row_weights * column_weights
    if not x.dtype.is_float:  # NNAPI's weights then count 255ths
        weights = (weights * 255 + 0.5).apply("FLOOR") / 255
    cells = rows * width + columns
    values = take(images.reshape(-1, depth), 0, cells).reshape(*cells.shape[:-1], depth)
    means = (values * weights).sum(2, 4).reshape(batches.size, *size, depth) * (row_shares * column_shares)
    return from_nhwc(store(means, out), nchw)


def _samples(start: Node, end: Node, bins: int, count: int, length: int) -> tuple[Node, Node, Node]:
    """Along one axis: the cells `[region, bin, cell]` beside the samples, their weights, and one over their number.

    With no `count`, a bin has as many samples as it spans cells. The graph has room for the most, and masks the rest.
    """
    extent = (end - start).maximum(1).reshape(-1, 1, 1)
    places = np.arange(count or math.ceil(length / bins))
    present = extent.constant(1) if count else extent.constant(1).where(extent > places * bins, 0)
    share = extent.constant(1 / count) if count else present.sum(2).apply("RECIPROCAL")
    steps = share * (places + 0.5) + np.arange(bins)[:, np.newaxis]
    positions = (extent / bins * steps + start.reshape(-1, 1, 1)).minimum(length - 1)
    before = positions.apply("FLOOR")
    cells = concatenate([before, (before + 1).minimum(length - 1)], 2).cast(TosaType.INT32)
    weights = [1 - (positions - before), positions - before]
    masked = weights if count else [each * present for each in weights]
    return cells, concatenate(masked, 2), share.reshape(-1, 1, 1, 1)


@lowers("ROI_POOLING")
def roi_pooling(
    scope: Scope, x: Value, rois: Value, batches: Value, size: Shape, strides: tuple[float, float], nchw: bool
) -> Node:
    images = take(to_nhwc(scope[x], nchw), 0, scope[batches])
    count, height, width, depth = images.shape
    coordinates = scope.real(rois) if x.dtype.is_float else scope[rois].cast(TosaType.INT32) & 0xFFFF
    rows, columns = (
        _bin_masks(_nearest_cell(start, stride, length), _nearest_cell(end, stride, length), bins, length)
        for (start, end), stride, bins, length in zip(_spans(coordinates), strides, size, (height, width), strict=True)
    )
    lowest = -math.inf if x.dtype.is_float else -128
    bands = images.reshape(count, 1, height, -1).where(rows.reshape(*rows.shape, 1), lowest).reduce("REDUCE_MAX", 2)
    cells = bands.reshape(count, size[0], 1, width, depth).where(columns.reshape(count, 1, size[1], width, 1), lowest)
    filled = rows.reduce("REDUCE_ANY", 2).reshape(count, -1, 1, 1) & columns.reduce("REDUCE_ANY", 2).reshape(
        count, 1, -1, 1
    )
    maxima = cells.reduce("REDUCE_MAX", 3).reshape(count, *size, depth)
    return from_nhwc(maxima.where(filled, integers.zero_point(x)), nchw)


def _nearest_cell(coordinate: Node, stride: float, length: int) -> Node:
    if coordinate.dtype.is_float:
        reached = coordinate * _inverse(stride) >= np.arange(length) + 0.5
    else:
        every_cell = np.arange(1 << 16, dtype=np.float32) / 8 * np.float32(_inverse(stride))
        reached = coordinate >= np.searchsorted(every_cell, np.arange(length) + 0.5)
    return reached.cast(TosaType.INT32).sum(1).reshape(-1)


def _bin_masks(start: Node, end: Node, bins: int, length: int) -> Node:
    """`[region, bin, cell]`. NNAPI's edges depend on how float32 rounds, so they are looked up for each span."""
    if (length + 1) ** 2 * bins > _LARGEST_TABLE:
        raise UnsupportedError(f"the table of {bins} bins in each span of {length} cells would be too large")
    edges = np.zeros((length + 1, length + 1, bins, 2), np.int32)
    for first, last in itertools.combinations_with_replacement(range(length + 1), 2):
        for index, cells in enumerate(pooling_bins(first, last, bins, length)):
            edges[first, last, index] = cells.start, cells.stop
    low, high = split(take(start.constant(edges.reshape(-1, bins, 2)), 0, start * (length + 1) + end), 2, 2)
    return (low <= np.arange(length)) & (high > np.arange(length))


@lowers("AXIS_ALIGNED_BBOX_TRANSFORM")
def bbox_transform(scope: Scope, rois: Value, deltas: Value, batches: Value, image_sizes: Value, out: Tensor) -> Node:
    low, high = split(scope.real(rois).reshape(-1, 1, 4), 2, 2)
    moves, logarithms = split(scope.real(deltas).reshape(batches.size, -1, 4), 2, 2)
    centres, halves = (low + high) / 2 + moves * (high - low), (high - low) * logarithms.apply("EXP") / 2
    limits = take(scope.real(image_sizes), 0, scope[batches]).reverse(1).reshape(-1, 1, 2).tile((1, 1, 2))
    return store(concatenate([centres - halves, centres + halves], 2).maximum(0).minimum(limits), out)


@lowers("HEATMAP_MAX_KEYPOINT")
def heatmap_max_keypoint(
    scope: Scope, heatmaps: Value, boxes: Value, nchw: bool, outs: tuple[Tensor, Tensor]
) -> tuple[Node, Node]:
    maps = from_nhwc(to_nhwc(scope.real(heatmaps), nchw), nchw=True)
    count, keypoints, side, _ = maps.shape
    flat = maps.reshape(-1, side * side, 1)
    best = flat.apply("ARGMAX", shape=(count * keypoints, 1), dtype=TosaType.INT32, axis=1)
    row = best.binary("INTDIV", side)
    column = best - row * side

    def neighbours(index: Node) -> Node:
        """Mirrored at the edges."""
        return (side - 1) - ((side - 1) - (index + np.arange(-1, 2)).apply("ABS")).apply("ABS")

    cells = neighbours(row).reshape(-1, 3, 1) * side + neighbours(column).reshape(-1, 1, 3)
    grid = split(gather(flat, cells.reshape(-1, 9)).reshape(-1, 9), 1, 9)
    offsets, scores = _peak(grid, heatmap_flatness(heatmaps))
    shares = (concatenate([column, row], 1).cast(TosaType.FP32) + offsets + 0.5) / side
    low, high = split(scope.real(boxes).reshape(count, 1, 4), 2, 2)
    return store(scores, outs[0]), store(shares.reshape(count, keypoints, 2) * (high - low) + low, outs[1])


def _peak(grid: list[Node], flatness: float) -> tuple[Node, Node]:
    """The (x, y) offset and the height of the top of the quadratic through each 3 by 3 grid."""
    up_left, up, up_right, left, centre, right, down_left, down, down_right = grid
    slope_x, slope_y = (right - left) / 2, (down - up) / 2
    xx, yy, xy = left - centre * 2 + right, up - centre * 2 + down, (down_right - down_left - up_right + up_left) / 4
    determinant = xx * yy - xy * xy
    offsets = concatenate([xy * slope_y - yy * slope_x, xy * slope_x - xx * slope_y], 1) / determinant
    offsets = offsets.where(determinant.apply("ABS") >= xx * yy * flatness + flatness, 0)
    offsets /= (offsets.apply("ABS").reduce("REDUCE_MAX", 1) / 1.5).maximum(1)
    dx, dy = split(offsets, 1, 2)
    return offsets, centre + slope_x * dx + slope_y * dy + ((xx * dx + xy * dy) * dx + (xy * dx + yy * dy) * dy) / 2
