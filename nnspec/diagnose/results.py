"""The values that a device computed: in a folder laid out as `run` writes it, or in memory."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from numpy.typing import ArrayLike

from nnspec.diagnose.trace import FOLDER
from nnspec.formats import arrays, files
from nnspec.model.dtypes import Array
from nnspec.model.errors import InvalidError, Location, located, require
from nnspec.model.graph import Value

_SUFFIXES = (".npy", ".bin")


class MissingResultsError(InvalidError):
    """The device left a test out."""


class DeviceResults(Protocol):
    """A device's values for one test, by the labels of `trace.Labels`."""

    def labels(self) -> list[str]:
        """The labels of all that looks like a result or an intermediate tensor."""

    def read(self, label: str, like: Value) -> Array | None:
        """The values of this label, if there are any, with the reference's type and shape."""

    def missing(self, label: str) -> InvalidError:
        """The error for a result that is needed and is not there."""


@dataclass(frozen=True)
class FolderResults(DeviceResults):
    folder: Path

    @classmethod
    def of_test(cls, results: Path, name: str, alone: bool) -> FolderResults:
        """`results` has a folder for each test. For a test that is compared `alone` it may be that folder itself."""
        folder = results / files.safe_name(name)
        if os.path.isdir(folder):  # noqa: PTH112 - Path's raises on a name that is too long
            return cls(folder)
        if alone and any(results.glob("result-*")):
            return cls(results)
        hint = "" if alone else "; to compare only some tests, choose them with -k"
        problem = f'has no folder "{folder.name}" with the results of that test{hint}'
        raise MissingResultsError(problem, Location(results))

    def labels(self) -> list[str]:
        results = [name for name in files.names_in(self.folder) if name.startswith("result-")]
        traced = [f"{FOLDER}/{name}" for name in files.names_in(self.folder / FOLDER)]
        return sorted(name.rpartition(".")[0] for name in (*results, *traced) if name.endswith(_SUFFIXES))

    def read(self, label: str, like: Value) -> Array | None:
        found = [path for suffix in _SUFFIXES if (path := self.folder / f"{label}{suffix}").exists()]
        if not found:
            return None
        path, sized = found[0], replace(like.tensor, shape=like.shape)
        with located(Location(path), f'"{like.name}"'):
            require(len(found) == 1, f"{found[-1].name} holds the same tensor; keep one of the two")
            return _conformed(
                arrays.from_raw(files.read_bytes(path), sized) if path.suffix == ".bin" else arrays.load(path), like
            )

    def missing(self, label: str) -> InvalidError:
        return InvalidError(f"has no {label}.npy or {label}.bin", Location(self.folder))


@dataclass(frozen=True)
class GivenResults(DeviceResults):
    values: Mapping[str, ArrayLike]

    def labels(self) -> list[str]:
        return sorted(self.values)

    def read(self, label: str, like: Value) -> Array | None:
        if label not in self.values:
            return None
        with located(like.tensor.location, f'"{like.name}"'):
            return _conformed(arrays.of(self.values[label]), like)

    def missing(self, label: str) -> InvalidError:
        return InvalidError(f"{label} is missing")


def _conformed(values: Array, like: Value) -> Array:
    storage = like.dtype.storage
    if values.dtype == f"i{storage.itemsize}" and storage.kind == "u":
        values = values.view(storage)  # a TOSA device gives unsigned values as the same bytes
    conformed = arrays.conform(values, replace(like.tensor, shape=like.shape))
    arrays.require_unrounded(values, conformed, like.tensor)  # rounding is the device's job
    return conformed
