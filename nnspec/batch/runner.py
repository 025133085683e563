"""Take a job through many sources. One bad source never stops the others."""

from __future__ import annotations

import os
import warnings
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from nnspec.analysis.outcome import Outcome, passed
from nnspec.api.outputs import Destination, Piece, Workspace
from nnspec.batch import pool
from nnspec.batch.jobs import Job
from nnspec.batch.selection import Selection
from nnspec.formats import sources
from nnspec.formats.sources import Source
from nnspec.model import limits
from nnspec.model.errors import Error, RefusedGraphError, SourceWarning, unforeseen


class Finished(NamedTuple):
    """All that came of one source."""

    outcomes: list[Outcome]
    warnings: list[SourceWarning]


def gather(paths: Sequence[Path], out: Path | None) -> list[Source]:
    """Every source below these paths, once."""
    found: dict[str, Source] = {}
    for path in paths:
        for source in sources.find(path, skip=out):
            found.setdefault(os.path.abspath(source.path), source)  # noqa: PTH100 - no file is touched
    return list(found.values())


def process(
    job: Job, chosen: Sequence[Source], selection: Selection, destination: Destination, processes: int
) -> Generator[Finished]:
    work = _Work(job, selection, destination.workspace, limits.current())
    if len(chosen) > 1:
        results = pool.in_order(work, chosen, [_size(source) for source in chosen], processes)
    else:
        results = (work(source) for source in chosen)
    with closing(results):
        for source, result in zip(chosen, results, strict=True):
            if isinstance(result, pool.Died):
                yield Finished([_failure(source, Error(f"the worker process died ({result.cause})"))], [])
            else:
                pieces, noticed = result
                yield Finished([outcome for piece in pieces for outcome in destination.publish(piece)], noticed)
    job.finish(destination)


def _size(source: Source) -> int:
    with suppress(OSError):
        return source.path.stat().st_size
    return 0


def _failure(source: Source, error: Error, expected: bool = False) -> Outcome:
    return Outcome(source.stem, source.path).failed(error, expected)


@dataclass(frozen=True)
class _Work:
    job: Job
    selection: Selection
    workspace: Workspace
    limits: limits.Limits

    def __call__(self, source: Source) -> tuple[list[Piece], list[SourceWarning]]:
        with limits.applied(self.limits), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", SourceWarning)
            try:
                pieces = list(self._pieces(source))
            except Error as error:
                pieces = [Piece([_failure(source, error, isinstance(error, RefusedGraphError))])]
            except Exception as exception:
                pieces = [Piece([_failure(source, unforeseen(exception))])]
        return pieces, [each.message for each in caught if isinstance(each.message, SourceWarning)]

    def _pieces(self, source: Source) -> Iterator[Piece]:
        tests = []
        for test in filter(self.selection.includes, sources.read(source)):
            try:
                tests.append(self.selection.supplied(test))
            except Error as error:
                yield Piece([passed(test).failed(error)])
        yield from self.job(source, tests, self.workspace)
