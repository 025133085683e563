"""Python's operators, each paying for its result before it is made."""

from __future__ import annotations

import operator
from collections import deque
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from nnspec.formats.spec.sandbox import meter, shapes, text
from nnspec.formats.spec.sandbox.values import Contest, Stream, admitted, listed, weighed

Binary: TypeAlias = Callable[[Any, Any], Any]

_SEQUENCES = (list, tuple, str, deque)
_SCALARS = frozenset({int, float, bool, type(None)})
_FUNCTION_NAMES = {
    "+": "add",
    "-": "sub",
    "*": "mul",
    "/": "truediv",
    "//": "floordiv",
    "%": "mod",
    "**": "pow",
    "@": "matmul",
    "<<": "lshift",
    ">>": "rshift",
    "&": "and",
    "|": "or",
    "^": "xor",
}


def _involves_arrays(left: Any, right: Any) -> bool:
    return isinstance(left, (np.ndarray, np.generic)) or isinstance(right, (np.ndarray, np.generic))


def _integer_bits(symbol: str, left: int, right: int) -> int:
    """A lower bound on the bits of a result, close enough that whatever passes is quick to compute."""
    if symbol == "**":
        return (left.bit_length() - 1) * right if left and right > 0 else 0
    if symbol == "<<":
        return left.bit_length() + right if left else 0
    return max(left.bit_length(), right.bit_length())


def _reserve(symbol: str, left: Any, right: Any) -> None:
    if isinstance(left, int) and isinstance(right, int):
        meter.reserve_bits(_integer_bits(symbol, left, right))
    if type(left) in _SCALARS and type(right) in _SCALARS:
        return
    meter.current().spend(20 if _involves_arrays(left, right) else 5)
    for sequence, count in ((left, right), (right, left)):
        if symbol == "*" and isinstance(sequence, _SEQUENCES) and isinstance(count, (int, np.integer, np.ndarray)):
            meter.reserve(len(sequence) * int(count) if np.ndim(count) == 0 else 0)
    if _involves_arrays(left, right):
        meter.reserve(shapes.product_size(left, right) if symbol == "@" else shapes.broadcast_size(left, right))
    elif isinstance(left, _SEQUENCES) or isinstance(right, _SEQUENCES):
        meter.reserve(meter.length(left) + meter.length(right))
    else:
        meter.weigh_to_compare((left, right))


def _arithmetic(symbol: str, function: Binary) -> Binary:
    def guarded(left: Any, right: Any) -> Any:
        if symbol == "%" and type(left) is str:
            return text.percent(left, right)
        if type(left) is Stream or type(right) is Stream:  # a dict or its keys would drain it unweighed
            raise TypeError(f"an iterator cannot be an operand of {symbol}")
        _reserve(symbol, left, right)
        result = function(left, right)
        if isinstance(result, complex):
            raise ValueError("the result is a complex number")
        return result if isinstance(result, _SEQUENCES) else admitted(result)

    return guarded


BINARY = {symbol: _arithmetic(symbol, getattr(operator, f"__{name}__")) for symbol, name in _FUNCTION_NAMES.items()}
ON_WORDS: dict[str, Binary] = {
    symbol: getattr(operator, _FUNCTION_NAMES[symbol]) for symbol in ("+", "-", "*", "/", "//", "%")
}
"""What needs no guard when its operands are floats, or integers of one word."""
IN_PLACE = {symbol: _arithmetic(symbol, getattr(operator, f"i{name}")) for symbol, name in _FUNCTION_NAMES.items()}


def extend(items: Any, more: Any) -> None:
    more = listed(more)
    check_growth(items, len(more))
    items.extend(more)


def check_growth(items: Any, added: int) -> None:
    if len(items) + added > meter.current().limits.value_size:
        meter.reserve(len(items) + added)


def _add_in_place(left: Any, right: Any, add: Binary = IN_PLACE["+"]) -> Any:
    if type(left) is not list and type(left) is not deque:
        return add(left, right)
    if _involves_arrays(left, right):  # numpy decides what this means
        meter.reserve(meter.length(right))
        return add(left, right)
    extend(left, right)
    return left


IN_PLACE["+"] = _add_in_place


def _comparison(function: Binary) -> Binary:
    def compare(left: Any, right: Any) -> Any:
        if type(left) in _SCALARS and type(right) in _SCALARS:
            return function(left, right)
        if _involves_arrays(left, right):
            meter.current().spend(20)
            meter.reserve(shapes.broadcast_size(left, right))
            left, right = shapes.safe_to_compare(left), shapes.safe_to_compare(right)
        elif type(left) not in _SCALARS and type(right) not in _SCALARS:
            meter.weigh_to_compare((left, right))
        return function(left, right)

    return compare


def _contains(item: Any, collection: Any) -> bool:
    weighed(item)
    if isinstance(collection, np.ndarray):
        meter.reserve(shapes.broadcast_size(item, collection))
    elif type(collection) is Stream:
        contest = Contest()
        contest(item)
        collection = map(contest, collection)
    elif not isinstance(collection, (dict, set)) and not (type(collection) is range and type(item) is int):
        meter.weigh_to_compare((item, collection))
    return shapes.safe_to_compare(item) in shapes.safe_to_compare(collection)


COMPARISONS: dict[str, Binary] = {
    "<": _comparison(operator.lt),
    ">": _comparison(operator.gt),
    "<=": _comparison(operator.le),
    ">=": _comparison(operator.ge),
    "==": _comparison(operator.eq),
    "!=": _comparison(operator.ne),
    "in": _contains,
    "not in": lambda item, collection: not _contains(item, collection),
    "is": operator.is_,
    "is not": operator.is_not,
}


def _unary(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: function(value) if type(value) is float else admitted(function(value))


UNARY = {"-": _unary(operator.neg), "+": _unary(operator.pos), "~": _unary(operator.invert), "not": operator.not_}


def _reserve_access(collection: Any, index: Any) -> None:
    if isinstance(collection, np.ndarray):
        meter.current().spend(10)
        meter.reserve(shapes.selection_size(collection, index))
    elif isinstance(collection, dict):
        weighed(index)
    elif type(index) is slice and isinstance(collection, _SEQUENCES):
        meter.reserve(len(range(len(collection))[index]))
    elif type(collection) is deque:
        meter.reserve(len(collection) // 64)


def get_item(collection: Any, index: Any) -> Any:
    if type(index) is not int or type(collection) is not list:
        _reserve_access(collection, index)
    item = collection[index]
    if type(collection) is range and type(item) is range:
        meter.reserve_bits(item.step.bit_length())
    return item


def set_item(collection: Any, index: Any, value: Any) -> None:
    if type(index) is not int or type(collection) is not list:
        _reserve_access(collection, index)
        if isinstance(collection, np.ndarray):
            shapes.shape_of(value)
        elif type(index) is slice and type(collection) is list:
            value = listed(value)
            check_growth(collection, len(value))
            reserve_shift(collection)
    collection[index] = value


def delete_item(collection: Any, index: Any) -> None:
    _reserve_access(collection, index)
    if type(collection) is list:
        reserve_shift(collection)
    del collection[index]


def reserve_shift(items: Any) -> None:
    """Pay for moving a list's items along, which is much quicker than making them."""
    meter.reserve(len(items) // 64)
