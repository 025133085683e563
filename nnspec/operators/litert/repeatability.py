"""Whether the results of a model that mixes floats with 8-bit weights are defined."""

from nnspec.model.errors import UnsupportedError
from nnspec.model.graph import Graph, Operation, Tensor
from nnspec.operators.nnapi import OPERATORS
from nnspec.operators.nnapi.types import INT8, PER_CHANNEL
from nnspec.operators.registry import Trait

_EXACT = Trait.MOVES | Trait.MEASURES | Trait.REPEATABLE
_WEIGHTS = INT8 | PER_CHANNEL


def is_hybrid(operation: Operation) -> bool:
    """Whether it is a layer with float inputs and 8-bit weights, for which LiteRT quantizes the inputs as they come."""
    inputs = operation.inputs
    if len(inputs) < 2 or not inputs[0].dtype.is_float or inputs[1].dtype not in _WEIGHTS:
        return False
    return Trait.ACCUMULATES in OPERATORS[operation.operator].traits


def require_repeatable(graph: Graph) -> None:
    """The last bit of a float can decide the step that it is quantized to, which changes all that follows."""
    if not any(map(is_hybrid, graph.operations)):
        return
    inexact: dict[Tensor, str] = {}
    for operation in graph.operations:
        cause = next((inexact[tensor] for tensor in operation.inputs if tensor in inexact), None)
        if cause and is_hybrid(operation):
            problem = f"its 8-bit weights meet floats from {cause}, whose last bits LiteRT does not define"
            raise UnsupportedError(problem, operation.location)
        if not OPERATORS[operation.operator].traits & _EXACT:
            cause = cause or operation.operator
        inexact.update((tensor, cause) for tensor in operation.outputs if cause and tensor.dtype.is_float)
