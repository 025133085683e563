"""An operation as its reader thinks of it: `CONV_2D input=x filter=w bias=b padding=SAME stride=2x2 RELU`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import groupby
from typing import Any

import numpy as np

from nnspec.model.errors import Error
from nnspec.model.graph import Graph, Operation, OperatorSet
from nnspec.operators.registry import Argument, find

_BY_AXIS = ("stride", "dilation", "kernel")
"""Lists that read best as `2x2`."""
_SELF_EXPLAINING = {"activation": "{}", "nchw": "NCHW"}


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def arguments(operator_set: OperatorSet, operation: Operation) -> list[Argument]:
    """If the operator is unknown or they do not fit it, the inputs go by their positions."""
    try:
        return find(operator_set, operation.operator).arguments(operation)
    except Error:
        inputs = [Argument(f"input{position}", tensor) for position, tensor in enumerate(operation.inputs)]
        return inputs + [Argument(name, None, value) for name, value in operation.attributes.items()]


def subgraph_of(argument: Argument) -> Graph | None:
    named = argument.tensor.subgraph if argument.tensor else argument.setting
    return named if isinstance(named, Graph) else None


def settings(given: Sequence[Argument]) -> Iterator[str]:
    """A phrase for each setting, or group of them. A flag that is off, and no activation, need none."""
    known = [each for each in given if each.setting is not None and not subgraph_of(each)]
    for name, members in groupby(known, lambda each: each.role.partition(".")[0]):
        parts = {each.role.partition(".")[2]: each.setting for each in members}
        if parts.keys() == {"height", "width"}:
            yield f"{name}={_text(parts['height'])}x{_text(parts['width'])}"
        elif parts.keys() == {""} or parts.keys() == {"scheme"}:
            yield from _phrase(name, *parts.values())
        else:
            yield f"{name}=({', '.join(f'{part} {_text(value)}' for part, value in parts.items())})"


def _phrase(name: str, value: Any) -> Iterator[str]:
    if value is False or (isinstance(value, IntEnum) and value.name == "NONE"):
        return
    if value is True or (isinstance(value, IntEnum) and name in _SELF_EXPLAINING):
        yield _SELF_EXPLAINING.get(name, name).format(_text(value))
    elif name in _BY_AXIS and isinstance(value, list | tuple):
        yield f"{name}={'x'.join(map(str, value))}"
    else:
        yield f"{name}={_text(value)}"


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_text, value))}]"
    if isinstance(value, float):
        with np.errstate(over="ignore"):
            return str(np.float32(value) if np.float32(value).item() == value else value)
    return value.name if isinstance(value, IntEnum) else str(value)
