"""How a TOSA operator is declared, and the checks that follow from the declaration alone.

An operand is written much as the specification's tables have it:

    weight: W[OC,KH,KW,IC]    its type is the table's column W; a size that two operands name must be equal
    input: T[*shape]          any rank, but the same shape as the others that say `*shape`
    shift: const INT8[1]      a fixed type; a constant, unless the dynamic extension is used
    input1: list T            any number of tensors

An attribute is its name, with a length where it is a vector, and a column where it is a type: `pad[4] acc_type:A`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nnspec.kernels.floats import rounded
from nnspec.model.dtypes import Array, DType, TosaType
from nnspec.model.errors import InvalidError, require
from nnspec.model.graph import Operation, Tensor, Value
from nnspec.operators.registry import Runtime
from nnspec.operators.tosa.profiles import BEFORE_1_0, Needs, TypeTable

Function = TypeVar("Function", bound=Callable[..., Any])

_OPERAND = re.compile(r"(\w+): (const )?(list )?(\w+)(?:\[(.*?)\])?")
_ATTRIBUTE = re.compile(r"(\w+)(?:\[(\d)\])?(?::(\w+))?")
_ANY_TYPE = "any"


class Operand(NamedTuple):
    name: str
    constant: bool
    is_list: bool
    type: str
    sizes: tuple[str, ...]


class Attribute(NamedTuple):
    name: str
    length: int
    column: str


@dataclass(frozen=True)
class Declaration:
    name: str
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
    attributes: tuple[Attribute, ...]
    table: TypeTable
    compute: Callable[..., Any]
    """Takes any of the declared names, and `runtime`. A float result may be of a wider type than its tensor."""
    verify: Callable[..., None] | None
    """The rules that a declaration cannot say. Takes the same names, but only `const` operands have data."""
    _known_needs: dict[tuple[DType, ...], Needs] = field(default_factory=dict)

    @property
    def types(self) -> tuple[DType, ...]:
        """The element types of the main operand."""
        return tuple(dict.fromkeys(row[0] for row, needs in self.table.rows.items() if row and needs != BEFORE_1_0))

    def check(self, operation: Operation) -> None:
        self.check_operands(operation)
        self.needs(operation)
        _check_shapes(self._operands(operation))
        if self.verify and not self.is_dynamic(operation):
            pairs = _pairs(self.inputs, operation.inputs)
            known = [tensor.constant if operand.constant else tensor for operand, tensor in pairs]
            call(self.verify, self.bind(operation, known))

    def check_operands(self, operation: Operation) -> None:
        """The counts of inputs, outputs and attribute values."""
        _check_count("input", self.inputs, operation.inputs)
        _check_count("output", self.outputs, operation.outputs)
        for name, length, _ in self.attributes:
            require(name in operation.attributes, f"the attribute {name} is missing")
            if length and len(values := operation.attributes[name]) != length:
                raise InvalidError(f"{name} has {len(values)} values, expected {length}")

    def roles(self, operation: Operation) -> list[str]:
        self.check_operands(operation)
        names = [operand.name for operand in self.inputs]
        return (names + names[-1:] * len(operation.inputs))[: len(operation.inputs)]  # the last may be a list

    def bind(self, operation: Operation, inputs: Sequence[Any]) -> dict[str, Any]:
        """A shape operand becomes a tuple of integers, and an output is its `Tensor`."""
        bound = dict(operation.attributes)
        for operands, values in ((self.inputs, inputs), (self.outputs, operation.outputs)):
            for position, operand in enumerate(operands):
                value: Any = values[position:] if operand.is_list else values[position]
                bound[operand.name] = tuple(value.data.tolist()) if operand.type == "SHAPE" else value
        return bound

    def evaluate(self, operation: Operation, inputs: Sequence[Value], runtime: Runtime) -> list[Array]:
        arguments = self.bind(operation, inputs)
        if self.verify and self.is_dynamic(operation):
            call(self.verify, arguments)
        results = call(self.compute, {**arguments, "runtime": runtime})
        results = results if isinstance(results, list) else [results]
        return [_stored(result, tensor.dtype) for result, tensor in zip(results, operation.outputs, strict=True)]

    def is_dynamic(self, operation: Operation) -> bool:
        """Whether an operand that should be a constant is only known when the graph runs."""
        return any(
            operand.constant and tensor.data is None
            for operand, tensor in zip(self.inputs, operation.inputs, strict=False)
        )

    def needs(self, operation: Operation) -> Needs:
        """What the operation's row of the type table belongs to."""
        types = [operation.attributes[name] for name, _, column in self.attributes if column]
        key = (*(tensor.dtype for tensor in (*operation.inputs, *operation.outputs)), *types)
        needs = self._known_needs.get(key) or self._look_up(operation)
        if needs != BEFORE_1_0:
            self._known_needs[key] = needs
        return needs

    def _look_up(self, operation: Operation) -> Needs:
        rows = [row for row, needs in self.table.rows.items() if operation.upgrade or needs != BEFORE_1_0]
        typed = [
            (f'{operand.name} "{tensor.name}"', operand.type, tensor.dtype)
            for operand, tensor in self._operands(operation)
            if operand.type != _ANY_TYPE
        ]
        typed += [(name, column, operation.attributes[name]) for name, _, column in self.attributes if column]
        for subject, column, dtype in typed:
            if column in self.table.columns:
                at = self.table.columns.index(column)
                allowed = list(dict.fromkeys(row[at] for row in rows))
                rows = [row for row in rows if row[at] is dtype]
            else:
                allowed = [TosaType[column]]
            if dtype not in allowed:
                raise InvalidError(f"{subject} is {dtype or 'not set'}, expected {' or '.join(map(str, allowed))}")
        return self.table.rows[rows[0]]

    def _operands(self, operation: Operation) -> list[tuple[Operand, Tensor]]:
        return [*_pairs(self.inputs, operation.inputs), *_pairs(self.outputs, operation.outputs)]


