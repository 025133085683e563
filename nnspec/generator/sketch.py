"""One operation in the making: its types, shapes and settings first, and its numbers later."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnspec.generator.choices import Chooser
from nnspec.generator.platforms import Platform
from nnspec.model.dtypes import Array, DType
from nnspec.model.errors import InvalidError, require
from nnspec.model.graph import Operation, Quantization, Tensor, Value
from nnspec.operators.nnapi.declaration import Declaration
from nnspec.operators.nnapi.operands import Slot
from nnspec.operators.registry import Trait
from nnspec.runtime.interpreter import Interpreter

_MOST_VALUES = 8000
_MOST_IN_A_NETWORKS_TENSOR = 2400
_VALUES_BESIDE_A_LONG_AXIS = 8  # for each of its positions


class TooLargeError(InvalidError):
    """The test would be too long to read."""


@dataclass
class Sketch:
    platform: Platform
    declaration: Declaration
    slots: dict[str, Slot]
    operands: dict[str, Value]
    """By role. A placeholder is still to be filled."""
    results: list[Tensor]
    existing: frozenset[str]
    """The roles of the operands that a network already has, which stay as they are."""

    @property
    def operation(self) -> Operation:
        inputs = tuple([value.tensor for value in self.operands.values()])
        return Operation(self.declaration.name, inputs, tuple(self.results), litert=self.platform.arithmetic.is_litert)

    @property
    def inputs(self) -> list[Value]:
        return list(self.operands.values())

    @property
    def main(self) -> str | None:
        """The role of the operand that the others follow, unless that is a result."""
        return main_role(self.declaration, self.slots)

    @property
    def peers(self) -> list[str]:
        return peer_roles(self.declaration, self.slots)

    @property
    def settings(self) -> dict[str, Any]:
        slots = self.slots.items()
        return {role: slot.bind(self.operands[role]) for role, slot in slots if slot.is_setting}

    @property
    def runtime(self) -> Interpreter:
        return Interpreter(arithmetic=self.platform.arithmetic)

    def copy(self) -> Sketch:
        return replace(self, operands=dict(self.operands), results=list(self.results))

    def fill(self, role: str, data: Array | None = None, quantization: Quantization | None = None) -> None:
        old = self.operands[role]
        tensor = replace(old.tensor, quantization=quantization) if quantization else old.tensor
        self.operands[role] = Value(tensor, old.data if data is None else tensor.dtype.narrow(data))

    def quantize_result(self, number: int, quantization: Quantization) -> None:
        self.results[number] = replace(self.results[number], quantization=quantization)


def main_role(declaration: Declaration, slots: Mapping[str, Slot]) -> str | None:
    return next(iter(list(slots)[declaration.main :]), None)


def peer_roles(declaration: Declaration, slots: Mapping[str, Slot]) -> list[str]:
    """The role of the main operand, and those of the operands with the same rules, such as the other side of a sum."""
    main = main_role(declaration, slots)
    rules = {role: (slot.types, slot.ranks, slot.is_setting) for role, slot in slots.items()}
    return [role for role in slots if main and rules[role] == rules[main]]


def sketched(platform: Platform, declaration: Declaration, main: DType, draw: Chooser) -> Sketch:
    """An operation of the signature in `draw.slots`. Raises `InvalidError` for choices that do not go together."""
    assert declaration.example
    example = declaration.example(draw)
    operands = _placed(declaration, main, example, draw)
    existing = frozenset(operands)

    def tensor(role: str, slot: Slot) -> Tensor:
        return Tensor(role.replace(".", "_"), draw.choice(f"type of {role}", sorted(slot.types(main), key=str)), ())

    for role, slot in draw.slots.items():
        if slot.is_bias and slot.optional and not draw.choice("has a bias", (True, False, True)):
            operands[role] = _operand(tensor(role, slot), slot, None)
        elif role not in existing:
            is_drawn = len(slot.options) == 1 or (slot.options and role not in example)
            given = draw.setting(role) if is_drawn else example.get(role, declaration.parameters.defaults.get(role))
            operands[role] = _operand(tensor(role, slot), slot, given)
    count = example.get("outputs") or draw.choice("outputs", sorted(declaration.output_counts))
    results = [tensor(role, slot) for role, slot in platform.output_slots(declaration, count).items()]
    sketch = Sketch(platform, declaration, draw.slots, {role: operands[role] for role in draw.slots}, results, existing)
    sizes = [value.size for role, value in operands.items() if role not in existing]
    _require_small(draw, sizes)
    if existing:
        _require_suitable_values(sketch)
    shapes = declaration.result_shapes(sketch.operation, sketch.inputs)
    sketch.results = [replace(tensor, shape=shape or ()) for tensor, shape in zip(results, shapes, strict=True)]
    _require_small(draw, sizes + [tensor.size for tensor in sketch.results])
    require(all(tensor.size for tensor in sketch.results), "a result is empty")
    return sketch


def _placed(declaration: Declaration, main: DType, example: Mapping[str, Any], draw: Chooser) -> dict[str, Value]:
    """The network's tensors that the operation must read, by role. Each goes where the recipe left room for it."""
    placed: dict[str, Value] = {}
    peers = peer_roles(declaration, draw.slots) if draw.demand.operands else []
    for value in draw.demand.operands:
        others = (role for role, slot in draw.slots.items() if value.dtype in slot.types(main))
        free = [role for role in (peers if value.dtype is main else others) if role not in placed]
        free = [role for role in free if isinstance(example.get(role), tuple)]
        require(free, "the operation has no place for the tensor")
        fitting = [role for role in free if example[role] == value.shape] or free[:1]
        placed[draw.choice("position", fitting) if not placed else fitting[0]] = value
    return placed


def _require_suitable_values(sketch: Sketch) -> None:
    """A network's tensors have the values that they have, which may not suit the operator."""
    spans = sketch.declaration.domains(sketch.operation)
    for position, (role, value) in enumerate(sketch.operands.items()):
        if role in sketch.existing and position in spans and spans[position].low > 0:
            require(float(value.data.min()) > value.zero_point, "a value is not positive")
        if role in sketch.existing and Trait.RANKS in sketch.declaration.traits:
            axis = sketch.settings.get("axis", -1)
            ordered = np.moveaxis(np.sort(value.data, axis), axis, 0)
            require((ordered[1:] != ordered[:-1]).all(), "the specification leaves ties open")


def _operand(tensor: Tensor, slot: Slot, given: Any) -> Value:
    if given is None:
        omitted = replace(
            tensor, shape=(0,) * max(slot.ranks[0], not slot.is_strict), nnapi=tensor.nnapi._replace(omitted=True)
        )
        return Value(omitted, np.empty(0, tensor.dtype.storage))
    if isinstance(given, tuple):
        return Value.placeholder(Tensor(tensor.name, tensor.dtype, given), given)
    data = tensor.dtype.narrow(np.array(given))
    return Value(Tensor(tensor.name, tensor.dtype, data.shape, data=data if slot.is_setting else None), data)


def _require_small(draw: Chooser, sizes: list[int]) -> None:
    length = draw.demand.long_axis.length if draw.demand.long_axis else 0
    is_too_large = draw.demand.in_network and max(sizes, default=0) > _MOST_IN_A_NETWORKS_TENSOR
    if is_too_large or sum(sizes) > max(_MOST_VALUES, _VALUES_BESIDE_A_LONG_AXIS * length):
        raise TooLargeError("the test is too large")
