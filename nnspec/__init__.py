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
    from nnspec.analysis.outcome import Outcome, Status
    from nnspec.api.converting import convert
    from nnspec.api.debugging import compare, layers, trace
    from nnspec.api.generating import generate
    from nnspec.api.reducing import reduce
    from nnspec.api.running import check, load, loads, run
    from nnspec.api.testing import test
    from nnspec.model.graph import Graph, Operation, Quantization, Tensor
    from nnspec.model.testcase import TestCase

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
