"""`nnspec test`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from nnspec.batch.runner import Job
from nnspec.cli import findings, options
from nnspec.cli.devices import device_options, kept_failure, tester_from
from nnspec.cli.driver import Document, drive
from nnspec.cli.messages import printable
from nnspec.cli.tally import Tally, counted
from nnspec.conversion.outputs import Piece, Workspace
from nnspec.device.devices import Command
from nnspec.device.groups import Fault, faults
from nnspec.device.testing import EVIDENCE, REPEAT, DeviceRun, Tester, Trial
from nnspec.formats.sources import Source
from nnspec.judge.outcome import Outcome, Status
from nnspec.model.testcase import TestCase
from nnspec.report import junit as junit_report


@dataclass(frozen=True)
class TestDevice(Job):
    tester: Tester
    known_failures: frozenset[str]
    for_page: bool = False
    is_divisible = True

    def __call__(self, source: Source, tests: Sequence[TestCase], workspace: Workspace) -> Iterator[Piece]:
        trials = self.tester.trials(tests, workspace.scratch)
        return (self._piece(test, trial, workspace) for test, trial in zip(tests, trials, strict=True))

    def _piece(self, test: TestCase, trial: Trial, workspace: Workspace) -> Piece:
        if trial.run is None:
            return Piece([trial.outcome])
        if self.for_page:
            from nnspec.report.device_page import with_view

            trial = with_view(test, trial, self.tester.exact)
        assert trial.run is not None
        run = replace(trial.run, known=test.name in self.known_failures or None)
        if trial.outcome:
            outcome = replace(trial.outcome, details=replace(run, results={}, reference={}, messages=""))
            return Piece([outcome], workspace.withdrawal(test.name, EVIDENCE, marker=REPEAT))
        return kept_failure(trial._replace(outcome=replace(trial.outcome, details=run)), self.tester, workspace)


_SHOWN_FAILURES = 10


_DIAGNOSED_FAULTS = 3


@dataclass
class DeviceTally(Tally):
    _failures: list[Outcome] = field(default_factory=list)
    _known_count: int = 0
    _mended: list[str] = field(default_factory=list)

    def _count_against(self, outcomes: Sequence[Outcome]) -> None:
        shown = []
        for outcome in outcomes:
            if not isinstance(run := outcome.details, DeviceRun):
                shown.append(outcome)
            elif run.known and outcome:
                self._mended.append(outcome.name)
            elif run.known:
                self._known_count += 1
            elif not outcome:
                self._failures.append(outcome)
                self._against.add(outcome.status)
                if len(self._failures) <= _SHOWN_FAILURES:
                    shown.append(outcome)
        super()._count_against(shown)

    def _summarize(self) -> None:
        found = faults(self._failures)
        if (more := len(self._failures) - _SHOWN_FAILURES) > 0:
            click.echo(f"and {counted(more, 'more failure')}; --report lists them all\n", err=True)
        for fault in found[:_DIAGNOSED_FAULTS]:
            outcome, run = fault.smallest
            if outcome.status is Status.MISMATCH:
                findings.show_diagnosis(outcome)
            if run.command:
                click.echo(printable(f"to repeat {outcome.name}: {run.command}\n"))
        if found:
            findings.heading(f"{counted(len(self._failures), 'failure')}, by cause")
            findings.table(("tests", "cause", "operators", "smallest test"), map(_row, found))
        if self._known_count:
            click.echo(f"{counted(self._known_count, 'known failure')} did not count", err=True)
        for name in self._mended:
            click.echo(f"a known failure now passes: {printable(name)}", err=True)


def _row(fault: Fault) -> tuple[str, ...]:
    return f"{len(fault.failures):,}", fault.cause, fault.places, fault.smallest.outcome.name


@click.command()
@device_options
@options.layers
@click.option("--junit", type=options.PATH, metavar="FILE", help="Write JUnit XML.")
@click.option("--html", type=options.PATH, metavar="FILE", help="Write the run as a page.")
@options.name_list("--known-failures", "Tests that may fail, a name on each line.")
@options.batch
def test(junit: Path | None, html: Path | None, known_failures: frozenset[str] | None, **batch: Any) -> int:
    """Run tests on a device, and judge its results.

    The device writes the files that desc.json's ofm_file names into {out}, as .npy or raw .bin, and exits with 0.
    Each test that fails is kept in DIR/<test>/.
    """
    title, documents = f"Tests of {Path(Command.split(batch['device'])[0]).name}", list[Document]()
    tester = tester_from(batch)
    if junit:
        documents.append((junit, partial(junit_report.render, skip_unsupported=batch["skip_unsupported"])))
    if html:
        from nnspec.report import device_page

        documents.append((html, partial(device_page.render, title=title, per_layer=batch["per_layer"])))
    job = TestDevice(tester, known_failures or frozenset(), for_page=bool(html))
    return drive(job, seed=tester.options.seed, tally=DeviceTally(), documents=documents, **batch)
