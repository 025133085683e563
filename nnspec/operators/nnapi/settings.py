"""Reading and changing an operation's settings: the operands that serve as its attributes, such as a stride."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nnspec.model.dtypes import frozen
from nnspec.model.graph import Operation, Tensor
from nnspec.operators.nnapi import OPERATORS


def settings_of(operation: Operation) -> dict[str, Any]:
    """The constant settings by role: members of enums, flags, numbers and lists."""
    return {
        role: slot.bind(tensor.constant)
        for role, slot, tensor in OPERATORS[operation.operator].operands(operation)
        if slot.is_setting and not tensor.omitted and tensor.constant
    }


def with_settings(operation: Operation, settings: Mapping[str, Any]) -> Operation:
    """The operation with other values for some of its settings, by role."""

    def changed(tensor: Tensor, value: Any) -> Tensor:
        data = frozen(tensor.dtype.narrow(np.array(value)))
        return replace(tensor, shape=data.shape, data=data)

    operands = OPERATORS[operation.operator].operands(operation)
    inputs = [changed(tensor, settings[role]) if role in settings else tensor for role, _, tensor in operands]
    return replace(operation, inputs=tuple(inputs))


def without_defaults(operation: Operation) -> Operation:
    """The operation without the last settings that only repeat their defaults, as Android's runtime makes it."""
    declaration = OPERATORS[operation.operator]
    settings, count = settings_of(operation), len(operation.inputs)
    for name, form in reversed(declaration.signature(operation).forms.items()):
        values = [settings.get(role) for role, _ in form.slots(name)]
        if None in values or form.take(iter(values)) != declaration.parameters.defaults.get(name):
            break
        count -= len(values)
    return replace(operation, inputs=operation.inputs[:count])
