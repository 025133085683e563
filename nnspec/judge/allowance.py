"""How far apart two right float results of a graph may be.

Each operator has a bound on its own error. To carry those bounds through a graph, the graph is run again with each
inexact result moved to the edge of its bound: in a few random directions, all up, and all down.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeAlias

import numpy as np

from nnspec.graph import flow
from nnspec.kernels.error_bounds import finite
from nnspec.kernels.floats import rounded
from nnspec.model.dtypes import Array, Shape
from nnspec.model.errors import Error
from nnspec.model.graph import Graph, Operation, OperatorSet, Tensor, Value
from nnspec.model.testcase import TestCase
from nnspec.runtime.interpreter import execute

_RANDOM_RUNS, _COARSE_RUNS = 6, 3
_MARGIN = 2
_LARGE = 1 << 20
"""The computed values from which a graph is slow to run again."""

Bound: TypeAlias = Callable[[Operation, Sequence[Value], Value], Array | None]
Direction: TypeAlias = Callable[[Shape], Array | int]


class Allowance:
    """How far each value of a test's outputs may be off. It is never infinite, which would let any value pass.

    Each further run of the graph can only raise it, and is made only when a caller asks for a finer estimate.
    """

    def __init__(self, test: TestCase, bound: Bound | None = None) -> None:
        self._test, self._bound, self.runs = test, bound or _own_bound(test.graph), 0
        self.outputs = frozenset(test.graph.outputs)
        random, count = np.random.default_rng(0), sum(len(graph.operations) for graph in test.graph.walk())
        self._directions: list[Direction] = [lambda shape: 2 * random.integers(2, size=shape) - 1] * _RANDOM_RUNS
        self._directions = [*self._directions * (count > 1), lambda _: 1, lambda _: -1]

    def estimates(self, tensor: Tensor) -> Iterator[Array]:
        """Rising estimates for one output, of which the last is the allowance."""
        if self.runs:
            yield self._spreads[tensor]
        while self.runs < len(self._directions):
            self._run_again()
            yield self._spreads[tensor]

    def of(self, tensor: Tensor, coarse: bool = False) -> Array:
        """The allowance for one output.

        For a large graph, a `coarse` estimate tells only the largest and the typical allowance. One run is enough for
        that if its errors are spread over many values.
        """
        for spread in self.estimates(tensor):
            if coarse and self._is_large and (self.runs >= _COARSE_RUNS or _is_spread_out(spread)):
                break
        return spread

    @property
    def _is_large(self) -> bool:
        computed = flow.producers(self._test.graph.operations)
        return len(self._directions) > _RANDOM_RUNS and sum(abs(tensor.size) for tensor in computed) >= _LARGE

    @cached_property
    def _exact(self) -> list[Array]:
        return [result.astype(np.float64) for result in execute(self._test)]

    @cached_property
    def _spreads(self) -> dict[Tensor, Array]:
        return {out: np.zeros(exact.shape) for out, exact in zip(self._test.graph.outputs, self._exact, strict=True)}

    def _run_again(self) -> None:
        move, spreads = partial(self._move, self._directions[self.runs]), self._spreads
        self.runs += 1
        with suppress(Error), np.errstate(all="ignore"):  # moved values may be ones that a later operation refuses
            results = execute(self._test, observer=move)
            for out, moved, exact in zip(self._test.graph.outputs, results, self._exact, strict=True):
                if moved.shape == exact.shape:  # a shape may depend on the values
                    spreads[out] = np.asarray(np.maximum(spreads[out], np.abs(finite(moved - exact))))

    def _move(
        self, direction: Direction, _: Graph, operation: Operation, operands: Sequence[Value], results: Sequence[Value]
    ) -> None:
        for result in results:
            if (error := self._bound(operation, operands, result)) is not None:
                values = _origin(operation, operands, result) + error * (_MARGIN * direction(result.shape))
                result.data = rounded(np.asarray(values), result.dtype.storage)


def of_intermediates(test: TestCase) -> Allowance:
    """The allowance of every float that an operation of the entry graph computes."""
    floats = tuple(tensor for tensor in flow.producers(test.graph.operations) if tensor.dtype.is_float)
    return Allowance(replace(test, graph=replace(test.graph, outputs=floats)))


def spreads(test: TestCase, bound: Bound) -> list[Array]:
    """The allowance of each output, under other bounds than the operators' own."""
    return list(map(Allowance(test, bound).of, test.graph.outputs))


def _is_spread_out(errors: Array) -> bool:
    """Whether many values have errors like the largest, so that chance has not kept that one small."""
    return bool(np.count_nonzero(errors > errors.max(initial=0) / 4) >= 32)


def _own_bound(graph: Graph) -> Bound:
    if graph.operator_set is OperatorSet.TOSA:
        from nnspec.operators.tosa.accuracy import error_bound

        return error_bound
    from nnspec.runtime.model_accuracy import error_bound

    return error_bound


def _origin(operation: Operation, operands: Sequence[Value], result: Value) -> Array:
    """What a bound is measured from. FP8's has no last rounding in it, so that is the value before it was rounded."""
    if result.dtype.bits > 8:
        return result.data.astype(np.float64)
    from nnspec.operators.tosa.accuracy import recomputed

    return recomputed(operation, operands, result)
