"""A flatbuffer to a tree of tables. The flatbuffers library trusts its offsets, so this follows them itself."""

from __future__ import annotations

import struct
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from nnspec.formats.tosa import versions
from nnspec.formats.tosa.schema import SCALARS, Schema, Table
from nnspec.model.errors import InvalidError, Location, located, require

IDENTIFIER = b"TOSA"
_EXPANSION = 64  # parts may be shared, but a file that unfolds to more than this many times its size is a trap
_TABLE_COST = 128  # about the bytes that one takes in memory
_VTABLE = 256  # bytes; far more than any table needs
_DAMAGED = "an offset leads outside the file; it is cut short or damaged"
_REGION_SLOTS = 2
_OFFSET, _SIGNED_OFFSET, _SHORT, _BYTE, _FLOAT = (struct.Struct(f"<{code}").unpack_from for code in "IiHBf")
_SCALARS = {kind: struct.Struct(f"<{code}").unpack_from for kind, code in SCALARS.items()}


def is_binary(content: bytes) -> bool:
    return content[4:8] == IDENTIFIER and b"\0" in content[:64]  # a comment may have the word there too


def decode(content: bytes, path: Path) -> tuple[Table, Schema]:
    decoder = _Decoder(content, path)
    with located(Location(path)):
        try:
            return decoder.root(), decoder.schema
        except struct.error:
            raise InvalidError(_DAMAGED) from None


class _Decoder:
    """Each reader takes the place of a field, its kind, and the path of the table or tables that it may lead to."""

    def __init__(self, content: bytes, path: Path) -> None:
        self.schema = versions.schema_of("1.0")
        self._content, self._path = content, path
        self._budget = _EXPANSION * len(content)
        self._strings: dict[int, str] = {}

    def root(self) -> Table:
        root = self._follow(0)
        version_at, body_at, *_ = (*_slots(self._vtable(root)), 0, 0)
        version = self.table(root + version_at, "Version", "version") if version_at else None
        first = self._places(root + body_at)[:1] if body_at else []
        has_regions = all(len(_slots(self._vtable(self._follow(at)))) <= _REGION_SLOTS for at in first)
        self.schema = versions.recorded(version, has_regions)
        graph = self.table(0, "TosaGraph", "")
        if version and not self.schema.is_old and version["_draft"] and version["_patch"] == 0:
            _check_numbering(graph)
        return graph

    def table(self, at: int, kind: str, path: str) -> Table:
        table, name = self.schema.new_table(kind, Location(self._path, 0, 0, path)), ""
        prefix = f"{path}." if path else ""
        try:
            at = self._follow(at)
            self._spend(_TABLE_COST)
            for name, slot, read, field_kind in _fields(self.schema, kind, self._vtable(at)):
                if field_kind != "union":
                    table[name] = read(self, at + slot, field_kind, prefix + name)
                elif table["attribute_type"] != "NONE":
                    table[name] = read(self, at + slot, table["attribute_type"], prefix + name)
        except (InvalidError, struct.error) as error:
            with located(Location(self._path, field=prefix + name if name else path)):
                raise error if isinstance(error, InvalidError) else InvalidError(_DAMAGED) from None
        return table

    def tables(self, at: int, kind: str, path: str) -> tuple[Table, ...]:
        return tuple([self.table(place, kind, f"{path}[{index}]") for index, place in enumerate(self._places(at))])

    def scalar(self, at: int, kind: str, path: str) -> Any:
        return _SCALARS[kind](self._content, at)[0]

    def scalars(self, at: int, kind: str, path: str) -> tuple[int, ...]:
        start, count = self._vector(at)
        return struct.unpack_from(f"<{count}{SCALARS[kind]}", self._content, start)

    def enum(self, at: int, kind: str, path: str) -> str:
        return self.schema.enum_name(kind, (_BYTE if kind == "Attribute" else _OFFSET)(self._content, at)[0])

    def data(self, at: int, kind: str = "", path: str = "") -> bytes:
        start, count = self._vector(at)
        return self._content[start : start + count]

    def string(self, at: int, kind: str = "", path: str = "") -> str:
        target = self._follow(at)
        if target not in self._strings:
            try:
                self._strings[target] = self.data(at).decode()
            except UnicodeDecodeError:
                raise InvalidError("a name is not UTF-8") from None
        return self._strings[target]

    def strings(self, at: int, kind: str, path: str) -> tuple[str, ...]:
        return tuple(map(self.string, self._places(at)))

    def real(self, at: int, kind: str, path: str) -> float:
        """Read as an offset, a plain float is 0 or leads far outside the file, unless it is almost 0 itself."""
        is_plain = not at < self._follow(at) < len(self._content)
        return float(_FLOAT(self._content, at)[0]) if is_plain else float_of(self.data(at))

    def _follow(self, at: int) -> int:
        offset: int = _OFFSET(self._content, at)[0]
        return at + offset

    def _vtable(self, table: int) -> bytes:
        start = table - _SIGNED_OFFSET(self._content, table)[0]
        if start < 0 or not 4 <= (size := _SHORT(self._content, start)[0]) <= min(len(self._content) - start, _VTABLE):
            raise struct.error
        return self._content[start + 4 : start + size]

    def _vector(self, at: int) -> tuple[int, int]:
        """Where its elements start, and their number."""
        start = at + _OFFSET(self._content, at)[0] + 4
        count = _OFFSET(self._content, start - 4)[0]
        if start + count > len(self._content):
            raise struct.error
        self._spend(count)
        return start, count

    def _places(self, at: int) -> range:
        start, count = self._vector(at)
        return range(start, start + 4 * count, 4)

    def _spend(self, size: int) -> None:
        self._budget -= size
        if self._budget < 0:
            raise InvalidError(f"its parts refer to one another until it is over {_EXPANSION} times its own size")


