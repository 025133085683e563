"""Whether two results of a TOSA test agree.

The specification bounds the error of single operators. To carry that through a graph, the graph is run again with
each inexact result moved to the edge of its bound: all up, all down, and in a few random directions.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from weakref import WeakKeyDictionary

import numpy as np

from nnspec.kernels.floats import rounded
from nnspec.model.dtypes import Array, Shape
from nnspec.model.errors import Error
from nnspec.model.graph import Graph, Operation, Value
from nnspec.model.testcase import TestCase
from nnspec.operators.interpreter import execute
from nnspec.operators.tosa import accuracy

_RANDOM_RUNS = 6
_spreads: WeakKeyDictionary[TestCase, list[Array]] = WeakKeyDictionary()


def acceptable(test: TestCase, index: int, actual: Array, expected: Array) -> Array:
    """For each element of output `index`, whether the two agree. Integers must be equal."""
    dtype = test.graph.outputs[index].dtype
    if not dtype.is_float:
        return np.asarray(actual == expected)
    with np.errstate(all="ignore"):
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
        same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
        if same.all():
            return np.asarray(same)
        allowed, difference = allowed_error(test, index, expected), np.abs(actual - expected)
        flushed = (actual * expected == 0) & (difference < accuracy.smallest_normal(dtype)) & (dtype.bits > 8)
        return np.asarray(same | flushed | (difference <= allowed))


def allowed_error(test: TestCase, index: int, expected: Array) -> Array:
    """How far apart two float results may be, when each may err. `expected` is float64."""
    if test.tolerance:
        sizes = np.where(np.isfinite(expected), np.abs(expected), 0)
        return np.asarray(test.tolerance.absolute + test.tolerance.relative * sizes)
    if test not in _spreads:
        with np.errstate(all="ignore"):
            _spreads[test] = _spread(test)
    return _spreads[test][index].reshape(expected.shape)


def _spread(test: TestCase) -> list[Array]:
    exact = [result.astype(np.float64) for result in execute(test)]
    spread = [np.zeros(result.shape) for result in exact]
    random = np.random.default_rng(0)
    directions: list[Callable[[Shape], Array]] = [np.ones, lambda shape: -np.ones(shape)]
    if sum(len(graph.operations) for graph in test.graph.walk()) > 1:
        directions += [lambda shape: random.choice([-1, 1], shape)] * _RANDOM_RUNS
    for direction in directions:
        with suppress(Error):  # moved values may be ones that a later operation refuses
            moved = _run_moved(test, direction)
            spread = [np.fmax(far, np.abs(new - old)) for far, new, old in zip(spread, moved, exact, strict=True)]
    return [np.asarray(far) for far in spread]


def _run_moved(test: TestCase, direction: Callable[[Shape], Array]) -> list[Array]:
    def move(graph: Graph, operation: Operation, operands: Sequence[Value], results: Sequence[Value]) -> None:
        for result in results:
            if (bound := accuracy.error_bound(operation, operands, result)) is not None:
                values = result.data.astype(np.float64) + 2 * bound * direction(result.shape)
                result.data = rounded(np.asarray(values), result.dtype.storage)

    return [result.astype(np.float64) for result in execute(test, observer=move)]
