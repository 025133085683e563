"""How far the specification lets one operation's float results be from the exact ones."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import ml_dtypes
import numpy as np

from nnspec.model.dtypes import Array, DType, Shape, TosaType
from nnspec.model.graph import Operation, Value
from nnspec.operators.tosa import OPERATORS
from nnspec.operators.tosa.declaration import call
from nnspec.operators.tosa.rules import real

Rule = Callable[..., Any]
"""Takes any of the operator's declared names, `result` in float64, its `dtype`, and `operation`."""


def smallest_normal(dtype: DType) -> float:
    return float(ml_dtypes.finfo(dtype.storage).smallest_normal)


def _epsilon(dtype: DType) -> float:
    return float(ml_dtypes.finfo(dtype.storage).eps)


def _magnitude(values: Array, dtype: DType) -> Array:
    return np.asarray(np.maximum(np.abs(values), smallest_normal(dtype)))


def ulp(values: Array, dtype: DType) -> Array:
    """The unit in the last place of each value."""
    return np.asarray(np.ldexp(_epsilon(dtype), np.frexp(_magnitude(values, dtype))[1] - 1))


def _ulps(count: float) -> Rule:
    return lambda result, dtype: count * ulp(result, dtype)


def _relative(values: Array, dtype: DType, factor: Array | float, least: Array | float = 0) -> Array:
    """`factor` epsilons of each value, and no less than `least` epsilons."""
    return np.asarray(np.maximum(_magnitude(values, dtype) * factor, least) * _epsilon(dtype))


def _exp_factor(x: Array, dtype: DType) -> Array:
    return np.asarray((3 if dtype is TosaType.FP32 else 1) + 2 * np.abs(x))


def _power(input1: Value, input2: Value, result: Array, dtype: DType) -> Array:
    """As for `exp(y * log(x))`."""
    logarithm = np.nan_to_num(real(input2) * np.log(real(input1)), posinf=0, neginf=0)
    drift = _relative(logarithm, dtype, 5.5, 0.55 * np.abs(real(input2)))
    return np.asarray(result * np.expm1(drift) + _relative(result, dtype, _exp_factor(logarithm + drift, dtype)))


def _product(input: Value, axis: int, result: Array, dtype: DType) -> Array:
    return np.asarray(_magnitude(result, dtype) * np.expm1(input.shape[axis] * np.log1p(_epsilon(dtype) / 2)))


def _resize(input: Value, mode: str, dtype: DType) -> Array | float:
    largest = np.abs(real(input)).max()
    return 0 if mode == "NEAREST" else np.maximum(_relative(largest, dtype, 20), 0.006 * largest)


def _dot_product(magnitudes: Array, terms: int, accumulator: DType, dtype: DType) -> Array:
    """Two roundings for each term, of the sum of the terms' magnitudes. A wider accumulator has fewer that count."""
    roundings = 2 * (math.ceil(terms * math.sqrt(_epsilon(accumulator) / _epsilon(dtype))) + 1)
    return np.asarray(roundings * np.maximum(magnitudes * _epsilon(dtype) / 2, smallest_normal(dtype)))


def _on_magnitudes(operation: Operation, arguments: dict[str, Any], *names: str) -> Array:
    """What the operation gives for the absolute values of these operands."""
    sizes = {name: Value(arguments[name].tensor, np.abs(real(arguments[name]))) for name in names}
    if arguments.get("local_bound") is False:  # fast convolutions may spread the largest input's error everywhere
        sizes["input"].data = np.full(sizes["input"].shape, sizes["input"].data.max())
    output = replace(operation.outputs[0], dtype=TosaType.FP32)
    return np.asarray(call(OPERATORS[operation.operator].compute, arguments | sizes | {"output": output}), np.float64)


def _convolution(
    operation: Operation, arguments: dict[str, Any], weight: Value, acc_type: DType, dtype: DType
) -> Array:
    terms = weight.size // operation.outputs[0].shape[-1]
    return _dot_product(_on_magnitudes(operation, arguments, "input", "weight", "bias"), terms, acc_type, dtype)


def _matmul(operation: Operation, arguments: dict[str, Any], a: Value, dtype: DType) -> Array:
    return _dot_product(_on_magnitudes(operation, arguments, "a", "b"), a.shape[-1], dtype, dtype)


def _average(operation: Operation, arguments: dict[str, Any], kernel: Shape, acc_type: DType, dtype: DType) -> Array:
    return _dot_product(_on_magnitudes(operation, arguments, "input"), math.prod(kernel), acc_type, dtype)


def _sum(input: Value, axis: int, dtype: DType) -> Array:
    accumulator = TosaType.FP32 if dtype is TosaType.BF16 else dtype
    return _dot_product(np.abs(real(input)).sum(axis, keepdims=True), input.shape[axis], accumulator, dtype)


def _fourier(operands: Sequence[Value], dtype: DType) -> Array:
    planes = np.abs(np.concatenate([real(operand) for operand in operands], axis=1))
    return _dot_product(np.full((len(planes), 1, 1), planes.max() * planes[0].size), planes[0].size, dtype, dtype)


_RULES: dict[str, Rule] = {
    **dict.fromkeys(("ADD", "MUL", "SUB", "CAST"), _ulps(0.5)),
    **dict.fromkeys(("CONV2D", "CONV3D", "DEPTHWISE_CONV2D", "TRANSPOSE_CONV2D"), _convolution),
    **dict.fromkeys(("FFT2D", "RFFT2D"), _fourier),
    "AVG_POOL2D": _average,
    "COS": lambda input, dtype: (1 + np.abs(real(input))) * math.sqrt(_epsilon(dtype)),
    "ERF": _ulps(5),
    "EXP": lambda input, result, dtype: _relative(result, dtype, _exp_factor(real(input), dtype)),
    "LOG": lambda result, dtype: _relative(result, dtype, 5, 0.5),
    "MATMUL": _matmul,
    "POW": _power,
    "RECIPROCAL": _ulps(1),
    "REDUCE_PRODUCT": _product,
    "REDUCE_SUM": _sum,
    "RESIZE": _resize,
    "RSQRT": _ulps(2),
    "SIGMOID": lambda input, result, dtype: _relative(result, dtype, 2 + 2 * np.abs(real(input))),
    "SIN": lambda input, dtype: 2 * _magnitude(real(input), dtype) * math.sqrt(_epsilon(dtype)),
    "TANH": lambda input, result, dtype: _relative(result, dtype, 4 * _exp_factor(real(input), dtype), 0.5),
}


def error_bound(operation: Operation, operands: Sequence[Value], result: Value) -> Array | None:
    """The bound for each element of one result, or None where it must be exact."""
    rule = _RULES.get(operation.operator)
    if rule is None or not result.dtype.is_float or _only_widens(operation):
        return None
    arguments = OPERATORS[operation.operator].bind(operation, operands)
    context = {"operation": operation, "operands": operands, "arguments": arguments, "dtype": result.dtype}
    return np.broadcast_to(call(rule, arguments | context | {"result": real(result)}), result.shape)


def _only_widens(operation: Operation) -> bool:
    return operation.operator == "CAST" and operation.inputs[0].dtype.bits < operation.outputs[0].dtype.bits
