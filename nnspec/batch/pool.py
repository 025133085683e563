"""Worker processes. Unlike the standard pools, this one knows which item a dead worker had, and goes on."""

from __future__ import annotations

import multiprocessing
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, Generic, NamedTuple, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_RUN, _LEAST_RUNS = 32, 64  # items in a message, and messages for each worker
_FROM_THE_TERMINAL = [number for number in signal.Signals if number.name in ("SIGINT", "SIGHUP")]
_SECONDS_TO_UNWIND = 0.5


class Died(NamedTuple):
    cause: str


class _Worker(Generic[Item, Result]):
    def __init__(self, work: Callable[[Item], Result]) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.Process(target=_serve, args=(work, theirs, self.connection), daemon=True)
        self.process.start()
        theirs.close()
        self.positions: Sequence[int] = ()

    def give(self, positions: Sequence[int], items: Sequence[Item]) -> None:
        self.positions = positions
        with suppress(OSError):  # `take` finds out that it died
            self.connection.send([items[position] for position in positions])

    def take(self) -> list[Result] | Died:
        try:
            results: list[Result] = self.connection.recv()
        except (EOFError, OSError):
            self.process.join()
            code = self.process.exitcode or 0
            return Died(signal.strsignal(-code) or "" if code < 0 else f"exit status {code}")
        return results

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.connection.close()


def _serve(work: Callable[[Any], Any], connection: Connection, parent_end: Connection) -> None:
    parent_end.close()  # or the pipe would outlive the parent
    for number in _FROM_THE_TERMINAL:  # the parent decides what these end; a device would inherit SIG_IGN
        signal.signal(number, lambda *_: None)
    signal.signal(signal.SIGTERM, _unwind)
    with suppress(EOFError, ConnectionError):
        while True:
            connection.send([work(item) for item in connection.recv()])


def _unwind(number: int, frame: object) -> None:
    """Exit in a way that ends a device that is running."""
    signal.signal(number, lambda *_: None)
    sys.exit(128 + number)


def _shares(weights: Sequence[int], processes: int) -> list[list[int]]:
    """What workers are given at one time.

    The few heavy items start first, so that none is left to run alone at the end. Where there are hundreds of light
    ones they go in runs, since a message costs about as much as a small test.
    """
    heavy = sum(weights) / (16 * processes)
    first = sorted((at for at, weight in enumerate(weights) if weight > heavy), key=lambda at: -weights[at])
    rest = [at for at, weight in enumerate(weights) if weight <= heavy]
    run = min(max(len(rest) // (_LEAST_RUNS * processes), 1), _RUN)
    return [[at] for at in first] + [rest[start : start + run] for start in range(0, len(rest), run)]


def in_order(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    weights: Sequence[int],
    processes: int,
    counted: Callable[[int], object] = lambda count: None,
) -> Generator[Result | Died]:
    """`work(item)` for each item. `counted` hears how many are done, in whatever order."""
    pending = deque(_shares(weights, processes))
    busy: dict[object, _Worker[Item, Result]] = {}
    done: dict[int, Result | Died] = {}

    def employ(worker: _Worker[Item, Result]) -> None:
        busy[worker.connection] = worker
        worker.give(pending.popleft(), items)

    try:
        for _ in range(min(processes, len(pending))):
            employ(_Worker(work))
        for position in range(len(items)):
            while position not in done:
                for connection in wait([worker.connection for worker in busy.values()]):
                    worker = busy[connection]
                    results = worker.take()
                    if not isinstance(results, Died):
                        done.update(zip(worker.positions, results, strict=True))
                    elif len(worker.positions) > 1:  # try each alone, to find the one that it died of
                        pending.extendleft([each] for each in reversed(worker.positions))
                    else:
                        done[worker.positions[0]] = results
                    counted(position + len(done))
                    if pending and not isinstance(results, Died):
                        employ(worker)
                        continue
                    busy.pop(connection).stop()
                    if pending:
                        employ(_Worker(work))
            yield done.pop(position)
    finally:
        deadline = time.monotonic() + _SECONDS_TO_UNWIND
        for worker in busy.values():
            worker.process.terminate()
        for worker in busy.values():
            worker.process.join(max(deadline - time.monotonic(), 0))
            worker.stop()
