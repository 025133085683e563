"""Computed values that would hide a fault, because they are mostly clamped or all the same."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nnspec.model.graph import Graph, Operation, Value
from nnspec.model.testcase import TestCase
from nnspec.runtime.interpreter import execute
from nnspec.runtime.seeding import on_runnable


def notes(test: TestCase, written: TestCase, seed: int = 0) -> list[str]:
    """Notes on the outputs of a test that are constant or clamped, and on its first tensor that is clamped.

    `written` is the test as a target gets it, with its results.
    """
    clamped: dict[str, str] = {}
    output_names = {tensor.name for tensor in test.graph.outputs}

    def observe(_: Graph, operation: Operation, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        for value in outputs:
            if (not clamped or value.name in output_names) and (note := _clamping(value)):
                clamped[value.name] = note

    def run(seeded: TestCase) -> None:
        clamped.clear()
        execute(seeded, seed, observe)

    if any(tensor.scale for tensor in test.graph.all_tensors()):
        on_runnable(test, seed, run)
    results = dict(zip(written.output_numbers or range(len(written.expected)), written.expected, strict=True))
    constant = [
        f'all {values.size:,} values of output "{tensor.name}" are the same, so few faults would show'
        for index, tensor in enumerate(test.graph.outputs)
        if (values := results.get(index)) is not None and index not in test.ignored and tensor.name not in clamped
        if values.size > 1 and (values == values.flat[0]).all()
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
