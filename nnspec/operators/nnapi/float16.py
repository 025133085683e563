"""The operators that Android's executor computes in float16 step by step, where nnspec rounds only the result.

`generate` keeps a float16 test only if these results are within its tolerance too.
"""

from collections.abc import Callable, Sequence

import numpy as np

from nnspec.model.dtypes import Array
from nnspec.model.graph import Value


def folded(combine: np.ufunc, values: Array, axes: Sequence[int]) -> Array:
    """A sum or product that is rounded after each term. The axes stay, with length 1."""
    axes = sorted({axis % values.ndim for axis in axes})
    rows = np.moveaxis(values, axes, range(-len(axes), 0))
    rows = rows.reshape(*rows.shape[: -len(axes)], -1).astype(np.float16)
    return np.expand_dims(combine.accumulate(rows, -1)[..., -1], axes)


def batch_matmul(a: Value, b: Value, transpose_a: bool, transpose_b: bool) -> Array:
    left, right = a.data.mT if transpose_a else a.data, b.data.mT if transpose_b else b.data
    return folded(np.add, left[..., np.newaxis] * right[..., np.newaxis, :, :], [-2])


def log_softmax(x: Value, beta: float, axis: int) -> Array:
    logits = (x.data - x.data.max(axis, keepdims=True)) * np.float16(beta)
    return np.asarray(logits - np.log(folded(np.add, np.exp(logits), [axis])))


def instance_normalization(x: Value, gamma: float, beta: float, epsilon: float, nchw: bool) -> Array:
    def mean(values: Array) -> Array:
        sums = folded(np.add, values, (2, 3) if nchw else (1, 2))
        return np.asarray(sums / np.float16(values.size // sums.size))

    centred = x.data - mean(x.data)
    deviation = np.sqrt(mean(centred * centred) + np.float16(epsilon))
    return np.asarray(centred * np.float16(gamma) / deviation + np.float16(beta))


def recurrent_step(x: Array, state: Array, cell: Sequence[Value], activation: Callable[[Array], Array]) -> Array:
    """One step of a basic recurrent cell. Its sum starts at the bias."""
    weights, recurrent_weights, bias = (value.data for value in cell[:3])
    first = np.broadcast_to(bias[:, np.newaxis], (*state.shape, 1))
    products = x[:, np.newaxis] * weights, state.astype(np.float16)[:, np.newaxis] * recurrent_weights
    sums = folded(np.add, np.concatenate([first, *products], -1), [-1])[..., 0]
    return activation(sums.astype(np.float32)).astype(np.float16)
