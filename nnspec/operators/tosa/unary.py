"""Elementwise operators of one tensor, with the activations and TABLE."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Unpack

import numpy as np

from nnspec.kernels import error_bounds
from nnspec.model import work
from nnspec.model.dtypes import Array, DType, TosaType
from nnspec.model.errors import require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.calling import Rule
from nnspec.operators.registry import Trait
from nnspec.operators.tosa import accuracy, rules
from nnspec.operators.tosa.declaration import Facts, operator
from nnspec.operators.tosa.profiles import BOOLEAN, FLOATS, INT, INT16, INT64, INTEGERS, Needs, type_table

_INPUT, _OUTPUT = "input: T[*shape]", "output: T[*shape]"
_POSITIVE: dict[str, Rule] = {"input": lambda input: rules.positive(input)}
_elementwise = partial(operator, traits=Trait.ELEMENTWISE)


def _declare(name: str, types: dict[str, Needs], function: Callable[[Array], Array], **facts: Unpack[Facts]) -> None:
    """Declare a unary operator. Floats reach its function as float64, and integers as they are stored."""

    @_elementwise(name, _INPUT, _OUTPUT, type_table(types), **facts)
    def apply(input: Value) -> Array:
        return function(rules.real(input) if input.dtype.is_float else input.data)


def _leading_zeros(x: Array) -> Array:
    bits = x.view(f"u{x.itemsize}").astype(np.uint64)
    high, low = np.frexp(bits >> 32)[1], np.frexp(bits & 0xFFFFFFFF)[1]  # a float64 holds each half exactly
    return np.asarray(8 * x.itemsize - np.where(high, high + 32, low))


def _erf(x: Array) -> Array:
    work.spend(32 * work.ELEMENT * x.size)
    return np.fromiter(map(math.erf, x.flat), np.float64, x.size).reshape(x.shape)


def _epsilons(factor: Callable[[Array, DType], Array | float], least: float = 0) -> Rule:
    """An error bound in epsilons of the result, as a function of the input's magnitude, of at least `least`."""
    return lambda input, result, dtype: error_bounds.capped(
        error_bounds.relative(result, dtype, factor(np.abs(rules.real(input)), dtype), least), result, dtype
    )


def _half_precise(factor: Callable[[Array], Array]) -> Rule:
    """An error bound in square roots of epsilon, as a function of the input's magnitude."""
    return lambda input, result, dtype: error_bounds.capped(
        factor(error_bounds.magnitude(rules.real(input), dtype)) * math.sqrt(error_bounds.epsilon(dtype)), result, dtype
    )


_declare("BITWISE_NOT", INTEGERS | INT64, np.invert)
_declare("CEIL", FLOATS, np.ceil)
_declare("CLZ", {"INT32": INT} | INT64, _leading_zeros)
_declare("COS", FLOATS, np.cos, error=_half_precise(lambda size: 1 + size), since="1.0")
_declare("ERF", FLOATS, _erf, error=accuracy.ulps(5), since="0.80")
_declare("EXP", FLOATS, np.exp, error=_epsilons(accuracy.exp_factor))
_declare("FLOOR", FLOATS, np.floor)
_declare("LOG", FLOATS, np.log, error=_epsilons(lambda size, dtype: 5, least=0.5), spans=_POSITIVE)
_declare("LOGICAL_NOT", BOOLEAN, np.logical_not)
_declare("RECIPROCAL", FLOATS, np.reciprocal, error=accuracy.ulps(1))
_declare("RSQRT", FLOATS, lambda x: 1 / np.sqrt(x), error=accuracy.ulps(2), spans=_POSITIVE)
_declare("SIGMOID", FLOATS, lambda x: 1 / (1 + np.exp(-x)), error=_epsilons(lambda size, dtype: 2 + 2 * size))
_declare("SIN", FLOATS, np.sin, error=_half_precise(lambda size: 2 * size), since="1.0")
_declare("TANH", FLOATS, np.tanh, error=_epsilons(lambda size, dtype: 4 * accuracy.exp_factor(size, dtype), least=0.5))


@_elementwise("ABS", _INPUT, _OUTPUT, type_table({"INT32": INT} | FLOATS | INT64))
def absolute(input: Value, output: Tensor) -> Array:
    return rules.without_overflow(np.abs(rules.exact(input)), output.dtype, output)


def _verify_negate(input_zp: Value, output_zp: Value) -> None:
    rules.check_zero_points(input_zp=input_zp, output_zp=output_zp)


@_elementwise(
    "NEGATE",
    inputs=f"{_INPUT}, input_zp: zero T[1], output_zp: zero T[1]",
    outputs=_OUTPUT,
    types=type_table(INTEGERS | FLOATS | INT64),
    verify=_verify_negate,
)
def negate(input: Value, input_zp: Value, output_zp: Value, output: Tensor) -> Array:
    if input.dtype.is_float:
        return -input.data
    negated = rules.scalar(input_zp) + rules.scalar(output_zp) - rules.exact(input)
    accumulator = TosaType.INT64 if input.dtype is TosaType.INT64 else TosaType.INT32
    return np.asarray(rules.without_overflow(negated, accumulator, output).clip(*output.dtype.range))


def _verify_clamp(min_val: float, max_val: float, output: Tensor) -> None:
    require(min_val <= max_val, f"min_val is {min_val} and max_val is {max_val}; they must be numbers, in order")
    output.dtype.narrow(np.array([min_val, max_val]))


@_elementwise(
    "CLAMP",
    inputs=_INPUT,
    outputs=_OUTPUT,
    attributes="min_val max_val nan_mode",
    types=type_table({"INT8": INT, "INT16": INT16} | FLOATS),
    verify=_verify_clamp,
    traits=Trait.ELEMENTWISE | Trait.FINISHES,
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


@_elementwise(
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
