"""The jobs of `compare` and `explain`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from nnspec.analysis.device import FolderResults
from nnspec.analysis.explain import Explained, Place, explain
from nnspec.analysis.outcome import passed
from nnspec.api.debugging import compared
from nnspec.api.outputs import Piece, Workspace
from nnspec.batch.jobs import Job
from nnspec.formats.sources import Source
from nnspec.model.errors import Error
from nnspec.model.testcase import TestCase
from nnspec.operators.seeding import with_seeded_inputs


@dataclass(frozen=True)
class Compare(Job):
    results: Path
    exact: bool
    rounding: str | None
    seed: int
    has_one_source: bool

    def __call__(self, source: Source, tests: Sequence[TestCase], workspace: Workspace) -> Iterator[Piece]:
        for test in tests:
            found = partial(FolderResults.of_test, self.results, test.name, self.has_one_source and len(tests) == 1)
            yield Piece([compared(test, found, self.exact, self.rounding, self.seed)])


@dataclass(frozen=True)
class Explain(Job):
    place: Place
    seed: int

    def __call__(self, source: Source, tests: Sequence[TestCase], workspace: Workspace) -> Iterator[Piece]:
        for test in tests[:1]:
            try:
                seeded = with_seeded_inputs(test, self.seed)
                outcome = passed(seeded, Explained(explain(seeded, self.place, self.seed)))
            except Error as error:
                outcome = passed(test).failed(error)
            others = [f"this is the first of {len(tests):,} tests; choose another with -k"] if tests[1:] else []
            yield Piece([outcome.noting(*others)])
