"""`nnspec generate`."""

from __future__ import annotations

import time
from dataclasses import replace
from pathlib import Path

import click

from nnspec.cli import options, progress
from nnspec.cli.driver import check_places
from nnspec.cli.tally import Tally
from nnspec.conversion.outputs import Destination
from nnspec.formats import files
from nnspec.generator.generating import MOST_OPERATIONS, PLATFORMS, new_tests, without_recipe, written
from nnspec.report import json_report as reporting


@click.command()
@click.option(
    "--for",
    "platform",
    type=click.Choice(list(PLATFORMS)),
    default="nnapi",
    help="Write NNAPI specs, or LiteRT test folders [default: nnapi].",
)
@click.option("--op", "operators", multiple=True, metavar="A,B", help="Operators [default: all that can be].")
@click.option(
    "--type",
    "types",
    multiple=True,
    metavar="A,B",
    help="Of quant8, quant8_signed, float32, float16, int32, bool; for LiteRT also quant16, int64 [default: all].",
)
@click.option("--count", type=click.IntRange(min=1), required=True, metavar="N", help="How many tests in all.")
@click.option("--seed", type=click.IntRange(min=0), default=0, metavar="S", help="Another seed gives other tests.")
@click.option("--invalid", is_flag=True, help="Write tests that a driver must refuse, each for one broken rule.")
@click.option(
    "--operations",
    type=click.IntRange(1, MOST_OPERATIONS),
    default=1,
    metavar="N",
    help="Make networks of up to N operations [default: 1].",
)
@options.out
@options.report
def generate(
    platform: str,
    operators: tuple[str, ...],
    types: tuple[str, ...],
    count: int,
    seed: int,
    invalid: bool,
    operations: int,
    out: Path,
    report: Path,
) -> int:
    """Write new tests that aim at the faults of accelerators and compilers.

    Specs are written as DIR/<version>/<test>.mod.py, and LiteRT tests as DIR/<test>/.
    """
    started, tally, outcomes = time.perf_counter(), Tally(), []
    tests = new_tests(count, operators, types, seed, invalid, operations, platform)
    with Destination(out, []) as destination, progress.bar() as bar:
        check_places(report, [], destination)
        for test in tests:
            outcomes += written(test, seed, destination)
            bar.update("tests", total=count)
    tally.add([replace(outcome, notes=()) for outcome in outcomes])  # each test's aims are in its file and the report
    if report:
        files.write(report, reporting.render(outcomes))
    if not operators:
        click.echo(f"note: tests cannot be generated for {', '.join(without_recipe(platform))}", err=True)
    tally.conclude(f"{f'; written to {out}' * bool(destination.published)} ({time.perf_counter() - started:.1f} s)")
    return tally.exit_status()
