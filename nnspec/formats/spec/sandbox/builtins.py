"""The built-in names that a spec may use."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from functools import cache, reduce
from typing import Any

import numpy as np

from nnspec.formats.spec.sandbox import arrays, attributes, collections, meter, text
from nnspec.formats.spec.sandbox.classes import Instance, OwnClass
from nnspec.formats.spec.sandbox.operators import BINARY
from nnspec.formats.spec.sandbox.values import (
    Builtin,
    Guarded,
    Record,
    Set,
    Stream,
    admitted,
    builtins,
    lazy,
    listed,
    make_slice,
    no_instances,
    reading,
    shallow,
)
from nnspec.model.errors import InvalidError

_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]"
_REALS = (int, float)


def _sum(items: Iterable[Any], /, start: Any = 0) -> Any:
    values = listed(items)
    if {type(start), *map(type, values)} <= {int, float, bool}:
        return reading(sum)(values, start)
    if type(start) is str:
        raise TypeError("sum() cannot add strings; use join")
    if {type(start), *map(type, values)} == {list}:  # the idiom for flattening, without its quadratic cost
        meter.reserve(len(start) + sum(map(len, values)))
        return [item for part in (start, *values) for item in part]
    return reduce(BINARY["+"], Stream(values), start)


def power(base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None:
        return BINARY["**"](base, exp)
    meter.current().spend(int.bit_length(exp) * (1 + int.bit_length(mod) // 256) ** 2)
    return pow(int(base), exp, mod)


def _round(number: Any, ndigits: Any = None) -> Any:
    if ndigits is None and type(number) in _REALS:
        return round(number)
    if ndigits is not None and not isinstance(number, float):
        meter.reserve_bits(3 * abs(int(ndigits)))  # the power of ten
    elif ndigits is not None:
        meter.reserve(abs(int(ndigits)))
    return admitted(round(number, ndigits))


def _print(*values: Any, sep: str | None = " ", end: str | None = "\n", file: Any = None, flush: bool = False) -> None:
    """A spec's `print`. It leaves standard output to generated code, and escapes terminal control characters."""
    line = text.METHODS["join"](" " if sep is None else sep, [text.to_text(value) for value in values])
    line += "\n" if end is None else end
    meter.current().spend(100 + len(line))
    sys.stderr.write(re.sub(_CONTROLS, lambda found: ascii(found[0])[1:-1], line))


def _is_instance(value: Any, classes: Any, /) -> bool:
    meter.weigh(classes)
    if type(classes) is tuple:
        return any([_is_instance(value, each) for each in classes])  # noqa: C419 - each must be a class
    if isinstance(classes, OwnClass):
        return isinstance(value, Instance) and classes in value.kind.lineage()
    if isinstance(classes, Builtin) and classes.instances:
        return isinstance(value, classes.instances)
    raise TypeError("isinstance() takes a class or a tuple of classes")


def _has_attribute(value: Any, name: str, /) -> bool:
    return _get_attribute(value, name, _has_attribute) is not _has_attribute


def _get_attribute(value: Any, name: str, /, *default: Any) -> Any:
    meter.current().spend(1000)  # a refusal looks for the nearest name
    try:
        return attributes.get(value, str.__str__(name))
    except InvalidError:
        if not default:
            raise
        return default[0]


def _class(kind: type, make: Guarded, name: str = "", **members: Guarded) -> Builtin:
    return Builtin(name or kind.__name__, make, kind, attributes.methods_of(kind) | builtins(members))


def _converting(kind: type) -> Guarded:
    guarded = reading(kind)

    def convert(*values: Any, **keywords: Any) -> Any:
        plain = len(values) == 1 and not keywords and type(values[0]) in _REALS
        return kind(values[0]) if plain else guarded(*values, **keywords)

    return convert


_CLASSES = [
    _class(bool, bool),
    _class(int, _converting(int)),
    _class(float, _converting(float), fromhex=reading(float.fromhex)),
    _class(str, text.to_text),
    _class(list, listed),
    _class(tuple, shallow(tuple)),
    _class(dict, collections.make_dict, fromkeys=collections.dict_from_keys),
    _class(Set, collections.make_set, "set"),
    _class(range, range),
    _class(slice, make_slice),
]
_READING = (all, any, bin, chr, hex, oct, ord, sorted)


def _extreme(function: Any) -> Guarded:
    guarded = reading(function)

    def choose(*values: Any, **keywords: Any) -> Any:
        plain = len(values) == 2 and not keywords and type(values[0]) in _REALS and type(values[1]) in _REALS
        return function(*values) if plain else guarded(*values, **keywords)

    return choose


_FUNCTIONS: dict[str, Guarded] = {
    **{function.__name__: reading(function) for function in _READING},
    **{function.__name__: lazy(function) for function in (enumerate, map, reversed, zip)},
    "abs": shallow(abs),
    "ascii": text.CONVERSIONS["a"],
    "callable": callable,
    "divmod": lambda left, right, /: (BINARY["//"](left, right), BINARY["%"](left, right)),
    "filter": lambda function, items, /: Stream(filter(function, Stream(items))),
    "format": text.formatted,
    "getattr": _get_attribute,
    "hasattr": _has_attribute,
    "isinstance": _is_instance,
    "iter": lambda items, /: items if type(items) is Stream else Stream(items),
    "len": len,
    "max": _extreme(max),
    "min": _extreme(min),
    "next": next,
    "pow": power,
    "print": _print,
    "repr": text.CONVERSIONS["r"],
    "round": _round,
    "sum": _sum,
}


@cache
def names(*other_classes: Builtin) -> dict[str, Any]:
    """The builtins, with a `type` that also knows these classes."""
    known = (*_CLASSES, *collections.MODULE.values(), *reversed(arrays.SCALAR_TYPES.values()), *other_classes)
    by_class = {each.instances: each for each in known} | {np.ndarray: arrays.ARRAY_TYPE}

    def type_of(value: Any, /) -> Builtin | OwnClass:
        kind = type(value)
        if isinstance(value, Instance):
            return value.kind
        if isinstance(value, Record):
            return value.maker
        return by_class.get(kind) or by_class.setdefault(kind, Builtin(kind.__name__, no_instances, kind))

    return {each.name: each for each in _CLASSES} | builtins(_FUNCTIONS | {"type": type_of}) | {"__name__": "builtins"}
