"""The shapes that follow from those of a graph's inputs, for both operator sets."""

from __future__ import annotations

import math
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace

from nnspec.graph import flow
from nnspec.graph.rewriting import substituted, with_tensors
from nnspec.model import limits
from nnspec.model.dtypes import Array, LiteRtType, Shape, TosaType, frozen
from nnspec.model.errors import UnsupportedError, located, require
from nnspec.model.graph import DYNAMIC, Graph, Operation, Tensor, Value
from nnspec.model.testcase import TestCase
from nnspec.operators.registry import Operator, Trait, find
from nnspec.runtime.interpreter import Interpreter, execute

_MOST_SIZES = 64  # an integer result of more values is data, not a shape
_SIZE_TYPES = ("int32", "int64")


def sized(test: TestCase) -> TestCase:
    """The test with no dynamic shapes. An input's dynamic sizes are those of its values, or 1 where it has none.

    A model's other shapes come from running it, so they are settled only once every input has values.
    """
    if test.graph.is_unsized:
        test = with_sized_inputs(test)
        return test if any(values is None for values in test.inputs) else with_run_shapes(test)[0]
    if not test.graph.is_dynamic:
        return test
    inputs, notes = _sized_inputs(test)
    with located(test.location):
        graph = inferred(test.graph, inputs, wildcards=any(tensor.is_dynamic for tensor in test.graph.inputs))
    for tensor in (tensor for tensor in graph.all_tensors() if tensor.is_dynamic):
        raise UnsupportedError(f'the shape of "{tensor.name}" is not known until the graph runs', tensor.location)
    return replace(test, graph=graph, notes=notes)


def with_sized_inputs(test: TestCase) -> TestCase:
    """The test as far as it must be sized in order to run: of a model, only the inputs."""
    if not test.graph.is_unsized:
        return sized(test)
    if not any(tensor.is_dynamic for tensor in test.graph.inputs):
        return test
    inputs, notes = _sized_inputs(test)
    fixed = {old: new.tensor for old, new in zip(test.graph.inputs, inputs, strict=True)}
    return replace(test, graph=substituted(test.graph, fixed), notes=notes)


