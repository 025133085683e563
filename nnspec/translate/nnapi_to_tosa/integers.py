"""How a TOSA graph holds NNAPI's types.

TOSA computes on signed integers only, so inside a graph uint8 data is int8, 128 lower. It enters and leaves as the
same bytes, through a RESCALE. Nothing computes on uint16 directly, so that keeps its bits throughout.
TOSA 1.0 has no int64, which LiteRT uses for indices, so that is int32.
"""

from __future__ import annotations

from functools import cache

import numpy as np

from nnspec.kernels.fixed_point import Multiplier
from nnspec.model.dtypes import Array, DType, TosaType
from nnspec.model.errors import UnsupportedError
from nnspec.model.graph import Tensor, Value
from nnspec.translate.nnapi_to_tosa.expressions import Node

ONE = Multiplier.of(1.0)
_BY_STORAGE = {
    "b1": TosaType.BOOL,
    "i1": TosaType.INT8,
    "u1": TosaType.INT8,
    "i2": TosaType.INT16,
    "u2": TosaType.INT16,
    "i4": TosaType.INT32,
    "u4": TosaType.INT32,
    "i8": TosaType.INT32,
    "f2": TosaType.FP16,
    "f4": TosaType.FP32,
}


@cache
def tosa_type(dtype: DType) -> TosaType:
    return _BY_STORAGE[dtype.storage.str[1:]]


@cache
def offset(dtype: DType) -> int:
    """How much lower a stored value is inside the graph."""
    return 128 if dtype.storage == np.uint8 else 0


def zero_point(operand: Tensor | Value) -> int:
    return operand.zero_point - offset(operand.dtype)


def same_bytes(values: Array, dtype: DType) -> Array:
    held = tosa_type(dtype)
    return held.narrow(values) if dtype.bits > held.bits else values.view(held.storage)


def outside(values: Array, dtype: DType) -> Array:
    """Values at the graph's edge in the source's type."""
    return values.astype(dtype.storage) if dtype.storage.itemsize > values.itemsize else values.view(dtype.storage)


def inside(values: Array, dtype: DType) -> Array:
    """Stored NNAPI values as the graph holds them."""
    return same_bytes(values.astype(np.uint8) ^ 128 if offset(dtype) else values.astype(dtype.storage), dtype)


def rescale(
    x: Node,
    multiplier: Multiplier,
    dtype: DType,
    input_zp: int = 0,
    output_zp: int = 0,
    double_round: bool = False,
    input_unsigned: bool = False,
    output_unsigned: bool = False,
) -> Node:
    """Sums of 48 bits take a multiplier of 16. RESCALE has zero points only for int8, so others are further steps."""
    if input_zp and x.dtype is not TosaType.INT8:
        x, input_zp = x.cast(TosaType.INT32) - input_zp, 0
    if output_zp and dtype is not TosaType.INT8:
        return (
            (rescale(x, multiplier, TosaType.INT32, input_zp, 0, double_round) + output_zp)
            .clamp(*dtype.range)
            .cast(dtype)
        )
    scale32 = x.dtype is not TosaType.INT48
    values, shifts = (tuple(np.ravel(field).tolist()) for field in multiplier)
    if min(shifts) < 2:
        raise UnsupportedError("it multiplies by 2^29 or more, which RESCALE cannot")
    if len(set(values)) == len(set(shifts)) == 1:
        values, shifts = values[:1], shifts[:1]
    return x.apply(
        "RESCALE",
        x.integers(values, TosaType.INT32 if scale32 else TosaType.INT16),
        x.integers(shifts, TosaType.INT8),
        x.integers((input_zp,), x.dtype),
        x.integers((output_zp,), dtype),
        dtype=dtype,
        scale32=scale32,
        # Up to a shift of 31 the two are the same, and single rounding needs no extension.
        rounding_mode="DOUBLE_ROUND" if double_round and scale32 and max(shifts) > 31 else "SINGLE_ROUND",
        per_channel=len(values) > 1,
        input_unsigned=input_unsigned,
        output_unsigned=output_unsigned,
    )


def from_unsigned(x: Node) -> Node:
    return rescale(x, ONE, TosaType.INT8, input_zp=-128, input_unsigned=True)  # -128 has the bits of 128


def to_unsigned(x: Node) -> Node:
    return unsigned_source(x) or rescale(x, ONE, TosaType.INT8, output_zp=-128, output_unsigned=True)


def unsigned_source(x: Node) -> Node | None:
    made = x.made_by("RESCALE")
    return made[0] if made and made[1].attributes["input_unsigned"] else None


def widened(x: Node, less: int = 0) -> Node:
    """`x - less` as int32."""
    return rescale(x, ONE, TosaType.INT32, less) if less and x.dtype is TosaType.INT8 else x.cast(TosaType.INT32) - less


def narrowed(x: Node, plus: int = 0) -> Node:
    """`x + plus` as int8, saturated."""
    return rescale(x, ONE, TosaType.INT8, output_zp=plus)
