"""Which operation makes each tensor, which ones read it, and the order that follows from that."""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from nnspec.model.dtypes import LiteRtType
from nnspec.model.errors import InvalidError
from nnspec.model.graph import Graph, Operation, Tensor

Reads: TypeAlias = Callable[[Operation], Iterable[Tensor]]


def producers(operations: Iterable[Operation]) -> dict[Tensor, Operation]:
    """The operation that computes each tensor. A variable is written, not computed, so it has none."""
    return {
        tensor: operation for operation in operations for tensor in operation.outputs if tensor.tosa.variable is None
    }


def users(operations: Iterable[Operation]) -> dict[Tensor, list[Operation]]:
    """The operations that read each tensor, each of them once."""
    found = defaultdict(list)
    for operation in operations:
        for tensor in dict.fromkeys(reads(operation)):
            found[tensor].append(operation)
    return dict(found)


def reads(operation: Operation) -> Sequence[Tensor]:
    """An operation's inputs, and what its subgraphs take from the graphs around them."""
    if not operation.subgraphs:
        return operation.inputs
    return [*operation.inputs, *[tensor for below in operation.subgraphs for tensor in captured(below)]]


def stands_alone(tensor: Tensor) -> bool:
    """Whether a tensor needs neither a producer nor a place among the inputs."""
    return tensor.data is not None or tensor.omitted or tensor.subgraph is not None or tensor.variable is not None


def free(operations: Sequence[Operation], reading: Reads = reads) -> list[Tensor]:
    """The tensors that these operations need from outside, in the order of their first use."""
    made = producers(operations)
    read = dict.fromkeys(tensor for operation in operations for tensor in reading(operation))
    return [tensor for tensor in read if tensor not in made and not stands_alone(tensor)]


def captured(graph: Graph) -> list[Tensor]:
    """The tensors that a subgraph takes from the graphs around it."""
    known: dict[Graph, list[Tensor]] = {}

    def of_graph(graph: Graph) -> list[Tensor]:
        if graph not in known:  # many operations may call one graph
            own = {*graph.inputs, *producers(graph.operations)}
            wanted = dict.fromkeys((*free(graph.operations, of_operation), *graph.outputs))
            known[graph] = [tensor for tensor in wanted if tensor not in own and not stands_alone(tensor)]
        return known[graph]

    def of_operation(operation: Operation) -> list[Tensor]:
        return [*operation.inputs, *(tensor for below in operation.subgraphs for tensor in of_graph(below))]

    return of_graph(graph)


def writes_variable(operation: Operation) -> bool:
    written = (each.outputs for graph in operation.subgraphs for each in graph.all_operations())
    return any(
        tensor.variable or tensor.dtype is LiteRtType.RESOURCE
        for tensors in (operation.outputs, *written)
        for tensor in tensors
    )


def uses_resource(operation: Operation) -> bool:
    """Whether an operation of a model, or a graph that it calls, has the handle of a variable."""
    called = (below.tensors for graph in operation.subgraphs for below in graph.walk())
    groups = (operation.inputs, operation.outputs, *called)
    return any(tensor.dtype is LiteRtType.RESOURCE for tensors in groups for tensor in tensors)


def needed(operations: Sequence[Operation], outputs: Iterable[Tensor]) -> list[Operation]:
    """The operations that lead to these outputs or write a variable. They must come in an order that can run."""
    kept, read = [], set(outputs)
    for operation in reversed(operations):
        if not read.isdisjoint(operation.outputs) or writes_variable(operation):
            kept.append(operation)
            read.update(reads(operation))
    return kept[::-1]


def in_running_order(operations: Sequence[Operation], reading: Reads = reads) -> list[Operation]:
    """A topological order that keeps the given one where it can, since variables make that order matter."""
    made = producers(operations)
    if _can_run(operations, made, reading):
        return list(operations)
    waiting = [{made[tensor] for tensor in reading(operation) if tensor in made} for operation in operations]
    blocked = defaultdict(list)
    for position, blockers in enumerate(waiting):
        for blocker in blockers:
            blocked[blocker].append(position)
    ready = [position for position, blockers in enumerate(waiting) if not blockers]
    order = []
    while ready:
        order.append(operations[heapq.heappop(ready)])
        for position in blocked[order[-1]]:
            waiting[position].remove(order[-1])
            if not waiting[position]:
                heapq.heappush(ready, position)
    for operation, blockers in zip(operations, waiting, strict=True):
        if blockers:
            raise InvalidError(f"{operation.operator}: waits on a cycle of operations", operation.location)
    return order


def _can_run(operations: Sequence[Operation], made: Iterable[Tensor], reading: Reads) -> bool:
    to_come = set(made)
    for operation in operations:
        if not to_come.isdisjoint(reading(operation)):
            return False
        to_come.difference_update(operation.outputs)
    return True
