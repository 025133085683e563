"""The small functions that a declaration is made of. Each names the operands that it wants."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import Any, TypeAlias

from nnspec.model.dtypes import Shape

Rule: TypeAlias = Callable[..., Any]
"""A function that takes whichever of the operator's operands and attributes it names."""


def call(rule: Rule, arguments: Mapping[str, Any]) -> Any:
    """Give a rule the arguments that it names."""
    return rule(*map(arguments.__getitem__, parameters(rule)))


@cache
def parameters(rule: Rule) -> tuple[str, ...]:
    code = rule.__code__
    return code.co_varnames[: code.co_argcount]


def require_offered(operator: str, rule: Rule | None, offered: Collection[str]) -> None:
    """Check that a rule takes only names that it is offered, so that a mistyped one fails at import."""
    if rule and (unknown := set(parameters(rule)).difference(offered)):
        raise ValueError(f"{operator}: {rule.__name__} takes {min(unknown)}, which it is not given")


def listed_shapes(shapes: Shape | list[Shape]) -> list[Shape]:
    return shapes if isinstance(shapes, list) else [shapes]
