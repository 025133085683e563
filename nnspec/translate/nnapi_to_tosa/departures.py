"""The first operation whose integers a translation does not give to the bit, for sources in LiteRT's arithmetic."""

from collections.abc import Sequence

import numpy as np

from nnspec.model.dtypes import Array
from nnspec.model.graph import Graph, Operation, Value
from nnspec.runtime.cost import RetainedBytes
from nnspec.translate.nnapi_to_tosa import integers
from nnspec.translate.nnapi_to_tosa.scope import LOWERINGS, Scope


class Departures:
    """Observes the source's run and then the translation's."""

    def __init__(self, scope: Scope) -> None:
        self._scope, self._retained = scope, RetainedBytes()
        self._wanted: dict[Operation, list[Value]] = {}
        self._found: dict[Operation, Array] = {}

    def in_source(self, graph: Graph, operation: Operation, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        self._scope.observe(graph, operation, inputs, outputs)
        if graph is self._scope.source and not LOWERINGS[operation.operator].only_moves:
            self._wanted[operation] = [value for value in self._retained.keep(outputs) if value.dtype.is_integer]

    def in_translation(self, _: Graph, operation: Operation, __: Sequence[Value], outputs: Sequence[Value]) -> None:
        """A source operation's results are the last TOSA values of the right size and type that it has become."""
        if (origin := operation.origin) and not operation.attributes.get("output_unsigned"):
            for wanted in self._wanted.get(origin, [])[:1]:
                if (outputs[0].size, outputs[0].dtype) == (wanted.size, integers.tosa_type(wanted.dtype)):
                    self._found[origin] = outputs[0].data

    def notes(self) -> list[str]:
        for operation, wanted in self._wanted.items():
            if len(wanted) == 1 == len(operation.outputs) and operation in self._found:
                right = integers.inside(wanted[0].data, wanted[0].dtype).ravel()
                distances = np.abs(self._found[operation].ravel().astype(np.int64) - right)
                if distances.any():
                    count = (
                        f"{np.count_nonzero(distances):,} of {distances.size:,} values, by at most {distances.max()}"
                    )
                    return [
                        f'{operation.operator} "{wanted[0].name}" is the first to differ from LiteRT\'s: in {count}'
                    ]
        return []
