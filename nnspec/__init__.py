"""Reference outputs and test conversion for Android NNAPI specs and TOSA graphs."""

from importlib import import_module
from typing import TYPE_CHECKING

from nnspec.model.errors import (
    Error,
    InvalidError,
    LimitError,
    Location,
    OutputError,
    SourceWarning,
    UnsupportedError,
)
from nnspec.model.limits import Limits
from nnspec.model.limits import applied as limited

if TYPE_CHECKING:
    from nnspec.api import Outcome, Status, TestCase, check, convert, load, run

__all__ = [
    "Error",
    "InvalidError",
    "LimitError",
    "Limits",
    "Location",
    "Outcome",
    "OutputError",
    "SourceWarning",
    "Status",
    "TestCase",
    "UnsupportedError",
    "check",
    "convert",
    "limited",
    "load",
    "run",
]


def __getattr__(name: str) -> object:
    """The rest loads on first use, so that `nnspec --help` does not wait for numpy."""
    if name in __all__:
        return getattr(import_module("nnspec.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
