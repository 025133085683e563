"""Cuts a spec into the grammar's tokens, and adds those that indentation stands for."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator

from nnspec.formats.spec.syntax import literals
from nnspec.formats.spec.syntax.tree import Script, Token
from nnspec.model import limits

_REFUSED = frozenset({"async", "await", "except", "finally", "raise", "try", "with", "yield"})


class Lexer:
    """One regular expression made of the grammar's terminals, which is several times faster than Lark's own lexer."""

    def __init__(self, fixed: dict[str, str], patterns: dict[str, str]) -> None:
        self.fixed = fixed
        groups = [f"(?P<{name}>{pattern})" for name, pattern in patterns.items()]
        symbols = "|".join(re.escape(text) for text in self.fixed if not text.isalpha())
        # Commas and round brackets start no other token, and are half of all there are.
        self.pattern = re.compile(f" *+(?:(?P<COMMON>[,()])|{'|'.join(groups)}|(?P<SYMBOL>{symbols})|(?P<OTHER>.))")

    def tokens(self, script: Script, text: str, base: int) -> Iterator[Token]:
        """The tokens of `text`, which starts at offset `base` of the script."""
        match_at, fixed = self.pattern.match, self.fixed
        openers, closers = ({fixed[bracket] for bracket in brackets} for brackets in ("([{", ")]}"))
        blocks = _Blocks(script)
        brackets: list[Token] = []
        margin: str | None = text[: len(text) - len(text.lstrip(" \t\f"))]  # None once a line has begun
        position = end_of_code = 0
        while match := match_at(text, position):
            kind: str = match.lastgroup  # type: ignore[assignment]
            value, position = match[kind], match.end()
            offset = base + position - len(value)
            # The commonest tokens need none of what follows.
            if brackets and (value == "," or (kind == "NAME" and value not in _REFUSED and value.isascii())):
                yield Token(fixed.get(value, kind), value, offset)
                continue
            if kind == "_NEWLINE" and not brackets:
                if margin is None:
                    yield Token(kind, "", offset)
                margin = value.rpartition("\n")[2]
            if kind == "_NEWLINE" or kind == "SPACE":
                continue
            if margin is not None:
                if margin or blocks.margins:
                    yield from blocks.move_to(margin, offset)
                margin = None
            if kind == "NUMBERS" and (numbers := _numbers(value, offset, script)):
                token = Token(kind, numbers, offset)
            elif kind == "NUMBERS":
                position -= len(value) - 1
                token = Token(fixed["["], "[", offset)
            else:
                token = Token(fixed.get(value, kind), value, offset)
            if token.type in openers:
                brackets.append(token)
                if len(brackets) > blocks.limit:
                    raise limits.exceeded("nesting", "the depth of brackets", script.location(offset))
            elif token.type in closers and brackets:
                brackets.pop()
            elif kind == "NUMBER" or kind == "OTHER" or (kind == "NAME" and (value in _REFUSED or not value.isascii())):
                token.value = _meaning(token, script)
            end_of_code = position
            yield token
        if brackets:
            raise script.error(f'this "{brackets[-1].value}" is never closed', brackets[-1].offset)
        if margin is None:
            yield Token("_NEWLINE", "", base + end_of_code)
        yield from blocks.move_to("", base + end_of_code)
        yield Token("$END", "", base + end_of_code)


def _numbers(text: str, offset: int, script: Script) -> list[int | float] | None:
    if len(text) > limits.current().value_size:
        limits.check("value_size", text.count(","), "this list", script.location(offset))
    return literals.numbers(text)


def _meaning(token: Token, script: Script) -> int | float | str:
    text = token.value
    if token.type == "NUMBER":
        try:
            return literals.number(text)
        except ValueError as error:
            raise script.error(str(error), token.offset) from None
    if token.type == "OTHER":
        name = unicodedata.name(text, "control character").lower()
        message = "this string is never closed" if text in "'\"" else f"unexpected {text!r} ({name})"
        raise script.error(message, token.offset)
    if text in _REFUSED:
        raise script.error(f'a spec cannot use "{text}"', token.offset)
    return unicodedata.normalize("NFKC", text)


class _Blocks:
    """The margins of the open blocks."""

    def __init__(self, script: Script) -> None:
        self.script = script
        self.limit = limits.current().nesting
        self.margins: list[tuple[int, int]] = []

    def move_to(self, margin: str, offset: int) -> Iterator[Token]:
        # As in Python, a margin must mean the same whether a tab is eight columns or one.
        margin = margin.rpartition("\f")[2]
        wide, narrow = len(margin.expandtabs(8)), len(margin)
        if wide > self._innermost[0] and narrow > self._innermost[1]:
            self.margins.append((wide, narrow))
            limits.check("nesting", len(self.margins), "the depth of blocks", self.script.location(offset))
            yield Token("_INDENT", "", offset)
        while wide < self._innermost[0]:
            self.margins.pop()
            yield Token("_DEDENT", "", offset)
        if (wide, narrow) != self._innermost:
            raise self.script.error("this indentation matches no enclosing block; are tabs and spaces mixed?", offset)

    @property
    def _innermost(self) -> tuple[int, int]:
        return self.margins[-1] if self.margins else (0, 0)
