"""The syntax tree, and the way back from it to the text."""

from __future__ import annotations

import bisect
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nnspec.model.errors import InvalidError, Location


@dataclass(slots=True, eq=False)
class Token:
    type: str
    value: Any
    """The text; for a number or a list of numbers, what it stands for."""
    offset: int


@dataclass(slots=True, eq=False)
class Construct:
    type: str
    children: list[Any]


Syntax = Token | Construct


def first_offset(syntax: Syntax, default: int) -> int:
    """Where a piece of syntax starts, as far as its tokens tell."""
    part: Syntax | None = syntax
    while type(part) is Construct:
        part = next(filter(None, part.children), None)
    return part.offset if type(part) is Token else default


class Script:
    def __init__(self, text: str, path: Path) -> None:
        self.text = text
        self.path = path
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]

    def location(self, offset: int) -> Location:
        line = bisect.bisect(self._line_starts, offset)
        return Location(self.path, line, offset - self._line_starts[line - 1] + 1)

    def error(self, message: str, offset: int) -> InvalidError:
        return InvalidError(message, self.location(offset))
