"""Sparse constants. Each level of a tensor is dense or in compressed rows, and its axes may be cut into blocks."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nnspec.model.dtypes import Array, Shape
from nnspec.model.errors import require


def positions(sparsity: Mapping[str, Any], shape: Shape) -> Array:
    """For each stored value, its flat position in the dense tensor."""
    order, blocked, levels = sparsity["order"], sparsity["blocked_axes"], sparsity["levels"]
    count, rank = len(shape) + len(blocked), len(shape)
    is_whole = len(levels) == count and sorted(order) == list(range(count)) and set(blocked) <= set(range(rank))
    require(is_whole and len(set(blocked)) == len(blocked), "its sparsity does not suit its shape")
    blocks = {axis: levels[order.index(rank + number)]["size"] for number, axis in enumerate(blocked)}
    require(all(size > 0 and not shape[axis] % size for axis, size in blocks.items()), "its blocks do not divide it")
    sizes = [*(size // blocks.get(axis, 1) for axis, size in enumerate(shape)), *blocks.values()]
    strides = [math.prod(shape[axis + 1 :]) for axis in range(rank)]
    strides = [*(stride * blocks.get(axis, 1) for axis, stride in enumerate(strides)), *(strides[at] for at in blocks)]
    found = np.zeros(1, np.int64)
    for axis, level in zip(order, levels, strict=True):
        found = _entered(found, level, sizes[axis], strides[axis])
    return found


def _entered(starts: Array, level: Mapping[str, Any], size: int, stride: int) -> Array:
    if not level["is_sparse"]:
        return np.add.outer(starts, np.arange(size) * stride).ravel()
    segments, indices = (np.array((level[name] or {}).get("values", ()), np.int64) for name in ("segments", "indices"))
    counts = np.diff(segments)
    is_sound = len(counts) == len(starts) and counts.sum() == len(indices) and ((counts >= 0) & (counts <= size)).all()
    require(is_sound and ((indices >= 0) & (indices < size)).all(), "its sparse indices are damaged")
    return np.asarray(starts.repeat(counts) + indices * stride)


def encoded(data: Array, sparsity: Mapping[str, Any]) -> tuple[Array, dict[str, Any]]:
    """The values to store, and the table. A constant that no longer suits its `sparsity` has every level dense."""
    if sparsity["shape"] == data.shape:
        values = data.ravel()[positions(sparsity, data.shape)]
        if np.count_nonzero(values) == np.count_nonzero(data):
            return values, _table(sparsity["order"], sparsity["blocked_axes"], sparsity["levels"])
    return data, _table(tuple(range(data.ndim)), (), [{"size": size} for size in data.shape])


def _table(order: Shape, blocked: Shape, levels: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    written = [{name: value for name, value in level.items() if value is not None} for level in levels]
    return {"order": order, "blocked_axes": blocked, "levels": written}
