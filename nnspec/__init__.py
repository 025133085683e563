"""Reference outputs and tests for neural-network backends, from NNAPI specs, LiteRT models and TOSA graphs."""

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
    from nnspec.conversion.converting import convert
    from nnspec.device.backend import Backend
    from nnspec.device.layers import layers
    from nnspec.device.reducing import reduce
    from nnspec.device.testing import test
    from nnspec.diagnose.comparing import compare
    from nnspec.diagnose.trace import trace
    from nnspec.formats.inputs import run
    from nnspec.formats.sources import load, loads
    from nnspec.generator.generating import generate
    from nnspec.judge.check import check
    from nnspec.judge.outcome import Outcome, Status
    from nnspec.model.graph import Graph, Operation, Quantization, Tensor
    from nnspec.model.testcase import TestCase
    from nnspec.runtime.stepping import unroll

__all__ = [
    "Backend",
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
    "unroll",
]

_LAZY_EXPORTS = {
    "conversion.converting": ("convert",),
    "device.backend": ("Backend",),
    "device.layers": ("layers",),
    "device.reducing": ("reduce",),
    "device.testing": ("test",),
    "diagnose.comparing": ("compare",),
    "diagnose.trace": ("trace",),
    "formats.inputs": ("run",),
    "formats.sources": ("load", "loads"),
    "generator.generating": ("generate",),
    "judge.check": ("check",),
    "judge.outcome": ("Outcome", "Status"),
    "model.graph": ("Graph", "Operation", "Quantization", "Tensor"),
    "model.testcase": ("TestCase",),
    "runtime.stepping": ("unroll",),
}


def __getattr__(name: str) -> object:
    """These exports load on first use, so that `nnspec --help` does not wait for numpy."""
    for module, names in _LAZY_EXPORTS.items():
        if name in names:
            return getattr(import_module(f"nnspec.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
