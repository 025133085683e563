"""Operators that refine boxes and choose among them. They compute in float32, and class 0 is the background."""

from enum import IntEnum
from typing import Annotated, NamedTuple

import numpy as np

from nnspec.kernels.boxes import Suppression, around, best_first, grown, hard_suppression, refined, sizes, suppress
from nnspec.model.arithmetic import Arithmetic
from nnspec.model.dtypes import Array, Shape
from nnspec.model.errors import require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi.declaration import Quirk, operator
from nnspec.operators.nnapi.operands import (
    INDICES,
    POSITIVE_REAL,
    SAME_QUANTIZATION,
    SAME_TYPE,
    Count,
    Flag,
    FullImage,
    Group,
    Integer,
    Matrix,
    NonNegativeReal,
    Real,
    Slot,
    Stack,
    choice,
    rank,
)
from nnspec.operators.nnapi.quantization import dequantize, encode
from nnspec.operators.nnapi.regions import COORDINATES, BatchIndices, Boxes, Strides, eighths, ordered_boxes
from nnspec.operators.nnapi.shapes import (
    from_the_data,
    nhwc_shape,
    require_indices,
    require_multiple,
    require_shape,
    reserve,
    to_nhwc,
)
from nnspec.operators.nnapi.types import FLOAT, QUANT8, SYMM16, UINT16, when_quantized


class Kernel(IntEnum):
    HARD = 0
    LINEAR = 1
    GAUSSIAN = 2


class Detections(NamedTuple):
    rows: Array
    classes: Array
    scores: Array

    def at(self, order: Array) -> "Detections":
        return Detections(*(field[order] for field in self))


