"""Rewriting a graph of NNAPI's operator set as another, while it runs, so that every shape is known."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from nnspec.graph.builder import GraphBuilder
from nnspec.graph.flow import needed, stands_alone
from nnspec.model import limits, work
from nnspec.model.dtypes import Array, DType, NnapiType, Shape
from nnspec.model.errors import Error, located
from nnspec.model.graph import Graph, NnapiOperand, Operation, OperatorSet, Quantization, Tensor, Value
from nnspec.model.testcase import TestCase
from nnspec.operators.nnapi import OPERATORS
from nnspec.runtime import cost
from nnspec.runtime.interpreter import Interpreter
from nnspec.translate.auditing import refused_as

Operand: TypeAlias = Tensor | Value | bool | int | float | Sequence[int] | Sequence[Sequence[int]]
"""A number stands for a scalar, and a list for a TENSOR_INT32."""

BOOL, FLOAT32, INT32 = NnapiType.TENSOR_BOOL8, NnapiType.TENSOR_FLOAT32, NnapiType.TENSOR_INT32
_SCALARS = {bool: NnapiType.BOOL, int: NnapiType.INT32, float: NnapiType.FLOAT32}


class Held(NamedTuple):
    """A tensor of the new graph, and the values that it has in the source's run."""

    tensor: Tensor
    data: Array


def gives_a_scalar(operation: Operation) -> bool:
    """Whether the result has rank 0 under LiteRT's rules, where the output has NNAPI's shape [1] for it."""
    if operation.outputs[0].shape != (1,):
        return False
    inputs = list(map(Value.as_declared, operation.inputs))
    return OPERATORS[operation.operator].result_shapes(operation, inputs) == [()]


