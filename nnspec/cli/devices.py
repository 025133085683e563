"""The commands that run a device."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nnspec.cli import options
from nnspec.cli.process import INTERRUPTED, USERS_ENVIRONMENT
from nnspec.model.choices import MOST_RUNS, TIMEOUT
from nnspec.model.errors import InvalidError, Location

if TYPE_CHECKING:
    from nnspec.api.testing import Tester

_device = options.combined(
    click.option(
        "--device",
        required=True,
        metavar="COMMAND",
        help="Runs one test. {desc} stands for its desc.json, {graph} for its graph, {out} for a folder for results.",
    ),
    click.option(
        "--timeout", type=float, default=TIMEOUT, show_default=True, metavar="S", help="Seconds for one test."
    ),
    options.exact_floats,
    options.choice("tosa_version", "Version of the TOSA that the device reads; 1.1 is a draft."),
    options.device_has,
    options.inputs,
    options.seed,
    options.out,
)


def _tester(arguments: dict[str, Any]) -> Tester:
    """Take what describes the device out of a command's arguments."""
    from nnspec.api.devices import Command
    from nnspec.api.testing import Tester

    chosen = options.chosen("tosa", arguments)
    words, timeout = Command.split(arguments.pop("device")), arguments.pop("timeout")
    return Tester(Command(words, timeout, chosen.tosa_version, USERS_ENVIRONMENT), chosen, arguments.pop("exact"))


@click.command()
@_device
@options.layers
@click.option("--junit", type=options.PATH, metavar="FILE", help="Write JUnit XML.")
@click.option("--html", type=options.PATH, metavar="FILE", help="Write the run as a page.")
@options.name_list("--known-failures", "Tests that may fail, a name on each line.")
@options.batch
def test(junit: Path | None, html: Path | None, known_failures: frozenset[str] | None, **batch: Any) -> int:
    """Run tests on a device, and judge its results.

    The device writes the files that desc.json's ofm_file names into {out}, as .npy or raw .bin, and exits with 0.
    Each test that fails is kept in DIR/<test>/.
    """
    from nnspec.api.devices import Command
    from nnspec.batch import junit as junit_report
    from nnspec.batch.testing import TestDevice
    from nnspec.cli.driver import Document, drive
    from nnspec.cli.faults import DeviceTally

    title, documents = f"Tests of {Path(Command.split(batch['device'])[0]).name}", list[Document]()
    tester = _tester(batch)
    if junit:
        documents.append((junit, partial(junit_report.render, skip_unsupported=batch["skip_unsupported"])))
    if html:
        from nnspec.api import device_page

        documents.append((html, partial(device_page.render, title=title, per_layer=batch["per_layer"])))
    job = TestDevice(tester, known_failures or frozenset(), for_page=bool(html))
    return drive(job, seed=tester.options.seed, tally=DeviceTally(), documents=documents, **batch)


@click.command()
@options.source
@_device
@click.option(
    "--runs", type=click.IntRange(min=1), default=MOST_RUNS, show_default=True, help="The most runs of the device."
)
@options.single
def reduce(source: Path, runs: int, **batch: Any) -> int:
    """Shrink a test on which a device fails, for a bug report.

    The smallest test that fails in the same way is written to DIR/<test>/, also after Ctrl-C.
    """
    from nnspec.batch.runner import gather
    from nnspec.batch.testing import Reduce
    from nnspec.cli.driver import drive
    from nnspec.cli.reduction import ReductionTally, show_progress

    if (count := len(gather([source], batch["out"]))) > 1:
        raise InvalidError(f"holds {count:,} sources; name one, such as one that `nnspec test` fails", Location(source))
    job, tally = Reduce(_tester(batch), runs, show_progress), ReductionTally()
    status = drive(job, [source], tally=tally, **batch)
    return INTERRUPTED if tally.was_interrupted else status
