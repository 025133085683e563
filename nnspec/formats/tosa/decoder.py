"""A TOSA flatbuffer to a tree of tables, by the schema of the version that it has."""

from __future__ import annotations

import struct
from pathlib import Path

from nnspec.formats.flatbuffer import Decoder, Table
from nnspec.formats.tosa import versions
from nnspec.formats.tosa.schema import Schema
from nnspec.model.errors import require

IDENTIFIER = b"TOSA"
_REGION_SLOTS = 2


def is_binary(content: bytes) -> bool:
    return content[4:8] == IDENTIFIER and b"\0" in content[:64]  # a comment may have the word there too


def decode(content: bytes, path: Path) -> tuple[Table, Schema]:
    decoder = _Decoder(content, path, versions.schema_of("1.0"))
    with decoder.guarded():
        root = decoder.follow(0)
        version_at, body_at, *_ = (*decoder.slots(root), 0, 0)
        version = decoder.table(root + version_at, "Version", "version") if version_at else None
        first = decoder.places(root + body_at)[:1] if body_at else []
        has_regions = all(len(decoder.slots(decoder.follow(at))) <= _REGION_SLOTS for at in first)
        decoder.schema = schema = versions.recorded(version, has_regions)
        graph = decoder.table(0, "TosaGraph", "")
        if version and not schema.is_old and version["_draft"] and version["_patch"] == 0:
            _check_numbering(graph)
    return graph, schema


class _Decoder(Decoder):
    def float(self, at: int, kind: str, path: str) -> object:
        """Read as an offset, a plain float is 0 or leads far outside the file, unless it is almost 0 itself."""
        is_plain = not at < self.follow(at) < len(self.content)
        return self.scalar(at, "float32") if is_plain else float_of(self.data(at))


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
    return float(struct.unpack_from("<f", data)[0]) if data else 0.0
