"""ARGMAX, ARGMIN and the reductions along one axis."""

from __future__ import annotations

import numpy as np

from nnspec.kernels import error_bounds
from nnspec.model.dtypes import Array, DType, Shape, TosaType
from nnspec.model.graph import Tensor, Value
from nnspec.operators.calling import Rule
from nnspec.operators.registry import Trait
from nnspec.operators.tosa import rules
from nnspec.operators.tosa.declaration import Facts, operator
from nnspec.operators.tosa.profiles import BOOLEAN, DRAFT, FLOATS, FP8, INT, INT16, INT64, INTEGERS, Needs, type_table

_INPUT, _OUTPUT = "input: T", "output: T"
_SEARCHED = {"INT8": INT, "INT16": INT16} | FP8 | FLOATS
_SEARCH_TYPES = {f"{name} INT32": needs for name, needs in _SEARCHED.items()} | {
    f"{name} INT64": needs.plus("int64").in_draft() for name, needs in (_SEARCHED | INTEGERS | INT64).items()
}


def _shape(input: Tensor, axis: int, *kept: int) -> Shape:
    rules.check_axis(input, axis)
    return (*input.shape[:axis], *kept, *input.shape[axis + 1 :])


_REDUCING: Facts = {
    "shape": lambda input, axis: _shape(input, axis, 1),
    "count_terms": lambda input, axis: input.shape[axis],
}
_SEARCHING: Facts = _REDUCING | {"shape": lambda input, axis: _shape(input, axis)}


def _product_error(result: Array, dtype: DType, terms: int) -> Array:
    return np.asarray(error_bounds.accumulation(result, terms, dtype) + error_bounds.rounding(result, dtype))


def _declare_plain(name: str, types: dict[str, Needs], function: np.ufunc, error: Rule | None = None) -> None:
    @operator(name, _INPUT, _OUTPUT, type_table(types), "axis", **_REDUCING | {"error": error})
    def reduce(input: Value, axis: int) -> Array:
        return np.asarray(function.reduce(rules.wide(input), axis, keepdims=True))


def _declare_extreme(name: str, propagating: np.ufunc, ignoring: np.ufunc) -> None:
    @operator(name, _INPUT, _OUTPUT, type_table(INTEGERS | FLOATS | INT64), "axis nan_mode", **_REDUCING)
    def reduce(input: Value, axis: int, nan_mode: str) -> Array:
        function = ignoring if nan_mode == "IGNORE" else propagating
        return np.asarray(function.reduce(rules.wide(input), axis, keepdims=True))


_declare_plain("REDUCE_ALL", BOOLEAN, np.logical_and)
_declare_plain("REDUCE_ANY", BOOLEAN, np.logical_or)
_declare_plain("REDUCE_PRODUCT", FLOATS, np.multiply, _product_error)
_declare_extreme("REDUCE_MAX", np.maximum, np.fmax)
_declare_extreme("REDUCE_MIN", np.minimum, np.fmin)


def _sum_error(input: Value, axis: int, result: Array, dtype: DType, terms: int) -> Array:
    norms = np.hypot.reduce(error_bounds.finite(rules.real(input)), axis, keepdims=True)
    return error_bounds.summed(result, norms, terms, TosaType.FP32 if dtype is TosaType.BF16 else dtype, dtype)


@operator(
    "REDUCE_SUM",
    _INPUT,
    _OUTPUT,
    type_table({"INT32": INT} | FLOATS | INT64),
    "axis",
    **_REDUCING | {"error": _sum_error, "traits": Trait.ACCUMULATES},
)
def reduce_sum(input: Value, axis: int, output: Tensor) -> Array:
    partial_sums = rules.without_overflow(rules.exact(input).cumsum(axis), output.dtype, output)
    return partial_sums.take([-1], axis)


def _declare_search(name: str, types: dict[str, Needs], find: Rule, extreme: np.ufunc, since: str) -> None:
    table = type_table(types, columns="T Index")

    @operator(name, _INPUT, "output: Index", table, "axis nan_mode", **_SEARCHING | {"since": since})
    def search(input: Value, axis: int, nan_mode: str) -> Array:
        """The first of the extreme values. A NaN goes before any, or with IGNORE after."""
        x = rules.wide(input)
        if nan_mode == "IGNORE":
            return np.asarray((x == extreme.reduce(x, axis, keepdims=True)).argmax(axis))
        return np.asarray(find(x, axis))


_declare_search("ARGMAX", _SEARCH_TYPES, np.argmax, np.fmax, "0.50")
_declare_search(
    "ARGMIN", {row: needs.plus("argmin") for row, needs in _SEARCH_TYPES.items()}, np.argmin, np.fmin, DRAFT
)
