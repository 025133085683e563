"""`nnspec reduce`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

from nnspec.batch.runner import Job, Publisher, gather
from nnspec.cli import findings, options, process
from nnspec.cli.device_options import REDUCED, device_options, keeper_from
from nnspec.cli.device_tally import how_to_repeat
from nnspec.cli.driver import drive
from nnspec.cli.messages import printable
from nnspec.cli.tally import Tally
from nnspec.conversion.outputs import Destination, Piece, Workspace
from nnspec.device.keeping import Keeper, KeptFolders, restored
from nnspec.device.reducing import INTERRUPTED, Progress, Reducer, Reduction, spec_file
from nnspec.device.reduction.editing import given_values
from nnspec.device.verdicts import Trial, is_failure
from nnspec.diagnose import summary
from nnspec.diagnose.wording import counted
from nnspec.formats.sources import Source
from nnspec.judge.differences import as_meant, plain, short_name
from nnspec.judge.outcome import Outcome, Status, passed
from nnspec.model.choices import MOST_RUNS
from nnspec.model.errors import Error, InvalidError, Location
from nnspec.model.graph import Value
from nnspec.model.testcase import TestCase


@dataclass(frozen=True)
class Reduce(Job):
    """Reduces the first of a source's tests on which the device fails, or each of them."""

    keeper: Keeper
    most_runs: int
    match: re.Pattern[str] | None = None
    announce: Callable[[Progress], None] | None = None
    reduces_each: bool = False

    def __call__(self, source: Source, tests: Sequence[TestCase], workspace: Workspace) -> Iterator[Piece]:
        others = []
        for number, test in enumerate(map(restored, tests), 1):
            KeptFolders(self.keeper, Destination(workspace.out, [source])).place_for(passed(test))  # before the work
            trial = Reducer(self.keeper.tester, workspace.scratch, self.most_runs, self.match, self.announce).reduced(
                test
            )
            if not is_failure(trial.outcome):
                others.append(Piece([trial.outcome]))
            elif self.reduces_each:
                yield self._kept(trial, workspace)
            else:
                note = f"of {len(tests):,} tests it is the first that fails; choose another with -k"
                outcome = trial.outcome.noting(note) if number < len(tests) else trial.outcome
                # A test that failed with another message is no error once one with the wanted message is found.
                yield from (each for each in others if not self.match or each.outcomes[0])
                yield self._kept(trial._replace(outcome=outcome), workspace)
                return
        yield from others

    def publisher(self, destination: Destination) -> Publisher:
        return KeptFolders(self.keeper, destination).publish

    def _kept(self, trial: Trial, workspace: Workspace) -> Piece:
        try:
            spec = spec_file(trial.run.test, self.keeper.tester) if isinstance(trial.run, Reduction) else {}
        except Error as error:
            spec, trial = {}, trial._replace(outcome=trial.outcome.noting(f"it has no spec: {error.message}"))
        return self.keeper.drafted(trial, workspace, spec)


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
    if found.folder:
        click.echo(f"{how_to_repeat(found.folder)}\n")


def _operation_rows(test: TestCase) -> list[tuple[str, ...]]:
    described = summary.of_test(test).graphs[0].operations
    return [(", ".join(map(short_name, each.outputs)), " ".join([each.operator, *each.phrases])) for each in described]


def _value_row(role: str, value: Value) -> tuple[object, ...]:
    shown = " ".join(str(plain(each)) for each in as_meant(value.tensor, value.data).flat[:_SHOWN_VALUES])
    more = " ..." if value.size > _SHOWN_VALUES else ""
    quantization = summary.quantization_text(value.tensor)
    return role, short_name(value.name), value.dtype, list(value.shape), quantization, shown + more


@click.command()
@options.source
@device_options
@click.option(
    "--runs", type=click.IntRange(min=1), default=MOST_RUNS, show_default=True, help="The most runs of the device."
)
@click.option(
    "--match", metavar="REGEX", callback=options.regex, help="Keep to the failure whose messages or reason match."
)
@options.out_below(REDUCED)
@options.single
def reduce(source: Path, runs: int, match: re.Pattern[str] | None, out: Path | None, **batch: Any) -> int:
    """Shrink a test on which a device fails, for a bug report.

    The smallest test that fails in the same way is written to DIR/<test>/, also after Ctrl-C.
    """
    if (count := len(gather([source], out or options.OUT))) > 1:
        raise InvalidError(f"holds {count:,} sources; name one, such as one that `nnspec test` fails", Location(source))
    batch |= {"out": out or options.OUT / REDUCED, "unsearched": out or options.OUT}
    tally = ReductionTally()
    with keeper_from("reduce", batch) as keeper:
        status = drive(Reduce(keeper, runs, match, show_progress), [source], tally=tally, **batch)
    return process.INTERRUPTED if tally.was_interrupted else status
