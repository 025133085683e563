"""Matrix products."""

import math
from typing import Annotated, TypeAlias

import numpy as np

from nnspec.kernels import ordered
from nnspec.kernels.matmul import Weights, matmul
from nnspec.kernels.requantize import Requantizer, ScaleRatio
from nnspec.model.arithmetic import Arithmetic
from nnspec.model.dtypes import Array, Shape
from nnspec.model.errors import require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.accumulation import Accumulation, DotProduct, Finish, Rescaling
from nnspec.operators.nnapi import float16
from nnspec.operators.nnapi.declaration import operator
from nnspec.operators.nnapi.examples import BATCHES, CHANNELS, Draw, Example
from nnspec.operators.nnapi.operands import ANY_RANK, MAX_RANK, Bias, Flag, LiteRtFlag, Slot, rank
from nnspec.operators.nnapi.quantization import (
    OVERFLOW,
    Fused,
    has_litert_floats,
    requantizer,
    scale_ratio,
    scales,
    with_wide_sums,
)
from nnspec.operators.nnapi.shapes import OperandError, broadcast_shape, require_multiple, reserve
from nnspec.operators.nnapi.types import (
    ACTIVATIONS,
    FLOAT,
    INT8,
    INT32,
    PER_CHANNEL,
    QUANT8,
    SYMM16,
    same,
    signed_weights,
)
from nnspec.operators.nnapi.weighted_sum import WeightedSum, dynamically_quantized, require_channel_axis
from nnspec.operators.registry import Trait

Rows: TypeAlias = Annotated[Value, Slot(ranks=range(2, 5), empty_axes=4).with_litert(ranks=ANY_RANK)]
DenseWeights: TypeAlias = Annotated[Value, Slot(ranks=rank(2), litert=signed_weights)]
_MATRICES = Slot(ranks=range(2, 5)).with_litert(ranks=range(2, MAX_RANK + 1))
Matrices: TypeAlias = Annotated[Value, _MATRICES]
RightMatrices: TypeAlias = Annotated[Value, _MATRICES.with_litert(litert=signed_weights)]


def has_gain(x: Tensor, weights: Tensor, out: Tensor) -> bool:
    """Whether a layer's multiplier is 1 or more, which no version before 1.2 allows."""
    return x.dtype in QUANT8 and out.scale <= float(np.float32(x.scale * weights.scale))


