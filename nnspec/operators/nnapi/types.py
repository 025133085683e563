"""NNAPI's operand types in groups, and the quantization that each type may carry."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from nnspec.model.dtypes import DType, LiteRtType, NnapiType
from nnspec.model.errors import InvalidError, require
from nnspec.model.graph import Tensor

Types: TypeAlias = frozenset[DType]
TypeRule: TypeAlias = Callable[[DType], Types]
"""The types that an operand may have, given the type of the operation's main operand."""

FLOAT: Types = frozenset({NnapiType.TENSOR_FLOAT16, NnapiType.TENSOR_FLOAT32})
UINT8: Types = frozenset({NnapiType.TENSOR_QUANT8_ASYMM})
INT8: Types = frozenset({NnapiType.TENSOR_QUANT8_ASYMM_SIGNED})
QUANT8 = UINT8 | INT8
SYMM8: Types = frozenset({NnapiType.TENSOR_QUANT8_SYMM})
PER_CHANNEL: Types = frozenset({NnapiType.TENSOR_QUANT8_SYMM_PER_CHANNEL})
UINT16: Types = frozenset({NnapiType.TENSOR_QUANT16_ASYMM})
SYMM16: Types = frozenset({NnapiType.TENSOR_QUANT16_SYMM})
INT32: Types = frozenset({NnapiType.TENSOR_INT32})
BOOL: Types = frozenset({NnapiType.TENSOR_BOOL8})
NUMERIC = FLOAT | QUANT8 | INT32
SCALED = QUANT8 | SYMM8 | UINT16 | SYMM16
TENSORS = NUMERIC | SCALED | PER_CHANNEL | BOOL
ANY: Types = frozenset(NnapiType)
INT64: Types = frozenset({LiteRtType.TENSOR_INT64})
WHOLE = INT32 | INT64
ACTIVATIONS = QUANT8 | SYMM16
"""The quantized types that LiteRT computes on."""
LITERT_TENSORS = FLOAT | ACTIVATIONS | WHOLE | BOOL
CHANNEL_ZERO_POINTS: Types = frozenset(
    {LiteRtType.TENSOR_QUANT8_ASYMM_PER_CHANNEL, LiteRtType.TENSOR_QUANT8_ASYMM_SIGNED_PER_CHANNEL}
)
RESOURCE: Types = frozenset({LiteRtType.RESOURCE})
NONE: Types = frozenset()


def same(main: DType) -> Types:
    return frozenset({main})


def only(types: Types | DType) -> TypeRule:
    allowed = frozenset({types}) if isinstance(types, DType) else types
    return lambda _: allowed


def when_quantized(types: Types) -> TypeRule:
    """These types beside a quantized main operand, and its own type beside a float one."""
    return lambda main: same(main) if main.is_float else types


def wide_bias(main: DType) -> Types:
    return INT64 if main in SYMM16 else NONE


def signed_weights(main: DType) -> Types:
    """LiteRT's 8-bit weights, which also go with float32 inputs."""
    return INT8 | PER_CHANNEL if main in INT8 | SYMM16 or main is NnapiType.TENSOR_FLOAT32 else NONE


def real_scalar(main: DType) -> Types:
    return same(NnapiType.FLOAT16 if main is NnapiType.TENSOR_FLOAT16 else NnapiType.FLOAT32)


def element_scalar(main: DType) -> Types:
    return real_scalar(main) if main.is_float else same(NnapiType.INT32)


def listed(types: Types) -> str:
    return " or ".join(sorted(map(str, types)))


def check_quantization(tensor: Tensor) -> None:
    """The scale and the zero point must suit the type. The error is the end of a sentence about the tensor."""
    dtype, scale = tensor.dtype, tensor.quantization.scale
    low, high = dtype.range if dtype in QUANT8 or dtype in UINT16 else (0, 0)
    if not low <= tensor.zero_point <= high:
        raise InvalidError(f"has zero point {tensor.zero_point}, expected {f'{low} to {high}' if high else 0}")
    if dtype in SCALED:
        _check_scale(scale)
    elif dtype in INT32:
        require(0 <= scale < math.inf, f"has scale {scale:g}, expected 0 or more")
    elif scale:
        raise InvalidError(f"has scale {scale:g}, but a {dtype} has none")
    if dtype in PER_CHANNEL:
        _check_channels(tensor)


def _check_scale(scale: float) -> None:
    if not 2.0**-150 < scale < 2.0**128 - 2.0**103:  # in float32, these round to 0 and to infinity
        hint = "" if scale else "; `convert --calibrate` finds the scales of computed tensors"
        raise InvalidError(f"has scale {scale:g}, expected a positive float32{hint}")


def _check_channels(tensor: Tensor) -> None:
    axis, scales = tensor.quantization.channel_axis, tensor.quantization.channel_scales
    if axis is None or not 0 <= axis < len(tensor.shape):
        raise InvalidError(f"has channel dimension {axis}, expected 0 to {len(tensor.shape) - 1}")
    if not scales or len(scales) != tensor.shape[axis]:
        raise InvalidError(f"has {len(scales)} channel scales, expected {tensor.shape[axis]}")
    _check_scale(float(np.min(scales)))
    _check_scale(float(np.max(scales)))
