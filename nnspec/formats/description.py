"""A test folder's `desc.json`, and the files that it names."""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from nnspec.formats import files
from nnspec.model import limits
from nnspec.model.errors import InvalidError, Location, located, require, suggestion

_NOUNS = {str: "a string", list: "a list of strings", bool: "true or false", dict: "an object", int: "a number"}


class Folder(NamedTuple):
    path: Path
    root: Path
    """What the user named, which the test's own folder is in."""

    @property
    def name(self) -> str:
        return self.path.name if self.path.name not in ("", "..") else self.path.resolve().name

    def data_file(self, name: str) -> Path | None:
        """The file that holds a tensor's values. The conformance suite names `x.npy`, but holds `x.json`."""
        return next(filter(os.path.lexists, map(self.inside, (name, name.removesuffix(".npy") + ".json"))), None)

    def inside(self, name: str) -> Path:
        require(name.isprintable(), f"{name!r} is not a file's name")
        path = self.path / name
        if "/" in name or name == ".." or os.path.islink(path):  # noqa: PTH114 - Path's raises on a long name
            target, own, root = (Path(os.path.realpath(each)) for each in (path, self.path, self.root))
            if not (target.is_relative_to(own) or target.is_relative_to(root)):
                needed = os.path.commonpath([target, own])
                raise InvalidError(
                    f'"{name}" leads outside the source that was named; if it is to be read, name "{needed}"'
                )
        return path


def read_description(desc: Path, required: Collection[str], fields: Mapping[str, type]) -> dict[str, Any]:
    with located(Location(desc)):
        try:
            description = json.loads(files.decode_json(files.read_bytes(desc), desc))
        except json.JSONDecodeError as error:
            raise InvalidError(f"not strict JSON: {error.msg}", Location(desc, error.lineno, error.colno)) from None
        except ValueError:
            raise InvalidError("a number is too long") from None
        except RecursionError:
            raise limits.exceeded("nesting", "the depth of brackets") from None
        require(isinstance(description, dict), "expected an object")
        for name, value in description.items():
            if name not in fields:
                raise InvalidError(f'unknown field "{name}"{suggestion(name, fields)}')
            items = value if isinstance(value, list) else []
            if type(value) is not fields[name] or not all(isinstance(item, str) for item in items):
                raise InvalidError(f"{name} must be {_NOUNS[fields[name]]}")
        missing = [name for name in required if name not in description]
        require(not missing, f"lacks {', '.join(missing)}")
    return dict(description)
