"""The one interpreter, for both operator sets."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from nnspec.model import limits
from nnspec.model.arithmetic import NNAPI, Arithmetic
from nnspec.model.dtypes import Array
from nnspec.model.errors import Error, InvalidError, located
from nnspec.model.graph import Graph, Operation, Tensor, Value
from nnspec.model.testcase import TestCase
from nnspec.operators.registry import Operator, Shortcut
from nnspec.runtime import cost
from nnspec.runtime.schedule import Repeat, Schedule, planned_for, validate

Observer: TypeAlias = Callable[[Graph, Operation, Sequence[Value], Sequence[Value]], None]
"""Sees each operation with its inputs and outputs, once it has run. It may set an output's `data` to go on from."""


def execute(
    test: TestCase, seed: int = 0, observer: Observer | None = None, arithmetic: Arithmetic | None = None
) -> list[Array]:
    """The outputs of a test that has all its inputs, in its own arithmetic unless another is given."""
    with located(test.location):
        validate(test.graph)
        inputs = [_input(tensor, values) for tensor, values in zip(test.graph.inputs, test.inputs, strict=True)]
        # Infinities and NaNs are ordinary results, and operators test for overflow themselves.
        with np.errstate(all="ignore"):
            return Interpreter(seed, observer, arithmetic or test.arithmetic).call(test.graph, inputs)


def _input(tensor: Tensor, values: Array | None) -> Array:
    if tensor.omitted:
        return _without_data(tensor).data
    if values is None:
        raise InvalidError(f'input "{tensor.name}" has no values', tensor.location)
    return tensor.fit(values)


def _without_data(tensor: Tensor) -> Value:
    return Value(tensor, np.empty(0, tensor.dtype.storage))


@dataclass
class Interpreter:
    """The state of one run."""

    seed: int = 0
    observer: Observer | None = None
    arithmetic: Arithmetic = NNAPI
    variables: dict[str, Array] = field(default_factory=dict)
    _scopes: list[dict[Tensor, Value]] = field(default_factory=list)
    _plans: dict[Graph, tuple[Schedule, dict[Operation, Repeat]]] = field(default_factory=dict)
    _iterations: int = 0
    _work: int = 0
    _held: int = 0
    _offered: tuple[Operation, Shortcut] | None = None

    def call(self, graph: Graph, inputs: Sequence[Array]) -> list[Array]:
        held_outside, most = self._held, limits.current()
        if graph not in self._plans:  # a loop calls its graphs again and again
            schedule = planned_for(graph)
            self._plans[graph] = schedule, schedule.repeats.setdefault((most, self.arithmetic), {})
        schedule, repeats = self._plans[graph]
        scope = {tensor: Value(tensor, data) for tensor, data in zip(graph.inputs, inputs, strict=True)}
        for tensor in schedule.captured:
            scope[tensor] = self._value(tensor)
        self._scopes.append(scope)
        for operation, operator, last_uses in schedule.steps:
            if len(self._scopes) == 1:
                self._iterations = 0  # nested loops share the outermost one's allowance
            try:
                repeat = repeats.get(operation)
                arrays = (repeat and self._repeated(repeat)) or self._evaluated(operation, operator, repeats)
                for data in arrays:
                    self._work += cost.ELEMENT * data.size
                    self._held += data.nbytes
                if self._held > most.memory:
                    raise limits.exceeded("memory", "the size of the tensors that are held at one time")
            except Error:
                with located(operation.location, operation.operator):
                    raise
            results = list(map(Value, operation.outputs, arrays))
            if self.observer:
                self.observer(graph, operation, self._values(operation.inputs), results)
            for value in results:
                scope[value.tensor] = value
            for tensor in last_uses:
                self._held -= scope.pop(tensor).data.nbytes
        outputs = [self._value(tensor).data for tensor in graph.outputs]
        self._scopes.pop()
        self._held = held_outside
        return outputs

    def _evaluated(self, operation: Operation, operator: Operator, repeats: dict[Operation, Repeat]) -> Sequence[Array]:
        operands = self._values(operation.inputs)
        self._spend(work := cost.before_running(operation, operator, operands))
        arrays = operator.evaluate(operation, operands, self)
        if self._offered and self._offered[0] is operation:
            count, compute = self._offered[1]
            if all(value is value.tensor.constant for value in operands[count:]):
                shapes = [value.data.shape for value in operands[:count]]
                repeats[operation] = Repeat(operation.inputs[:count], shapes, work, compute)
        return arrays

    def _repeated(self, repeat: Repeat) -> list[Array] | None:
        data = [value.data for value in self._values(repeat.operands)]
        if [each.shape for each in data] != repeat.shapes:
            return None
        self._spend(repeat.work)
        return [repeat.compute(*data)]

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > limits.current().work:
            raise limits.exceeded("work", "the work up to here")

    def offer(self, operation: Operation, shortcut: Shortcut | None) -> None:
        self._offered = (operation, shortcut) if shortcut else None

    def count_iteration(self) -> None:
        self._iterations += 1
        limits.check("loop_iterations", self._iterations, "the number of iterations")

    def _values(self, tensors: Sequence[Tensor]) -> list[Value]:
        scope = self._scopes[-1]
        return [scope.get(one) or (not one.nnapi.omitted and one.constant) or _without_data(one) for one in tensors]

    def _value(self, tensor: Tensor) -> Value:
        return _without_data(tensor) if tensor.nnapi.omitted else self._values([tensor])[0]
