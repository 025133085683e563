"""What the interpreter needs of an operator's declaration, and where it finds one."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from enum import Flag, auto
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple, Protocol

from nnspec.model.arithmetic import Arithmetic
from nnspec.model.dtypes import Array, Shape
from nnspec.model.errors import UnsupportedError, suggestion
from nnspec.model.graph import Graph, Operation, OperatorSet, Tensor, Value


class Runtime(Protocol):
    """What an operator may ask of the run that it is part of."""

    seed: int
    arithmetic: Arithmetic
    variables: dict[str, Array]

    def call(self, graph: Graph, inputs: Sequence[Array]) -> list[Array]:
        """Run a subgraph."""

    def count_iteration(self) -> None:
        """A loop calls this before each pass; it raises past the limit."""


class Trait(Flag):
    """What is true of an operator whatever its operands."""

    NONE = 0
    ELEMENTWISE = auto()
    """Each value of the result comes from the operands' values at its own position, after broadcasting."""
    ACCUMULATES = auto()
    """Each value of the result is a sum over many of the operands' values."""
    MOVES = auto()
    """The result holds the operands' own values, only picked, padded, repeated or laid out anew."""
    FINISHES = auto()
    """The operator scales or clamps the result of the operation before it, and the two make one layer."""
    MEASURES = auto()
    """The result depends on the operands' shapes alone."""
    RANKS = auto()
    """A result says where the greatest or least values are, and the specification leaves ties open."""
    REPEATABLE = auto()
    """In LiteRT's arithmetic, its floats are LiteRT's to the last bit."""
    NEEDS_MODERATE_FLOATS = auto()
    """What LiteRT makes of NaN, or of a float whose square overflows, depends on the order of its steps."""
    UNSCALED = auto()
    """LiteRT also runs it on 8-bit and 16-bit integers that have no scale."""
    STEPWISE = auto()
    """The operator is elementwise, but devices compute it through other functions, each of which rounds."""


class Span(NamedTuple):
    """A range of values, both ends included."""

    low: float
    high: float
    distinct: bool = False
    """No value occurs twice along the last axis."""


class Argument(NamedTuple):
    """An operand or attribute of an operation, with what it is to the operator."""

    role: str
    """A part of a group has the group's name before its own: `stride.width`."""
    tensor: Tensor | None = None
    setting: Any = None
    """Its value, if it is known and steers the operation: a number, a flag, a name, a list or a subgraph."""


class Operator(Protocol):
    """One declaration. Its errors need no place and no operator name: the interpreter adds both."""

    @property
    def name(self) -> str: ...

    @property
    def traits(self) -> Trait: ...

    @property
    def since(self) -> str:
        """The version that introduced the operator."""

    @property
    def link(self) -> str:
        """Where its specification is."""

    def check(self, operation: Operation) -> None:
        """Check the rules that need no data. Called once for each operation, also in a branch that never runs."""

    def check_key(self, operation: Operation) -> Hashable:
        """A key that two operations share only if `check` decides both alike, or None."""

    def roles(self, operation: Operation) -> list[str]:
        """What each input is to the operator, such as "stride width"."""

    def arguments(self, operation: Operation) -> list[Argument]:
        """The inputs in their order, and then the attributes."""

    def bind(self, operation: Operation, inputs: Sequence[Value]) -> dict[str, Any]:
        """The operands and attributes by their declared names, as the evaluation receives them."""

    def result_shapes(self, operation: Operation, inputs: Sequence[Value]) -> Sequence[Shape | None]:
        """The results' shapes for inputs that may be placeholders. None where a shape depends on unknown data."""

    def terms(self, operation: Operation, inputs: Sequence[Value]) -> int:
        """How many products or cells lie behind one value of the first result."""

    def domains(self, operation: Operation) -> dict[int, Span]:
        """By position, some values that an input may have, where it may not have all."""

    def apply(self, operation: Operation, inputs: Sequence[Value], runtime: Runtime) -> Any:
        """What the declared function returns: arrays in any type that holds them, or an `Accumulation`."""

    def evaluate(self, operation: Operation, inputs: Sequence[Value], runtime: Runtime) -> Sequence[Array]:
        """An array in its storage type for each output. An omitted input arrives with no elements."""


@cache
def operators(operator_set: OperatorSet) -> Mapping[str, Operator]:
    """Every operator of a set, by name. A set's modules load when it is first needed."""
    declared: Mapping[str, Operator] = import_module(f"nnspec.operators.{operator_set.lower()}").OPERATORS
    return declared


def find(operator_set: OperatorSet, name: str) -> Operator:
    known = operators(operator_set)
    if name not in known:
        standard = [each for each in known if getattr(known[each], "is_standard", True)]
        raise UnsupportedError(f"not a standard {operator_set} operation{suggestion(name, standard)}")
    return known[name]
