"""What a run costs: its work, in products or the time of so many, and the memory of its tensors."""

from __future__ import annotations

import math
from collections.abc import Sequence

from nnspec.model import limits
from nnspec.model.errors import InvalidError
from nnspec.model.graph import Graph, Operation, Tensor, Value
from nnspec.model.work import ELEMENT, OPERATION
from nnspec.operators.registry import Operator, Trait

_ONE_PASS = (Trait.MOVES | Trait.MEASURES | Trait.ACCUMULATES).value
_FEW = 1 << 12  # elements; an operation on fewer is not worth the time that counting its products takes


def size_in_bytes(tensor: Tensor) -> int:
    """The memory that a tensor of the declared shape takes."""
    return 0 if tensor.omitted else abs(tensor.size) * tensor.dtype.storage.itemsize


def is_clearly_affordable(graph: Graph) -> bool:
    """Whether the graph is too small to be worth counting ahead. The run counts its work and memory in any case."""
    largest, count, most = graph.largest_size, len(graph.operations), limits.current()
    spare = most.work - count * (OPERATION + ELEMENT * largest)
    if 4 * largest * count > most.memory:
        return False
    return count * largest**2 <= spare or sum(map(_most_products, graph.operations)) <= spare


def _most_products(operation: Operation) -> int:
    """A sum runs over a lone operand, or over the smaller of the two largest."""
    sizes = sorted([math.prod(tensor.shape) for tensor in operation.inputs])
    return sizes[-2:][0] * sum([math.prod(tensor.shape) for tensor in operation.outputs]) if sizes else 0


def per_element(operator: Operator) -> int:
    """The work of each element that an operator reads or writes. The kernels charge for their products themselves."""
    return ELEMENT if operator.traits._value_ & _ONE_PASS else 4 * ELEMENT


def _products(operation: Operation, operator: Operator, inputs: Sequence[Value]) -> int:
    """The products of an operation on placeholders. One that breaks a rule has none, and says so when it runs."""
    try:
        if (terms := operator.terms(operation, inputs)) <= 1:
            return 0
        declared = operation.outputs[0].shape
        shape = declared if min(declared, default=0) > 0 else operator.result_shapes(operation, inputs)[0]
    except (InvalidError, ArithmeticError):
        return 0
    return terms * math.prod(shape or ())


def as_declared(operation: Operation, operator: Operator) -> int:
    """The work of an operation as far as the declared shapes tell."""
    work = OPERATION + ELEMENT * sum(
        [abs(each.size) for each in operation.inputs + operation.outputs if not each.omitted]
    )
    if work < OPERATION + ELEMENT * _FEW or any(
        min(each.shape, default=1) <= 0 and not each.omitted for each in operation.inputs
    ):
        return work
    inputs = list(map(Value.as_declared, operation.inputs))
    return work + (_products(operation, operator, inputs) if operation.outputs else 0)


class RetainedBytes:
    """Counts the memory of the values that an observer keeps after the run has let them go."""

    def __init__(self) -> None:
        self._bytes = 0

    def keep(self, values: Sequence[Value]) -> Sequence[Value]:
        self._bytes += sum([value.data.nbytes for value in values])
        limits.check("memory", self._bytes, "the size of all the intermediate tensors")
        return values
