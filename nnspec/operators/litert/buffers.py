"""Where LiteRT 2.4.1's memory planner lets an operation overwrite a tensor that is still needed."""

from collections import Counter

from nnspec.graph import flow
from nnspec.model.graph import Graph, Tensor

_VIEWS = {"RESHAPE", "SQUEEZE", "EXPAND_DIMS"}
"""The operators whose result may be their input's own buffer."""
_IN_PLACE = {"ADD", "SUB", "MUL", "DIV", "SOFTMAX", "DYNAMIC_UPDATE_SLICE"}
"""The operators that may write their result over an input that nothing else reads."""


def may_be_overwritten(graph: Graph) -> bool:
    """The planner counts the readers of only the first and the last tensor in a chain that shares a buffer."""
    producers = flow.producers(graph.operations)
    reads = Counter([*graph.outputs, *(tensor for operation in graph.operations for tensor in operation.inputs)])

    def made_by(tensor: Tensor, operators: set[str]) -> bool:
        return tensor in producers and producers[tensor].operator in operators

    writers = [operation for operation in graph.operations if operation.operator in _IN_PLACE]
    for tensor in (each for operation in writers for each in operation.inputs):
        while made_by(tensor, _VIEWS):
            tensor = producers[tensor].inputs[0]
            if reads[tensor] > 1 and made_by(tensor, _VIEWS | _IN_PLACE):
                return True
    return False
