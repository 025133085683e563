"""A tree of tables to a flatbuffer. A table may leave fields out.

The file grows from its end, so a part's place is its distance from there. The layout is the one that the flatbuffers
library gives, which is ten times as slow because it writes one number at a time.
"""

from __future__ import annotations

import operator
import struct
from collections.abc import Hashable, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from nnspec.formats.flatbuffer import SCALARS
from nnspec.formats.tosa.decoder import IDENTIFIER
from nnspec.formats.tosa.schema import Schema

_WORD, _DATA_ALIGNMENT = 4, 8
_OFFSET = struct.Struct("<I").pack


class _Field(NamedTuple):
    name: str
    kind: str
    slot: int
    code: str
    """A scalar's, in the `struct` module. Other fields are offsets, and have none."""
    numbers: Mapping[str, int] | None
    """An enum's values."""
    default: Any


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
        self._fields = _fields(schema)
        self._parts: list[bytes] = []
        self._size, self._alignment = 0, _WORD
        self._shared: dict[Hashable, int] = {}
        """The places of vtables, names, shapes, lists of names and attribute tables, which are written once."""

    def finished(self, root: int) -> bytes:
        padding = bytes(-(self._size + 2 * _WORD) % self._alignment)
        head = _OFFSET(self._size + len(padding) + 2 * _WORD - root) + IDENTIFIER + padding
        return b"".join([head, *reversed(self._parts)])

    def table(self, kind: str, table: Mapping[str, Any]) -> int:
        places, scalars, offset_slots, scalar_slots = [], [], [], []
        for name, field_kind, slot, code, numbers, default in self._fields[kind]:
            if name not in table:
                continue
            value = table[name]
            if not code:
                places.append(self._place(table["attribute_type"] if field_kind == "union" else field_kind, value))
                offset_slots.append(slot)
            elif (value := numbers[value] if numbers else value) != default:
                scalars.append(value)
                scalar_slots.append((slot, code))
        start = self._size
        packer, ends, slots, vtable = _layout(tuple(offset_slots), tuple(scalar_slots), start % _WORD)
        self._size = own = start + packer.size
        fields = [start + end - place for end, place in zip(ends, places, strict=False)] + scalars
        known = self._shared.get(slots)
        self._parts.append(packer.pack(known - own if known else len(vtable), *fields[::-1]))
        if not known:
            self._parts.append(vtable)
            self._size = self._shared[slots] = own + len(vtable)
        return own

    def _name(self, name: str) -> int:
        if not (place := self._shared.get(name)):
            text = name.encode()
            place = self._shared[name] = self._vector(len(text), text + b"\0")
        return place

    def _place(self, kind: str, value: Any) -> int:
        if kind == "string":
            return self._shared.get(value) or self._name(value)
        if type(value) is tuple:
            key: Hashable = kind, value
        elif kind.endswith("Attribute"):
            key = kind, *value.items()
        else:
            return self._write(kind, value)
        if not (place := self._shared.get(key)):
            place = self._shared[key] = self._write(kind, value)
        return place

    def _write(self, kind: str, value: Any) -> int:
        if kind == "[string]":
            return self._offsets(list(map(self._name, value)))
        if kind in ("bytes", "float"):
            self._alignment = _DATA_ALIGNMENT
            return self._vector(len(value), value, _DATA_ALIGNMENT)
        if kind[0] != "[":
            return self.table(kind, value)
        if (element := kind[1:-1]) in SCALARS:
            return self._vector(len(value), struct.pack(f"<{len(value)}{SCALARS[element]}", *value))
        return self._offsets([self._place(element, each) for each in value])

    def _offsets(self, places: Sequence[int]) -> int:
        first = self._size + -self._size % _WORD + _WORD * len(places)
        offsets = map(operator.sub, range(first, 0, -_WORD), places)
        return self._vector(len(places), b"".join(map(_OFFSET, offsets)))

    def _vector(self, count: int, content: bytes, alignment: int = _WORD) -> int:
        padding = -(self._size + len(content)) % alignment
        self._parts += bytes(padding), content, _OFFSET(count)
        self._size += padding + len(content) + _WORD
        return self._size


@cache
def _fields(schema: Schema) -> dict[str, list[_Field]]:
    def field(table: str, slot: int, name: str, kind: str) -> _Field:
        if kind not in schema.enums:
            return _Field(name, kind, slot, SCALARS.get(kind, ""), None, schema.defaults[table][name])
        numbers = {value: number for number, value in enumerate(schema.enums[kind])}
        return _Field(name, kind, slot, SCALARS[schema.enum_scalar(kind)], numbers, 0)

    return {
        table: [field(table, slot, *entry) for slot, entry in enumerate(fields.items())]
        for table, fields in schema.tables.items()
    }


@cache
def _layout(offset_slots: tuple[int, ...], scalar_slots: tuple[tuple[int, str], ...], misalignment: int) -> _Layout:
    """The offsets are written first, then the scalars, and last the distance to the vtable."""
    codes, size, ends = "", 0, {}
    for slot, code in (*((slot, "I") for slot in offset_slots), *scalar_slots, (-1, "i")):
        width = struct.calcsize(code)
        padding = -(misalignment + size) % width
        codes, size = f"{code}{padding}x{codes}", size + padding + width
        ends[slot] = size
    slots = tuple(size - ends.get(slot, size) for slot in range(max(ends) + 1))
    vtable = struct.pack(f"<{len(slots) + 2}H", 2 * len(slots) + 4, size, *slots)
    return _Layout(struct.Struct(f"<{codes}"), tuple(ends.values()), slots, vtable)
