"""What became of one test."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Any

from nnspec.model.errors import Error, InvalidError, Location, UnsupportedError
from nnspec.model.testcase import TestCase


class Status(StrEnum):
    OK = "ok"
    REJECTED = "rejected"
    MISMATCH = "mismatch"
    UNSUPPORTED = "unsupported"
    INVALID = "invalid"


@dataclass(frozen=True)
class Outcome:
    """True when the test did what it should: it is `ok`, or `rejected` as its mark demands."""

    name: str
    source: Path
    status: Status = Status.OK
    error: Error | None = None
    notes: tuple[str, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
    """Further fields of the report."""

    def __bool__(self) -> bool:
        return self.status in (Status.OK, Status.REJECTED)

    @property
    def reason(self) -> str:
        return self.error.message if self.error else ""

    def failed(self, error: Error, expected: bool = False) -> Outcome:
        status = Status.REJECTED if expected and isinstance(error, InvalidError) else Status.INVALID
        # A copy, because the raised error's traceback would keep the whole run in memory.
        kept = type(error).__new__(type(error), error.message)
        vars(kept).update(vars(error), location=error.location or Location(self.source))
        return replace(self, status=Status.UNSUPPORTED if isinstance(error, UnsupportedError) else status, error=kept)


def passed(test: TestCase, **details: Any) -> Outcome:
    return Outcome(test.name, test.source, notes=test.notes, details=details)


def mismatched(test: TestCase, reason: str, **details: Any) -> Outcome:
    error = Error(f"{test.name}: {reason}", test.location)
    return Outcome(test.name, test.source, Status.MISMATCH, error, test.notes, details)


def attempt(test: TestCase, action: Callable[[], Outcome]) -> Outcome:
    """The outcome of an action that runs the test, given the test's mark and whatever the action raises."""
    try:
        outcome = action()
    except Error as error:
        return passed(test).failed(error, expected=test.expect_failure)
    if test.expect_failure:
        return mismatched(test, "marked as expected to fail, but it is valid and runs")
    return outcome
