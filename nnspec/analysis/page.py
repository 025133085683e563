"""What the HTML page shows of each test: its verdict, its graphs and its values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from nnspec.analysis import check, summary
from nnspec.analysis.judge import Judge
from nnspec.analysis.outcome import Outcome, attempt, passed
from nnspec.analysis.translation import to_tosa
from nnspec.formats.html import Entry, Panel, Values
from nnspec.model.dtypes import Array
from nnspec.model.errors import Error
from nnspec.model.graph import Operation, OperatorSet, Tensor
from nnspec.model.testcase import TestCase
from nnspec.operators import registry
from nnspec.operators.interpreter import execute
from nnspec.operators.seeding import with_seeded_inputs


def entries(tests: Iterable[TestCase], seed: int) -> Iterator[Entry]:
    """A test that cannot be run or translated is still shown, with the reason."""
    return (_entry(test, seed) for test in tests)


def _entry(test: TestCase, seed: int) -> Entry:
    results: list[Values] = []
    is_judged = False

    def run() -> Outcome:
        nonlocal test, is_judged
        test = with_seeded_inputs(test, seed)
        outputs = execute(test, seed)
        judge = Judge(test)
        results.extend(_result(judge, index, actual) for index, actual in enumerate(outputs))
        expected = (check.expected_values(test, *output) for output in enumerate(outputs))
        is_judged = bool(test.distribution_tolerance) or any(values is not None for values in expected)
        return check.verdict(test, outputs) if is_judged else passed(test)

    outcome = attempt(test, run)
    panels = [_panel(test)]
    if test.graph.operator_set is OperatorSet.NNAPI and results and not test.expect_failure:
        panels.append(_translation(test))
    return Entry(
        name=test.name,
        status="computed" if results and outcome and not is_judged else outcome.status.value,
        reason=outcome.reason.removeprefix(f"{test.name}: "),
        notes=test.notes,
        panels=panels,
        outputs=results or list(_as_written(test.graph.outputs, test.expected)),
        inputs=list(_as_written(test.graph.inputs, test.inputs)),
    )


def _panel(test: TestCase, notes: tuple[str, ...] = ()) -> Panel:
    graphs = summary.of_test(test)["graphs"]
    for graph, described in zip(test.graph.walk(), graphs, strict=True):
        for operation, description in zip(graph.operations, described["operations"], strict=True):
            description["roles"] = _roles(graph.operator_set, operation)
    return Panel(test.graph.operator_set.value, graphs, notes)


def _roles(operator_set: OperatorSet, operation: Operation) -> list[str]:
    """What the operator calls its inputs; or their own names, if it is unknown or they do not fit it."""
    try:
        return registry.find(operator_set, operation.operator).roles(operation)
    except Error:
        return [tensor.name for tensor in operation.inputs]


def _translation(test: TestCase) -> Panel:
    try:
        translated = to_tosa(test)
    except Error as error:
        return Panel(OperatorSet.TOSA.value, [], (f"Not translated. {error.message}",))
    return _panel(translated, tuple(note for note in translated.notes if note not in test.notes))


def _result(judge: Judge, index: int, actual: Array) -> Values:
    test = judge.test
    tensor, expected = test.graph.outputs[index], check.expected_values(test, index, actual)
    if expected is None or expected.shape != actual.shape or test.distribution_tolerance or not actual.size:
        return Values(tensor.name, tensor.dtype.name, actual)
    return Values(tensor.name, tensor.dtype.name, actual, expected, ~judge.acceptable(tensor, actual, expected))


def _as_written(tensors: Iterable[Tensor], arrays: Iterable[Array | None]) -> Iterator[Values]:
    for tensor, values in zip(tensors, arrays, strict=True):
        if values is not None and not tensor.omitted:
            yield Values(
                tensor.name, tensor.dtype.name, values.reshape(tensor.shape) if values.size == tensor.size else values
            )
