"""An operator's operands and attributes, and the checks that follow from them alone.

An operand is written much as the specification's tables have it:

    weight: W[OC,KH,KW,IC]    its type is the table's column W; a size that two operands name must be equal
    input: T[*shape]          any rank, but the same shape as the others that say `*shape`
    shift: const INT8[1]      a fixed type; a constant, unless the dynamic extension is used
    input_zp: zero T[1]       a zero point, which is such a constant too
    input1: list T            any number of tensors

An attribute is its name, with a length where it is a vector, and a column where it is a type: `pad[4] acc_type:A`.
A flag that may be left out ends in `?`.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

from nnspec.model.dtypes import Shape, TosaType
from nnspec.model.errors import InvalidError
from nnspec.model.graph import Tensor, Value

T = TypeVar("T")

ANY_TYPE = "any"
WHOLE_SHAPE = ("*shape",)
_OPERAND = re.compile(r"(\w+): (const |zero )?(list )?(\w+)(?:\[(\*shape|\w+(?:,\w+)*)\])?")
_ATTRIBUTE = re.compile(r"(\w+)(?:\[(\d)\])?(?::(\w+))?(\?)?")

Sizes: TypeAlias = dict[str, Any]
"""The size that each symbol stands for, or for `*shape` the shape."""


class Operand(NamedTuple):
    name: str
    constant: bool
    is_list: bool
    type: str
    sizes: tuple[str, ...]
    is_zero_point: bool = False

    def shape(self, sizes: Sizes) -> Shape:
        if self.sizes == WHOLE_SHAPE:
            return tuple(sizes["*shape"])
        return tuple([int(symbol) if symbol.isdigit() else sizes[symbol] for symbol in self.sizes])


class Attribute(NamedTuple):
    name: str
    length: int
    column: str
    optional: bool


def operands(listing: str, columns: Collection[str]) -> tuple[Operand, ...]:
    parsed = tuple(
        Operand(name, bool(kind), bool(is_list), column, tuple(sizes.split(",")) if sizes else (), kind == "zero ")
        for name, kind, is_list, column, sizes in _parts(_OPERAND, listing.split(", ") if listing else ())
    )
    for operand in parsed:
        if operand.type not in (*columns, *TosaType.__members__, ANY_TYPE):
            raise ValueError(f"the type of {operand.name}, {operand.type}, is neither a column nor a type")
    return parsed


def attributes(listing: str, columns: Collection[str]) -> tuple[Attribute, ...]:
    parsed = tuple(
        Attribute(name, int(length or 0), column, bool(optional))
        for name, length, column, optional in _parts(_ATTRIBUTE, listing.split())
    )
    for attribute in parsed:
        if attribute.column and attribute.column not in columns:
            raise ValueError(f"the type of {attribute.name}, {attribute.column}, is not a column")
    return parsed


def _parts(pattern: re.Pattern[str], entries: Iterable[str]) -> Iterable[tuple[str, ...]]:
    for entry in entries:
        if not (match := pattern.fullmatch(entry)):
            raise ValueError(f"cannot read {entry!r} in a signature")
        yield match.groups("")


def paired(declared: Sequence[Operand], given: Sequence[T]) -> list[tuple[Operand, T]]:
    """Each tensor with its operand. A list is last, and takes the tensors that are left."""
    if len(given) > len(declared):
        declared = [*declared, *[declared[-1]] * (len(given) - len(declared))]
    return list(zip(declared, given, strict=False))


def check_count(kind: str, declared: Sequence[Operand], tensors: Sequence[object]) -> None:
    single = [operand.name for operand in declared if not operand.is_list]
    if len(tensors) < len(single) or len(tensors) > len(single) == len(declared):
        least = "" if len(single) == len(declared) else "at least "
        found = f"{len(tensors)} {kind}{'' if len(tensors) == 1 else 's'}"
        raise InvalidError(f"has {found}, expected {least}{len(single)}: {', '.join(single)}")


def matched_sizes(pairs: Sequence[tuple[Operand, Tensor | Value]]) -> Sizes:
    """What the symbols stand for. The tensors' shapes must fit their operands, and one another."""
    named: Sizes = {}
    for operand, tensor in pairs:
        shape, symbols = tensor.shape, operand.sizes
        if shape and min(shape) < 1 and tensor.dtype is not TosaType.SHAPE:
            raise InvalidError(f"{_described(operand, tensor)}, but every size must be at least 1")
        if not symbols:
            continue
        sizes: Sequence[Any] = [shape] if symbols == WHOLE_SHAPE else shape
        if len(sizes) != len(symbols):
            raise InvalidError(f"{_described(operand, tensor)}, expected rank {len(symbols)}: [{', '.join(symbols)}]")
        for symbol, size in zip(symbols, sizes, strict=True):
            if symbol.isdigit() and size != int(symbol):
                raise InvalidError(f"{_described(operand, tensor)}, expected [{', '.join(symbols)}]")
            if named.setdefault(symbol, size) != size:
                first = next(pair for pair in pairs if symbol in pair[0].sizes)
                rule = "they must be equal" if symbol == "*shape" else f"{symbol} must be the same in both"
                raise InvalidError(f"{_described(operand, tensor)}, but {_described(*first)}; {rule}")
    return named


def _described(operand: Operand, tensor: Tensor | Value) -> str:
    return f'{operand.name} "{tensor.name}" has shape {list(tensor.shape)}'
