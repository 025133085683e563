"""`nnspec test`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import click

from nnspec.batch.runner import Job, Publisher
from nnspec.cli import options
from nnspec.cli.device_options import FAILURES, REDUCED, device_options, keeper_from
from nnspec.cli.device_tally import DeviceTally
from nnspec.cli.driver import Batch, check_places, opened
from nnspec.conversion.outputs import Destination, Piece, Workspace
from nnspec.device import known, refusals
from nnspec.device.groups import groups
from nnspec.device.keeping import Keeper, KeptFolders, restored
from nnspec.device.verdicts import Trial, is_failure, reached_device, run_of, with_run
from nnspec.formats import files, kinds
from nnspec.formats.sources import Source
from nnspec.judge.outcome import Outcome
from nnspec.model.choices import MOST_RUNS
from nnspec.model.testcase import TestCase
from nnspec.report import json_report
from nnspec.report import junit as junit_report
from nnspec.report.device_summary import DeviceSummary


@dataclass(frozen=True)
class TestDevice(Job):
    keeper: Keeper
    for_page: bool
    has_layers: bool
    is_divisible = True

    def __call__(self, source: Source, tests: Sequence[TestCase], workspace: Workspace) -> Iterator[Piece]:
        tests = list(map(restored, tests))
        trials = self.keeper.tester.trials(tests, workspace.scratch)
        return (self._piece(test, trial, workspace) for test, trial in zip(tests, trials, strict=True))

    def publisher(self, destination: Destination) -> Publisher:
        return KeptFolders(self.keeper, destination).publish

    def _piece(self, test: TestCase, trial: Trial, workspace: Workspace) -> Piece:
        if self.for_page and reached_device(trial.outcome):
            from nnspec.report.device_page import with_view

            trial = trial._replace(outcome=with_view(test, trial, self.keeper.tester, self.has_layers))
        return self.keeper.drafted(trial, workspace) if is_failure(trial.outcome) else Piece([trial.outcome])


@click.command()
@device_options
@options.out_below(FAILURES)
@options.layers
@click.option("--sample", type=click.IntRange(min=1), metavar="N", help="Only N of the tests, chosen by --seed.")
@click.option("--reduce", "reduces", is_flag=True, help="Reduce the smallest test of each group of failures.")
@click.option("--junit", type=options.PATH, metavar="FILE", help="Write JUnit XML.")
@click.option("--html", type=options.PATH, metavar="FILE", help="Write the run as a page.")
@options.name_list("--known-failures", "Tests that may fail, each as a line [SOURCE::]TEST [mismatch|crashed].")
@click.option("--list-failures", type=options.PATH, metavar="FILE", help="Write the failures as such a list.")
@options.batch
def test(
    out: Path | None,
    sample: int | None,
    reduces: bool,
    report: Path | None,
    junit: Path | None,
    html: Path | None,
    known_failures: frozenset[str] | None,
    list_failures: Path | None,
    skip_unsupported: bool,
    **arguments: Any,
) -> int:
    """Run tests on a device, and judge its results.

    A command writes the files that desc.json's ofm_file names into {out}, as .npy or raw .bin, and exits with 0; or
    with 77 if it does not support the test. Each test that fails is kept in DIR/<test>/.
    """
    arguments |= {"out": out or options.OUT / FAILURES, "unsearched": out or options.OUT}
    with (
        keeper_from("test", arguments) as keeper,
        opened(seed=keeper.tester.options.seed, **arguments) as whole,
    ):
        tester, documents = keeper.tester, [(junit, kinds.JUNIT), (html, kinds.RUN_PAGE)]
        check_places(report, [*documents, (list_failures, kinds.KNOWN_FAILURES)], whole.destination)
        batch = whole.sampled(sample, tester.options.seed) if sample else whole
        job = TestDevice(keeper, for_page=bool(html), has_layers=bool(batch.selection.layering))
        listed = known.applied(known_failures or (), _tested(job, batch))
        outcomes = (
            _reduced(listed.outcomes, keeper, batch, (out or options.OUT) / REDUCED) if reduces else listed.outcomes
        )
        is_spare_shard = not outcomes and batch.has_tests_in_any_shard()
        summary = DeviceSummary(tester, arguments["paths"], replace(listed, outcomes=outcomes), is_spare_shard)
        if report:
            files.write(report, json_report.render(outcomes, device=asdict(tester.device.info)))
        if junit:
            files.write(junit, junit_report.render(outcomes, tester.device.info, skip_unsupported, summary.problem))
        if html:
            from nnspec.report import device_page

            files.write(html, device_page.render(summary))
        if list_failures:
            files.write(list_failures, known.render(outcomes))
        batch.check_selection()
    tally = DeviceTally(summary=summary)
    tally.add(outcomes)
    batch.conclude(tally)
    return tally.exit_status(skip_unsupported)


def _tested(job: TestDevice, batch: Batch) -> list[Outcome]:
    outcomes = [outcome for own in batch.outcomes(job) for outcome in own]
    outcomes = refusals.confirmed(outcomes, job.keeper.tester, batch.destination.workspace.scratch)
    job.keeper.tester.device.close()
    earlier = KeptFolders(job.keeper, batch.destination)
    for outcome in outcomes:
        if outcome and reached_device(outcome):
            earlier.withdraw(outcome)
    return outcomes


def _reduced(outcomes: list[Outcome], keeper: Keeper, batch: Batch, out: Path) -> list[Outcome]:
    """The outcomes, in which the smallest test of each group has the folder of its reduced test."""
    from nnspec.cli.reduce import Reduce

    job = Reduce(replace(keeper, written_by="reduce"), MOST_RUNS, reduces_each=True)
    with Destination(out, batch.sources) as destination:
        smallest = replace(batch.narrowed(group.smallest for group in groups(outcomes)), destination=destination)
        found = {(each.source, each.name): each for own in smallest.outcomes(job, "reducing") for each in own}

    def with_reduction(outcome: Outcome) -> Outcome:
        if (reduction := found.get((outcome.source, outcome.name))) is None:
            return outcome
        if folder := run_of(reduction).folder:
            return with_run(outcome, reduced=folder)
        return outcome.noting(f"it is not reduced: {'; '.join(reduction.notes) or reduction.reason or 'it passed'}")

    return list(map(with_reduction, outcomes))
