"""The values that a device computed, in a folder laid out as `run` writes it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nnspec.analysis.trace import FOLDER
from nnspec.formats import arrays, files
from nnspec.model.dtypes import Array
from nnspec.model.errors import InvalidError, Location, located, require
from nnspec.model.graph import Value

_SUFFIXES = (".npy", ".bin")


@dataclass(frozen=True)
class DeviceResults:
    folder: Path

    @classmethod
    def of_test(cls, results: Path, name: str, alone: bool) -> DeviceResults:
        """`results` has a folder for each test. For a test that is compared `alone` it may be that folder itself."""
        folder = results / files.safe_name(name)
        if folder.is_dir():
            return cls(folder)
        if alone and any(results.glob("result-*")):
            return cls(results)
        hint = "" if alone else "; to compare only some tests, choose them with -k"
        raise InvalidError(f'has no folder "{folder.name}" with the results of that test{hint}', Location(results))

    def labels(self) -> list[str]:
        """Of every file that looks like a result or an intermediate tensor."""
        paths = (*self.folder.glob("result-*"), *self.folder.glob(f"{FOLDER}/*"))
        relative = (path.relative_to(self.folder) for path in paths if path.suffix in _SUFFIXES)
        return sorted(path.with_suffix("").as_posix() for path in relative)

    def read(self, label: str, like: Value) -> Array | None:
        """The values in the file of this label, if there is one, with the reference's type and shape."""
        found = [path for suffix in _SUFFIXES if (path := self.folder / f"{label}{suffix}").exists()]
        if not found:
            return None
        path, storage = found[0], like.dtype.storage
        with located(Location(path), f'"{like.name}"'):
            require(len(found) == 1, f"{found[-1].name} holds the same tensor; keep one of the two")
            values = _raw(path, like) if path.suffix == ".bin" else arrays.load(path)
            if values.dtype.kind == "i" and values.dtype == f"i{storage.itemsize}" and storage.kind == "u":
                values = values.view(storage)  # a TOSA device gives unsigned values as the same bytes
            return arrays.conform(values, replace(like.tensor, shape=like.shape))


def _raw(path: Path, like: Value) -> Array:
    content, storage = files.read_bytes(path), like.dtype.storage
    expected = f"expected {like.data.nbytes:,} for {like.dtype} of shape {list(like.shape)}"
    require(len(content) == like.data.nbytes, f"has {len(content):,} bytes, {expected}")
    return np.frombuffer(content, np.uint8 if storage.kind == "b" else storage)
