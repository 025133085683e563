"""Parsers for the grammars in `grammar/`."""

from __future__ import annotations

import zlib
from typing import Any

from lark import Lark

from nnspec.formats.own_folders import data_folder, private_folder


def parser(name: str, **options: Any) -> Lark:
    """An LALR parser."""
    grammar = (data_folder("grammar") / f"{name}.lark").read_text(encoding="utf-8")
    folder = private_folder()
    cache = folder is not None and str(folder / f"{name}-{zlib.crc32(grammar.encode()):08x}.lalr")
    return Lark(grammar, parser="lalr", cache=cache, **options)
