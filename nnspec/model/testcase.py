"""A graph with the data to run it on."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from nnspec.model.dtypes import Array
from nnspec.model.errors import Location
from nnspec.model.graph import Graph


class Tolerance(NamedTuple):
    """A float may be off by `absolute + relative * abs(expected)`."""

    absolute: float
    relative: float


@dataclass(frozen=True, eq=False)
class TestCase:
    __test__ = False  # pytest would collect a class of this name

    name: str
    graph: Graph
    inputs: tuple[Array | None, ...] = field(repr=False)
    """One for each input of the graph, as written (see `Tensor.data`); None where the source gives no values."""
    expected: tuple[Array | None, ...] = field(repr=False)
    """The same for the outputs. A zero-sized output of a spec may hold one placeholder."""
    location: Location
    expect_failure: bool = False
    ignored: frozenset[int] = frozenset()
    """The outputs whose values do not count."""
    notes: tuple[str, ...] = ()
    """What the user should know of how this test was made, for the report and for comments in the output."""

    min_version: str = "UNKNOWN"
    """NNAPI: the first version that can run the test, such as `V1_2` or `AIDL_V3`."""
    distribution_tolerance: float = 0
    """NNAPI: when not 0, the output is a random sample and is checked as a distribution."""

    description: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """TOSA: the `desc.json` that the test came with."""
    tolerance: Tolerance | None = None
    """TOSA: the float tolerance of the spec that the test was translated from."""
    input_numbers: tuple[int, ...] | None = None
    """TOSA: each input's position in that spec, which numbers its file."""
    output_numbers: tuple[int, ...] | None = None

    @property
    def source(self) -> Path:
        return self.location.path
