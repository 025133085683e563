"""The graphs that memory can hold but a TOSA 1.0 file cannot, in a form that it can."""

from __future__ import annotations

from dataclasses import replace
from operator import attrgetter

from nnspec.formats.tosa.legacy.upgrade import is_wide_reshape
from nnspec.graph import flow
from nnspec.graph.rewriting import rewritten, substituted, with_operations
from nnspec.model.dtypes import TosaType
from nnspec.model.errors import UnsupportedError
from nnspec.model.graph import Graph, Operation, Tensor
from nnspec.model.testcase import TestCase
from nnspec.operators.tosa.requirements import require_version


def in_file_form(test: TestCase, version: str = "1.0") -> TestCase:
    """The test with a plain graph that has only the operators, types and ranks that 1.0 or the draft allows."""
    require_version(test.graph, version)
    graph = _without_wide_reshapes(plain_graph(test))
    for each in graph.walk():
        for operation in filter(is_wide_reshape, each.operations):
            raise UnsupportedError("TOSA 1.0 cannot give this INT48 result rank 2", operation.location)
    if (outputs := tuple(map(_ranked, graph.outputs))) != graph.outputs:
        graph = replace(graph, outputs=outputs)
    if graph is test.graph:
        return test
    shaped = zip(test.expected, graph.outputs, strict=True)
    return replace(test, graph=graph, expected=tuple(None if data is None else out.fit(data) for data, out in shaped))


def _ranked(tensor: Tensor) -> Tensor:
    """The tensor at rank 1, if it is the rank-0 shape that an old DIM gives."""
    is_bare = tensor.dtype is TosaType.SHAPE and not tensor.shape and tensor.data is not None
    return replace(tensor, shape=(1,)) if is_bare else tensor


def _without_wide_reshapes(graph: Graph) -> Graph:
    """An old FULLY_CONNECTED's INT48 result stays in the convolution's shape, if it is only an output."""
    reshapes = list(filter(is_wide_reshape, graph.operations))
    used = flow.users(graph.operations) if reshapes else {}
    results: dict[Tensor, Tensor] = {}
    for reshape in reshapes:
        sums, output = reshape.inputs[0], reshape.outputs[0]
        if output not in used:
            results[sums] = results[output] = replace(sums, name=output.name)
    if not results:
        return graph
    kept = (each for each in graph.operations if not (is_wide_reshape(each) and each.outputs[0] in results))
    return substituted(with_operations(graph, kept), results)


def plain_graph(test: TestCase) -> Graph:
    """The graph with its operations in running order, and with what a subgraph captures as further inputs."""

    def in_order(graph: Graph) -> Graph:
        reading = flow.reads if graph.subgraphs else attrgetter("inputs")
        return with_operations(graph, flow.in_running_order(graph.operations, reading))

    graph = test.graph if test.expect_failure else rewritten(test.graph, in_order)
    if not graph.subgraphs:
        return graph
    return rewritten(graph, lambda graph: with_operations(graph, map(_passing_captured, graph.operations)))


def _passing_captured(operation: Operation) -> Operation:
    if not operation.subgraphs:
        return operation
    captured = {name: flow.captured(value) for name, value in operation.attributes.items() if isinstance(value, Graph)}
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
