"""The classes that a spec defines, and their instances."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from nnspec.formats.spec.sandbox import meter
from nnspec.formats.spec.sandbox.values import Builtin, Exposed, Opaque


class OwnFunction(Opaque):
    """A function that the spec defines. As a member of a class it is a method."""

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        raise NotImplementedError


@dataclass(eq=False, repr=False)
class OwnClass(Opaque):
    name: str
    base: OwnClass | None
    members: dict[str, Any]

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Instance:
        meter.current().spend(20)
        instance = Instance(self)
        if owner := self.owner_of("__init__"):
            owner.members["__init__"](instance, *arguments, **keywords)
        elif arguments or keywords:
            raise TypeError(f"{self.name}() takes no arguments")
        return instance

    def lineage(self) -> Iterator[OwnClass]:
        kind: OwnClass | None = self
        while kind:
            meter.current().spend(1)
            yield kind
            kind = kind.base

    def owner_of(self, name: str) -> OwnClass | None:
        return next((kind for kind in self.lineage() if name in kind.members), None)


class Instance(Exposed):
    def __init__(self, kind: OwnClass) -> None:
        self.kind, self.members = kind, dict[str, Any]()
        self._number = meter.current().steps_left  # in place of an address, which would differ from run to run

    def __repr__(self) -> str:
        return f"<{self.kind.name} object {self._number}>"

    def __copy__(self) -> Instance:
        meter.reserve(len(self.members))
        clone = Instance(self.kind)
        clone.members.update(self.members)
        return clone


def members_of(value: Instance | OwnClass, name: str) -> dict[str, Any]:
    """The member of this name, alone. If there is none, all the names that there are, for a suggestion."""
    kind, own = (value.kind, value.members) if isinstance(value, Instance) else (value, {})
    if name in own:
        return {name: own[name]}
    if not (owner := kind.owner_of(name)):
        return dict.fromkeys([*own, *kind.members])
    member = owner.members[name]
    is_method = kind is not value and isinstance(member, OwnFunction)
    return {name: Builtin(name, partial(member, value)) if is_method else member}
