"""A model cut into tests of one layer each. They are fed with the reference's values, so no error piles up."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from nnspec.graph import flow
from nnspec.graph.rewriting import graph_of, substituted
from nnspec.model.dtypes import Array
from nnspec.model.errors import located
from nnspec.model.graph import Graph, Operation, Tensor, Value
from nnspec.model.testcase import TestCase, TosaTest
from nnspec.operators.registry import Trait, find
from nnspec.runtime.cost import RetainedBytes
from nnspec.runtime.interpreter import execute
from nnspec.runtime.plan import validate
from nnspec.runtime.seeding import with_seeded_inputs


class Layer(NamedTuple):
    """An operation, and those after it that only finish its result."""

    name: str
    """The name of its test."""
    operations: tuple[Operation, ...]

    @property
    def operator(self) -> str:
        return self.operations[0].operator

    def computes(self, name: str) -> bool:
        return any(tensor.name == name for operation in self.operations for tensor in operation.outputs)


def layers_of(test: TestCase) -> list[Layer]:
    """The layers of a test's entry graph, in the order in which they run."""
    graph = test.graph
    with located(test.location):
        operations = [step.operation for step in validate(graph).steps]
    users, outputs = flow.users(operations), set(graph.outputs)
    groups: list[list[Operation]] = []
    unfinished: dict[Tensor, list[Operation]] = {}
    for operation in operations:
        finishes = Trait.FINISHES in find(graph.operator_set, operation.operator).traits
        group = unfinished.pop(operation.inputs[0], []) if finishes else []
        if not group:
            groups.append(group)
        group.append(operation)
        result, *others = operation.outputs or [None]
        if result and not (others or result in outputs or result.variable) and len(users.get(result, ())) == 1:
            unfinished[result] = group
    # A finishing operation may have other operands, so a layer runs when its last operation does.
    position = {operation: at for at, operation in enumerate(operations)}
    groups.sort(key=lambda group: position[group[-1]])
    width = len(str(len(groups)))
    return [
        Layer(f"{test.name}_layer{number:0{width}}_{group[0].operator.lower()}", tuple(group))
        for number, group in enumerate(groups, 1)
    ]


def model_of(layer_name: str) -> str:
    return re.sub(r"_layer\d+_\w+$", "", layer_name)


class Cutter:
    """Makes tests of parts of one test's graph, from one run of the whole."""

    def __init__(self, test: TestCase, seed: int = 0) -> None:
        self.test, self._seed = with_seeded_inputs(test, seed), seed
        self._users = flow.users(test.graph.operations)
        self._outputs = {tensor: index for index, tensor in enumerate(test.graph.outputs)}

    def layer(self, layer: Layer) -> TestCase:
        return self.part(layer.name, [layer])

    def part(self, name: str, layers: Sequence[Layer], exposed: bool = False) -> TestCase:
        """A test of these layers. If they are `exposed`, a result that only they read is an output too."""
        test, values = self.test, self._values
        operations = [operation for layer in layers for operation in layer.operations]
        chosen = set(operations)
        outputs = [
            tensor
            for layer in layers
            for tensor in flow.producers(layer.operations[-1:])
            if exposed or tensor in self._outputs or not chosen.issuperset(self._users.get(tensor, [None]))
        ]
        graph = graph_of(test.graph.operator_set, operations, outputs, test.graph.name)
        graph = replace(graph, relaxed=test.graph.relaxed, location=test.graph.location)
        # A part starts with fresh variables, so what it gives is not what it gave in the whole.
        has_state = any(tensor.variable for each in graph.walk() for tensor in each.tensors)
        is_sampled = any(self._outputs.get(tensor) == 0 for tensor in graph.outputs)
        return replace(
            test,
            name=name,
            graph=substituted(graph, self._with_known_shapes(graph)),
            inputs=tuple(values[tensor] for tensor in graph.inputs),
            expected=tuple(None if has_state or tensor.omitted else values[tensor] for tensor in graph.outputs),
            ignored=frozenset(at for at, out in enumerate(graph.outputs) if self._outputs.get(out) in test.ignored),
            nnapi=test.nnapi if is_sampled else test.nnapi._replace(distribution_tolerance=0),
            tosa=TosaTest(tolerance=test.tolerance),
        )

    def _with_known_shapes(self, graph: Graph) -> dict[Tensor, Tensor]:
        shapes = {tensor: self._values[tensor].shape for tensor in (*graph.inputs, *graph.outputs)}
        return {
            tensor: replace(tensor, shape=shape)
            for tensor, shape in shapes.items()
            if shape != tensor.shape and not tensor.omitted
        }

    @cached_property
    def _values(self) -> dict[Tensor, Array]:
        test = self.test
        values, retained = dict[Tensor, Array](), RetainedBytes()

        def keep(graph: Graph, operation: Operation, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
            if graph is test.graph:
                values.update((value.tensor, value.data) for value in retained.keep(outputs))

        execute(test, self._seed, keep)
        given = zip(test.graph.inputs, test.inputs, strict=True)
        return values | {tensor: tensor.fit(data) for tensor, data in given if data is not None and not tensor.omitted}


def layers(test: TestCase, *, seed: int = 0) -> list[TestCase]:
    """A test for each layer, in the order in which they run, with the reference's values as inputs and answers."""
    cutter = Cutter(test, seed)
    return [cutter.layer(layer) for layer in layers_of(cutter.test)]
