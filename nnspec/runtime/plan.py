"""The plan of a run: a graph's rules are checked, and its operations are put in an order that can run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nnspec.graph import flow
from nnspec.model import limits
from nnspec.model.errors import Error, InvalidError, located
from nnspec.model.graph import Graph, Operation, Tensor, Value
from nnspec.operators.registry import Operator, find
from nnspec.runtime import cost


class Step(NamedTuple):
    operation: Operation
    operator: Operator
    last_uses: list[Tensor]
    """The results that no later step reads."""


class Schedule(NamedTuple):
    steps: list[Step]
    captured: list[Tensor]
    """The tensors that a subgraph takes from the graphs around it."""
    height: int
    """How many levels of subgraphs lie below the graph."""


@dataclass
class Plan:
    """All that is prepared for a run. It belongs to one run, so it holds under that run's arithmetic and limits."""

    checked_keys: set[Hashable] = field(default_factory=set)
    """The keys of the operations that were found valid. They hold under any limits, so plans may share them."""
    _schedules: dict[Graph, Schedule] = field(default_factory=dict)
    _constants: dict[Tensor, Value] = field(default_factory=dict)

    def validate(self, graph: Graph) -> Schedule:
        """Apply every rule that needs no data to an entry graph and the graphs below it."""
        schedule = self.schedule(graph)
        if not cost.is_clearly_affordable(graph):  # a subgraph need not run, so only the entry counts
            _require_affordable(graph, schedule)
        for tensor in schedule.captured:
            raise InvalidError(f'"{tensor.name}" is used, but is no input, constant or result', tensor.location)
        return schedule

    def schedule(self, graph: Graph, depth: int = 0) -> Schedule:
        known = self._schedules.get(graph)
        limits.check("nesting", depth + (known.height if known else 0), "the depth of subgraphs", graph.location)
        if known:
            return known
        for tensor in graph.tensors if graph.largest_size > limits.current().tensor_elements else ():
            _require_small(tensor)
        below = {each: self.schedule(each, depth + 1) for each in graph.subgraphs}
        operators = {operation: self._checked_operator(graph, operation) for operation in graph.operations}
        self._schedules[graph] = schedule = _scheduled(graph, operators, below)
        return schedule

    def _checked_operator(self, graph: Graph, operation: Operation) -> Operator:
        """The operator of an operation that breaks no rule. Checking equal ones once gains 10% for TOSA targets."""
        try:
            operator = find(graph.operator_set, operation.operator)
            if not (key := operator.check_key(operation)) or key not in self.checked_keys:
                operator.check(operation)
                self.checked_keys.add(key)
        except Error:
            with located(operation.location, operation.operator):
                raise
        return operator

    def constant(self, tensor: Tensor) -> Value:
        """The value of a constant, narrowed once however often a loop reads it. An omitted operand has no elements."""
        if not (value := self._constants.get(tensor)):
            given = None if tensor.nnapi.omitted else tensor.constant
            value = self._constants[tensor] = given or Value(tensor, np.empty(0, tensor.dtype.storage))
        return value


def validate(graph: Graph) -> Schedule:
    """The schedule of an entry graph that breaks no rule."""
    return Plan().validate(graph)


def schedule(graph: Graph) -> Schedule:
    """The schedule of any graph, which may take tensors from a graph around it."""
    return Plan().schedule(graph)


def _require_affordable(graph: Graph, schedule: Schedule) -> None:
    """Refuse a graph whose declared shapes show that a run would pass the limit of work or memory."""
    work, held = 0, sum(cost.size_in_bytes(each) for each in graph.tensors if each.data is not None)
    held += sum(map(cost.size_in_bytes, graph.inputs))
    for operation, operator, last_uses in schedule.steps:
        held += sum(map(cost.size_in_bytes, operation.outputs))
        limits.check("memory", held, "the size of the tensors that are held at one time", operation.location)
        with located(operation.location, operation.operator):
            work += cost.as_declared(operation, operator)
            limits.check("work", work, "the work up to here")
        held -= sum(map(cost.size_in_bytes, last_uses))


def _require_small(tensor: Tensor) -> None:
    if not tensor.omitted:
        limits.check("tensor_elements", tensor.size, f'"{tensor.name}" of shape {list(tensor.shape)}', tensor.location)


def _scheduled(graph: Graph, operators: Mapping[Operation, Operator], below: Mapping[Graph, Schedule]) -> Schedule:
    reads = {operation: operation.inputs for operation in graph.operations}
    for operation in graph.operations if below else ():
        reads[operation] += tuple(tensor for called in operation.subgraphs for tensor in below[called].captured)
    _require_one_value_each(graph)
    producers, order = flow.producers(graph.operations), flow.in_running_order(graph.operations, reads.__getitem__)

    last_user = {tensor: operation for operation in order for tensor in (*reads[operation], *operation.outputs)}
    last_uses, kept = defaultdict(list), set(graph.outputs)
    for tensor, operation in last_user.items():
        if tensor in producers and tensor not in kept:
            last_uses[operation].append(tensor)
    defined = {*graph.inputs, *producers}
    needed = dict.fromkeys((*last_user, *graph.outputs))
    return Schedule(
        steps=[Step(operation, operators[operation], last_uses[operation]) for operation in order],
        captured=[tensor for tensor in needed if tensor not in defined and not flow.stands_alone(tensor)],
        height=max((each.height + 1 for each in below.values()), default=0),
    )


def _require_one_value_each(graph: Graph) -> None:
    defined = set(graph.inputs)
    for operation in graph.operations:
        for tensor in operation.outputs:
            if (tensor in defined or tensor.data is not None) and tensor.variable is None:
                problem = f'{operation.operator}: writes "{tensor.name}", which already has a value'
                raise InvalidError(problem, operation.location)
            defined.add(tensor)
