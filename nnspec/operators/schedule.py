"""Check a graph's structure, and put its operations in an order that can run."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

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
    producers = _producers(graph)
    order = _ordered(graph.operations, reads, producers)

    last_user = {tensor: operation for operation in order for tensor in (*reads[operation], *operation.outputs)}
    last_uses, kept = defaultdict(list), set(graph.outputs)
    for tensor, operation in last_user.items():
        if tensor in producers and tensor not in kept:
            last_uses[operation].append(tensor)
    defined = {*graph.inputs, *producers}
    needed = dict.fromkeys((*last_user, *graph.outputs))
    return Schedule(
        steps=[Step(operation, operators[operation], last_uses[operation]) for operation in order],
        captured=[tensor for tensor in needed if tensor not in defined and not _stands_alone(tensor)],
    )


def _stands_alone(tensor: Tensor) -> bool:
    return tensor.data is not None or tensor.omitted or tensor.subgraph is not None or tensor.variable is not None


def _producers(graph: Graph) -> dict[Tensor, Operation]:
    producers, inputs = {}, set(graph.inputs)
    for operation in graph.operations:
        for tensor in operation.outputs:
            if tensor.variable is not None:
                continue
            if tensor in producers or tensor in inputs or tensor.data is not None:
                problem = f'{operation.operator}: writes "{tensor.name}", which already has a value'
                raise InvalidError(problem, operation.location)
            producers[tensor] = operation
    return producers


def _ordered(
    operations: Sequence[Operation], reads: Mapping[Operation, list[Tensor]], producers: Mapping[Tensor, Operation]
) -> list[Operation]:
    """The source's order as far as the data flow allows, since variables make that order matter."""
    waiting = [{producers[tensor] for tensor in reads[operation] if tensor in producers} for operation in operations]
    consumers = defaultdict(list)
    for position, blockers in enumerate(waiting):
        for blocker in blockers:
            consumers[blocker].append(position)
    ready = [position for position, blockers in enumerate(waiting) if not blockers]
    order = []
    while ready:
        order.append(operations[heapq.heappop(ready)])
        for position in consumers[order[-1]]:
            waiting[position].remove(order[-1])
            if not waiting[position]:
                heapq.heappush(ready, position)
    for operation, blockers in zip(operations, waiting, strict=True):
        if blockers:
            raise InvalidError(f"{operation.operator}: waits on a cycle of operations", operation.location)
    return order
