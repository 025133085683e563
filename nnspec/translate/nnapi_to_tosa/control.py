"""IF and WHILE as TOSA's control flow. One that decides a shape is written out, and what steers it is bound."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from nnspec.graph.builder import GraphBuilder
from nnspec.model.dtypes import Shape
from nnspec.model.errors import UnsupportedError
from nnspec.model.graph import Graph, OperatorSet, Tensor, Value
from nnspec.runtime.interpreter import Interpreter
from nnspec.translate.auditing import refused_as
from nnspec.translate.nnapi_to_tosa.expressions import Node
from nnspec.translate.nnapi_to_tosa.scope import Origins, Scope, lowers

_LONGEST_UNROLLING = 256


class _Passed(NamedTuple):
    """What goes into a model, or comes out of it."""

    value: Value
    node: Node
    origins: Origins

    @classmethod
    def of(cls, scope: Scope, value: Value) -> _Passed:
        return cls(scope.sample(value), scope[value], scope.origins_of(value.tensor))


@lowers("IF")
def if_(scope: Scope, condition: Value, then_model: Graph, else_model: Graph, inputs: list[Value]) -> list[Node]:
    try:
        then_graph, else_graph = _graph(scope, "then", then_model, inputs), _graph(scope, "else", else_model, inputs)
        if _shapes(then_graph.outputs) != _shapes(else_graph.outputs):
            raise UnsupportedError("its branches give results of different shapes, and TOSA's shapes are fixed")
    except UnsupportedError:
        if scope.origins_of(condition.tensor) is None:
            raise
        passed = [_Passed.of(scope, value) for value in inputs]
        return [
            result.node for result in _inline(scope, then_model if scope.constant(condition)[0] else else_model, passed)
        ]
    operands = [scope[value] for value in (condition, *inputs)]
    return _emit(scope, "COND_IF", operands, then_graph.outputs, then_graph=then_graph, else_graph=else_graph)


@lowers("WHILE")
def while_(scope: Scope, condition: Graph, body: Graph, inputs: list[Value]) -> list[Node]:
    try:
        cond_graph = _graph(scope, "condition", condition, inputs)
        body_graph = _graph(scope, "body", body, inputs, passes_on_the_rest=True)
        if _shapes(body_graph.outputs) != _shapes(body_graph.inputs):
            raise UnsupportedError("its body changes the shape of a tensor, and TOSA's shapes are fixed")
    except UnsupportedError:
        if unrolled := _unrolled(scope, condition, body, [_Passed.of(scope, value) for value in inputs]):
            return unrolled
        raise
    operands = [scope[value] for value in inputs]
    return _emit(scope, "WHILE_LOOP", operands, body_graph.outputs, cond_graph=cond_graph, body_graph=body_graph)


def _unrolled(scope: Scope, condition: Graph, body: Graph, state: list[_Passed]) -> list[Node] | None:
    """None if the number of passes depends on the data, or is too great."""
    for _ in range(_LONGEST_UNROLLING + 1):
        [goes_on] = _inline(scope, condition, state)
        if goes_on.origins is None:
            return None
        scope.bound |= goes_on.origins
        if not goes_on.value.data[0]:
            return [each.node for each in state]
        state[: len(body.outputs)] = _inline(scope, body, state)
    return None


def _inline(outer: Scope, model: Graph, inputs: Sequence[_Passed]) -> list[_Passed]:
    scope = Scope(model, outer.builder, outer.choices, outer.bound)
    for tensor, passed in zip(model.inputs, inputs, strict=True):
        scope.nodes[tensor], scope.origins[tensor] = passed.node, passed.origins
    return _run(scope, [passed.value for passed in inputs])


def _graph(outer: Scope, role: str, model: Graph, inputs: Sequence[Value], passes_on_the_rest: bool = False) -> Graph:
    """Running the model on these inputs gives its shapes, also where the test itself never runs it."""
    name = f"{outer.builder.subject}.{role}"
    scope = Scope(model, GraphBuilder(OperatorSet.TOSA), outer.choices, set())
    pairs = enumerate(zip(model.inputs, inputs, strict=True))
    edges = [scope.enter(f"{name}.input-{index}", tensor, value.shape) for index, (tensor, value) in pairs]
    with refused_as(f"its {role} model cannot run on these values"):
        results = [result.node.tensor for result in _run(scope, list(map(outer.sample, inputs)))]
    results += edges[len(results) :] if passes_on_the_rest else []
    return scope.builder.graph(name, edges, [(f"{name}.result-{index}", each) for index, each in enumerate(results)])


def _run(scope: Scope, inputs: Sequence[Value]) -> list[_Passed]:
    arrays = Interpreter(observer=scope.observe, arithmetic=scope.choices.arithmetic).call(
        scope.source, [value.data for value in inputs]
    )
    return [_Passed.of(scope, Value(*output)) for output in zip(scope.source.outputs, arrays, strict=True)]


def _emit(scope: Scope, operator: str, operands: Sequence[Node], like: Sequence[Tensor], **graphs: Graph) -> list[Node]:
    results = [scope.builder.tensor(operator.lower(), tensor.dtype, tensor.shape) for tensor in like]
    scope.builder.add(operator, [node.tensor for node in operands], results, graphs)
    return [Node(scope.builder, tensor) for tensor in results]


def _shapes(tensors: Sequence[Tensor]) -> list[Shape]:
    return [tensor.shape for tensor in tensors]
