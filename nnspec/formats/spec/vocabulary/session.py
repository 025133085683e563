"""What one spec has declared so far."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from nnspec.formats.spec.sandbox import meter
from nnspec.formats.spec.sandbox.text import to_text
from nnspec.formats.spec.sandbox.values import Exposed
from nnspec.model.errors import InvalidError

if TYPE_CHECKING:
    from nnspec.formats.spec.vocabulary.examples import Example
    from nnspec.formats.spec.vocabulary.models import Model


class Names:
    """Makes repeated names distinct with a number, as AOSP does: `x`, `x1`, `x2`, or `test`, `test_2`, `test_3`."""

    def __init__(self, separator: str, first_number: int) -> None:
        self._separator = separator
        self._first_number = first_number
        self._next_number: dict[str, int] = {}
        self._taken: set[str] = set()

    def claim(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            number = self._next_number.get(wanted, self._first_number)
            self._next_number[wanted] = number + 1
            name = f"{wanted}{self._separator}{number}"
        meter.reserve(len(name))
        self._taken.add(name)
        return name


class Configuration(Exposed):
    readable = writable = ("use_shm_for_weights",)
    use_shm_for_weights = False


@dataclass(eq=False, repr=False)
class Session:
    version: str | None
    """The NNAPI version that the spec's path names."""
    configuration: Configuration = field(default_factory=Configuration)
    operand_names: Names = field(default_factory=lambda: Names("", 1))
    models: list[Model] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)
    versions_by_test: dict[str, str | None] = field(default_factory=dict)


_open: ContextVar[Session] = ContextVar("session")
current = _open.get


@contextmanager
def opened(session: Session) -> Iterator[None]:
    token = _open.set(session)
    try:
        yield
    finally:
        _open.reset(token)


def optional_name(value: Any) -> str | None:
    return value if value is None or type(value) is str else to_text(value)


def word(value: Any, what: str) -> str:
    """A name that is going to be part of an identifier."""
    if type(value) is not str or not value.isidentifier() or not value.isascii():
        raise InvalidError(f"{to_text(value)[:60]!r} is not the name of {what}")
    meter.reserve(len(value))
    return value


def optional_version(value: Any) -> str | None:
    return None if value is None else word(value, "a version, such as V1_2 or AIDL_V3")
