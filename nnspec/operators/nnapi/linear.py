"""Matrix products."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, TypeAlias

import numpy as np

from nnspec.kernels.matmul import Weights, matmul
from nnspec.kernels.requantize import Requantizer
from nnspec.model.dtypes import Array, Shape
from nnspec.model.errors import InvalidError
from nnspec.model.graph import Tensor, Value
from nnspec.operators.accumulation import Accumulation, DotProduct, Finish, Rescaling
from nnspec.operators.nnapi.declaration import operator
from nnspec.operators.nnapi.examples import (
    Draw,
    Example,
)
from nnspec.operators.nnapi.operands import Bias, Flag, Matrix, Slot
from nnspec.operators.nnapi.quantization import OVERFLOW, Activation, Fused, check_bias, requantizer, scale_ratio
from nnspec.operators.nnapi.shapes import (
    require_multiple,
    require_shape,
    reserve,
)
from nnspec.operators.nnapi.types import FLOAT, INT8, INT32, QUANT8
from nnspec.operators.registry import Trait

Rows: TypeAlias = Annotated[Value, Slot(ranks=range(2, 5), empty_axes=4)]
Matrices: TypeAlias = Annotated[Value, Slot(ranks=range(2, 5))]


def has_gain(x: Tensor, weights: Tensor, out: Tensor) -> bool:
    """Whether a layer's multiplier is 1 or more, which no version before 1.2 allows."""
    return x.dtype in QUANT8 and out.scale <= float(np.float32(x.scale * weights.scale))


def _dense_example(draw: Draw) -> Example:
    batch, units, depth = draw.size("batch"), draw.size("units", biased=True), draw.size("depth", summed=True)
    shapes = {2: (batch, depth), 3: (1, batch, depth), 4: (batch, depth, 1, 1)}
    return {"x": shapes[draw.choice("rank", list(shapes))], "weights": (units, depth), "bias": (units,)}


@operator(
    "FULLY_CONNECTED",
    FLOAT | QUANT8,
    traits=Trait.ACCUMULATES,
    shape=lambda x, weights: (x.size // weights.shape[1], weights.shape[0]),
    count_terms=lambda weights: weights.shape[1],
    since="V1_0",
    later={"V1_2": has_gain},
    example=_dense_example,
    quirks=[OVERFLOW],
)
def fully_connected(x: Rows, weights: Matrix, bias: Bias, activation: Fused, *, out: Tensor) -> Array | Accumulation:
    units, depth = weights.shape
    require_multiple(f'the size of input "{x.name}"', x.size, depth)
    require_shape("bias", bias, units)
    sums = times_weights(x.data.reshape(-1, depth), weights, x.zero_point)
    return finish_layer(lambda finish: finish(sums), x, weights, bias, activation, out)


def _product_shape(a: Value, b: Value, transpose_a: bool, transpose_b: bool) -> Shape:
    left, right = (a.data.mT if transpose_a else a).shape, (b.data.mT if transpose_b else b).shape
    if right[:-1] != (*left[:-2], left[-1]):
        raise InvalidError(f'cannot multiply "{a.name}" as {list(left)} by "{b.name}" as {list(right)}')
    return *left[:-1], right[-1]


def _product_example(draw: Draw) -> Example:
    batches = [draw.size(f"batch {axis}") for axis in range(draw.choice("batch axes", (0, 1, 2)))]
    rows, depth, columns = draw.size("rows"), draw.size("depth", summed=True), draw.size("columns")
    matrices = {"a": (rows, depth), "b": (depth, columns)}
    return {
        role: (*batches, *(sizes[::-1] if draw.setting(f"transpose_{role}") else sizes))
        for role, sizes in matrices.items()
    }


@operator(
    "BATCH_MATMUL",
    FLOAT | INT8 | INT32,
    traits=Trait.ACCUMULATES,
    shape=_product_shape,
    count_terms=lambda a, transpose_a: a.shape[-2 if transpose_a else -1],
    since="AIDL_V2",
    example=_product_example,
)
def batch_matmul(
    a: Matrices, b: Matrices, transpose_a: Flag, transpose_b: Flag, *, out: Tensor
) -> Array | Accumulation:
    left, right = a.data.mT if transpose_a else a.data, b.data.mT if transpose_b else b.data
    reserve(_product_shape(a, b, transpose_a, transpose_b))
    if a.dtype not in QUANT8:
        return matmul(left, Weights(right))
    sums = matmul(left, Weights(right, b.zero_point), a.zero_point)
    finishing = requantizer(scale_ratio(a.tensor, b.tensor, out), out)
    return Rescaling(lambda finish: finish(sums), finishing, terms=DotProduct(a.zero_point, b.zero_point, False))


def times_weights(rows: Array, weights: Value, zero_point: int = 0) -> Array:
    """`rows` times the transpose of weights `[units, depth]`: exact in int64 for integers, in float64 for floats."""
    reserve((*rows.shape[:-1], weights.shape[0]))
    return matmul(rows, weights.derived("transposed", lambda: Weights(weights.data.T, weights.zero_point)), zero_point)


def finish_layer(
    compute: Callable[[Finish], Array],
    x: Value,
    weights: Value,
    bias: Value,
    activation: Activation,
    out: Tensor,
    nchw: bool = False,
) -> Array | Accumulation:
    """Add the bias to a layer's sums and apply its activation."""
    if x.dtype.is_float:
        return compute(lambda sums: out.dtype.narrow(activation(sums + bias.data)))

    def prepare() -> Requantizer:
        check_bias(x.tensor, weights.tensor, bias.tensor)
        return replace(requantizer(scale_ratio(x.tensor, weights.tensor, out), out, activation), bias=bias.data)

    finishing = bias.derived((x.tensor, weights.tensor, activation, out), prepare)
    terms = DotProduct(x.zero_point, weights.zero_point)
    return Rescaling(compute, finishing, terms=terms, channel_axis=1 if nchw else -1)
