"""What the HTML page shows of each test: its verdict, its graphs and its values."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator

from nnspec.diagnose.diagrams import diagrams
from nnspec.formats.html import Entry, Values, View, view
from nnspec.judge import check
from nnspec.judge.agreement import Judge
from nnspec.judge.differences import as_meant
from nnspec.judge.outcome import Outcome, attempt, passed
from nnspec.judge.translation import to_tosa
from nnspec.model.dtypes import Array
from nnspec.model.errors import Error
from nnspec.model.graph import OperatorSet, Tensor
from nnspec.model.testcase import TestCase
from nnspec.runtime.interpreter import execute
from nnspec.runtime.seeding import with_seeded_inputs


def entries(tests: Iterable[TestCase], seed: int) -> Iterator[Entry]:
    """A test that cannot be run or translated is still shown, with the reason."""
    return (_entry(test, seed) for test in tests)


def _entry(test: TestCase, seed: int) -> Entry:
    results: list[View] = []
    is_judged = False

    def run() -> Outcome:
        nonlocal test, is_judged
        test = with_seeded_inputs(test, seed)
        outputs = execute(test, seed)
        judge = Judge(test)
        results.extend(view(_result(judge, index, actual)) for index, actual in enumerate(outputs))
        expected = (check.expected_values(test, *output) for output in enumerate(outputs))
        is_judged = bool(test.distribution_tolerance) or any(values is not None for values in expected)
        return check.verdict(test, outputs) if is_judged else passed(test)

    outcome = attempt(test, run)
    translated, notes = None, test.notes
    if test.graph.operator_set is OperatorSet.NNAPI and results and not test.expect_failure:
        try:
            translated = to_tosa(test)
            notes = translated.notes
        except Error as error:
            notes = (*notes, f"it is not translated to TOSA: {error.message}")
    return Entry(
        name=test.name,
        status="computed" if results and outcome and not is_judged else outcome.status.value,
        reason=outcome.reason.removeprefix(f"{test.name}: "),
        notes=notes,
        diagrams=diagrams(test, translated),
        outputs=results or list(as_written(test.graph.outputs, test.expected, test.ignored)),
        outputs_title="Results" if results else "Expected values",
        inputs=list(as_written(test.graph.inputs, test.inputs)),
    )


def _result(judge: Judge, index: int, actual: Array) -> Values:
    test = judge.test
    tensor, expected = test.graph.outputs[index], check.expected_values(test, index, actual)
    shown = Values(tensor.name, tensor.dtype.name, as_meant(tensor, actual), is_ignored=index in test.ignored)
    if expected is None or expected.shape != actual.shape or test.distribution_tolerance or not actual.size:
        return shown
    return shown._replace(expected=as_meant(tensor, expected), wrong=~judge.acceptable(tensor, actual, expected))


def as_written(
    tensors: Iterable[Tensor], arrays: Iterable[Array | None], ignored: Container[int] = ()
) -> Iterator[View]:
    for index, (tensor, values) in enumerate(zip(tensors, arrays, strict=True)):
        if values is not None and not tensor.omitted:
            shaped = values.reshape(tensor.shape) if values.size == tensor.size else values
            yield view(Values(tensor.name, tensor.dtype.name, as_meant(tensor, shaped), is_ignored=index in ignored))
