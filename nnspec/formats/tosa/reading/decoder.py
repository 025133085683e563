"""A TOSA flatbuffer to a tree of tables, by the schema of the version that it has."""

from __future__ import annotations

import struct
from contextlib import suppress
from pathlib import Path

from nnspec.formats import flatbuffer
from nnspec.formats.flatbuffer import Decoder, Table
from nnspec.formats.tosa import versions
from nnspec.formats.tosa.schema import Schema
from nnspec.model.errors import InvalidError, require

IDENTIFIER = b"TOSA"
_REGION_SLOTS = 2


def _outline(**tables: str) -> flatbuffer.Schema:
    """A schema of just the fields that tell what a file is."""
    return flatbuffer.Schema("", {}, {name: flatbuffer.fields(listing) for name, listing in tables.items()})


_UNMARKED = _outline(TosaGraph="version:uint32 blocks:[Block]", Block="name:string")
_NUMBERS = _outline(
    TosaGraph="version:uint32 regions:[Region]",
    Region="name:string blocks:[Block]",
    Block="name:string operators:[Operator]",
    Operator="op:uint32 attribute_type:uint8",
)


def is_binary(content: bytes) -> bool:
    return content[4:8] == IDENTIFIER and b"\0" in content[:64]  # a comment may have the word there too


def is_unmarked(content: bytes) -> bool:
    """Whether this is a graph of the time before mid-2022, when Arm's library wrote no identifier."""
    decoder = Decoder(content, Path(), _UNMARKED)
    with suppress(InvalidError), decoder.guarded():
        return any(block["name"] == "main" for block in decoder.table(0, "TosaGraph", "")["blocks"])
    return False


def decode(content: bytes, path: Path) -> tuple[Table, Schema]:
    decoder = _Decoder(content, path, versions.schema_of("1.0"))
    with decoder.guarded():
        root = decoder.follow(0)
        version_at, body_at, software_at, *_ = (*decoder.slots(root), 0, 0, 0)
        version = decoder.table(root + version_at, "Version", "version") if version_at else None
        first = decoder.places(root + body_at)[:1] if body_at else []
        has_regions = all(len(decoder.slots(decoder.follow(at))) <= _REGION_SLOTS for at in first)
        decoder.schema = schema = versions.recorded(version, has_regions)
        if version and version["_draft"] and not (schema.is_old or software_at):
            require(_has_final_numbers(content, path), versions.EARLY_DRAFT)
        return decoder.table(0, "TosaGraph", ""), schema


class _Decoder(Decoder):
    def float(self, at: int, kind: str, path: str) -> object:
        """Read as an offset, a plain float is 0 or leads far outside the file, unless it is almost 0 itself."""
        is_plain = not at < self.follow(at) < len(self.content)
        return self.scalar(at, "float32") if is_plain else float_of(self.data(at))


def _has_final_numbers(content: bytes, path: Path) -> bool:
    """Drafts of 2024 are marked 1.0 or 1.1. Only since then has each operator the number of its attribute table."""
    graph, names = Decoder(content, path, _NUMBERS).table(0, "TosaGraph", ""), versions.schema_of("1.0").enums["Op"]
    operators = (table for region in graph["regions"] for block in region["blocks"] for table in block["operators"])
    # A variable's IDENTITY has the table of the operator that it stands for.
    return all(table["op"] in (table["attribute_type"], names.index("IDENTITY")) for table in operators)


def float_of(data: bytes) -> float:
    """Before 1.0, a float attribute is 4 bytes of float32, whatever the tensor's type."""
    require(len(data) in (0, 4) or data[4:] == bytes(4), f"a float has {len(data)} bytes, expected 4")
    return float(struct.unpack_from("<f", data)[0]) if data else 0.0
