"""How far apart two right results of a TOSA graph may be.

The specification bounds the error of single operators. To carry that through a graph, the graph is run again with
each inexact result moved to the edge of its bound: all up, all down, and in a few random directions.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from nnspec.graph import flow
from nnspec.kernels.floats import rounded
from nnspec.model.dtypes import Array, Shape
from nnspec.model.errors import Error
from nnspec.model.graph import Graph, Operation, Tensor, Value
from nnspec.model.testcase import TestCase
from nnspec.operators.tosa import accuracy
from nnspec.runtime.interpreter import execute

_RANDOM_RUNS = 6
_MARGIN = 2

Bound: TypeAlias = Callable[[Operation, Sequence[Value], Value], Array | None]
Direction: TypeAlias = Callable[[Shape], Array]


def spreads(test: TestCase, bound: Bound = accuracy.error_bound) -> list[Array]:
    """For each output, how far each element may be off. That is never infinite, which would let any value pass."""
    exact = [result.astype(np.float64) for result in execute(test)]
    spread = [np.zeros(result.shape) for result in exact]
    random = np.random.default_rng(0)
    directions: list[Direction] = [np.ones, lambda shape: -np.ones(shape)]
    if sum(len(graph.operations) for graph in test.graph.walk()) > 1:
        directions += [lambda shape: random.choice([-1, 1], shape)] * _RANDOM_RUNS
    for direction in directions:
        with suppress(Error), np.errstate(all="ignore"):  # moved values may be ones that a later operation refuses
            rows = zip(spread, _run_moved(test, bound, direction), exact, strict=True)
            spread = [np.maximum(far, np.abs(accuracy.finite(new - old))) for far, new, old in rows]
    return [np.asarray(far) for far in spread]


def inner_spreads(test: TestCase) -> dict[Tensor, Array]:
    """The spread of every float that an operation of the entry graph computes."""
    floats = tuple(tensor for tensor in flow.producers(test.graph.operations) if tensor.dtype.is_float)
    return dict(zip(floats, spreads(replace(test, graph=replace(test.graph, outputs=floats))), strict=True))


def _run_moved(test: TestCase, bound: Bound, direction: Direction) -> list[Array]:
    def move(graph: Graph, operation: Operation, operands: Sequence[Value], results: Sequence[Value]) -> None:
        for result in results:
            if (error := bound(operation, operands, result)) is not None:
                values = accuracy.origin(operation, operands, result) + _MARGIN * error * direction(result.shape)
                result.data = rounded(np.asarray(values), result.dtype.storage)

    return [result.astype(np.float64) for result in execute(test, observer=move)]