Reader = Callable[[_Decoder, int, str, str], Any]
_READERS: dict[str, Reader] = {
    **dict.fromkeys(SCALARS, _Decoder.scalar),
    **{f"[{kind}]": _Decoder.scalars for kind in SCALARS},
    "bytes": _Decoder.data,
    "float": _Decoder.real,
    "string": _Decoder.string,
    "[string]": _Decoder.strings,
}


def _slots(vtable: bytes) -> tuple[int, ...]:
    """Where each field is within its table; 0 for one that is left out."""
    return struct.unpack_from(f"<{len(vtable) // 2}H", vtable)


@lru_cache(maxsize=1024)  # a writer lays out its tables in only a few ways
def _fields(schema: Schema, kind: str, vtable: bytes) -> list[tuple[str, int, Reader, str]]:
    """The fields that a table has: each one's name and place, how to read it, and the kind of its elements."""
    fields, slots = schema.tables[kind], _slots(vtable)
    require(not any(slots[len(fields) :]), f"a later slot is used; in TOSA {schema.version}, {kind} has no such field")

    def reader(kind: str) -> Reader:
        nested = _Decoder.tables if kind[0] == "[" else _Decoder.table
        return _Decoder.enum if kind in schema.enums else _READERS.get(kind, nested)

    present = ((name, slot, kind) for (name, kind), slot in zip(fields.items(), slots, strict=False) if slot)
    return [(name, slot, reader(kind), kind.strip("[]")) for name, slot, kind in present]


def _check_numbering(graph: Table) -> None:
    """The first drafts of 1.0 still had the old numbers. Unlike later ones, they leave out empty attribute tables."""
    operators = (table for region in graph["regions"] for block in region["blocks"] for table in block["operators"])
    require(
        all(table["attribute_type"] != "NONE" for table in operators),
        "an early draft of TOSA 1.0, whose operators and types have other numbers than in 1.0 itself",
    )


def float_of(data: bytes) -> float:
    """Before 1.0, a float attribute is 4 bytes of float32, whatever the tensor's type."""
    require(len(data) in (0, 4) or data[4:] == bytes(4), f"a float has {len(data)} bytes, expected 4")
    return float(_FLOAT(data)[0]) if data else 0.0
