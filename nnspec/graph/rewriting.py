"""New graphs from old. A graph or operation that does not change stays the same object."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from nnspec.graph import flow
from nnspec.model.graph import Graph, Operation, OperatorSet, Tensor


def with_operations(graph: Graph, operations: Iterable[Operation]) -> Graph:
    operations = tuple(operations)
    return graph if operations == graph.operations else replace(graph, operations=operations)


def with_tensors(operation: Operation, new: Mapping[Tensor, Tensor]) -> Operation:
    """The operation with other tensors in place of some of its own."""
    if new.keys().isdisjoint(operation.inputs + operation.outputs):
        return operation
    inputs, outputs = _swapped(operation.inputs, new), _swapped(operation.outputs, new)
    is_same = inputs == operation.inputs and outputs == operation.outputs
    return operation if is_same else replace(operation, inputs=inputs, outputs=outputs)


def substituted(graph: Graph, new: Mapping[Tensor, Tensor]) -> Graph:
    """The graph with other tensors in place of some, wherever it or a graph below it mentions them."""

    def substitute(graph: Graph) -> Graph:
        if new.keys().isdisjoint(graph.tensors):
            return graph
        inputs, outputs, declared = (_swapped(each, new) for each in (graph.inputs, graph.outputs, graph.declared))
        operations = tuple(with_tensors(operation, new) for operation in graph.operations)
        return replace(graph, inputs=inputs, outputs=outputs, operations=operations, declared=declared)

    return rewritten(graph, substitute)


def rewritten(graph: Graph, rewrite: Callable[[Graph], Graph]) -> Graph:
    """Apply `rewrite` once to each graph, after the graphs below it."""
    if not graph.subgraphs:
        return rewrite(graph)
    done: dict[Graph, Graph] = {}
    references: dict[Tensor, Tensor] = {}

    def visit(graph: Graph) -> Graph:
        if graph not in done:
            updated = with_operations(graph, map(with_new_subgraphs, graph.operations)) if graph.subgraphs else graph
            if not references.keys().isdisjoint(graph.declared):
                updated = replace(updated, declared=_swapped(graph.declared, references))
            done[graph] = rewrite(updated)
        return done[graph]

    def with_new_subgraphs(operation: Operation) -> Operation:
        for tensor in operation.inputs:
            if tensor.subgraph and tensor not in references and (new := visit(tensor.subgraph)) is not tensor.subgraph:
                references[tensor] = replace(tensor, nnapi=tensor.nnapi._replace(subgraph=new))
        named = {name: visit(value) for name, value in operation.attributes.items() if isinstance(value, Graph)}
        if any(graph is not operation.attributes[name] for name, graph in named.items()):
            operation = replace(operation, attributes={**operation.attributes, **named})
        return with_tensors(operation, references)

    result = visit(graph)
    done.clear()  # the two functions hold each other, and would hold every graph until Python looks for cycles
    return result


def pruned(graph: Graph) -> Graph:
    """The graph without the operations that no output needs. Its inputs all stay."""
    return with_operations(graph, flow.needed(flow.in_running_order(graph.operations), graph.outputs))


def graph_of(
    operator_set: OperatorSet, operations: Sequence[Operation], outputs: Sequence[Tensor] = (), name: str = "main"
) -> Graph:
    """A graph of these operations. Its inputs are what none computes, and its default outputs what none reads."""
    read = flow.users(operations)
    outputs = outputs or [tensor for tensor in flow.producers(operations) if tensor not in read]
    return Graph(name, operator_set, tuple(flow.free(operations)), tuple(outputs), tuple(operations))


def extracted(graph: Graph, operations: Sequence[Operation]) -> Graph:
    """Some of a graph's operations as a graph of their own. A result that only they read stays inside it."""
    chosen, read, wanted = set(operations), flow.users(operations), set(graph.outputs)
    wanted.update(flow.users(operation for operation in graph.operations if operation not in chosen))
    outputs = [tensor for tensor in flow.producers(operations) if tensor in wanted or tensor not in read]
    part = graph_of(graph.operator_set, operations, outputs, graph.name)
    return replace(part, relaxed=graph.relaxed, location=graph.location)


def _swapped(tensors: Sequence[Tensor], new: Mapping[Tensor, Tensor]) -> tuple[Tensor, ...]:
    return tuple([new.get(tensor, tensor) for tensor in tensors])
