"""JSON5 text to Python values. An object's members keep their places."""

from __future__ import annotations

import json
import re
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import lark
from lark import Token

from nnspec.formats import grammars
from nnspec.model import limits
from nnspec.model.errors import InvalidError, Location, SourceWarning

Member = tuple[Any, int]
"""A value, and where in the text its key is."""

_WORDS = {"true": True, "false": False, "null": None}
_DEPTH = {"_BEGIN_OBJECT": 1, "_BEGIN_ARRAY": 1, "RBRACE": -1, "RSQB": -1}
_EXPECTED = {"COLON": '":"', "_COMMA": '","', "NUMBER": "a value", "KEY": "a field", "RBRACE": '"}"', "RSQB": '"]"'}
_BLANK = re.compile(r"(?:[\s\ufeff]+|//.*|/\*[\s\S]*?\*/)*+")
_FLAT_KEY = re.compile(r'"?(\w+)"?:\s*')
_scan_json = json.JSONDecoder().raw_decode
_MORE_DATA = re.compile(r"[{\[:]")


class BareName(str):
    """A name without quotes, which flatc allows as an enum's value."""


class Places:
    """Turns positions in a text into locations, counting lines from the last position that it was given."""

    def __init__(self, text: str, path: Path) -> None:
        self._text, self._path = text, path
        self._position, self._line, self._line_start = 0, 1, 0

    def __call__(self, position: int) -> Location:
        low, high = sorted((self._position, position))
        if lines := self._text.count("\n", low, high):
            self._line += lines if position == high else -lines
            self._line_start = self._text.rfind("\n", 0, position) + 1
        self._position = position
        return Location(self._path, self._line, position - self._line_start + 1)


class _TextError(Exception):
    def __init__(self, problem: str, position: int | None) -> None:
        self.problem, self.position = problem, position or 0


def parse(text: str, path: Path) -> Any:
    parser, depth, deepest = _parser().parse_interactive(), 0, limits.current().nesting
    place = Places(text, path)
    try:
        for token in _parser().lex(text):
            parser.feed_token(token)
            depth += _DEPTH.get(token.type, 0)
            if depth > deepest:
                raise limits.exceeded("nesting", "the depth of brackets", place(token.start_pos or 0))
            if not depth:
                value = parser.feed_eof(token)
                break
        else:
            raise InvalidError("the text ends before the graph does; is it cut short?", place(len(text.rstrip())))
    except _TextError as error:
        raise InvalidError(error.problem, place(error.position)) from None
    except lark.UnexpectedInput as error:
        position = error.pos_in_stream or 0
        raise InvalidError(_unexpected(text[position : position + 20], parser.accepts()), place(position)) from None

    blank = _BLANK.match(text, token.end_pos or 0)
    if blank and blank.end() < len(text):
        if _MORE_DATA.search(text, blank.end()):
            raise InvalidError("the graph is complete, but more follows; is a bracket misplaced?", place(blank.end()))
        stray = text[blank.end() :][:20].split()[0]
        warnings.warn(SourceWarning(f'ignored a stray "{stray}" after the graph', place(blank.end())), stacklevel=1)
    return value


def _unexpected(rest: str, accepted: set[str]) -> str:
    if rest[0] in "\"'" and "STRING" in accepted:
        return "this string does not end on its line"
    if rest.startswith("/*"):
        return "this comment does not end"
    expected = " or ".join(description for name, description in _EXPECTED.items() if name in accepted)
    return f"unexpected {rest.split()[0]!r}, expected {expected}"


@cache
def _parser() -> lark.Lark:
    return grammars.parser("tosa", lexer="basic", transformer=_Values(), maybe_placeholders=False)


class _Values(lark.Transformer[Token, Any]):
    def object(self, parts: list[Any]) -> dict[str, Member]:
        members: dict[str, Member] = {}
        for key, value in zip(parts[::2], parts[1::2], strict=True):
            name = key[: key.rindex(":")] if key.type == "KEY" else key.value
            if not name.isidentifier():
                name = _decoded(key, name if name[0] in "\"'" else f'"{name}"')
            _add(members, name, value, key.start_pos)
        return members

    def flat(self, tokens: list[Token]) -> dict[str, Member]:
        """The grammar has seen to it that each value is strict JSON."""
        (token,) = tokens
        members, start, end = dict[str, Member](), token.start_pos or 0, 0
        while key := _FLAT_KEY.search(token, end):
            value, end = _scan_json(token, key.end())
            _add(members, key[1], value, start + key.start())
        return members

    def array(self, values: list[Any]) -> list[Any]:
        return values

    def integers(self, tokens: list[Token]) -> Any:
        (token,) = tokens
        try:
            return json.loads(token[:-1].rstrip().removesuffix(",") + "]")
        except json.JSONDecodeError as error:
            raise _TextError(
                "expected whole numbers with one comma between them", (token.start_pos or 0) + error.pos
            ) from None
        except ValueError:
            raise _TextError("a number here is too long", token.start_pos) from None

    def string(self, tokens: list[Token]) -> str:
        return _decoded(tokens[0], tokens[0])

    def number(self, tokens: list[Token]) -> float:
        (token,) = tokens
        try:
            return int(token, 0)
        except ValueError:
            return float(token)

    def word(self, tokens: list[Token]) -> bool | BareName | None:
        (token,) = tokens
        return _WORDS[token] if token in _WORDS else BareName(token)


def _add(members: dict[str, Member], name: str, value: Any, position: int) -> None:
    if name in members:
        raise _TextError(f'the field "{name[:100]}" is given twice', position)
    members[name] = value, position


def _decoded(token: Token, quoted: str) -> str:
    if "\\" not in quoted:
        return quoted[1:-1]
    try:
        try:
            text: str = json.loads(quoted)
        except ValueError:
            import json5  # far slower, so only for the escapes that JSON lacks

            text = json5.loads(quoted)
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except ValueError:
        raise _TextError("this string has an escape that is not valid", token.start_pos) from None
