"""The progress bar, which only a terminal gets."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from nnspec.cli.messages import printable

if TYPE_CHECKING:
    from rich.progress import Progress

_SECONDS_BETWEEN_DRAWINGS = 0.1


class Bar:
    def __init__(self, shown: Progress | None = None) -> None:
        self._shown, self._drawn_at = shown, 0.0

    def update(self, description: str, total: int, advance: int = 1) -> None:
        if self._shown:
            self._shown.update(
                self._shown.task_ids[0], description=printable(description), total=total, advance=advance
            )
            if time.perf_counter() - self._drawn_at > _SECONDS_BETWEEN_DRAWINGS:
                self._shown.refresh()
                self._drawn_at = time.perf_counter()


@contextmanager
def bar(ticks: bool) -> Iterator[Bar]:
    """A bar that `ticks` has a thread to draw it, which could be holding a lock just when a worker is forked."""
    if not sys.stderr.isatty():
        yield Bar()
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    console = Console(stderr=True, soft_wrap=True)
    with Progress(
        *columns, console=console, transient=True, auto_refresh=ticks, redirect_stdout=sys.stdout.isatty()
    ) as shown:
        shown.add_task("", total=None)
        yield Bar(shown)
