"""Steps that take several TOSA operations, and that several families share."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from nnspec.kernels.fixed_functions import Q31
from nnspec.kernels.fixed_point import Multiplier, rescale
from nnspec.kernels.requantize import Requantizer
from nnspec.model import limits
from nnspec.model.arithmetic import Rounding
from nnspec.model.dtypes import Array, DType, TosaType
from nnspec.model.graph import Tensor
from nnspec.operators.nnapi.quantization import Activation
from nnspec.operators.nnapi.shapes import resized
from nnspec.translate.nnapi_to_tosa import integers
from nnspec.translate.nnapi_to_tosa.expressions import HIGHEST_RANK, Node
from nnspec.translate.nnapi_to_tosa.scope import Scope

_LONGEST_LIST = 64  # of operands, at level 8K


def unrolled(count: int) -> range:
    """The passes of a loop that is written out."""
    limits.check("loop_iterations", count, f"a loop of {count:,} passes to unroll")
    return range(count)


def to_nhwc(image: Node, nchw: bool) -> Node:
    return image.transpose(0, 2, 3, 1) if nchw else image


def from_nhwc(image: Node, nchw: bool) -> Node:
    return image.transpose(0, 3, 1, 2) if nchw else image


def around(x: Node, axis: int) -> Node:
    """A tensor reshaped to `[all before the axis, the axis, all after it]`."""
    axis %= x.rank
    return x.reshape(math.prod(x.shape[:axis]), x.shape[axis], -1)


def along(x: Node, axis: int, change: Callable[[Node, int], Node]) -> Node:
    """Change one axis of a tensor, whatever its rank."""
    if x.rank <= HIGHEST_RANK:
        return change(x, axis)
    changed = change(around(x, axis), 1)
    return changed.reshape(*resized(x.shape, axis, changed.shape[1]))


def concatenate(parts: Sequence[Node], axis: int) -> Node:
    if len(parts) > _LONGEST_LIST:
        starts = range(0, len(parts), _LONGEST_LIST)
        return concatenate([concatenate(parts[start : start + _LONGEST_LIST], axis) for start in starts], axis)
    first, *others = parts
    shape = resized(first.shape, axis, sum(part.shape[axis] for part in parts))
    return first.apply("CONCAT", *others, shape=shape, axis=axis % first.rank) if others else first


def split(x: Node, axis: int, count: int) -> list[Node]:
    size = x.shape[axis] // count
    return [x.part(axis, index * size, size) for index in range(count)]


def gather(values: Node, indices: Node) -> Node:
    """`[N, K, C]` at `[N, W]` gives `[N, W, C]`."""
    return values.apply("GATHER", indices, shape=(*indices.shape, values.shape[2]))


def take(x: Node, axis: int, indices: Node | Array) -> Node:
    """The slices of `x` at `indices` along an axis, as `numpy.take` gives them."""
    values, axis = around(x, axis), axis % x.rank
    if isinstance(indices, Node):
        rows = indices.reshape(1, -1).tile((values.shape[0], 1))
    else:
        rows = x.constant(np.tile(indices.ravel(), (values.shape[0], 1)), TosaType.INT32)
    return gather(values, rows).reshape(*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])


def positions(x: Node, axis: int, dtype: DType = TosaType.INT32) -> Node:
    """Each element's index along an axis, ready to broadcast."""
    return x.constant(np.arange(x.shape[axis]).reshape(resized((1,) * x.rank, axis, -1)), dtype)


def table(x: Node, entries: Array, out: Tensor) -> Node:
    """`entries` has the output's stored value for each value of `x`, from the least up."""
    entries, dtype, (low, high) = integers.inside(entries, out.dtype), integers.tosa_type(out.dtype), x.dtype.range
    if np.array_equal(entries, np.arange(low, high + 1)):
        return x
    if x.dtype is dtype is TosaType.INT8:
        return x.apply("TABLE", x.constant(entries))
    return take(x.constant(entries, dtype), 0, integers.widened(x, less=low))  # a wider TABLE would interpolate


def accumulator(x: Node) -> TosaType:
    return TosaType.FP32 if x.dtype.is_float else TosaType.INT48 if x.dtype is TosaType.INT16 else TosaType.INT32


def matmul(a: Node, b: Node, a_zp: int = 0, b_zp: int = 0) -> Node:
    """`[N, H, C]` by `[N, C, W]`."""
    dtype = accumulator(a)
    return a.apply(
        "MATMUL",
        b,
        a.integers((a_zp,), a.dtype),
        b.integers((b_zp,), b.dtype),
        shape=(*a.shape[:2], b.shape[2]),
        dtype=dtype,
    )


