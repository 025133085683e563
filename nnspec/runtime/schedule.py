"""Check a graph's structure, and put its operations in an order that can run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple
from weakref import WeakKeyDictionary

from nnspec.graph import flow
from nnspec.model import limits
from nnspec.model.arithmetic import Arithmetic
from nnspec.model.dtypes import Array, Shape
from nnspec.model.errors import Error, InvalidError, located
from nnspec.model.graph import Graph, Operation, Tensor
from nnspec.model.limits import Limits
from nnspec.operators.registry import Operator, find
from nnspec.runtime import cost


class Planned(NamedTuple):
    operation: Operation
    operator: Operator
    last_uses: list[Tensor]


class Repeat(NamedTuple):
    """A shortcut that holds for operands of these shapes. For a small layer, the checks cost more than the sums."""

    operands: tuple[Tensor, ...]
    shapes: list[Shape]
    work: int
    compute: Callable[..., Array]


class Schedule(NamedTuple):
    steps: list[Planned]
    captured: list[Tensor]
    """The tensors that a subgraph takes from the graphs around it."""
    fits: set[tuple[Limits, int]]
    """The limits, and the depths among subgraphs, under which the graph has been found to be allowed."""
    repeats: dict[tuple[Limits, Arithmetic], dict[Operation, Repeat]]
    """What earlier runs under those conditions have found."""


_schedules: WeakKeyDictionary[Graph, Schedule] = WeakKeyDictionary()


def validate(graph: Graph) -> Schedule:
    """Apply every rule that needs no data to an entry graph and the graphs below it."""
    planned = schedule(graph)
    for tensor in planned.captured:
        raise InvalidError(f'"{tensor.name}" is used, but is no input, constant or result', tensor.location)
    return planned


def schedule(graph: Graph, depth: int = 0) -> Schedule:
    planned, conditions = _schedules.get(graph), (limits.current(), depth)
    if planned is None or conditions not in planned.fits:
        limits.check("nesting", depth, "the depth of subgraphs", graph.location)
        largest = graph.largest_size
        for tensor in graph.tensors if largest > limits.current().tensor_elements else ():
            _require_small(tensor)
        for below in graph.subgraphs:
            schedule(below, depth + 1)
        planned = _schedules[graph] = planned or _plan(graph, depth)
        if not depth and not cost.is_trifling(graph, largest):  # a subgraph need not run
            _require_affordable(graph, planned)
        planned.fits.add(conditions)
    return planned


def planned_for(graph: Graph) -> Schedule:
    """The schedule of a graph that has been validated, or lies below one that has."""
    return _schedules.get(graph) or schedule(graph)


def _require_affordable(graph: Graph, planned: Schedule) -> None:
    """Refuse now what the declared shapes show that a run would refuse."""
    work, held = 0, sum(cost.size_in_bytes(each) for each in graph.tensors if each.data is not None)
    held += sum(map(cost.size_in_bytes, graph.inputs))
    for operation, operator, last_uses in planned.steps:
        held += sum(map(cost.size_in_bytes, operation.outputs))
        limits.check("memory", held, "the size of the tensors that are held at one time", operation.location)
        with located(operation.location, operation.operator):
            work += cost.as_declared(operation, operator)
            limits.check("work", work, "the work up to here")
        held -= sum(map(cost.size_in_bytes, last_uses))


def _require_small(tensor: Tensor) -> None:
    if not tensor.omitted:
        limits.check("tensor_elements", tensor.size, f'"{tensor.name}" of shape {list(tensor.shape)}', tensor.location)


def _plan(graph: Graph, depth: int) -> Schedule:
    operators, reads = {}, {}
    for operation in graph.operations:
        try:
            operators[operation] = operator = find(graph.operator_set, operation.operator)
            operator.check(operation)
        except Error:
            with located(operation.location, operation.operator):
                raise
        reads[operation] = operation.inputs
        for below in operation.subgraphs if graph.subgraphs else ():
            reads[operation] += tuple(schedule(below, depth + 1).captured)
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
        steps=[Planned(operation, operators[operation], last_uses[operation]) for operation in order],
        captured=[tensor for tensor in needed if tensor not in defined and not flow.stands_alone(tensor)],
        fits=set(),
        repeats={},
    )


def _require_one_value_each(graph: Graph) -> None:
    defined = set(graph.inputs)
    for operation in graph.operations:
        for tensor in operation.outputs:
            if (tensor in defined or tensor.data is not None) and tensor.variable is None:
                problem = f'{operation.operator}: writes "{tensor.name}", which already has a value'
                raise InvalidError(problem, operation.location)
            defined.add(tensor)
