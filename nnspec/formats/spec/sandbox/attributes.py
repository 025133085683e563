"""The attributes that a spec may use. Nothing that is not listed here, or by an `Exposed` class, can be reached."""

from __future__ import annotations

import re
import string
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from nnspec.formats.spec.sandbox import arrays, collections, meter, text
from nnspec.formats.spec.sandbox.classes import Instance, OwnClass, members_of
from nnspec.formats.spec.sandbox.operators import get_item
from nnspec.formats.spec.sandbox.values import Builtin, Exposed, Guarded, Module, Record, Set, reading
from nnspec.model.errors import InvalidError, suggestion


class _Formatter(string.Formatter):
    """`str.format`, with the attributes and items in its fields looked up as the spec's own would be."""

    _STEP = re.compile(r"\.([^.[]+)|\[([^]]+)\]|(.)", re.DOTALL)

    def get_field(self, field_name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        first = re.split(r"[.[]", field_name, maxsplit=1)[0]
        value = args[int(first or 0)] if first.isdecimal() or not first else kwargs[first]
        for attribute, key, stray in self._STEP.findall(field_name, len(first)):
            if stray:
                raise ValueError(f"the format field {{{field_name}}} is malformed")
            value = get(value, attribute) if attribute else get_item(value, int(key) if key.isdecimal() else key)
        return value, first

    def parse(self, format_string: str) -> Iterable[Any]:
        meter.current().spend(len(format_string))
        for literal, name, spec, conversion in super().parse(format_string):
            if name and name[0] in ".[":
                raise ValueError(f"give the format field {{{name}}} a number, as in {{0{name}}}")
            yield literal, name, spec, conversion

    def convert_field(self, value: Any, conversion: str | None) -> Any:
        return text.CONVERSIONS[conversion](value) if conversion else value

    def format_field(self, value: Any, format_spec: str) -> str:
        return text.formatted(value, format_spec)


def _format(template: str, /, *arguments: Any, **keywords: Any) -> str:
    result = _Formatter().vformat(template, arguments, keywords)
    meter.reserve(len(result))
    return result


def _reading(kind: type, names: str) -> dict[str, Guarded]:
    return {name: reading(getattr(kind, name)) for name in names.split()}


# The first class that a value is an instance of decides.
_METHODS: dict[type, Mapping[str, Guarded]] = {
    np.ndarray: arrays.METHODS,
    np.generic: arrays.METHODS,
    str: text.METHODS | {"format": _format},
    int: _reading(int, "bit_count bit_length"),
    float: _reading(float, "as_integer_ratio hex is_integer"),
    list: collections.LIST_METHODS,
    deque: collections.DEQUE_METHODS,
    Record: collections.RECORD_METHODS,
    tuple: _reading(tuple, "count index"),
    range: _reading(range, "count index"),
    Counter: collections.COUNTER_METHODS,
    OrderedDict: collections.ORDERED_DICT_METHODS,
    defaultdict: collections.DICT_METHODS,
    dict: collections.DICT_METHODS,
    Set: collections.SET_METHODS,
}
_DATA: dict[type, tuple[str, ...]] = {
    np.ndarray: arrays.DATA,
    np.generic: arrays.DATA,
    np.dtype: ("itemsize", "kind", "name"),
    np.finfo: ("bits", "eps", "max", "min", "smallest_normal", "smallest_subnormal", "tiny"),
    np.iinfo: ("bits", "max", "min"),
    range: ("start", "step", "stop"),
    slice: ("start", "step", "stop"),
}


@cache
def _allowed(kind: type) -> tuple[Mapping[str, Guarded], tuple[str, ...]]:
    """The methods and the data attributes of a class."""
    if issubclass(kind, Exposed):
        return {name: _exposed(getattr(kind, name)) for name in dir(kind) if name[0].isupper()}, kind.readable
    methods = next((table for base, table in _METHODS.items() if issubclass(kind, base)), {})
    return methods, next((names for base, names in _DATA.items() if issubclass(kind, base)), ())


def _exposed(method: Guarded) -> Guarded:
    def guarded(*arguments: Any, **keywords: Any) -> Any:
        meter.current().spend(20)  # what the vocabulary builds is far larger than a list's item
        return method(*arguments, **keywords)

    return guarded


def get(value: Any, name: str) -> Any:
    if isinstance(value, (Module, Builtin)):
        if name in value.members:
            return value.members[name]
        raise _refusal(value.name, name, value.members)
    if isinstance(value, (Instance, OwnClass)):
        if name in (members := members_of(value, name)):
            return members[name]
        raise _refusal((value.kind if isinstance(value, Instance) else value).name, name, members)
    fields: Mapping[str, int] = {}
    kind: Any = type(value)
    if isinstance(value, Record):
        fields, kind = value.fields, Record
        if name in fields:
            return value[fields[name]]
        if name == "_fields":
            return value.maker.members[name]
    methods, data = _allowed(kind)
    if name in methods:
        return Builtin(name, partial(methods[name], value))
    if name in data:
        return getattr(value, name)
    raise _refusal(type(value).__name__, name, [*fields, *methods, *data])


def assign(value: Any, name: str, new: Any) -> None:
    if isinstance(value, (Instance, OwnClass)) and not (name.startswith("__") and name.endswith("__")):
        value.members[name] = new
        return
    writable = value.writable if isinstance(value, Exposed) else ()
    if name not in writable:
        raise InvalidError(f'a spec cannot set "{name}" of {type(value).__name__}{suggestion(name, writable)}')
    setattr(value, name, new)


def _refusal(owner: str, name: str, allowed: Iterable[str]) -> InvalidError:
    return InvalidError(f'{owner} has no attribute "{name}" that a spec may use{suggestion(name, allowed)}')


def methods_of(kind: type) -> dict[str, Builtin]:
    """A class's methods as functions of the class, such as `str.lower`."""

    def unbound(name: str) -> Guarded:
        def call(value: Any, /, *arguments: Any, **keywords: Any) -> Any:
            if not isinstance(value, kind):
                raise TypeError(f"{kind.__name__}.{name} does not apply to a {type(value).__name__}")
            return get(value, name)(*arguments, **keywords)

        return call

    return {name: Builtin(name, unbound(name)) for name in _allowed(kind)[0]}
