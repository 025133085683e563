"""Run a job over the command line's sources, and present what happens."""

from __future__ import annotations

import hashlib
import heapq
import os
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nnspec.batch import runner
from nnspec.batch.runner import Job, ListTests
from nnspec.batch.selection import Layering, Selection
from nnspec.cli import messages, progress
from nnspec.cli.tally import Tally
from nnspec.conversion.outputs import Destination
from nnspec.formats import files, kinds
from nnspec.formats.kinds import FileKind
from nnspec.formats.sources import Source
from nnspec.judge.outcome import Outcome, Status
from nnspec.model.errors import Error, Location, require
from nnspec.report import json_report as reporting

_NOT_JSON = (".xml", ".html", ".htm", ".csv", ".tsv", ".md", ".yaml", ".yml")


def drive(
    job: Job,
    paths: Sequence[Path],
    report: Path | None,
    skip_unsupported: bool = False,
    present: Callable[[Outcome], None] = lambda outcome: None,
    tally: Tally | None = None,
    **choosing: Any,
) -> int:
    """Returns the exit status. `present` prints what a command has to show of each test."""
    tally = tally or Tally()

    def shown(batch: Batch) -> Generator[Outcome]:
        with closing(batch.outcomes(job)) as finished:
            for outcomes in finished:
                for outcome in outcomes:
                    present(outcome)
                tally.add(outcomes)
                yield from outcomes

    with opened(paths, **choosing) as batch:
        check_places(report, [], batch.destination)
        with closing(shown(batch)) as stream:
            if report:
                files.write(report, reporting.render(stream))
            for _ in stream:
                pass
        batch.check_selection()
    batch.conclude(tally)
    return tally.exit_status(skip_unsupported)


@dataclass
class Batch:
    """The sources of one command, the tests that it chooses from them, and its output folder."""

    sources: Sequence[Source]
    """The sources of all shards, and not only of this one."""
    chosen: Sequence[Source]
    selection: Selection
    destination: Destination
    processes: int
    started: float = field(default_factory=time.perf_counter)
    _seen: set[str] = field(default_factory=set)

    def outcomes(self, job: Job, doing: str = "") -> Generator[list[Outcome]]:
        """The outcomes of each source, or of each test, as they come."""
        failures = 0

        def announce(done: int, total: int, unit: str) -> None:
            remarks = [unit, doing, f"failures so far: {failures:,}" * bool(failures)]
            bar.update(", ".join(filter(None, remarks)), total, advance=done - bar.done)

        finished = runner.process(job, self.chosen, self.selection, self.destination, self.processes, announce)
        with closing(finished), progress.bar() as bar:
            for outcomes, warnings in finished:
                for warning in () if isinstance(job, ListTests) else warnings:
                    messages.show(warning, "warning")
                self._seen.update(outcome.name for outcome in outcomes)
                failures += sum(not each and each.status is not Status.UNSUPPORTED for each in outcomes)
                yield outcomes

    def narrowed(self, tests: Iterable[Outcome], sources: Iterable[Path] = ()) -> Batch:
        """The batch with only these tests. The further `sources` are read too."""
        only = frozenset((test.source, test.name) for test in tests)
        needed = {*sources, *(source for source, _ in only)}
        chosen = [source for source in self.chosen if source.path in needed]
        return replace(self, chosen=chosen, selection=replace(self.selection, only=only))

    def sampled(self, count: int, seed: int) -> Batch:
        """The batch with its share of `count` tests from all shards. A test's chance depends only on its name."""

        def rank(test: Outcome) -> bytes:
            return hashlib.blake2b(ascii((seed, test.source.name, test.name)).encode()).digest()

        listed = [each for own in self._whole().outcomes(ListTests(), "choosing the sample") for each in own]
        # What cannot be read is still reported.
        broken = [each for each in listed if each.status is Status.INVALID]
        return self.narrowed([*heapq.nsmallest(count, (each for each in listed if each not in broken), rank), *broken])

    def check_selection(self) -> None:
        """Refuse a selection that matches no test in any shard, and warn of listed names that match none."""
        selection, is_whole = self.selection, len(self.chosen) == len(self.sources)
        if not self._seen and (is_whole or not self.has_tests_in_any_shard()):
            selection.require_some()
        unseen = set(selection.names or ()) - self._seen
        if unseen and is_whole and not (selection.pattern or selection.operators or selection.layering):
            problem = f'of the listed tests, {len(unseen):,} were not found, such as "{min(unseen)}"'
            messages.show(Error(problem), "warning")

    def has_tests_in_any_shard(self) -> bool:
        with closing(self._whole().outcomes(ListTests(), "looking into the other shards")) as listed:
            return any(listed)

    def conclude(self, tally: Tally) -> None:
        written = f"; written to {self.destination.workspace.out}" if self.destination.published else ""
        tally.conclude(f"{written} ({time.perf_counter() - self.started:.1f} s)")

    def _whole(self) -> Batch:
        return replace(self, chosen=self.sources, _seen=set())


@contextmanager
def opened(
    paths: Sequence[Path],
    processes: int | None = 1,
    shard: slice = slice(None),
    out: Path | None = None,
    unsearched: Path | None = None,
    modules: tuple[Path, ...] = (),
    **selecting: Any,
) -> Iterator[Batch]:
    """A search for sources leaves out the folder `unsearched`, or else `out`."""
    selection, sources = _selection(**selecting), runner.gather(paths, unsearched or out, modules)
    with Destination(out or Path(), sources, [path for _, path in selection.inputs]) as destination:
        yield Batch(sources, sources[shard], selection, destination, processes or _cores())


def _selection(
    per_layer: bool = False, layer: tuple[str, ...] = (), calibrate: bool = False, seed: int = 0, **chosen: Any
) -> Selection:
    layering = Layering(layer, seed) if per_layer or layer else None
    return Selection(**chosen, layering=layering, calibration_seed=seed if calibrate else None)


def check_places(report: Path | None, others: Sequence[tuple[Path | None, FileKind]], destination: Destination) -> None:
    """Say what is wrong with the names of reports before the work, not after it."""
    places = [(path, kind) for path, kind in [(report, kinds.REPORT), *others] if path]
    for path, kind in places:
        destination.require_expendable(path)
        files.require_writable(path)
        kinds.require_kind(path, kind)
    require(
        len({os.path.realpath(path) for path, _ in places}) == len(places), "two reports would be written to one file"
    )
    if report and report.suffix.lower() in _NOT_JSON:
        hint = "; `nnspec test --junit` writes XML for CI servers" if report.suffix.lower() == ".xml" else ""
        messages.show(Error(f"--report writes JSON, whatever the file's name{hint}", Location(report)), "warning")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
