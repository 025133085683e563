"""`nnspec convert`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import click

from nnspec.batch.runner import Job
from nnspec.cli import options
from nnspec.cli.driver import drive
from nnspec.conversion import converting
from nnspec.conversion.outputs import Destination, Piece, Workspace
from nnspec.formats.sources import Source
from nnspec.model.choices import CHOICES
from nnspec.model.options import Options
from nnspec.model.testcase import TestCase


@dataclass(frozen=True)
class Convert(Job):
    options: Options

    def __call__(self, source: Source, tests: Sequence[TestCase], workspace: Workspace) -> Iterator[Piece]:
        return converting.draft(source, tests, self.options, workspace)

    def finish(self, destination: Destination) -> None:
        converting.publish_support(self.options, destination)


@click.command()
@click.option("--to", type=click.Choice(CHOICES["to"]), required=True, help="The target format.")
@options.out
@options.choice("style", "Field order of VTS C++.")
@options.choice("tosa_version", "Version of the TOSA that is written; 1.1 is a draft.")
@options.device_has
@click.option("--recompute", is_flag=True, help="Write computed expected values in place of the source's.")
@click.option("--calibrate", is_flag=True, help="Find the shapes and scales that a spec leaves out, by running it.")
@options.layers
@options.inputs
@options.seed
@options.batch
def convert(to: str, **batch: Any) -> int:
    """Write tests in another format."""
    job = Convert(options.chosen(to, batch))
    return drive(job, seed=job.options.seed, **batch)
