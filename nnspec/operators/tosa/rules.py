"""The rules that several families share."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from nnspec.kernels.window import Pads, Window
from nnspec.model.dtypes import Array, DType, Shape, TosaType, comparable
from nnspec.model.errors import InvalidError, require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.registry import Span


def real(value: Value) -> Array:
    """A value's floats in float64, in which they are computed before their one rounding."""
    return value.data.astype(np.float64)


def wide(value: Value) -> Array:
    return value.data.astype(np.float64 if value.dtype.is_float else np.int64)


def exact(value: Value) -> Array:
    """A value's data in a type in which a sum or a quotient of two values cannot overflow."""
    return value.data.astype(object) if value.dtype is TosaType.INT64 else wide(value)


def scalar(value: Value) -> int:
    return int(value.data[0])


def predictable(holds: Array | np.bool_, values: Array, problem: str) -> None:
    """Refuse what the specification calls unpredictable. `problem` says what the first such value is."""
    if not holds.all():
        at = np.unravel_index(np.argmin(holds), holds.shape)
        value = np.broadcast_to(values, holds.shape)[at]
        raise InvalidError(f"the result is unpredictable: {value} at {list(map(int, at))} {problem}")


def within(values: Array, low: int, high: int, what: str) -> Array:
    least, greatest = (values.item(),) * 2 if values.size == 1 else (values.min(), values.max())
    if least < low or greatest > high:
        values = comparable(values)
        predictable((values >= low) & (values <= high), values, f"is {what}; it must be from {low} to {high}")
    return values


def without_overflow(values: Array, dtype: DType, output: Tensor) -> Array:
    if dtype.is_float:
        return values
    return within(np.asarray(values), *dtype.range, f'an overflow of {dtype} in "{output.name}"')


def check_partial_sums(
    dot: Callable[[Array, Array], Array], x: Array, weights: Array, order: Array, dtype: DType, output: Tensor
) -> None:
    """Refuse a dot product with a partial sum that overflows. `order` numbers the weights as they are added.

    A run of terms is safe when its positive ones alone fit, and its negative ones too. Any other run is halved.
    """
    low, high = dtype.range
    sums: Array = np.zeros((), np.int64)
    runs = [(0, int(order.max()) + 1)]
    while runs:
        start, stop = runs.pop()
        part = np.where((order >= start) & (order < stop), weights, 0)
        total, magnitude = dot(x, part), dot(np.abs(x), np.abs(part))
        rise, fall = (total + magnitude) // 2, (total - magnitude) // 2
        if stop - start == 1 or ((sums + rise).max() <= high and (sums + fall).min() >= low):
            sums = without_overflow(sums + total, dtype, output)
        else:
            runs += [((start + stop) // 2, stop), (start, (start + stop) // 2)]


def check_zero_points(**zero_points: Value) -> None:
    for role, zero_point in zero_points.items():
        if zero_point.dtype is not TosaType.INT8 and zero_point.data[0] != 0:
            raise InvalidError(f"{role} is {zero_point.data[0]}, but only INT8 may have a zero point other than 0")


def check_at_least(least: int, **vectors: Sequence[int]) -> None:
    for role, values in vectors.items():
        if min(values, default=least) < least:
            raise InvalidError(f"{role} is {list(values)}, but every value must be at least {least}")


def check_axis(tensor: Tensor, axis: int) -> None:
    require(0 <= axis < len(tensor.shape), f'axis is {axis}, but "{tensor.name}" has rank {len(tensor.shape)}')


def broadcast(*inputs: Tensor) -> Shape:
    shape = inputs[0].shape
    for tensor in inputs[1:]:
        if tensor.shape == shape:
            continue
        pairs = list(zip(shape, tensor.shape, strict=False))
        if len(shape) != len(tensor.shape) or any(1 != first != second != 1 for first, second in pairs):
            shapes = " and ".join(f'"{each.name}" of shape {list(each.shape)}' for each in inputs)
            raise InvalidError(f"{shapes} do not broadcast: ranks must be equal, and sizes equal or 1")
        shape = tuple(map(max, pairs))
    return shape


def positive(tensor: Tensor) -> Span:
    return Span(0.25, 2) if tensor.dtype.is_float else Span(1, 100)


def pairs(pad: Sequence[int]) -> Pads:
    return tuple(zip(pad[::2], pad[1::2], strict=True))


def window_positions(input: Tensor, window: Window) -> Shape:
    """The output's spatial shape. The window must end exactly at the padded input's edge."""
    check_at_least(0, pad=sum(window.pads, ()))
    check_at_least(1, kernel=window.size, stride=window.stride, dilation=window.dilation)
    spatial = input.shape[1:-1]
    axes = zip(window.padded_shape(spatial), window.extent, window.stride, strict=True)
    for axis, (size, extent, stride) in enumerate(axes, start=1):
        if (size - extent) % stride:
            raise InvalidError(
                f'axis {axis} of input "{input.name}" is {size} with padding; less the kernel\'s extent of {extent}, '
                f"that must be a multiple of the stride, {stride}"
            )
    return window.output_shape(spatial)


def window_extents(kernel: Shape, pad: Shape, stride: Shape) -> dict[str, Shape]:
    return {"kernel": (*kernel, *pad), "stride": stride}
