"""What MLIR text says, before any of it has a meaning. Every form of an operation becomes the generic one.

An attribute is a `Word`, a `Typed`, a type, a `str`, or a `list` or `dict` of attributes.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from lark import Token


class Word(NamedTuple):
    """A number, name or alias, and what stands in angle brackets after it: `12`, `i32`, `dense<[1, 2]>`."""

    name: str
    body: str | None = None

    def __str__(self) -> str:
        return (self.name if self.body is None else f"{self.name}<{self.body[:100]}>")[:100]


class TensorType(NamedTuple):
    sizes: str
    """The sizes as written, such as `?x4x`."""
    element: Any

    def __str__(self) -> str:
        return f"tensor<{self.sizes[:100]}{self.element}>"


Type: TypeAlias = Word | TensorType


class FunctionType(NamedTuple):
    inputs: Sequence[Type]
    results: Sequence[Type]


class Typed(NamedTuple):
    value: Word | str
    type: Type


class Parameter(NamedTuple):
    name: Token
    type: Type | None
    """The type, or None where it is that of the operand which is passed for the parameter."""


class Region(NamedTuple):
    parameters: Sequence[Parameter]
    statements: Sequence[Statement]


class Statement(NamedTuple):
    """One operation in the text."""

    name: str
    start: Token
    operands: Sequence[Token] = ()
    attributes: Mapping[str, Any] = {}
    regions: Sequence[Region] = ()
    operand_types: Sequence[Type] | None = None
    """The operands' types, or None where the form leaves them out."""
    result_types: Sequence[Type] = ()
    results: Sequence[tuple[str, int]] = ()
    """Each name, and how many results it stands for."""


class Document(NamedTuple):
    statements: Sequence[Statement]
    aliases: Mapping[str, Any]
    resources: Mapping[str, str]
    """The hexadecimal text of each `dense_resource`."""
