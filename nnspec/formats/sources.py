"""Finding sources, and telling their formats apart."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from nnspec.formats import files
from nnspec.model.errors import InvalidError, Location
from nnspec.model.testcase import TestCase

DESCRIPTION = "desc.json"
_SPEC_SUFFIX = ".mod.py"
_JSON5_START = re.compile(r"\s*(\{|//|/\*)")
_DESCRIPTION_KEY = re.compile(r'[{,]\s*"(tosa_file|ifm_name|ofm_name)"\s*:')


class Source(NamedTuple):
    path: Path
    folder: Path = Path()
    """Where the source lies below the folder that was searched."""

    @property
    def is_test_folder(self) -> bool:
        return self.path.name == DESCRIPTION

    @property
    def name(self) -> str:
        return self.path.parent.resolve().name if self.is_test_folder else self.path.name

    @property
    def stem(self) -> str:
        return self.name if self.is_test_folder else self.name.split(".")[0]


def find(path: Path, skip: Path | None = None) -> list[Source]:
    """The sources that `path` stands for, in a stable order. A search leaves out hidden folders and `skip`."""
    if not os.path.isdir(path):  # noqa: PTH112 - unlike Path's, it never raises
        return [Source(path)]
    return list(_search(path, os.path.realpath(path), Path(), {os.path.realpath(skip or path)})) or [Source(path)]


def _search(folder: Path, real: str, below: Path, seen: set[str]) -> Iterator[Source]:
    """Links are followed, but no folder is searched twice. `real` is the folder's path without links."""
    seen.add(real)
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError:
        yield Source(folder, below)  # reading it reports the cause
        return
    for entry in entries:
        if entry.name.startswith("."):
            continue
        if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
            target = os.path.realpath(entry) if entry.is_symlink() else os.path.join(real, entry.name)  # noqa: PTH118
            if target not in seen:
                yield from _search(folder / entry.name, target, below / entry.name, seen)
        elif entry.name == DESCRIPTION:
            yield Source(folder / entry.name, below.parent)
        elif entry.name.endswith(_SPEC_SUFFIX):
            yield Source(folder / entry.name, below)


def read(path: Path) -> list[TestCase]:
    """The tests in one file, whose format is known by its content."""
    if os.access(path, os.R_OK) and path.is_dir():
        raise InvalidError(f"no spec (*{_SPEC_SUFFIX}) and no TOSA test ({DESCRIPTION}) in this folder", Location(path))
    content = files.read_bytes(path)
    is_binary = b"\0" in content[:8]
    if is_binary and content[4:8] != b"TOSA" and not content.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise InvalidError('a binary file without the identifier "TOSA": neither a spec nor a graph', Location(path))
    if content[4:8] == b"TOSA" and is_binary:
        return [_read_graph(content, path)]
    text = files.decode(content, path)
    if not _JSON5_START.match(text):
        from nnspec.formats import spec

        del content  # a large spec would be in memory twice
        return spec.read(text, path)
    if _DESCRIPTION_KEY.search(text):
        from nnspec.formats import tosa

        return [tosa.read_folder(path)]
    return [_read_graph(content, path)]


def _read_graph(content: bytes, path: Path) -> TestCase:
    from nnspec.formats import tosa

    return tosa.read_graph(content, path)


def marked_to_fail(source: Source) -> bool:
    """Whether a source that cannot be read says that it is meant to be refused."""
    from nnspec.formats import tosa

    return source.is_test_folder and tosa.marked_to_fail(source.path)
