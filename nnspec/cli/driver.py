"""Run a job over the command line's sources, and present what happens."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, TypeAlias

from nnspec.batch import runner
from nnspec.batch.runner import Job
from nnspec.batch.selection import Layering, Selection
from nnspec.cli import messages, progress
from nnspec.cli.tally import Tally
from nnspec.conversion.outputs import Destination
from nnspec.formats import files
from nnspec.judge.outcome import Outcome
from nnspec.model.errors import Error, Location, require
from nnspec.report import json_report as reporting

Document: TypeAlias = tuple[Path, Callable[[Sequence[Outcome]], files.Content]]
"""A file, and what renders it from all the outcomes."""

_NOT_JSON = (".xml", ".html", ".htm", ".csv", ".tsv", ".md", ".yaml", ".yml")


def drive(
    job: Job,
    paths: Sequence[Path],
    report: Path | None,
    processes: int | None = 1,
    shard: slice = slice(None),
    skip_unsupported: bool = False,
    out: Path | None = None,
    present: Callable[[Outcome], None] = lambda outcome: None,
    tally: Tally | None = None,
    documents: Sequence[Document] = (),
    modules: tuple[Path, ...] = (),
    **selecting: Any,
) -> int:
    """Returns the exit status. `present` prints what a command has to show of each test."""
    started, tally, selection = time.perf_counter(), tally or Tally(), _selection(**selecting)
    sources = runner.gather(paths, out, modules)
    chosen, kept, unseen = sources[shard], list[Outcome](), set(selection.names or ())

    def outcomes(destination: Destination) -> Generator[Outcome]:
        finished = runner.process(job, chosen, selection, destination, processes or _cores())
        with closing(finished), progress.bar(ticks=len(chosen) == 1 and not job.is_divisible) as bar:
            for own, warnings, total, unit in finished:
                for warning in warnings:
                    messages.show(warning, "warning")
                for outcome in own:
                    present(outcome)
                    unseen.discard(outcome.name)
                tally.add(own)
                kept.extend(own if documents else ())
                bar.update(unit, total, advance=bool(total))
                yield from own

    with Destination(out or Path(), sources, [path for _, path in selection.inputs]) as destination:
        check_places(report, [path for path, _ in documents], destination)
        with closing(outcomes(destination)) as stream:
            if report:
                files.write(report, reporting.render(stream))
            for _ in stream:
                pass
        for path, render in documents:
            files.write(path, render(kept))
    if len(chosen) == len(sources):
        if not tally.statuses:
            selection.require_some()
        if unseen and not (selection.pattern or selection.operators or selection.layering):
            messages.show(
                Error(f'of the listed tests, {len(unseen):,} were not found, such as "{min(unseen)}"'), "warning"
            )
    written = f"; written to {out}" if destination.published else ""
    tally.conclude(f"{written} ({time.perf_counter() - started:.1f} s)")
    return tally.exit_status(skip_unsupported)


def _selection(
    per_layer: bool = False, layer: tuple[str, ...] = (), calibrate: bool = False, seed: int = 0, **chosen: Any
) -> Selection:
    layering = Layering(layer, seed) if per_layer or layer else None
    return Selection(**chosen, layering=layering, calibration_seed=seed if calibrate else None)


def check_places(report: Path | None, others: Sequence[Path], destination: Destination) -> None:
    """Say what is wrong with the names of reports before the work, not after it."""
    places = [report, *others] if report else others
    for path in places:
        destination.require_expendable(path)
        files.require_writable(path)
    require(len(set(map(os.path.realpath, places))) == len(places), "two reports would be written to one file")
    if report and report.suffix.lower() in _NOT_JSON:
        hint = "; `nnspec test --junit` writes XML for CI servers" if report.suffix.lower() == ".xml" else ""
        messages.show(Error(f"--report writes JSON, whatever the file's name{hint}", Location(report)), "warning")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
