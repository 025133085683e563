"""Check a graph's structure, and put its operations in an order that can run."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple
from weakref import WeakKeyDictionary

from nnspec.graph import flow
from nnspec.model import limits
from nnspec.model.errors import InvalidError, located
from nnspec.model.graph import Graph, Operation, Tensor
from nnspec.operators.registry import Operator, find


class Step(NamedTuple):
    operation: Operation
    operator: Operator
    last_uses: list[Tensor]


class Schedule(NamedTuple):
    steps: list[Step]
    captured: list[Tensor]
    """The tensors that a subgraph takes from the graphs around it."""


_schedules: WeakKeyDictionary[Graph, Schedule] = WeakKeyDictionary()


def validate(graph: Graph) -> Schedule:
    """Apply every rule that needs no data to an entry graph and the graphs below it."""
    planned = schedule(graph)
    for tensor in planned.captured:
        raise InvalidError(f'"{tensor.name}" is used, but is no input, constant or result', tensor.location)
    return planned


def schedule(graph: Graph, depth: int = 0) -> Schedule:
    if graph not in _schedules:
        limits.check("nesting", depth, "the depth of subgraphs", graph.location)
        _schedules[graph] = _plan(graph, depth)
    return _schedules[graph]


def _plan(graph: Graph, depth: int) -> Schedule:
    for tensor in graph.tensors:
        what = f'"{tensor.name}" of shape {list(tensor.shape)}'
        limits.check("tensor_elements", 0 if tensor.omitted else tensor.size, what, tensor.location)
    operators, reads = {}, {}
    for operation in graph.operations:
        with located(operation.location, operation.operator):
            operators[operation] = find(graph.operator_set, operation.operator)
            operators[operation].check(operation)
        captured = (tensor for below in operation.subgraphs for tensor in schedule(below, depth + 1).captured)
        reads[operation] = [*operation.inputs, *captured]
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
    )


def _require_one_value_each(graph: Graph) -> None:
    defined = set(graph.inputs)
    for operation in graph.operations:
        for tensor in operation.outputs:
            if tensor.variable is None and (tensor in defined or tensor.data is not None):
                problem = f'{operation.operator}: writes "{tensor.name}", which already has a value'
                raise InvalidError(problem, operation.location)
            defined.add(tensor)
