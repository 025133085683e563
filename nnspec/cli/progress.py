"""Progress: a bar on a terminal, and otherwise a line now and then."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, repeat

_SECONDS_BETWEEN_DRAWINGS = 0.1
_SECONDS_BETWEEN_LINES = (10.0, 20.0, 30.0)
"""The last one repeats."""

_drawing = threading.Lock()
"""A process that is forked in the middle of a drawing would inherit the locks of standard error."""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_drawing.acquire, after_in_parent=_drawing.release, after_in_child=_drawing.release)


@dataclass
class ProgressBar:
    """How far the work is. A thread shows it, so it moves on during a long step too."""

    description: str = "working"
    total: int = 0
    done: int = 0

    def update(self, description: str, total: int, advance: int = 1) -> None:
        self.description, self.total = description, total
        self.done += advance


@contextmanager
def bar() -> Iterator[ProgressBar]:
    state, started = ProgressBar(), time.monotonic()
    if not sys.stderr.isatty():
        with _calling(lambda: _print_line(state, started), *_SECONDS_BETWEEN_LINES):
            yield state
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    console = Console(stderr=True, soft_wrap=True)
    shown = Progress(*columns, console=console, transient=True, auto_refresh=False, redirect_stdout=sys.stdout.isatty())

    def draw() -> None:
        shown.update(task, description=state.description, total=state.total or None, completed=state.done, refresh=True)

    with shown:
        task = shown.add_task("", total=None)
        with _calling(draw, _SECONDS_BETWEEN_DRAWINGS):
            yield state
        draw()


def _print_line(state: ProgressBar, started: float) -> None:
    count = f"{state.done:,} of {state.total:,} " if state.total else ""
    print(f"after {time.monotonic() - started:.0f} s: {count}{state.description}", file=sys.stderr, flush=True)


@contextmanager
def _calling(show: Callable[[], None], *intervals: float) -> Iterator[None]:
    finished = threading.Event()

    def tick() -> None:
        for seconds in chain(intervals, repeat(intervals[-1])):
            if finished.wait(seconds):
                return
            with _drawing, suppress(OSError):
                show()

    ticker = threading.Thread(target=tick, daemon=True)
    ticker.start()
    try:
        yield
    finally:
        finished.set()
        ticker.join()
