"""Where grammars and templates are, and where they are kept compiled: that takes longer than a small conversion."""

from __future__ import annotations

import os
import zlib
from importlib import import_module
from pathlib import Path


def private_folder() -> Path | None:
    """Lark and Jinja trust their caches, so those live where only this user can write, or nowhere."""
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nnspec"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
        return folder if status.st_uid == os.getuid() and not status.st_mode & 0o077 else None
    except (OSError, RuntimeError, AttributeError):  # no home, or a system without user ids
        return None


def grammar_and_cache(name: str, suffix: str) -> tuple[str, Path | None]:
    """A grammar's text, and the file that keeps what is made of that text."""
    grammar, folder = (data_folder("grammar") / f"{name}.lark").read_text(encoding="utf-8"), private_folder()
    return grammar, folder and folder / f"{name}-{zlib.crc32(grammar.encode()):08x}.{suffix}"


def data_folder(name: str) -> Path:
    """The package's `grammar` or `templates` folder. `importlib.resources` is slower to load than they are."""
    return Path(import_module(f"nnspec.{name}").__path__[0])
