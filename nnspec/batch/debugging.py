"""The jobs of `compare` and `explain`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from nnspec.analysis.compare import Comparison
from nnspec.analysis.device import DeviceResults
from nnspec.analysis.explain import Place, explain
from nnspec.analysis.outcome import Outcome, attempt, passed
from nnspec.api.outputs import Piece, Workspace
from nnspec.batch.jobs import Job
from nnspec.formats.sources import Source
from nnspec.model.errors import Error
from nnspec.model.testcase import TestCase
from nnspec.operators.interpreter import execute
from nnspec.operators.seeding import with_seeded_inputs


@dataclass(frozen=True)
class Compare(Job):
    results: Path
    exact: bool
    seed: int

    def __call__(self, source: Source, tests: Sequence[TestCase], workspace: Workspace) -> Iterator[Piece]:
        yield Piece([attempt(test, partial(self._compared, test, alone=len(tests) == 1)) for test in tests])

    def _compared(self, test: TestCase, alone: bool) -> Outcome:
        seeded = with_seeded_inputs(test, self.seed)
        reference = execute(seeded, self.seed)
        if test.expect_failure:
            return passed(test)
        device = DeviceResults.of_test(self.results, test.name, alone)
        return Comparison(seeded, device, self.exact, self.seed).outcome(reference)


@dataclass(frozen=True)
class Explain(Job):
    place: Place
    seed: int

    def __call__(self, source: Source, tests: Sequence[TestCase], workspace: Workspace) -> Iterator[Piece]:
        for test in tests[:1]:
            try:
                seeded = with_seeded_inputs(test, self.seed)
                outcome = passed(seeded, explanation=explain(seeded, self.place, self.seed))
            except Error as error:
                outcome = passed(test).failed(error)
            others = [f"this is the first of {len(tests):,} tests; choose another with -k"] if tests[1:] else []
            yield Piece([replace(outcome, notes=(*outcome.notes, *others))])
