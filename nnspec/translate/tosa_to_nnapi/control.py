"""COND_IF and WHILE_LOOP as IF and WHILE."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from nnspec.model.dtypes import NnapiType
from nnspec.model.graph import Graph, NnapiOperand, Tensor
from nnspec.translate.tosa_to_nnapi.scope import Scope, translates


@translates("COND_IF")
def if_(scope: Scope, condition: Tensor, *inputs: Tensor, then_graph: Graph, else_graph: Graph) -> list[Tensor]:
    operands = [scope.operand(tensor) for tensor in inputs]
    then_model = _model(scope, then_graph, operands)
    else_model = _model(scope, else_graph, operands, then_model.outputs)
    return _emit(
        scope, "IF", [_single(scope, scope.operand(condition)), then_model, else_model, *operands], then_model.outputs
    )


@translates("WHILE_LOOP")
def while_(scope: Scope, *inputs: Tensor, cond_graph: Graph, body_graph: Graph) -> list[Tensor]:
    operands = [scope.operand(tensor) for tensor in inputs]
    models = _model(scope, cond_graph, operands, is_condition=True), _model(scope, body_graph, operands, operands)
    return _emit(scope, "WHILE", [*models, *operands], operands)


def _single(scope: Scope, truth: Tensor) -> Tensor:
    """A condition with shape [1]. NNAPI cannot reshape booleans."""
    axes = range(len(truth.shape))
    return truth if len(axes) == 1 else scope.emit("REDUCE_ANY", truth, list(axes), False, shape=(1,))


def _model(
    outer: Scope,
    graph: Graph,
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor] | None = None,
    is_condition: bool = False,
) -> Graph:
    """Its edges must have the labels of these tensors."""
    scope = Scope(graph, outer.notes, outer.is_rehearsal)
    for tensor, model in zip(graph.inputs, inputs, strict=True):
        scope.declare(tensor, model.dtype, model.quantization)
    scope.translate(graph.outputs)
    results = map(scope.operand, graph.outputs) if outputs is None else map(scope.like, graph.outputs, outputs)
    if is_condition:
        results = map(partial(_single, scope), results)
    return scope.finish([(f"{graph.name}.result-{index}", result) for index, result in enumerate(results)])


def _emit(scope: Scope, operator: str, operands: Sequence[Tensor | Graph], like: Sequence[Tensor]) -> list[Tensor]:
    inputs = [
        Tensor(each.name, NnapiType.SUBGRAPH, (), nnapi=NnapiOperand(subgraph=each))
        if isinstance(each, Graph)
        else each
        for each in operands
    ]
    results = [scope.builder.tensor(operator.lower(), each.dtype, each.shape, each.quantization) for each in like]
    scope.builder.add(operator, inputs, results)
    return results
