"""The library: load, run, check and convert tests, look inside them, and test a device."""

from nnspec.analysis.outcome import Outcome, Status
from nnspec.api.converting import convert
from nnspec.api.debugging import compare, layers, trace
from nnspec.api.generating import generate
from nnspec.api.reducing import reduce
from nnspec.api.running import check, completed, load, loads, run
from nnspec.api.testing import test
from nnspec.model.graph import Graph, Operation, Quantization, Tensor
from nnspec.model.testcase import TestCase

__all__ = [
    "Graph",
    "Operation",
    "Outcome",
    "Quantization",
    "Status",
    "Tensor",
    "TestCase",
    "check",
    "compare",
    "completed",
    "convert",
    "generate",
    "layers",
    "load",
    "loads",
    "reduce",
    "run",
    "test",
    "trace",
]
