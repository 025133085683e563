"""DETECTION_POSTPROCESSING, whose outputs have a fixed size. A score of minus infinity marks a place with no box."""

from __future__ import annotations

import math

from nnspec.model.dtypes import Array, Shape, TosaType
from nnspec.model.graph import Value
from nnspec.operators.nnapi.detection import thresholds
from nnspec.translate.nnapi_to_tosa.composites import concatenate, gather, positions, split, unrolled
from nnspec.translate.nnapi_to_tosa.expressions import Node
from nnspec.translate.nnapi_to_tosa.scope import Scope, lowers

_NONE = -math.inf


@lowers("DETECTION_POSTPROCESSING")
def detection_postprocessing(
    scope: Scope,
    scores: Value,
    deltas: Value,
    anchors: Value,
    scales: Array,
    by_class: bool,
    most: int,
    classes_of_detection: int,
    most_of_class: int,
    score_threshold: float,
    overlap_threshold: float,
    background_is_label: bool,
    shape: Shape,
) -> list[Node]:
    score_threshold, overlap_threshold = thresholds(score_threshold, overlap_threshold, scope.arithmetic)
    batch, count, classes = scores.shape[0], scores.shape[1], scores.shape[2] - 1
    centres, extents = split(scope.real(anchors), 1, 2)
    moves, logarithms = split(scope.real(deltas).part(2, 0, 4) * (1 / scales), 2, 2)
    centres, halves = centres + extents * moves, extents * logarithms.apply("EXP") / 2
    boxes, foreground = concatenate([centres - halves, centres + halves], 2), scope.real(scores).part(2, 1, classes)
    if by_class:
        of_class = boxes.reshape(batch, 1, count, 4).tile((1, classes, 1, 1)).reshape(-1, count, 4)
        candidates = _above(foreground.transpose(0, 2, 1).reshape(-1, count), score_threshold)
        kept, kept_rows = _best(candidates, most_of_class, of_class, overlap_threshold)
        final, places = _best(kept.reshape(batch, -1), most)
        rows, labels = gather(kept_rows.reshape(batch, -1, 1), places), places.binary("INTDIV", kept.shape[1])
    else:
        candidates = _above(foreground.reduce("REDUCE_MAX", 2).reshape(batch, count), score_threshold)
        kept, kept_rows = _best(candidates, most, boxes, overlap_threshold)
        final, labels = _best(gather(foreground, kept_rows).reshape(-1, classes), classes_of_detection)
        final, rows = (
            final.where(kept.reshape(-1, 1) > _NONE, _NONE),
            kept_rows.reshape(-1, 1).tile((1, final.shape[1])),
        )
    found = final.reshape(batch, -1, 1) > _NONE

    def filled(values: Node) -> Node:
        """The values, followed by zeros where no box was found, up to the output's size."""
        present = values.reshape(*found.shape[:2], -1).where(found, 0)
        return present.pad([(0, 0), (0, shape[1] - found.shape[1]), (0, 0)])

    final_boxes = gather(boxes, rows.reshape(batch, -1))
    return [
        filled(final),
        filled(final_boxes),
        filled(labels + int(background_is_label)),
        found.cast(TosaType.INT32).sum(1),
    ]


def _above(scores: Node, threshold: float) -> Node:
    return scores.where(scores > threshold, _NONE)


def _best(scores: Node, most: int, boxes: Node | None = None, overlap: float = 0) -> tuple[Node, Node]:
    """The best scores of each row in order, and their places. Each choice drops the `boxes` that overlap its own."""
    chosen, places = [], []
    for _ in unrolled(min(most, scores.shape[1])):
        chosen.append(scores.reduce("REDUCE_MAX", 1))
        places.append(scores.apply("ARGMAX", shape=scores.shape[:1], dtype=TosaType.INT32, axis=1).reshape(-1, 1))
        dropped = positions(scores, 1).equals(places[-1])
        if boxes:
            dropped |= _overlap(boxes, gather(boxes, places[-1]), overlap).reshape(*scores.shape)
        scores = scores.constant(_NONE).where(dropped, scores)
    return concatenate(chosen, 1), concatenate(places, 1)


def _overlap(boxes: Node, box: Node, threshold: float) -> Node:
    """Whether intersection over union reaches the threshold."""
    (low, high), (own_low, own_high) = split(boxes, 2, 2), split(box, 2, 2)
    sides = (high.minimum(own_high) - low.maximum(own_low)).maximum(0), high - low, own_high - own_low
    shared, areas, own_area = (each.reduce("REDUCE_PRODUCT", 2) for each in sides)
    union = areas + own_area - shared
    return (shared >= union * threshold) & (union > 0)
