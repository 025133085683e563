"""Users' text and numbers as C++ source."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

from nnspec.formats.numbers import joined
from nnspec.model.dtypes import Array

_KEYWORDS = (  # noqa: SIM905
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t char32_t class "
    "co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype "
    "default delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline int "
    "long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register "
    "reinterpret_cast requires return short signed sizeof static static_assert static_cast struct switch template "
    "this thread_local throw true try typedef typeid typename union unsigned using virtual void volatile wchar_t "
    "while xor xor_eq"
).split()
_LINE_CONTINUATION = re.compile(r"(\\|\?\?/) *$")
_NOT_FINITE = re.compile(r'__builtin_\w+\("*\)')
_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\?]')


def identifier(text: str) -> str:
    if not text.isidentifier():
        text = "".join(letter if f"_{letter}".isidentifier() else "_" for letter in text)
    return text if text.isidentifier() and text not in _KEYWORDS else f"_{text}"


def comment(text: str) -> str:
    """Text that stays within a `//` comment."""
    if text.isidentifier() and text.isascii():
        return text
    if not text.isprintable():
        text = "".join(letter if letter.isprintable() else " " for letter in text)
    return f"{text}." if _LINE_CONTINUATION.search(text) else text


def string(text: str) -> str:
    if text.isidentifier():
        return f'"{text}"'
    escaped = _NEEDS_ESCAPE.sub(lambda byte: b"\\%03o" % byte[0][0], text.encode(errors="replace"))
    return f'"{escaped.decode()}"'


def boolean(value: object) -> str:
    return "true" if value else "false"


def number(value: float) -> str:
    """A Python float gets all its digits and the suffix `f`; any other number is written as it prints."""
    if not math.isfinite(value):
        return '__builtin_nanf("")' if math.isnan(value) else f"{'-' * (value < 0)}__builtin_inff()"
    return f"{value}f" if type(value) is float else str(value)


def braced(items: Iterable[object]) -> str:
    return f"{{{', '.join(map(str, items))}}}"


def initializer(values: Array) -> str:
    if values.dtype.kind == "b":
        return braced(map(boolean, values.ravel().tolist()))
    if values.dtype.kind != "f" or not values.size:
        return f"{{{joined(values)}}}"
    text = f"{{{joined(values, 'f, ')}f}}"
    return braced(map(number, values.ravel().tolist())) if "n" in text else text  # as in inf and nan


def in_half_precision(initializer: str) -> str:
    """A number as a `_Float16`. In braces, g++ narrows a float only if it is finite."""
    return _NOT_FINITE.sub(r"_Float16(\g<0>)", initializer) if "_" in initializer else initializer
