"""Worker processes. Unlike the standard pools, this one knows which item a dead worker had, and goes on."""

from __future__ import annotations

import multiprocessing
import signal
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, Generic, NamedTuple, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Died(NamedTuple):
    cause: str


class _Worker(Generic[Item, Result]):
    def __init__(self, work: Callable[[Item], Result]) -> None:
        self.connection, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.Process(target=_serve, args=(work, theirs, self.connection), daemon=True)
        self.process.start()
        theirs.close()
        self.position = -1

    def give(self, position: int, item: Item) -> None:
        self.position = position
        with suppress(OSError):  # `take` finds out that it died
            self.connection.send(item)

    def take(self) -> Result | Died:
        try:
            result: Result = self.connection.recv()
        except (EOFError, OSError):
            self.process.join()
            code = self.process.exitcode or 0
            return Died(signal.strsignal(-code) or "" if code < 0 else f"exit status {code}")
        return result

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.connection.close()


def _serve(work: Callable[[Any], Any], connection: Connection, parent_end: Connection) -> None:
    parent_end.close()  # or the pipe would outlive the parent
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C ends
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    with suppress(EOFError, ConnectionError):
        while True:
            connection.send(work(connection.recv()))


def in_order(
    work: Callable[[Item], Result], items: Sequence[Item], weights: Sequence[int], processes: int
) -> Generator[Result | Died]:
    """`work(item)` for each item. The few heavy ones start first, so that none is left to run alone at the end."""
    heavy = sum(weights) / (16 * processes)
    pending = deque(sorted(range(len(items)), key=lambda at: -weights[at] if weights[at] > heavy else 0))
    busy: dict[object, _Worker[Item, Result]] = {}
    done: dict[int, Result | Died] = {}

    def employ(worker: _Worker[Item, Result]) -> None:
        busy[worker.connection] = worker
        position = pending.popleft()
        worker.give(position, items[position])

    try:
        for _ in range(min(processes, len(items))):
            employ(_Worker(work))
        for position in range(len(items)):
            while position not in done:
                for connection in wait([worker.connection for worker in busy.values()]):
                    worker = busy[connection]
                    done[worker.position] = result = worker.take()
                    if pending and not isinstance(result, Died):
                        employ(worker)
                        continue
                    busy.pop(connection).stop()
                    if pending:
                        employ(_Worker(work))
            yield done.pop(position)
    finally:
        for worker in busy.values():
            worker.stop()
