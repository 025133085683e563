"""Refusing an output that would be too large, before the work."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from nnspec.model import limits
from nnspec.model.errors import Location
from nnspec.model.graph import Tensor
from nnspec.model.testcase import TestCase
from nnspec.runtime.cost import size_in_bytes

_LEAST_TEXT = len("0, ")


def require_room(tensors: Iterable[Tensor], text: bool = False, place: Location | None = None) -> None:
    """Refuse a source at once if the values of these tensors alone are too much to write."""
    most = limits.current().tensor_elements
    size = sum(
        [
            count * (_LEAST_TEXT * elements if text else size_in_bytes(tensor))
            for tensor, count in Counter(tensors).items()  # a spec's tests share most of theirs
            if (elements := tensor.size) <= most and not tensor.nnapi.omitted
        ]
    )
    limits.check("output_size", size, f"an output of at least {size:,} bytes", place)


def written_tensors(tests: Iterable[TestCase]) -> list[Tensor]:
    graphs = [test.graph for test in tests if not test.expect_failure]
    constants = [tensor for graph in graphs for tensor in graph.tensors if tensor.data is not None]
    return constants + [tensor for graph in graphs for tensor in graph.inputs + graph.outputs]
