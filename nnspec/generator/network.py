"""A test in the making: the operations that have been drawn, with the values of all their tensors."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from nnspec.generator.conditioning import Variants
from nnspec.generator.drawing import Candidate
from nnspec.generator.platforms import Platform
from nnspec.generator.sensitivity import shows_an_error
from nnspec.graph import flow
from nnspec.model.dtypes import Array, frozen
from nnspec.model.errors import Location
from nnspec.model.graph import Graph, Operation, OperatorSet, Tensor, Value
from nnspec.model.testcase import TestCase
from nnspec.operators.nnapi import OPERATORS
from nnspec.runtime.interpreter import Interpreter


@dataclass
class Network:
    platform: Platform
    operations: list[Operation] = field(default_factory=list)
    inputs: list[Tensor] = field(default_factory=list)
    values: dict[Tensor, Value] = field(default_factory=dict)
    """The value of every tensor, constants included."""
    variants: dict[Tensor, Variants] = field(default_factory=dict)
    aims: list[str] = field(default_factory=list)

    @property
    def computed(self) -> list[Tensor]:
        return [tensor for operation in self.operations for tensor in operation.outputs]

    @property
    def unread(self) -> list[Tensor]:
        """The results that no operation reads."""
        read = {tensor for operation in self.operations for tensor in operation.inputs}
        return [tensor for tensor in self.computed if tensor not in read]

    def add(self, candidate: Candidate) -> Operation:
        """Add an operation. Each of its operands that the network did not have becomes a constant or an input."""
        sketch, draw = candidate.sketch, candidate.draw
        number, fed = len(self.operations) + 1, _fed_roles(candidate)
        inputs = []
        for role, value in sketch.operands.items():
            tensor = value.tensor
            if role not in sketch.existing:
                name = f"{tensor.name}_{number}" if draw.demand.in_network else tensor.name
                data = None if role in fed or tensor.omitted else _as_written(value.data)
                tensor = replace(tensor, name=name, data=data if tensor.data is None or role in fed else tensor.data)
                self.values[tensor] = Value(tensor, value.data)
                self.inputs += [tensor] * (role in fed)
            inputs.append(tensor)
        outputs = []
        for value in candidate.results:
            name = value.name.replace("output", f"{sketch.declaration.name.lower()}_{number}")
            outputs.append(out := replace(value.tensor, name=name) if draw.demand.in_network else value.tensor)
            self.values[out] = Value(out, value.data)
            if value.tensor in candidate.variants:
                self.variants[out] = candidate.variants[value.tensor]
        self.operations.append(replace(sketch.operation, inputs=tuple(inputs), outputs=tuple(outputs)))
        return self.operations[-1]

    def repeat(self, operation: Operation) -> None:
        """Add a second operation on the very same operands. If it has weights, its result gets another scale."""
        declaration, number = OPERATORS[operation.operator], len(self.operations) + 1
        factor = 1.5 if any(operand.slot.is_bias for operand in declaration.operands(operation)) else 1
        outputs = tuple(
            replace(
                out,
                name=f"{out.name}_again_{number}",
                quantization=replace(out.quantization, scale=out.quantization.scale * factor),
            )
            for out in operation.outputs
        )
        twin, inputs = replace(operation, outputs=outputs), [self.values[tensor] for tensor in operation.inputs]
        with np.errstate(all="ignore"):
            results = declaration.evaluate(twin, inputs, Interpreter(arithmetic=self.platform.arithmetic))
        for old, new, data in zip(operation.outputs, outputs, results, strict=True):
            self.values[new] = Value(new, data)
            if old in self.variants:
                self.variants[new] = self.variants[old]
        self.operations.append(twin)
        self.aims.append("two operations that share their operands")

    def as_test(self, unused: Collection[Tensor] = ()) -> TestCase:
        """The test, as yet without a name. Its outputs are the results that nothing reads, but for the `unused`.

        A tensor is an output too if an error in it would not show at any other.
        """
        outputs, read = set(self.unread).difference(unused), flow.users(self.operations)
        for position, operation in reversed(list(enumerate(self.operations, 1))):
            for tensor in filter(read.__contains__, operation.outputs):
                if not shows_an_error(
                    tensor, self.operations[position:], self.values, outputs, self.platform.arithmetic
                ):
                    outputs.add(tensor)
        ordered = tuple(filter(outputs.__contains__, self.computed))
        return TestCase(
            name="",
            graph=Graph("", OperatorSet.NNAPI, tuple(self.inputs), ordered, tuple(self.operations)),
            inputs=tuple(_as_written(self.values[tensor].data) for tensor in self.inputs),
            expected=tuple(_as_written(self.values[tensor].data) for tensor in ordered),
            location=Location(Path()),
            notes=tuple(f"aims at {aim}" for aim in dict.fromkeys(self.aims)),
            arithmetic=self.platform.arithmetic,
        )


def _fed_roles(candidate: Candidate) -> set[str]:
    """The new operands that become inputs of the network.

    Weights are constants, as in a real model. Other tensors are constants in some operations, on either side.
    """
    sketch, draw = candidate.sketch, candidate.draw
    new = [role for role, value in sketch.operands.items() if role not in sketch.existing and not value.tensor.omitted]
    data = [role for role in new if not sketch.slots[role].is_setting]
    if draw.demand.fixed.get("constant operands") == "all":
        return set()
    if not data:  # a model must have an input, even if its operation has only settings
        return set(new[:1] if not sketch.existing else ())
    peers = sketch.peers
    has_weights = sketch.declaration.count_terms and len(peers) != 2
    if not has_weights and draw.choice("constant operands", ("none", "some", "some")) == "none":
        return set(data)
    if has_weights and sketch.existing and len(data) < 3 and draw.choice("weights are an input", (True, *[False] * 11)):
        return set(data[:1])
    return set() if sketch.existing else {draw.choice("input", peers[:1] if has_weights else peers or data)}


def _as_written(values: Array) -> Array:
    """Floats as the shortest decimals that stand for them."""
    return frozen(values.astype(str).astype(np.float64) if values.dtype.kind == "f" else values.copy())
