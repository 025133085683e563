"""The tables of a flatbuffer that is to be written, and how their fields are laid out."""

from __future__ import annotations

import struct
from collections.abc import Callable, Hashable, Mapping
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from nnspec.formats.flatbuffer import SCALARS, Schema

WORD = 4


class Layout(NamedTuple):
    """The bytes of a table with certain fields."""

    pack: Callable[..., bytes]
    """Takes the distance to the vtable, the scalars and the offsets, the last field of each first."""
    size: int
    vtable: bytes
    slots: tuple[int, ...]
    """Where each slot is in the table, or 0. Tables that agree in this share a vtable."""


class Template:
    """A table to be written, which may leave fields out.

    Many tables differ only in their names. They share a template, whose `blanks` are the fields that each row fills
    in. Those come either before or after all the other fields that lie outside the table.
    """

    __slots__ = ("blanks_lead", "fields", "layouts", "parts", "scalars")

    def __init__(self, schema: Schema, kind: str, fields: Mapping[str, Any], blanks: tuple[str, ...] = ()) -> None:
        self.blanks_lead = False
        self.fields = fields
        self.parts: list[tuple[Hashable, str, Any]] = []
        """The fields that lie outside it: a key if equal ones are written once, the kind, and the value."""
        self.scalars: list[Any] = []
        offset_slots, scalar_slots = [], []
        for slot, name, field_kind, code, numbers, default in _slots(schema, kind, (*fields, *blanks)):
            value = fields.get(name)
            if not code:
                offset_slots.append(slot)
                if name not in blanks:
                    self.parts.append(_part(schema, field_kind, value, fields.get(f"{name}_type", "")))
                elif not self.parts:
                    self.blanks_lead = True
            elif (number := numbers[value] if numbers else value) != default:
                scalar_slots.append((slot, code))
                self.scalars.insert(0, number)
        self.layouts = _layouts(tuple(offset_slots), tuple(scalar_slots))
        """By how far the file is from a whole number of words."""


Row: TypeAlias = tuple[Template, *tuple[Any, ...]]
"""A template, and for each of its blanks a name or a tuple of names."""


def _part(schema: Schema, kind: str, value: Any, member: str) -> tuple[Hashable, str, Any]:
    """`member` is the table that a union holds."""
    if kind == "union":
        return (member, *value.items()), "table", Template(schema, member, value)
    if kind in schema.tables:
        return None, "table", Template(schema, kind, value)
    return (kind, value) if kind[1:-1] in SCALARS else None, kind, value


@cache
def _slots(schema: Schema, table: str, names: tuple[str, ...]) -> list[tuple[int, str, str, str, Any, Any]]:
    """Each field's slot, name and kind; and a scalar's code in `struct`, its enum's numbers, and its default."""
    found: list[tuple[int, str, str, str, Any, Any]] = []
    for slot, (name, kind) in enumerate(schema.tables[table].items()):
        if name in names and kind in schema.enums:
            numbers = {value: number for number, value in enumerate(schema.enums[kind])}
            found.append((slot, name, kind, SCALARS[schema.enum_scalar(kind)], numbers, 0))
        elif name in names:
            found.append((slot, name, kind, SCALARS.get(kind, ""), None, schema.defaults[table][name]))
    return found


@cache
def _layouts(offset_slots: tuple[int, ...], scalars: tuple[tuple[int, str], ...]) -> list[Layout]:
    """The offsets are written first, then the scalars, and last the distance to the vtable."""
    layouts = []
    for misalignment in range(WORD):
        codes, size, ends = "", 0, {}
        for slot, code in (*((slot, "I") for slot in offset_slots), *scalars, (-1, "i")):
            width = struct.calcsize(code)
            padding = -(misalignment + size) % width
            codes, size = f"{code}{padding}x{codes}", size + padding + width
            ends[slot] = size
        slots = tuple(size - ends.get(slot, size) for slot in range(max(ends) + 1))
        vtable = struct.pack(f"<{len(slots) + 2}H", 2 * len(slots) + 4, size, *slots)
        layouts.append(Layout(struct.Struct(f"<{codes}").pack, size, vtable, slots))
    return layouts
