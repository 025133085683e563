"""A flatbuffer to a tree of tables. The flatbuffers library trusts its offsets, so this follows them itself."""

from __future__ import annotations

import struct
from pathlib import Path
from typing import Any

from nnspec.formats.tosa import versions
from nnspec.formats.tosa.schema import SCALARS, Schema, Table
from nnspec.model.errors import InvalidError, Location, require

IDENTIFIER = b"TOSA"
_EXPANSION = 64  # parts may be shared, but a file that unfolds to more than this many times its size is a trap
_TABLE_COST = 128  # about the bytes that one takes in memory
_REGION_SLOTS = 2
_OFFSET, _SIGNED_OFFSET, _SHORT, _BYTE, _FLOAT = (struct.Struct(f"<{code}").unpack_from for code in "IiHBf")
_SCALARS = {kind: struct.Struct(f"<{code}").unpack_from for kind, code in SCALARS.items()}


def is_binary(content: bytes) -> bool:
    return content[4:8] == IDENTIFIER and b"\0" in content[:64]  # a comment may have the word there too


def decode(content: bytes, path: Path) -> tuple[Table, Schema]:
    decoder = _Decoder(content, path)
    try:
        return decoder.root(), decoder.schema
    except InvalidError as error:
        raise InvalidError(error.message, decoder.place) from None
    except struct.error:
        raise InvalidError("an offset leads outside the file; it is cut short or damaged", decoder.place) from None
    except UnicodeDecodeError:
        raise InvalidError("a name is not UTF-8", decoder.place) from None


class _Decoder:
    def __init__(self, content: bytes, path: Path) -> None:
        self.schema = versions.schema_of("1.0")
        self._content, self._path = content, path
        self._budget = _EXPANSION * len(content)
        self._strings: dict[int, str] = {}
        self._vtables: dict[int, tuple[int, ...]] = {}
        self._trail: list[str] = []

    @property
    def place(self) -> Location:
        return Location(self._path, field=".".join(self._trail))

    def root(self) -> Table:
        root = self._follow(0)
        version_at, body_at, *_ = (*self._slots(root), 0, 0)
        version = self._table("Version", self._follow(root + version_at)) if version_at else None
        first = self._offsets(self._follow(root + body_at))[:1] if body_at else []
        self.schema = versions.recorded(version, all(len(self._slots(at)) <= _REGION_SLOTS for at in first))
        graph = self._table("TosaGraph", root)
        if version and not self.schema.is_old and version["_draft"] and version["_patch"] == 0:
            _check_numbering(graph)
        return graph

    def _follow(self, at: int) -> int:
        offset: int = _OFFSET(self._content, at)[0]
        return at + offset

    def _slots(self, table: int) -> tuple[int, ...]:
        """Where each field is within the table; 0 for one that is left out."""
        vtable = table - _SIGNED_OFFSET(self._content, table)[0]
        if vtable not in self._vtables:
            if vtable < 0 or (size := _SHORT(self._content, vtable)[0]) < 4:
                raise struct.error
            self._vtables[vtable] = struct.unpack_from(f"<{size // 2 - 2}H", self._content, vtable + 4)
        self._spend(_TABLE_COST + len(self._vtables[vtable]))
        return self._vtables[vtable]

    def _table(self, kind: str, at: int) -> Table:
        fields, slots, trail = self.schema.tables[kind], self._slots(at), self._trail
        table = self.schema.new_table(kind, self.place)
        for (name, field_kind), slot in zip(fields.items(), slots, strict=False):
            if slot:
                trail.append(name)
                table[name] = self._value(table["attribute_type"] if field_kind == "union" else field_kind, at + slot)
                trail.pop()
        if any(slots[len(fields) :]):
            raise InvalidError(f"has a field in a later slot; in TOSA {self.schema.version}, {kind} has no such field")
        return table

    def _value(self, kind: str, at: int) -> Any:
        if kind in _SCALARS:
            return _SCALARS[kind](self._content, at)[0]
        if kind == "Attribute":
            return self.schema.enum_name(kind, _BYTE(self._content, at)[0])
        offset = _OFFSET(self._content, at)[0]
        if kind in self.schema.enums:
            return self.schema.enum_name(kind, offset)
        if kind == "string":
            return self._string(at + offset)
        if kind == "bytes":
            return self._bytes(at + offset)
        if kind[0] == "[":
            return self._vector(kind[1:-1], at + offset)
        if kind == "float":
            return self._float(at)
        return None if kind == "NONE" else self._table(kind, at + offset)

    def _float(self, at: int) -> float:
        """Read as an offset, a float is 0 or leads far outside the file, unless it is almost 0 itself."""
        target = self._follow(at)
        is_plain = not at < target < len(self._content)
        return float(_FLOAT(self._content, at)[0]) if is_plain else float_of(self._bytes(target))

    def _vector(self, kind: str, at: int) -> tuple[Any, ...]:
        if kind in SCALARS:
            count = _OFFSET(self._content, at)[0]
            values = struct.unpack_from(f"<{count}{SCALARS[kind]}", self._content, at + 4)
            self._spend(count)
            return values
        if kind == "string":
            return tuple(map(self._string, self._offsets(at)))
        name, tables = self._trail[-1], []
        for index, each in enumerate(self._offsets(at)):
            self._trail[-1] = f"{name}[{index}]"
            tables.append(self._table(kind, each))
        return tuple(tables)

    def _offsets(self, at: int) -> list[int]:
        return [at + 4 * place + offset for place, offset in enumerate(self._vector("uint32", at), start=1)]

    def _bytes(self, at: int) -> bytes:
        end = at + 4 + _OFFSET(self._content, at)[0]
        if end > len(self._content):
            raise struct.error
        self._spend(end - at)
        return self._content[at + 4 : end]

    def _string(self, at: int) -> str:
        if at not in self._strings:
            self._strings[at] = self._bytes(at).decode()
        return self._strings[at]

    def _spend(self, size: int) -> None:
        self._budget -= size
        if self._budget < 0:
            raise InvalidError(f"its parts refer to one another until it is over {_EXPANSION} times its own size")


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
