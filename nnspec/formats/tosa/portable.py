"""The graphs that memory can hold but a TOSA 1.0 file cannot, in a form that it can."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from nnspec.model.dtypes import TosaType
from nnspec.model.errors import UnsupportedError
from nnspec.model.graph import Graph, Operation, Tensor
from nnspec.model.testcase import TestCase
from nnspec.operators.schedule import schedule
from nnspec.operators.tosa import OPERATORS


def portable(test: TestCase) -> TestCase:
    """The test with a plain graph that has only the types that 1.0 allows."""
    graph = _without_wide_reshapes(plain_graph(test))
    for operation in (operation for each in graph.walk() for operation in each.operations):
        if operation.attributes.get("upgraded") and not test.expect_failure:
            _check_types(operation)
    if graph is test.graph:
        return test
    shaped = zip(test.expected, graph.outputs, strict=True)
    return replace(test, graph=graph, expected=tuple(None if data is None else out.fit(data) for data, out in shaped))


def _check_types(operation: Operation) -> None:
    if (dtype := operation.inputs[0].dtype) not in OPERATORS[operation.operator].types:
        raise UnsupportedError(f"TOSA 1.0 has no {operation.operator} of {dtype}", operation.location)


def _without_wide_reshapes(graph: Graph) -> Graph:
    """An old FULLY_CONNECTED's INT48 result stays in the convolution's shape, which has rank 4."""
    reshapes = {
        operation.outputs[0]: operation
        for operation in graph.operations
        if operation.attributes.get("upgraded")
        and (operation.operator, operation.inputs[0].dtype) == ("RESHAPE", TosaType.INT48)
    }
    if not reshapes:
        return graph
    used = {tensor for operation in graph.operations for tensor in operation.inputs}
    results = {
        reshape.inputs[0]: replace(reshape.inputs[0], name=output.name)
        for output, reshape in reshapes.items()
        if output not in used
    }
    results |= {output: results[reshape.inputs[0]] for output, reshape in reshapes.items() if output not in used}

    def renamed(tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
        return tuple(results.get(tensor, tensor) for tensor in tensors)

    operations = (
        replace(operation, inputs=renamed(operation.inputs), outputs=renamed(operation.outputs))
        for operation in graph.operations
        if not (operation.operator == "RESHAPE" and operation.outputs[0] in results)
    )
    return replace(graph, operations=tuple(operations), outputs=renamed(graph.outputs), declared=())


def rewritten(graph: Graph, rewrite: Callable[[Graph], Graph]) -> Graph:
    """Apply `rewrite` once to each graph, after the graphs below it."""
    done: dict[Graph, Graph] = {}

    def visit(graph: Graph) -> Graph:
        if graph not in done:
            done[graph] = rewrite(_with_operations(graph, map(with_new_subgraphs, graph.operations)))
        return done[graph]

    def with_new_subgraphs(operation: Operation) -> Operation:
        new = {name: visit(value) for name, value in operation.attributes.items() if isinstance(value, Graph)}
        is_same = all(graph is operation.attributes[name] for name, graph in new.items())
        return operation if is_same else replace(operation, attributes={**operation.attributes, **new})

    return visit(graph)


def plain_graph(test: TestCase) -> Graph:
    """Operations come in the order they run, and what a subgraph takes from the graph around it is one more input."""

    def in_order(graph: Graph) -> Graph:
        return _with_operations(graph, (step.operation for step in schedule(graph).steps))

    graph = test.graph if test.expect_failure else rewritten(test.graph, in_order)
    return rewritten(graph, lambda graph: _with_operations(graph, map(_passing_captured, graph.operations)))


def _with_operations(graph: Graph, operations: Iterable[Operation]) -> Graph:
    """The graph itself if they are its own, so that what is known about it is not worked out again."""
    operations = tuple(operations)
    return graph if operations == graph.operations else replace(graph, operations=operations)


def _passing_captured(operation: Operation) -> Operation:
    captured = {name: _captured(value) for name, value in operation.attributes.items() if isinstance(value, Graph)}
    extra = tuple(dict.fromkeys(tensor for tensors in captured.values() for tensor in tensors))
    if not extra:
        return operation
    attributes = dict(operation.attributes)
    for name, own in captured.items():
        graph, inputs = attributes[name], tuple(tensor if tensor in own else replace(tensor) for tensor in extra)
        carried = inputs if name == "body_graph" else ()
        attributes[name] = replace(graph, inputs=graph.inputs + inputs, outputs=graph.outputs + carried)
    unused = tuple(map(replace, extra)) if operation.operator == "WHILE_LOOP" else ()
    return replace(
        operation, inputs=operation.inputs + extra, outputs=operation.outputs + unused, attributes=attributes
    )


def _captured(graph: Graph) -> dict[Tensor, None]:
    own = {*graph.inputs, *(tensor for operation in graph.operations for tensor in operation.outputs)}
    return dict.fromkeys(t for t in graph.tensors if t not in own and t.data is None and t.variable is None)
