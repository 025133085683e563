"""The jobs of `test` and `reduce`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from nnspec.api.outputs import Piece, Workspace
from nnspec.api.reducing import Progress, Reducer, Reduction, spec_file
from nnspec.api.targets import Members
from nnspec.api.testing import EVIDENCE, REPEAT, Tester, Trial
from nnspec.batch.jobs import Job
from nnspec.formats.sources import Source
from nnspec.model.errors import Error
from nnspec.model.testcase import TestCase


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
            from nnspec.api.device_page import with_view

            trial = with_view(test, trial, self.tester.exact)
        assert trial.run is not None
        run = replace(trial.run, known=test.name in self.known_failures or None)
        if trial.outcome:
            outcome = replace(trial.outcome, details=replace(run, results={}, reference={}, messages=""))
            return Piece([outcome], workspace.withdrawal(test.name, EVIDENCE, marker=REPEAT))
        return _kept(trial._replace(outcome=replace(trial.outcome, details=run)), self.tester, workspace)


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
            yield _kept(trial._replace(outcome=trial.outcome.noting(*notes)), self.tester, workspace, spec)
            return


def _kept(trial: Trial, tester: Tester, workspace: Workspace, more: Members = ()) -> Piece:
    """A failure with the folder that shows it."""
    outcome, folder = trial.outcome, workspace.place_of(trial.outcome.name)
    try:
        draft = workspace.folder(outcome.name, [*more, *tester.evidence(trial, folder)], EVIDENCE)
    except Error as error:
        return Piece([outcome.unpublished(error)])
    assert trial.run is not None
    return Piece([replace(outcome, details=replace(trial.run, command=tester.device.repeating(folder)))], draft)
