"""Values that the user gives in place of a test's own inputs or expected values."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from nnspec.formats import arrays
from nnspec.model.dtypes import Array
from nnspec.model.errors import InvalidError, Location, located, require, suggestion
from nnspec.model.graph import Tensor
from nnspec.model.testcase import TestCase
from nnspec.runtime.inference import sized
from nnspec.runtime.interpreter import execute
from nnspec.runtime.seeding import on_runnable, with_seeded_inputs

Values: TypeAlias = ArrayLike | Path | arrays.Member | None
"""Values, a file of them, or None to keep the test's."""
Given: TypeAlias = tuple[str | None, Values]
"""Values with their tensor's name, or with None for the next tensor in order."""

_UNNAMED = re.compile(r"arr_[0-9]+")  # as numpy calls the arrays that it is given in order


def with_inputs(test: TestCase, given: Iterable[Given]) -> TestCase:
    return replace(test, inputs=_replaced(test, "input", test.graph.inputs, test.inputs, given))


def in_steps(test: TestCase, steps: int, given: Iterable[Given]) -> TestCase:
    """A model's test for so many steps. The values of an input have the steps along a new first axis."""
    from nnspec.runtime.stepping import unroll

    unrolled, count = unroll(test, steps), len(test.inputs)
    stacked = [each if each.tosa.unranked else replace(each, shape=(steps, *each.shape)) for each in test.graph.inputs]
    inputs = list(unrolled.inputs)
    for position, values in enumerate(_replaced(test, "input", stacked, [None] * count, given)):
        if values is not None:
            with located(test.location):
                require(
                    values.shape[:1] == (steps,), f'input "{stacked[position].name}" needs values for {steps} steps'
                )
            inputs[position::count] = map(np.asarray, values)
    return replace(unrolled, inputs=tuple(inputs))


def with_expected(test: TestCase, given: Iterable[Given]) -> TestCase:
    """The test with these expected values. An output that is given values counts, even if the source ignores it."""
    test = sized(test)
    outputs = [tensor.of_any_shape() if test.graph.is_unsized else tensor for tensor in test.graph.outputs]
    expected = _replaced(test, "output", outputs, test.expected, given)
    return replace(
        test, expected=expected, ignored=frozenset(at for at in test.ignored if expected[at] is test.expected[at])
    )


def _replaced(
    test: TestCase, role: str, tensors: Sequence[Tensor], own: Sequence[Array | None], given: Iterable[Given]
) -> tuple[Array | None, ...]:
    result = list(own)
    with located(test.location):
        unpacked = list(_unpacked(given, lone=len(tensors) == 1))
        for position, values in _positions(test, role, tensors, unpacked).items():
            if values is not None:
                result[position] = _values(values, role, tensors[position])
    return tuple(result)


def _unpacked(given: Iterable[Given], lone: bool) -> Iterator[Given]:
    """A `.npz` file gives each of its arrays, by name or in order. After `NAME=` it gives the one of that name."""
    for name, values in given:
        if not isinstance(values, Path) or values.suffix.lower() != ".npz":
            yield name, values
        elif len(members := arrays.members(values)) == 1 and (name or lone):
            yield name, members[0]
        elif name is None and members:
            yield from ((None if _UNNAMED.fullmatch(each.name) else each.name, each) for each in members)
        elif found := [each for each in members if each.name == name]:
            yield name, found[0]
        else:
            raise InvalidError(
                f'has no array "{name or "arr_0"}", but {[each.name for each in members]}', Location(values)
            )


def _positions(test: TestCase, role: str, tensors: Sequence[Tensor], given: list[Given]) -> dict[int, Values]:
    by_name = {tensor.name: position for position, tensor in enumerate(tensors) if not tensor.omitted}
    chosen = {}
    for name, values in given:
        if name is None:
            continue
        if name not in by_name:
            hint = suggestion(name, by_name) or f"; its {role}s are {list(by_name)}"
            raise InvalidError(f'{test.name} has no {role} "{name}"{hint}')
        require(by_name[name] not in chosen, f'{role} "{name}" is given twice')
        chosen[by_name[name]] = values
    in_order = [values for name, values in given if name is None]
    free = [position for position, tensor in enumerate(tensors) if position not in chosen]
    if len(in_order) < len(free):  # a list with a place for every input may hold the omitted ones too
        free = [position for position in free if not tensors[position].omitted]
    require(len(in_order) <= len(free), f"{len(given)} {role}s are given, but {test.name} has {len(by_name)}")
    chosen |= zip(free, in_order, strict=False)
    return {position: values for position, values in chosen.items() if not tensors[position].omitted}


def _values(values: ArrayLike | Path | arrays.Member, role: str, tensor: Tensor) -> Array:
    if role == "output" and (not tensor.shape or 0 in tensor.shape):  # NNAPI's way to leave a shape open
        tensor = tensor.of_any_shape()
    if isinstance(values, Path | arrays.Member):
        return arrays.read(values, tensor, exactly=role == "input")
    with located(tensor.location, f'{role} "{tensor.name}"'):
        return arrays.conform(arrays.of(values), tensor)


Inputs: TypeAlias = Sequence[ArrayLike] | Mapping[str, ArrayLike]


def run(test: TestCase, inputs: Inputs | None = None, *, seed: int = 0) -> list[Array]:
    """The test's outputs, for its own inputs or for these. Inputs that nothing supplies are random from `seed`."""
    # Copies, because a result may be a view of an input or a constant.
    return [np.array(result) for result in on_runnable(_given(test, inputs), seed, partial(execute, seed=seed))]


def supplied(test: TestCase, inputs: Inputs | None, seed: int) -> TestCase:
    return with_seeded_inputs(_given(test, inputs), seed)


def _given(test: TestCase, inputs: Inputs | None) -> TestCase:
    if isinstance(inputs, np.ndarray):
        raise InvalidError("inputs must be a list of arrays or a dict by name, not one array", test.location)
    if inputs is not None:
        test = with_inputs(test, inputs.items() if isinstance(inputs, Mapping) else [(None, each) for each in inputs])
    return test
