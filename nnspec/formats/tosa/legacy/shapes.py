"""The shapes that a 0.x graph leaves to its operators to work out, and that 1.0 has as constants."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nnspec.formats.tosa.legacy.old_operands import check_counts
from nnspec.model.dtypes import Array, Shape, TosaType
from nnspec.model.errors import UnsupportedError, require
from nnspec.model.graph import Operation, Tensor
from nnspec.operators.tosa.layout import holding_all

_SHAPE_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "ADD": operator.add,
    "SUB": operator.sub,
    "MUL": operator.mul,
    "DIV": operator.floordiv,
    "INTDIV": operator.floordiv,
}
_MOST_SIZES = 128
_ON_SHAPES = {*_SHAPE_ARITHMETIC, "CONCAT", "REVERSE", "DIM"}
SETTLING = {*_ON_SHAPES, *(f"{name}_SHAPE" for name in _ON_SHAPES), "RESHAPE"}
"""The operators whose result `settled_result` may know better than its declaration does."""


def settled_result(operation: Operation) -> Tensor | None:
    """A RESHAPE's result with its -1 worked out, or the constant that an operation on shapes gives."""
    name = operation.operator.removesuffix("_SHAPE")
    if name == "RESHAPE":
        check_counts(operation, 1, 2)
        output = operation.outputs[0]
        return replace(output, shape=holding_all(output.shape, operation.inputs[0])) if -1 in output.shape else None
    is_on_shapes = name == "DIM" or name != operation.operator
    if not is_on_shapes and not any(tensor.dtype is TosaType.SHAPE for tensor in operation.outputs):
        return None
    check_counts(operation, max(len(operation.inputs), 1) if name == "CONCAT" else 1 + (name in _SHAPE_ARITHMETIC))
    output, sizes = operation.outputs[0], _shape_result(name, operation)
    require(output.dtype is TosaType.SHAPE, f'output "{output.name}" is {output.dtype}, expected SHAPE')
    require(len(sizes) == output.size, f'output "{output.name}" has {output.size} values, expected {len(sizes)}')
    require(all(abs(size) < 1 << 63 for size in sizes), "a size overflows")
    return replace(output, data=np.array(sizes, np.int64))


def _shape_result(name: str, operation: Operation) -> list[int]:
    if name == "DIM":
        shape, axis = operation.inputs[0].shape, operation.attributes["axis"]
        require(0 <= axis < len(shape), f'axis is {axis}, but "{operation.inputs[0].name}" has rank {len(shape)}')
        return [shape[axis]]
    count = sum(_sizes(tensor).size for tensor in operation.inputs)
    require(count <= _MOST_SIZES, f"works on {count} sizes; no operator takes a shape of more than {_MOST_SIZES // 2}")
    operands = [_sizes(tensor).tolist() for tensor in operation.inputs]
    if name not in _SHAPE_ARITHMETIC:
        joined = [size for sizes in operands for size in sizes]
        return joined[::-1] if name == "REVERSE" else joined
    left, right = operands
    require(len(left) == len(right), f"the shapes have {len(left)} and {len(right)} values")
    require(min(left + right, default=0) >= 0, "a size is negative")
    require(not name.endswith("DIV") or 0 not in right, "the result is unpredictable: a size is divided by 0")
    return list(map(_SHAPE_ARITHMETIC[name], left, right))


def _sizes(tensor: Tensor) -> Array:
    require(tensor.dtype is TosaType.SHAPE, f'"{tensor.name}" is {tensor.dtype}, expected SHAPE')
    if tensor.data is None:
        raise UnsupportedError(f'the shape "{tensor.name}" is not known until the graph runs')
    return tensor.data.ravel()


def new_shape(reshape: Operation) -> Shape:
    sizes = _sizes(reshape.inputs[1]).tolist() if reshape.inputs[1:] else reshape.attributes["new_shape"]
    return holding_all(tuple(sizes), reshape.inputs[0])
