"""Each operation stays if NNAPI runs it, and is otherwise the first substitute that NNAPI runs to LiteRT's results."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from nnspec.graph import flow
from nnspec.graph.builder import GraphBuilder
from nnspec.graph.rewriting import graph_of, pruned, with_tensors
from nnspec.model.arithmetic import NNAPI
from nnspec.model.dtypes import Array, NnapiType
from nnspec.model.errors import InvalidError, LimitError, UnsupportedError, located
from nnspec.model.graph import Graph, Operation, OperatorSet, Quantization, Tensor, Value
from nnspec.model.testcase import TestCase
from nnspec.operators.nnapi import OPERATORS
from nnspec.operators.nnapi.quantization import OVERFLOW
from nnspec.operators.nnapi.types import INT32, INT64
from nnspec.operators.registry import Trait
from nnspec.runtime.interpreter import execute
from nnspec.translate.auditing import refused_as
from nnspec.translate.litert_to_nnapi.substitutes import Substitution, substitutes

Agreement: TypeAlias = Callable[[Tensor, Array, Array], Array]
"""The judge's verdict on each of a tensor's values, given those that are expected."""


def translate(test: TestCase, acceptable: Agreement) -> TestCase:
    """A test in NNAPI's forms that has all its inputs, with only what Android runs, and with no expected values."""
    graph, translation = test.graph, _Translation(test, acceptable)
    for below in (each for each in graph.walk() if each is not graph):
        for operation in (each for each in below.operations if each.litert):
            raise UnsupportedError(f"{operation.operator}: NNAPI lacks it in this form", operation.location)
    with refused_as("NNAPI cannot hold it"):
        execute(test, observer=translation.observe)
    inputs, outputs = (tuple(translation.tensor(each) for each in side) for side in (graph.inputs, graph.outputs))
    standard = pruned(
        replace(graph, inputs=inputs, outputs=outputs, operations=tuple(translation.operations), declared=())
    )
    used = set(flow.free(standard.operations))
    given = {
        tensor: values for tensor, values in zip(inputs, test.inputs, strict=True) if tensor in used or tensor.omitted
    }
    notes = [
        f'"{tensor.name}" has 32 bits, as NNAPI has no 64-bit integers'
        for tensor in graph.inputs + graph.outputs
        if tensor.dtype in INT64
    ]
    return replace(
        test,
        graph=replace(standard, inputs=tuple(given)),
        inputs=tuple(given.values()),
        expected=(None,) * len(outputs),
        notes=(*test.notes, *notes),
        arithmetic=NNAPI,
    )


class _Translation:
    def __init__(self, test: TestCase, acceptable: Agreement) -> None:
        self._acceptable = acceptable
        self._test, self._builder = test, GraphBuilder(OperatorSet.NNAPI)
        self._new: dict[Tensor, Tensor] = {}
        self.operations: list[Operation] = []

    def tensor(self, source: Tensor) -> Tensor:
        """NNAPI's integers have 32 bits, and no scale unless they are a bias."""
        if source not in self._new and (
            source.dtype in INT64 or (source.dtype in INT32 and source.data is None and source.scale)
        ):
            self._new[source] = replace(source, dtype=NnapiType.TENSOR_INT32, quantization=Quantization())
        return self._new.get(source, source)

    def observe(self, graph: Graph, source: Operation, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        if graph is not self._test.graph:
            return
        self._builder.location, self._builder.subject = source.location, outputs[0].name
        with located(source.location, source.operator), refused_as("NNAPI cannot hold its operands"):
            operation = replace(
                with_tensors(source, {each: self.tensor(each) for each in (*source.inputs, *source.outputs)}),
                litert=False,
            )
            given, wanted = (
                [Value(self.tensor(each.tensor), self.tensor(each.tensor).dtype.narrow(each.data)) for each in side]
                for side in (inputs, outputs)
            )
            is_fixed = Trait.MEASURES in OPERATORS[source.operator].traits or all(
                map(flow.stands_alone, operation.inputs)
            )
            if is_fixed and not source.subgraphs and (source.litert or outputs[0].dtype in INT32):
                self._fold(source, wanted)
            else:
                self.operations += self._substituted(source, operation, given, wanted)

    def _fold(self, source: Operation, results: Sequence[Value]) -> None:
        """What is worked out from sizes is a constant."""
        for tensor, value in zip(source.outputs, results, strict=True):
            constant = self._builder.constant(value.data, value.dtype, value.tensor.quantization, tensor.name)
            if tensor in self._test.graph.outputs:
                self.operations.append(Operation("CAST", (constant,), (value.tensor,), location=source.location))
            else:
                self._new[tensor] = constant

    def _substituted(
        self, source: Operation, operation: Operation, given: Sequence[Value], wanted: Sequence[Value]
    ) -> list[Operation]:
        """NNAPI's own formula may stand for LiteRT's. A substitute must be exact, but a sum may round as NNAPI's do."""
        try:
            self._run([operation], given)
            return [operation]
        except LimitError:
            raise
        except (InvalidError, UnsupportedError) as error:
            problem = (
                f"NNAPI refuses it ({error.message.removeprefix(f'{source.operator}: ')})"
                if OPERATORS[source.operator].is_standard
                else "NNAPI lacks it"
            )
        may_round, nearest = Trait.ACCUMULATES in OPERATORS[source.operator].traits, None
        for operations, results in self._attempts(source, operation, given):
            pairs = list(zip(results, wanted, strict=True))
            if all(
                self._acceptable(value.tensor, result, value.data.reshape(result.shape)).all()
                for result, value in pairs
            ):
                if all(
                    value.dtype.is_float or np.array_equal(result.ravel(), value.data.ravel())
                    for result, value in pairs
                ):
                    return operations
                nearest = nearest or (operations if may_round else None)
        if nearest:
            return nearest
        raise UnsupportedError(f"{problem}, and none of its own operations give the same values")

    def _attempts(
        self, source: Operation, operation: Operation, given: Sequence[Value]
    ) -> Iterator[tuple[list[Operation], list[Array]]]:
        for substitute in substitutes(source.operator):
            substitution = Substitution(self._builder, source, operation, given)
            try:
                substitute(substitution)
                yield substitution.operations, self._run(substitution.operations, given, operation.outputs)
            except (InvalidError, UnsupportedError):  # it does not suit these operands
                continue

    def _run(
        self, operations: Sequence[Operation], given: Sequence[Value], outputs: Sequence[Tensor] = ()
    ) -> list[Array]:
        def refuse_quirks(_: Graph, operation: Operation, inputs: Sequence[Value], results: Sequence[Value]) -> None:
            for quirk in OPERATORS[operation.operator].quirks_in(operation, inputs, results[0]):
                if quirk is not OVERFLOW:
                    raise UnsupportedError(f"Android's CPU executor {quirk.behaviour}")

        graph, values = graph_of(OperatorSet.NNAPI, operations, outputs), {value.tensor: value.data for value in given}
        part = TestCase("", graph, tuple(values[tensor] for tensor in graph.inputs), (), self._test.location)
        return execute(part, observer=refuse_quirks)
