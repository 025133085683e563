"""The tensors that a run computes, and the files that hold them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from nnspec.formats import arrays
from nnspec.model.graph import Graph, Operation, Tensor, Value

FOLDER = "trace"

_UNSAFE = re.compile(r"[^A-Za-z0-9_.-]|^\.")
_LONGEST_NAME = 100


class Labels:
    """Names each result of one run for a file: `result-<i>` for an output, and `trace/<name>` for the others.

    A name that is taken, in any case, gets `~2`, `~3` and so on. The later passes of a loop get `@2`, `@3` and so on.
    """

    def __init__(self, graph: Graph) -> None:
        self._stems = {tensor: f"result-{index}" for index, tensor in reversed(list(enumerate(graph.outputs)))}
        self._passes = Counter[Tensor]()
        uses = Counter[str]()
        for tensor in (out for below in graph.walk() for operation in below.operations for out in operation.outputs):
            if tensor not in self._stems:
                name = _UNSAFE.sub("_", tensor.name[:_LONGEST_NAME]) or "_"
                uses[name.lower()] += 1
                self._stems[tensor] = f"{FOLDER}/{_numbered(name, '~', uses[name.lower()])}"

    def strangers(self, labels: Iterable[str]) -> list[str]:
        """Those that name no tensor of the graph, in any pass."""
        stems = set(self._stems.values())
        return [label for label in labels if label.partition("@")[0] not in stems]

    def next(self, tensor: Tensor) -> str:
        """Call this once each time that the tensor is computed."""
        self._passes[tensor] += 1
        return _numbered(self._stems[tensor], "@", self._passes[tensor])


def _numbered(name: str, mark: str, number: int) -> str:
    return name if number == 1 else f"{name}{mark}{number}"


class Trace:
    """An observer that keeps every intermediate tensor as a `.npy` file."""

    def __init__(self, graph: Graph) -> None:
        self._labels = Labels(graph)
        self.files: list[tuple[str, bytes]] = []

    def __call__(self, graph: Graph, operation: Operation, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        for value in outputs:
            if (label := self._labels.next(value.tensor)).startswith(FOLDER):
                self.files.append((f"{label}.npy", arrays.to_npy(value.data, value.dtype)))
