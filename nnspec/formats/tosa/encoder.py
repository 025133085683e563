"""A tree of tables to a flatbuffer. A table may leave fields out.

The file grows from its end, so a part's place is its distance from there. The layout is the one that the flatbuffers
library gives, which is ten times as slow because it writes one number at a time.
"""

from __future__ import annotations

import operator
import struct
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from nnspec.formats.flatbuffer import SCALARS
from nnspec.formats.tosa.decoder import IDENTIFIER
from nnspec.formats.tosa.schema import Schema

_WORD, _DATA_ALIGNMENT = 4, 8
_OFFSET = struct.Struct("<I").pack
_PADDINGS = [bytes(count) for count in range(_DATA_ALIGNMENT)]


class _Scalar(NamedTuple):
    name: str
    slot: int
    code: str
    """In the `struct` module."""
    numbers: Mapping[str, int] | None
    """An enum's values."""
    default: Any


class _Form(NamedTuple):
    """The fields that a table has."""

    offsets: list[tuple[str, str]]
    """The names and kinds of those that lie outside it."""
    offset_slots: tuple[int, ...]
    scalars: list[_Scalar]
    layouts: dict[tuple[int, ...], _Layout]
    """By the table's misalignment, and the slots of the scalars that differ from their defaults."""


class _Layout(NamedTuple):
    """A table with certain fields."""

    packer: struct.Struct
    ends: tuple[int, ...]
    """How much the file has grown once each field is written."""
    slots: tuple[int, ...]
    """Where each slot is in the table, or 0. Tables that agree in this share a vtable."""
    vtable: bytes


def encode(root: Mapping[str, Any], schema: Schema) -> bytes:
    encoder = _Encoder(schema)
    return encoder.finished(encoder.table("TosaGraph", root))


class _Encoder:
    def __init__(self, schema: Schema) -> None:
        self._schema, self._forms = schema, _forms(schema)
        self._parts: list[bytes] = []
        self._size, self._alignment = 0, _WORD
        self._shared: dict[Hashable, int] = {}
        """The places of vtables, names, shapes, lists of names and attribute tables, which are written once."""

    def finished(self, root: int) -> bytes:
        padding = bytes(-(self._size + 2 * _WORD) % self._alignment)
        head = _OFFSET(self._size + len(padding) + 2 * _WORD - root) + IDENTIFIER + padding
        return b"".join([head, *reversed(self._parts)])

    def table(self, kind: str, table: Mapping[str, Any]) -> int:
        if not (form := self._forms.get(key := (kind, *table))):
            form = self._forms[key] = _form(self._schema, kind, table)
        places, shared = [], self._shared
        for name, kind in form.offsets:
            value = table[name]
            if kind == "string":
                places.append(shared.get(value) or self._name(value))
            elif kind == "[string]":
                places.append(shared.get((kind, value)) or self._names(value))
            elif type(value) is tuple:
                places.append(shared.get((kind, value)) or self._once((kind, value), kind, value))
            elif kind == "union":
                key = table["attribute_type"], *value.items()
                places.append(shared.get(key) or self._once(key, key[0], value))
            else:
                places.append(self._write(kind, value))
        start = self._size
        present, scalars = [start % _WORD], []
        for name, slot, _, numbers, default in form.scalars:
            if (value := numbers[table[name]] if numbers else table[name]) != default:
                present.append(slot)
                scalars.append(value)
        packer, ends, slots, vtable = form.layouts.get(tuple(present)) or _layout(form, *present)
        self._size = own = start + packer.size
        for at, place in enumerate(places):
            places[at] = start + ends[at] - place
        to_vtable = known - own if (known := shared.get(slots)) else len(vtable)
        self._parts.append(packer.pack(to_vtable, *scalars[::-1], *places[::-1]))
        if not known:
            self._parts.append(vtable)
            self._size = shared[slots] = own + len(vtable)
        return own

    def _name(self, name: str) -> int:
        text = name.encode()
        ending = 1 + -(self._size + len(text) + 1) % _WORD
        self._parts.append(_OFFSET(len(text)) + text + _PADDINGS[ending])
        self._size = self._shared[name] = self._size + _WORD + len(text) + ending
        return self._size

    def _names(self, names: tuple[str, ...]) -> int:
        shared = self._shared
        place = shared["[string]", names] = self._offsets([shared.get(name) or self._name(name) for name in names])
        return place

    def _once(self, key: Hashable, kind: str, value: Any) -> int:
        place = self._shared[key] = self._write(kind, value)
        return place

    def _write(self, kind: str, value: Any) -> int:
        if kind in ("bytes", "float"):
            self._alignment = _DATA_ALIGNMENT
            return self._vector(len(value), value, _DATA_ALIGNMENT)
        if kind[0] != "[":
            return self.table(kind, value)
        if (element := kind[1:-1]) in SCALARS:
            return self._vector(len(value), struct.pack(f"<{len(value)}{SCALARS[element]}", *value))
        return self._offsets([self.table(element, each) for each in value])

    def _offsets(self, places: Sequence[int]) -> int:
        padding, count = -self._size % _WORD, len(places)
        first = self._size + padding + _WORD * count
        self._parts.append(_words(count + 1, padding)(count, *map(operator.sub, range(first, 0, -_WORD), places)))
        self._size = first + _WORD
        return self._size

    def _vector(self, count: int, content: bytes, alignment: int = _WORD) -> int:
        padding = -(self._size + len(content)) % alignment
        self._parts += _PADDINGS[padding], content, _OFFSET(count)
        self._size += padding + len(content) + _WORD
        return self._size


@lru_cache(maxsize=1024)
def _words(count: int, padding: int) -> Callable[..., bytes]:
    return struct.Struct(f"<{count}I{padding}x").pack


@cache
def _forms(schema: Schema) -> dict[tuple[str, ...], _Form]:
    """Those that have been met, by the table's kind and the names of its fields."""
    return {}


def _form(schema: Schema, table: str, names: Container[str]) -> _Form:
    offsets, scalars = {}, []
    for slot, (name, kind) in enumerate(schema.tables[table].items()):
        if name not in names:
            continue
        if kind in schema.enums:
            numbers = {value: number for number, value in enumerate(schema.enums[kind])}
            scalars.append(_Scalar(name, slot, SCALARS[schema.enum_scalar(kind)], numbers, 0))
        elif kind in SCALARS:
            scalars.append(_Scalar(name, slot, SCALARS[kind], None, schema.defaults[table][name]))
        else:
            offsets[slot] = name, kind
    return _Form(list(offsets.values()), tuple(offsets), scalars, {})


def _layout(form: _Form, misalignment: int, *scalar_slots: int) -> _Layout:
    """The offsets are written first, then the scalars, and last the distance to the vtable."""
    codes, size, ends = "", 0, {}
    scalars = [(each.slot, each.code) for each in form.scalars if each.slot in scalar_slots]
    for slot, code in (*((slot, "I") for slot in form.offset_slots), *scalars, (-1, "i")):
        width = struct.calcsize(code)
        padding = -(misalignment + size) % width
        codes, size = f"{code}{padding}x{codes}", size + padding + width
        ends[slot] = size
    slots = tuple(size - ends.get(slot, size) for slot in range(max(ends) + 1))
    vtable = struct.pack(f"<{len(slots) + 2}H", 2 * len(slots) + 4, size, *slots)
    layout = form.layouts[misalignment, *scalar_slots] = _Layout(
        struct.Struct(f"<{codes}"), tuple(ends.values()), slots, vtable
    )
    return layout
