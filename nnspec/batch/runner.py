"""Take a job through many sources. One bad source never stops the others."""

from __future__ import annotations

import gc
import os
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, NamedTuple, Protocol, TypeAlias

from nnspec.batch import pool
from nnspec.batch.pool import Item
from nnspec.batch.selection import Selection
from nnspec.conversion.outputs import Destination, Piece, Workspace
from nnspec.formats import sources
from nnspec.formats.sources import Source
from nnspec.judge.outcome import Outcome, passed
from nnspec.model import limits
from nnspec.model.errors import Error, RefusedGraphError, SourceWarning, unforeseen
from nnspec.model.testcase import TestCase

Publisher: TypeAlias = Callable[[Piece], list[Outcome]]

_FEW_FOR_EACH = 4  # with fewer sources for each worker, some workers would wait long for the others


class Finished(NamedTuple):
    """All that came of one source, or of one test."""

    outcomes: list[Outcome]
    warnings: list[SourceWarning]


class _Drafted(NamedTuple):
    pieces: list[Piece]
    warnings: list[SourceWarning]


def gather(paths: Sequence[Path], skip: Path | None, modules: tuple[Path, ...] = ()) -> list[Source]:
    """Every source below these paths, once. A search leaves out the folder `skip`."""
    found: dict[str, Source] = {}
    for path in paths:
        for source in sources.find(path, skip, modules):
            found.setdefault(os.path.abspath(source.path), source)  # noqa: PTH100 - no file is touched
    return list(found.values())


def process(
    job: Job,
    chosen: Sequence[Source],
    selection: Selection,
    destination: Destination,
    processes: int,
    announce: Callable[[int, int, str], object],
) -> Generator[Finished]:
    """`announce` hears how many are done, of how many, and whether those are files or tests."""
    work, publish = _Work(job, selection, destination.workspace, limits.current()), job.publisher(destination)
    announce(0, len(chosen), "files")
    if job.is_divisible and len(chosen) < _FEW_FOR_EACH * processes:
        found = [(source, work.read(source)) for source in chosen]
        parts = [(source, [test]) for source, (tests, _) in found for test in tests]
        for _, (_, drafted) in found:
            yield Finished(_published(drafted, publish), drafted.warnings)
        blamed, counted = [passed(test) for _, [test] in parts], lambda done: announce(done, len(parts), "tests")
        results = _each(_Parts(work, parts), range(len(parts)), [1] * len(parts), processes, counted)
    else:
        blamed = [Outcome(source.stem, source.path) for source in chosen]
        sizes = [_size(source) for source in chosen]
        results = _each(work, chosen, sizes, processes, lambda done: announce(done, len(chosen), "files"))
    with closing(results):
        for outcome, result in zip(blamed, results, strict=True):
            if isinstance(result, pool.Died):
                result = _Drafted([Piece([outcome.failed(Error(f"the worker process died ({result.cause})"))])], [])
            yield Finished(_published(result, publish), result.warnings)
    job.finish(destination)


def _each(
    work: Callable[[Item], _Drafted],
    items: Sequence[Item],
    weights: Sequence[int],
    processes: int,
    counted: Callable[[int], object],
) -> Generator[_Drafted | pool.Died]:
    counted(0)
    if len(items) > 1:
        yield from pool.in_order(work, items, weights, processes, counted)
    else:
        yield from map(work, items)


def _published(drafted: _Drafted, publish: Publisher) -> list[Outcome]:
    return [outcome for piece in drafted.pieces for outcome in publish(piece)]


def _size(source: Source) -> int:
    with suppress(OSError):
        return source.path.stat().st_size
    return 0


@dataclass(frozen=True)
class _Work:
    job: Job
    selection: Selection
    workspace: Workspace
    limits: limits.Limits

    def __call__(self, source: Source) -> _Drafted:
        tests, first = self.read(source)
        second = self.do(source, tests) if tests else _Drafted([], [])
        del tests
        gc.collect(0)  # now, when next to nothing of the source is alive to be searched
        return _Drafted(first.pieces + second.pieces, first.warnings + second.warnings)

    def read(self, source: Source) -> tuple[list[TestCase], _Drafted]:
        """The chosen tests, and what is to be said of those that cannot be made."""
        tests = []

        def failures() -> Iterator[Piece]:
            for found in self.selection.of(sources.read(source)):
                if isinstance(found, Outcome):
                    yield Piece([found])
                else:
                    tests.append(found)

        return tests, self._guarded(Outcome(source.stem, source.path), failures)

    def do(self, source: Source, tests: Sequence[TestCase]) -> _Drafted:
        blamed = Outcome(source.stem if tests[1:] else tests[0].name, source.path)
        return self._guarded(blamed, lambda: self.job(source, tests, replace(self.workspace, written=0)))

    def _guarded(self, blamed: Outcome, draft: Callable[[], Iterator[Piece]]) -> _Drafted:
        with limits.applied(self.limits), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", SourceWarning)
            try:
                pieces = list(draft())
            except Error as error:
                pieces = [Piece([blamed.failed(error, expected=isinstance(error, RefusedGraphError))])]
            except Exception as exception:
                pieces = [Piece([blamed.failed(unforeseen(exception))])]
        return _Drafted(pieces, [each.message for each in caught if isinstance(each.message, SourceWarning)])


@dataclass(frozen=True)
class _Parts:
    """Work on tests that are already read, which workers inherit."""

    work: _Work
    parts: list[tuple[Source, list[TestCase]]]

    def __call__(self, position: int) -> _Drafted:
        return self.work.do(*self.parts[position])


class Job(Protocol):
    is_divisible: ClassVar[bool] = False
    """Its tests are slow and stand alone, so the tests of one source may go to several workers."""

    def __call__(self, source: Source, tests: Sequence[TestCase], workspace: Workspace) -> Iterator[Piece]:
        """Runs in a worker."""

    def publisher(self, destination: Destination) -> Publisher:
        """What moves each piece into place, in the main process."""
        return destination.publish

    def finish(self, destination: Destination) -> None:
        """Runs in the main process, after the last source."""
        return


class ListTests(Job):
    """Gives an outcome for each chosen test, and does nothing else."""

    def __call__(self, source: Source, tests: Sequence[TestCase], workspace: Workspace) -> Iterator[Piece]:
        yield Piece([Outcome(test.name, source.path) for test in tests])
