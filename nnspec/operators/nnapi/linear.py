"""Matrix products."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated, NamedTuple, TypeAlias

import numpy as np

from nnspec.kernels import ordered
from nnspec.kernels.matmul import Weights, matmul
from nnspec.kernels.requantize import Requantizer
from nnspec.model.arithmetic import Arithmetic, Rounding
from nnspec.model.dtypes import Array, Shape
from nnspec.model.errors import InvalidError
from nnspec.model.graph import Tensor, Value
from nnspec.operators.accumulation import Accumulation, DotProduct, Finish, Rescaling
from nnspec.operators.nnapi import float16
from nnspec.operators.nnapi.declaration import operator
from nnspec.operators.nnapi.examples import (
    BATCHES,
    CHANNELS,
    Draw,
    Example,
)
from nnspec.operators.nnapi.operands import Bias, Flag, Slot, rank
from nnspec.operators.nnapi.quantization import (
    OVERFLOW,
    Activation,
    Fused,
    check_bias,
    has_litert_floats,
    requantizer,
    scale_ratio,
    with_wide_sums,
)
from nnspec.operators.nnapi.shapes import (
    require_multiple,
    require_shape,
    reserve,
)
from nnspec.operators.nnapi.types import (
    ACTIVATIONS,
    FLOAT,
    INT8,
    INT32,
    INT64,
    PER_CHANNEL,
    QUANT8,
    SYMM16,
    signed_weights,
)
from nnspec.operators.registry import Trait

Rows: TypeAlias = Annotated[Value, Slot(ranks=range(2, 5), empty_axes=4)]
DenseWeights: TypeAlias = Annotated[Value, Slot(ranks=rank(2), litert=signed_weights)]
Matrices: TypeAlias = Annotated[Value, Slot(ranks=range(2, 5))]


def has_gain(x: Tensor, weights: Tensor, out: Tensor) -> bool:
    """Whether a layer's multiplier is 1 or more, which no version before 1.2 allows."""
    return x.dtype in QUANT8 and out.scale <= float(np.float32(x.scale * weights.scale))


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
    shape=lambda x, weights: (x.size // weights.shape[1], weights.shape[0]),
    count_terms=lambda weights: weights.shape[1],
    since="V1_0",
    later={"V1_2": has_gain},
    example=_dense_example,
    quirks=[OVERFLOW],
    litert=SYMM16,
)
def fully_connected(
    x: Rows, weights: DenseWeights, bias: Bias, activation: Fused, *, out: Tensor, arithmetic: Arithmetic
) -> Array | Accumulation:
    units, depth = weights.shape
    require_multiple(f'the size of input "{x.name}"', x.size, depth)
    require_shape("bias", bias, units)
    require_channel_axis("weights", weights, 0)
    is_ordered, zero_point = has_litert_floats(x, arithmetic), x.zero_point

    def compute(data: Array, finish: Finish) -> Array:
        rows = data.reshape(-1, depth)
        if is_ordered:
            return finish(ordered.dot(rows, np.ascontiguousarray(weights.data.T)))
        return finish(times_weights(rows, weights, zero_point))

    return Layer(x, weights, bias, activation, out, arithmetic, is_dense=True).finished(compute)


def _product_shape(a: Value, b: Value, transpose_a: bool, transpose_b: bool) -> Shape:
    left, right = (a.data.mT if transpose_a else a).shape, (b.data.mT if transpose_b else b).shape
    if right[:-1] != (*left[:-2], left[-1]):
        raise InvalidError(f'cannot multiply "{a.name}" as {list(left)} by "{b.name}" as {list(right)}')
    return *left[:-1], right[-1]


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
    return {role: (*batches, *(sizes[axis] for axis in own)) for role, own in axes.items()}


@operator(
    "BATCH_MATMUL",
    FLOAT | INT8 | INT32,
    traits=Trait.ACCUMULATES,
    shape=_product_shape,
    count_terms=lambda a, transpose_a: a.shape[-2 if transpose_a else -1],
    since="AIDL_V2",
    example=_product_example,
    in_float16=float16.batch_matmul,
    litert=SYMM16,
)
def batch_matmul(
    a: Matrices, b: Matrices, transpose_a: Flag, transpose_b: Flag, *, out: Tensor, arithmetic: Arithmetic
) -> Array | Accumulation:
    left, right = a.data.mT if transpose_a else a.data, b.data.mT if transpose_b else b.data
    reserve(_product_shape(a, b, transpose_a, transpose_b))
    if a.dtype not in ACTIVATIONS:
        return ordered.dot(left, right) if has_litert_floats(a, arithmetic) else matmul(left, Weights(right))
    sums = matmul(left, Weights(right, b.zero_point), a.zero_point)
    terms = DotProduct(a.zero_point, b.zero_point, False)
    return Rescaling(lambda finish: finish(sums), product_requantizer(a, b, out, arithmetic), terms=terms)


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


def require_channel_axis(role: str, weights: Value, axis: int) -> None:
    if weights.dtype in PER_CHANNEL and (found := weights.tensor.quantization.channel_axis) != axis:
        raise InvalidError(f'{role} "{weights.name}" has channel dimension {found}, expected {axis}')


class Layer(NamedTuple):
    """What a convolution or a dense layer does with its sums of products."""

    x: Value
    weights: Value
    bias: Value
    activation: Activation
    out: Tensor
    arithmetic: Arithmetic
    is_dense: bool = False

    @property
    def requantizer(self) -> Requantizer:
        """Without the bias."""
        ratio = scale_ratio(self.x.tensor, self.weights.tensor, self.out, self.arithmetic)
        finishing = requantizer(ratio, self.out, self.activation)
        if self.is_dense and self.arithmetic.is_litert:
            return replace(finishing, rounding=Rounding.AWAY, accumulator_bits=min(self.bias.dtype.bits, 48))
        return with_wide_sums(finishing) if self.bias.dtype in INT64 else finishing

    def finished(self, compute: Callable[[Array, Finish], Array], nchw: bool = False) -> Array | Accumulation:
        """Add the bias to the sums and apply the activation. `compute` gets the input's data."""
        x, weights, bias, activation, out, arithmetic, _ = self
        if x.dtype.is_float:
            return compute(x.data, lambda sums: out.dtype.narrow(activation(sums + bias.data)))
        if not arithmetic.is_litert:
            check_bias(x.tensor, weights.tensor, bias.tensor)
        finishing, terms = replace(self.requantizer, bias=bias.data), DotProduct(x.zero_point, weights.zero_point)
        return Rescaling(partial(compute, x.data), finishing, terms=terms, channel_axis=1 if nchw else -1)
