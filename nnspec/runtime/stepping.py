"""Several runs of a model, one after another with its state kept, as one graph that any device runs in one go."""

from __future__ import annotations

from dataclasses import replace

from nnspec.graph.rewriting import with_tensors
from nnspec.model import limits
from nnspec.model.errors import UnsupportedError, require
from nnspec.model.graph import Operation, Tensor
from nnspec.model.testcase import TestCase, TosaTest
from nnspec.operators.litert import states_of
from nnspec.operators.nnapi.control import INITIALIZER


def unroll(test: TestCase, steps: int) -> TestCase:
    """A model's test for so many steps, with all the inputs and outputs of one step before those of the next.

    A tensor of step 2 has `@2` after its name. The steps share their weights and their variables.
    """
    require(steps >= 1, f"steps is {steps}, expected 1 or more")
    graph = test.graph
    if steps == 1:
        return test
    if not all(operation.litert for operation in graph.operations):
        raise UnsupportedError(f"{test.name} is no .tflite model, so it has no state to keep", test.location)
    limits.check("operations", steps * len(graph.operations), f"the number of operations in {steps:,} steps")
    operations, inputs, outputs = list(graph.operations), list(graph.inputs), list(graph.outputs)
    last_values, new = _last_values(graph.operations), dict[Tensor, Tensor]()
    varying = [*graph.inputs, *(tensor for operation in graph.operations for tensor in operation.outputs)]
    for step in range(2, steps + 1):
        carried = {first: new.get(last, last) for first, last in last_values.items()}
        new = {tensor: replace(tensor, name=f"{tensor.name}@{step}") for tensor in varying} | carried
        operations += [with_tensors(each, new) for each in graph.operations if each.operator != INITIALIZER]
        inputs += [new[tensor] for tensor in graph.inputs]
        outputs += [new.get(tensor, tensor) for tensor in graph.outputs]
    return replace(
        test,
        graph=replace(graph, inputs=tuple(inputs), outputs=tuple(outputs), operations=tuple(operations)),
        inputs=(*test.inputs, *[None] * (len(inputs) - len(test.inputs))),
        expected=(None,) * len(outputs),
        tosa=TosaTest(),
        original=None,
    )


def _last_values(operations: tuple[Operation, ...]) -> dict[Tensor, Tensor]:
    """For the first value of each recurrent operator's variable, the one that it has when a step ends."""
    firsts: dict[Tensor, Tensor] = {}
    for before, after in (pair for operation in operations for pair in states_of(operation)):
        firsts[after] = firsts.pop(before, before)
    return {first: last for last, first in firsts.items() if first.data is not None}
