"""What the user sees of `reduce`: each step that was kept, and then the test that is left."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import click

from nnspec.analysis import summary
from nnspec.analysis.differences import as_meant, plain
from nnspec.analysis.outcome import Outcome, Status
from nnspec.analysis.reduction.editing import given_values
from nnspec.api.reducing import INTERRUPTED, Progress, Reduction
from nnspec.cli import findings
from nnspec.cli.messages import printable
from nnspec.cli.tally import Tally, counted
from nnspec.model.graph import Value
from nnspec.model.testcase import TestCase

_SHOWN_VALUES = 48


def show_progress(progress: Progress) -> None:
    click.echo(printable(f"run {progress.runs}: {progress.step} ({counted(progress.values_left, 'value')})"), err=True)


@dataclass
class ReductionTally(Tally):
    was_interrupted: bool = False

    def add(self, outcomes: Sequence[Outcome]) -> None:
        for outcome in outcomes:
            if isinstance(outcome.details, Reduction):
                _show(outcome.name, outcome.details)
                self.was_interrupted = outcome.details.stopped == INTERRUPTED
        super().add(outcomes)

    def _summarize(self) -> None:
        if self.statuses.keys() <= {Status.OK, Status.REJECTED}:
            click.echo("the device does not fail, in any layer: there is nothing to reduce", err=True)


def _show(name: str, found: Reduction) -> None:
    size = f"{counted(len(found.test.graph.operations), 'operation')} and {counted(found.values_left, 'value')}"
    early = f" ({found.stopped}, so it may not be the smallest)" if found.stopped else ""
    findings.heading(f"\n{name}: {size}, after {counted(found.runs, 'run')} of the device{early}\n")
    findings.table(("gives", "operation"), _operation_rows(found.test))
    outputs = zip(found.test.graph.outputs, found.test.expected, strict=True)
    rows = [_value_row("given", value) for value in given_values(found.test)]
    rows += [_value_row("expected", Value(tensor, data)) for tensor, data in outputs if data is not None]
    findings.table(("", "tensor", "type", "shape", "quantization", "values"), rows)
    if found.explanation:
        findings.show_arithmetic(replace(found.explanation, operands=[]))
    if found.command:
        click.echo(printable(f"to repeat it: {found.command}\n"))


def _operation_rows(test: TestCase) -> list[tuple[str, ...]]:
    described = summary.of_test(test).graphs[0].operations
    return [(", ".join(each.outputs), " ".join([each.operator, *each.phrases])) for each in described]


def _value_row(role: str, value: Value) -> tuple[object, ...]:
    shown = " ".join(str(plain(each)) for each in as_meant(value.tensor, value.data).flat[:_SHOWN_VALUES])
    more = " ..." if value.size > _SHOWN_VALUES else ""
    return role, value.name, value.dtype, list(value.shape), summary.quantization_text(value.tensor), shown + more
