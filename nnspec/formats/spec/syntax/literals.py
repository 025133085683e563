"""What numbers and strings stand for. A malformed one raises ValueError."""

from __future__ import annotations

import json
import re
import unicodedata
import warnings
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from nnspec.formats.numbers import joined

if TYPE_CHECKING:
    from nnspec.formats.spec.syntax.format_strings import Field

_LONG_LIST = 2000  # characters
_ESCAPE = r"(?s)\\(x.{0,2}|u.{0,4}|U.{0,8}|N(?:\{[^}]*\})?|[0-7]{1,3}|.)"
_SIMPLE_ESCAPES = dict(zip("\\'\"abfnrtv", "\\'\"\a\b\f\n\r\t\v", strict=True)) | {"\n": ""}
_HEX_DIGITS = {"x": 2, "u": 4, "U": 8}


def number(text: str) -> int | float:
    try:
        is_integer = text.strip("+-").replace("_", "").isdigit() or text[:2].lower() in ("0x", "0o", "0b")
        return int(text, 0) if is_integer else float(text)
    except ValueError:
        raise ValueError(f"{text[:40]} is not a valid number") from None


def numbers(text: str) -> list[int | float] | None:
    """A bracketed list of plain numbers, or None if it holds anything else."""
    if text[-100:-1].rstrip().endswith(","):
        text = f"{text[: text.rindex(',')]}]"
    try:
        values: list[int | float] = _bytes(text[1:-1]) or json.loads(text)
        return values
    except ValueError:  # JSON lacks `1.`, `.5` and `+1`
        pass
    try:
        return [number(item.strip()) for item in text[1:-1].split(",")]
    except ValueError:
        return None


def _bytes(text: str) -> list[int | float]:
    """A long run of 8-bit values, as weights are. numpy reads it fast but laxly, so it must print back the same."""
    if len(text) < _LONG_LIST or "." in text:
        return []
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):
        values = np.fromstring(text, np.int8 if "-" in text else np.uint8, sep=",")
        if joined(values) == text:
            result: list[int | float] = values.tolist()
            return result
    return []


def string(literal: str) -> list[str | Field]:
    """The pieces of a string literal: one, unless it is an f-string."""
    quoted = literal.lstrip("rRuUfF")
    prefix = literal[: len(literal) - len(quoted)].lower()
    quotes = 3 if quoted.startswith(('"""', "'''")) else 1
    body = quoted[quotes:-quotes]
    if "f" in prefix:
        from nnspec.formats.spec.syntax.format_strings import FormatString

        return FormatString(body, raw="r" in prefix).pieces(depth=0)
    return [body if "r" in prefix else unescaped(body)]


def unescaped(text: str) -> str:
    return re.sub(_ESCAPE, _character, text) if "\\" in text else text


def _character(escape: re.Match[str]) -> str:
    kind, rest = escape[1][0], escape[1][1:]
    try:
        if kind in _HEX_DIGITS:
            return chr(int(rest if len(rest) == _HEX_DIGITS[kind] and rest.isalnum() else "", 16))
        if kind == "N":
            return unicodedata.lookup(rest[1:-1])
    except (ValueError, KeyError, OverflowError):
        raise ValueError(f"{escape[0][:40]} is not a valid escape") from None
    return chr(int(escape[1], 8)) if kind in "01234567" else _SIMPLE_ESCAPES.get(kind, escape[0])
