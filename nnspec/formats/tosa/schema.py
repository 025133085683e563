"""What a TOSA schema says. Text and binary files both become its tree of tables.

To the kinds of field that every flatbuffer has it adds `float`: a plain one, or the bytes of one.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from nnspec.formats import flatbuffer
from nnspec.model.errors import InvalidError, suggestion

_ENUM_NOUNS = {"Op": "operator", "DType": "type", "Attribute": "attribute table"}


@dataclass(frozen=True, eq=False)
class Schema(flatbuffer.Schema):
    attributes: Mapping[str, str]
    """The table that holds each operator's attributes."""
    later: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The values that later versions append to an enum, so that they can be refused by name."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Other names that a field has had."""

    identifier: ClassVar = b"TOSA"
    given_defaults: ClassVar = {"_major": -1, "_minor": -1, "_patch": -1, "_micro": -1, "_draft": True}

    @property
    def is_old(self) -> bool:
        return self.version < "1.0"

    def empty(self, kind: str) -> Any:
        return 0.0 if kind == "float" else super().empty(kind)

    def enum_scalar(self, kind: str) -> str:
        return "uint8" if kind == "Attribute" else "uint32"

    def enum_name(self, kind: str, value: int | str) -> str:
        """The name of an enum's value, given by number or by name."""
        names = self.enums[kind]
        if isinstance(value, int):
            if 0 <= value < len(names) and names[value]:
                return names[value]
            known = (*names, *self.later.get(kind, ()))
            value = (0 <= value < len(known) and known[value]) or str(value)
        if not value or value not in names:
            later = "" if self.is_old else "; the 1.1 draft has it, but the file is not marked so"
            near = later if value in self.later.get(kind, ()) else suggestion(value, names)
            raise InvalidError(f'TOSA {self.version} has no {_ENUM_NOUNS.get(kind, kind)} "{value[:100]}"{near}')
        return value

    def meet_later_slot(self, kind: str) -> None:
        raise InvalidError(f"a later slot is used; in TOSA {self.version}, {kind} has no such field")
