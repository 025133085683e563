"""The library: load, run, check and convert tests, look inside them, and test a device."""

from nnspec.analysis.outcome import Outcome, Status
from nnspec.api.converting import convert
from nnspec.api.debugging import compare, layers, trace
from nnspec.api.running import check, completed, load, run
from nnspec.api.testing import test
from nnspec.model.testcase import TestCase

__all__ = [
    "Outcome",
    "Status",
    "TestCase",
    "check",
    "compare",
    "completed",
    "convert",
    "layers",
    "load",
    "run",
    "test",
    "trace",
]
