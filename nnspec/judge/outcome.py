"""What became of one test."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

from nnspec.model.errors import Error, InvalidError, LimitError, Location, LoopTimeoutError, UnsupportedError
from nnspec.model.testcase import TestCase

UNREPORTED = {"reported": False}
"""The metadata of a field that is for programs, and stays out of the report."""


@dataclass(frozen=True)
class Findings(Mapping[str, Any]):
    """What a command found out about a test. As a mapping, it is the further fields of the test's report entry."""

    def __getitem__(self, name: str) -> Any:
        return _as_data(_reported(self)[name])

    def __iter__(self) -> Iterator[str]:
        return iter(_reported(self))

    def __len__(self) -> int:
        return len(_reported(self))


def _reported(record: Any) -> dict[str, Any]:
    names = (field.name for field in dataclasses.fields(record) if field.metadata != UNREPORTED)
    return {name: value for name in names if (value := getattr(record, name)) is not None}


def _as_data(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_as_data(item) for item in value]
    if dataclasses.is_dataclass(value):
        return {name: _as_data(member) for name, member in _reported(value).items()}
    return value


class Status(StrEnum):
    OK = "ok"
    REJECTED = "rejected"
    MISMATCH = "mismatch"
    UNSUPPORTED = "unsupported"
    INVALID = "invalid"
    CRASHED = "crashed"


@dataclass(frozen=True)
class Outcome:
    """What became of one test. It is true when the test is `ok`, or `rejected` as its mark demands."""

    name: str
    source: Path
    status: Status = Status.OK
    error: Error | None = None
    notes: tuple[str, ...] = ()
    details: Mapping[str, Any] = field(default_factory=Findings)
    """The command's own `Findings`."""

    def __bool__(self) -> bool:
        return self.status in (Status.OK, Status.REJECTED)

    @property
    def reason(self) -> str:
        return self.error.message if self.error else ""

    def failed(self, error: Error, expected: bool = False) -> Outcome:
        """The outcome after an error. `expected` says that the test is marked to fail, and that checking it raised."""
        status = Status.REJECTED if expected and is_refusal(error) else Status.INVALID
        # A copy, because the raised error's traceback would keep the whole run in memory.
        kept = type(error).__new__(type(error), error.message)
        vars(kept).update(vars(error), location=error.location or Location(self.source))
        return replace(self, status=Status.UNSUPPORTED if isinstance(error, UnsupportedError) else status, error=kept)

    def mismatched(self, reason: str, place: Location | None = None) -> Outcome:
        return replace(
            self, status=Status.MISMATCH, error=Error(f"{self.name}: {reason}", place or Location(self.source))
        )

    def unpublished(self, error: Error) -> Outcome:
        """The outcome of a test whose files cannot be written. That does not hide a verdict."""
        is_verdict = self.status in (Status.MISMATCH, Status.CRASHED)
        return self.noting(f"it is not kept: {error}") if is_verdict else self.failed(error)

    def noting(self, *notes: str) -> Outcome:
        return replace(self, notes=(*self.notes, *notes)) if notes else self


def is_refusal(error: Error) -> bool:
    """Whether an error of a run says that the model breaks a rule. A limit says nothing about the model."""
    return isinstance(error, LoopTimeoutError if isinstance(error, LimitError) else InvalidError)


def passed(test: TestCase, details: Findings | None = None) -> Outcome:
    return Outcome(test.name, test.source, notes=test.notes, details=Findings() if details is None else details)


def mismatched(test: TestCase, reason: str, details: Findings | None = None, place: Location | None = None) -> Outcome:
    return passed(test, details).mismatched(reason, place or test.location)


def attempt(test: TestCase, action: Callable[[], Outcome]) -> Outcome:
    """The outcome of an action that runs the test, given the test's mark and whatever the action raises."""
    try:
        outcome = action()
    except Error as error:
        return passed(test).failed(error, expected=test.expect_failure)
    if test.expect_failure:
        return mismatched(test, "marked as expected to fail, but it is valid and runs")
    return outcome


def raising(outcome: Outcome) -> Outcome:
    """The outcome, if it is a verdict on the test's values. Otherwise its error is raised."""
    if outcome.error and outcome.status in (Status.INVALID, Status.UNSUPPORTED):
        raise outcome.error
    return outcome
