"""Operators that move elements without changing them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nnspec.model.dtypes import Array, Shape
from nnspec.model.errors import require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.tosa import rules
from nnspec.operators.tosa.declaration import operator
from nnspec.operators.tosa.profiles import BEFORE_1_0, BOOLEAN, FLOATS, FP8, INT16, INTEGERS, type_table

_INPUT, _OUTPUT = "input: T", "output: T"
_INDEXABLE = INTEGERS | FP8 | FLOATS
_MOVABLE = BOOLEAN | _INDEXABLE
_TYPES = type_table(_MOVABLE)


def _check_per_axis(input: Tensor, count: int = 1, **vectors: Shape) -> None:
    rank = len(input.shape)
    require(rank, f'input "{input.name}" has rank 0, expected 1 or more')
    for role, values in vectors.items():
        require(len(values) == count * rank, f"{role} has {len(values)} values, but rank {rank} needs {count * rank}")


def _verify_concat(inputs: Sequence[Tensor], axis: int, output: Tensor) -> None:
    require(inputs, "has no inputs")
    first = inputs[0]
    rules.check_axis(first, axis)
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    for tensor in inputs:
        require(
            len(tensor.shape) == len(first.shape)
            and (tensor.shape[:axis], tensor.shape[axis + 1 :]) == (before, after),
            f'"{tensor.name}" has shape {list(tensor.shape)} and "{first.name}" has shape {list(first.shape)}; '
            f"they may differ only along axis {axis}",
        )
    rules.check_output(output, (*before, sum(tensor.shape[axis] for tensor in inputs), *after))


@operator("CONCAT", "inputs: list T", _OUTPUT, type_table(_MOVABLE | {"INT16": INT16}), "axis", _verify_concat)
def concatenate(inputs: Sequence[Value], axis: int) -> Array:
    return np.concatenate([value.data for value in inputs], axis)


def _verify_pad(input: Tensor, padding: Shape, output: Tensor) -> None:
    _check_per_axis(input, 2, padding=padding)
    rules.check_at_least(0, padding=padding)
    rules.check_output(output, [size + sum(ends) for size, ends in zip(input.shape, rules.pairs(padding), strict=True)])


@operator("PAD", f"{_INPUT}, padding: const SHAPE[P], pad_const: const T[1]", _OUTPUT, _TYPES, verify=_verify_pad)
def pad(input: Value, padding: Shape, pad_const: Value, output: Tensor) -> Array:
    padded = np.full(output.shape, pad_const.data[0])
    padded[_box(padding[::2], input.shape)] = input.data
    return padded


def _verify_reshape(input: Tensor, shape: Shape, output: Tensor) -> None:
    require(
        input.size == output.size,
        f'input "{input.name}" has {input.size} elements, but output "{output.name}" has {output.size}',
    )
    rules.check_output(output, shape)


@operator(
    "RESHAPE",
    inputs=f"{_INPUT}, shape: const SHAPE[RANK]",
    outputs=_OUTPUT,
    types=type_table(_MOVABLE | {"INT48": BEFORE_1_0}),  # what an old FULLY_CONNECTED's result needs
    verify=_verify_reshape,
)
def reshape(input: Value, shape: Shape) -> Array:
    return input.data.reshape(shape)


def _verify_reverse(input: Tensor, axis: int) -> None:
    rules.check_axis(input, axis)


@operator("REVERSE", "input: T[*shape]", "output: T[*shape]", _TYPES, "axis", _verify_reverse)
def reverse(input: Value, axis: int) -> Array:
    return np.flip(input.data, axis)


def _verify_slice(input: Tensor, start: Shape, size: Shape, output: Tensor) -> None:
    _check_per_axis(input, start=start, size=size)
    rules.check_at_least(0, start=start)
    rules.check_at_least(1, size=size)
    require(
        all(span.stop <= limit for span, limit in zip(_box(start, size), input.shape, strict=True)),
        f'start {list(start)} and size {list(size)} pass the end of "{input.name}", of shape {list(input.shape)}',
    )
    rules.check_output(output, size)


@operator("SLICE", f"{_INPUT}, start: const SHAPE[R], size: const SHAPE[R]", _OUTPUT, _TYPES, verify=_verify_slice)
def take_slice(input: Value, start: Shape, size: Shape) -> Array:
    return input.data[_box(start, size)]


def _box(start: Shape, size: Shape) -> tuple[slice, ...]:
    return tuple(slice(first, first + count) for first, count in zip(start, size, strict=True))


def _verify_tile(input: Tensor, multiples: Shape, output: Tensor) -> None:
    _check_per_axis(input, multiples=multiples)
    rules.check_output(output, [size * count for size, count in zip(input.shape, multiples, strict=True)])


@operator("TILE", f"{_INPUT}, multiples: const SHAPE[RANK]", _OUTPUT, _TYPES, verify=_verify_tile)
def tile(input: Value, multiples: Shape) -> Array:
    return np.tile(input.data, multiples)


def _verify_transpose(input: Tensor, perms: Shape, output: Tensor) -> None:
    _check_per_axis(input, perms=perms)
    require(sorted(perms) == list(range(len(perms))), f"perms is {list(perms)}, but must name each axis once")
    rules.check_output(output, [input.shape[axis] for axis in perms])


@operator("TRANSPOSE", _INPUT, _OUTPUT, _TYPES, "perms", _verify_transpose)
def transpose(input: Value, perms: Shape) -> Array:
    return input.data.transpose(perms)


@operator("GATHER", "values: T[N,K,C], indices: INT32[N,W]", "output: T[N,W,C]", type_table(_INDEXABLE))
def gather(values: Value, indices: Value) -> Array:
    return values.data[_rows(values, indices)]


@operator(
    "SCATTER",
    inputs="values_in: T[N,K,C], indices: INT32[N,W], input: T[N,W,C]",
    outputs="values_out: T[N,K,C]",
    types=type_table(_INDEXABLE),
)
def scatter(values_in: Value, indices: Value, input: Value) -> Array:
    rows = _rows(values_in, indices)
    ordered = np.sort(indices.data)
    is_new = np.diff(ordered, prepend=-1) != 0
    rules.predictable(is_new, ordered, f'of the sorted indices is an index that "{indices.name}" repeats')
    result = values_in.data.copy()
    result[rows] = input.data
    return result


def _rows(values: Value, indices: Value) -> tuple[Array, Array]:
    batches, rows, _ = values.shape
    return np.arange(batches)[:, np.newaxis], rules.within(indices.data, 0, rows - 1, f'an index in "{indices.name}"')
