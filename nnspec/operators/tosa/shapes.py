"""The 1.1 draft's operators on shapes. They compute with Python's integers, so that an overflow shows."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from nnspec.model.dtypes import Array, Shape, TosaType
from nnspec.model.errors import require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.registry import Trait
from nnspec.operators.tosa import rules
from nnspec.operators.tosa.declaration import operator
from nnspec.operators.tosa.profiles import BOOLEAN, DRAFT, EITHER, FLOATS, FP8, INT64, INTEGERS, type_table

_TYPES = type_table({"SHAPE": EITHER.plus("shape")})
_LEAST, _GREATEST = TosaType.SHAPE.range
_ANY, _NATURAL, _POSITIVE = (_LEAST, _GREATEST), (0, _GREATEST), (1, _GREATEST)

# Each function, and the range of each of its operands.
_FUNCTIONS: dict[str, tuple[Callable[..., int], Sequence[tuple[int, int]]]] = {
    "ADD_SHAPE": (lambda a, b: a + b, (_ANY, _ANY)),
    "SUB_SHAPE": (lambda a, b: a - b, (_ANY, _ANY)),
    "MUL_SHAPE": (lambda a, b: a * b, (_ANY, _ANY)),
    "MAX_SHAPE": (max, (_ANY, _ANY)),
    "MIN_SHAPE": (min, (_ANY, _ANY)),
    "MOD_SHAPE": (lambda a, b: a % b, (_NATURAL, _POSITIVE)),
    "DIV_FLOOR_SHAPE": (lambda a, b: a // b, (_NATURAL, _POSITIVE)),
    "DIV_CEIL_SHAPE": (lambda a, b: -(-a // b), (_NATURAL, _POSITIVE)),
    "EXP2_SHAPE": (lambda a: 1 << a, ((0, 62),)),
    "LOG2_FLOOR_SHAPE": (lambda a: a.bit_length() - 1, (_POSITIVE,)),
    "LOG2_CEIL_SHAPE": (lambda a: (a - 1).bit_length(), (_POSITIVE,)),
}


def _declare(name: str, function: Callable[..., int], ranges: Sequence[tuple[int, int]]) -> None:
    def apply(operands: Sequence[Value], output: Tensor) -> Array:
        if not output.size:
            return operands[0].data
        for operand, (low, high) in zip(operands, ranges, strict=True):
            rules.within(operand.data, low, high, f'a size in "{operand.name}"')
        sizes = list(map(function, *(operand.data.tolist() for operand in operands)))
        return rules.without_overflow(np.array(sizes, object), output.dtype, output)

    inputs = "input: T[R]" if len(ranges) == 1 else "input1: T[R], input2: T[R]"
    declare = operator(name, inputs, "output: T[R]", _TYPES, traits=Trait.ELEMENTWISE, since=DRAFT)
    if len(ranges) == 1:
        declare(lambda input, output: apply([input], output))
    else:
        declare(lambda input1, input2, output: apply([input1, input2], output))


for _name, _row in _FUNCTIONS.items():
    _declare(_name, *_row)


@operator(
    "DIM",
    inputs="input: T",
    outputs="output: SHAPE[1]",
    attributes="axis",
    types=type_table(
        {name: needs.plus("shape") for name, needs in (BOOLEAN | INTEGERS | FP8 | FLOATS | INT64).items()}
    ),
    verify=lambda input, axis: rules.check_axis(input, axis),
    traits=Trait.MEASURES,
    since=DRAFT,
)
def dimension(input: Value, axis: int) -> Array:
    return np.array([input.shape[axis]])


def _joined_shape(inputs: Sequence[Tensor]) -> Shape:
    require(inputs, "has no inputs")
    for tensor in inputs:
        require(tensor.size, f'"{tensor.name}" is empty')
    return (sum(tensor.size for tensor in inputs),)


@operator("CONCAT_SHAPE", "inputs: list T", "output: T", _TYPES, shape=_joined_shape, traits=Trait.MOVES, since=DRAFT)
def join(inputs: Sequence[Value]) -> Array:
    return np.concatenate([value.data.ravel() for value in inputs])


def _part_shape(input: Tensor, start: Value, size: Value) -> Shape:
    first, count = rules.scalar(start), rules.scalar(size)
    require(
        first >= 0 and 0 < count <= input.size - first,
        f'start {first} and size {count} are not a part of the {input.size} sizes in "{input.name}"',
    )
    return (count,)


@operator(
    "SLICE_SHAPE",
    inputs="input: T[R], start: const INT32[1], size: const INT32[1]",
    outputs="output: T",
    types=_TYPES,
    shape=_part_shape,
    traits=Trait.MOVES,
    since=DRAFT,
)
def part(input: Value, start: Value, size: Value) -> Array:
    return input.data[rules.scalar(start) :][: rules.scalar(size)]


@operator("ASSERT_EQUAL_SHAPE", "input1: T[R], input2: T[R]", "", _TYPES, "allow_broadcast", since=DRAFT)
def assert_equal(input1: Value, input2: Value, allow_broadcast: bool) -> list[Array]:
    left, right = input1.data, input2.data
    agree = (left == right) | (((left == 1) | (right == 1)) & allow_broadcast)
    problem = "do not broadcast" if allow_broadcast else "differ"
    require(agree.all(), f"the shapes {left.tolist()} and {right.tolist()} {problem}")
    return []
