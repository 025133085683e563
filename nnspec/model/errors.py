"""Source locations, and the errors that carry them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple


class Location(NamedTuple):
    """A place in a user's file. Lines and columns count from 1, and 0 is unknown; a binary has a field instead."""

    path: Path
    line: int = 0
    column: int = 0
    field: str = ""

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line, self.column) if part)
        return f"{place}: {self.field}" if self.field else place


class Error(Exception):
    """The root of everything that bad input raises. `calls` are the calls that led to `location`, innermost first."""

    def __init__(self, message: str, location: Location | None = None, calls: Sequence[Location] = ()) -> None:
        super().__init__(message)
        self.message = message
        self.location = location
        self.calls = list(calls)

    def __str__(self) -> str:
        return f"{self.location}: {self.message}" if self.location else self.message


class InvalidError(Error):
    """The input is unreadable or breaks a rule."""


class LimitError(InvalidError):
    """The input is past one of the limits."""


class LoopTimeoutError(LimitError):
    """An NNAPI loop is past the limit, which stands for NNAPI's own rule that a loop ends within a timeout."""


class RefusedGraphError(InvalidError):
    """The graph of a test that is marked to fail was read, and breaks a rule so badly that it gives no test."""


class UnsupportedError(Error):
    """The input is valid, but cannot be run, or has no faithful form in the target."""


class OutputError(Error):
    """A result cannot be written."""


class SourceWarning(Error, UserWarning):  # noqa: N818
    """Something in a file was passed over. Readers hand it to `warnings.warn`."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise InvalidError(message)


class located:  # noqa: N801 - a class, because it is entered for every tensor and a generator costs three times as much
    """Give this place, and this subject, to an error that has no place yet."""

    def __init__(self, location: Location | None, subject: str = "") -> None:
        self._location, self._subject = location, subject

    def __enter__(self) -> None:
        return

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, Error) and error.location is None:
            error.location = self._location
            error.message = f"{self._subject}: {error.message}" if self._subject else error.message


def suggestion(name: str, valid: Iterable[str]) -> str:
    """The end of a message that offers the nearest valid name, or nothing when none is near."""
    import difflib

    by_folded = {candidate.casefold(): candidate for candidate in valid}
    nearest = difflib.get_close_matches(name[:100].casefold(), by_folded, n=1)
    return f'; did you mean "{by_folded[nearest[0]]}"?' if nearest else ""


def unforeseen(exception: Exception) -> Error:
    """A message in place of a traceback."""
    if isinstance(exception, MemoryError):
        return Error("out of memory; try a lower -j, or lower limits")
    import traceback

    frame = traceback.extract_tb(exception.__traceback__)[-1]
    place = f"{Path(frame.filename).name}:{frame.lineno}"
    return Error(f"a fault in nnspec, please report it: {type(exception).__name__}: {exception} ({place})")
