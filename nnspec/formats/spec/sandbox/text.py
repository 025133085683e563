"""Values to text: `%`, `format` and the methods of strings."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from nnspec.formats.spec.sandbox import meter
from nnspec.formats.spec.sandbox.values import Guarded, admitted, listed, reading

_PERCENT_FIELD = re.compile(r"%(\(|[-#0 +]*+[\d*]*+\.?[\d*]*+)")
_DIGITS = re.compile(r"\d+")
_CHARACTERS_PER_ITEM = 4  # about the least that an item of a printed list takes


def _padding(spec: str) -> int:
    """The most that the widths and precisions in a format can add."""
    return sum(int(digits[:30]) for digits in _DIGITS.findall(spec))


def _printing(convert: Callable[[Any], str]) -> Callable[[Any], str]:
    def guarded(value: Any = "") -> str:
        if type(value) is not range:
            meter.reserve(meter.weigh(value) * (1 if type(value) is str else _CHARACTERS_PER_ITEM))
        result: str = admitted(convert(value))
        return result

    return guarded


CONVERSIONS = {"s": _printing(str), "r": _printing(repr), "a": _printing(ascii)}
to_text = CONVERSIONS["s"]


def formatted(value: Any, spec: str = "", /) -> str:
    if spec == "":
        return to_text(value) if isinstance(value, (range, *meter.COLLECTIONS)) else _printing(format)(value)
    meter.reserve(meter.weigh(value) + len(spec) + _padding(spec))
    result: str = admitted(format(value, spec))
    return result


def percent(template: str, values: Any) -> str:
    fields = _PERCENT_FIELD.findall(template)
    meter.current().spend(10 + len(fields))
    size = meter.weigh(values) * _CHARACTERS_PER_ITEM + len(template) + _padding(" ".join(fields))
    if "(" in fields:  # named fields can repeat a value, and their widths follow a name of any spelling
        size = size * len(fields) + _padding(" ".join(re.findall(r"\)[-#0 +]*+[\d.]*+", template)))
    if isinstance(values, tuple) and any("*" in field for field in fields):
        size += sum(abs(value) for value in values if isinstance(value, int))
    meter.reserve(size)
    result: str = admitted(template % values)
    return result


def _join(separator: str, items: Any, /) -> Any:
    items = listed(items)
    return reading(separator.join, lambda items: len(separator) * len(items))(items)


def _padded_size(text: str, width: int, fill: str = " ", /) -> int:
    return int(width)


def _replaced_size(text: str, old: str, new: str, count: int = -1) -> int:
    return text.count(old) * len(new)


def _search_cost(text: str, needle: Any = None, *_: Any, **keywords: Any) -> int:
    """The cost of a search that may compare each character of one string with each of the other."""
    return len(text) * meter.length(keywords.get("sep", needle)) // 64


_LINEAR = (
    "capitalize casefold count endswith find index isalnum isalpha isascii isdecimal isdigit isidentifier islower "
    "isnumeric isspace istitle isupper lower partition removeprefix removesuffix split splitlines startswith swapcase "
    "title upper"
)
_SEARCHING = "lstrip rfind rindex rpartition rsplit rstrip strip"

METHODS: dict[str, Guarded] = {
    **{name: reading(getattr(str, name)) for name in _LINEAR.split()},
    **{name: reading(getattr(str, name), _search_cost) for name in _SEARCHING.split()},
    **{name: reading(getattr(str, name), _padded_size) for name in ("center", "ljust", "rjust", "zfill")},
    "replace": reading(str.replace, _replaced_size),
    "join": _join,
}
