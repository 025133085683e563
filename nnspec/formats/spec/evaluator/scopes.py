"""Where each name lives. A function's variables are slots of a list, found while the tree is turned into closures."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from nnspec.formats.spec.syntax.tree import Construct, Syntax, Token

Frame: TypeAlias = list[Any]
"""The enclosing frame, the value being returned, and then the variables."""
ENCLOSING, RETURNED, FIRST_VARIABLE = range(3)
UNBOUND: Any = object()

Evaluate: TypeAlias = Callable[[Frame], Any]
Store: TypeAlias = Callable[[Frame, Any], None]


@dataclass(eq=False, repr=False)
class Namespace:
    """The variables of a function, a comprehension or a class's body."""

    enclosing: Namespace | None
    slots: dict[str, int]
    global_names: set[str] = field(default_factory=set)
    is_class: bool = False

    @classmethod
    def of(cls, enclosing: Namespace | None, names: Iterable[str]) -> Namespace:
        return cls(enclosing, {name: slot for slot, name in enumerate(dict.fromkeys(names), FIRST_VARIABLE)})

    @classmethod
    def of_function(cls, enclosing: Namespace | None, parameters: list[str], body: Construct) -> Namespace:
        declared: dict[str, str] = {}
        bound = []
        for statement in _statements(body):
            if statement.type == "declaration":
                keyword, names = statement.children
                declared |= {name.value: keyword.value for name in names.children}
            bound += _bound_by(statement)
        scope = cls.of(enclosing, [*parameters, *(name for name in bound if name not in declared)])
        scope.global_names = {name for name, keyword in declared.items() if keyword == "global"}
        return scope


def find(scope: Namespace | None, name: str) -> tuple[int, int] | None:
    """How many frames out a variable is, and its slot there. None for a global."""
    distance = 0
    while scope and name not in scope.global_names:
        if name in scope.slots and not (scope.is_class and distance):  # methods do not see their class's names
            return distance, scope.slots[name]
        scope, distance = scope.enclosing, distance + 1
    return None


def target_names(target: Syntax) -> Iterator[str]:
    if isinstance(target, Token):
        if target.type == "NAME":
            yield target.value
    elif target.type in ("tuple", "list", "starred"):
        for part in target.children:
            yield from target_names(part)


def imported_name(alias: Construct) -> Token:
    dotted_name, new_name = alias.children
    name: Token = new_name or dotted_name.children[0]
    return name


def _statements(block: Construct) -> Iterator[Construct]:
    for statement in block.children:
        if isinstance(statement, Construct):
            yield statement
            if statement.type in ("if_statement", "while_statement", "for_statement"):
                for part in statement.children:
                    if part and part.type == "block":
                        yield from _statements(part)


def _bound_by(statement: Construct) -> list[str]:
    parts = statement.children
    match statement.type:
        case "assignment":
            targets = parts[:-1]
        case "augmented_assignment" | "for_statement" | "definition" | "class_definition" | "annotation" | "deletion":
            targets = parts[:1]
        case "import_modules" | "import_members":
            targets = [imported_name(part) for part in parts if part.type == "alias"]
        case _:
            targets = []
    return [name for target in targets for name in target_names(target)]
