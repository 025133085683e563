"""The spec grammar's tables. Lark makes them, and they are kept: to load Lark takes longer than a small spec does."""

from __future__ import annotations

import json
import zlib
from contextlib import suppress
from typing import TypeAlias, TypedDict

from nnspec.formats import files
from nnspec.formats.own_folders import grammar_and_cache
from nnspec.model.errors import Error

Reduction: TypeAlias = tuple[str, int, str | None, list[int | None] | None, bool]
"""A rule of the grammar:

- its symbol, and how many values it takes;
- its node's type, or None if its children go to the parent;
- the children, as offsets from the end of the values, with None for a part that was left out. There is no list if the
  rule's one value passes through;
- whether an only child stands for the node.
"""

_LAYOUT = 2  # of `Tables`


class Tables(TypedDict):
    fixed: dict[str, str]
    """The tokens that have one text, by that text, longest first."""
    patterns: dict[str, str]
    """The regular expressions of the others, in the order in which they are tried."""
    states: list[dict[str, int]]
    """What each symbol leads to: the number of a state, or `~` that of a reduction. Parsing starts in state 0."""
    reductions: list[Reduction]


def load() -> Tables:
    grammar, kept = grammar_and_cache("spec", f"{_LAYOUT}.tables")
    with suppress(OSError):  # a cache that is missing or damaged is no reason to fail
        checksum, _, text = (kept.read_bytes() if kept else b"").partition(b"\n")
        if checksum == _checksum(grammar, text):
            return json.loads(text)  # type: ignore[no-any-return]

    from nnspec.formats.spec.syntax.table_maker import tables_of

    made = tables_of(grammar)
    if kept:
        text = json.dumps(made, separators=(",", ":")).encode()
        with suppress(Error):
            files.write(kept, _checksum(grammar, text) + b"\n" + text)
    return made


def _checksum(grammar: str, text: bytes) -> bytes:
    return b"%08x" % zlib.crc32(grammar.encode() + text)
