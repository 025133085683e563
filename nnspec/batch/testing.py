"""The job of `test`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from nnspec.api.outputs import Piece, Workspace
from nnspec.api.testing import EVIDENCE, REPEAT, Tester
from nnspec.batch.jobs import Job
from nnspec.formats.sources import Source
from nnspec.model.errors import Error
from nnspec.model.testcase import TestCase


@dataclass(frozen=True)
class TestDevice(Job):
    tester: Tester
    known_failures: frozenset[str]
    is_divisible = True

    def __call__(self, source: Source, tests: Sequence[TestCase], workspace: Workspace) -> Iterator[Piece]:
        return (self._piece(test, workspace) for test in tests)

    def _piece(self, test: TestCase, workspace: Workspace) -> Piece:
        trial = self.tester.trial(test, workspace.scratch())
        if trial.run is None:
            return Piece([trial.outcome])
        run = replace(trial.run, known=test.name in self.known_failures or None)
        if trial.outcome:
            outcome = replace(trial.outcome, details=replace(run, results={}, reference={}, messages=""))
            return Piece([outcome], workspace.withdrawal(test.name, EVIDENCE, marker=REPEAT))
        folder = workspace.place_of(test.name)
        try:
            draft = workspace.folder(test.name, self.tester.evidence(trial, folder), EVIDENCE)
        except Error as error:
            return Piece([replace(trial.outcome, details=run).unpublished(error)])
        return Piece(
            [replace(trial.outcome, details=replace(run, command=self.tester.device.repeating(folder)))], draft
        )
