"""ARGMAX and the reductions along one axis."""

from __future__ import annotations

import numpy as np

from nnspec.model.dtypes import Array
from nnspec.model.graph import Tensor, Value
from nnspec.operators.tosa import rules
from nnspec.operators.tosa.declaration import operator
from nnspec.operators.tosa.profiles import BOOLEAN, FLOATS, FP8, INT, INT16, INTEGERS, Needs, type_table

_INPUT, _OUTPUT = "input: T", "output: T"


def _verify(input: Tensor, axis: int, output: Tensor) -> None:
    rules.check_axis(input, axis)
    rules.check_output(output, (*input.shape[:axis], 1, *input.shape[axis + 1 :]))


def _verify_extreme(input: Tensor, axis: int, nan_mode: str, output: Tensor) -> None:
    rules.check_nan_mode(output, nan_mode)
    _verify(input, axis, output)


def _declare_plain(name: str, types: dict[str, Needs], function: np.ufunc) -> None:
    @operator(name, _INPUT, _OUTPUT, type_table(types), "axis", _verify)
    def reduce(input: Value, axis: int) -> Array:
        return np.asarray(function.reduce(rules.wide(input), axis, keepdims=True))


def _declare_extreme(name: str, propagating: np.ufunc, ignoring: np.ufunc) -> None:
    @operator(name, _INPUT, _OUTPUT, type_table(INTEGERS | FLOATS), "axis nan_mode", _verify_extreme)
    def reduce(input: Value, axis: int, nan_mode: str) -> Array:
        function = ignoring if nan_mode == "IGNORE" else propagating
        return np.asarray(function.reduce(rules.wide(input), axis, keepdims=True))


_declare_plain("REDUCE_ALL", BOOLEAN, np.logical_and)
_declare_plain("REDUCE_ANY", BOOLEAN, np.logical_or)
_declare_plain("REDUCE_PRODUCT", FLOATS, np.multiply)
_declare_extreme("REDUCE_MAX", np.maximum, np.fmax)
_declare_extreme("REDUCE_MIN", np.minimum, np.fmin)


@operator("REDUCE_SUM", _INPUT, _OUTPUT, type_table({"INT32": INT} | FLOATS), "axis", _verify)
def reduce_sum(input: Value, axis: int, output: Tensor) -> Array:
    partial_sums = rules.without_overflow(rules.wide(input).cumsum(axis), output.dtype, output)
    return partial_sums.take([-1], axis)


def _verify_argmax(input: Tensor, axis: int, nan_mode: str, output: Tensor) -> None:
    rules.check_nan_mode(input, nan_mode)
    rules.check_axis(input, axis)
    rules.check_output(output, (*input.shape[:axis], *input.shape[axis + 1 :]))


@operator(
    "ARGMAX",
    inputs=_INPUT,
    outputs="output: INT32",
    attributes="axis nan_mode",
    types=type_table({"INT8": INT, "INT16": INT16} | FP8 | FLOATS),
    verify=_verify_argmax,
)
def argmax(input: Value, axis: int, nan_mode: str) -> Array:
    """The first of the largest values. A NaN is larger than any, or with IGNORE smaller."""
    x = rules.wide(input)
    if nan_mode == "IGNORE":
        x = x == np.fmax.reduce(x, axis, keepdims=True)
    return np.asarray(x.argmax(axis))
