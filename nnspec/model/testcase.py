"""A graph with the data to run it on."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from nnspec.model.arithmetic import NNAPI, Arithmetic, Kernels
from nnspec.model.dtypes import Array
from nnspec.model.errors import Location, located, require
from nnspec.model.graph import Attributes, Graph, OperatorSet, Tensor


class Tolerance(NamedTuple):
    """A float may be off by `absolute + relative * abs(expected)`."""

    absolute: float
    relative: float


class NnapiTest(NamedTuple):
    """The properties of a test that only NNAPI has."""

    min_version: str = "UNKNOWN"
    """The first version that can run the test, such as `V1_2` or `AIDL_V3`."""
    distribution_tolerance: float = 0
    """When not 0, the output is a random sample and is checked as a distribution."""


class TosaTest(NamedTuple):
    """The properties of a test that only TOSA has."""

    description: Mapping[str, Any] = Attributes()
    """The `desc.json` that the test came with."""
    tolerance: Tolerance | None = None
    """The float tolerance of the spec that the test was translated from."""
    input_numbers: tuple[int, ...] | None = None
    """Each input's position in that spec, which numbers its file."""
    output_numbers: tuple[int, ...] | None = None


class Original(NamedTuple):
    """The file that a test's graph was read from, which a device of that format gets unchanged."""

    format: str
    """`tosa`, `mlir` or `tflite`."""
    content: bytes
    graph: Graph
    """The graph as it was read. A test with another graph, such as one layer, no longer stands for the file."""
    version: str | None = None
    """The TOSA version that the file states."""


_PLAIN_NNAPI, _PLAIN_TOSA = NnapiTest(), TosaTest()


@dataclass(frozen=True, eq=False)
class TestCase:
    __test__ = False  # pytest would collect a class of this name

    name: str
    graph: Graph
    inputs: tuple[Array | None, ...] = field(repr=False)
    """One for each input of the graph, as written (see `Tensor.data`); None where the source gives no values."""
    expected: tuple[Array | None, ...] = field(repr=False)
    """The expected values of each output, in the form of `inputs`. A zero-sized output may hold one placeholder."""
    location: Location
    expect_failure: bool = False
    ignored: frozenset[int] = frozenset()
    """The outputs whose values do not count."""
    notes: tuple[str, ...] = ()
    """What the user should know of how this test was made, for the report and for comments in the output."""
    arithmetic: Arithmetic = field(default=NNAPI, repr=False)
    """The arithmetic that computes the results: the source's own, unless the user chose another."""

    nnapi: NnapiTest = field(default=_PLAIN_NNAPI, repr=False)
    tosa: TosaTest = field(default=_PLAIN_TOSA, repr=False)
    original: Original | None = field(default=None, repr=False)

    @property
    def source(self) -> Path:
        return self.location.path

    def with_arithmetic(self, name: str | None) -> TestCase:
        """The test computed by the formulas of "nnapi" or "litert". None keeps its own, and TOSA has only its own."""
        if name is None:
            return self
        require(name in list(Kernels), f"arithmetic={name!r} is not one of {', '.join(Kernels)}")
        if self.graph.operator_set is OperatorSet.TOSA:
            return self
        return replace(self, arithmetic=Arithmetic(Kernels(name)))

    def with_tolerance(self, tolerance: Tolerance | None) -> TestCase:
        """The test with this float tolerance, and without what describes the folder or the spec that it came from."""
        return replace(self, tosa=TosaTest(tolerance=tolerance))

    @property
    def translated_outputs(self) -> list[int]:
        """The positions of the outputs that a translation keeps. Ignored ones stay only if there is no other."""
        present = [number for number, tensor in enumerate(self.graph.outputs) if not tensor.omitted]
        return [number for number in present if number not in self.ignored] or present

    @property
    def input_arrays(self) -> list[Array | None]:
        """`inputs` in their tensors' own types and shapes."""
        return list(map(_typed, self.graph.inputs, self.inputs))

    @property
    def expected_arrays(self) -> list[Array | None]:
        """`expected` in their tensors' own types and shapes. An output whose values do not count has None."""
        counted = (None if index in self.ignored else values for index, values in enumerate(self.expected))
        return list(map(_typed, self.graph.outputs, counted))

    @property
    def min_version(self) -> str:
        return self.nnapi.min_version

    @property
    def distribution_tolerance(self) -> float:
        return self.nnapi.distribution_tolerance

    @property
    def description(self) -> Mapping[str, Any]:
        return self.tosa.description

    @property
    def tolerance(self) -> Tolerance | None:
        return self.tosa.tolerance

    @property
    def input_numbers(self) -> tuple[int, ...] | None:
        return self.tosa.input_numbers

    @property
    def output_numbers(self) -> tuple[int, ...] | None:
        return self.tosa.output_numbers


def _typed(tensor: Tensor, values: Array | None) -> Array | None:
    """The values in the tensor's type and shape. Where the tensor leaves its shape open, they keep their own."""
    if values is None or tensor.omitted:
        return None
    if values.size != tensor.size or tensor.is_dynamic:
        with located(tensor.location, f'"{tensor.name}"'):
            return np.array(tensor.dtype.narrow(values))
    return np.array(tensor.fit(values))


AllowedErrors: TypeAlias = Callable[[TestCase], Sequence[Array | None]]
"""Gives, for each float output that has expected values, how far each element may be off."""
