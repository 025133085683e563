"""A long-lived process that runs a Python device, so that an abort or a hang ends only one test."""

from __future__ import annotations

import ctypes
import faulthandler
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, NoReturn, TypeAlias

from nnspec.device import processes
from nnspec.device.contract import Ending, Reply
from nnspec.device.messages import Transcript, error_line
from nnspec.formats import files
from nnspec.model.errors import Error, InvalidError, UnsupportedError

Runner: TypeAlias = Callable[[Any], Reply]

_LEAST_SECONDS_TO_START = 120.0
_SECONDS_BETWEEN_LOOKS = 0.25


def replied(runner: Runner, request: object) -> Reply:
    """The runner's reply with its time. An exception is how a Python device refuses a test."""
    started = time.perf_counter()
    try:
        reply = runner(request)
    except UnsupportedError as error:
        reply = Reply(Ending.UNSUPPORTED, error=error.message)
    except (Exception, SystemExit) as error:
        said = error.message if isinstance(error, Error) else str(error)
        reply = Reply(Ending.REFUSED, f"raised {type(error).__name__}", said, messages=_traceback_of(error))
    return reply._replace(seconds=time.perf_counter() - started)


def _traceback_of(error: BaseException) -> str:
    """The traceback from the device's own code on. Our calls to it would only distract from a bug report."""
    trace, ours = error.__traceback__, os.path.dirname(__file__)  # noqa: PTH120 - it is compared as text
    while trace and trace.tb_frame.f_code.co_filename.startswith(ours):
        trace = trace.tb_next
    return "".join(traceback.format_exception(type(error), error, trace))


class Worker:
    """The process starts with the first request, and again with the first after one that ended it."""

    def __init__(self, setup: Callable[[], Runner], timeout: float, environment: Mapping[str, str] | None) -> None:
        """`setup` runs in the new process. It imports the backend, which therefore never enters this one."""
        self._setup, self._timeout, self._environment = setup, timeout, environment
        self._child: _Child | None = None

    def start(self) -> _Child:
        if self._child is None:
            self._child = _Child(self._setup, self._environment)
            reply = self._exchange(self._child, None, max(self._timeout, _LEAST_SECONDS_TO_START))
            if reply.ending is not Ending.RAN:
                self.close()
                raise InvalidError(": ".join(filter(None, [f"the device {reply.problem} as it started", reply.error])))
        return self._child

    def run(self, request: object) -> Reply:
        try:
            child = self.start()
        except InvalidError as error:
            return Reply(Ending.DIED, "could not be started", error.message)
        return self._exchange(child, request, self._timeout)

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            child.end()

    def _exchange(self, child: _Child, request: object, timeout: float) -> Reply:
        transcript, started, reply = Transcript(), time.perf_counter(), None

        def close_unless_answered() -> None:
            if reply is None:
                self.close()

        with files.discarding(close_unless_answered):
            reply, is_in_time = child.ask(request, started + timeout, transcript)
        messages = str(transcript)
        if reply is None and not is_in_time:
            return Reply(Ending.DIED, processes.past(timeout), messages=messages, seconds=timeout)
        if reply is None:
            problem, seconds = processes.how_it_ended(child.status or 0), time.perf_counter() - started
            return Reply(Ending.DIED, problem, error_line(messages), messages=messages, seconds=seconds)
        error = error_line(messages, reply.error) if reply.ending is Ending.REFUSED else reply.error
        return reply._replace(error=error, messages=messages + reply.messages)


class _Child:
    """A forked process. It inherits the device, so a closure can be one too."""

    def __init__(self, setup: Callable[[], Runner], environment: Mapping[str, str] | None) -> None:
        self._connection, theirs = Pipe()
        self._output, printing = os.pipe()
        self.status: int | None = None
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        self._pid = os.fork()
        if self._pid == 0:
            self._connection.close()
            os.close(self._output)
            _serve(setup, theirs, printing, environment)
        theirs.close()
        os.close(printing)
        os.set_blocking(self._output, False)

    def ask(self, request: object, deadline: float, transcript: Transcript) -> tuple[Reply | None, bool]:
        """The reply, or None if there is none; and whether the process replied or died in time."""
        watched: list[Any] = [self._connection, self._output]
        try:
            self._connection.send(request)
            # A process that the device forked may hold the connection open after the device has died.
            while not self._has_ended():
                if (left := deadline - time.perf_counter()) <= 0:
                    return None, False
                ready = wait(watched, min(left, _SECONDS_BETWEEN_LOOKS))
                if self._connection in ready:
                    return self._connection.recv(), True
                if ready and not processes.read_available(self._output, transcript):
                    watched = [self._connection]
        except (EOFError, OSError):
            pass
        finally:
            processes.read_available(self._output, transcript)
        return None, True

    def _has_ended(self, flags: int = os.WNOHANG if hasattr(os, "WNOHANG") else 0) -> bool:
        if self.status is None and (found := os.waitpid(self._pid, flags))[0]:
            self.status = os.waitstatus_to_exitcode(found[1])
        return self.status is not None

    def end(self) -> None:
        if self.status is None:
            os.kill(self._pid, signal.SIGKILL)  # it may not lead a group yet
        processes.end_group(self._pid)
        self._has_ended(flags=0)
        self._connection.close()
        os.close(self._output)


def _serve(
    setup: Callable[[], Runner], connection: Connection, printing: int, environment: Mapping[str, str] | None
) -> NoReturn:
    """The worker's life. The first request only asks whether it has started."""
    runners: list[Runner] = []

    def set_up(_: object) -> Reply:
        runners.append(setup())
        return Reply(Ending.RAN)

    try:
        os.setsid()
        _become_independent(printing, environment)
        flush_native_output = ctypes.CDLL(None).fflush
        while True:
            request = connection.recv()
            reply = replied(runners[0] if runners else set_up, request)
            flush_native_output(None)
            connection.send(reply)
    except EOFError:
        pass
    except BaseException:
        with suppress(OSError):
            traceback.print_exc()
    finally:
        processes.end_group(os.getpid())  # nobody is left to end what the device has started
        os._exit(1)


def _become_independent(printing: int, environment: Mapping[str, str] | None) -> None:
    """Drop the streams, the signal handlers and the environment of the process that forked this one."""
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(printing, 1)
    os.dup2(printing, 2)
    sys.stdout = sys.stderr = os.fdopen(printing, "w", buffering=1, errors="backslashreplace")
    faulthandler.disable()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    if environment is not None:
        os.environ.clear()
        os.environ.update(environment)
