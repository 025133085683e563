"""Axis-aligned boxes in float32. A box is the last axis: its two least coordinates, then its two greatest."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from nnspec.model import limits, work
from nnspec.model.dtypes import Array

_OVERLAP = 100  # the products that take as long as one


def sizes(boxes: Array) -> Array:
    return np.asarray(boxes[..., 2:] - boxes[..., :2])


def around(centres: Array, extents: Array) -> Array:
    return np.concatenate([centres - extents / 2, centres + extents / 2], axis=-1)


def grown(extents: Array, logarithms: Array) -> Array:
    # In float64, so that the result does not depend on which float32 exp the processor has.
    return np.asarray(extents * np.exp(logarithms, dtype=np.float64).astype(np.float32))


def refined(boxes: Array, deltas: Array, limits: Array) -> Array:
    """Move each centre by a share of the size, scale the size by an exponential, and keep between 0 and `limits`."""
    centres = (boxes[..., :2] + boxes[..., 2:]) / 2 + deltas[..., :2] * sizes(boxes)
    moved = around(centres, grown(sizes(boxes), deltas[..., 2:]))
    return np.asarray(np.minimum(np.maximum(moved, 0), np.concatenate([limits, limits], axis=-1)))


def overlaps(boxes: Array, box: Array) -> Array:
    """Intersection over union."""
    shared = np.maximum(np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2]), 0).prod(axis=1)
    return np.asarray(shared / (sizes(boxes).prod(axis=1) + sizes(box).prod() - shared))


Suppression = Callable[[Array, Array], tuple[Array, Array]]
"""From the scores of boxes and their overlaps with a chosen one, to their new scores and whether each is dropped."""


def hard_suppression(threshold: float) -> Suppression:
    return lambda scores, overlap: (scores, overlap >= threshold)


def suppress(boxes: Array, scores: Array, candidates: Array, most: int, rule: Suppression) -> tuple[Array, Array]:
    """Non-maximum suppression: the indices and scores of the chosen boxes, at most `most` unless that is negative."""
    rounds = candidates.size if most < 0 else min(most, candidates.size)
    limits.check("work", rounds * candidates.size * _OVERLAP, f"comparing {candidates.size:,} boxes with one another")
    work.spend(2 * work.NUMPY_CALL)
    chosen: list[int] = []
    scores = scores.copy()
    while candidates.size and len(chosen) != most:
        work.spend(20 * work.NUMPY_CALL + candidates.size * _OVERLAP)
        best = np.argmax(scores[candidates])
        chosen.append(candidates[best])
        candidates = np.delete(candidates, best)
        scores[candidates], dropped = rule(scores[candidates], overlaps(boxes[candidates], boxes[chosen[-1]]))
        candidates = candidates[~dropped]
    return np.array(chosen, np.intp), scores[chosen]


def best_first(scores: Array) -> Array:
    """The order of falling score along the last axis, in which equal scores keep their places."""
    return ascending(-scores)


def ascending(values: Array) -> Array:
    """The stable order of the values along the last axis."""
    work.spend(values.size * values.shape[-1].bit_length() * 2 * work.ELEMENT)
    return np.argsort(values, kind="stable")
