"""Where Android's CPU executor would not give a test's results, because it contradicts NNAPI's header or crashes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from nnspec.graph.rewriting import pruned
from nnspec.model.dtypes import Array, NnapiType
from nnspec.model.errors import InvalidError
from nnspec.model.graph import Graph, Operation, OperatorSet, Value
from nnspec.model.testcase import TestCase
from nnspec.operators.calling import call
from nnspec.operators.interpreter import execute
from nnspec.operators.nnapi import OPERATORS
from nnspec.operators.nnapi.quantization import OVERFLOW


def notes(test: TestCase, outputs: Iterable[Array | None], seed: int = 0) -> list[str]:
    """What the executor would do instead, for a test that has all its inputs, and these results or expected values.

    It runs as much of the test as that takes, which for most is none.
    """
    graph = test.graph
    if graph.operator_set is not OperatorSet.NNAPI or test.expect_failure or test.arithmetic.is_litert:
        return []
    known = [operation for each in graph.walk() for operation in each.operations if operation.operator in OPERATORS]
    suspects = [operation for operation in known if _may_meet_its_own(operation)]
    if any(OVERFLOW in OPERATORS[operation.operator].quirks for operation in known) and _overflows(graph, outputs):
        suspects = known
    if not suspects:
        return []
    if not graph.subgraphs:
        wanted = tuple(tensor for operation in suspects for tensor in operation.outputs)
        graph = pruned(replace(graph, outputs=wanted, declared=()))
    found: dict[str, None] = {}

    def observe(_: Graph, operation: Operation, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        for quirk in OPERATORS[operation.operator].quirks_in(operation, inputs, outputs[0]):
            found[f'{operation.operator} "{outputs[0].name}": Android\'s CPU executor {quirk.behaviour}'] = None

    execute(replace(test, graph=graph), seed, observe)
    return list(found)


def _may_meet_its_own(operation: Operation) -> bool:
    """Whether a quirk other than overflow may apply, as far as the operation's constants tell."""
    declaration = OPERATORS[operation.operator]
    if not (quirks := [quirk for quirk in declaration.quirks if quirk is not OVERFLOW]):
        return False
    if any(quirk.reads_data for quirk in quirks):
        return True
    try:
        declaration.check(operation)
        arguments = declaration.known_arguments(operation, list(map(Value.as_declared, operation.inputs)))
    except InvalidError:
        return True
    return not arguments or any(call(quirk.applies, arguments) for quirk in quirks)


def _overflows(graph: Graph, outputs: Iterable[Array | None]) -> bool:
    return any(
        values is not None and tensor.dtype is NnapiType.TENSOR_FLOAT32 and not (np.abs(values) < 3.4e38).all()
        for tensor, values in zip(graph.outputs, outputs, strict=True)
    )
