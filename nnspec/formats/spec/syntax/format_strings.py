"""The text and the fields of an f-string. A malformed one raises ValueError."""

from __future__ import annotations

import re
from dataclasses import dataclass

from nnspec.formats.spec.syntax.literals import unescaped

_TEXT = re.compile(r"(?:\\N\{[^}]*\}|\\\\|[^{}])*+")
_RAW_TEXT = re.compile(r"[^{}]*+")
_FIELD_PIECE = re.compile(r"""'[^']*'|"[^"]*"|[=!<>]=|.""", re.DOTALL)


@dataclass
class Field:
    """A `{...}` of an f-string."""

    expression: str
    conversion: str
    spec: list[str | Field]


@dataclass
class FormatString:
    body: str
    raw: bool
    at: int = 0

    def pieces(self, depth: int) -> list[str | Field]:
        """Text and fields, up to the end of the string, or of the format spec that they are in."""
        pieces: list[str | Field] = []
        while True:
            text = self._take(_RAW_TEXT if self.raw else _TEXT)
            pieces.append(text if self.raw else unescaped(text))
            if self.at == len(self.body) or (depth and self.body[self.at] == "}"):
                return pieces
            if not depth and (self._skip("{{") or self._skip("}}")):
                pieces.append(self.body[self.at - 1])
            elif depth < 2 and self._skip("{"):
                pieces += self._field(depth)
            else:
                raise ValueError("an f-string has a brace that belongs to no field")

    def _field(self, depth: int) -> list[str | Field]:
        expression = self._expression()
        label = expression if expression.rstrip().endswith("=") else ""
        expression = expression.rstrip().removesuffix("=")
        conversion = next((letter for letter in "rsa" if self._skip(f"!{letter}")), "")
        spec = self.pieces(depth + 1) if self._skip(":") else []
        if not self._skip("}") or not expression.strip():
            raise ValueError("a field of an f-string must read {expression!conversion:format}")
        return [label, Field(expression, conversion or ("r" if label and not spec else ""), spec)]

    def _expression(self) -> str:
        start, brackets = self.at, 0
        while piece := self._take(_FIELD_PIECE):
            if not brackets and piece in ("!", ":", "}"):
                self.at -= 1
                break
            brackets += (piece in ("(", "[", "{")) - (piece in (")", "]", "}"))
        return self.body[start : self.at]

    def _take(self, pattern: re.Pattern[str]) -> str:
        text = match[0] if (match := pattern.match(self.body, self.at)) else ""
        self.at += len(text)
        return text

    def _skip(self, text: str) -> bool:
        found = self.body.startswith(text, self.at)
        self.at += len(text) * found
        return found