def times_weights(rows: Node, weights: Node, zero_point: int = 0, weights_zp: int = 0) -> Node:
    """`[..., depth]` by the transpose of `[units, depth]`."""
    columns = weights.transpose(1, 0).reshape(1, *weights.shape[::-1])
    return matmul(rows.reshape(1, -1, rows.shape[-1]), columns, zero_point, weights_zp).reshape(*rows.shape[:-1], -1)


def activate(x: Node, activation: Activation, out: Tensor | None = None) -> Node:
    if out and not x.dtype.is_float and activation is not Activation.NONE:
        low, high = (bound - integers.offset(out.dtype) for bound in activation.stored_bounds(out))
        return x.clamp(low, high)
    if activation in (Activation.TANH, Activation.SIGMOID):
        return x.apply(activation.name)
    return x.clamp(*activation.bounds)


def saturated(
    scope: Scope,
    sums: Node,
    multiplier: Multiplier,
    dtype: DType,
    zero_point: int = 0,
    largest: int = Q31.one,
    rounding: Rounding = Rounding.DOUBLE,
) -> Node:
    """Rescale sums that are at most `largest` in size."""
    room = 2.0 ** (np.minimum(multiplier.shift, 32) - 1) - 1
    if room.min() < min(largest, Q31.one):  # RESCALE is undefined past that, and the result saturates long before
        sums = sums.maximum(-room).minimum(room)
    return integers.rescale(sums, multiplier, dtype, 0, zero_point, scope.double_round and rounding is Rounding.DOUBLE)


def requantize(scope: Scope, sums: Node, finishing: Requantizer, out: Tensor, largest: int) -> Node:
    """Finish sums that already have their bias."""
    dtype, zero_point, multiplier = integers.tosa_type(out.dtype), integers.zero_point(out), finishing.multiplier
    if finishing.rounding is Rounding.AWAY:
        multiplier = _like_real_scale(scope, finishing)
    if sums.dtype is not TosaType.INT48:
        result = saturated(scope, sums, multiplier, dtype, zero_point, largest, finishing.rounding)
    elif finishing.rounding is Rounding.SINGLE:
        result = integers.rescale(sums, multiplier, dtype, output_zp=zero_point)
    elif largest <= Q31.one or finishing.accumulator_bits == 32:
        narrow = integers.rescale(sums, integers.ONE.in_16_bits, TosaType.INT32)
        result = saturated(scope, narrow, multiplier, dtype, zero_point, largest, finishing.rounding)
    else:
        result = integers.rescale(sums, multiplier.in_16_bits, dtype, output_zp=zero_point)
    low, high = (bound - integers.offset(out.dtype) for bound in finishing.bounds)
    return result.clamp(low, high)


def _like_real_scale(scope: Scope, finishing: Requantizer) -> Multiplier:
    """A multiplier that, rounding once, steps from each result to the next at the same sum as a float64 scale does.

    One more than the nearest takes exact ties away from zero.
    """
    value, shift = (np.ravel(part) for part in finishing.multiplier)
    low, high = (bound - finishing.zero_point for bound in finishing.bounds)
    if finishing.dtype.itemsize > 1:
        scope.note("has a float64 scale, and TOSA's results may be 1 off, or 2 where its sums can pass 32 bits")
        return Multiplier(np.minimum(value + (finishing.multiplier.scale == finishing.scale), Q31.one), shift)
    edges = np.floor((np.arange(low, high)[:, np.newaxis] + 0.5) / np.ravel(finishing.scale))
    sums = np.clip(np.concatenate([edges - 1, edges, edges + 1]), -Q31.one, Q31.one).astype(np.int64)
    candidates = np.clip(value + np.array([[0], [1], [-1]]), 0, Q31.one)
    misses = np.array(
        [
            (rescale(sums, Multiplier(each, shift), Rounding.SINGLE) != finishing.rounded(sums)).sum(0)
            for each in candidates
        ]
    )
    if count := misses.min(0).sum():
        scope.note(f"has a float64 scale, and TOSA's result is 1 off for {count} of all the sums that it could meet")
    return Multiplier(np.choose(misses.argmin(0), candidates), shift)


def standardized(x: Node, axes: Sequence[int], epsilon: float) -> Node:
    """A tensor shifted and scaled to a mean of 0 and a variance of 1 along these axes."""
    count = math.prod(x.shape[axis] for axis in axes)
    centred = x - x.sum(*axes) / count
    return centred * ((centred * centred).sum(*axes) / count + epsilon).apply("RSQRT")


def round_away(x: Node) -> Node:
    return (x + 0.5).apply("FLOOR").where(x >= 0, (x - 0.5).apply("CEIL"))


def store(real: Node, out: Tensor) -> Node:
    """Real numbers in the output's type."""
    if out.dtype.is_float:
        return real
    steps = round_away(real / out.scale) + integers.zero_point(out)
    if out.dtype.storage == np.uint16:
        return steps.clamp(0, 0xFFFF).cast(TosaType.INT32)  # which the last CAST wraps into the same bits
    return steps
