"""The one interpreter, for both operator sets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from nnspec.model import limits, work
from nnspec.model.arithmetic import NNAPI, Arithmetic
from nnspec.model.dtypes import Array
from nnspec.model.errors import Error, InvalidError, located
from nnspec.model.graph import Graph, Operation, Tensor, Value
from nnspec.model.testcase import TestCase
from nnspec.runtime import cost
from nnspec.runtime.plan import Plan

Observer: TypeAlias = Callable[[Graph, Operation, Sequence[Value], Sequence[Value]], None]
"""Sees each operation with its inputs and outputs, once it has run. It may set an output's `data` to go on from."""


def execute(
    test: TestCase,
    seed: int = 0,
    observer: Observer | None = None,
    arithmetic: Arithmetic | None = None,
    plan: Plan | None = None,
) -> list[Array]:
    """The outputs of a test that has all its inputs, in its own arithmetic unless another is given."""
    with located(test.location):
        interpreter = Interpreter(seed, observer, arithmetic or test.arithmetic, plan=plan or Plan())
        interpreter.plan.validate(test.graph)
        inputs = [_input(tensor, values) for tensor, values in zip(test.graph.inputs, test.inputs, strict=True)]
        # Infinities and NaNs are ordinary results, and operators test for overflow themselves.
        with np.errstate(all="ignore"), work.metered():
            return interpreter.call(test.graph, inputs)


def _input(tensor: Tensor, values: Array | None) -> Array:
    if tensor.omitted:
        return np.empty(0, tensor.dtype.storage)
    if values is None:
        raise InvalidError(f'input "{tensor.name}" has no values', tensor.location)
    return tensor.fit(values)


@dataclass
class Interpreter:
    """The state of one run."""

    seed: int = 0
    observer: Observer | None = None
    arithmetic: Arithmetic = NNAPI
    variables: dict[str, Array] = field(default_factory=dict)
    plan: Plan = field(default_factory=Plan)
    _scopes: list[dict[Tensor, Value]] = field(default_factory=list)
    _iterations: int = 0
    _held: int = 0

    def call(self, graph: Graph, inputs: Sequence[Array]) -> list[Array]:
        held_outside, most, schedule = self._held, limits.current(), self.plan.schedule(graph)
        scope = {tensor: Value(tensor, data) for tensor, data in zip(graph.inputs, inputs, strict=True)}
        for tensor in schedule.captured:
            scope[tensor] = self._value(tensor)
        self._scopes.append(scope)
        for operation, operator, last_uses in schedule.steps:
            if len(self._scopes) == 1:
                self._iterations = 0  # nested loops share the outermost one's allowance
            try:
                operands, rate = self._values(operation.inputs), cost.per_element(operator)
                work.spend(work.OPERATION + rate * sum([value.data.size for value in operands]))
                arrays = operator.evaluate(operation, operands, self)
                for data in arrays:
                    work.spend(rate * data.size)
                    self._held += data.nbytes
                if self._held > most.memory:
                    raise limits.exceeded("memory", "the size of the tensors that are held at one time")
            except Error:
                with located(operation.location, operation.operator):
                    raise
            results = list(map(Value, operation.outputs, arrays))
            if self.observer:
                self.observer(graph, operation, operands, results)
            for value in results:
                scope[value.tensor] = value
            for tensor in last_uses:
                self._held -= scope.pop(tensor).data.nbytes
        outputs = [self._value(tensor).data for tensor in graph.outputs]
        self._scopes.pop()
        self._held = held_outside
        return outputs

    def count_iteration(self) -> None:
        self._iterations += 1
        limits.check("loop_iterations", self._iterations, "the number of iterations")

    def _values(self, tensors: Sequence[Tensor]) -> list[Value]:
        scope, constant = self._scopes[-1], self.plan.constant
        return [scope.get(tensor) or constant(tensor) for tensor in tensors]

    def _value(self, tensor: Tensor) -> Value:
        return self.plan.constant(tensor) if tensor.nnapi.omitted else self._values([tensor])[0]
