"""What a reduction may change in a test, and the valid tests that come of such changes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nnspec.device.reduction.search import Failing
from nnspec.diagnose.conventions import Replay
from nnspec.graph.rewriting import substituted
from nnspec.model.dtypes import Array, TosaType, frozen
from nnspec.model.errors import Error
from nnspec.model.graph import Graph, Operation, OperatorSet, Tensor, Value
from nnspec.model.testcase import TestCase
from nnspec.operators.accumulation import DotProduct, Rescaling
from nnspec.operators.registry import find
from nnspec.runtime.inference import inferred
from nnspec.runtime.interpreter import execute


class Setting(NamedTuple):
    """One number that steers an operation: an attribute or a constant operand, or an element of one."""

    operation: int
    holder: int | str
    """The operand's position, or the attribute's name."""
    element: int

    def value(self, test: TestCase) -> Any:
        return self._held(test).flat[self.element].item()

    def described(self, test: TestCase) -> str:
        operation = test.graph.operations[self.operation]
        roles = find(test.graph.operator_set, operation.operator).roles(operation)
        name = self.holder if isinstance(self.holder, str) else roles[self.holder]
        return f"{name}[{self.element}]" if self._held(test).size > 1 else name

    def changed(self, test: TestCase, value: float) -> TestCase:
        operations, held = list(test.graph.operations), self._held(test).copy()
        operation, held.flat[self.element] = operations[self.operation], value
        if isinstance(self.holder, str):
            attribute = tuple(held.tolist()) if held.ndim else held.item()
            operations[self.operation] = replace(operation, attributes={**operation.attributes, self.holder: attribute})
        else:
            inputs = list(operation.inputs)
            inputs[self.holder] = replace(inputs[self.holder], data=_frozen(held))
            operations[self.operation] = replace(operation, inputs=tuple(inputs))
        return replace(test, graph=replace(test.graph, operations=tuple(operations), declared=()))

    def _held(self, test: TestCase) -> Array:
        operation = test.graph.operations[self.operation]
        is_attribute = isinstance(self.holder, str)
        return np.asarray(
            operation.attributes[str(self.holder)] if is_attribute else operation.inputs[int(self.holder)].data
        )


def settings(test: TestCase) -> Iterator[Setting]:
    for number, operation in enumerate(test.graph.operations):
        for position in _steering(test.graph, operation):
            yield from (Setting(number, position, at) for at in range(operation.inputs[position].size))
        for name, value in operation.attributes.items():
            if isinstance(value, int | tuple):
                yield from (Setting(number, name, at) for at in range(np.size(value)))


def given_values(test: TestCase) -> list[Value]:
    """The inputs, and the constants that are no settings. No change to their values or to a setting reorders them."""
    graph = test.graph
    found = dict(zip(graph.inputs, test.inputs, strict=True))
    for operation in graph.operations:
        steering = _steering(graph, operation)
        found |= {
            each: each.data for at, each in enumerate(operation.inputs) if at not in steering and each not in found
        }
    return [Value(each, each.fit(data)) for each, data in found.items() if data is not None and not each.omitted]


def with_values(test: TestCase, new: Mapping[Tensor, Value]) -> TestCase:
    """The test with other tensors and values in place of some of its `given_values`."""
    tensors = {
        old: replace(value.tensor, shape=value.shape, data=None if old.data is None else _frozen(value.data))
        for old, value in new.items()
    }
    inputs = [new[each].data if each in new else own for each, own in zip(test.graph.inputs, test.inputs, strict=True)]
    return replace(test, graph=substituted(test.graph, tensors), inputs=tuple(inputs))


def settled(test: TestCase, seed: int) -> TestCase | None:
    """A changed test with the shapes and results that follow, or None if it is not valid."""
    try:
        test = replace(test, graph=inferred(test.graph, afresh=True), notes=())
        return replace(test, expected=tuple(execute(test, seed)))
    except Error:
        return None


def compensated(candidate: TestCase | None, failing: Failing, seed: int) -> TestCase | None:
    """The candidate with its bias moved so that the wrong value has the accumulator that it had.

    A fault in rescaling shows for few accumulators, so without this hardly any product could be left out.
    """
    if not (candidate and (wrong := failing.symptom.wrong)):
        return candidate
    before, after = (_biased_sums(test, wrong.output, seed) for test in (failing.test, candidate))
    if not (before and after and before.accumulators.ndim == after.accumulators.ndim):
        return candidate
    if np.any(np.less(after.accumulators.shape, before.accumulators.shape)):
        return candidate
    bias = after.bias.data.astype(np.int64)
    bias[wrong.at[after.channel_axis]] += before.accumulators[wrong.at] - after.accumulators[wrong.at]
    return settled(with_values(candidate, {after.bias.tensor: Value(after.bias.tensor, bias)}), seed) or candidate


class _BiasedSums(NamedTuple):
    accumulators: Array
    bias: Value
    channel_axis: int


def _biased_sums(test: TestCase, output: int, seed: int) -> _BiasedSums | None:
    """What lies behind an output, if it is a rescaled dot product with a bias that the test gives."""
    found, given = [], {value.tensor for value in given_values(test)}

    def observe(graph: Graph, operation: Operation, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        if graph is test.graph and operation.outputs == (graph.outputs[output],):
            layer = Replay(graph, operation, inputs, test.arithmetic).accumulation
            if isinstance(layer, Rescaling) and isinstance(layer.terms, DotProduct):
                added = [each for each in inputs if np.shares_memory(each.data, layer.requantizer.bias)]
                for bias in (each for each in added if each.tensor in given and each.rank == 1):
                    accumulators = layer.compute(lambda sums: sums.astype(np.int64) + bias.data)  # noqa: B023
                    found.append(_BiasedSums(accumulators, bias, layer.channel_axis))

    execute(test, seed, observe)
    return found[0] if found else None


def _steering(graph: Graph, operation: Operation) -> list[int]:
    """The positions of an operation's constant operands that are settings."""
    if graph.operator_set is OperatorSet.TOSA:
        steers = [tensor.dtype is TosaType.SHAPE for tensor in operation.inputs]
    else:
        from nnspec.operators.nnapi import OPERATORS

        steers = [operand.slot.is_setting for operand in OPERATORS[operation.operator].operands(operation)]
    return [at for at, tensor in enumerate(operation.inputs) if steers[at] and tensor.data is not None]


def _frozen(values: Array) -> Array:
    return frozen(np.array(values, order="C"))
