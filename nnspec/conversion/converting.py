"""Converting tests: prepare each for its target, and render it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from nnspec.conversion.outputs import Destination, Piece, Workspace
from nnspec.conversion.preparing import Prepared, prepared_each
from nnspec.conversion.room import require_room, written_tensors
from nnspec.conversion.targets import TARGETS, FileTarget, FolderTarget, Members
from nnspec.formats.sources import Source
from nnspec.judge.outcome import Outcome, Status
from nnspec.model.capabilities import Capabilities
from nnspec.model.errors import Error
from nnspec.model.graph import Graph
from nnspec.model.options import Options
from nnspec.model.testcase import TestCase

_BYTES_OF_A_TENSOR, _BYTES_IN_BATCH = 1 << 10, 1 << 20


def convert(
    tests: TestCase | Iterable[TestCase],
    to: str,
    out: str | PathLike[str] = "out",
    *,
    style: str = "android13",
    tosa_version: str = "1.0",
    rounding: str = "double",
    recompute: bool = False,
    calibrate: bool = False,
    seed: int = 0,
    skip_unsupported: bool = False,
    profile: str | None = None,
    extensions: str | None = None,
    level: str | None = None,
    arithmetic: str | None = None,
) -> list[Outcome]:
    """Write the tests into the folder `out`. All that can be written is, before the first error is raised."""
    options = Options(
        to, style, tosa_version, rounding, recompute, seed, Capabilities.stated(profile, extensions, level), arithmetic
    )
    by_source = defaultdict(list)
    for test in [tests] if isinstance(tests, TestCase) else tests:
        by_source[Source(test.source)].append(
            (_calibrated(test, seed) if calibrate else test).with_arithmetic(arithmetic)
        )
    with Destination(Path(out), by_source) as destination:
        outcomes = [
            outcome
            for source, own_tests in by_source.items()
            for piece in draft(source, own_tests, options, replace(destination.workspace, written=0))
            for outcome in destination.publish(piece)
        ]
        publish_support(options, destination)
    for outcome in outcomes:
        skipped = outcome.status is Status.UNSUPPORTED and skip_unsupported
        if outcome.error and outcome.status in (Status.INVALID, Status.UNSUPPORTED) and not skipped:
            raise outcome.error
    return outcomes


def _calibrated(test: TestCase, seed: int) -> TestCase:
    from nnspec.conversion.calibration import calibrated

    return calibrated(test, seed)


def draft(source: Source, tests: Sequence[TestCase], options: Options, workspace: Workspace) -> Iterator[Piece]:
    target = TARGETS[options.to]
    holds_every_value = target.operator_set is not None
    require_room(written_tensors(tests) if holds_every_value else (), text=isinstance(target, FileTarget))
    if isinstance(target, FileTarget):
        yield from _draft_file(source, tests, target, options, workspace)
    else:
        strict: dict[Graph, Members] | None = {} if any(test.graph.relaxed for test in tests) else None
        for batch in _batches(prepared_each(tests, target.operator_set, replace(options, recompute=True))):
            rendered = [_rendered(ready, target, options, strict) for ready in batch]
            yield from [_draft_folder(*each, target, workspace) for each in rendered]


def publish_support(options: Options, destination: Destination) -> None:
    target = TARGETS[options.to]
    if isinstance(target, FileTarget) and destination.published:
        for name, content in target.support():
            destination.move(destination.workspace.file(Path(), name, content), "nnspec")


def _draft_file(
    source: Source, tests: Sequence[TestCase], target: FileTarget, options: Options, workspace: Workspace
) -> Iterator[Piece]:
    ready, outcomes = [], []
    for written, outcome in prepared_each(tests, target.operator_set, options):
        if written:
            ready.append(written)
            outcomes.append(outcome)
        else:
            yield Piece([outcome])
    if ready:
        try:
            content = target.render(ready, source.name, options)
            yield Piece(outcomes, workspace.file(source.folder, source.stem + target.suffix, content))
        except Error as error:
            yield Piece([outcome.failed(error) for outcome in outcomes])


def _batches(tests: Iterable[Prepared]) -> Iterator[list[Prepared]]:
    """Small tests take each step together, while its code is in the processor's caches. That gains 5% for TOSA."""
    batch, size = [], 0
    for ready in tests:
        batch.append(ready)
        if test := ready.test:
            tensors = test.graph.all_tensors()
            arrays = [*test.inputs, *test.expected, *[tensor.data for tensor in tensors]]
            size += _BYTES_OF_A_TENSOR * len(tensors) + sum([each.nbytes for each in arrays if each is not None])
        if size >= _BYTES_IN_BATCH:
            yield batch
            batch, size = [], 0
    yield batch


def _rendered(
    ready: Prepared, target: FolderTarget, options: Options, strict: dict[Graph, Members] | None
) -> tuple[Prepared, Members]:
    """A test with its files. `strict` keeps those of small tests, for a relaxed twin that has the same graph."""
    test, outcome = ready
    if not test or (test.expect_failure and not target.holds_negative_tests):
        return Prepared(None, outcome), ()
    try:
        if strict is None or not target.render_twin:
            return ready, target.render(test, options)
        if test.graph in strict:
            return ready, target.render_twin(test, strict.pop(test.graph))
        members = list(target.render(test, options))
        if all(isinstance(content, bytes) for _, content in members):
            strict[test.graph] = members
        return ready, members
    except Error as error:
        return Prepared(None, outcome.failed(error, expected=test.expect_failure)), ()


def _draft_folder(ready: Prepared, members: Members, target: FolderTarget, workspace: Workspace) -> Piece:
    test, outcome = ready
    if not test:
        return Piece([outcome])
    try:
        folder = workspace.folder(test.name, members, target.own_files)
        notes = [note for name, note in target.when_left_out.items() if name not in folder.members]
        return Piece([outcome.noting(*notes)], folder)
    except Error as error:
        return Piece([outcome.failed(error, expected=test.expect_failure)])
