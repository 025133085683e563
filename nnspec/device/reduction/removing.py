"""Taking operations out of a network, from anywhere in it, and outputs too."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from nnspec.device.reduction.editing import settled
from nnspec.device.reduction.search import Search
from nnspec.graph import flow
from nnspec.graph.rewriting import graph_of, with_tensors
from nnspec.judge.differences import short_name
from nnspec.model.dtypes import Array
from nnspec.model.graph import Operation, Tensor
from nnspec.model.testcase import TestCase
from nnspec.runtime.interpreter import execute


def remove_operations(search: Search) -> bool:
    """Whether an operation or an output could be taken out. It goes on until none can."""
    count = 0
    while any(search.keeps(test, step) for test, step in _smaller(search.failing.test, search.seed)):
        count += 1
    return count > 0


def _smaller(test: TestCase, seed: int) -> Iterator[tuple[TestCase | None, str]]:
    """Each test with one output or operation less, and what was done to make it."""
    graph = test.graph
    operations = flow.in_running_order(graph.operations)
    if len(operations) < 2 or test.ignored or any(tensor.variable for tensor in graph.tensors):
        return
    computed = tuple(flow.producers(operations))
    values = dict(zip(computed, execute(replace(test, graph=replace(graph, outputs=computed)), seed), strict=True))
    values |= {tensor: data for tensor, data in zip(graph.inputs, test.inputs, strict=True) if data is not None}

    def rebuilt(kept: Sequence[Operation], outputs: Sequence[Tensor]) -> TestCase | None:
        return _rebuilt(test, kept, outputs, values, seed)

    for output in graph.outputs:
        others = [each for each in graph.outputs if each is not output]
        name = short_name(output.name)
        yield rebuilt(flow.needed(operations, others), others), f'without output "{name}" and what leads to it'
        yield rebuilt(operations, others), f'without output "{name}"'
    for operation in reversed(operations):
        rest = [each for each in operations if each is not operation]
        loose = [tensor for tensor in flow.reads(operation) if tensor not in flow.users(rest)]
        yield rebuilt(rest, [*graph.outputs, *loose]), f"without {operation.operator}"
        for new in _bypasses(operation):
            rewired = [with_tensors(each, new) for each in rest]
            outputs = [new.get(each, each) for each in graph.outputs]
            yield rebuilt(flow.needed(rewired, outputs), outputs), f"with {operation.operator} bypassed"


def _bypasses(operation: Operation) -> Iterator[dict[Tensor, Tensor]]:
    """Each operand that could stand in for the operation's results."""
    for tensor in dict.fromkeys(operation.inputs):
        if not flow.stands_alone(tensor) and all(out.dtype is tensor.dtype for out in operation.outputs):
            yield dict.fromkeys(operation.outputs, tensor)


def _rebuilt(
    test: TestCase,
    operations: Sequence[Operation],
    outputs: Sequence[Tensor],
    values: Mapping[Tensor, Array],
    seed: int,
) -> TestCase | None:
    """A test of these operations, if it is valid. A tensor that none of them computes is fed with its old values."""
    made = flow.producers(operations)
    if not (outputs := [tensor for tensor in dict.fromkeys(outputs) if tensor in made]):
        return None
    graph = graph_of(test.graph.operator_set, operations, outputs, test.graph.name)
    if test.graph.inputs and not graph.inputs:  # no model runs without an input
        return None
    graph = replace(graph, relaxed=test.graph.relaxed, location=test.graph.location)
    inputs = tuple(values.get(tensor) for tensor in graph.inputs)
    return settled(replace(test.with_tolerance(test.tolerance), graph=graph, inputs=inputs), seed)
