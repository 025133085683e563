"""Rules on shapes and axes that many operators share."""

import itertools
import math
from collections.abc import Sequence

from nnspec.model import limits
from nnspec.model.dtypes import Array, Shape, comparable
from nnspec.model.errors import InvalidError, require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi.operands import MAX_RANK


class OperandError(InvalidError):
    """The operands break a rule that LiteRT enforces too. Any other rule may be NNAPI's alone."""


def enforce(condition: object, message: str) -> None:
    """Like `require`, for a rule that LiteRT enforces too. A model that breaks it is invalid, not unsupported."""
    if not condition:
        raise OperandError(message)


def reserve(shape: Sequence[int]) -> Shape:
    """Call this before making an array that may be larger than the inputs."""
    if len(shape) > MAX_RANK:
        raise InvalidError(f"the output has rank {len(shape)}, expected at most {MAX_RANK}")
    if math.prod(filter(None, shape)) > limits.current().tensor_elements:
        raise limits.exceeded("tensor_elements", f"shape {list(shape)}")
    return tuple(shape)


def require_shape(role: str, value: Value | None, *expected: int) -> None:
    if value is not None and value.shape != expected:
        raise InvalidError(f'{role} "{value.name}" has shape {list(value.shape)}, expected {list(expected)}')


def agree(declared: Shape, other: Shape) -> bool:
    """Whether a shape fits a declared one, in which 0 is an unknown size and no dimensions are an unknown rank."""
    if declared == other or not declared:
        return True
    return len(declared) == len(other) and all(size in (0, found) for size, found in zip(declared, other, strict=True))


def require_declared(tensor: Tensor, shape: Shape, role: str) -> None:
    if not agree(tensor.shape, shape):
        raise InvalidError(f'{role} "{tensor.name}" is declared as {list(tensor.shape)}, but has shape {list(shape)}')


def require_length(role: str, entries: Sequence[object], expected: int) -> None:
    require(len(entries) == expected, f"{role} has {len(entries)} entries, expected {expected}")


def require_multiple(what: str, amount: int, divisor: int) -> None:
    require(amount % divisor == 0, f"{what} is {amount}, expected a multiple of {divisor}")


def require_indices(role: str, indices: Value, count: int) -> None:
    data = comparable(indices.data)
    outside = data[(data < 0) | (data >= count)]
    if outside.size:
        raise OperandError(f'{role} "{indices.name}" holds {outside[0]}, expected 0 to {count - 1}')


def normalized_axis(axis: int, rank: int, from_end: bool = True) -> int:
    least = -rank if from_end else 0
    require(least <= axis < rank, f"axis is {axis}, expected {least} to {rank - 1}")
    return axis % rank


def normalized_axes(axes: Sequence[int], rank: int) -> Shape:
    """In order, and each once."""
    return tuple(sorted({normalized_axis(axis, rank) for axis in axes}))


def broadcast_shape(a: Value, b: Value) -> Shape:
    if a.shape == b.shape:
        return a.shape
    pairs = list(itertools.zip_longest(reversed(a.shape), reversed(b.shape), fillvalue=1))
    if any(1 not in pair and pair[0] != pair[1] for pair in pairs):
        raise OperandError(f'shapes {list(a.shape)} of "{a.name}" and {list(b.shape)} of "{b.name}" do not broadcast')
    return reserve([second if first == 1 else first for first, second in reversed(pairs)])


def without_axes(shape: Shape, axes: Sequence[int]) -> Shape:
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def resized(shape: Shape, axis: int, size: int) -> Shape:
    axis %= len(shape)
    return (*shape[:axis], size, *shape[axis + 1 :])


def like_input(x: Value) -> Shape:
    return x.shape


def from_the_data() -> list[Shape]:
    """The shape rule of an operator whose results are as many as the data makes them."""
    return []


def nhwc_shape(x: Value, nchw: bool) -> Shape:
    return (x.shape[0], *x.shape[2:], x.shape[1]) if nchw else x.shape


def laid_out(nhwc: Sequence[int], nchw: bool) -> Shape:
    return (nhwc[0], nhwc[3], nhwc[1], nhwc[2]) if nchw else tuple(nhwc)


def to_nhwc(image: Array, nchw: bool) -> Array:
    return image.transpose(0, 2, 3, 1) if nchw else image


def from_nhwc(image: Array, nchw: bool) -> Array:
    return image.transpose(0, 3, 1, 2) if nchw else image
