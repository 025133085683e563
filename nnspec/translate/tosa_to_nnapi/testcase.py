"""A whole test: closing raw accumulators, the graph's edges, and the proof that the results are TOSA's."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nnspec.model.dtypes import Array, TosaType
from nnspec.model.errors import UnsupportedError
from nnspec.model.graph import Operation, Tensor
from nnspec.model.testcase import TestCase
from nnspec.runtime.interpreter import execute
from nnspec.translate.auditing import Audit, refused_as
from nnspec.translate.tosa_to_nnapi.patterns import Finishing
from nnspec.translate.tosa_to_nnapi.scope import INT8, Scope

_FEW_OPERATIONS = 4
_ACCUMULATORS = ("CONV2D", "DEPTHWISE_CONV2D", "TRANSPOSE_CONV2D", "MATMUL", "MUL")


def translate(test: TestCase, audit_of: Callable[[TestCase], Audit]) -> TestCase:
    """The NNAPI form of a test that has all its inputs. Its expected values are what the NNAPI model computes."""
    reference = execute(test)
    try:
        with refused_as("NNAPI's operations cannot take it"):
            if len(test.graph.operations) > _FEW_OPERATIONS:
                _rewritten(Scope(test.graph, [], is_rehearsal=True), list(reference))
            return _translated(test, reference, audit_of)
    except UnsupportedError as error:
        raise UnsupportedError(f"{error.message}; --to gtest can hold any TOSA test", error.location) from None


def _rewritten(scope: Scope, reference: list[Array]) -> list[Tensor]:
    """Translate the operations. Returns the outputs, in which raw accumulators have given way, as in `reference`."""
    outputs, closing = list(scope.source.outputs), []
    for number, (tensor, sums) in enumerate(zip(scope.source.outputs, reference, strict=True)):
        if closed := _closed(scope, tensor, sums):
            closing.append(closed[0])
            outputs[number], reference[number] = closed[0].outputs[0], closed[1]
    scope.translate(outputs, closing)
    return outputs


def _translated(test: TestCase, reference: list[Array], audit_of: Callable[[TestCase], Audit]) -> TestCase:
    scope = Scope(test.graph, list(test.notes))
    outputs = _rewritten(scope, reference)
    graph = scope.finish([(tensor.name, scope.operand(tensor, scope.own_type(tensor))) for tensor in outputs])
    inputs = [
        None if values is None else tensor.fit(values).view(held.dtype.storage).reshape(held.shape)
        for tensor, held, values in zip(test.graph.inputs, graph.inputs, test.inputs, strict=True)
    ]
    translated = TestCase(test.name, graph, tuple(inputs), (None,) * len(outputs), test.location)
    computed, audit = execute(translated), audit_of(translated)
    for number, (values, source) in enumerate(zip(computed, reference, strict=True)):
        found = audit(number, values, source.view(values.dtype).reshape(values.shape))
        scope.notes += found if outputs[number] is test.graph.outputs[number] else []
    return replace(translated, expected=tuple(computed), notes=tuple(scope.notes))


def _closed(scope: Scope, tensor: Tensor, sums: Array) -> tuple[Operation, Array] | None:
    """For a raw accumulator: an operation that fits its values into 8 bits, and about what that gives."""
    core = scope.matcher.made_by(tensor, *_ACCUMULATORS)
    if not core or tensor.dtype is not TosaType.INT32 or core.inputs[0].dtype is not TosaType.INT8:
        return None
    low, high = min(int(sums.min()), 0), max(int(sums.max()), 0)
    scale = float(np.float32(254 / max(high - low, 255)))
    zero_point = -128 - int(np.floor(low * scale))
    operation = scope.matcher.requantized(
        tensor, Finishing(np.array([scale]), zero_point), replace(tensor, dtype=TosaType.INT8)
    )
    if not operation:
        return None
    scope.notes.append(
        f'NNAPI cannot return the raw accumulator "{tensor.name}", so it is requantized to 8 bits with multiplier '
        f"{scale:.9g} and zero point {zero_point}, calibrated on this test's data"
    )
    return operation, INT8.narrow(np.rint(sums * scale).clip(-128 - zero_point, 127 - zero_point) + zero_point)
