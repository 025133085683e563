"""Input values that the user gives in place of a test's own."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from numpy.typing import ArrayLike

from nnspec.formats import arrays
from nnspec.model.dtypes import Array
from nnspec.model.errors import InvalidError, located, require, suggestion
from nnspec.model.graph import Tensor
from nnspec.model.testcase import TestCase

Given: TypeAlias = tuple[str | None, ArrayLike | Path | None]
"""An input's name, or None for the next in order; and its values, a file of them, or None to keep the test's."""


def with_inputs(test: TestCase, given: Iterable[Given]) -> TestCase:
    tensors, inputs = test.graph.inputs, list(test.inputs)
    with located(test.location):
        for position, values in _positions(test, list(given)).items():
            if values is not None:
                inputs[position] = _values(values, tensors[position])
    return replace(test, inputs=tuple(inputs))


def _positions(test: TestCase, given: list[Given]) -> dict[int, ArrayLike | Path | None]:
    tensors = test.graph.inputs
    by_name = {tensor.name: position for position, tensor in enumerate(tensors) if not tensor.omitted}
    chosen = {}
    for name, values in given:
        if name is None:
            continue
        if name not in by_name:
            hint = suggestion(name, by_name) or f"; its inputs are {list(by_name)}"
            raise InvalidError(f'{test.name} has no input "{name}"{hint}')
        require(by_name[name] not in chosen, f'input "{name}" is given twice')
        chosen[by_name[name]] = values
    in_order = [values for name, values in given if name is None]
    free = [position for position, tensor in enumerate(tensors) if position not in chosen]
    if len(in_order) < len(free):  # a list with a place for every input may hold the omitted ones too
        free = [position for position in free if not tensors[position].omitted]
    require(len(in_order) <= len(free), f"{len(given)} inputs are given, but {test.name} has {len(by_name)}")
    chosen |= zip(free, in_order, strict=False)
    return {position: values for position, values in chosen.items() if not tensors[position].omitted}


def _values(values: ArrayLike | Path, tensor: Tensor) -> Array:
    if isinstance(values, Path):
        return arrays.read(values, tensor, exactly=True)
    with located(tensor.location, f'input "{tensor.name}"'):
        array = arrays.of(values)
        return arrays.conform(array, tensor)
