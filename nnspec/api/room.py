"""Refusing an output that would be too large, before the work."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from nnspec.model import limits
from nnspec.model.errors import Location
from nnspec.model.graph import Tensor
from nnspec.model.testcase import TestCase
from nnspec.operators.cost import size_in_bytes

_LEAST_TEXT = len("0, ")


def require_room(tensors: Iterable[Tensor], text: bool = False, place: Location | None = None) -> None:
    """Refuse a source at once if the values of these tensors alone are too much to write."""
    size = sum(
        _LEAST_TEXT * tensor.size if text else size_in_bytes(tensor)
        for tensor in tensors
        if tensor.size <= limits.current().tensor_elements and not tensor.omitted
    )
    limits.check("output_size", size, f"an output of at least {size:,} bytes", place)


def written_tensors(tests: Iterable[TestCase]) -> Iterator[Tensor]:
    for graph in (test.graph for test in tests if not test.expect_failure):
        yield from (*graph.inputs, *graph.outputs, *(tensor for tensor in graph.tensors if tensor.data is not None))
