"""A model cut into tests of one layer each. They are fed with the reference's values, so no error piles up."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from nnspec.graph import flow
from nnspec.graph.rewriting import extracted, substituted
from nnspec.judge.differences import short_name
from nnspec.model.dtypes import Array
from nnspec.model.errors import located
from nnspec.model.graph import Graph, Operation, Tensor, Value
from nnspec.model.testcase import TestCase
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

    @property
    def results(self) -> list[Tensor]:
        return [tensor for tensor in flow.producers(self.operations[-1:]) if not tensor.omitted]

    def computes(self, name: str) -> bool:
        return any(
            name in (out.name, short_name(out.name)) for operation in self.operations for out in operation.outputs
        )


def layers_of(test: TestCase) -> list[Layer]:
    """The layers of a test's entry graph, in the order in which they run.

    A model's operations on resource variables make none, as they cannot run alone. Nor do those that only unpack its
    weights, which go with the layers that read them.
    """
    graph = test.graph
    with located(test.location):
        operations = [step.operation for step in validate(graph).steps]
    unpacking = _unpacking(graph)
    users, outputs = flow.users(operations), set(graph.outputs)
    operations = [each for each in operations if each not in unpacking and not flow.uses_resource(each)]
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


def _unpacking(graph: Graph) -> set[Operation]:
    """A model's operations that compute a constant for others, such as DEQUANTIZE of float16 weights."""
    found, constants = set(), set[Tensor]()
    for operation in (each for each in graph.operations if each.litert and not flow.uses_resource(each)):
        is_fixed = all(tensor in constants or flow.stands_alone(tensor) for tensor in operation.inputs)
        if is_fixed and len(operation.outputs) == 1 and operation.outputs[0] not in graph.outputs:
            found.add(operation)
            constants.update(operation.outputs)
    return found


def place_of(layer_name: str) -> tuple[str, int] | None:
    """The model and the layer's number that a layer's name holds."""
    match = re.fullmatch(r"(?s)(.*)_layer([0-9]{1,9})_\w+", layer_name)
    return (match[1], int(match[2])) if match else None


class Cutter:
    """Makes tests of parts of one test's graph, from one run of the whole."""

    def __init__(self, test: TestCase, seed: int = 0) -> None:
        self.test, self._seed = with_seeded_inputs(test, seed), seed
        self._outputs = {tensor: index for index, tensor in enumerate(self.test.graph.outputs)}

    def part(self, name: str, layers: Sequence[Layer]) -> TestCase:
        """A test of these layers. Its outputs are the results that the rest of the model needs."""
        return self._test_of(name, self._extracted(layers))

    def exposed(self, layers: Sequence[Layer]) -> tuple[TestCase, dict[int, int]]:
        """A test of these layers with each one's results as outputs; and for the whole test's outputs among those,
        their positions in the whole test."""
        outputs = tuple(tensor for layer in layers for tensor in layer.results)
        numbers = {at: self._outputs[tensor] for at, tensor in enumerate(outputs) if tensor in self._outputs}
        return self._test_of(self.test.name, replace(self._extracted(layers), outputs=outputs)), numbers

    def _extracted(self, layers: Sequence[Layer]) -> Graph:
        operations = [operation for layer in layers for operation in layer.operations]
        read = (tensor for operation in operations for tensor in operation.inputs)
        return extracted(self.test.graph, [*flow.needed(self._unpacking, read), *operations])

    @cached_property
    def _unpacking(self) -> list[Operation]:
        found = _unpacking(self.test.graph)
        return [operation for operation in self.test.graph.operations if operation in found]

    def _test_of(self, name: str, graph: Graph) -> TestCase:
        test, values = self.test, self._values
        # A part starts with fresh variables, so what it gives is not what it gave in the whole.
        has_state = any(tensor.variable for tensor in graph.all_tensors())
        is_sampled = any(self._outputs.get(tensor) == 0 for tensor in graph.outputs)
        return replace(
            test.with_tolerance(test.tolerance),
            name=name,
            graph=substituted(graph, self._with_known_shapes(graph)),
            inputs=tuple(values[tensor] for tensor in graph.inputs),
            expected=tuple(None if has_state or tensor.omitted else values[tensor] for tensor in graph.outputs),
            ignored=frozenset(at for at, out in enumerate(graph.outputs) if self._outputs.get(out) in test.ignored),
            nnapi=test.nnapi if is_sampled else test.nnapi._replace(distribution_tolerance=0),
            original=None,
        )

    def _with_known_shapes(self, graph: Graph) -> dict[Tensor, Tensor]:
        edges = [tensor for tensor in (*graph.inputs, *graph.outputs) if not tensor.omitted]
        shapes = {tensor: self._values[tensor].shape for tensor in edges}
        return {tensor: replace(tensor, shape=shape) for tensor, shape in shapes.items() if shape != tensor.shape}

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
    return [cutter.part(layer.name, [layer]) for layer in layers_of(cutter.test)]
