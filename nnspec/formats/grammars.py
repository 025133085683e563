"""Parsers for the grammars in `grammar/`."""

from __future__ import annotations

import os
import zlib
from importlib.resources import files
from pathlib import Path
from typing import Any

from lark import Lark


def parser(name: str, **options: Any) -> Lark:
    """An LALR parser. Its tables take longer to build than a small file takes to convert, so they are cached."""
    grammar = files("nnspec.grammar").joinpath(f"{name}.lark").read_text(encoding="utf-8")
    folder = _private_folder()
    cache = folder is not None and str(folder / f"{name}-{zlib.crc32(grammar.encode()):08x}.lalr")
    return Lark(grammar, parser="lalr", cache=cache, **options)


def _private_folder() -> Path | None:
    """Lark unpickles its cache, so it lives where only this user can write, or nowhere."""
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nnspec"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
        return folder if status.st_uid == os.getuid() and not status.st_mode & 0o077 else None
    except (OSError, RuntimeError, AttributeError):  # no home, or a system without user ids
        return None
