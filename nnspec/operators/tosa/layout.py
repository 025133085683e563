"""Operators that move elements without changing them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from nnspec.model.dtypes import Array, Shape
from nnspec.model.errors import require
from nnspec.model.graph import DYNAMIC, Tensor, Value
from nnspec.operators.registry import Span, Trait
from nnspec.operators.tosa import rules
from nnspec.operators.tosa.declaration import operator
from nnspec.operators.tosa.profiles import BEFORE_1_0, BOOLEAN, DRAFT, FLOATS, FP8, INT16, INT64, INTEGERS, type_table

_INPUT, _OUTPUT = "input: T", "output: T"
_INDEXABLE = INTEGERS | FP8 | FLOATS
_MOVABLE = BOOLEAN | _INDEXABLE | INT64
_TYPES = type_table(_MOVABLE)
_INDEXED_TYPES = type_table(
    {f"{name} INT32": needs for name, needs in _INDEXABLE.items()}
    | {f"{name} INT32": needs.in_draft() for name, needs in (BOOLEAN | INT64).items()}
    | {f"{name} INT64": needs.plus("int64").in_draft() for name, needs in _MOVABLE.items()},
    columns="T Index",
)
_moves = partial(operator, traits=Trait.MOVES)


def _check_per_axis(input: Tensor, count: int = 1, **vectors: Shape) -> None:
    rank = len(input.shape)
    require(rank, f'input "{input.name}" has rank 0, expected 1 or more')
    for role, values in vectors.items():
        require(len(values) == count * rank, f"{role} has {len(values)} values, but rank {rank} needs {count * rank}")


def _concat_shape(inputs: Sequence[Tensor], axis: int) -> Shape:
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
    return (*before, sum(tensor.shape[axis] for tensor in inputs), *after)


@_moves("CONCAT", "inputs: list T", _OUTPUT, type_table(_MOVABLE | {"INT16": INT16}), "axis", shape=_concat_shape)
def concatenate(inputs: Sequence[Value], axis: int) -> Array:
    return np.concatenate([value.data for value in inputs], axis)


def _pad_shape(input: Tensor, padding: Shape) -> Shape:
    _check_per_axis(input, 2, padding=padding)
    rules.check_at_least(0, padding=padding)
    return tuple(size + sum(ends) for size, ends in zip(input.shape, rules.pairs(padding), strict=True))


@_moves("PAD", f"{_INPUT}, padding: const SHAPE[P], pad_const: const T[1]", _OUTPUT, _TYPES, shape=_pad_shape)
def pad(input: Value, padding: Shape, pad_const: Value, output: Tensor) -> Array:
    padded = np.full(output.shape, pad_const.data[0])
    padded[_box(padding[::2], input.shape)] = input.data
    return padded


def holding_all(shape: Shape, source: Tensor) -> Shape:
    """The shape with the size in place of its -1 at which it holds all the elements of `source`."""
    if DYNAMIC not in shape:
        return shape
    rest = -math.prod(shape)
    require(
        shape.count(DYNAMIC) == 1 and rest > 0 and source.size % rest == 0,
        f'no one size in place of the -1 of {list(shape)} holds the {source.size} elements of "{source.name}"',
    )
    return tuple(source.size // rest if size == DYNAMIC else size for size in shape)


def _verify_reshape(input: Tensor, output: Tensor) -> None:
    require(
        input.size == output.size,
        f'input "{input.name}" has {input.size} elements, but output "{output.name}" has {output.size}',
    )


@_moves(
    "RESHAPE",
    inputs=f"{_INPUT}, shape: const SHAPE[RANK]",
    outputs=_OUTPUT,
    types=type_table(_MOVABLE | {"INT48": BEFORE_1_0}),  # what an old FULLY_CONNECTED's result needs
    verify=_verify_reshape,
    shape=lambda shape: shape,
    wildcards={"shape": lambda input, shape: holding_all(shape, input)},
)
def reshape(input: Value, shape: Shape) -> Array:
    return input.data.reshape(shape)


def _verify_reverse(input: Tensor, axis: int) -> None:
    rules.check_axis(input, axis)


@_moves("REVERSE", "input: T[*shape]", "output: T[*shape]", _TYPES, "axis", verify=_verify_reverse)
def reverse(input: Value, axis: int) -> Array:
    return np.flip(input.data, axis)


def _slice_shape(input: Tensor, start: Shape, size: Shape) -> Shape:
    _check_per_axis(input, start=start, size=size)
    rules.check_at_least(0, start=start)
    rules.check_at_least(1, size=size)
    require(
        all(span.stop <= limit for span, limit in zip(_box(start, size), input.shape, strict=True)),
        f'start {list(start)} and size {list(size)} pass the end of "{input.name}", of shape {list(input.shape)}',
    )
    return size


def _to_the_end(input: Tensor, start: Shape, size: Shape) -> Shape:
    _check_per_axis(input, start=start, size=size)
    axes = zip(input.shape, start, size, strict=True)
    return tuple(whole - max(first, 0) if count == DYNAMIC else count for whole, first, count in axes)


@_moves(
    "SLICE",
    inputs=f"{_INPUT}, start: const SHAPE[R], size: const SHAPE[R]",
    outputs=_OUTPUT,
    types=_TYPES,
    shape=_slice_shape,
    wildcards={"size": _to_the_end},
)
def take_slice(input: Value, start: Shape, size: Shape) -> Array:
    return input.data[_box(start, size)]


def _box(start: Shape, size: Shape) -> tuple[slice, ...]:
    return tuple(slice(first, first + count) for first, count in zip(start, size, strict=True))


def _tile_shape(input: Tensor, multiples: Shape) -> Shape:
    _check_per_axis(input, multiples=multiples)
    return tuple(size * count for size, count in zip(input.shape, multiples, strict=True))


@_moves("TILE", f"{_INPUT}, multiples: const SHAPE[RANK]", _OUTPUT, _TYPES, shape=_tile_shape)
def tile(input: Value, multiples: Shape) -> Array:
    return np.tile(input.data, multiples)


def _transpose_shape(input: Tensor, perms: Shape) -> Shape:
    _check_per_axis(input, perms=perms)
    require(sorted(perms) == list(range(len(perms))), f"perms is {list(perms)}, but must name each axis once")
    return tuple(input.shape[axis] for axis in perms)


@_moves("TRANSPOSE", _INPUT, _OUTPUT, _TYPES, "perms", shape=_transpose_shape)
def transpose(input: Value, perms: Shape) -> Array:
    return input.data.transpose(perms)


def _row_span(values: Tensor, distinct: bool = False) -> Span:
    return Span(0, max(min(values.shape[1:2], default=1), 1) - 1, distinct)


@_moves(
    "GATHER",
    "values: T[N,K,C], indices: Index[N,W]",
    "output: T[N,W,C]",
    _INDEXED_TYPES,
    spans={"indices": lambda values: _row_span(values)},
)
def gather(values: Value, indices: Value) -> Array:
    return values.data[_rows(values, indices)]


def _row_gather_shape(values: Tensor, indices: Tensor, row_count: Value) -> Shape:
    rules.check_at_least(1, row_count=row_count.data.tolist())
    return (values.shape[0], indices.shape[1] * rules.scalar(row_count), values.shape[2])


def _first_rows(values: Tensor, row_count: Tensor) -> Span:
    count = 1 if row_count.data is None else int(row_count.data.max(initial=1))
    return Span(0, max(_row_span(values).high - count + 1, 0))


@_moves(
    "ROW_GATHER",
    inputs="values: T[N,K,C], indices: Index[N,W], row_count: const INT32[1]",
    outputs="output: T[N,ROWS,C]",
    types=_INDEXED_TYPES,
    shape=_row_gather_shape,
    spans={"indices": _first_rows},
    since=DRAFT,
)
def gather_rows(values: Value, indices: Value, row_count: Value, output: Tensor) -> Array:
    count = rules.scalar(row_count)
    batches, first = _rows(values, indices, count)
    rows = first[..., np.newaxis] + np.arange(count)
    return np.reshape(values.data[batches[..., np.newaxis], rows], output.shape)


@_moves(
    "SCATTER",
    inputs="values_in: T[N,K,C], indices: Index[N,W], input: T[N,W,C]",
    outputs="values_out: T[N,K,C]",
    types=_INDEXED_TYPES,
    spans={"indices": lambda values_in: _row_span(values_in, distinct=True)},
)
def scatter(values_in: Value, indices: Value, input: Value) -> Array:
    rows = _rows(values_in, indices)
    ordered = np.sort(indices.data)
    is_new = np.diff(ordered, prepend=-1) != 0
    rules.predictable(is_new, ordered, f'of the sorted indices is an index that "{indices.name}" repeats')
    result = values_in.data.copy()
    result[rows] = input.data
    return result


def _rows(values: Value, indices: Value, count: int = 1) -> tuple[Array, Array]:
    batches, rows, _ = values.shape
    first = rules.within(indices.data, 0, rows - count, f'an index in "{indices.name}"')
    return np.arange(batches)[:, np.newaxis], first
