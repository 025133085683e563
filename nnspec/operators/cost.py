"""What a run costs: its work, in products or the time of so many, and the memory of its tensors."""

import math
from collections.abc import Iterable, Sequence

from nnspec.model import limits
from nnspec.model.errors import InvalidError
from nnspec.model.graph import Operation, Tensor, Value
from nnspec.operators.registry import Operator

ELEMENT, OPERATION = 16, 100_000
"""The work of reading or writing one element, and of starting an operation."""
_FEW = 1 << 12  # elements; an operation on fewer is not worth the time that counting its products takes


def size_in_bytes(tensor: Tensor) -> int:
    """As it is declared."""
    return 0 if tensor.omitted else abs(tensor.size) * tensor.dtype.storage.itemsize


def of_elements(values: Iterable[Value | Tensor]) -> int:
    return ELEMENT * sum([abs(each.size) for each in values])


def of_products(operation: Operation, operator: Operator, inputs: Sequence[Value]) -> int:
    """For inputs that may be placeholders. An operation that breaks a rule has none, and says so when it runs."""
    if not operation.outputs or sum([value.size for value in inputs]) + operation.outputs[0].size < _FEW:
        return 0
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
    work = OPERATION + of_elements(each for each in (*operation.inputs, *operation.outputs) if not each.omitted)
    if work < OPERATION + ELEMENT * _FEW or any(
        min(each.shape, default=1) <= 0 and not each.omitted for each in operation.inputs
    ):
        return work
    inputs = [
        each.constant or Value.placeholder(each, (0,) if each.omitted else each.shape) for each in operation.inputs
    ]
    return work + of_products(operation, operator, inputs)


class Hoard:
    """Counts the memory of the values that an observer keeps after the run has let them go."""

    def __init__(self) -> None:
        self._bytes = 0

    def keep(self, values: Sequence[Value]) -> Sequence[Value]:
        self._bytes += sum([value.data.nbytes for value in values])
        limits.check("memory", self._bytes, "the size of all the intermediate tensors")
        return values
