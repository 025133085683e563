"""MLIR text to its syntax."""

from __future__ import annotations

import re
from collections.abc import Container, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import lark
from lark import Token, v_args

from nnspec.formats import grammars
from nnspec.formats.mlir.syntax import (
    Document,
    FunctionType,
    Parameter,
    Region,
    Statement,
    TensorType,
    Type,
    Typed,
    Word,
)
from nnspec.model import limits
from nnspec.model.errors import InvalidError, Location, UnsupportedError

_DEPTH = dict.fromkeys(("LBRACE", "LSQB", "LPAR", "LESSTHAN", "TENSOR", "_LOC"), 1)
_DEPTH |= dict.fromkeys(("RBRACE", "RSQB", "RPAR", "MORETHAN"), -1)
_NOUNS = {"OPERATION": "an operation", "VALUE": "a %value", "SYMBOL": "a @name", "NAME": "a name", "NUMBER": "a number"}
_MOST_EXPECTED = 4
_ESCAPE = re.compile(rb"\\([0-9a-fA-F]{2}|.)")
_ESCAPED = {b"n": b"\n", b"t": b"\t"}
_RETURNS = ("return", "func.return")

Attributes = dict[str, Any]


class _TextError(Exception):
    def __init__(self, problem: str, token: Token) -> None:
        self.problem, self.token = problem, token


def parse(text: str, path: Path) -> Document:
    parser, depth, deepest = _parser().parse_interactive(text), 0, limits.current().nesting
    token = Token("", "", 0, 1, 1)
    try:
        for token in parser.iter_parse():
            if token.type == "OPERATION" and not token.startswith("tosa.") and token not in _RETURNS:
                raise foreign(token, place(token, path))  # only its own dialect knows its syntax
            depth += _DEPTH.get(token.type, 0)
            if depth > deepest:
                raise limits.exceeded("nesting", "the depth of brackets", place(token, path))
        document: Document = parser.feed_eof(token)
    except _TextError as error:
        raise InvalidError(error.problem, place(error.token, path)) from None
    except lark.UnexpectedInput as error:
        if isinstance(error, lark.UnexpectedToken) and error.token.type == "$END":
            raise InvalidError("the text ends before the module does; is it cut short?", place(token, path)) from None
        rest = text[error.pos_in_stream or 0 :][:20].strip()
        expected = error.expected if isinstance(error, lark.UnexpectedToken) else getattr(error, "allowed", ())
        raise InvalidError(_unexpected(rest, expected), Location(path, error.line, error.column)) from None
    return document


def place(token: Token, path: Path) -> Location:
    return Location(path, token.line or 0, token.column or 0)


def foreign(name: str, location: Location) -> UnsupportedError:
    dialect = name.partition(".")[0] if "." in name else "func"
    problem = f"{name[:100]} is an operation of the {dialect[:100]} dialect; nnspec reads only TOSA's"
    return UnsupportedError(problem, location)


def _unexpected(rest: str, expected: Container[str]) -> str:
    if rest.startswith('"') and "STRING" in expected:
        return "this string does not end on its line"
    marks = {each.name: f'"{each.pattern.value}"' for each in _parser().terminals if each.pattern.type == "str"}
    nouns = [noun for name, noun in (_NOUNS | marks).items() if name in expected]
    hint = f", expected {' or '.join(nouns)}" if 0 < len(nouns) <= _MOST_EXPECTED else ""
    return f"unexpected {next(iter(rest.split()), rest)!r}{hint}"


@cache
def _parser() -> lark.Lark:
    return grammars.parser("mlir", transformer=_Syntax())


def unquoted(text: str) -> str:
    """The text that a string, a symbol or a bare name stands for."""
    text = text.removeprefix("@")
    if not text.startswith('"'):
        return text
    if "\\" not in text:
        return text[1:-1]

    def unescaped(match: re.Match[bytes]) -> bytes:
        return bytes.fromhex(match[1].decode()) if len(match[1]) == 2 else _ESCAPED.get(match[1], match[1])

    return _ESCAPE.sub(unescaped, text[1:-1].encode()).decode(errors="backslashreplace")


