"""Operators that reduce or rank the values along axes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated, Unpack

import numpy as np

from nnspec.kernels import ordered
from nnspec.kernels.boxes import ascending, best_first
from nnspec.kernels.fixed_point import Multiplier
from nnspec.kernels.requantize import Requantizer, ScaleRatio
from nnspec.model.arithmetic import Arithmetic
from nnspec.model.dtypes import Array, Shape
from nnspec.model.errors import require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.accumulation import Accumulation, Quotient, Rescaling, Total
from nnspec.operators.nnapi import float16
from nnspec.operators.nnapi.conversion import rescaler
from nnspec.operators.nnapi.declaration import Facts, operator
from nnspec.operators.nnapi.examples import Draw, Example, a_shape, along_an_axis, over_axes
from nnspec.operators.nnapi.operands import (
    INDICES,
    SAME_QUANTIZATION,
    UNSCALED_INDICES,
    Data,
    Data4,
    Flag,
    Integer,
    Integers,
    integer,
)
from nnspec.operators.nnapi.quantization import has_litert_floats, wide
from nnspec.operators.nnapi.shapes import enforce, like_input, normalized_axes, normalized_axis, without_axes
from nnspec.operators.nnapi.types import ACTIVATIONS, BOOL, FLOAT, INT64, NONE, NUMERIC, QUANT8, SYMM16, WHOLE, Types
from nnspec.operators.registry import Trait


def reduced_shape(shape: Shape, axes: Sequence[int], keep_dims: bool) -> Shape:
    if keep_dims:
        return tuple(1 if axis in axes else size for axis, size in enumerate(shape))
    return without_axes(shape, axes)


def _count(x: Value, axes: list[int]) -> int:
    return math.prod(x.shape[axis] for axis in _reduced_axes(x, axes))


def _reduced_axes(x: Value, axes: list[int]) -> Shape:
    """LiteRT does not look at the axes of a scalar."""
    return normalized_axes(axes, x.rank) if x.rank else ()


_REDUCTION = Facts(
    shape=lambda x, axes, keep_dims: reduced_shape(x.shape, _reduced_axes(x, axes), keep_dims > 0),
    count_terms=_count,
    example=over_axes,
)


def _reduce(
    name: str,
    types: Types,
    function: Callable[[Array, Shape], Array],
    in_litert: Callable[[Value, Shape], Array] | None = None,
    **facts: Unpack[Facts],
) -> None:
    @operator(name, types, SAME_QUANTIZATION, **_REDUCTION | facts)
    def evaluate(x: Data4, axes: Integers, keep_dims: Flag, *, arithmetic: Arithmetic) -> Array:
        reduced = _reduced_axes(x, axes)
        results = in_litert(x, reduced) if in_litert and arithmetic.is_litert else function(wide(x), reduced)
        return np.reshape(results, reduced_shape(x.shape, reduced, keep_dims))


def _product(values: Array, axes: Shape) -> Array:
    """A zero wins over an infinity."""
    return np.where((values == 0).any(axes), 0, values.prod(axes))


def _greatest(x: Value, axes: Shape) -> Array:
    """LiteRT starts from the type's least finite value, and skips NaN."""
    return np.asarray(np.fmax.reduce(x.data, axes, initial=x.dtype.finfo.min if x.dtype.is_float else x.dtype.range[0]))


def _least(x: Value, axes: Shape) -> Array:
    return np.asarray(np.fmin.reduce(x.data, axes, initial=x.dtype.finfo.max if x.dtype.is_float else x.dtype.range[1]))


_reduce("REDUCE_ALL", BOOL, np.all)
_reduce("REDUCE_ANY", BOOL, np.any)
_reduce("REDUCE_MAX", FLOAT | QUANT8, np.max, _greatest, traits=Trait.UNSCALED, litert=SYMM16 | WHOLE)
_reduce("REDUCE_MIN", FLOAT | QUANT8, np.min, _least, traits=Trait.UNSCALED, litert=SYMM16 | WHOLE)
_reduce(
    "REDUCE_PROD",
    FLOAT,
    _product,
    lambda x, axes: np.asarray(x.data.prod(axes, x.data.dtype)),
    litert=WHOLE,
    in_float16=lambda x, axes: float16.folded(np.multiply, x.data, axes),
)

_SUMMATION = _REDUCTION | Facts(traits=Trait.ACCUMULATES | Trait.REPEATABLE, litert=ACTIVATIONS | WHOLE)


@operator(
    "REDUCE_SUM",
    FLOAT,
    SAME_QUANTIZATION,
    **_SUMMATION | Facts(in_float16=lambda x, axes: float16.folded(np.add, x.data, axes)),
)
def reduce_sum(
    x: Data4, axes: Integers, keep_dims: Flag, *, out: Tensor, arithmetic: Arithmetic
) -> Array | Accumulation:
    sums = _sums(x, axes, keep_dims, arithmetic)
    require(
        x.size or not (x.zero_point or out.zero_point) or not sums.size, "LiteRT's sum of no quantized values is wrong"
    )
    return _rescaled(x, sums, rescaler(x.tensor, out)) if x.dtype in ACTIVATIONS else sums


