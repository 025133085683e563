"""What a flatbuffer schema says, and the tree of tables that both text and binary files become.

A field's kind is a scalar (`int32`, `bool`...), `string`, `bytes`, an enum's or a table's name, or `[kind]` for a
vector. A `union` is the table that the field before it names. A `float` is a plain one or the bytes of one.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from nnspec.model.errors import InvalidError, Location, suggestion

SCALARS = {"bool": "?", "int16": "h", "int32": "i", "uint32": "I", "uint64": "Q"}
"""Their codes in the `struct` module."""

_EMPTY: dict[str, Any] = {"bool": False, "string": "", "bytes": b"", "float": 0.0, "int32": 0, "uint32": 0, "uint64": 0}
_VERSION_DEFAULTS = {"_major": -1, "_minor": -1, "_patch": -1, "_micro": -1, "_draft": True}


class Table(dict[str, Any]):
    """Every field of one table. An enum is its name, a vector is a tuple, and a missing table is None."""

    __slots__ = ("location",)
    location: Location


@dataclass(frozen=True, eq=False)
class Schema:
    version: str
    enums: Mapping[str, tuple[str, ...]]
    """The names of the values, from 0."""
    tables: Mapping[str, Mapping[str, str]]
    """The kinds of the fields, in slot order."""
    attributes: Mapping[str, str]
    """The table that holds each operator's attributes."""
    later: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The values that later versions append to an enum, so that they can be refused by name."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Other names that a field has had."""

    @property
    def is_old(self) -> bool:
        return self.version != "1.0"

    @cached_property
    def defaults(self) -> dict[str, dict[str, Any]]:
        return {
            table: {name: _VERSION_DEFAULTS.get(name, self._empty(kind)) for name, kind in fields.items()}
            for table, fields in self.tables.items()
        }

    def _empty(self, kind: str) -> Any:
        return self.enums[kind][0] if kind in self.enums else () if kind[0] == "[" else _EMPTY.get(kind)

    def new_table(self, kind: str, location: Location) -> Table:
        table = Table(self.defaults[kind])
        table.location = location
        return table

    def enum_name(self, kind: str, value: int | str) -> str:
        """The name of an enum's value, given by number or by name."""
        names = self.enums[kind]
        if isinstance(value, int):
            if 0 <= value < len(names):
                return names[value]
            known = (*names, *self.later.get(kind, ()))
            value = known[value] if 0 <= value < len(known) else str(value)
        if value not in names:
            near = "" if value in self.later.get(kind, ()) else suggestion(value, names)
            raise InvalidError(f'TOSA {self.version} has no {_ENUM_NOUNS.get(kind, kind)} "{value[:100]}"{near}')
        return value


_ENUM_NOUNS = {"Op": "operator", "DType": "type", "Attribute": "attribute table"}


def fields(listing: str) -> dict[str, str]:
    """From `name:kind name:kind`."""
    return dict(entry.split(":") for entry in listing.split())


def words(listing: str) -> tuple[str, ...]:
    return tuple(listing.split())
