"""What is kept of an operation that runs again and again, so that its constants are read and checked only once."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from nnspec.model.graph import Operation, Value
from nnspec.operators.nnapi.operands import Slot
from nnspec.operators.nnapi.signatures import Signature


class Binding(NamedTuple):
    """An operation's arguments, but for those that are not constants."""

    is_constant: list[bool]
    constants: list[Value]
    arguments: dict[str, Any]
    varying: list[tuple[str, int, Slot]]

    @classmethod
    def of(cls, signature: Signature, inputs: Sequence[Value], arguments: dict[str, Any]) -> Binding | None:
        is_constant = [value is value.tensor.constant for value in inputs]
        varying = [(role, at, slot) for at, (role, slot) in enumerate(signature.slots) if not is_constant[at]]
        if any(role not in signature.forms for role, _, _ in varying):  # it is a part of a group
            return None
        unbound = {role: None for role, _, _ in varying}
        return cls(is_constant, list(compress(inputs, is_constant)), arguments | unbound, varying)

    def fits(self, inputs: Sequence[Value]) -> bool:
        return list(compress(inputs, self.is_constant)) == self.constants


bindings: WeakKeyDictionary[Operation, Binding | None] = WeakKeyDictionary()
