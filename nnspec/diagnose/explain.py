"""The arithmetic behind one value."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nnspec.diagnose import steps
from nnspec.diagnose.conventions import Replay
from nnspec.diagnose.summary import quantization_text
from nnspec.diagnose.trace import FOLDER, Labels
from nnspec.judge.differences import as_meant, plain, short_name
from nnspec.judge.outcome import Findings
from nnspec.model.dtypes import Shape
from nnspec.model.errors import InvalidError, located, require, suggestion
from nnspec.model.graph import Graph, Operation, Value
from nnspec.model.testcase import TestCase
from nnspec.operators.registry import Trait
from nnspec.runtime.interpreter import execute

_SHOWN_VALUES = 8


@dataclass(frozen=True)
class Place:
    tensor: str | None
    """Its name, or its file's in a trace. None is the first output."""
    index: Shape


@dataclass(frozen=True)
class ExplainedOperand:
    role: str
    name: str
    type: str
    shape: list[int]
    quantization: str
    values: str


@dataclass(frozen=True)
class Alternative:
    """What a convention makes of the value."""

    name: str
    value: int
    used_by: str


@dataclass(frozen=True)
class Explanation:
    tensor: str
    index: list[int]
    value: str
    operator: str
    location: str
    operands: list[ExplainedOperand]
    steps: list[steps.Step]
    conventions: list[Alternative]


@dataclass(frozen=True)
class Explained(Findings):
    explanation: Explanation


class _FoundError(Exception):
    """Ends the run at the operation that computes the value."""

    def __init__(self, graph: Graph, operation: Operation, inputs: Sequence[Value], output: Value) -> None:
        self.graph, self.operation, self.inputs, self.output = graph, operation, inputs, output


def explain(test: TestCase, place: Place, seed: int = 0) -> Explanation:
    found = _find(test, place.tensor, seed)
    graph, operation, inputs, output = found.graph, found.operation, found.inputs, found.output
    with located(test.location):
        index = _checked_index(place.index, output)
    with np.errstate(all="ignore"):
        replay = Replay(graph, operation, inputs, test.arithmetic)
        roles, accumulation = replay.operator.roles(operation), replay.accumulation
        found_steps = steps.of(accumulation, test.arithmetic, output.shape, index) if accumulation else ()
        return Explanation(
            tensor=output.name,
            index=list(index),
            value=str(plain(as_meant(output.tensor, output.data)[index])),
            operator=operation.operator,
            location=str(operation.location or test.location),
            operands=[
                _operand(role, value, output, index, Trait.ELEMENTWISE in replay.operator.traits)
                for role, value in zip(roles, inputs, strict=True)
                if not value.tensor.omitted
            ],
            steps=list(found_steps),
            conventions=[
                Alternative(each.name, int(as_meant(output.tensor, values)[index]), each.used_by)
                for each, values in replay.alternatives()
            ],
        )


def _find(test: TestCase, name: str | None, seed: int) -> _FoundError:
    labels, seen = Labels(test.graph), []
    wanted = "result-0" if name is None else name

    def observe(graph: Graph, operation: Operation, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        for value in outputs:
            label = labels.next(value.tensor)
            if label == wanted or name in (value.name, short_name(value.name), label.removeprefix(f"{FOLDER}/")):
                raise _FoundError(graph, operation, inputs, value)
            seen.append(value.name)

    try:
        execute(test, seed, observe)
    except _FoundError as found:
        return found
    raise InvalidError(f'no operation of this run computes "{wanted}"{suggestion(wanted, seen)}', test.location)


def _checked_index(index: Shape, value: Value) -> Shape:
    """One number counts through the whole tensor."""
    described = f'"{value.name}", which has shape {list(value.shape)}'
    problem = f"index {list(index)} is outside {described}"
    if len(index) == 1:
        require(index[0] < value.size, problem)
        return tuple(int(at) for at in np.unravel_index(index[0], value.shape))
    require(len(index) == value.rank, f"index {list(index)} has {len(index)} axes, unlike {described}")
    require(all(at < size for at, size in zip(index, value.shape, strict=True)), problem)
    return index


def _operand(role: str, value: Value, output: Value, index: Shape, broadcasts: bool) -> ExplainedOperand:
    data = as_meant(value.tensor, value.data)
    if value.size <= _SHOWN_VALUES:
        shown = ", ".join(str(plain(each)) for each in data.flat)
    elif broadcasts or value.shape == output.shape:
        own = tuple(at % size for at, size in zip(index[-value.rank :], value.shape, strict=True))
        shown = f"{plain(data[own])} at {list(own)}"
    else:
        shown = f"{plain(data.min())} to {plain(data.max())}"
    shape = [] if value.tensor.subgraph else list(value.shape)
    return ExplainedOperand(role, value.name, value.dtype.name, shape, quantization_text(value.tensor), shown)
