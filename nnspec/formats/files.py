"""Reading users' files within the limits, and writing ours whole or not at all."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

from nnspec.model import limits
from nnspec.model.errors import InvalidError, Location, OutputError

Content: TypeAlias = bytes | Iterable[str]
"""A file's bytes, or its text in pieces so that it never has to be in memory whole."""


def read_bytes(path: Path) -> bytes:
    try:
        limits.check("file_size", path.stat().st_size, "the file's size", Location(path))
        if not path.is_file():
            raise InvalidError("not a regular file", Location(path))
        return path.read_bytes()
    except OSError as error:
        raise InvalidError(f"cannot read it: {error.strerror}", Location(path)) from None


def decode(content: bytes, path: Path) -> str:
    """UTF-8 text without its byte-order mark, and with every line ending in a line feed."""
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        place = Location(path, error.object.count(b"\n", 0, error.start) + 1)
        raise InvalidError("not UTF-8 text; save the file as UTF-8", place) from None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)


def write(path: Path, content: Content) -> None:
    partial = path.with_name(f".nnspec-{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                file.writelines([content] if isinstance(content, bytes) else map(str.encode, content))
            partial.replace(path)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise
    except OSError as error:
        raise OutputError(f"cannot write it: {error.strerror}", Location(path)) from None
