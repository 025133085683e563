"""A tree of tables to a flatbuffer. A table may leave fields out."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import flatbuffers
import numpy as np
from flatbuffers import number_types

from nnspec.formats.flatbuffer import SCALARS
from nnspec.formats.tosa.decoder import IDENTIFIER
from nnspec.formats.tosa.schema import Schema

_DATA_ALIGNMENT = 8
_FLAGS = {
    "bool": number_types.BoolFlags,
    "int32": number_types.Int32Flags,
    "uint32": number_types.Uint32Flags,
    "Attribute": number_types.Uint8Flags,
}


def encode(root: Mapping[str, Any], schema: Schema) -> bytes:
    encoder = _Encoder(schema)
    encoder.builder.Finish(encoder.table("TosaGraph", root), file_identifier=IDENTIFIER)
    return bytes(encoder.builder.Output())


class _Encoder:
    def __init__(self, schema: Schema) -> None:
        self.builder = flatbuffers.Builder(4096)
        self._schema = schema
        self._shared: dict[Hashable, int] = {}

    def table(self, kind: str, table: Mapping[str, Any]) -> int:
        builder, enums, defaults = self.builder, self._schema.enums, self._schema.defaults[kind]
        scalars, offsets = [], []
        fields = self._schema.tables[kind]
        for slot, (name, field_kind) in enumerate(fields.items()):
            if name not in table:
                continue
            value = table[name]
            if field_kind in enums:
                flags = _FLAGS.get(field_kind, number_types.Uint32Flags)
                scalars.append((flags, slot, enums[field_kind].index(value), 0))
            elif field_kind in SCALARS:
                scalars.append((_FLAGS[field_kind], slot, value, defaults[name]))
            else:
                offsets.append(
                    (slot, self._offset(table["attribute_type"] if field_kind == "union" else field_kind, value))
                )
        builder.StartObject(len(fields))
        for slot, offset in offsets:
            builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        for scalar in scalars:
            builder.PrependSlot(*scalar)
        return int(builder.EndObject())

    def _offset(self, kind: str, value: Any) -> int:
        """Equal names, shapes, lists of names and attribute tables are written once, since the builder is slow."""
        if kind.endswith("Attribute"):
            key: Hashable = kind, tuple(value.items())
        elif isinstance(value, str | tuple):
            key = kind, value
        else:
            return self._write(kind, value)
        if key not in self._shared:
            self._shared[key] = self._write(kind, value)
        return self._shared[key]

    def _write(self, kind: str, value: Any) -> int:
        if kind == "string":
            return int(self.builder.CreateString(value))
        if kind in ("bytes", "float"):
            self.builder.Prep(_DATA_ALIGNMENT, len(value))
            return int(self.builder.CreateByteVector(value))
        if kind[0] != "[":
            return self.table(kind, value)
        if (element := kind[1:-1]) in SCALARS:
            return int(self.builder.CreateNumpyVector(np.array(value, SCALARS[element])))
        return self._offsets([self._offset(element, each) for each in value])

    def _offsets(self, offsets: Sequence[int]) -> int:
        self.builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            self.builder.PrependUOffsetTRelative(offset)
        return int(self.builder.EndVector())
