"""`nnspec reduce`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

from nnspec.batch.runner import Job, gather
from nnspec.cli import findings, options, process
from nnspec.cli.devices import device_options, kept_failure, tester_from
from nnspec.cli.driver import drive
from nnspec.cli.messages import printable
from nnspec.cli.tally import Tally, counted
from nnspec.conversion.outputs import Piece, Workspace
from nnspec.device.reducing import INTERRUPTED, Progress, Reducer, Reduction, spec_file
from nnspec.device.reduction.editing import given_values
from nnspec.device.testing import Tester
from nnspec.diagnose import summary
from nnspec.formats.sources import Source
from nnspec.judge.differences import as_meant, plain
from nnspec.judge.outcome import Outcome, Status
from nnspec.model.choices import MOST_RUNS
from nnspec.model.errors import Error, InvalidError, Location
from nnspec.model.graph import Value
from nnspec.model.testcase import TestCase


@dataclass(frozen=True)
class Reduce(Job):
    """Reduces the first of a source's tests on which the device fails."""

    tester: Tester
    most_runs: int
    announce: Callable[[Progress], None]

    def __call__(self, source: Source, tests: Sequence[TestCase], workspace: Workspace) -> Iterator[Piece]:
        for number, test in enumerate(tests, 1):
            trial = Reducer(self.tester, workspace.scratch, self.most_runs, self.announce).reduced(test)
            if not trial.has_failed:
                yield Piece([trial.outcome])
                continue
            notes = [f"of {len(tests):,} tests it is the first that fails; choose another with -k"] * (
                number < len(tests)
            )
            try:
                spec = list(spec_file(trial.run.test)) if isinstance(trial.run, Reduction) else []
            except Error as error:
                spec, notes = [], [*notes, f"it is not written as a spec: {error.message}"]
            yield kept_failure(trial._replace(outcome=trial.outcome.noting(*notes)), self.tester, workspace, spec)
            return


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


@click.command()
@options.source
@device_options
@click.option(
    "--runs", type=click.IntRange(min=1), default=MOST_RUNS, show_default=True, help="The most runs of the device."
)
@options.single
def reduce(source: Path, runs: int, **batch: Any) -> int:
    """Shrink a test on which a device fails, for a bug report.

    The smallest test that fails in the same way is written to DIR/<test>/, also after Ctrl-C.
    """
    if (count := len(gather([source], batch["out"]))) > 1:
        raise InvalidError(f"holds {count:,} sources; name one, such as one that `nnspec test` fails", Location(source))
    job, tally = Reduce(tester_from(batch), runs, show_progress), ReductionTally()
    status = drive(job, [source], tally=tally, **batch)
    return process.INTERRUPTED if tally.was_interrupted else status
