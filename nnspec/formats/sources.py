"""Finding the files that hold tests."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from nnspec.formats import files, readers
from nnspec.formats.readers import DESCRIPTION, READERS, Reach
from nnspec.model import limits
from nnspec.model.errors import Error, InvalidError, Location
from nnspec.model.testcase import TestCase


class Source(NamedTuple):
    path: Path
    folder: Path = Path()
    """Where the source lies below the folder that was searched."""
    reach: Reach = Reach()

    @property
    def is_test_folder(self) -> bool:
        return self.path.name == DESCRIPTION

    @property
    def name(self) -> str:
        return self.path.parent.resolve().name if self.is_test_folder else self.path.name

    @property
    def stem(self) -> str:
        if self.is_test_folder:
            return self.name
        endings = (reader.ending for reader in READERS if reader.ending and self.name.endswith(reader.ending))
        return next((self.name.removesuffix(ending) for ending in endings), self.name.partition(".")[0])


def find(path: Path, skip: Path | None = None, modules: tuple[Path, ...] = ()) -> list[Source]:
    """The sources that `path` stands for, in a stable order. A search leaves out hidden folders and `skip`."""
    is_folder = os.path.isdir(path)  # noqa: PTH112 - unlike Path's, it never raises
    found = list(_search(path, os.path.realpath(path), Path(), {os.path.realpath(skip or path)})) if is_folder else []
    root = path if is_folder else None
    return [each._replace(reach=Reach(root, (each.path.parent, *modules))) for each in found or [Source(path)]]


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
        elif any(reader.finds(entry.name) for reader in READERS):
            yield Source(folder / entry.name, below.parent if entry.name == DESCRIPTION else below)


def read(source: Source) -> list[TestCase]:
    """The tests in one file, whose format is known by its content."""
    path = source.path
    if os.access(path, os.R_OK) and path.is_dir():
        searched = (f"no {reader.noun} ({reader.searched})" for reader in reversed(READERS) if reader.searched)
        raise InvalidError(f"{' and '.join(searched)} in this folder", Location(path))
    return readers.read(path, files.read_bytes(path), source.reach)


def load(
    path: str | PathLike[str],
    *,
    on_error: Callable[[Error], object] | None = None,
    modules: Iterable[str | PathLike[str]] = (),
) -> list[TestCase]:
    """The tests of any source. With `on_error`, a bad file's error is handed to it, and the other files are read.

    Specs may import from their own folders, and from `modules`.
    """
    tests = []
    for source in find(Path(path), modules=tuple(map(Path, modules))):
        try:
            tests += read(source)
        except Error as error:
            if on_error is None:
                raise
            on_error(error)
    return tests


def loads(content: str | bytes, name: str = "test") -> list[TestCase]:
    """The tests of a spec, a graph or a model that is in memory. `name` stands for the file's."""
    data = content.encode(errors="surrogatepass") if isinstance(content, str) else bytes(content)
    limits.check("file_size", len(data), "the content's size", Location(Path(name)))
    return readers.read(Path(name), data)
