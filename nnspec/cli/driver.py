"""Run a job over the command line's sources, and present what happens."""

from __future__ import annotations

import os
import re
import sys
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from nnspec.analysis.outcome import Outcome
from nnspec.api.outputs import Destination
from nnspec.batch import report as reporting
from nnspec.batch import runner
from nnspec.batch.jobs import Job
from nnspec.batch.selection import Selection
from nnspec.cli import messages
from nnspec.cli.tally import Tally
from nnspec.formats import files
from nnspec.model.errors import InvalidError


def drive(
    job: Job,
    paths: Sequence[Path],
    pattern: re.Pattern[str] | None,
    report: Path | None,
    processes: int | None = 1,
    shard: slice = slice(None),
    skip_unsupported: bool = False,
    out: Path | None = None,
    inputs: tuple[tuple[str | None, Path], ...] = (),
    present: Callable[[Outcome], None] = lambda outcome: None,
) -> int:
    """Returns the exit status. `present` prints what a command has to show of each test."""
    started, tally = time.perf_counter(), Tally()
    sources = runner.gather(paths, out)
    chosen = sources[shard]

    def outcomes(destination: Destination) -> Generator[Outcome]:
        finished = runner.process(job, chosen, Selection(pattern, inputs), destination, processes or _cores())
        with closing(finished), _progress(len(chosen)) as advance:
            for own, warnings in finished:
                for warning in warnings:
                    messages.show(warning, "warning")
                for outcome in own:
                    present(outcome)
                tally.add(own)
                advance()
                yield from own

    with Destination(out or Path(), sources, [path for _, path in inputs]) as destination:
        if report:
            destination.require_expendable(report)
        with closing(outcomes(destination)) as stream:
            if report:
                files.write(report, reporting.render(stream))
            for _ in stream:
                pass
    if pattern and not tally.statuses and len(chosen) == len(sources):
        raise InvalidError(f'no test\'s name matches "{pattern.pattern}"; `nnspec inspect` lists the tests')
    written = f"; written to {out}" if destination.published else ""
    tally.conclude(f"{written} ({time.perf_counter() - started:.1f} s)")
    return tally.exit_status(skip_unsupported)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _progress(total: int) -> Iterator[Callable[[], None]]:
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True, soft_wrap=True)
    # Workers are forked, and a thread that refreshes the bar could be holding a lock just then.
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=console, transient=True, auto_refresh=total == 1, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task, shown = bar.add_task("files", total=total if total > 1 else None), 0.0

        def advance() -> None:
            nonlocal shown
            bar.advance(task)
            if time.perf_counter() - shown > 0.1:
                bar.refresh()
                shown = time.perf_counter()

        yield advance
