"""The tensors that a run computes, and the files that hold them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from nnspec.formats.inputs import Inputs, supplied
from nnspec.model.dtypes import Array
from nnspec.model.graph import Graph, Operation, Tensor, Value
from nnspec.model.testcase import TestCase
from nnspec.runtime.cost import RetainedBytes
from nnspec.runtime.interpreter import execute

FOLDER = "trace"

_UNSAFE = re.compile(r"[^A-Za-z0-9_.-]|^\.")
_LONGEST_NAME = 100


class Labels:
    """Names each result of one run for a file: `result-<i>` for an output, and `trace/<name>` for the others.

    A name that is taken, in any case, gets `~2`, `~3` and so on. The later passes of a loop get `@2`, `@3` and so on.
    """

    def __init__(self, graph: Graph, output_numbers: Sequence[int] | None = None) -> None:
        numbered = list(zip(output_numbers or range(len(graph.outputs)), graph.outputs, strict=True))
        self.outputs = [f"result-{number}" for number, _ in numbered]
        self._stems = {tensor: f"result-{number}" for number, tensor in reversed(numbered)}
        self._passes = Counter[Tensor]()
        uses = Counter[str]()
        for tensor in (out for operation in graph.all_operations() for out in operation.outputs):
            if tensor not in self._stems:
                name = _UNSAFE.sub("_", tensor.name[:_LONGEST_NAME]) or "_"
                uses[name.lower()] += 1
                self._stems[tensor] = f"{FOLDER}/{_numbered(name, '~', uses[name.lower()])}"

    def strangers(self, labels: Iterable[str]) -> list[str]:
        """The labels that name no tensor of the graph, in any pass."""
        stems = {*self._stems.values(), *self.outputs}
        return [label for label in labels if label.partition("@")[0] not in stems]

    def by_name(self) -> dict[str, str]:
        """The label of each tensor's first pass, by the tensor's name. A name that is taken gets `~2` and so on."""
        uses, found = Counter[str](), {}
        for tensor, stem in self._stems.items():
            uses[tensor.name] += 1
            found[_numbered(tensor.name, "~", uses[tensor.name])] = stem
        return found

    def next(self, tensor: Tensor) -> str:
        """Call this once each time that the tensor is computed."""
        self._passes[tensor] += 1
        return _numbered(self._stems[tensor], "@", self._passes[tensor])


def _numbered(name: str, mark: str, number: int) -> str:
    return name if number == 1 else f"{name}{mark}{number}"


class Trace:
    """An observer that keeps every tensor that is computed, by its label."""

    def __init__(self, graph: Graph) -> None:
        self._labels, self._retained = Labels(graph), RetainedBytes()
        self.values: dict[str, Value] = {}

    def __call__(self, graph: Graph, operation: Operation, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        for value in self._retained.keep(outputs):
            self.values[self._labels.next(value.tensor)] = Value(value.tensor, value.data)

    def by_name(self) -> dict[str, Array]:
        """The values by their tensors' names, with `@2` and so on for the later passes of a loop."""
        names = {label: name for name, label in self._labels.by_name().items()}
        parts = ((label.partition("@"), value) for label, value in self.values.items())
        return {names[stem] + mark + number: value.data for (stem, mark, number), value in parts}


def trace(test: TestCase, inputs: Inputs | None = None, *, seed: int = 0) -> dict[str, Array]:
    """Every tensor that a run computes, by name and in order. `inputs` and `seed` are as for `run`."""
    ready = supplied(test, inputs, seed)
    observer = Trace(ready.graph)
    execute(ready, seed, observer)
    return {name: np.array(values) for name, values in observer.by_name().items()}
