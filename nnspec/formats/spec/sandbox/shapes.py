"""How large a numpy result will be, worked out without making it."""

from __future__ import annotations

from itertools import zip_longest
from typing import Any

import numpy as np

from nnspec.formats.spec.sandbox import meter
from nnspec.model.dtypes import Shape, comparable

_NUMBERS = (int, float, np.number, np.bool_)


def safe_to_compare(value: Any) -> Any:
    return comparable(value) if isinstance(value, np.ndarray) else value


def require_numbers(value: Any) -> None:
    """Refuse what numpy would keep as objects or text, whose operations no one pays for. `value` is weighed."""
    if isinstance(value, (list, tuple)):
        kinds = set(map(type, value))
        if not kinds <= {float, bool} and not (kinds == {int} and max(map(int.bit_length, value)) < 64):
            for item in value:
                require_numbers(item)
    elif type(value) is range:
        require_numbers((value.start, value.stop))
    elif not isinstance(value, (*_NUMBERS, np.ndarray)):
        raise TypeError(f"expected numbers for numpy, found a {type(value).__name__}")
    elif type(value) is int and not -(1 << 63) <= value < 1 << 64:
        raise OverflowError("numpy's integers have 64 bits")


def shape_of(value: Any) -> Shape:
    if isinstance(value, (np.ndarray, np.generic)):
        return tuple(value.shape)
    if value is None or type(value) is float:
        return ()
    meter.weigh(value)
    require_numbers(value)
    return tuple(np.shape(value))


def size_of(value: Any) -> int:
    return meter.extent(shape_of(value))


def volume(shape: Any) -> int:
    """The items in an array of a shape that the spec gives as a number or a sequence."""
    return 1 if shape is None else meter.extent(np.ravel(shape)[:65])


def broadcast_size(*values: Any) -> int:
    return _broadcast([shape_of(value) for value in values])


def _broadcast(shapes: list[Shape]) -> int:
    return meter.extent(max(sizes) for sizes in zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1))


def product_size(left: Any, right: Any) -> int:
    """A bound on the result of a matrix product, and on its multiplications, of which a step buys many."""
    depth = meter.extent(shape_of(left)[-1:])
    multiplications = size_of(left) * size_of(right) // depth
    return max(multiplications // depth, multiplications // 64)


def selection_size(array: np.ndarray[Any, Any], index: Any) -> int:
    """A bound on the items of `array[index]`."""
    parts = index if isinstance(index, tuple) else (index,)
    if len(parts) > 128:
        raise IndexError("too many indices")
    # Stand in for each array of indices with a single index, and multiply by how many there are.
    simple: list[Any] = []
    selections: list[Shape] = []
    for part in parts:
        if part is None or part is ... or type(part) in (int, slice):
            simple.append(part)
            continue
        shape = shape_of(part)
        is_mask = np.asarray(part).dtype == bool
        selections.append((int(np.count_nonzero(part)),) if is_mask else shape)
        meter.reserve(meter.extent(shape))
        simple += [slice(1)] * (len(shape) if is_mask else 1)
    return meter.extent(np.shape(array[tuple(simple)])) * _broadcast(selections)
