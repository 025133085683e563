"""What runs the tests in `test` and `reduce`: a command, or a Python function."""

from __future__ import annotations

import math
import os
import re
import shlex
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path
from typing import IO, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from nnspec.diagnose.results import DeviceResults, FolderResults, GivenResults
from nnspec.diagnose.trace import Labels
from nnspec.formats import files
from nnspec.model.errors import InvalidError, require
from nnspec.model.testcase import TestCase

_PLACEHOLDER = re.compile(r"\{(desc|graph|out)\}")
_FROM_A_SHELL = range(126, 160)  # it could not start the program, or saw it die of a signal
_KEPT_MESSAGES = 1 << 20


class Ending(Enum):
    RAN = auto()
    REFUSED = auto()
    """The device said, in its own way, that it would not run the test."""
    DIED = auto()


class Reply(NamedTuple):
    """What a device made of one test."""

    ending: Ending
    results: DeviceResults
    problem: str = ""
    """Unless it ran: the end of a sentence that begins "the device"."""
    messages: str = ""
    seconds: float = 0.0


class Device(Protocol):
    def run(self, test: TestCase, scratch: Path, meanwhile: Callable[[], None]) -> Reply:
        """`test` holds no expected values. `scratch` is a path for a folder, which lasts until the reply is judged.

        A device that has to be waited for calls `meanwhile` once it has started.
        """

    def repeating(self, folder: Path) -> str | None:
        """A shell command that runs the test in this folder again, if there is one."""
        return None


@dataclass(frozen=True)
class Command(Device):
    """A program that runs a TOSA test folder."""

    words: tuple[str, ...]
    timeout: float
    tosa_version: str = "1.0"
    environment: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        require(self.timeout > 0, f"the timeout is {self.timeout:g}, expected a positive number of seconds")

    @staticmethod
    def split(text: str) -> tuple[str, ...]:
        try:
            words = shlex.split(text)
        except ValueError as error:
            raise InvalidError(f"the device's command cannot be split into words: {str(error).lower()}") from None
        require(words, "the device's command is empty")
        if not shutil.which(words[0]):
            hint = "; no shell runs it, so use `env`" if "=" in words[0] else ""
            raise InvalidError(f'the device "{words[0]}" is not a program that can be run{hint}')
        return tuple(words)

    def run(self, test: TestCase, scratch: Path, meanwhile: Callable[[], None]) -> Reply:
        from nnspec.formats import tosa

        folder, out = scratch / files.safe_name(test.name), scratch / ".results"
        members = tosa.folder_files(test, lambda test: test.expected, self.tosa_version, with_text=False)
        with files.writing(scratch):
            out.mkdir(parents=True)
            folder.mkdir()
            for name, content in members:
                files.write_directly(folder / name, content)
            with (scratch / ".messages").open("w+b") as log:  # a pipe would wait for all that the device starts
                ending, problem, seconds = self._ending(self._words(folder, out), log, meanwhile)
                log.seek(max(log.seek(0, os.SEEK_END) - _KEPT_MESSAGES, 0))
                return Reply(ending, FolderResults(out), problem, log.read().decode(errors="replace"), seconds)

    def repeating(self, folder: Path) -> str:
        folder = folder.absolute()
        again = folder / "again"
        steps = (["cd", str(Path.cwd())], ["mkdir", "-p", str(again)], self._words(folder, again))
        return " && ".join(map(shlex.join, steps))

    def _words(self, folder: Path, out: Path) -> list[str]:
        paths = {"desc": folder / "desc.json", "graph": folder / "test.tosa", "out": out}
        return [_PLACEHOLDER.sub(lambda match: str(paths[match[1]]), word) for word in self.words]

    def _ending(self, words: Sequence[str], log: IO[bytes], meanwhile: Callable[[], None]) -> tuple[Ending, str, float]:
        try:
            process = subprocess.Popen(
                words, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self.environment, start_new_session=True
            )
        except OSError as error:
            return Ending.DIED, f"could not be started: {error.strerror}", 0.0
        seconds = _seconds_of(process, self.timeout, meanwhile)
        if seconds is None:
            return Ending.DIED, f"passed its timeout of {self.timeout:g} s", self.timeout
        return *_meaning_of(process.returncode), seconds


def _meaning_of(status: int) -> tuple[Ending, str]:
    if status < 0:
        return Ending.DIED, f"died of a signal: {signal.strsignal(-status)}"
    if status:
        return Ending.DIED if status in _FROM_A_SHELL else Ending.REFUSED, f"exited with status {status}"
    return Ending.RAN, ""


def _seconds_of(process: subprocess.Popen[bytes], timeout: float, meanwhile: Callable[[], None]) -> float | None:
    """How long a process runs; None if its time ran out. Then, or on an interruption, its whole group is ended."""
    started, seconds, is_in_time = time.perf_counter(), math.inf, False

    def watch() -> None:
        nonlocal seconds
        process.wait()
        seconds = time.perf_counter() - started

    def end_unless_in_time() -> None:
        if not is_in_time:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)

    # A thread sees the end when it comes: `meanwhile` may outlast it, and a wait with a timeout polls.
    watcher = threading.Thread(target=watch, daemon=True)
    with files.discarding(end_unless_in_time):
        watcher.start()
        meanwhile()
        watcher.join(min(started + timeout - time.perf_counter(), threading.TIMEOUT_MAX))
        is_in_time = seconds <= timeout
    watcher.join()
    return seconds if is_in_time else None


@dataclass(frozen=True)
class Function(Device):
    """A function from a test to an array for each output. It refuses a test by raising an exception."""

    function: Callable[[TestCase], Sequence[ArrayLike]]

    def run(self, test: TestCase, scratch: Path, meanwhile: Callable[[], None]) -> Reply:
        labels, started = Labels(test.graph, test.output_numbers).outputs, time.perf_counter()
        try:
            results = self.function(test)
        except Exception as error:
            return Reply(Ending.REFUSED, GivenResults({}), f"raised {type(error).__name__}", str(error))
        if not isinstance(results, list | tuple) or len(results) != len(labels):
            kind = "one array" if isinstance(results, np.ndarray) else "something else"
            return Reply(Ending.DIED, GivenResults({}), f"returned {kind}, not a list of {len(labels)} arrays")
        given = GivenResults(dict(zip(labels, results, strict=True)))
        return Reply(Ending.RAN, given, seconds=time.perf_counter() - started)


def without_answers(test: TestCase) -> TestCase:
    """The test as a device gets it."""
    return replace(test, expected=(None,) * len(test.expected))
