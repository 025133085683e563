"""Matrix products."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, TypeAlias

from nnspec.kernels.matmul import Weights, matmul
from nnspec.kernels.requantize import Requantizer
from nnspec.model.dtypes import Array
from nnspec.model.errors import InvalidError
from nnspec.model.graph import Tensor, Value
from nnspec.operators.accumulation import Accumulation, DotProduct, Finish, Rescaling
from nnspec.operators.nnapi.declaration import operator
from nnspec.operators.nnapi.operands import Bias, Flag, Matrix, Slot
from nnspec.operators.nnapi.quantization import Activation, Fused, check_bias, requantizer, scale_ratio
from nnspec.operators.nnapi.shapes import require_multiple, require_shape, reserve
from nnspec.operators.nnapi.types import FLOAT, INT8, INT32, QUANT8

Rows: TypeAlias = Annotated[Value, Slot(ranks=range(2, 5), empty_axes=4)]
Matrices: TypeAlias = Annotated[Value, Slot(ranks=range(2, 5))]


@operator("FULLY_CONNECTED", FLOAT | QUANT8)
def fully_connected(x: Rows, weights: Matrix, bias: Bias, activation: Fused, *, out: Tensor) -> Array | Accumulation:
    units, depth = weights.shape
    require_multiple(f'the size of input "{x.name}"', x.size, depth)
    require_shape("bias", bias, units)
    sums = times_weights(x.data.reshape(-1, depth), weights, x.zero_point)
    return finish_layer(lambda finish: finish(sums), x, weights, bias, activation, out)


@operator("BATCH_MATMUL", FLOAT | INT8 | INT32)
def batch_matmul(
    a: Matrices, b: Matrices, transpose_a: Flag = False, transpose_b: Flag = False, *, out: Tensor
) -> Array | Accumulation:
    left, right = a.data.mT if transpose_a else a.data, b.data.mT if transpose_b else b.data
    if right.shape[:-1] != (*left.shape[:-2], left.shape[-1]):
        raise InvalidError(f'cannot multiply "{a.name}" as {list(left.shape)} by "{b.name}" as {list(right.shape)}')
    reserve((*left.shape[:-1], right.shape[-1]))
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
