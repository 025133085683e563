"""One operation in the making: its types, shapes and settings first, and its numbers later."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnspec.generator.choices import Choices
from nnspec.model.dtypes import Array, DType
from nnspec.model.errors import InvalidError
from nnspec.model.graph import Operation, Quantization, Tensor, Value
from nnspec.operators.nnapi.declaration import Declaration
from nnspec.operators.nnapi.operands import Slot

_MOST_VALUES = 8000
_VALUES_BESIDE_A_LONG_AXIS = 8  # for each of its positions


class TooLargeError(InvalidError):
    """The test would be too long to read."""


@dataclass
class Sketch:
    declaration: Declaration
    slots: dict[str, Slot]
    operands: dict[str, Value]
    """By role. A placeholder is still to be filled."""
    results: list[Tensor]

    @property
    def operation(self) -> Operation:
        return Operation(self.declaration.name, tuple(value.tensor for value in self.inputs), tuple(self.results))

    @property
    def inputs(self) -> list[Value]:
        return list(self.operands.values())

    @property
    def main(self) -> str | None:
        """The role of the operand that the others follow, unless that is a result."""
        return next(iter(list(self.operands)[self.declaration.main :]), None)

    @property
    def settings(self) -> dict[str, Any]:
        return self.declaration.settings(self.operation)

    def copy(self) -> Sketch:
        return replace(self, operands=dict(self.operands), results=list(self.results))

    def fill(self, role: str, data: Array | None = None, quantization: Quantization | None = None) -> None:
        old = self.operands[role]
        tensor = replace(old.tensor, quantization=quantization or old.tensor.quantization)
        self.operands[role] = Value(tensor, old.data if data is None else tensor.dtype.narrow(data))

    def quantize_result(self, number: int, quantization: Quantization) -> None:
        self.results[number] = replace(self.results[number], quantization=quantization)


def sketched(declaration: Declaration, main: DType, draw: Choices) -> Sketch:
    """Raises `InvalidError` for choices that do not go together."""
    assert declaration.example
    count = draw.choice("operands", (3, 4, 2, 6)) if declaration.parameters.is_variadic else 0
    draw.slots = dict(draw.choice("signature", list(declaration.parameters.signatures(count))).slots)
    example = declaration.example(draw)

    def type_of(role: str, slot: Slot) -> DType:
        return draw.choice(f"type of {role}", sorted(slot.types(main), key=str))

    operands = {}
    for role, slot in draw.slots.items():
        given = example.get(role, draw.setting(role) if slot.options and role not in example else None)
        operands[role] = _operand(Tensor(role.replace(".", "_"), type_of(role, slot), ()), slot, given)
    slots = declaration.output_slots(example.get("outputs") or _output_count(declaration, draw))
    results = [Tensor(role.replace(".", "_"), type_of(role, slot), ()) for role, slot in slots]
    sketch = Sketch(declaration, draw.slots, operands, results)
    _require_small(draw, [value.size for value in sketch.inputs])
    shapes = declaration.result_shapes(sketch.operation, sketch.inputs)
    sketch.results = [replace(tensor, shape=shape or ()) for tensor, shape in zip(results, shapes, strict=True)]
    _require_small(draw, [tensor.size for tensor in (*sketch.operation.inputs, *sketch.results)])
    if not all(tensor.size for tensor in sketch.results):
        raise InvalidError("a result is empty")
    return sketch


def _output_count(declaration: Declaration, draw: Choices) -> int:
    return draw.choice("outputs", sorted(declaration.output_counts))


def _operand(tensor: Tensor, slot: Slot, given: Any) -> Value:
    if given is None:
        omitted = replace(tensor, shape=(0,) * slot.ranks[0], nnapi=tensor.nnapi._replace(omitted=True))
        return Value(omitted, np.empty(0, tensor.dtype.storage))
    if isinstance(given, tuple):
        return Value.placeholder(replace(tensor, shape=given), given)
    data = tensor.dtype.narrow(np.array(given))
    return Value(replace(tensor, shape=data.shape, data=data if slot.is_setting else None), data)


def _require_small(draw: Choices, sizes: list[int]) -> None:
    length = draw.stretch.length if draw.stretch else 0
    if math.fsum(sizes) > max(_MOST_VALUES, _VALUES_BESIDE_A_LONG_AXIS * length):
        raise TooLargeError("the test is too large")
