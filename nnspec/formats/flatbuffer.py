"""A flatbuffer to a tree of tables. The flatbuffers library trusts its offsets, so this follows them itself.

A field's kind is a scalar (`int32`, `bool`...), `string`, `text` (a string that need not be UTF-8), `bytes`, an
enum's or a table's name, or `[kind]` for a vector. A `union` is the table that the field before it names.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from nnspec.model.errors import InvalidError, Location, located

SCALARS = {
    "bool": "?",
    "int8": "b",
    "uint8": "B",
    "int16": "h",
    "uint16": "H",
    "int32": "i",
    "uint32": "I",
    "int64": "q",
    "uint64": "Q",
    "float32": "f",
}
"""Their codes in the `struct` module."""

_EMPTY: dict[str, Any] = dict.fromkeys(SCALARS, 0) | {
    "bool": False,
    "float32": 0.0,
    "string": "",
    "text": "",
    "bytes": b"",
}
_EXPANSION = 64  # parts may be shared, but a file that unfolds to more than this many times its size is a trap
_TABLE_COST = 128  # about the bytes that one takes in memory
_VTABLE = 256  # bytes; far more than any table needs
_DAMAGED = "an offset leads outside the file; it is cut short or damaged"
_OFFSET, _SIGNED_OFFSET, _SHORT = (struct.Struct(f"<{code}").unpack_from for code in "IiH")
_SCALARS = {kind: struct.Struct(f"<{code}").unpack_from for kind, code in SCALARS.items()}


class Table(dict[str, Any]):
    """Every field of one table. An enum is its name, a vector is a tuple, and a missing table is None."""

    __slots__ = ("location",)
    location: Location


@dataclass(frozen=True, eq=False)
class Schema:
    """What a flatbuffer schema says. This one is lenient: it passes over fields and tables that it does not list."""

    version: str
    enums: Mapping[str, tuple[str, ...]]
    """The names of the values, from 0."""
    tables: Mapping[str, Mapping[str, str]]
    """The kinds of the fields, in slot order."""

    identifier: ClassVar[bytes]
    data_alignment: ClassVar[int] = 8
    """What the place of each field of `bytes` is a multiple of."""
    given_defaults: ClassVar[Mapping[str, Any]] = {}
    """By a field's name, its default where that is not empty or zero."""

    @cached_property
    def defaults(self) -> dict[str, dict[str, Any]]:
        return {
            table: {name: self.given_defaults.get(name, self.empty(kind)) for name, kind in fields.items()}
            for table, fields in self.tables.items()
        }

    def empty(self, kind: str) -> Any:
        return self.enums[kind][0] if kind in self.enums else () if kind[0] == "[" else _EMPTY.get(kind)

    def new_table(self, kind: str, location: Location) -> Table:
        table = Table(self.defaults[kind])
        table.location = location
        return table

    def enum_scalar(self, kind: str) -> str:
        """The scalar in which an enum is stored."""
        return "uint8"

    def enum_name(self, kind: str, value: int) -> str:
        return self.enums[kind][value] if 0 <= value < len(self.enums[kind]) else str(value)

    def meet_later_slot(self, kind: str) -> None:
        """A table has a field after the last one that the schema lists."""


