"""Where Android's CPU executor would not give a test's results, because it contradicts NNAPI's header or crashes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from nnspec.model.dtypes import Array, NnapiType
from nnspec.model.graph import Graph, Operation, OperatorSet, Value
from nnspec.model.testcase import TestCase
from nnspec.operators.interpreter import execute
from nnspec.operators.nnapi import OPERATORS
from nnspec.operators.nnapi.quantization import OVERFLOW


def notes(test: TestCase, seed: int = 0) -> list[str]:
    """What the executor would do instead, for a test that has all its inputs. It runs the test."""
    found: dict[str, None] = {}

    def observe(_: Graph, operation: Operation, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        for quirk in OPERATORS[operation.operator].quirks_in(operation, inputs, outputs[0]):
            found[f'{operation.operator} "{outputs[0].name}": Android\'s CPU executor {quirk.behaviour}'] = None

    execute(test, seed, observe)
    return list(found)


def are_possible(test: TestCase, outputs: Iterable[Array | None]) -> bool:
    """Whether a test with these results or expected values is worth a run for its notes. Few are."""
    if test.graph.operator_set is not OperatorSet.NNAPI or test.expect_failure or test.arithmetic.is_litert:
        return False
    names = {operation.operator for graph in test.graph.walk() for operation in graph.operations}
    quirks = {quirk for name in names & OPERATORS.keys() for quirk in OPERATORS[name].quirks}
    if quirks != {OVERFLOW}:
        return bool(quirks)
    return any(
        values is not None and tensor.dtype is NnapiType.TENSOR_FLOAT32 and not (np.abs(values) < 3.4e38).all()
        for tensor, values in zip(test.graph.outputs, outputs, strict=True)
    )
