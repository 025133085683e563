"""A program as a device. It is started for each test, and gets the test as a folder."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import wait
from pathlib import Path

from nnspec.device import processes
from nnspec.device.contract import Delivery, Device, Ending, Reply
from nnspec.device.messages import Transcript, error_line
from nnspec.diagnose.results import FolderResults
from nnspec.formats import files
from nnspec.formats.readers import DESCRIPTION
from nnspec.model.errors import InvalidError, require

UNSUPPORTED_STATUS = 77

_PLACEHOLDER = re.compile(r"\{(desc|graph|out)\}")
_FROM_A_SHELL = range(126, 160)  # it could not start the program, or saw it die of a signal
_SECONDS_BETWEEN_LOOKS = 0.05
_LONGEST_FOLDER_NAME = 200


def split(text: str) -> tuple[str, ...]:
    """A command's words, as a shell would split them."""
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise InvalidError(f"the device's command cannot be split into words: {str(error).lower()}") from None
    require(words, "the device's command is empty")
    return tuple(words)


def require_program(word: str, hint: str) -> None:
    hint = "; no shell runs it, so use `env`" if "=" in word else hint
    require(shutil.which(word), f'the device "{word}" is not a program that can be run{hint}')


@dataclass(frozen=True)
class Command(Device):
    words: tuple[str, ...]
    timeout: float
    environment: Mapping[str, str] | None = None

    def run(self, delivery: Delivery, meanwhile: Callable[[], None]) -> Reply:
        name = files.safe_name(delivery.test.name).encode(errors="replace")[:_LONGEST_FOLDER_NAME]
        folder, out = delivery.scratch / name.decode(errors="ignore"), delivery.scratch / ".results"
        with files.writing(delivery.scratch):
            out.mkdir(parents=True)
            files.write_folder(folder, delivery.files())
        paths = {"desc": folder / DESCRIPTION, "graph": folder / delivery.graph_file, "out": out}
        words = [_PLACEHOLDER.sub(lambda match: str(paths[match[1]]), word) for word in self.words]
        try:
            run = _Run(words, self.environment, self.timeout)
        except OSError as error:
            return Reply(Ending.DIED, f"could not be started: {error.strerror}")
        run.finish(meanwhile)
        messages = str(run.transcript)
        if run.status is None:
            return Reply(Ending.DIED, processes.past(self.timeout), messages=messages, seconds=self.timeout)
        if run.status == 0:
            return Reply(Ending.RAN, results=FolderResults(out), messages=messages, seconds=run.seconds)
        line = error_line(_without_folders(messages, folder, out))
        problem = processes.how_it_ended(run.status)
        return Reply(_ending_of(run.status), problem, line, messages=messages, seconds=run.seconds)


def _ending_of(status: int) -> Ending:
    if status == UNSUPPORTED_STATUS:
        return Ending.UNSUPPORTED
    return Ending.DIED if status < 0 or status in _FROM_A_SHELL else Ending.REFUSED


def _without_folders(messages: str, folder: Path, out: Path) -> str:
    """The folders are gone when the user reads a message, and have other names in each run."""
    for each in (folder, out):
        messages = messages.replace(f"{each}{os.sep}", "").replace(str(each), ".")
    return messages


class _Run:
    """One run of a program. When it ends, in whatever way, so does its whole process group."""

    def __init__(self, words: Sequence[str], environment: Mapping[str, str] | None, timeout: float) -> None:
        self._process = subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=environment,
            start_new_session=True,
        )
        self._started, self._timeout = time.perf_counter(), timeout
        self.transcript, self.seconds = Transcript(), 0.0
        self.status: int | None = None
        """None if its time ran out."""

    def finish(self, meanwhile: Callable[[], None]) -> None:
        watcher = threading.Thread(target=self._watch, daemon=True)  # `meanwhile` may outlast the program

        def end_if_interrupted() -> None:
            if watcher.is_alive() or self._process.returncode is None:
                processes.end_group(self._process.pid)

        with files.discarding(end_if_interrupted):
            watcher.start()
            meanwhile()
            watcher.join()

    def _watch(self) -> None:
        process, deadline = self._process, self._started + self._timeout
        assert process.stdout
        with process, suppress(subprocess.TimeoutExpired):
            pipe = process.stdout.fileno()
            os.set_blocking(pipe, False)
            try:
                # The pipe closes with the program, unless a child that it started still holds it.
                while processes.read_available(pipe, self.transcript) and process.poll() is None:
                    if (left := deadline - time.perf_counter()) <= 0:
                        break
                    wait([pipe], min(left, _SECONDS_BETWEEN_LOOKS))
                self.status = process.wait(max(deadline - time.perf_counter(), 0))
                self.seconds = time.perf_counter() - self._started
            finally:
                processes.end_group(process.pid)
                processes.read_available(pipe, self.transcript)
