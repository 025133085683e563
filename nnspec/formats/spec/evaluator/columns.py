"""The short cut for comprehensions such as `[x % 256 - 128 for x in range(n)]`, which make most of specs' data.

The formula is evaluated once, with all the values of its variable side by side. The arithmetic is still Python's own.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from itertools import repeat
from typing import Any

from nnspec.formats.spec.sandbox import meter
from nnspec.formats.spec.sandbox.operators import ON_WORDS
from nnspec.formats.spec.syntax.tree import Construct, Syntax
from nnspec.model.errors import Error, LimitError

_LONGEST_FORMULA = 20  # pieces of syntax; with operands of one word, no integer can then grow large


def is_arithmetic(syntax: Syntax, size: int) -> bool:
    """Whether an expression can do nothing but compute."""
    if not isinstance(syntax, Construct):
        return syntax.type in ("NAME", "NUMBER")
    if syntax.type in ("prefix", "infix"):
        return syntax.children[0].value in ON_WORDS
    return (
        syntax.type == "formula"
        and size <= _LONGEST_FORMULA
        and all(is_arithmetic(part, size) for part in syntax.children)
    )


def evaluate(formula: Callable[[Any], Any], items: Any, steps_each: int) -> list[Any] | None:
    """`formula` of each item. None leaves it to the ordinary way, which also says what is wrong, and where."""
    if type(items) not in (range, list) or (count := meter.length(items)) < 16:
        return None
    meter.reserve(count)
    if count * steps_each > meter.current().steps_left or not _are_words(
        (items.start, items.stop) if type(items) is range else items
    ):
        return None
    try:
        result = formula(_Column(items))
    except LimitError:
        raise
    except Error:
        return None
    if type(result) not in (_Column, int, float):
        return None
    meter.current().spend(count * steps_each)
    return list(result.values) if type(result) is _Column else [result] * count


def _are_words(values: Any) -> bool:
    kinds = set(map(type, values))
    return kinds == {float} or (kinds == {int} and max(map(int.bit_length, values)) <= 64)


def _elementwise(function: Callable[[Any, Any], Any], reflected: bool = False) -> Callable[[_Column, Any], _Column]:
    def apply(column: _Column, other: Any) -> _Column:
        if type(other) is not _Column and not _are_words([other]):
            raise TypeError
        operands = [column.values, other.values if type(other) is _Column else repeat(other)]
        return _Column(list(map(function, *(reversed(operands) if reflected else operands))))

    return apply


class _Column:
    def __init__(self, values: Any) -> None:
        self.values = values

    def __neg__(self) -> _Column:
        return _Column(list(map(operator.neg, self.values)))

    __add__, __radd__ = _elementwise(operator.add), _elementwise(operator.add, reflected=True)
    __sub__, __rsub__ = _elementwise(operator.sub), _elementwise(operator.sub, reflected=True)
    __mul__, __rmul__ = _elementwise(operator.mul), _elementwise(operator.mul, reflected=True)
    __mod__, __rmod__ = _elementwise(operator.mod), _elementwise(operator.mod, reflected=True)
    __truediv__, __rtruediv__ = _elementwise(operator.truediv), _elementwise(operator.truediv, reflected=True)
    __floordiv__, __rfloordiv__ = _elementwise(operator.floordiv), _elementwise(operator.floordiv, reflected=True)
