"""`nnspec check`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from nnspec.batch.runner import Job
from nnspec.cli import options
from nnspec.cli.driver import drive
from nnspec.conversion.outputs import Piece, Workspace
from nnspec.formats.inputs import with_expected
from nnspec.formats.sources import Source
from nnspec.judge.check import checked
from nnspec.judge.outcome import Outcome, passed
from nnspec.model.errors import Error
from nnspec.model.testcase import TestCase


@dataclass(frozen=True)
class Check(Job):
    exact: bool
    seed: int
    expected: tuple[tuple[str | None, Path], ...] = ()
    """Files in place of the source's expected values."""

    def __call__(self, source: Source, tests: Sequence[TestCase], workspace: Workspace) -> Iterator[Piece]:
        yield Piece(list(map(self._outcome, tests)))

    def _outcome(self, test: TestCase) -> Outcome:
        try:
            return checked(with_expected(test, self.expected) if self.expected else test, self.exact, self.seed)
        except Error as error:
            return passed(test).failed(error)


@click.command()
@options.exact
@options.inputs
@options.expected
@options.seed
@options.batch
def check(exact: bool, seed: int, expected: Any, **batch: Any) -> int:
    """Compare with the expected values that the source holds, or that --expected gives."""
    return drive(Check(exact, seed, expected), **batch)
