"""A whole test: the graph's edges, its expected values, and the proof that they are the spec's."""

from __future__ import annotations

from dataclasses import replace

from nnspec.graph.builder import GraphBuilder
from nnspec.model.dtypes import Array
from nnspec.model.graph import OperatorSet, Tensor, Value
from nnspec.model.testcase import TestCase, TosaTest
from nnspec.operators.nnapi.types import BOOL, INT32, TENSORS
from nnspec.runtime.interpreter import execute
from nnspec.runtime.plan import Plan
from nnspec.translate.auditing import Audit, refused_as
from nnspec.translate.nnapi_to_tosa import integers
from nnspec.translate.nnapi_to_tosa.departures import Departures
from nnspec.translate.nnapi_to_tosa.expressions import HIGHEST_RANK, folded
from nnspec.translate.nnapi_to_tosa.float_profile import in_one_profile
from nnspec.translate.nnapi_to_tosa.scope import Choices, Scope


def translate(
    test: TestCase, audit: Audit, double_round: bool = True, one_profile: bool = True, plan: Plan | None = None
) -> TestCase:
    """The TOSA form of a test that has all its inputs. Its expected values are what the TOSA graph computes."""
    bound: set[Tensor] = set()
    choices = Choices(double_round, test.arithmetic)
    translated, reference, watch = _lowered(test, choices, bound)
    if any(test.graph.inputs[number] in bound for number in translated.input_numbers or ()):
        translated, _, watch = _lowered(test, choices, bound)  # an input was data before it turned out to be bound
    is_watched = test.arithmetic.is_litert
    if one_profile and (in_floats := in_one_profile(translated.graph)) is not translated.graph:
        translated = replace(translated, graph=in_floats)
        is_watched = False  # its integers are now floats
    with refused_as("TOSA does not define the result for these values"):
        computed = execute(translated, observer=watch.in_translation if is_watched else None, plan=plan)
    notes = [
        f'input "{tensor.name}" is bound to its value, as TOSA needs a constant'
        for tensor in test.graph.inputs
        if tensor in bound
    ]
    for number, values in zip(translated.output_numbers or (), computed, strict=True):
        as_source = integers.outside(values, test.graph.outputs[number].dtype).reshape(reference[number].shape)
        if as_source.itemsize > values.itemsize:
            notes.append(f"output {number} is INT32, as TOSA 1.0 has no 64-bit integers")
        if as_source.ndim > HIGHEST_RANK:
            notes.append(f"output {number} has its first axes merged, to stay within rank {HIGHEST_RANK}")
        if number not in test.ignored:
            notes += audit(number, as_source, reference[number])
    return replace(translated, expected=tuple(computed), notes=(*test.notes, *watch.notes(), *choices.notes, *notes))


def _lowered(test: TestCase, choices: Choices, bound: set[Tensor]) -> tuple[TestCase, list[Array], Departures]:
    """The TOSA test without expected values, and the spec's results. `bound` gains what must be bound."""
    graph, scope = test.graph, Scope(test.graph, GraphBuilder(OperatorSet.TOSA), choices, bound)
    free = {number: tensor for number, tensor in enumerate(graph.inputs) if not tensor.omitted and tensor not in bound}
    edges = {number: _enter(scope, number, tensor) for number, tensor in free.items()}
    watch = Departures(scope)
    reference = execute(test, observer=watch.in_source if test.arithmetic.is_litert else scope.observe)

    numbers = test.translated_outputs
    results = [
        (f"result-{number}", _leave(scope, Value(graph.outputs[number], reference[number]))) for number in numbers
    ]
    lowered = scope.builder.graph("main", [], results)
    read = {tensor for operation in lowered.operations for tensor in operation.inputs}
    edges = {number: edge for number, edge in edges.items() if edge in read}
    translated = TestCase(
        name=test.name,
        graph=replace(lowered, inputs=tuple(edges.values()), location=test.location),
        inputs=tuple(_input_bytes(free[number], test.inputs[number]) for number in edges),
        expected=(None,) * len(numbers),
        location=test.location,
        tosa=TosaTest(input_numbers=tuple(edges), output_numbers=tuple(numbers)),
    )
    return translated, reference, watch


def _enter(scope: Scope, number: int, tensor: Tensor) -> Tensor:
    scope.builder.location, scope.builder.subject = tensor.location, tensor.name
    edge = scope.enter(f"input-{number}", tensor, folded(tensor.shape), unsigned=tensor.dtype.storage.kind == "u")
    node = scope.nodes[tensor]
    scope.nodes[tensor] = (integers.from_unsigned(node) if integers.offset(tensor.dtype) else node).reshape(
        *tensor.shape
    )
    if tensor.dtype not in TENSORS - INT32 - BOOL:  # scalars, shapes, axes and counts
        scope.origins[tensor] = frozenset({tensor})
    return edge


def _leave(scope: Scope, value: Value) -> Tensor:
    scope.builder.location, scope.builder.subject = value.tensor.location, value.name
    made = scope.builder.producers.get(scope[value].tensor)
    scope.builder.origin = made.origin if made else None
    node = scope[value].reshape(*folded(value.shape))
    return (integers.to_unsigned(node) if integers.offset(value.dtype) else node).tensor


def _input_bytes(tensor: Tensor, written: Array | None) -> Array | None:
    if written is None:
        return None
    return integers.same_bytes(tensor.fit(written), tensor.dtype).reshape(folded(tensor.shape))
