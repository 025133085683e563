"""How far apart two right results of a TOSA graph may be.

The specification bounds the error of single operators. To carry that through a graph, the graph is run again with
each inexact result moved to the edge of its bound: all up, all down, and in a few random directions.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from nnspec.kernels.floats import rounded
from nnspec.model.dtypes import Array, Shape
from nnspec.model.errors import Error
from nnspec.model.graph import Graph, Operation, Value
from nnspec.model.testcase import TestCase
from nnspec.operators.interpreter import execute
from nnspec.operators.tosa import accuracy

_RANDOM_RUNS = 6


def spreads(test: TestCase) -> list[Array]:
    """For each output, how far each element may be off."""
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