def _dense_shape(x: Value, weights: Value, keep_dims: bool) -> Shape:
    units, depth = weights.shape
    require_multiple(f'the size of input "{x.name}"', x.size, depth)
    require(not keep_dims or x.shape[-1] == depth, f'input "{x.name}" has rows of {x.shape[-1]}, expected {depth}')
    return (*x.shape[:-1], units) if keep_dims else (x.size // depth, units)


def _dense_example(draw: Draw) -> Example:
    units = draw.size("units", CHANNELS, biased=True)
    if draw.given:
        shape = draw.given[0]
        depth = math.prod(shape[1:]) if draw.choice("flattens", (False, True, False)) else shape[-1]
    else:
        batch, depth = draw.size("batch", (*BATCHES, 4, 5)), draw.size("depth", CHANNELS, summed=True)
        shapes = [(batch, depth), (1, batch, depth), (batch, depth, 1, 1), (2, batch, depth), (1, 2, batch, depth)]
        shape = draw.choice("input", shapes)
    return {"x": shape, "weights": (units, depth), "bias": (units,)}


@operator(
    "FULLY_CONNECTED",
    FLOAT | QUANT8,
    traits=Trait.ACCUMULATES | Trait.REPEATABLE,
    shape=_dense_shape,
    count_terms=lambda weights: weights.shape[1],
    since="V1_0",
    later={"V1_2": has_gain},
    example=_dense_example,
    quirks=[OVERFLOW],
    litert=SYMM16,
)
def fully_connected(
    x: Rows,
    weights: DenseWeights,
    bias: Bias,
    activation: Fused,
    keep_dims: LiteRtFlag = False,
    asymmetric: LiteRtFlag = False,
    *,
    out: Tensor,
    litert: bool,
    arithmetic: Arithmetic,
) -> Array | Accumulation:
    """`asymmetric` says how float inputs are quantized for 8-bit weights."""
    shape, rows = _dense_shape(x, weights, keep_dims), Value(x.tensor, x.data.reshape(-1, weights.shape[1]))
    layer = WeightedSum(rows, weights, bias, activation, out, arithmetic, is_dense=True, litert=litert)
    layer.check_channels("weights", axis=0)
    if layer.is_hybrid:
        return layer.hybrid(lambda steps: matmul(steps, Weights(weights.data.T)), not asymmetric).reshape(shape)
    is_ordered, zero_point = has_litert_floats(x, arithmetic), x.zero_point

    def compute(data: Array, finish: Finish) -> Array:
        if is_ordered:
            return finish(ordered.dot(data, np.ascontiguousarray(weights.data.T)).reshape(shape))
        return finish(times_weights(data, weights, zero_point).reshape(shape))

    return layer.finished(compute)


def _product_shape(a: Value, b: Value, transpose_a: bool, transpose_b: bool, litert: bool) -> Shape:
    """LiteRT broadcasts the batch axes, and NNAPI does not."""
    left, right = (a.data.mT if transpose_a else a).shape, (b.data.mT if transpose_b else b).shape
    if right[-2] != left[-1] or (right[:-2] != left[:-2] and not litert):
        raise OperandError(f'cannot multiply "{a.name}" as {list(left)} by "{b.name}" as {list(right)}')
    batches = broadcast_shape(Value.placeholder(a.tensor, left[:-2]), Value.placeholder(b.tensor, right[:-2]))
    return *batches, left[-2], right[-1]


def _product_example(draw: Draw) -> Example:
    flipped = {role: draw.setting(f"transpose_{role}") for role in ("a", "b")}
    sizes = {axis: draw.size(axis, CHANNELS, summed=axis == "depth") for axis in ("rows", "depth", "columns")}
    axes = {"a": ("rows", "depth"), "b": ("depth", "columns")}
    axes = {role: (second, first) if flipped[role] else (first, second) for role, (first, second) in axes.items()}
    if draw.given:
        *batches, height, width = draw.given[0]
        sizes.update(zip(axes["a" if draw.given[1:] else draw.choice("side", "ab")], (height, width), strict=True))
    else:
        batches = [draw.size(f"batch {axis}", (1, 2, 4)) for axis in range(draw.choice("batch axes", (0, 1, 2)))]
    example = {role: (*batches, *(sizes[axis] for axis in own)) for role, own in axes.items()}
    if not draw.slots["a"].is_strict and draw.choice("broadcast", (False, True, False)):
        role = draw.choice("matrix", [role for role, shape in example.items() if shape not in draw.given] or ["b"])
        example[role] = example[role][-2:]
    return example


@operator(
    "BATCH_MATMUL",
    FLOAT | INT8 | INT32,
    Slot(litert=lambda main: INT32 if main in INT8 else same(main)),
    traits=Trait.ACCUMULATES,
    shape=_product_shape,
    count_terms=lambda a, transpose_a: a.shape[-2 if transpose_a else -1],
    since="AIDL_V2",
    example=_product_example,
    in_float16=float16.batch_matmul,
    litert=SYMM16,
)
def batch_matmul(
    a: Matrices,
    b: RightMatrices,
    transpose_a: Flag,
    transpose_b: Flag,
    asymmetric: LiteRtFlag = False,
    *,
    out: Tensor,
    litert: bool,
    arithmetic: Arithmetic,
) -> Array | Accumulation:
    left, right = a.data.mT if transpose_a else a.data, b.data.mT if transpose_b else b.data
    shape = reserve(_product_shape(a, b, transpose_a, transpose_b, litert))
    require_channel_axis("second input", b, b.rank - (2 if transpose_b else 1))
    if a.dtype.is_float and not b.dtype.is_float:
        steps, step = dynamically_quantized(left.reshape(-1, left.shape[-1]), not asymmetric)
        sums = matmul(steps.reshape(left.shape), Weights(right)).astype(np.float32)
        return np.asarray(sums * (step.reshape(*left.shape[:-1], 1) * scales(b.tensor)))
    if has_litert_floats(a, arithmetic):
        return ordered.dot(np.broadcast_to(left, (*shape[:-1], left.shape[-1])), right)
    if out.dtype not in ACTIVATIONS:  # LiteRT's int32 sums of int8 values ignore the zero points
        return matmul(left, Weights(right))
    sums = matmul(left, Weights(right, b.zero_point), a.zero_point)
    terms = DotProduct(a.zero_point, b.zero_point, False)
    finishing = product_requantizer(a, b, out, arithmetic)
    if b.dtype in PER_CHANNEL:  # LiteRT looks for one scale, and finds 0
        finishing = requantizer(ScaleRatio(a.scale, 0.0, out.scale), out)
    return Rescaling(lambda finish: finish(sums), finishing, terms=terms)


def product_requantizer(a: Value, b: Value, out: Tensor, arithmetic: Arithmetic) -> Requantizer:
    finishing = requantizer(scale_ratio(a.tensor, b.tensor, out, arithmetic), out)
    return with_wide_sums(finishing) if a.dtype in SYMM16 else finishing


def times_weights(rows: Array, weights: Value, zero_point: int = 0) -> Array:
    """`rows` times the transpose of weights `[units, depth]`: exact in int64 for integers, in float64 for floats."""
    reserve((*rows.shape[:-1], weights.shape[0]))
    return matmul(rows, Weights(weights.data.T, weights.zero_point), zero_point)


def for_many_steps(weights: Value) -> Value:
    """Float weights in the form in which `times_weights` need not convert them at each step of a sequence."""
    return Value(weights.tensor, weights.data.astype(np.float64, order="F"))