def _merged(entries: Sequence[tuple[Token, Any]]) -> Attributes:
    attributes = {}
    for key, value in entries:
        if (name := unquoted(key)) in attributes:
            raise _TextError(f'the attribute "{name[:100]}" is given twice', key)
        attributes[name] = value
    return attributes


def _bound(region: Region, bindings: Sequence[tuple[Token, Token]]) -> Region:
    """A region without a label takes its parameters' names from the bindings, `(%inner = %outer)`."""
    return region if region.parameters else region._replace(parameters=[Parameter(name, None) for name, _ in bindings])


@v_args(inline=True)
class _Syntax(lark.Transformer[Token, Any]):
    def start(self, *parts: Any) -> Document:
        statements, aliases, resources = [], dict[str, Any](), {}
        for part in parts:
            if isinstance(part, Statement):
                statements.append(part)
            elif isinstance(part, dict):
                resources.update(part)
            else:
                name, value = part
                aliases[name] = aliases.get(value.name, value) if isinstance(value, Word) else value
        return Document(statements, aliases, resources)

    def group(self, *entries: tuple[Token, Any]) -> dict[str, str]:
        """The resources in a group, at any depth."""
        found: dict[str, str] = {}
        for name, value in entries:
            found |= value if isinstance(value, dict) else {unquoted(name): unquoted(value)}
        return found

    resources = group

    def _several(self, *parts: Any) -> tuple[Any, ...]:
        return parts

    alias = resource = binding = bindings = results = regions = operations = values = operands = _several
    clauses = parameters = returned = types = unnamed = _several

    def result(self, name: Token, count: Token | None) -> tuple[str, int]:
        if count and not (count.isdigit() and len(count) < 10):
            raise _TextError("expected the number of results", count)
        return name, int(count or 1)

    def operation(self, results: Sequence[tuple[str, int]] | None, form: Statement) -> Statement:
        return form._replace(results=results) if results else form

    def generic(
        self,
        name: Token,
        operands: Sequence[Token],
        properties: Attributes | None,
        regions: Sequence[Region] | None,
        attributes: Attributes | None,
        types: FunctionType,
    ) -> Statement:
        return Statement(unquoted(name), name, operands, (attributes or {}) | (properties or {}), regions or (), *types)

    def custom(
        self,
        name: Token,
        operands: Sequence[Token] | None,
        value: Any,
        clauses: Sequence[tuple[Token, Any]],
        dictionary: Attributes | None,
        types: FunctionType | Sequence[Type] | None,
    ) -> Statement:
        values = [token for token in operands or () if token.type == "VALUE"]
        attributes = (dictionary or {}) | _merged(clauses)
        if operands and operands[0].type == "SYMBOL":
            attributes["name"] = unquoted(operands[0])
        if value is not None:
            attributes["initial_value"] = value
        if not isinstance(types, FunctionType):  # a plain list is of the operands, or else of the results
            types = FunctionType(types or (), ()) if values else FunctionType((), types or ())
        return Statement("func.return" if name in _RETURNS else name.value, name, values, attributes, (), *types)

    def constant(self, name: Token, attributes: Attributes | None, value: Word, type_: Type | None) -> Statement:
        type_ = type_ or Word("i1")
        return Statement(name.value, name, (), (attributes or {}) | {"value": Typed(value, type_)}, (), (), [type_])

    def conversion(self, name: Token, x: Token, attributes: Attributes | None, old: Type, new: Type) -> Statement:
        return Statement(name.value, name, [x], attributes or {}, (), [old], [new])

    def clause(self, name: Token, value: Any) -> tuple[Token, Any]:
        return name, value

    def module(self, start: Token, name: Token | None, attributes: Attributes | None, body: Region) -> Statement:
        return Statement("builtin.module", start, (), attributes or {}, [body])

    def function(
        self,
        start: Token,
        visibility: Token | None,
        name: Token,
        parameters: Sequence[tuple[Any, Attributes | None]],
        returned: Sequence[tuple[Type, Attributes | None]] | None,
        attributes: Attributes | None,
        body: Region | None,
    ) -> Statement:
        properties = {
            "sym_name": unquoted(name),
            "sym_visibility": str(visibility or "public"),
            "function_type": FunctionType((), [type_ for type_, _ in returned or ()]),
            "arg_attrs": [own or {} for _, own in parameters],
            "res_attrs": [own or {} for _, own in returned or ()],
        }
        named = [parameter for parameter, _ in parameters if isinstance(parameter, Parameter)]
        regions = [Region(named or body.parameters, body.statements)] if body else []
        return Statement("func.func", start, (), (attributes or {}) | properties, regions)

    def branch(
        self,
        start: Token,
        condition: Token,
        bindings: Sequence[tuple[Token, Token]] | None,
        types: Sequence[Type] | None,
        result_types: Sequence[Type] | None,
        then_region: Region,
        else_region: Region | None,
        attributes: Attributes | None,
    ) -> Statement:
        operands = [condition, *(outer for _, outer in bindings or ())]
        regions = [_bound(region, bindings or ()) for region in (then_region, else_region or Region((), ()))]
        return Statement(start.value, start, operands, attributes or {}, regions, types, result_types or ())

    def loop(
        self,
        start: Token,
        bindings: Sequence[tuple[Token, Token]] | None,
        types: FunctionType,
        condition: Region,
        body: Region,
        attributes: Attributes | None,
    ) -> Statement:
        operands = [outer for _, outer in bindings or ()]
        regions = [_bound(condition, bindings or ()), body]
        return Statement(start.value, start, operands, attributes or {}, regions, *types)

    def region(self, parameters: Sequence[Parameter] | None, statements: Sequence[Statement]) -> Region:
        return Region(parameters or (), statements)

    def label(self, *parameters: tuple[Parameter, Attributes | None]) -> list[Parameter]:
        return [parameter for parameter, _ in parameters]

    def parameter(self, name: Token, type_: Type, attributes: Attributes | None) -> tuple[Parameter, Attributes | None]:
        return Parameter(name, type_), attributes

    def bare(self, type_: Type) -> tuple[Type, None]:
        return type_, None

    def tensor(self, opening: Token, element: Type, encoding: Any = None) -> TensorType:
        return TensorType("".join(opening.partition("<")[2].split()), element)

    def function_type(self, inputs: Sequence[Type], results: Sequence[Type]) -> FunctionType:
        return FunctionType(inputs, results)

    def typed(self, value: Word | str, type_: Type) -> Typed:
        return Typed(value, type_)

    def array(self, *attributes: Any) -> list[Any]:
        return list(attributes)

    def symbol(self, *path: Token) -> str:
        return unquoted(path[-1])

    def distinct(self, name: Token, number: Token, body: str) -> Word:
        return Word(name.value, body)

    def location(self) -> Word:
        return Word("loc")

    def dictionary(self, *entries: tuple[Token, Any]) -> Attributes:
        return _merged(entries)

    def entry(self, key: Token, value: Any) -> tuple[Token, Any]:
        return key, Word("unit") if value is None else value

    def number(self, token: Token) -> Word:
        return Word(token.value)

    def string(self, token: Token) -> str:
        return unquoted(token)

    def word(self, name: Token, body: str | None) -> Word:
        return Word(name.value, body)

    def angled(self, *parts: str) -> str:
        is_flat = parts and getattr(parts[0], "type", "") == "FLAT_ANGLED"
        return (parts[0][1:-1] if is_flat else "".join(parts)).strip()

    def nested(self, *parts: str) -> str:
        return f"<{''.join(parts)}>"
