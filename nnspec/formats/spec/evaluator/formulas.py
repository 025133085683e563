"""Groups a flat run of operands and operators by Python's precedence."""

from __future__ import annotations

from collections import deque
from typing import Any, NamedTuple

from nnspec.formats.spec.evaluator.expressions import constant
from nnspec.formats.spec.evaluator.program import Program, builds
from nnspec.formats.spec.evaluator.scopes import Evaluate, Frame
from nnspec.formats.spec.sandbox.operators import BINARY, COMPARISONS, ON_WORDS, UNARY
from nnspec.formats.spec.syntax.tree import Construct

_LEVELS = [["or"], ["and"], ["not"], COMPARISONS, ["|"], ["^"], ["&"], ["<<", ">>"], ["+", "-"]]
_LEVELS += [["*", "/", "//", "%", "@"], ["sign"], ["**"]]
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS) for symbol in symbols}


class _Link(NamedTuple):
    """An operator with the operand on its right."""

    symbol: str
    offset: int
    operand: Evaluate


@builds("formula")
def _formula(program: Program, node: Construct) -> Evaluate:
    first, second, *rest = node.children
    if not rest and _symbol(first) == "-" and second.type == "NUMBER":
        return constant(-program.build(second)([]))
    return _group(program, deque(node.children), 0)


def _symbol(operator: Construct) -> str:
    return " ".join(token.value for token in operator.children)


def _group(program: Program, parts: deque[Any], lowest: int) -> Evaluate:
    """Take an operand from `parts`, and each following operator whose precedence is `lowest` or more."""
    result = _operand(program, parts, lowest)
    while parts and (level := _PRECEDENCE[_symbol(parts[0])]) >= lowest:
        links = []
        while parts and _PRECEDENCE[symbol := _symbol(parts[0])] == level:
            offset = parts.popleft().children[0].offset
            program.size += 1
            links.append(_Link(symbol, offset, _group(program, parts, level - 1 if symbol == "**" else level + 1)))
        combine = (
            _logical
            if links[0].symbol in ("and", "or")
            else _comparison
            if links[0].symbol in COMPARISONS
            else _arithmetic
        )
        result = combine(program, result, links)
    return result


def _operand(program: Program, parts: deque[Any], lowest: int) -> Evaluate:
    part = parts.popleft()
    if part.type != "prefix":
        return program.build(part)
    symbol, offset = _symbol(part), part.children[0].offset
    if symbol == "not" and lowest > _PRECEDENCE["not"]:
        raise program.refuse('put brackets around this "not"', part)
    operand = _group(program, parts, _PRECEDENCE["not" if symbol == "not" else "sign"])
    apply = UNARY[symbol]
    program.size += 1

    def evaluate(frame: Frame) -> Any:
        try:
            return apply(operand(frame))
        except Exception as error:
            raise program.located(error, offset) from None

    return evaluate


def _arithmetic(program: Program, first: Evaluate, links: list[_Link]) -> Evaluate:
    steps = [(ON_WORDS.get(symbol), BINARY[symbol], offset, operand) for symbol, offset, operand in links]

    def evaluate(frame: Frame) -> Any:
        left = first(frame)
        for unguarded, guarded, offset, operand in steps:
            right = operand(frame)
            try:
                if (
                    unguarded
                    and (type(left) is float or (type(left) is int and left.bit_length() < 64))
                    and (type(right) is float or (type(right) is int and right.bit_length() < 64))
                ):
                    left = unguarded(left, right)
                else:
                    left = guarded(left, right)
            except Exception as error:
                raise program.located(error, offset) from None
        return left

    return evaluate


def _comparison(program: Program, first: Evaluate, links: list[_Link]) -> Evaluate:
    steps = [(COMPARISONS[symbol], offset, operand) for symbol, offset, operand in links]

    def evaluate(frame: Frame) -> Any:
        left, result = first(frame), True
        for compare, offset, operand in steps:
            try:
                if not result:
                    break
                right = operand(frame)
                left, result = right, compare(left, right)
            except Exception as error:
                raise program.located(error, offset) from None
        return result

    return evaluate


def _logical(program: Program, first: Evaluate, links: list[_Link]) -> Evaluate:
    decisive = links[0].symbol == "or"

    def evaluate(frame: Frame) -> Any:
        value = first(frame)
        for link in links:
            if bool(value) is decisive:
                break
            value = link.operand(frame)
        return value

    return evaluate
