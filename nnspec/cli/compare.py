"""`nnspec compare`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click

from nnspec.batch.runner import Job, gather
from nnspec.cli import options
from nnspec.cli.driver import drive
from nnspec.cli.findings import show_diagnosis
from nnspec.conversion.outputs import Piece, Workspace
from nnspec.diagnose.comparing import compared
from nnspec.diagnose.results import FolderResults
from nnspec.formats.sources import Source
from nnspec.model.choices import CHOICES
from nnspec.model.testcase import TestCase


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


@click.command()
@options.sources
@click.argument("results", type=click.Path(path_type=Path, exists=True, file_okay=False))
@options.exact_floats
@click.option(
    "--rounding",
    type=click.Choice(CHOICES["rounding"]),
    help="The device ran the specs' TOSA translations, made with this rounding.",
)
@options.inputs
@options.seed
@options.many
def compare(results: Path, exact: bool, rounding: str | None, seed: int, **batch: Any) -> int:
    """Compare a device's results with the reference.

    RESULTS is laid out as `run` writes it, with .npy or raw .bin files. With the intermediate tensors of `run --trace`
    there too, the first operation that diverges is named.
    """
    has_one_source = len(batch["paths"]) == 1 and len(gather(batch["paths"], None)) == 1
    return drive(Compare(results, exact, rounding, seed, has_one_source), present=show_diagnosis, **batch)
