"""Random values for the inputs that nothing supplies, for both operator sets."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

import numpy as np

from nnspec.model import limits
from nnspec.model.dtypes import Array, TosaType
from nnspec.model.errors import Error, InvalidError, LimitError
from nnspec.model.graph import Tensor
from nnspec.model.testcase import TestCase
from nnspec.operators.registry import Span, operators
from nnspec.runtime import cost
from nnspec.runtime.inference import sized, with_sized_inputs
from nnspec.runtime.interpreter import execute

T = TypeVar("T")

# Each pair is (integers, floats). A later one is tried when the graph refuses the values of the one before.
_ATTEMPTS = [
    (Span(-(1 << 15), (1 << 16) - 1), Span(-1, 1)),
    (Span(-100, 100), Span(0.25, 1)),
    (Span(0, 3), Span(0.5, 1)),
    (Span(1, 1), Span(1, 1)),
    (Span(0, 0), Span(0, 0)),
]


def with_seeded_inputs(test: TestCase, seed: int) -> TestCase:
    """The test with a value for every input, and with the true shape of every tensor."""
    return sized(runnable(test, seed))


def runnable(test: TestCase, seed: int) -> TestCase:
    """The test with a value for every input. The widest values that the graph accepts are the ones kept.

    A model's computed tensors keep the shapes of its file, since it takes a run to know better.
    """
    first = next(candidates := _candidates(test, seed))
    return _better(test, first, candidates, seed) or first


def on_runnable(test: TestCase, seed: int, action: Callable[[TestCase], T]) -> T:
    """`action(runnable(test, seed))` for an action that runs the test, which saves a trial run where it succeeds."""
    first = next(candidates := _candidates(test, seed))
    try:
        return action(first)
    except Error:
        if not (better := _better(test, first, candidates, seed)):
            raise
    return action(better)


def _better(test: TestCase, first: TestCase, others: Iterator[TestCase], seed: int) -> TestCase | None:
    """A later candidate that runs, if the first one's random values keep it from running."""
    if all(map(operator.is_, first.inputs, test.inputs)) or _suit(first, seed):
        return None
    return next((other for other in others if _suit(other, seed)), None)


def _candidates(test: TestCase, seed: int) -> Iterator[TestCase]:
    """The test with random values for the inputs that have none, from ever narrower ranges."""
    test = with_sized_inputs(test)
    missing = {
        position: tensor
        for position, (tensor, values) in enumerate(zip(test.graph.inputs, test.inputs, strict=True))
        if values is None and not tensor.omitted
    }
    if not missing:
        yield test
        return
    _require_room(list(missing.values()))
    notes = (*test.notes, *(f'input "{tensor.name}" is random, from seed {seed}' for tensor in missing.values()))
    needs = _needs(test, set(missing.values()))
    for integers, floats in _ATTEMPTS:
        inputs = list(test.inputs)
        for position, tensor in missing.items():
            span = needs.get(tensor, floats if tensor.dtype.is_float else integers)
            inputs[position] = _draw(tensor, span, np.random.default_rng([seed % (1 << 64), position]))
        yield replace(test, inputs=tuple(inputs), notes=notes)


def _require_room(tensors: list[Tensor]) -> None:
    for tensor in tensors:
        what = f'"{tensor.name}" of shape {list(tensor.shape)}'
        if min(tensor.shape, default=0) < 0:
            raise InvalidError(f"{what} has no fixed size to fill", tensor.location)
        limits.check("tensor_elements", tensor.size, what, tensor.location)
    limits.check("memory", sum(map(cost.size_in_bytes, tensors)), "the size of the inputs", tensors[0].location)


def _needs(test: TestCase, tensors: set[Tensor]) -> dict[Tensor, Span]:
    graph = test.graph
    known = operators(graph.operator_set)
    return {
        operation.inputs[position]: span
        for operation in graph.operations
        if operation.operator in known
        for position, span in known[operation.operator].domains(operation).items()
        if operation.inputs[position] in tensors
        if not operation.inputs[position].scale or test.arithmetic.is_litert
    }


def _suit(test: TestCase, seed: int) -> bool:
    """Whether the test's inputs are not what keeps it from running."""
    try:
        execute(test, seed)
    except LimitError as error:  # only a loop's passes depend on the values
        return "loop-iterations" not in error.message
    except Error:
        return False
    return True


def _draw(tensor: Tensor, span: Span, random: np.random.Generator) -> Array:
    if tensor.dtype.is_float:
        return tensor.fit(random.uniform(span.low, span.high, tensor.size))
    allowed = (-7, 7) if tensor.dtype is TosaType.INT4 else tensor.dtype.range  # the specification leaves out -8
    low, high = (int(end) for end in np.clip((span.low, span.high), *allowed))
    if span.distinct and tensor.shape and 0 < (width := tensor.shape[-1]) <= high + 1:
        rows = [random.choice(high + 1, width, replace=False) for _ in range(tensor.size // width)]
        return tensor.fit(np.array(rows))
    return tensor.fit(random.integers(low, high, tensor.size, tensor.dtype.storage, endpoint=True))
