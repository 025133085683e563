"""A whole test: the graph's edges, its expected values, and the proof that they are the spec's."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from nnspec.model.dtypes import Array
from nnspec.model.errors import UnsupportedError
from nnspec.model.graph import Tensor
from nnspec.model.testcase import TestCase
from nnspec.operators.interpreter import execute
from nnspec.operators.nnapi import tolerance
from nnspec.translate.nnapi_to_tosa import storage
from nnspec.translate.nnapi_to_tosa.nodes import Node
from nnspec.translate.nnapi_to_tosa.scope import Scope, placeholder, refused_as


def translate(test: TestCase, double_round: bool = True) -> TestCase:
    """The TOSA form of a test that has all its inputs. Its expected values are what the TOSA graph computes."""
    scope = Scope(test.graph, double_round, is_entry=True)
    present = {number: tensor for number, tensor in enumerate(test.graph.inputs) if not tensor.omitted}
    edges = {number: _enter(scope, number, tensor) for number, tensor in present.items()}
    reference = execute(test, observer=scope.observe)

    numbers = [number for number, tensor in enumerate(test.graph.outputs) if not tensor.omitted]
    numbers = [number for number in numbers if number not in test.ignored] or numbers
    results = [(f"result-{number}", _leave(scope, test.graph.outputs[number], reference[number])) for number in numbers]
    _, read = scope.builder.needed([node.tensor for _, node in results])
    edges = {number: tensor for number, tensor in edges.items() if tensor in read}
    translated = TestCase(
        name=test.name,
        graph=replace(scope.finish(list(edges.values()), results), name="main"),
        inputs=tuple(_input_bytes(present[number], test.inputs[number]) for number in edges),
        expected=(None,) * len(numbers),
        location=test.location,
        tolerance=tolerance.float_tolerance(test),
        input_numbers=tuple(edges),
        output_numbers=tuple(numbers),
    )
    with refused_as("TOSA does not define the result for these values"):
        computed = execute(translated)
    notes = [f'input "{tensor.name}" is bound to its value, as TOSA needs a constant' for tensor in scope.bound]
    for number, values in zip(numbers, computed, strict=True):
        if number not in test.ignored:
            notes += _differences(test, number, values, reference[number], strict=double_round)
    return replace(translated, expected=tuple(computed), notes=(*test.notes, *notes))


def _enter(scope: Scope, number: int, tensor: Tensor) -> Tensor:
    scope.builder.location, scope.builder.subject = tensor.location, tensor.name
    node = placeholder(scope, f"input-{number}", tensor, tensor.shape, unsigned=tensor.dtype.storage.kind == "u")
    scope.nodes[tensor] = storage.from_unsigned(node) if storage.offset(tensor.dtype) else node
    return node.tensor


def _leave(scope: Scope, tensor: Tensor, values: Array) -> Node:
    scope.builder.location, scope.builder.subject = tensor.location, tensor.name
    node = scope.result(tensor, values)
    return storage.to_unsigned(node) if storage.offset(tensor.dtype) else node


def _input_bytes(tensor: Tensor, written: Array | None) -> Array | None:
    return None if written is None else storage.same_bytes(tensor.fit(written), tensor.dtype)


def _differences(test: TestCase, number: int, values: Array, reference: Array, strict: bool) -> list[str]:
    """A note if the output is not the spec's to the bit. Past NNAPI's tolerance the translation is refused."""
    tensor, values = test.graph.outputs[number], values.view(reference.dtype)
    within = tolerance.acceptable(test, number, values, reference).all()
    if within and (tensor.dtype.is_float or np.array_equal(values, reference)):
        return []
    with np.errstate(invalid="ignore"):
        worst = np.nan_to_num(np.abs(values.astype(np.float64) - reference)).max()
    if strict and not within:
        problem = f"TOSA's arithmetic takes output \"{tensor.name}\" past NNAPI's tolerance, by up to {worst:.3g}"
        raise UnsupportedError(problem, tensor.location)
    count = f"{np.count_nonzero(values != reference):,} of {values.size:,} values"
    return [f'output "{tensor.name}" differs from NNAPI\'s in {count}, by at most {worst:g}']