@operator("MEAN", FLOAT | QUANT8, SAME_QUANTIZATION, **_SUMMATION | Facts(since="V1_1"))
def mean(
    x: Data4,
    axes: Integers,
    keep_dims: Annotated[int, replace(integer(), options=(0, 1))],
    *,
    out: Tensor,
    arithmetic: Arithmetic,
) -> Array | Accumulation:
    """NNAPI cuts the mean of the stored integers toward zero. LiteRT rescales their sum."""
    sums, count = _sums(x, axes, keep_dims > 0, arithmetic), _count(x, axes)
    require(count or not sums.size, "it averages no values, where LiteRT's result is undefined")
    if not count:
        return sums
    if x.dtype in ACTIVATIONS and arithmetic.is_litert:
        return _rescaled(x, sums, mean_requantizer(x.tensor, out, count))
    return np.asarray(sums / count) if x.dtype.is_float else Quotient(sums, count, terms=Total(x.name, count))


def mean_requantizer(x: Tensor, out: Tensor, count: int) -> Requantizer:
    """LiteRT divides the fixed-point multiplier by the count, and drops the remainder."""
    finishing = rescaler(x, out)
    value, shift = finishing.multiplier
    extra = min(count.bit_length() - 1, 62 - int(shift))
    return replace(
        finishing,
        multiplier=Multiplier((value << extra) // count, shift + extra),
        ratio=ScaleRatio(x.scale, 1.0, out.scale * count),
    )


def _sums(x: Value, axes: list[int], keep_dims: bool, arithmetic: Arithmetic) -> Array:
    reduced = _reduced_axes(x, axes)
    sums = ordered.sums(x.data, reduced) if has_litert_floats(x, arithmetic) and x.size else wide(x).sum(reduced)
    return np.reshape(sums, reduced_shape(x.shape, reduced, keep_dims))


def _rescaled(x: Value, sums: Array, finishing: Requantizer) -> Rescaling:
    count = x.size // max(sums.size, 1)
    return Rescaling(lambda finish: finish(sums - count * x.zero_point), finishing, terms=Total(x.name, count))


def _position(name: str, function: Callable[[Array, int], Array]) -> None:
    @operator(
        name,
        NUMERIC,
        INDICES,
        traits=Trait.RANKS | Trait.UNSCALED,
        shape=lambda x, axis: without_axes(x.shape, [normalized_axis(axis, x.rank)]),
        example=along_an_axis,
        litert=BOOL,
    )
    def evaluate(x: Data, axis: Integer, *, arithmetic: Arithmetic) -> Array:
        """LiteRT skips NaN."""
        axis = normalized_axis(axis, x.rank)
        require(x.shape[axis], f'input "{x.name}" has no values along axis {axis}')
        if x.dtype.is_float and arithmetic.is_litert:
            best = (np.fmax if function is np.argmax else np.fmin).reduce(x.data, axis, keepdims=True)
            _require_live_lanes(x, axis)
            return np.asarray(np.argmax(x.data == best, axis))
        return np.asarray(function(x.data, axis))


def _require_live_lanes(x: Value, axis: int) -> None:
    """LiteRT searches the innermost values in four lanes, and goes astray if the first or third has only NaN."""
    length = x.shape[axis]
    if length >= 4 and math.prod(x.shape[axis + 1 :]) == 1:
        lanes = np.isnan(x.data.reshape(-1, length)[:, : length // 4 * 4]).reshape(-1, length // 4, 4).all(1)
        require(not lanes[:, ::2].any(), f'input "{x.name}" holds NaN where LiteRT\'s result depends on the processor')


_position("ARGMAX", np.argmax)
_position("ARGMIN", np.argmin)


def _ranking_example(draw: Draw) -> Example:
    shape = a_shape(draw)
    return {"x": shape, "k": min(draw.setting("k"), shape[-1])}


@operator(
    "TOPK_V2",
    NUMERIC,
    SAME_QUANTIZATION,
    UNSCALED_INDICES,
    traits=Trait.RANKS | Trait.UNSCALED,
    shape=lambda x, k: [(*x.shape[:-1], k)] * 2,
    example=_ranking_example,
    litert=SYMM16 | INT64,
)
def topk_v2(
    x: Data, k: Annotated[int, replace(integer(least=1), litert_form=integer(least=0))], *, arithmetic: Arithmetic
) -> tuple[Array, Array]:
    """Where values are equal, NNAPI puts the later one first, and LiteRT the earlier."""
    require(x.rank, f'input "{x.name}" is a scalar')
    if x.dtype.is_float and arithmetic.is_litert:
        require(not np.isnan(x.data).any(), f'input "{x.name}" holds NaN, where LiteRT\'s order is undefined')
    enforce(k <= x.shape[-1], f'k is {k}, expected at most the last dimension of input "{x.name}", {x.shape[-1]}')
    ranking = best_first(wide(x)) if arithmetic.is_litert else ascending(x.data)[..., ::-1]
    indices = ranking[..., :k]
    return np.take_along_axis(x.data, indices, -1), indices


@operator("CUMSUM", NONE, shape=like_input, traits=Trait.REPEATABLE, example=along_an_axis, litert=FLOAT | WHOLE)
def cumsum(x: Data, axis: Integer, exclusive: Flag, reverse: Flag) -> Array:
    """An `exclusive` sum stops before each value."""
    rows = np.moveaxis(x.data, normalized_axis(axis, x.rank), 0)[:: -1 if reverse else 1]
    if exclusive:
        rows = np.concatenate([np.zeros_like(rows[:1]), rows[:-1]])
    return np.moveaxis(np.cumsum(rows, 0, x.data.dtype)[:: -1 if reverse else 1], 0, axis)
