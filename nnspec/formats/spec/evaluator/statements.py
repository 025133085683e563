"""Statements. A block's closure returns None, or the jump that ended it early."""

from __future__ import annotations

from collections.abc import Iterable
from enum import Enum
from itertools import repeat, takewhile
from typing import Any

from nnspec.formats.spec.evaluator.expressions import constant
from nnspec.formats.spec.evaluator.program import Program, builds
from nnspec.formats.spec.evaluator.scopes import RETURNED, Evaluate, Frame, Store, find
from nnspec.formats.spec.evaluator.variables import deleter, member, storer
from nnspec.formats.spec.sandbox import text
from nnspec.formats.spec.sandbox.operators import IN_PLACE
from nnspec.formats.spec.syntax.tree import Construct
from nnspec.model.errors import InvalidError


class Jump(Enum):
    BREAK = "break"
    CONTINUE = "continue"
    RETURN = "return"


@builds("start", "block")
def _block(program: Program, node: Construct) -> Evaluate:
    size_before = program.size
    statements = []
    for statement in node.children:
        offset = program.start_of(statement)
        try:
            statements.append((program.build(statement), offset))
        except RecursionError as error:
            raise program.located(error, offset) from None
    steps, spend = program.size - size_before + 1, program.meter.spend
    program.size = size_before  # the block pays for itself, each time that it runs

    start = statements[0][1] if statements else 0

    def run(frame: Frame) -> Jump | None:
        offset = start
        try:
            spend(steps)
            for statement, offset in statements:  # noqa: B007 - the handler reads it
                if type(outcome := statement(frame)) is Jump:
                    return outcome
        except Exception as error:
            raise program.located(error, offset) from None
        return None

    return run


@builds("assignment")
def _assignment(program: Program, node: Construct) -> Evaluate:
    value = program.build(node.children[-1])
    stores = [storer(program, target) for target in node.children[:-1]]

    def assign(frame: Frame) -> None:
        result = value(frame)
        for store in stores:
            store(frame, result)

    return assign


@builds("annotation")
def _annotation(program: Program, node: Construct) -> Evaluate:
    """A variable's annotation is not evaluated, and neither is a function's."""
    target, _, value = node.children
    return _assignment(program, Construct("assignment", [target, value])) if value else constant(None)


@builds("augmented_assignment")
def _augmented_assignment(program: Program, node: Construct) -> Evaluate:
    target, operator, operand = node.children
    apply = IN_PLACE[operator.value.removesuffix("=")]
    if target.type == "NAME":
        load, value, store = program.build(target), program.build(operand), storer(program, target)
        return lambda frame: store(frame, apply(load(frame), value(frame)))
    owner, key, get, put = member(program, target)
    value = program.build(operand)

    def update(frame: Frame) -> None:
        place = owner(frame), key(frame)
        put(*place, apply(get(*place), value(frame)))

    return update


@builds("jump")
def _jump(program: Program, node: Construct) -> Evaluate:
    keyword = node.children[0].value
    if keyword != "pass" and not program.in_loop:
        raise program.refuse(f'"{keyword}" is outside a loop', node)
    return constant(None if keyword == "pass" else Jump(keyword))


@builds("return_statement")
def _return(program: Program, node: Construct) -> Evaluate:
    if not program.scope or program.scope.is_class:
        raise program.refuse('"return" is outside a function', node)
    value = program.build(node.children[1]) if node.children[1] else constant(None)
    jump = Jump.RETURN

    def leave(frame: Frame) -> Jump:
        frame[RETURNED] = value(frame)
        return jump

    return leave


@builds("assertion")
def _assertion(program: Program, node: Construct) -> Evaluate:
    condition, message = (part and program.build(part) for part in node.children)

    def check(frame: Frame) -> None:
        if not condition(frame):
            raise InvalidError("assertion failed" + (f": {text.to_text(message(frame))[:1000]}" if message else ""))

    return check


@builds("deletion")
def _deletion(program: Program, node: Construct) -> Evaluate:
    return deleter(program, node.children[0])


@builds("declaration")
def _declaration(program: Program, node: Construct) -> Evaluate:
    keyword, names = node.children
    for name in names.children:
        if keyword.value == "nonlocal" and not find(program.scope, name.value):
            raise program.refuse(f'no enclosing function has a variable "{name.value}"', name)
    return constant(None)


@builds("if_statement")
def _if(program: Program, node: Construct) -> Evaluate:
    *parts, otherwise = (program.build(part) if part else constant(None) for part in node.children)
    branches = list(zip(parts[::2], parts[1::2], strict=True))

    def choose(frame: Frame) -> Any:
        for condition, block in branches:
            if condition(frame):
                return block(frame)
        return otherwise(frame)

    return choose


def _loop(program: Program, items: Evaluate, store: Store, steps: int, blocks: list[Construct]) -> Evaluate:
    with program.inside(program.scope, in_loop=True):
        body = program.build(blocks[0])
    otherwise = program.build(blocks[1]) if blocks[1] else constant(None)
    spend = program.meter.spend

    def run(frame: Frame) -> Any:
        for item in items(frame):
            spend(steps)
            store(frame, item)
            if (jump := body(frame)) is not None and jump is not Jump.CONTINUE:
                return jump if jump is Jump.RETURN else None
        return otherwise(frame)

    return run


@builds("for_statement")
def _for(program: Program, node: Construct) -> Evaluate:
    target, iterable, *blocks = node.children
    items, size_before = program.build(iterable), program.size
    with program.inside(program.scope, in_loop=False):
        store = storer(program, target)
    return _loop(program, items, store, program.size - size_before, blocks)


@builds("while_statement")
def _while(program: Program, node: Construct) -> Evaluate:
    size_before = program.size
    with program.inside(program.scope, in_loop=False):
        condition = program.build(node.children[0])

    def turns(frame: Frame) -> Iterable[Frame]:
        return takewhile(condition, repeat(frame))

    return _loop(program, turns, lambda frame, item: None, program.size - size_before, node.children[1:])
