"""The command as a process: how it takes signals, and what it does when its output cannot be written."""

from __future__ import annotations

import io
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from nnspec.formats import files

INTERRUPTED = 130

USERS_ENVIRONMENT = dict(os.environ)
"""The environment before `prepare` changes it."""

_THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")
_SECONDS_TO_NOTICE, _SECONDS_TO_END = 0.5, 5.0
_SHOW_CURSOR = b"\x1b[?25h"


def prepare() -> None:
    # Processes give the parallelism, and the order of a float sum must not depend on the number of cores.
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    if isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr.reconfigure(errors="backslashreplace")
    if sys.stdout and os.name == "posix":
        raw = _StandardOutput(sys.stdout.fileno(), "w", closefd=False)
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw), sys.stdout.encoding, line_buffering=raw.isatty())
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if os.name == "posix":
        _take_signals()


class _StandardOutput(io.FileIO):
    """Its first failure is an `OutputError`. What is written after that is dropped."""

    _has_failed = False

    def write(self, data: Any, /) -> int:
        if self._has_failed:
            return len(data)
        try:
            return super().write(data)
        except OSError:
            self._has_failed = True
            with files.writing(Path("standard output")):
                raise


def _take_signals() -> None:
    """The first signal raises `KeyboardInterrupt`. Python waits for numpy before it does that, so a thread watches."""
    noticed = threading.Event()

    def interrupt(number: int, frame: object) -> None:
        if not noticed.is_set():  # a second one would cut the cleaning up short
            noticed.set()
            raise KeyboardInterrupt

    def watch() -> None:
        os.read(reading, 1)
        if noticed.wait(_SECONDS_TO_NOTICE):
            time.sleep(_SECONDS_TO_END)
        files.discard_all()
        with suppress(OSError):
            os.write(2, _SHOW_CURSOR * os.isatty(2) + b"\ninterrupted\n")
        os._exit(INTERRUPTED)

    reading, writing = os.pipe()
    os.set_blocking(writing, False)
    signal.set_wakeup_fd(writing, warn_on_full_buffer=False)
    os.register_at_fork(after_in_child=lambda: signal.set_wakeup_fd(-1))
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, interrupt)
    threading.Thread(target=watch, daemon=True).start()
