"""The commands that work through many sources, and `ops`."""

from __future__ import annotations

from typing import Any

import click

from nnspec.cli import options
from nnspec.model.choices import CHOICES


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
    from nnspec.batch.jobs import Convert
    from nnspec.cli.driver import drive

    job = Convert(options.chosen(to, batch))
    return drive(job, seed=job.options.seed, **batch)


@click.command()
@options.out
@click.option("--trace", is_flag=True, help="Print the range of each intermediate, and write it to DIR/<test>/trace/.")
@options.inputs
@options.seed
@options.batch
def run(trace: bool, seed: int, **batch: Any) -> int:
    """Compute reference outputs.

    They are written as DIR/<test>/result-<i>.npy.
    """
    from nnspec.batch.jobs import Run
    from nnspec.cli.driver import drive
    from nnspec.cli.findings import show_trace

    return drive(Run(seed, trace), present=show_trace, **batch)


@click.command()
@options.exact
@options.inputs
@options.expected
@options.seed
@options.batch
def check(exact: bool, seed: int, expected: Any, **batch: Any) -> int:
    """Compare with the expected values that the source holds, or that --expected gives."""
    from nnspec.batch.jobs import Check
    from nnspec.cli.driver import drive

    return drive(Check(exact, seed, expected), **batch)


@click.command()
@options.device_has
@options.batch
def coverage(**batch: Any) -> int:
    """Show what a suite has of each operator, and what it lacks."""
    from nnspec.batch.jobs import Cover
    from nnspec.cli.coverage import CoverageTally
    from nnspec.cli.driver import drive

    job = Cover(options.chosen("tosa", batch))
    batch["skip_unsupported"] = True  # they only do not count
    return drive(job, tally=CoverageTally(), **batch)


@click.command()
@options.batch
def inspect(**batch: Any) -> int:
    """Show tests, tensors, quantization and operations."""
    from nnspec.batch.jobs import Inspect
    from nnspec.cli.driver import drive
    from nnspec.cli.findings import show_inspection

    return drive(Inspect(), present=show_inspection, **batch)


@click.command()
@click.option("--markdown", is_flag=True, help="Print the tables as Markdown.")
def ops(markdown: bool) -> None:
    """List the operations that run, and those that translate."""
    from nnspec.analysis import support
    from nnspec.cli import tables

    for title, header, rows in support.tables():
        click.echo(f"## {title}\n" if markdown else click.style(title, bold=True))
        click.echo((tables.markdown if markdown else tables.aligned)(header, rows) + "\n")
