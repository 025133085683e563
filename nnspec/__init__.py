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
    from nnspec.api import (
        Graph,
        Operation,
        Outcome,
        Quantization,
        Status,
        Tensor,
        TestCase,
        check,
        compare,
        convert,
        generate,
        layers,
        load,
        loads,
        reduce,
        run,
        test,
        trace,
    )

__all__ = [
    "Error",
    "Graph",
    "InvalidError",
    "LimitError",
    "Limits",
    "Location",
    "Operation",
    "Outcome",
    "OutputError",
    "Quantization",
    "SourceWarning",
    "Status",
    "Tensor",
    "TestCase",
    "UnsupportedError",
    "check",
    "compare",
    "convert",
    "generate",
    "layers",
    "limited",
    "load",
    "loads",
    "reduce",
    "run",
    "test",
    "trace",
]


def __getattr__(name: str) -> object:
    """The rest loads on first use, so that `nnspec --help` does not wait for numpy."""
    if name in __all__:
        return getattr(import_module("nnspec.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