class Rewriter(ABC):
    """A subclass says what takes each operation's place, by way of `emit` and `step`."""

    def __init__(self, test: TestCase) -> None:
        self.test, self.builder = test, GraphBuilder(OperatorSet.NNAPI)
        self.operations: list[Operation] = []
        """The new operations of the graph in hand."""
        self.notes: dict[str, None] = {}
        self.depth = 0
        """How many subgraphs that stay subgraphs lie around the operation in hand."""
        self.runtime = Interpreter(arithmetic=test.arithmetic)

    @abstractmethod
    def rewritten(self, source: Operation, inputs: Sequence[Held]) -> Sequence[Held]:
        """Add what takes an operation's place, and give its results."""

    @abstractmethod
    def add(self, operation: Operation) -> None:
        """Append a new operation, or raise if the target cannot hold it."""

    def input_for(self, source: Tensor, data: Array) -> Tensor:
        """The new graph's tensor for an input of the source's, or for a result."""
        return source if source.shape == data.shape or source.omitted else replace(source, shape=data.shape)

    def constant_for(self, source: Tensor) -> Tensor:
        """The new graph's tensor for a constant. What a variation added loses its serial number."""
        return replace(source, name="added") if source.nnapi.is_added else source

    def whole_test(self) -> tuple[list[Held], list[Held]]:
        """Rewrite a test that has all its inputs. It gives the new graph's inputs and outputs."""
        graph, plan = self.test.graph, self.runtime.plan
        with located(self.test.location), np.errstate(all="ignore"), work.metered():
            plan.validate(graph)
            given = [
                plan.constant(tensor).data if tensor.omitted or values is None else tensor.fit(values)
                for tensor, values in zip(graph.inputs, self.test.inputs, strict=True)
            ]
            inputs = [
                Held(self.input_for(tensor, data), data) for tensor, data in zip(graph.inputs, given, strict=True)
            ]
            return inputs, self.inline(graph, inputs)

    def inline(self, graph: Graph, inputs: Sequence[Held]) -> list[Held]:
        """Rewrite a graph's operations as part of the graph in hand."""
        held, plan = dict(zip(graph.inputs, inputs, strict=True)), self.runtime.plan

        def lookup(tensor: Tensor) -> Held:
            if tensor not in held:
                held[tensor] = Held(self.constant_for(tensor), plan.constant(tensor).data)
            return held[tensor]

        for operation, _, last_uses in plan.schedule(graph).steps:
            self.builder.location, self.builder.subject = operation.location, operation.outputs[0].name
            try:
                results = self.rewritten(operation, list(map(lookup, operation.inputs)))
            except Error:
                with located(operation.location, operation.operator):
                    raise
            held.update(zip(operation.outputs, results, strict=True))
            for tensor in last_uses:
                del held[tensor]
        return list(map(lookup, graph.outputs))

    def evaluated(self, source: Operation, inputs: Sequence[Held]) -> list[Array]:
        """The results of one of the source's operations."""
        declaration = OPERATORS[source.operator]
        values = [Value(tensor, held.data) for tensor, held in zip(source.inputs, inputs, strict=True)]
        work.spend(work.OPERATION + cost.per_element(declaration) * sum([value.size for value in values]))
        return declaration.evaluate(source, values, self.runtime)

    def subgraph(self, reference: Tensor, samples: Sequence[Held], passes_on_the_rest: bool = False) -> Tensor:
        """A reference to a subgraph that is rewritten for inputs like these, also where the test never runs it."""
        graph, outer, place = reference.subgraph, self.operations, (self.builder.location, self.builder.subject)
        assert graph
        inputs = [
            Held(self.input_for(own, each.data), each.data) for own, each in zip(graph.inputs, samples, strict=True)
        ]
        self.operations, self.depth = [], self.depth + 1
        with refused_as(f"its subgraph {graph.name} cannot run on these values"):
            results = [each.tensor for each in self.inline(graph, inputs)]
        results += [each.tensor for each in inputs[len(results) :]] if passes_on_the_rest else []
        new = self.graph_like(graph, [each.tensor for each in inputs], results)
        self.operations, self.depth, (self.builder.location, self.builder.subject) = outer, self.depth - 1, place
        return replace(reference, nnapi=NnapiOperand(subgraph=new))

    def graph_like(self, source: Graph, inputs: Sequence[Tensor], results: Sequence[Tensor]) -> Graph:
        """The graph of the operations in hand. Each output is a result of its own, so some are copies."""
        outputs, made = list[Tensor](), {tensor for operation in self.operations for tensor in operation.outputs}
        for tensor in results:
            outputs.append(tensor if tensor in made and tensor not in outputs else self.copied(tensor))
        operations = tuple(needed(self.operations, outputs))
        return replace(
            source, inputs=tuple(inputs), outputs=tuple(outputs), operations=operations, declared=(), is_unsized=False
        )

    @abstractmethod
    def copied(self, x: Tensor) -> Tensor:
        """A new result with the values of `x`."""

    def emit(self, operator: str, *operands: Operand, to: Tensor | Sequence[Tensor]) -> Tensor:
        """Add an operation with these results, and give the first."""
        limits.check("operations", len(self.operations), "the translation's number of operations")
        outputs = (to,) if isinstance(to, Tensor) else tuple(to)
        self.add(
            Operation(operator, tuple(map(self.tensor, operands)), outputs, location=self.builder.location, litert=True)
        )
        return outputs[0]

    def step(
        self, operator: str, *operands: Operand, dtype: DType | None = None, quantization: Quantization | None = None
    ) -> Tensor:
        """The one result of an operation on the way, which is a constant if its operands are.

        It has the main operand's type and quantization, unless they are given. Another type has no quantization.
        """
        inputs, declaration = tuple(map(self.tensor, operands)), OPERATORS[operator]
        main = inputs[min(declaration.main, len(inputs) - 1)]
        quantization = quantization or (Quantization() if dtype else main.quantization)
        draft = Operation(operator, inputs, (Tensor("", dtype or main.dtype, (), quantization),), litert=True)
        values = list(map(Value.as_declared, inputs))
        if all(map(stands_alone, inputs)):
            return self.builder.constant(
                declaration.evaluate(draft, values, self.runtime)[0], dtype or main.dtype, quantization
            )
        [shape] = declaration.result_shapes(draft, values)
        assert shape is not None
        return self.emit(
            operator, *inputs, to=self.builder.tensor(operator.lower(), dtype or main.dtype, shape, quantization)
        )

    def like(self, tensor: Tensor, shape: Shape | None = None) -> Tensor:
        """A new tensor of this one's type and quantization."""
        return self.builder.tensor("step", tensor.dtype, tensor.shape if shape is None else shape, tensor.quantization)

    def reshaped(self, x: Tensor, *shape: int) -> Tensor:
        return x if x.shape == shape else self.step("RESHAPE", x, shape)

    def filled(self, like: Tensor | Value, value: float, *shape: int) -> Tensor:
        """A constant of this tensor's type and quantization, whose values are all one stored value."""
        tensor = self.tensor(like)
        return self.builder.constant(np.full(shape or (1,), value), tensor.dtype, tensor.quantization)

    def tensor(self, operand: Operand) -> Tensor:
        if isinstance(operand, Tensor):
            return operand
        if isinstance(operand, Value):
            return operand.tensor
        if isinstance(operand, bool | int | float):
            return self.builder.scalar(operand, _SCALARS.get(type(operand), NnapiType.INT32))
        return self.builder.constant(np.array(operand, np.int64), INT32)

    def note(self, operator: str, remark: str) -> None:
        self.notes[f'{operator} "{self.builder.subject}" {remark}'] = None
