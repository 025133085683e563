"""`nnspec explain`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from nnspec.batch.runner import Job
from nnspec.cli import options
from nnspec.cli.driver import drive
from nnspec.cli.findings import show_arithmetic
from nnspec.conversion.outputs import Piece, Workspace
from nnspec.diagnose.explain import Explained, Place
from nnspec.diagnose.explain import explain as explanation_of
from nnspec.formats.sources import Source
from nnspec.judge.outcome import Outcome, passed
from nnspec.model.errors import Error
from nnspec.model.testcase import TestCase
from nnspec.runtime.seeding import with_seeded_inputs


def _place(context: click.Context, option: click.Parameter, text: str) -> tuple[str | None, tuple[int, ...]]:
    tensor, colon, index = text.rpartition(":")
    if not re.fullmatch(r"\s*\[?\s*[0-9]{1,18}(\s*,\s*[0-9]{1,18})*\s*\]?\s*", index):
        raise click.BadParameter("expected an index such as 0,71,93,17, or a tensor and one, such as op30:0,71,93,17")
    return tensor if colon else None, tuple(map(int, re.findall(r"[0-9]+", index)))


@dataclass(frozen=True)
class Explain(Job):
    place: Place
    seed: int

    def __call__(self, source: Source, tests: Sequence[TestCase], workspace: Workspace) -> Iterator[Piece]:
        for test in tests[:1]:
            try:
                seeded = with_seeded_inputs(test, self.seed)
                outcome = passed(seeded, Explained(explanation_of(seeded, self.place, self.seed)))
            except Error as error:
                outcome = passed(test).failed(error)
            others = [f"this is the first of {len(tests):,} tests; choose another with -k"] if tests[1:] else []
            yield Piece([outcome.noting(*others)])


def show_explanation(outcome: Outcome) -> None:
    if isinstance(outcome.details, Explained):
        show_arithmetic(outcome.details.explanation)


@click.command()
@options.source
@click.option(
    "--at", required=True, metavar="[TENSOR:]INDEX", callback=_place, help="The value. By default, of the first output."
)
@options.inputs
@options.seed
@options.single
def explain(source: Path, at: tuple[str | None, tuple[int, ...]], seed: int, **batch: Any) -> int:
    """Show the arithmetic behind one value."""
    return drive(Explain(Place(*at), seed), [source], present=show_explanation, **batch)
