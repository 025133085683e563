"""What the page lists of an operation for each channel: scales, multipliers, shifts and biases."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from nnspec.diagnose.conventions import Replay
from nnspec.diagnose.summary import SHOWN_VALUES, OperationSummary
from nnspec.formats.html import Listing
from nnspec.model.errors import Error
from nnspec.model.graph import Graph, Operation, Value
from nnspec.model.testcase import TestCase
from nnspec.operators.accumulation import Rescaling
from nnspec.runtime.interpreter import execute

_MOST_LISTED = 4096


def listings(test: TestCase) -> dict[Operation, list[Listing]]:
    """For each operation that has scales by channel: those, and the multiplier and shift that the reference uses."""
    columns: dict[Operation, dict[str, Sequence[str]]] = defaultdict(dict)
    for operation in test.graph.all_operations():
        for scales in [each for tensor in operation.inputs if (each := tensor.quantization.channel_scales)][:1]:
            columns[operation]["scale"] = [f"{scale:.9g}" for scale in scales[:_MOST_LISTED]]

    def observe(graph: Graph, operation: Operation, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        found = Replay(graph, operation, inputs, test.arithmetic).accumulation if operation in columns else None
        if isinstance(found, Rescaling):
            for name, values in zip(("multiplier", "shift"), found.requantizer.multiplier, strict=True):
                columns[operation][name] = [str(each) for each in np.ravel(values)[:_MOST_LISTED]]

    if columns:
        with suppress(Error):  # a test that does not run still has its scales
            execute(test, observer=observe)
    return {operation: [Listing(f"{', '.join(own)} by channel", own)] for operation, own in columns.items()}


def constants(operation: Operation, described: OperationSummary) -> list[Listing]:
    """An operation's constant vectors that are too long to stand in a line. Those of one length share a listing."""
    roles, by_length = (
        {each.name: each.role for each in described.operands},
        defaultdict[int, dict[str, list[str]]](dict),
    )
    for tensor in operation.inputs:
        is_vector = tensor.data is not None and len(tensor.shape) == 1 and tensor.name in roles
        if is_vector and tensor.data is not None and SHOWN_VALUES < tensor.data.size <= _MOST_LISTED:
            by_length[tensor.data.size][roles[tensor.name]] = list(map(str, tensor.data.flat))
    return [Listing(", ".join(own), own) for own in by_length.values()]
