"""Compare a test's results with the expected values that its source holds."""

from __future__ import annotations

from collections.abc import Sequence

from nnspec.judge.agreement import Judge
from nnspec.judge.outcome import Outcome, attempt, mismatched, passed, raising
from nnspec.model.dtypes import Array
from nnspec.model.errors import Error, InvalidError, located
from nnspec.model.graph import OperatorSet
from nnspec.model.testcase import TestCase
from nnspec.runtime.inference import sized
from nnspec.runtime.interpreter import execute
from nnspec.runtime.seeding import with_seeded_inputs


def expected_values(test: TestCase, index: int, actual: Array) -> Array | None:
    """What the source expects of an output, in the result's type and, if their counts agree, its shape."""
    written, tensor = test.expected[index], test.graph.outputs[index]
    if written is None or index in test.ignored or tensor.omitted:
        return None
    if actual.size == 0 and written.size <= 1:
        return actual  # a zero-sized output may be given one placeholder
    with located(tensor.location or test.location, f'"{tensor.name}"'):
        values = tensor.dtype.narrow(written)
    return values.reshape(actual.shape) if values.size == actual.size else values


def verdict(test: TestCase, results: list[Array], exact: bool = False) -> Outcome:
    if test.distribution_tolerance:  # the harness then looks neither at expected values nor at what is ignored
        problem = Judge(test).distribution_problem(results[0])
        return mismatched(test, problem) if problem else passed(test)
    pairs = {
        index: (actual, expected)
        for index, actual in enumerate(results)
        if (expected := expected_values(test, index, actual)) is not None
    }
    if not pairs and any(index not in test.ignored for index in range(len(results))):
        raise InvalidError(f"{test.name} has no expected values to check; `run` computes them", test.location)
    for tensor, values in zip(test.graph.inputs, test.inputs, strict=True):
        if values is None and not tensor.omitted:
            lack = f'{test.name} has expected values, but none for input "{tensor.name}"'
            raise InvalidError(f"{lack}; give them with --input", test.location)
    judge = Judge(test, exact)
    problems = [
        f'output {index} ("{test.graph.outputs[index].name}"): {problem}'
        for index, (actual, expected) in pairs.items()
        if (problem := _problem(judge, index, actual, expected))
    ]
    outcome = mismatched(test, "; ".join(problems)) if problems else passed(test)
    return outcome.noting(*judge.cautions(results))


def _problem(judge: Judge, index: int, actual: Array, expected: Array) -> str | None:
    if actual.size != expected.size:
        return f"the result has shape {list(actual.shape)}, but {expected.size:,} values are expected"
    differences = judge.differences(judge.test.graph.outputs[index], actual, expected)
    return f"{differences.share} values differ; {differences.worst}" if differences.count else None


def check(test: TestCase, *, exact: bool = False, seed: int = 0) -> Outcome:
    """Run the test and compare with its expected values. `exact` allows no tolerance."""
    return raising(checked(test, exact, seed))


def checked(test: TestCase, exact: bool, seed: int) -> Outcome:
    """Like `check`, but every error becomes an outcome."""

    def action() -> Outcome:
        fixed = sized(test)
        seeded = with_seeded_inputs(fixed, seed)
        results = execute(seeded, seed)
        if test.expect_failure:
            return Outcome(test.name, test.source)
        return verdict(fixed, results, exact).noting(*quirk_notes(seeded, results, seed), *_version_notes(test))

    return attempt(test, action)


def _version_notes(test: TestCase) -> list[str]:
    if test.graph.operator_set is not OperatorSet.NNAPI:
        return []
    from nnspec.judge.compliance import version_notes

    return version_notes(test)


def quirk_notes(test: TestCase, outputs: Sequence[Array | None], seed: int) -> list[str]:
    """Where Android's CPU executor would not give these outputs of a test that has all its inputs."""
    if test.graph.operator_set is not OperatorSet.NNAPI:
        return []
    from nnspec.runtime import quirks

    try:
        return quirks.notes(test, outputs, seed)
    except Error:  # a spec that does not run may still be converted
        return []
