"""Reading names, and storing into names, attributes, items and patterns of them."""

from __future__ import annotations

from itertools import islice
from typing import Any

from nnspec.formats.spec.evaluator.program import Program, builds
from nnspec.formats.spec.evaluator.scopes import ENCLOSING, UNBOUND, Evaluate, Frame, Store, find
from nnspec.formats.spec.sandbox import attributes, operators
from nnspec.formats.spec.sandbox.values import listed
from nnspec.formats.spec.syntax.tree import Construct, Syntax, Token


@builds("NAME")
def load(program: Program, token: Token) -> Evaluate:
    name, offset = token.value, token.offset
    if not (place := find(program.scope, name)):
        return _load_global(program, name, offset)
    distance, slot = place
    if program.scope and program.scope.is_class and not distance:
        outside = _load_global(program, name, offset)
        return lambda frame: outside(frame) if frame[slot] is UNBOUND else frame[slot]

    def load_variable(frame: Frame) -> Any:
        value = (_outer(frame, distance) if distance else frame)[slot]
        if value is UNBOUND:
            raise program.script.error(f'"{name}" is used before it is given a value', offset)
        return value

    return load_variable


def _load_global(program: Program, name: str, offset: int) -> Evaluate:
    variables = program.globals
    if name not in program.assigned:
        program.first_uses.setdefault(name, offset)
        if not program.repeats:
            program.used_too_early.add(name)

    def load_global(frame: Frame) -> Any:
        try:
            return variables[name]
        except KeyError:
            return program.unassigned(name, offset)

    return load_global


def _outer(frame: Frame, distance: int) -> Frame:
    while distance:
        frame, distance = frame[ENCLOSING], distance - 1
    return frame


def storer(program: Program, target: Syntax) -> Store:
    """The closure that assigns to a target. The caller gives a location to the errors that it raises."""
    program.size += 1
    if isinstance(target, Token) and target.type == "NAME":
        return _name_storer(program, target.value)
    if isinstance(target, Construct) and target.type in ("tuple", "list"):
        return _unpacker(program, target)
    owner, key, _, store = member(program, target)
    return lambda frame, value: store(owner(frame), key(frame), value)


def member(program: Program, target: Syntax) -> tuple[Evaluate, Evaluate, Any, Any]:
    """An attribute or an item: its owner, its key, and the functions that get and set it."""
    if isinstance(target, Token) or target.type not in ("attribute", "subscript", "subscript_by_numbers"):
        raise program.refuse("only a name, an attribute or an item can be assigned to", target)
    owner, key = target.children
    if target.type == "attribute":
        return program.build(owner), lambda frame: key.value, attributes.get, attributes.assign
    index = key if target.type == "subscript" else Token("NUMBER", tuple(key.value), key.offset)
    program.size += len(key.value) if target.type == "subscript_by_numbers" else 0
    return program.build(owner), program.build(index), operators.get_item, operators.set_item


def _name_storer(program: Program, name: str) -> Store:
    if not (place := find(program.scope, name)):
        program.assigned.add(name)
        variables = program.globals

        def store_global(frame: Frame, value: Any) -> None:
            variables[name] = value

        return store_global
    distance, slot = place

    def store(frame: Frame, value: Any) -> None:
        (_outer(frame, distance) if distance else frame)[slot] = value

    return store


def _unpacker(program: Program, pattern: Construct) -> Store:
    stars = [at for at, part in enumerate(pattern.children) if part.type == "starred"]
    if len(stars) > 1:
        raise program.refuse("only one target can have a star", pattern)
    stores = [storer(program, part.children[0] if part.type == "starred" else part) for part in pattern.children]
    needed = len(stores) - len(stars)

    def unpack(frame: Frame, value: Any) -> None:
        is_exact = type(value) is tuple and len(value) == needed and not stars
        items: Any = value if is_exact else listed(value) if stars else list(islice(value, needed + 1))
        if len(items) < needed or (len(items) > needed and not stars):
            found = len(items) if len(items) < needed else "more"
            raise ValueError(f"expected {needed} values to unpack, found {found}")
        for star in stars:
            end = star + len(items) - needed
            items[star:end] = [items[star:end]]
        for store, item in zip(stores, items):  # noqa: B905 - counted above
            store(frame, item)

    return unpack


def deleter(program: Program, target: Syntax) -> Evaluate:
    if isinstance(target, Construct) and target.type in ("tuple", "list"):
        parts = [deleter(program, part) for part in target.children]
        return lambda frame: [delete(frame) for delete in parts]
    if isinstance(target, Token) and target.type == "NAME":
        check, store = program.build(target), storer(program, target)
        if find(program.scope, target.value):
            return lambda frame: (check(frame), store(frame, UNBOUND))
        return lambda frame: (check(frame), program.globals.pop(target.value))
    if target.type == "attribute":
        raise program.refuse("a spec cannot delete an attribute", target)
    owner, key, _, _ = member(program, target)
    return lambda frame: operators.delete_item(owner(frame), key(frame))