OPERATORS: dict[str, Declaration] = {}


def operator(
    name: str,
    inputs: str,
    outputs: str,
    types: TypeTable,
    attributes: str = "",
    verify: Callable[..., None] | None = None,
) -> Callable[[Function], Function]:
    """Declare the operator that the decorated function computes."""

    def declare(compute: Function) -> Function:
        if name in OPERATORS:
            raise ValueError(f"{name} is declared twice")
        fields = (Attribute(label, int(size or 0), column) for label, size, column in _ATTRIBUTE.findall(attributes))
        OPERATORS[name] = Declaration(name, _parse(inputs), _parse(outputs), tuple(fields), types, compute, verify)
        return compute

    return declare


def call(function: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
    """Give a function the arguments that it names."""
    return function(**{name: arguments[name] for name in _parameters(function)})


@cache
def _parameters(function: Callable[..., Any]) -> tuple[str, ...]:
    code = function.__code__
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


def _parse(operands: str) -> tuple[Operand, ...]:
    return tuple(
        Operand(name, bool(constant), bool(is_list), column, tuple(sizes.split(",")) if sizes else ())
        for name, constant, is_list, column, sizes in _OPERAND.findall(operands)
    )


def _pairs(operands: Sequence[Operand], tensors: Sequence[Tensor]) -> Iterator[tuple[Operand, Tensor]]:
    """A list is last, and takes the tensors that are left."""
    return ((operands[min(position, len(operands) - 1)], tensor) for position, tensor in enumerate(tensors))


def _check_count(kind: str, operands: Sequence[Operand], tensors: Sequence[Tensor]) -> None:
    single = [operand.name for operand in operands if not operand.is_list]
    if len(tensors) < len(single) or len(tensors) > len(single) == len(operands):
        least = "" if len(single) == len(operands) else "at least "
        found = f"{len(tensors)} {kind}{'' if len(tensors) == 1 else 's'}"
        raise InvalidError(f"has {found}, expected {least}{len(single)}: {', '.join(single)}")


def _check_shapes(operands: Sequence[tuple[Operand, Tensor]]) -> None:
    named: dict[str, tuple[Any, Operand, Tensor]] = {}
    for operand, tensor in operands:
        shape, symbols = tensor.shape, operand.sizes
        if shape and min(shape) < 1 and tensor.dtype is not TosaType.SHAPE:
            raise InvalidError(f"{_described(operand, tensor)}, but every size must be at least 1")
        sizes: Sequence[Any] = [shape] if symbols == ("*shape",) else shape
        if symbols and len(sizes) != len(symbols):
            raise InvalidError(f"{_described(operand, tensor)}, expected rank {len(symbols)}: [{', '.join(symbols)}]")
        for symbol, size in zip(symbols, sizes, strict=False):
            if symbol.isdigit() and size != int(symbol):
                raise InvalidError(f"{_described(operand, tensor)}, expected [{', '.join(symbols)}]")
            first, *owner = named.setdefault(symbol, (size, operand, tensor))
            if size != first:
                rule = "they must be equal" if symbol == "*shape" else f"{symbol} must be the same in both"
                raise InvalidError(f"{_described(operand, tensor)}, but {_described(*owner)}; {rule}")


def _described(operand: Any, tensor: Any) -> str:
    return f'{operand.name} "{tensor.name}" has shape {list(tensor.shape)}'


def _stored(result: Array, dtype: DType) -> Array:
    return rounded(np.asarray(result), dtype.storage) if dtype.is_float else np.asarray(result, dtype.storage)
