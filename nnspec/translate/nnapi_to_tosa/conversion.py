"""Changes of type."""

from __future__ import annotations

from nnspec.model.dtypes import TosaType
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi.quantization import scales
from nnspec.operators.nnapi.shapes import resized
from nnspec.operators.nnapi.types import PER_CHANNEL, UINT8
from nnspec.translate.nnapi_to_tosa import storage
from nnspec.translate.nnapi_to_tosa.composites import store
from nnspec.translate.nnapi_to_tosa.nodes import Node
from nnspec.translate.nnapi_to_tosa.scope import Scope, lowers


@lowers("CAST")
def cast(scope: Scope, x: Value, out: Tensor) -> Node:
    values = scope[x]
    if x.dtype is out.dtype:
        return values
    if x.dtype in UINT8:
        return storage.widened(values, less=-128)
    if x.dtype.is_float and not out.dtype.is_float:  # TOSA's CAST rounds to nearest, and NNAPI's toward zero
        values = values.apply("FLOOR").where(values >= 0, values.apply("CEIL"))
    return values.clamp(0, 255) - 128 if out.dtype in UINT8 else values


@lowers("QUANTIZE")
def quantize(scope: Scope, x: Value, out: Tensor) -> Node:
    return store(scope.real(x), out)


@lowers("DEQUANTIZE")
def dequantize(scope: Scope, x: Value) -> Node:
    if x.dtype not in PER_CHANNEL:
        return scope.real(x)
    along_channels = resized((1,) * x.rank, x.tensor.quantization.channel_axis or 0, -1)
    return scope[x].cast(TosaType.FP32) * scales(x.tensor).reshape(along_channels)
