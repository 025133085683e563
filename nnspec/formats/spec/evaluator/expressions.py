"""Literals, displays, attributes, items and calls."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from nnspec.formats.spec.evaluator.program import Program, builds
from nnspec.formats.spec.evaluator.scopes import Evaluate, Frame
from nnspec.formats.spec.evaluator.variables import member
from nnspec.formats.spec.sandbox import collections, text
from nnspec.formats.spec.sandbox.values import listed, make_slice, weighed
from nnspec.formats.spec.syntax import literals
from nnspec.formats.spec.syntax.parser import parse_field
from nnspec.formats.spec.syntax.tree import Construct, Syntax, Token
from nnspec.model import limits
from nnspec.model.errors import Error

if TYPE_CHECKING:
    from nnspec.formats.spec.syntax.format_strings import Field

_LONGEST_CHAIN = 16
_CONSTANTS = {"True": True, "False": False, "None": None, "...": ...}


def constant(value: Any) -> Evaluate:
    return lambda frame: value


@builds("NUMBER")
def _number(program: Program, token: Token) -> Evaluate:
    if type(token.value) is int and token.value.bit_length() > program.meter.limits.integer_bits:
        raise limits.exceeded("integer_bits", "this integer", program.script.location(token.offset))
    return constant(token.value)


@builds("CONSTANT")
def _constant(program: Program, token: Token) -> Evaluate:
    return constant(_CONSTANTS[token.value])


@builds("NUMBERS")
def _numbers(program: Program, token: Token) -> Evaluate:
    values = token.value
    return (lambda frame: listed(values)) if program.repeats else constant(values)


@builds("STRING", "strings")
def _strings(program: Program, syntax: Syntax) -> Evaluate:
    tokens = [syntax] if isinstance(syntax, Token) else syntax.children
    try:
        pieces = [piece for token in tokens for piece in literals.string(token.value)]
    except ValueError as error:
        raise program.refuse(str(error), syntax) from None
    return _joined(program, pieces, tokens[0].offset)


def _joined(program: Program, pieces: list[str | Field], offset: int) -> Evaluate:
    texts = [piece for piece in pieces if isinstance(piece, str)]
    if len(texts) == len(pieces):
        return constant("".join(texts))
    parts = [constant(piece) if isinstance(piece, str) else _field(program, piece, offset) for piece in pieces]
    return lambda frame: text.METHODS["join"]("", [part(frame) for part in parts])


def _field(program: Program, field: Field, offset: int) -> Evaluate:
    value = program.build(parse_field(program.script, field.expression, offset))
    spec = _joined(program, field.spec, offset)
    if field.conversion:
        return lambda frame: text.formatted(text.CONVERSIONS[field.conversion](value(frame)), spec(frame))
    return lambda frame: text.formatted(value(frame), spec(frame))


def _items(program: Program, nodes: Sequence[Any]) -> Callable[[Frame], list[Any]]:
    """A list of expressions, of which some may have a star."""
    stars = [node.type == "starred" for node in nodes]
    if True not in stars:
        match [program.build(node) for node in nodes]:
            case [only]:
                return lambda frame: [only(frame)]
            case [first, second]:
                return lambda frame: [first(frame), second(frame)]
            case plain:
                return lambda frame: [part(frame) for part in plain]
    parts = [program.build(node.children[0] if star else node) for node, star in zip(nodes, stars, strict=True)]

    def spread(frame: Frame) -> list[Any]:
        items: list[Any] = []
        for part, star in zip(parts, stars, strict=True):
            collections.LIST_METHODS["extend" if star else "append"](items, part(frame))
        return items

    return spread


@builds("list")
def _list(program: Program, node: Construct) -> Evaluate:
    return _items(program, node.children)


@builds("tuple")
def _tuple(program: Program, node: Construct) -> Evaluate:
    items = _items(program, node.children)
    return lambda frame: tuple(items(frame))


@builds("set")
def _set(program: Program, node: Construct) -> Evaluate:
    items = _items(program, node.children)
    return lambda frame: collections.make_set(items(frame))


@builds("dict")
def _dict(program: Program, node: Construct) -> Evaluate:
    entries = [[program.build(part) for part in entry.children] for entry in node.children]

    def make(frame: Frame) -> dict[Any, Any]:
        result = {}
        for entry in entries:
            if len(entry) == 2:
                key = weighed(entry[0](frame))
                result[key] = entry[1](frame)
            else:
                result.update(_mapping(entry[0](frame)))
        return result

    return make


def _mapping(value: Any) -> dict[Any, Any]:
    if not isinstance(value, dict):
        raise TypeError(f"** needs a dict, found a {type(value).__name__}")
    return collections.make_dict(value)


@builds("slice")
def _slice(program: Program, node: Construct) -> Evaluate:
    bounds = [program.build(bound) if bound else constant(None) for bound in node.children]
    return lambda frame: make_slice(*[bound(frame) for bound in bounds])


@builds("conditional")
def _conditional(program: Program, node: Construct) -> Evaluate:
    chosen, condition, otherwise = map(program.build, node.children)
    return lambda frame: chosen(frame) if condition(frame) else otherwise(frame)


@builds("attribute", "subscript", "subscript_by_numbers")
def _member(program: Program, node: Construct) -> Evaluate:
    owner, key, get, _ = member(program, node)
    offset = node.children[1].offset if node.type == "attribute" else program.start_of(node)

    def evaluate(frame: Frame) -> Any:
        try:
            return get(owner(frame), key(frame))
        except Exception as error:
            raise program.located(error, offset) from None

    return evaluate


@builds("call")
def _call(program: Program, node: Construct) -> Evaluate:
    if long_chain := _in_stretches(program, node):
        return long_chain
    callee, *arguments = node.children
    # Each link of a chain of calls has a place of its own.
    is_link = callee.type == "attribute" and callee.children[0].type != "NAME"
    offset = callee.children[1].offset if is_link else program.start_of(callee)
    function = program.build(callee)
    named = [argument for argument in arguments if argument.type in ("keyword", "double_starred")]
    if named:
        for argument in arguments[arguments.index(named[0]) :]:
            if argument.type not in ("keyword", "double_starred", "starred"):
                raise program.refuse("a positional argument follows a keyword argument", argument)
        arguments = [argument for argument in arguments if argument.type not in ("keyword", "double_starred")]
    positional = _items(program, arguments)
    keywords = _keywords(program, named) if named else None
    meter, place = program.meter, (program.script, offset)

    def call(frame: Frame) -> Any:
        try:
            target, values = function(frame), positional(frame)
            options = keywords and keywords(frame)
        except Exception as error:
            raise program.located(error, offset) from None
        meter.call = place
        try:
            return target(*values, **options) if options else target(*values)
        except Exception as error:
            if isinstance(error, Error) and error.location:
                error.calls.append(program.script.location(offset))
            raise program.located(error, offset) from None

    return call


def _in_stretches(program: Program, last: Construct) -> Evaluate | None:
    """A long chain of method calls, cut up so that its length takes nothing of Python's stack."""
    links, result = [last], [None]
    while (callee := links[-1].children[0]).type == "attribute" and callee.children[0].type == "call":
        links.append(callee.children[0])
    if len(links) <= _LONGEST_CHAIN:
        return None
    ends = links[::_LONGEST_CHAIN]
    for link in links[_LONGEST_CHAIN - 1 : -1 : _LONGEST_CHAIN]:
        link.children[0].children[0] = Token("EARLIER_CALLS", result, link.children[0].children[1].offset)
    stretches = [program.build(end) for end in reversed(ends)]

    def call(frame: Frame) -> Any:
        for stretch in stretches:
            result[0] = stretch(frame)
        return result[0]

    return call


@builds("EARLIER_CALLS")
def _earlier_calls(program: Program, token: Token) -> Evaluate:
    return lambda frame: token.value[0]


def _keywords(program: Program, nodes: list[Construct]) -> Callable[[Frame], dict[str, Any]]:
    parts = [
        (node.children[0].value if node.type == "keyword" else None, program.build(node.children[-1])) for node in nodes
    ]
    names = {name for name, _ in parts}
    if None not in names and len(names) == len(parts):
        return lambda frame: {name: value(frame) for name, value in parts}  # type: ignore[misc]

    def gather(frame: Frame) -> dict[str, Any]:
        result: dict[str, Any] = {}
        for name, value in parts:
            more = {name: value(frame)} if name else _mapping(value(frame))
            for repeated in filter(result.__contains__, more):
                raise TypeError(f"the keyword argument {repeated!r} is given twice")
            result |= more
        return result

    return gather
