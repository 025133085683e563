"""IF and WHILE as TOSA's control flow."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from nnspec.model.errors import UnsupportedError
from nnspec.model.graph import Graph, Tensor, Value
from nnspec.operators.interpreter import Interpreter
from nnspec.translate.nnapi_to_tosa.nodes import Node
from nnspec.translate.nnapi_to_tosa.scope import Scope, lowers, placeholder, refused_as


@lowers("IF")
def if_(scope: Scope, condition: Value, then_model: Graph, else_model: Graph, inputs: list[Value]) -> list[Node]:
    then_graph, else_graph = _subgraph(scope, "then", then_model, inputs), _subgraph(scope, "else", else_model, inputs)
    if _shapes(then_graph.outputs) != _shapes(else_graph.outputs):
        raise UnsupportedError("its branches give results of different shapes, and TOSA's shapes are fixed")
    operands = [scope[value] for value in (condition, *inputs)]
    return _emit(scope, "COND_IF", operands, then_graph.outputs, then_graph=then_graph, else_graph=else_graph)


@lowers("WHILE")
def while_(scope: Scope, condition: Graph, body: Graph, inputs: list[Value]) -> list[Node]:
    cond_graph = _subgraph(scope, "condition", condition, inputs)
    body_graph = _subgraph(scope, "body", body, inputs, passes_on_the_rest=True)
    if _shapes(body_graph.outputs) != _shapes(body_graph.inputs):
        raise UnsupportedError("its body changes the shape of a tensor, and TOSA's shapes are fixed")
    operands = [scope[value] for value in inputs]
    return _emit(scope, "WHILE_LOOP", operands, body_graph.outputs, cond_graph=cond_graph, body_graph=body_graph)


def _subgraph(
    outer: Scope, role: str, model: Graph, inputs: Sequence[Value], passes_on_the_rest: bool = False
) -> Graph:
    """Running it on these inputs gives its shapes, also where the test itself never runs it."""
    name, scope = f"{outer.builder.subject}.{role}", Scope(model, outer.double_round)
    scope.builder.subject = name
    for index, (tensor, value) in enumerate(zip(model.inputs, inputs, strict=True)):
        scope.nodes[tensor] = placeholder(scope, f"{name}.input-{index}", tensor, value.shape)
    edges = list(scope.nodes.values())
    with refused_as(f"its {role} model cannot run on these values"):
        values = Interpreter(observer=scope.observe).call(model, [value.data for value in inputs])
    results = [scope.result(*output) for output in zip(model.outputs, values, strict=True)]
    results += edges[len(results) :] if passes_on_the_rest else []
    named = [(f"{name}.result-{index}", node) for index, node in enumerate(results)]
    return replace(scope.finish([node.tensor for node in edges], named), name=name)


def _emit(scope: Scope, operator: str, operands: Sequence[Node], like: Sequence[Tensor], **graphs: Graph) -> list[Node]:
    results = [scope.builder.tensor(operator.lower(), tensor.dtype, tensor.shape) for tensor in like]
    scope.builder.add(operator, [node.tensor for node in operands], results, graphs)
    return [Node(scope.builder, tensor) for tensor in results]


def _shapes(tensors: Sequence[Tensor]) -> list[tuple[int, ...]]:
    return [tensor.shape for tensor in tensors]