class Decoder:
    """Each reader takes the place of a field, its kind, and the path of the table or tables that it may lead to.

    A subclass adds a kind of its own as a method of that name.
    """

    def __init__(self, content: bytes, path: Path, schema: Schema) -> None:
        self.content, self.schema = content, schema
        self._path = path
        self._layouts: dict[tuple[str, int], _Fields] = {}
        """Cache of `_fields`, by a table's kind and the place of its vtable. Writers share a few among all tables."""
        self._budget = _EXPANSION * len(content)
        self._strings: dict[int, str] = {}

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Makes a read outside the file an error with a place. `table` does so by itself."""
        with located(Location(self._path)):
            try:
                yield
            except struct.error:
                raise InvalidError(_DAMAGED) from None

    def table(self, at: int, kind: str, path: str) -> Table:
        table, name, content = self.schema.new_table(kind, Location(self._path, 0, 0, path)), "", self.content
        prefix = f"{path}." if path else ""
        try:
            at += _OFFSET(content, at)[0]
            self._spend(_TABLE_COST)
            if (layout := self._layouts.get(key := (kind, at - _SIGNED_OFFSET(content, at)[0]))) is None:
                layout = self._layouts[key] = _fields(type(self), self.schema, kind, self._vtable(at))
            for name, slot, unpack in layout.scalars:
                [table[name]] = unpack(content, at + slot)
            for name, slot, read, field_kind in layout.others:
                if read is not None:
                    table[name] = read(self, at + slot, field_kind, prefix + name)
                elif table[field_kind] in self.schema.tables:
                    table[name] = self.table(at + slot, table[field_kind], prefix + name)
        except (InvalidError, struct.error) as error:
            with located(Location(self._path, field=prefix + name if name else path)):
                raise error if isinstance(error, InvalidError) else InvalidError(_DAMAGED) from None
        return table

    def tables(self, at: int, kind: str, path: str) -> tuple[Table, ...]:
        return tuple([self.table(place, kind, f"{path}[{index}]") for index, place in enumerate(self.places(at))])

    def scalar(self, at: int, kind: str, path: str = "") -> Any:
        return _SCALARS[kind](self.content, at)[0]

    def scalars(self, at: int, kind: str, path: str) -> tuple[Any, ...]:
        start, count = self._vector(at)
        return struct.unpack_from(f"<{count}{SCALARS[kind]}", self.content, start)

    def enum(self, at: int, kind: str, path: str) -> str:
        return self.schema.enum_name(kind, self.scalar(at, self.schema.enum_scalar(kind)))

    def data(self, at: int, kind: str = "", path: str = "") -> bytes:
        start, count = self._vector(at)
        return self.content[start : start + count]

    def string(self, at: int, kind: str = "", path: str = "") -> str:
        target = self.follow(at)
        if target not in self._strings:
            try:
                self._strings[target] = self.data(at).decode()
            except UnicodeDecodeError:
                raise InvalidError("a name is not UTF-8") from None
        return self._strings[target]

    def text(self, at: int, kind: str, path: str) -> str:
        return self.data(at).decode(errors="replace")

    def strings(self, at: int, kind: str, path: str) -> tuple[str, ...]:
        return tuple(map(self.string, self.places(at)))

    def follow(self, at: int) -> int:
        offset: int = _OFFSET(self.content, at)[0]
        return at + offset

    def slots(self, table: int) -> tuple[int, ...]:
        """Where each field is within the table; 0 for one that is left out."""
        return _slots(self._vtable(table))

    def places(self, at: int) -> range:
        """Where the offsets of a vector are."""
        start, count = self._vector(at)
        return range(start, start + 4 * count, 4)

    def _vtable(self, table: int) -> bytes:
        start = table - _SIGNED_OFFSET(self.content, table)[0]
        if start < 0 or not 4 <= (size := _SHORT(self.content, start)[0]) <= min(len(self.content) - start, _VTABLE):
            raise struct.error
        return self.content[start + 4 : start + size]

    def _vector(self, at: int) -> tuple[int, int]:
        """Where its elements start, and their number."""
        start = at + _OFFSET(content := self.content, at)[0] + 4
        [count] = _OFFSET(content, start - 4)
        if start + count > len(content):
            raise struct.error
        self._spend(count)
        return start, count

    def _spend(self, size: int) -> None:
        self._budget -= size
        if self._budget < 0:
            raise InvalidError(f"its parts refer to one another until it is over {_EXPANSION} times its own size")


Reader = Callable[[Any, int, str, str], Any]
_READERS: dict[str, Reader] = {
    **{f"[{kind}]": Decoder.scalars for kind in SCALARS},
    "bytes": Decoder.data,
    "string": Decoder.string,
    "[string]": Decoder.strings,
}


def _slots(vtable: bytes) -> tuple[int, ...]:
    return struct.unpack_from(f"<{len(vtable) // 2}H", vtable)


class _Fields(NamedTuple):
    """The fields that a table has: each one's name and place, and how to read it."""

    scalars: list[tuple[str, int, Callable[[bytes, int], tuple[Any, ...]]]]
    others: list[tuple[str, int, Reader | None, str]]
    """Each also has the kind of its elements. A union has no reader, and the name of the field that gives its kind."""


def _fields(decoder: type, schema: Schema, kind: str, vtable: bytes) -> _Fields:
    names, slots = list(schema.tables[kind]), _slots(vtable)
    if any(slots[len(names) :]):
        schema.meet_later_slot(kind)

    def reading(index: int) -> tuple[Reader | None, str]:
        field_kind = schema.tables[kind][names[index]]
        element = field_kind.strip("[]")
        if field_kind == "union":
            return None, names[index - 1]
        if element in schema.tables:
            return Decoder.tables if field_kind[0] == "[" else Decoder.table, element
        if field_kind in schema.enums:
            return Decoder.enum, element
        return _READERS.get(field_kind) or getattr(decoder, field_kind), element

    found = _Fields([], [])
    for index, (name, slot) in enumerate(zip(names, slots, strict=False)):
        if slot and (unpack := _SCALARS.get(schema.tables[kind][name])):
            found.scalars.append((name, slot, unpack))
        elif slot:
            found.others.append((name, slot, *reading(index)))
    return found


def fields(listing: str) -> dict[str, str]:
    """From `name:kind name:kind`."""
    return dict(entry.split(":") for entry in listing.split())


def words(listing: str) -> tuple[str, ...]:
    return tuple(listing.split())
