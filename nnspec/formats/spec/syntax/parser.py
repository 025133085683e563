"""Parses a spec by the tables of `grammar/spec.lark`, and words its syntax errors."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

from nnspec.formats.spec.syntax import tables
from nnspec.formats.spec.syntax.lexer import Lexer
from nnspec.formats.spec.syntax.tree import Construct, Script, Token
from nnspec.model.errors import InvalidError, LimitError, Location

_DESCRIPTIONS = {
    "NAME": "a name",
    "NUMBER": "a number",
    "NUMBERS": "a list",
    "STRING": "a string",
    "_NEWLINE": "the end of the line",
    "_INDENT": "indentation",
    "_DEDENT": "the end of the block",
    "$END": "the end of the file",
}
_QUOTED = ("NAME", "NUMBER", "CONSTANT", "OPERATOR", "UPDATE")
_LINE_NUMBER = r"[ \t]*\d+(?:[:|.]?\s|[:|]|$)"


@cache
def _parser() -> tuple[Lexer, list[dict[str, int]], list[tables.Reduction]]:
    loaded = tables.load()
    return Lexer(loaded["fixed"], loaded["patterns"]), loaded["states"], loaded["reductions"]


def parse(script: Script) -> Construct:
    try:
        return _parse(script, script.text, 0)
    except LimitError:
        raise
    except InvalidError:
        _refuse_listing(script)
        raise


def parse_field(script: Script, expression: str, offset: int) -> Any:
    """An expression from the f-string at `offset`."""
    statements = _parse(script, f"({expression})", offset).children
    if len(statements) != 1:
        raise script.error("a field of an f-string holds one expression", offset)
    return statements[0]


def _parse(script: Script, text: str, base: int) -> Construct:
    lexer, states, reductions = _parser()
    stack = [states[0]]
    values: list[Any] = []  # a list among them holds children that have no node yet
    for token in lexer.tokens(script, text, base):
        while (action := stack[-1].get(token.type, 0)) < 0:
            symbol, size, kind, offsets, collapses = reductions[~action]
            if offsets is None:
                stack[-1] = states[stack[-2][symbol]]
                continue
            children: list[Any] = []
            for offset in offsets:
                if type(value := offset and values[offset]) is not list:
                    children.append(value)
                elif children:
                    children += value
                else:
                    children = value  # not a copy, or a long run would take quadratic time
            if size:
                del values[-size:], stack[-size:]
            stack.append(states[stack[-1][symbol]])
            is_alone = collapses and len(children) == 1
            values.append(children[0] if is_alone else Construct(kind, children) if kind else children)
        if not action:
            raise script.error(_complaint(token, set(filter(str.isupper, stack[-1])), lexer), token.offset)
        stack.append(states[action])
        values.append(token)
    tree: Construct = values[0]
    return tree


def _complaint(token: Token, expected: set[str], lexer: Lexer) -> str:
    described = {kind: f'"{text}"' for text, kind in lexer.fixed.items()} | _DESCRIPTIONS
    found = f'"{token.value}"' if token.type in _QUOTED else described[token.type]
    if token.type == "_INDENT":
        return "this line is indented, but opens no block"
    if "NUMBER" in expected:
        return f"expected an expression, found {found}"
    if len(expected) > 3:  # after an operand: the parser does not yet know which bracket it is in
        return f"unexpected {found}; is a comma, an operator or a bracket missing?"
    return f"expected {' or '.join(sorted(described[kind] for kind in expected))}, found {found}"


def _refuse_listing(script: Script) -> None:
    lines = [(number, line) for number, line in enumerate(script.text[:1_000_000].split("\n"), 1) if line.strip()]
    numbered = [number for number, line in lines if re.match(_LINE_NUMBER, line)]
    if numbered and 2 * len(numbered) > len(lines) and numbered[0] <= lines[:3][-1][0]:
        message = "the lines begin with line numbers, as in a listing copied from a code browser; remove them"
        raise InvalidError(message, Location(script.path, numbered[0], 1)) from None
