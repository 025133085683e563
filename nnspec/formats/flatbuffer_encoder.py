"""A tree of tables to a flatbuffer of any schema. A table is a mapping of its fields, or a `Row` of a template.

The file grows from its end, so a part's place is its distance from there. The layout is the one that the flatbuffers
library gives, which is many times as slow because it writes one number at a time.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Hashable, Mapping, Sequence
from operator import sub
from typing import Any

from nnspec.formats.flatbuffer import SCALARS, Schema
from nnspec.formats.flatbuffer_layout import WORD, Row, Template

_OFFSET = struct.Struct("<I").pack
_PADDINGS = [bytes(count) for count in range(16)]


def encode(root: Mapping[str, Any], kind: str, schema: Schema) -> bytes:
    """The file whose root is a table of this kind."""
    encoder = _Encoder(schema)
    return encoder.finished(encoder.table(Template(schema, kind, root)))


class _Encoder:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._pieces: list[bytes] = []
        self._size, self._alignment = 0, WORD
        # The places of what is written only once.
        self._vtables: dict[tuple[int, ...], int] = {}
        self._strings: dict[str | tuple[str, ...], int] = {}
        self._shared: dict[Hashable, int] = {}

    def finished(self, root: int) -> bytes:
        padding = bytes(-(self._size + 2 * WORD) % self._alignment)
        head = _OFFSET(self._size + len(padding) + 2 * WORD - root) + self._schema.identifier + padding
        return b"".join([head, *reversed(self._pieces)])

    def table(self, table: Template, *blanks: Any) -> int:
        places = [*map(self._named, blanks)] if table.blanks_lead else []
        for key, kind, value in table.parts:
            places.append(self._shared.get(key) or self._part(key, kind, value))
        if blanks and not table.blanks_lead:
            places += map(self._named, blanks)
        start = self._size
        pack, size, vtable, slots = table.layouts[start % WORD]
        self._size = own = start + size
        offsets = map(sub, range(start + -start % WORD + WORD * len(places), 0, -WORD), reversed(places))
        if known := self._vtables.get(slots):
            self._pieces.append(pack(known - own, *table.scalars, *offsets))
        else:
            self._pieces += pack(len(vtable), *table.scalars, *offsets), vtable
            self._size = self._vtables[slots] = own + len(vtable)
        return own

    def _part(self, key: Hashable, kind: str, value: Any) -> int:
        write: _Writer = _WRITERS.get(kind, _Encoder._tables)
        place = write(self, value, kind[1:-1])
        if key:
            self._shared[key] = place
        return place

    def _tables(self, tables: Sequence[Row | Mapping[str, Any]], kind: str) -> int:
        schema, write = self._schema, self.table
        return self._offsets(
            [write(*each) if isinstance(each, tuple) else write(Template(schema, kind, each)) for each in tables]
        )

    def _named(self, names: str | tuple[str, ...], _: str = "") -> int:
        return self._strings.get(names) or (self._name(names) if isinstance(names, str) else self._names(names))

    def _name(self, name: str) -> int:
        size = len(text := name.encode(errors="backslashreplace"))
        ending = 1 + -(self._size + size + 1) % WORD
        self._pieces += _PADDINGS[ending], text, _OFFSET(size)
        self._size = self._strings[name] = self._size + WORD + size + ending
        return self._size

    def _names(self, names: tuple[str, ...]) -> int:
        strings = self._strings
        place = strings[names] = self._offsets([strings.get(name) or self._name(name) for name in names])
        return place

    def _offsets(self, places: Sequence[int]) -> int:
        padding, count = -self._size % WORD, len(places)
        first = self._size + padding + WORD * count
        offsets = (first - places[0],) if count == 1 else map(sub, range(first, 0, -WORD), places)
        self._pieces.append(struct.pack(f"<{count + 1}I{padding}x", count, *offsets))
        self._size = first + WORD
        return self._size

    def _data(self, content: bytes, _: str) -> int:
        return self._vector(len(content), content, self._schema.data_alignment)

    def _numbers(self, values: Sequence[int], kind: str) -> int:
        content = struct.pack(f"<{len(values)}{SCALARS[kind]}", *values)
        return self._vector(len(values), content, 2 * WORD if kind.endswith("64") else WORD)

    def _vector(self, count: int, content: bytes, alignment: int) -> int:
        padding, self._alignment = -(self._size + len(content)) % alignment, max(self._alignment, alignment)
        self._pieces += _PADDINGS[padding], content, _OFFSET(count)
        self._size += padding + len(content) + WORD
        return self._size


_Writer = Callable[[_Encoder, Any, str], int]
_WRITERS: dict[str, _Writer] = {
    "table": lambda self, table, _: self.table(table),
    **dict.fromkeys(("string", "text", "[string]"), _Encoder._named),
    **dict.fromkeys(("bytes", "float"), _Encoder._data),
    **{f"[{kind}]": _Encoder._numbers for kind in SCALARS},
}
"""By a field's kind. Each takes the value, and the kind of a vector's elements."""
