"""`compare` and `explain`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import click

from nnspec.cli import options
from nnspec.model.choices import CHOICES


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
    from nnspec.batch.debugging import Compare
    from nnspec.batch.runner import gather
    from nnspec.cli.driver import drive
    from nnspec.cli.findings import show_diagnosis

    has_one_source = len(batch["paths"]) == 1 and len(gather(batch["paths"], None)) == 1
    return drive(Compare(results, exact, rounding, seed, has_one_source), present=show_diagnosis, **batch)


def _place(context: click.Context, option: click.Parameter, text: str) -> tuple[str | None, tuple[int, ...]]:
    tensor, colon, index = text.rpartition(":")
    if not re.fullmatch(r"\s*\[?\s*[0-9]{1,18}(\s*,\s*[0-9]{1,18})*\s*\]?\s*", index):
        raise click.BadParameter("expected an index such as 0,71,93,17, or a tensor and one, such as op30:0,71,93,17")
    return tensor if colon else None, tuple(map(int, re.findall(r"[0-9]+", index)))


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
    from nnspec.analysis.explain import Place
    from nnspec.batch.debugging import Explain
    from nnspec.cli.driver import drive
    from nnspec.cli.findings import show_explanation

    return drive(Explain(Place(*at), seed), [source], present=show_explanation, **batch)
