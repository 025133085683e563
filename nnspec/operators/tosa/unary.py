"""Elementwise operators of one tensor, with the activations and TABLE."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from nnspec.model.dtypes import Array, TosaType
from nnspec.model.errors import require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.tosa import rules
from nnspec.operators.tosa.declaration import operator
from nnspec.operators.tosa.profiles import BOOLEAN, FLOATS, INT, INT16, INTEGERS, Needs, type_table

_INPUT, _OUTPUT = "input: T[*shape]", "output: T[*shape]"

# Floats reach these as float64, and integers as they are stored.
_FUNCTIONS: dict[str, tuple[dict[str, Needs], Callable[[Array], Array]]] = {
    "BITWISE_NOT": (INTEGERS, np.invert),
    "CEIL": (FLOATS, np.ceil),
    "CLZ": ({"INT32": INT}, lambda x: 32 - np.frexp(x.astype(np.uint32))[1]),
    "COS": (FLOATS, np.cos),
    "ERF": (FLOATS, lambda x: np.fromiter(map(math.erf, x.flat), np.float64, x.size).reshape(x.shape)),
    "EXP": (FLOATS, np.exp),
    "FLOOR": (FLOATS, np.floor),
    "LOG": (FLOATS, np.log),
    "LOGICAL_NOT": (BOOLEAN, np.logical_not),
    "RECIPROCAL": (FLOATS, np.reciprocal),
    "RSQRT": (FLOATS, lambda x: 1 / np.sqrt(x)),
    "SIGMOID": (FLOATS, lambda x: 1 / (1 + np.exp(-x))),
    "SIN": (FLOATS, np.sin),
    "TANH": (FLOATS, np.tanh),
}


def _declare(name: str, types: dict[str, Needs], function: Callable[[Array], Array]) -> None:
    @operator(name, _INPUT, _OUTPUT, type_table(types))
    def apply(input: Value) -> Array:
        return function(rules.real(input) if input.dtype.is_float else input.data)


for _name, _row in _FUNCTIONS.items():
    _declare(_name, *_row)


@operator("ABS", _INPUT, _OUTPUT, type_table({"INT32": INT} | FLOATS))
def absolute(input: Value, output: Tensor) -> Array:
    return rules.without_overflow(np.abs(rules.wide(input)), output.dtype, output)


def _verify_negate(input_zp: Value, output_zp: Value) -> None:
    rules.check_zero_points(input_zp=input_zp, output_zp=output_zp)


@operator(
    "NEGATE",
    inputs=f"{_INPUT}, input_zp: const T[1], output_zp: const T[1]",
    outputs=_OUTPUT,
    types=type_table(INTEGERS | FLOATS),
    verify=_verify_negate,
)
def negate(input: Value, input_zp: Value, output_zp: Value, output: Tensor) -> Array:
    if input.dtype.is_float:
        return -input.data
    negated = rules.scalar(input_zp) + rules.scalar(output_zp) - rules.wide(input)
    return np.asarray(rules.without_overflow(negated, TosaType.INT32, output).clip(*output.dtype.range))


def _verify_clamp(min_val: float, max_val: float, nan_mode: str, output: Tensor) -> None:
    rules.check_nan_mode(output, nan_mode)
    require(min_val <= max_val, f"min_val is {min_val} and max_val is {max_val}; they must be numbers, in order")
    output.dtype.narrow(np.array([min_val, max_val]))


@operator(
    "CLAMP",
    inputs=_INPUT,
    outputs=_OUTPUT,
    attributes="min_val max_val nan_mode",
    types=type_table({"INT8": INT, "INT16": INT16} | FLOATS),
    verify=_verify_clamp,
)
def clamp(input: Value, min_val: float, max_val: float, nan_mode: str) -> Array:
    low, high = input.dtype.narrow(np.array([min_val, max_val]))
    if input.dtype.is_integer:
        return np.asarray(input.data.clip(low, high))
    x = input.data.astype(np.float32)
    below = np.isnan(x) | (x < low) if nan_mode == "IGNORE" else x < low
    return np.where(below, np.float32(low), np.where(x > high, np.float32(high), x))


def _verify_table(input: Tensor, table: Value) -> None:
    size = 256 if input.dtype is TosaType.INT8 else 513
    require(table.size == size, f'table "{table.name}" has {table.size} entries, expected {size}')


@operator(
    "TABLE",
    inputs="input: In[*shape], table: const In[SIZE]",
    outputs="output: Out[*shape]",
    types=type_table({"INT8 INT8": INT, "INT16 INT32": INT16}, columns="In Out"),
    verify=_verify_table,
)
def look_up(input: Value, table: Value) -> Array:
    offset = rules.wide(input) - input.dtype.range[0]
    if input.dtype is TosaType.INT8:
        return np.asarray(table.data[offset])
    entries, (index, fraction) = rules.wide(table), np.divmod(offset, 128)
    slopes = rules.within(np.diff(entries)[index], *TosaType.INT16.range, f'a step of table "{table.name}"')
    return np.asarray(entries[index] * 128 + slopes * fraction)