def with_run_shapes(test: TestCase) -> tuple[TestCase, list[Array]]:
    """A test that has all its inputs, with the shapes that its tensors first have when it runs; and its results."""
    shapes: dict[Tensor, Shape] = {}

    def observe(_: Graph, operation: Operation, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        for value in (*inputs, *outputs):
            shapes.setdefault(value.tensor, value.data.shape)

    results = execute(test, observer=observe)
    changed = {
        tensor: replace(tensor, shape=shape, tosa=tensor.tosa._replace(unranked=False))
        for tensor, shape in shapes.items()
        if shape != tensor.shape and not (flow.stands_alone(tensor) or tensor.dtype is LiteRtType.RESOURCE)
    }
    graph = substituted(test.graph, changed)
    return _with_graph(test, replace(graph, is_unsized=False) if graph.is_unsized else graph), results


def _with_graph(test: TestCase, graph: Graph) -> TestCase:
    """The test with its graph in other shapes. Its file still stands for it if the inputs have theirs."""
    original = test.original
    if original and original.graph is test.graph and graph.inputs == test.graph.inputs:
        original = original._replace(graph=graph)
    return replace(test, graph=graph, original=original)


def _sized_inputs(test: TestCase) -> tuple[list[Value], tuple[str, ...]]:
    """The inputs with fixed shapes, and the test's notes with one more for each size that is made up."""
    inputs, notes = [], list(test.notes)
    for tensor, values in zip(test.graph.inputs, test.inputs, strict=True):
        with located(tensor.location or test.location, f'input "{tensor.name}"'):
            if values is not None:
                fixed = tensor.sized_by(values.shape)
            elif tensor.tosa.unranked and not test.graph.is_unsized:
                raise UnsupportedError("has no rank; give its values with --input")
            else:  # LiteRT takes an input of no rank for a scalar
                fixed = tensor.sized_by(() if tensor.tosa.unranked else tuple(map(abs, tensor.shape)))
            inputs.append(_placeholder(fixed) if values is None else Value(fixed, fixed.fit(values)))
        if values is None and fixed is not tensor:
            notes.append(f'input "{tensor.name}" has a dynamic shape, which is taken to be {list(fixed.shape)}')
    return inputs, tuple(notes)


def inferred(
    graph: Graph, inputs: Sequence[Value] | None = None, *, afresh: bool = False, wildcards: bool = False
) -> Graph:
    """The graph for these inputs, which may be placeholders, with each dynamic size that follows from them fixed.

    `afresh` puts what follows in place of every declared size. `wildcards` lets -1 in a TOSA shape operand stand for
    whatever fits. A result whose shape depends on data stays as it is declared.
    """
    given = [_placeholder(tensor) for tensor in graph.inputs] if inputs is None else inputs
    return _Inference(afresh, wildcards).graph(graph, given, ChainMap())


def _placeholder(tensor: Tensor) -> Value:
    require(min(tensor.shape, default=0) >= 0, f'"{tensor.name}" has shape {list(tensor.shape)}, with a negative size')
    # Sizes of 0 are left out, because numpy refuses even an empty array whose other sizes are too large.
    limits.check("tensor_elements", math.prod(filter(None, tensor.shape)), f"shape {list(tensor.shape)}")
    return Value.placeholder(tensor, tensor.shape)


Known = ChainMap[Tensor, Value]
"""For each tensor of the source whose shape is known: the new tensor, and its data if that is known too."""


class _Inference:
    def __init__(self, afresh: bool, wildcards: bool) -> None:
        self._afresh, self._wildcards = afresh, wildcards

    def graph(self, graph: Graph, inputs: Sequence[Value], outer: Known) -> Graph:
        limits.check("nesting", len(outer.maps), "the depth of subgraphs", graph.location)
        known = outer.new_child()
        for tensor, value in zip(graph.inputs, inputs, strict=False):
            known[tensor] = Value(self._shaped(tensor, value.shape), value.data, value.is_known)
        operations = []
        for operation in flow.in_running_order(graph.operations):
            with located(operation.location, operation.operator):
                operations += self._operation(operation, find(graph.operator_set, operation.operator), known)

        def swapped(tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
            return tuple(known[tensor].tensor if tensor in known else tensor for tensor in tensors)

        sides = {side: swapped(getattr(graph, side)) for side in ("inputs", "outputs", "declared")}
        return replace(graph, operations=tuple(operations), **sides)  # type: ignore[arg-type]

    def _operation(self, source: Operation, operator: Operator, known: Known) -> list[Operation]:
        """What takes the operation's place. Nothing does if it only works out a TOSA shape: that is a constant."""
        found = [known.get(tensor) or _standing(tensor) for tensor in source.inputs]
        operation = replace(
            source,
            inputs=tuple(value.tensor if value else old for value, old in zip(found, source.inputs, strict=True)),
        )
        inputs = [value for value in found if value]
        if len(inputs) < len(found):
            return [operation]
        if operation.subgraphs:
            operation = self._with_subgraphs(operation, inputs, known)
            inputs = [replace(value, tensor=tensor) for value, tensor in zip(inputs, operation.inputs, strict=True)]
        if self._wildcards and any(value.dtype is TosaType.SHAPE for value in inputs):
            operation, inputs = _without_wildcards(operation, inputs)
        for tensor, shape in zip(source.outputs, operator.result_shapes(operation, inputs), strict=True):
            if shape is None and not self._afresh and min(tensor.shape, default=0) > 0:
                shape = tensor.shape
            if shape is not None and DYNAMIC not in shape and not tensor.variable:
                known[tensor] = _placeholder(self._shaped(tensor, shape))
        operation = with_tensors(operation, {each: known[each].tensor for each in source.outputs if each in known})
        if not (all(tensor in known for tensor in source.outputs) and _gives_sizes(operation, operator, inputs)):
            return [operation]
        operator.check(operation)
        is_shape = all(tensor.dtype is TosaType.SHAPE for tensor in operation.outputs)
        for old, data in zip(source.outputs, operator.evaluate(operation, inputs, Interpreter()), strict=True):
            known[old] = Value(_holding(known[old].tensor, data) if is_shape else known[old].tensor, data)
        return [] if is_shape else [operation]

    def _with_subgraphs(self, operation: Operation, inputs: Sequence[Value], known: Known) -> Operation:
        """A subgraph's inputs are the last of its operation's. A loop changes their values, so none is known."""

        def below(graph: Graph) -> Graph:
            passed = inputs[max(len(inputs) - len(graph.inputs), 0) :]
            return self.graph(graph, [Value.placeholder(value.tensor, value.shape) for value in passed], known)

        named = {name: below(value) for name, value in operation.attributes.items() if isinstance(value, Graph)}
        references = {
            tensor: replace(tensor, nnapi=tensor.nnapi._replace(subgraph=below(tensor.subgraph)))
            for tensor in operation.inputs
            if tensor.subgraph
        }
        return with_tensors(replace(operation, attributes={**operation.attributes, **named}), references)

    def _shaped(self, tensor: Tensor, shape: Shape) -> Tensor:
        """A fixed size that is declared otherwise stays, for validation to refuse."""
        if shape == tensor.shape or tensor.omitted or not (self._afresh or tensor.is_dynamic):
            return tensor
        if self._afresh or tensor.tosa.unranked:
            return replace(tensor, shape=shape, tosa=tensor.tosa._replace(unranked=False))
        require(len(shape) == len(tensor.shape), f'"{tensor.name}" is {list(tensor.shape)}, expected {list(shape)}')
        sizes = zip(tensor.shape, shape, strict=True)
        return replace(tensor, shape=tuple(found if declared == DYNAMIC else declared for declared, found in sizes))


def _standing(tensor: Tensor) -> Value | None:
    """The value of a tensor that needs no producer."""
    if tensor.omitted or tensor.subgraph:
        return Value(tensor, Value.placeholder(tensor, (0,)).data)
    if tensor.variable:
        return None if tensor.is_dynamic else _placeholder(tensor)
    return tensor.constant


def _gives_sizes(operation: Operation, operator: Operator, inputs: Sequence[Value]) -> bool:
    """Whether the results can be computed now, and may be what a later operation takes its shape from."""
    is_small = all(tensor.dtype.storage in _SIZE_TYPES and tensor.size <= _MOST_SIZES for tensor in operation.outputs)
    if not is_small or operation.subgraphs or not inputs:
        return False
    return Trait.MEASURES in operator.traits or all(value.is_known and value.size <= _MOST_SIZES for value in inputs)


def _without_wildcards(operation: Operation, inputs: Sequence[Value]) -> tuple[Operation, list[Value]]:
    from nnspec.operators.tosa import OPERATORS

    values = list(inputs)
    for position, sizes in OPERATORS[operation.operator].wildcard_values(operation, inputs).items():
        values[position] = Value(_holding(values[position].tensor, sizes), sizes)
    return replace(operation, inputs=tuple(value.tensor for value in values)), values


def _holding(tensor: Tensor, data: Array) -> Tensor:
    return replace(tensor, data=frozen(data.copy()))
