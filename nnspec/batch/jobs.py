"""What each command does with the tests of one source."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, Protocol

from nnspec.analysis import summary
from nnspec.analysis.outcome import Outcome, Status, attempt, passed
from nnspec.analysis.trace import FOLDER, Trace
from nnspec.api import converting
from nnspec.api.inputs import with_expected
from nnspec.api.outputs import Destination, PendingOutput, Piece, Workspace
from nnspec.api.preparing import prepared
from nnspec.api.room import require_room
from nnspec.api.running import checked, quirk_notes
from nnspec.formats import arrays
from nnspec.formats.sources import Source
from nnspec.model.errors import Error
from nnspec.model.graph import Value
from nnspec.model.options import Options
from nnspec.model.testcase import TestCase
from nnspec.operators.inference import sized
from nnspec.operators.interpreter import execute
from nnspec.operators.seeding import with_seeded_inputs

_RESULTS = rf"(result-[0-9]+|{FOLDER}/.+)\.npy"


class Job(Protocol):
    is_divisible: ClassVar[bool] = False
    """Its tests are slow and stand alone, so those of one source may go to several workers."""

    def __call__(self, source: Source, tests: Sequence[TestCase], workspace: Workspace) -> Iterator[Piece]:
        """Runs in a worker."""

    def finish(self, destination: Destination) -> None:
        """Runs in the main process, after the last source."""
        return


@dataclass(frozen=True)
class Run(Job):
    seed: int
    trace: bool = False

    def __call__(self, source: Source, tests: Sequence[TestCase], workspace: Workspace) -> Iterator[Piece]:
        require_room(tensor for test in tests if not test.expect_failure for tensor in test.graph.outputs)
        return (self._piece(test, workspace) for test in tests)

    def _piece(self, test: TestCase, workspace: Workspace) -> Piece:
        draft: PendingOutput | None = None

        def action() -> Outcome:
            nonlocal draft
            seeded = with_seeded_inputs(test, self.seed)
            trace = Trace(seeded.graph) if self.trace else None
            results = list(zip(seeded.graph.outputs, execute(seeded, self.seed, trace), strict=True))
            values = {label: value for label, value in trace.values.items() if "/" in label} if trace else {}
            ranges = [
                replace(
                    summary.of_result(value.tensor, value.data), name=value.name + "".join(label.partition("@")[1:])
                )
                for label, value in values.items()
            ]
            values |= {
                f"result-{index}": Value(*result) for index, result in enumerate(results) if not result[0].omitted
            }
            members = ((f"{label}.npy", arrays.to_npy(value.data, value.dtype)) for label, value in values.items())
            draft = workspace.folder(test.name, members, _RESULTS)
            outcome = passed(
                seeded, summary.RunSummary([summary.of_result(*result) for result in results], ranges or None)
            )
            return outcome.noting(*quirk_notes(seeded, [values for _, values in results], self.seed))

        outcome = attempt(test, action)
        if outcome.status is Status.REJECTED:  # earlier results would say that it was accepted
            return Piece([outcome], workspace.withdrawal(test.name, _RESULTS))
        return Piece([outcome], draft if outcome.status in (Status.OK, Status.MISMATCH) else None)


@dataclass(frozen=True)
class Check(Job):
    exact: bool
    seed: int
    expected: tuple[tuple[str | None, Path], ...] = ()
    """Files in place of the source's expected values."""

    def __call__(self, source: Source, tests: Sequence[TestCase], workspace: Workspace) -> Iterator[Piece]:
        yield Piece(list(map(self._outcome, tests)))

    def _outcome(self, test: TestCase) -> Outcome:
        try:
            return checked(with_expected(test, self.expected) if self.expected else test, self.exact, self.seed)
        except Error as error:
            return passed(test).failed(error)


@dataclass(frozen=True)
class Convert(Job):
    options: Options

    def __call__(self, source: Source, tests: Sequence[TestCase], workspace: Workspace) -> Iterator[Piece]:
        return converting.draft(source, tests, self.options, workspace)

    def finish(self, destination: Destination) -> None:
        converting.publish_support(self.options, destination)


class Inspect(Job):
    def __call__(self, source: Source, tests: Sequence[TestCase], workspace: Workspace) -> Iterator[Piece]:
        yield Piece([passed(test, summary.of_test(test)) for test in tests])


@dataclass(frozen=True)
class Cover(Job):
    """Only what a device can run counts, if the user says what it has."""

    options: Options

    def __call__(self, source: Source, tests: Sequence[TestCase], workspace: Workspace) -> Iterator[Piece]:
        yield Piece(list(map(self._outcome, tests)))

    def _outcome(self, test: TestCase) -> Outcome:
        from nnspec.analysis import coverage

        if self.options.capabilities and not (outcome := prepared(test, None, self.options).outcome):
            return outcome
        try:
            return replace(passed(test, coverage.uses(sized(test))), notes=())
        except Error as error:
            return passed(test).failed(error)
