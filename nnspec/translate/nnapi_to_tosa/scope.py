"""Lowering one NNAPI graph while it runs, and the registry of lowerings."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias, TypeVar

import numpy as np

from nnspec.graph.builder import GraphBuilder
from nnspec.kernels.fixed_point import Multiplier
from nnspec.model.arithmetic import Arithmetic
from nnspec.model.dtypes import Array, DType, Shape, TosaType
from nnspec.model.errors import Error, UnsupportedError, located
from nnspec.model.graph import Graph, Operation, Tensor, TosaTensor, Value
from nnspec.operators.nnapi import OPERATORS
from nnspec.operators.nnapi.elementwise import table_operand
from nnspec.operators.registry import Trait
from nnspec.runtime.interpreter import Interpreter
from nnspec.translate.auditing import refused_as
from nnspec.translate.nnapi_to_tosa import integers
from nnspec.translate.nnapi_to_tosa.expressions import Node, require_rank

Function = TypeVar("Function", bound=Callable[..., Any])

_DATA_DEPENDENT = "the number of its results depends on the data, and TOSA's shapes are fixed"
INEXPRESSIBLE = {
    "ATAN2": "TOSA has no arctangent",
    "BASIC_LSTM": "nnspec does not translate LiteRT's deprecated basic kernel",
    "BOX_WITH_NMS_LIMIT": _DATA_DEPENDENT,
    "GENERATE_PROPOSALS": _DATA_DEPENDENT,
    "LSH_PROJECTION": "it hashes the bits of floats with 64-bit FarmHash, and TOSA can do neither",
    "RANDOM_MULTINOMIAL": "it samples at random, and TOSA has no random numbers",
}


@dataclass(frozen=True)
class Lowering:
    function: Callable[..., Node | Sequence[Node]]
    parameters: frozenset[str]
    only_moves: bool


LOWERINGS: dict[str, Lowering] = {}

Origins: TypeAlias = frozenset[Tensor] | None
"""The inputs of the test that would have to be bound to make a tensor constant; None if it depends on real data."""


def lowers(*names: str, only_moves: bool = False) -> Callable[[Function], Function]:
    """Register a lowering. It gets the scope, and by name whichever it asks for of the operator's own arguments,
    `name` (the operator) and `shape` (of the first result). Operands that are no settings come as placeholders.

    One that `only_moves` the values of `x` gets their node in place of the scope, and they may be unsigned.
    """

    def register(function: Function) -> Function:
        for name in names:
            if name in LOWERINGS:
                raise ValueError(f"{name} is lowered twice")
            LOWERINGS[name] = Lowering(function, frozenset(inspect.signature(function).parameters), only_moves)
        return function

    return register


@dataclass(frozen=True)
class Choices:
    """What holds for all the graphs of one translation."""

    double_round: bool
    arithmetic: Arithmetic
    notes: dict[str, None] = field(default_factory=dict)


class Scope:
    """One run of an NNAPI graph, and the TOSA operations that it is becoming."""

    def __init__(self, source: Graph, builder: GraphBuilder, choices: Choices, bound: set[Tensor]) -> None:
        self.source, self.builder, self.choices = source, builder, choices
        self.double_round = choices.double_round
        self.arithmetic = choices.arithmetic
        """The arithmetic of the operation that is being lowered."""
        self.bound = bound
        """The test's inputs whose values are built into the graph."""
        self.nodes: dict[Tensor, Node] = {}
        self.origins: dict[Tensor, Origins] = {}
        self.operands: Sequence[Value] = ()
        """The values of the operands of the operation that is being lowered."""
        self._values: dict[Tensor, Value] = {}
        self._used: set[Tensor] = set()

    def __getitem__(self, value: Value) -> Node:
        """The node that holds an operand."""
        self._used.add(value.tensor)
        if value.tensor in self.nodes:
            return self.nodes[value.tensor]
        data, dtype = integers.inside(self.sample(value).data, value.dtype), integers.tosa_type(value.dtype)
        name = "" if value.tensor.nnapi.is_added else value.name
        return Node(self.builder, self.builder.constant(data, dtype, name=name))

    def constant(self, value: Value) -> Array:
        """An operand's data. Asking binds the inputs that it comes from."""
        self.bind(value.tensor)
        return self.sample(value).data

    def is_constant(self, value: Value) -> bool:
        """Whether an operand's data can be had without binding an input."""
        return self.origins_of(value.tensor) == frozenset()

    def sample(self, value: Value) -> Value:
        """An operand as it is in this run, to run a subgraph on. The graph must not depend on its data."""
        return value if value.is_known else self._values[value.tensor]

    def results_for_every(self, x: Value) -> Array:
        """What the operation gives for each value that its one quantized operand can have."""
        operation = self.builder.origin
        assert operation
        unsized = replace(operation, outputs=(replace(operation.outputs[0], shape=()),))
        operands = [
            table_operand(operation.operator, x.tensor, self.arithmetic) if each is x else each
            for each in self.operands
        ]
        return OPERATORS[operation.operator].evaluate(unsized, operands, Interpreter(arithmetic=self.arithmetic))[0]

    def note(self, remark: str) -> None:
        operation = self.builder.origin
        assert operation
        self.choices.notes[f'{operation.operator} "{self.builder.subject}" {remark}'] = None

    def real(self, value: Value) -> Node:
        """An operand's real numbers in float32, which is how NNAPI computes with float16 too."""
        if value.dtype.is_float:
            return self[value].cast(TosaType.FP32)
        node = self[value].cast(TosaType.INT32) & 0xFFFF if value.dtype.storage == np.uint16 else self[value]
        return (node.cast(TosaType.FP32) - integers.zero_point(value)) * value.scale

    def centred(self, value: Value) -> Node:
        return integers.widened(self[value], less=integers.zero_point(value))

    def rescale(self, x: Node, multiplier: Multiplier, dtype: DType, input_zp: int = 0, output_zp: int = 0) -> Node:
        return integers.rescale(x, multiplier, dtype, input_zp, output_zp, self.double_round)

    def observe(self, graph: Graph, operation: Operation, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        """The interpreter's observer."""
        if graph is self.source:
            self.builder.location, self.builder.subject = operation.location, operation.outputs[0].name
            self.builder.origin = operation
            try:
                self._lower(operation, inputs, outputs)
            except Error:
                with located(operation.location, operation.operator), refused_as("TOSA cannot hold its operands"):
                    raise

    def enter(self, name: str, tensor: Tensor, shape: Shape, unsigned: bool = False) -> Tensor:
        """Make `tensor` an input of the TOSA graph."""
        require_rank(len(shape))
        edge = Tensor(
            name, integers.tosa_type(tensor.dtype), shape, location=tensor.location, tosa=TosaTensor(unsigned)
        )
        self.nodes[tensor], self.origins[tensor] = Node(self.builder, edge), None
        return edge

    def origins_of(self, tensor: Tensor) -> Origins:
        return self.origins.get(tensor, frozenset())

    def bind(self, tensor: Tensor) -> None:
        """The lowering goes by this tensor's value in the run, so that must be its value in every run."""
        origins = self.origins_of(tensor)
        if origins is None:
            raise UnsupportedError(f'"{tensor.name}" depends on the data, but TOSA needs it as a constant')
        self.bound |= origins

    def _lower(self, operation: Operation, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        name = operation.operator
        if name in INEXPRESSIBLE:
            raise UnsupportedError(INEXPRESSIBLE[name])
        present = [value for value in inputs if not (value.tensor.nnapi.omitted or value.tensor.nnapi.subgraph)]
        if 0 in [value.data.size for value in (*present, *outputs)]:
            raise UnsupportedError("it has a zero-sized tensor, and TOSA has none")
        declaration, self._used = OPERATORS[name], set()
        if operation.litert and not operation.subgraphs and all(map(self.is_constant, present)):
            for value in outputs:  # what is worked out from sizes
                data, dtype = integers.inside(value.data, value.dtype), integers.tosa_type(value.dtype)
                self.nodes[value.tensor] = Node(self.builder, self.builder.constant(data, dtype, name=value.name))
            return
        self.arithmetic = declaration.arithmetic_of(operation, self.choices.arithmetic)
        self._values = {value.tensor: value for value in inputs}
        self.operands = [
            value if slot.is_setting else Value.placeholder(value.tensor, value.shape)
            for (_, slot), value in zip(declaration.signature(operation).slots, inputs, strict=True)
        ]
        offered = declaration.bind(operation, self.operands)
        offered |= {"name": name, "shape": outputs[0].shape, "out": outputs[0].tensor}
        results = self._call(LOWERINGS[name], offered)
        for value in present:
            if value.tensor not in self._used:
                self.bind(value.tensor)
        origins = [] if Trait.MEASURES in declaration.traits else [self.origins_of(value.tensor) for value in present]
        for value, node in zip(outputs, results, strict=False):
            self.origins[value.tensor] = None if None in origins else frozenset().union(*filter(None, origins))
            self.nodes[value.tensor] = node.cast(integers.tosa_type(value.dtype)).reshape(*value.shape)

    def _call(self, lowering: Lowering, offered: dict[str, Any]) -> Sequence[Node]:
        first: Scope | Node = self
        unsigned = None
        if lowering.only_moves:
            node = self[offered.pop("x")]
            unsigned = integers.unsigned_source(node)
            first = unsigned or node
        made = lowering.function(first, **{name: offered[name] for name in lowering.parameters & offered.keys()})
        nodes = [made] if isinstance(made, Node) else made
        return [integers.from_unsigned(node) for node in nodes] if unsigned else nodes