@operator("AXIS_ALIGNED_BBOX_TRANSFORM", FLOAT | UINT16, COORDINATES, shape=lambda deltas: deltas.shape)
def axis_aligned_bbox_transform(
    rois: Boxes,
    deltas: Annotated[Value, Slot(when_quantized(QUANT8), rank(2), empty_axes=1)],
    batches: BatchIndices,
    image_sizes: Boxes,
    *,
    out: Tensor,
) -> Array:
    count, width = deltas.shape
    require_multiple(f'the last dimension of deltas "{deltas.name}"', width, 4)
    require_shape("rois", rois, count, 4)
    require_shape("batches", batches, count)
    require_shape("image sizes", image_sizes, image_sizes.shape[0], 2)
    require_indices("batches", batches, image_sizes.shape[0])
    limits = dequantize(image_sizes)[batches.data, np.newaxis, ::-1]
    boxes = refined(
        ordered_boxes("rois", rois)[:, np.newaxis], dequantize(deltas).reshape(count, width // 4, 4), limits
    )
    return encode(boxes.reshape(count, width), out)


def _has_ties(scores: Array) -> bool:
    return np.unique(scores).size < scores.size


def _has_tied_candidates(scores: Value, score_threshold: float) -> bool:
    real = dequantize(scores)[..., 1:]
    return _has_ties(real[real > score_threshold])


_TIES = "orders boxes of equal score by its own swaps, so it may keep others, or list them in another order"
_TIED_CANDIDATES = (Quirk(_TIES, _has_tied_candidates),)


@operator(
    "BOX_WITH_NMS_LIMIT",
    FLOAT | QUANT8,
    SAME_QUANTIZATION,
    COORDINATES,
    INDICES,
    INDICES,
    shape=from_the_data,
    quirks=_TIED_CANDIDATES,
)
def box_with_nms_limit(
    scores: Annotated[Value, Slot(ranks=rank(2), empty_axes=1)],
    boxes: Boxes,
    batches: BatchIndices,
    score_threshold: Real,
    most: Integer,
    kernel: Annotated[Kernel, choice(Kernel)],
    overlap_threshold: Real,
    sigma: Real,
    least_score: Real,
    *,
    out: Tensor,
) -> tuple[Array, ...]:
    count, classes = scores.shape
    _require_classes(scores)
    require_shape("boxes", boxes, count, classes * 4)
    require_shape("batches", batches, count)
    real_scores, real_boxes = dequantize(scores), ordered_boxes("boxes", boxes).reshape(count, classes, 4)
    rule, found = _soft_suppression(kernel, overlap_threshold, sigma, least_score), []
    for rows in np.split(np.arange(count), np.flatnonzero(np.diff(batches.data)) + 1):
        best = _best_of_each_class(real_boxes[rows], real_scores[rows], score_threshold, most, most, rule)
        found.append(best._replace(rows=rows[best.rows]).at(np.argsort(best.classes, kind="stable")))
    rows, labels, final_scores = map(np.concatenate, zip(*found, strict=True))
    return encode(final_scores, out), boxes.data.reshape(count, classes, 4)[rows, labels], labels, batches.data[rows]


def _soft_suppression(kernel: Kernel, threshold: float, sigma: float, least_score: float) -> Suppression:
    def rule(scores: Array, overlap: Array) -> tuple[Array, Array]:
        if kernel is Kernel.GAUSSIAN:
            scores = grown(scores, -overlap * overlap / sigma)
        else:
            scores = np.where(overlap < threshold, scores, scores * (1 - overlap if kernel is Kernel.LINEAR else 0))
        return scores, scores < least_score

    return rule


def _best_of_each_class(
    boxes: Array, scores: Array, threshold: float, most_of_class: int, most: int, rule: Suppression
) -> Detections:
    """Suppress within each class of `[rows, classes]`, and keep the `most` best of all, if that is not negative."""
    found = []
    for label in range(1, scores.shape[1]):
        candidates = np.flatnonzero(scores[:, label] > threshold)
        rows, kept_scores = suppress(boxes[:, label], scores[:, label], candidates, most_of_class, rule)
        found.append((rows, np.full_like(rows, label), kept_scores))
    joined = Detections(*map(np.concatenate, zip(*found, strict=True)))
    return joined.at(best_first(joined.scores)[: most if most >= 0 else None])


def _require_classes(scores: Value) -> None:
    require(scores.shape[-1] > 1, f'scores "{scores.name}" have 1 class, expected the background and at least 1 more')


@operator(
    "GENERATE_PROPOSALS",
    FLOAT | QUANT8,
    SAME_QUANTIZATION,
    COORDINATES,
    INDICES,
    shape=from_the_data,
    quirks=[Quirk(_TIES, lambda scores: any(map(_has_ties, scores.data)))],
)
def generate_proposals(
    scores: FullImage,
    deltas: FullImage,
    anchors: Annotated[Value, Slot(when_quantized(SYMM16), rank(2), quantization=eighths)],
    image_sizes: Boxes,
    strides: Strides,
    most_before: Integer,
    most_after: Integer,
    overlap_threshold: Real,
    least_size: Real,
    nchw: Flag,
    *,
    outs: tuple[Tensor, ...],
) -> tuple[Array, ...]:
    batch, height, width, count = nhwc_shape(scores, nchw)
    require_shape("deltas", deltas, batch, *((count * 4, height, width) if nchw else (height, width, count * 4)))
    require_shape("anchors", anchors, count, 4)
    require_shape("image sizes", image_sizes, batch, 2)
    ys, xs = np.indices((height, width), np.float32) * np.array(strides, np.float32).reshape(2, 1, 1)
    placed = (np.stack([xs, ys, xs, ys], axis=-1)[:, :, np.newaxis] + ordered_boxes("anchors", anchors)).reshape(-1, 4)
    all_scores, all_deltas = (to_nhwc(dequantize(value), nchw).reshape(batch, -1) for value in (scores, deltas))
    rule, found = hard_suppression(overlap_threshold), []
    for index, limits in enumerate(dequantize(image_sizes)[:, ::-1]):
        boxes = refined(placed, all_deltas[index].reshape(-1, 4), limits)
        usable = ((sizes(boxes) > least_size) & (boxes[:, :2] + sizes(boxes) / 2 < limits)).all(axis=1)
        best = best_first(all_scores[index])[: most_before if most_before > 0 else None]
        rows, kept_scores = suppress(boxes, all_scores[index], best[usable[best]], most_after, rule)
        found.append((kept_scores, boxes[rows], np.full_like(rows, index)))
    final_scores, final_boxes, batches = map(np.concatenate, zip(*found, strict=True))
    return encode(final_scores, outs[0]), encode(final_boxes, outs[1]), batches


DELTA_SCALES = Group(
    lambda **scales: np.array(list(scales.values()), np.float32),
    **dict.fromkeys(("y", "x", "height", "width"), POSITIVE_REAL),
)


def _detections_shapes(scores: Value, by_class: bool, most: int, classes_of_detection: int) -> list[Shape]:
    rows = scores.shape[0], most if by_class else most * classes_of_detection
    return [rows, (*rows, 4), rows, rows[:1]]


@operator(
    "DETECTION_POSTPROCESSING",
    FLOAT,
    SAME_TYPE,
    SAME_TYPE,
    INDICES,
    INDICES,
    shape=_detections_shapes,
    quirks=_TIED_CANDIDATES,
)
def detection_postprocessing(
    scores: Stack,
    deltas: Stack,
    anchors: Matrix,
    scales: Annotated[Array, DELTA_SCALES],
    by_class: Flag,
    most: Count,
    classes_of_detection: Integer,
    most_of_class: Integer,
    score_threshold: Real,
    overlap_threshold: NonNegativeReal,
    background_is_label: Flag,
    *,
    arithmetic: Arithmetic,
) -> tuple[Array, ...]:
    score_threshold, overlap_threshold = thresholds(score_threshold, overlap_threshold, arithmetic)
    batch, count, classes = scores.shape
    _require_classes(scores)
    require_shape("deltas", deltas, batch, count, max(deltas.shape[2], 4))
    require_shape("anchors", anchors, count, 4)
    role, limit = (
        ("detections of a class", most_of_class) if by_class else ("classes of a detection", classes_of_detection)
    )
    require(limit > 0, f"the limit on {role} is {limit}, expected 1 or more")
    shape = reserve(_detections_shapes(scores, by_class, most, classes_of_detection)[1])
    out_scores, out_boxes, labels, counts = np.zeros(shape[:2]), np.zeros(shape), np.zeros(shape[:2], int), [0] * batch

    (centres, extents), steps = np.split(dequantize(anchors), 2, axis=1), dequantize(deltas)
    if arithmetic.is_litert:  # it forms each centre and size in float64
        shares = steps[..., :4].astype(np.float64) / scales
        moved, resized = shares[..., :2] * extents + centres, np.exp(shares[..., 2:]) * extents
        all_boxes = around(moved.astype(np.float32), resized.astype(np.float32))
    else:
        all_boxes = around(
            centres + extents * steps[..., :2] / scales[:2], grown(extents, steps[..., 2:4] / scales[2:])
        )
    rule = hard_suppression(overlap_threshold)
    for index, (boxes, real_scores) in enumerate(zip(all_boxes, dequantize(scores), strict=True)):
        if by_class:
            of_class = np.broadcast_to(boxes[:, np.newaxis], (count, classes, 4))
            best = _best_of_each_class(of_class, real_scores, score_threshold, most_of_class, most, rule)
        else:
            best = _best_boxes(boxes, real_scores, score_threshold, classes_of_detection, most, rule)
        counts[index] = len(best.rows)
        filled = index, slice(counts[index])
        out_scores[filled], out_boxes[filled] = best.scores, boxes[best.rows]
        labels[filled] = best.classes if background_is_label else best.classes - 1
    return out_scores, out_boxes, labels, np.array(counts)


def thresholds(score: float, overlap: float, arithmetic: Arithmetic) -> tuple[float, float]:
    """A box must pass the first, and is dropped from the second on. LiteRT decides both ties the other way."""
    if not arithmetic.is_litert:
        require(score >= 0, f"score threshold is {score}, expected 0 or more")
        return score, overlap
    below, above = np.nextafter(np.array([score, overlap], np.float32), np.array([-np.inf, np.inf], np.float32))
    return float(below), float(above)


def _best_boxes(
    boxes: Array, scores: Array, threshold: float, classes: int, most: int, rule: Suppression
) -> Detections:
    """Suppress once, by each box's best score, and list the best `classes` of each box that is left."""
    highest = scores[:, 1:].max(axis=1)
    chosen, _ = suppress(boxes, highest, np.flatnonzero(highest > threshold), most, rule)
    ranking = best_first(scores[chosen, 1:])[:, :classes] + 1
    rows, labels = chosen.repeat(ranking.shape[1]), ranking.ravel()
    return Detections(rows, labels, scores[rows, labels])
