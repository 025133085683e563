"""Where Android's CPU executor would not give a test's results, because it contradicts NNAPI's header or crashes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from nnspec.graph.rewriting import pruned
from nnspec.model.dtypes import Array, NnapiType
from nnspec.model.errors import InvalidError
from nnspec.model.graph import Graph, Operation, OperatorSet, Tensor, Value
from nnspec.model.testcase import TestCase
from nnspec.operators.calling import call, parameters
from nnspec.operators.nnapi import OPERATORS
from nnspec.operators.nnapi.declaration import Quirk
from nnspec.operators.nnapi.quantization import OVERFLOW
from nnspec.runtime.interpreter import execute


def notes(test: TestCase, outputs: Iterable[Array | None], seed: int = 0) -> list[str]:
    """What the executor would do instead, for a test that has all its inputs, and these results or expected values.

    Only the operations that may meet a quirk are run, so most tests are not run at all.
    """
    graph = test.graph
    if graph.operator_set is not OperatorSet.NNAPI or test.expect_failure or test.arithmetic.is_litert:
        return []
    known = [operation for operation in graph.all_operations() if operation.operator in OPERATORS]
    static = {
        operation: _known_without_running(operation, test) for operation in known if _own_quirks(operation.operator)
    }
    suspects = [operation for operation, quirks in static.items() if quirks != []]
    if any(OVERFLOW in OPERATORS[operation.operator].quirks for operation in known) and _overflows(graph, outputs):
        suspects = known
    elif not (suspects and graph.subgraphs) and None not in static.values():  # a subgraph need not run
        return [_note(operation, quirk) for operation in suspects for quirk in static[operation] or ()]
    if not graph.subgraphs:
        wanted = tuple(tensor for operation in suspects for tensor in operation.outputs)
        graph = pruned(replace(graph, outputs=wanted, declared=()))
    found: dict[str, None] = {}

    def observe(_: Graph, operation: Operation, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        for quirk in OPERATORS[operation.operator].quirks_in(operation, inputs, outputs[0]):
            found[_note(operation, quirk)] = None

    execute(replace(test, graph=graph), seed, observe)
    return list(found)


def _own_quirks(operator: str) -> list[Quirk]:
    return [quirk for quirk in OPERATORS[operator].quirks if quirk is not OVERFLOW]


def _note(operation: Operation, quirk: Quirk) -> str:
    return f'{operation.operator} "{operation.outputs[0].name}": Android\'s CPU executor {quirk.behaviour}'


def _known_without_running(operation: Operation, test: TestCase) -> list[Quirk] | None:
    """The quirks other than overflow that apply, or None if constants and the test's inputs do not tell."""
    declaration, quirks = OPERATORS[operation.operator], _own_quirks(operation.operator)
    if any("result" in parameters(quirk.applies) for quirk in quirks):
        return None
    given: dict[Tensor, Array | None] = {}
    if any(quirk.reads_data for quirk in quirks):
        given.update(zip(test.graph.inputs, test.inputs, strict=True))
        if any(given.get(tensor, tensor.data) is None and not tensor.omitted for tensor in operation.inputs):
            return None
    try:
        declaration.check(operation)
        inputs = [_before_the_run(tensor, given.get(tensor)) for tensor in operation.inputs]
        arguments = declaration.known_arguments(operation, inputs)
    except InvalidError:
        return None
    return [quirk for quirk in quirks if call(quirk.applies, arguments)] if arguments else None


def _before_the_run(tensor: Tensor, values: Array | None) -> Value:
    return Value.as_declared(tensor) if values is None or tensor.omitted else Value(tensor, tensor.fit(values))


def _overflows(graph: Graph, outputs: Iterable[Array | None]) -> bool:
    return any(
        values is not None and tensor.dtype is NnapiType.TENSOR_FLOAT32 and not (np.abs(values) < 3.4e38).all()
        for tensor, values in zip(graph.outputs, outputs, strict=True)
    )
