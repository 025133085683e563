"""A model's operations in the forms that NNAPI's have: no scalars, variables or composites, and no further operands.

An operation keeps its mark as LiteRT's only if NNAPI still refuses it, as it does int16. The arithmetic stays.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from nnspec.graph.flow import stands_alone
from nnspec.model.dtypes import Array, frozen
from nnspec.model.errors import InvalidError, UnsupportedError
from nnspec.model.graph import NnapiOperand, Operation, Quantization, Tensor, Value
from nnspec.model.testcase import TestCase
from nnspec.operators.calling import Rule, call
from nnspec.operators.litert.repeatability import is_hybrid
from nnspec.operators.nnapi import OPERATORS
from nnspec.operators.nnapi.operands import Slot
from nnspec.operators.nnapi.settings import without_defaults
from nnspec.operators.nnapi.signatures import Signature, in_words
from nnspec.operators.nnapi.types import ACTIVATIONS, RESOURCE, TENSORS
from nnspec.operators.registry import Trait
from nnspec.translate.auditing import refused_as
from nnspec.translate.rewriter import INT32, Held, Operand, Rewriter, gives_a_scalar

Function = TypeVar("Function", bound=Callable[..., Any])

DECOMPOSITIONS: dict[str, Rule] = {}


def decomposes(*names: str) -> Callable[[Function], Function]:
    """Register a decomposition.

    It gets by name whichever it asks for of the operator's own arguments, which have the model's ranks; and of `r`
    (the rewriter), `name`, and the new `operands`, `out` and `outs`.
    """

    def register(function: Function) -> Function:
        DECOMPOSITIONS.update(dict.fromkeys(names, function))
        return function

    return register


def in_nnapi_forms(test: TestCase) -> tuple[TestCase, list[Array]]:
    """A test that has all its inputs in these forms, and its own results, of which none has rank 0."""
    rewriter = ToNnapiForms(test)
    inputs, outputs = rewriter.whole_test()
    graph = rewriter.graph_like(test.graph, [each.tensor for each in inputs], [each.tensor for each in outputs])
    given, results = ([np.atleast_1d(each.data) for each in side] for side in (inputs, outputs))
    notes = (*test.notes, *rewriter.notes)
    return replace(test, graph=graph, inputs=tuple(given), expected=(None,) * len(results), notes=notes), results


class ToNnapiForms(Rewriter):
    def __init__(self, test: TestCase) -> None:
        super().__init__(test)
        self._variables: dict[bytes, Held] = {}
        self._new: dict[Tensor, Tensor] = {}
        """The new tensors for the inputs of the operation in hand."""

    def input_for(self, source: Tensor, data: Array) -> Tensor:
        """NNAPI has no rank 0, and its narrow integers must have a scale."""
        is_plain = source.dtype in ACTIVATIONS and not source.quantization.scale
        name = self.builder.unique(source.name)
        quantization = Quantization(1.0) if is_plain else source.quantization
        return Tensor(name, source.dtype, data.shape or (1,), quantization, None, source.location)

    def constant_for(self, source: Tensor) -> Tensor:
        if not (constant := source.constant) or not source.dtype.name.startswith("TENSOR_"):
            return source
        return self._holding(source, constant.data)

    def _holding(self, source: Tensor, data: Array) -> Tensor:
        tensor = self.input_for(source, data)
        return replace(tensor, data=frozen(data.reshape(tensor.shape).view()))

    def tensor(self, operand: Operand) -> Tensor:
        return self._new.get(operand.tensor, operand.tensor) if isinstance(operand, Value) else super().tensor(operand)

    def copied(self, x: Tensor) -> Tensor:
        return self.emit("CAST", x, to=self.like(x))

    def rewritten(self, source: Operation, inputs: Sequence[Held]) -> Sequence[Held]:
        if (
            any(tensor.dtype in RESOURCE for tensor in source.inputs + source.outputs)
            and source.operator != "STABLEHLO_COMPOSITE"
        ):
            return self._on_variables(source, inputs)
        if source.operator == "STABLEHLO_COMPOSITE":
            return self.inline(source.subgraphs[0], inputs[1:])
        results, declaration = self.evaluated(source, inputs), OPERATORS[source.operator]
        is_fixed = Trait.MEASURES in declaration.traits or all(stands_alone(each.tensor) for each in inputs)
        if is_fixed and not source.subgraphs:
            return [Held(self._holding(out, data), data) for out, data in zip(source.outputs, results, strict=True)]
        if is_hybrid(source):
            raise UnsupportedError(
                "8-bit weights meet float inputs, which LiteRT quantizes as it runs; quantize the model fully"
            )
        outputs, operands = list(map(self.input_for, source.outputs, results)), [each.tensor for each in inputs]
        with refused_as("it has no form in NNAPI's terms"):
            if source.subgraphs:
                passed = inputs[2 if source.operator == "WHILE" else 3 :]
                operands = [self.subgraph(each, passed) if each.subgraph else each for each in operands]
                self.emit(source.operator, *operands, to=outputs)
            elif decomposition := DECOMPOSITIONS.get(source.operator):
                self._new = dict(zip(source.inputs, operands, strict=True))
                values = [Value(tensor, each.data) for tensor, each in zip(source.inputs, inputs, strict=True)]
                offered = {"r": self, "name": source.operator, "operands": operands, "out": outputs[0], "outs": outputs}
                call(decomposition, declaration.bind(source, values) | offered)
            else:
                self.emit(source.operator, *operands, to=outputs)
        return list(map(Held, outputs, results))

    def require_constants(self, *settings: Tensor) -> None:
        """A decomposition that goes by the values of these settings calls this."""
        for tensor in settings:
            if not stands_alone(tensor):
                raise UnsupportedError(f'"{tensor.name}" is only known when the model runs')

    def _on_variables(self, source: Operation, inputs: Sequence[Held]) -> list[Held]:
        """A variable is the tensor that was last assigned to it."""
        if self.depth or source.operator in ("IF", "WHILE"):
            raise UnsupportedError("it uses a variable inside a branch or a loop")
        if source.operator == "CALL_ONCE" and source.subgraphs[0].name not in self.runtime.variables:
            self.inline(source.subgraphs[0], [])
        [result] = self.evaluated(source, inputs)
        if source.operator == "ASSIGN_VARIABLE":
            self._variables[inputs[0].data.tobytes()] = inputs[1]
        if source.operator != "READ_VARIABLE":
            return [Held(source.outputs[0], result)]
        held, out = self._variables[inputs[0].data.tobytes()].tensor, self.input_for(source.outputs[0], result)
        if held.data is not None:
            return [Held(replace(out, data=held.data), result)]
        return [
            Held(
                held if held.quantization == out.quantization else self.emit("RESHAPE", held, out.shape, to=out), result
            )
        ]

    def add(self, operation: Operation) -> None:
        declaration = OPERATORS[operation.operator]
        main = declaration.main_operand(operation)
        slots = Signature.of(declaration.signature(operation).forms).slots
        inputs = [
            self._as_nnapi_has_it(role, slot, tensor, main)
            for (role, slot), tensor in zip(slots, operation.inputs, strict=True)
            if not slot.is_litert_only
        ]
        operation = without_defaults(replace(operation, inputs=tuple(inputs)))
        try:
            declaration.check(standard := replace(operation, litert=False))
            self.operations.append(standard)
        except (InvalidError, UnsupportedError):
            self._add_under_litert_rules(operation)

    def _add_under_litert_rules(self, operation: Operation) -> None:
        declaration, out = OPERATORS[operation.operator], operation.outputs[0]
        declaration.check(operation)
        if gives_a_scalar(operation):
            scalar = self.like(out, ())
            operation = replace(operation, outputs=(scalar,))
            self.operations += (
                operation,
                Operation("RESHAPE", (scalar, self.tensor([1])), (out,), location=operation.location, litert=True),
            )
        else:
            self.operations.append(operation)

    def _as_nnapi_has_it(self, role: str, slot: Slot, tensor: Tensor, main: Tensor) -> Tensor:
        """Settings are scalars or have 32 bits, and so have indices."""
        allowed = slot.types(main.dtype)
        if tensor.omitted and allowed:
            dtype = tensor.dtype if tensor.dtype in allowed else min(allowed, key=str)
            quantization = Quantization(float(dtype.is_integer and dtype.bits < 32))
            return replace(self.builder.tensor("omitted", dtype, (0,), quantization), nnapi=NnapiOperand(omitted=True))
        if tensor.dtype in allowed or len(allowed) != 1 or slot.is_bias:
            return tensor
        [dtype] = allowed
        if dtype not in TENSORS:
            if not (constant := tensor.constant):
                raise UnsupportedError(f"its {in_words(role)} is only known when the model runs")
            return self.builder.scalar(constant.data.item(), dtype)
        if dtype is not INT32:
            return tensor
        if constant := tensor.constant:
            return self.builder.constant(
                np.clip(constant.data.astype(np.int64), *INT32.range), INT32, name=f"{tensor.name}.int32"
            )
        return self.step("CAST", tensor, dtype=INT32)
