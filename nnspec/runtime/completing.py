"""Filling in the values that a test's source leaves out."""

from __future__ import annotations

from dataclasses import replace

from nnspec.model.graph import OperatorSet
from nnspec.model.testcase import TestCase


def completed(test: TestCase, seed: int = 0, recompute: bool = False) -> TestCase:
    """The test with values for every input and output. It runs only if some are missing, or to `recompute`."""
    pairs = zip(test.graph.inputs + test.graph.outputs, test.inputs + test.expected, strict=True)
    if (
        recompute
        or test.graph.is_dynamic
        or test.graph.is_unsized
        or any(values is None and not tensor.omitted for tensor, values in pairs)
    ):
        return _computed(test, seed, recompute)
    return test


def _computed(test: TestCase, seed: int, recompute: bool) -> TestCase:
    from nnspec.graph.rewriting import substituted
    from nnspec.runtime.inference import sized
    from nnspec.runtime.interpreter import execute
    from nnspec.runtime.seeding import with_seeded_inputs

    test = sized(test)
    seeded = with_seeded_inputs(test, seed)
    recompute = recompute or seeded is not test  # what the source expects cannot be for inputs that it never saw
    wanted = [
        not tensor.omitted and (recompute or values is None)
        for tensor, values in zip(test.graph.outputs, test.expected, strict=True)
    ]
    if test.expect_failure or not any(wanted):
        return seeded
    rows = list(zip(wanted, execute(seeded, seed), test.expected, seeded.graph.outputs, strict=True))
    expected = tuple(computed if want else own for want, computed, own, _ in rows)
    # Android's harness asserts that a result has the shape that the test declares.
    shaped = {out: replace(out, shape=got.shape) for want, got, _, out in rows if want and got.shape != out.shape}
    is_nnapi = test.graph.operator_set is OperatorSet.NNAPI
    return replace(seeded, expected=expected, graph=substituted(seeded.graph, shaped) if is_nnapi else seeded.graph)
