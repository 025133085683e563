"""In a file any operator may name a variable. In memory only VARIABLE_READ and VARIABLE_WRITE do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from nnspec.model.errors import Location
from nnspec.model.graph import Operation, Tensor

ACCESSES = ("VARIABLE_READ", "VARIABLE_WRITE")


def explicit(operations: Sequence[Operation], outputs: Sequence[Tensor]) -> tuple[list[Operation], tuple[Tensor, ...]]:
    """A block's operations and outputs, with each use of a variable an operation of its own."""
    result: list[Operation] = []

    def read(tensor: Tensor, location: Location | None) -> Tensor:
        if tensor.variable is None:
            return tensor
        copy = _plain(tensor)
        result.append(Operation("VARIABLE_READ", (tensor,), (copy,), {}, location))
        return copy

    for operation in operations:
        reads, writes = (any(tensor.variable for tensor in side) for side in (operation.inputs, operation.outputs))
        if not (reads or writes) or (operation.operator in ACCESSES and reads != writes):
            result.append(operation)
        elif operation.operator == "IDENTITY" and reads != writes:
            result.append(replace(operation, operator=ACCESSES[writes]))
        else:
            inputs = tuple(read(tensor, operation.location) for tensor in operation.inputs)
            computed = tuple(_plain(tensor) if tensor.variable else tensor for tensor in operation.outputs)
            result.append(replace(operation, inputs=inputs, outputs=computed))
            result += [
                Operation("VARIABLE_WRITE", (value,), (variable,), {}, operation.location)
                for value, variable in zip(computed, operation.outputs, strict=True)
                if variable.variable
            ]
    return result, tuple(read(tensor, tensor.location) for tensor in outputs)


def _plain(variable: Tensor) -> Tensor:
    return replace(variable, tosa=variable.tosa._replace(variable=None), data=None)
