"""Compare a test's results with the expected values that its source holds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nnspec.analysis.outcome import Outcome, mismatched, passed
from nnspec.model.dtypes import Array
from nnspec.model.errors import InvalidError, located
from nnspec.model.graph import OperatorSet
from nnspec.model.testcase import TestCase


@dataclass(frozen=True)
class Difference:
    """The values of one output that are out of tolerance."""

    count: int
    size: int
    index: tuple[int, ...]
    actual: float
    expected: float

    def __str__(self) -> str:
        worst = f"the worst is {self.actual} at {list(self.index)}, expected {self.expected}"
        return f"{self.count:,} of {self.size:,} values differ; {worst}"


def acceptable(test: TestCase, index: int, actual: Array, expected: Array, exact: bool = False) -> Array:
    """For each element of output `index`, whether it is near enough. Both arrays have one type and shape."""
    if exact:
        return np.asarray((actual == expected) | ((actual != actual) & (expected != expected)))
    if test.graph.operator_set is OperatorSet.NNAPI:
        from nnspec.operators.nnapi import tolerance

        return tolerance.acceptable(test, index, actual, expected)
    from nnspec.operators.tosa import precision

    return precision.acceptable(test, index, actual, expected)


def difference(test: TestCase, index: int, actual: Array, expected: Array, exact: bool = False) -> Difference | None:
    with np.errstate(all="ignore"):
        wrong = ~acceptable(test, index, actual, expected, exact)
        if not wrong.any():
            return None
        distance = np.abs(actual.astype(np.float64) - expected.astype(np.float64))
    worst = np.argmax(np.where(wrong, np.nan_to_num(distance, nan=np.inf), -1))
    at = tuple(int(coordinate) for coordinate in np.unravel_index(worst, actual.shape))
    return Difference(int(wrong.sum()), actual.size, at, plain(actual[at]), plain(expected[at]))


def plain(value: np.generic) -> float:
    """A Python number that prints with no more digits than the value's own type needs."""
    return int(value.item()) if value.dtype.kind in "biu" else float(str(value))


def expected_values(test: TestCase, index: int, actual: Array) -> Array | None:
    """What the source expects of an output, in the result's type and, if their counts agree, its shape."""
    written, tensor = test.expected[index], test.graph.outputs[index]
    if written is None or index in test.ignored or tensor.omitted:
        return None
    if actual.size == 0 and written.size <= 1:
        return actual  # a zero-sized output may be given one placeholder
    with located(tensor.location or test.location, f'"{tensor.name}"'):
        values = tensor.dtype.narrow(written)
    return values.reshape(actual.shape) if values.size == actual.size else values


def judge(test: TestCase, results: list[Array], exact: bool = False) -> Outcome:
    pairs = {
        index: (actual, expected)
        for index, actual in enumerate(results)
        if (expected := expected_values(test, index, actual)) is not None
    }
    if not pairs and any(index not in test.ignored for index in range(len(results))):
        raise InvalidError(f"{test.name} has no expected values to check; `run` computes them", test.location)
    for tensor, values in zip(test.graph.inputs, test.inputs, strict=True):
        if values is None and not tensor.omitted:
            lack = f'{test.name} has expected values, but none for input "{tensor.name}"'
            raise InvalidError(f"{lack}; give them with --input", test.location)
    problems = [
        f'output {index} ("{test.graph.outputs[index].name}"): {problem}'
        for index, (actual, expected) in pairs.items()
        if (problem := _problem(test, index, actual, expected, exact))
    ]
    return mismatched(test, "; ".join(problems)) if problems else passed(test)


def _problem(test: TestCase, index: int, actual: Array, expected: Array, exact: bool) -> str | Difference | None:
    if test.distribution_tolerance:
        from nnspec.operators.nnapi import tolerance

        return tolerance.distribution_problem(test, actual)
    if actual.size != expected.size:
        return f"the result has shape {list(actual.shape)}, but {expected.size:,} values are expected"
    return difference(test, index, actual, expected, exact)
