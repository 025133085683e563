"""Computed values that would hide a fault, because they are mostly clamped or all the same."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nnspec.model.graph import Graph, Operation, Value
from nnspec.model.testcase import TestCase
from nnspec.runtime.interpreter import execute


def notes(test: TestCase, seed: int = 0) -> list[str]:
    """What is wrong with the results of a test that has all its inputs, and with the first tensor that is clamped."""
    clamped: dict[str, str] = {}

    def observe(_: Graph, operation: Operation, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        for value in outputs:
            if (not clamped or value.tensor in test.graph.outputs) and (note := _clamping(value)):
                clamped[value.name] = note

    results = zip(test.graph.outputs, execute(test, seed, observe), strict=True)
    constant = [
        f'all {values.size:,} values of output "{tensor.name}" are the same, so few faults would show'
        for index, (tensor, values) in enumerate(results)
        if values.size > 1 and index not in test.ignored and tensor.name not in clamped
        if (values == values.flat[0]).all()
    ]
    return [*clamped.values(), *constant]


def _clamping(value: Value) -> str | None:
    """A real 0 at an end of the range is no sign of a poor scale: a ReLU's results are meant to be there."""
    if not value.scale or not value.dtype.is_integer or value.size < 2:
        return None
    count = sum(np.count_nonzero(value.data == end) for end in value.dtype.range if end != value.zero_point)
    if 2 * count <= value.size:
        return None
    return (
        f'{count:,} of {value.size:,} values of "{value.name}" are clamped to the ends of its range, which hides '
        "faults; give it a larger scale, or leave the scale out and use --calibrate"
    )
