"""A model's tensors, to and from the tables of its file."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from nnspec.formats.flatbuffer import Table
from nnspec.formats.tflite import sparsity
from nnspec.model import limits
from nnspec.model.dtypes import Array, DType, LiteRtType, NnapiType, Shape, frozen
from nnspec.model.errors import InvalidError, UnsupportedError, require
from nnspec.model.graph import DYNAMIC, NnapiOperand, Quantization, Tensor, TosaTensor
from nnspec.operators.litert.mapping import first_state
from nnspec.operators.nnapi.operands import MAX_RANK
from nnspec.operators.nnapi.types import ACTIVATIONS, INT8, INT32, QUANT8, RESOURCE, UINT8

_TYPES: dict[str, DType] = {
    "FLOAT32": NnapiType.TENSOR_FLOAT32,
    "FLOAT16": NnapiType.TENSOR_FLOAT16,
    "BOOL": NnapiType.TENSOR_BOOL8,
    "UINT8": NnapiType.TENSOR_QUANT8_ASYMM,
    "INT4": NnapiType.TENSOR_QUANT8_ASYMM_SIGNED,
    "INT8": NnapiType.TENSOR_QUANT8_ASYMM_SIGNED,
    "INT16": NnapiType.TENSOR_QUANT16_SYMM,
    "INT32": NnapiType.TENSOR_INT32,
    "INT64": LiteRtType.TENSOR_INT64,
    "RESOURCE": LiteRtType.RESOURCE,
}
_MAY_HAVE_A_SCALE = ACTIVATIONS | INT32
_PLAIN, _UNMARKED = Quantization(), NnapiOperand()


def computed_tensor(table: Table, name: str) -> Tensor:
    """A tensor without values. Its shape is the one that the file stores, which a run need not give."""
    dtype, quantization = _typed(table, is_constant=False)
    return Tensor(name, dtype, _shape(table), quantization, None, table.location)


def input_tensor(table: Table, name: str) -> Tensor:
    """An empty shape is that of a scalar only if the file says that the tensor has a rank."""
    (dtype, quantization), shape, signature = _typed(table, is_constant=False), _shape(table), table["shape_signature"]
    if not (shape or table["has_rank"]):
        return Tensor(name, dtype, (DYNAMIC,), quantization, None, table.location, tosa=TosaTensor(unranked=True))
    if len(signature) == len(shape):
        shape = tuple(DYNAMIC if declared < 0 else size for size, declared in zip(shape, signature, strict=True))
    return Tensor(name, dtype, shape, quantization, None, table.location)


def constant_tensor(table: Table, name: str, stored: bytes) -> Tensor:
    """A tensor that no operator has written yet: a constant, a variable at its start, or one that has no values."""
    (dtype, quantization), shape, marks = _typed(table, is_constant=True), _shape(table), _UNMARKED
    data = None
    if table["sparsity"]:
        positions = sparsity.positions(table["sparsity"], shape)
        data = np.zeros(shape, dtype.storage)
        data.flat[positions] = _values(stored, table["type"], dtype, positions.shape)
        data, marks = frozen(data), NnapiOperand(sparsity={**table["sparsity"], "shape": shape})
    elif stored or 0 in shape:
        data = _values(stored, table["type"], dtype, shape)
        marks = NnapiOperand(is_int4=True) if table["type"] == "INT4" else marks
    elif table["is_variable"]:
        data = np.broadcast_to(np.array(first_state(dtype, quantization), dtype.storage), shape)
    return Tensor(name, dtype, shape, quantization, data, table.location, marks)


def _shape(table: Table) -> Shape:
    shape: Shape = table["shape"]
    if len(shape) > MAX_RANK or min(shape, default=0) < 0:
        raise UnsupportedError(f"tensors of shape {list(shape[:MAX_RANK])}")
    if math.prod(filter(None, shape)) > limits.current().tensor_elements:
        raise limits.exceeded("tensor_elements", f"shape {list(shape)}")
    return shape


def _typed(table: Table, is_constant: bool) -> tuple[DType, Quantization]:
    """Plain integers have the scale 0."""
    dtype, parameters = _TYPES.get(table["type"]), table["quantization"]
    if dtype is None or (table["type"] == "INT4" and not is_constant):
        raise UnsupportedError(f"tensors of type {table['type']}")
    if table["external_buffer"]:
        raise UnsupportedError("weights in another file")
    if not parameters:
        return dtype, _PLAIN
    if parameters["details_type"]:
        raise UnsupportedError("quantization by blocks")
    scales, zero_points = parameters["scale"], parameters["zero_point"] or (0,)
    if dtype not in _MAY_HAVE_A_SCALE or not any(scales) or (dtype in INT32 and len(scales) > 1):
        return dtype, _PLAIN
    low, high = dtype.range
    fits = not any(zero_points) or (low <= min(zero_points) and max(zero_points) <= high)
    if not (fits and min(scales) >= 0 and sum(scales) < math.inf):
        raise UnsupportedError("scales that are negative or not finite, or zero points outside their type")
    if len(scales) == 1:
        return dtype, Quantization(scales[0], zero_points[0])
    return _by_channel(dtype, table["shape"], parameters)


def _by_channel(dtype: DType, shape: Shape, parameters: Table) -> tuple[DType, Quantization]:
    """Old converters gave a vector the channel axis of the filter that it goes with."""
    scales, zero_points = parameters["scale"], parameters["zero_point"]
    axis = parameters["axis"] if len(shape) > 1 else 0
    if dtype not in QUANT8:
        raise UnsupportedError("scales by channel on 16-bit tensors")
    fits = 0 <= axis < len(shape) and shape[axis] == len(scales) and len(zero_points) in (0, 1, len(scales))
    require(fits, f"has {len(scales)} scales and {len(zero_points)} zero points for axis {axis} of shape {list(shape)}")
    if dtype in INT8 and not any(zero_points):
        return NnapiType.TENSOR_QUANT8_SYMM_PER_CHANNEL, Quantization(0.0, 0, scales, axis)
    signed = LiteRtType.TENSOR_QUANT8_ASYMM_SIGNED_PER_CHANNEL
    return LiteRtType.TENSOR_QUANT8_ASYMM_PER_CHANNEL if dtype in UINT8 else signed, Quantization(
        0.0, 0, scales, axis, zero_points if len(zero_points) > 1 else (zero_points or (0,)) * len(scales)
    )


def _values(stored: bytes, kind: str, dtype: DType, shape: Shape) -> Array:
    count = math.prod(shape)
    needed = (count + 1) // 2 if kind == "INT4" else count * dtype.storage.itemsize
    if len(stored) < needed:
        raise InvalidError(f"has {len(stored):,} bytes, but shape {list(shape)} needs {needed:,}")
    values: Array
    if kind == "INT4":
        pairs = np.frombuffer(stored, np.int8, needed)
        values = np.stack([(pairs << 4) >> 4, pairs >> 4], 1).ravel()[:count]
    elif kind == "BOOL":
        values = np.frombuffer(stored, np.uint8, count) != 0
    else:
        values = np.frombuffer(stored, dtype.storage, count)
    return frozen(values).reshape(shape)


def type_name(dtype: DType) -> str:
    return "RESOURCE" if dtype in RESOURCE else dtype.storage.name.upper()


def table_of(tensor: Tensor, quantization: Quantization, is_variable: bool) -> tuple[dict[str, Any], bytes]:
    """A tensor's table without its name and buffer, and the bytes of that buffer."""
    shape = () if tensor.dtype in RESOURCE else tensor.shape
    table: dict[str, Any] = {
        "shape": shape,
        "type": type_name(tensor.dtype),
        "is_variable": is_variable,
        "has_rank": True,
    }
    if parameters := _parameters(quantization):
        table["quantization"] = parameters
    if is_variable or not (constant := tensor.constant):
        return table, b""
    data = constant.data
    if tensor.nnapi.sparsity:
        data, table["sparsity"] = sparsity.encoded(data, tensor.nnapi.sparsity)
    if tensor.nnapi.is_int4 and int(data.min(initial=0)) >= -8 and int(data.max(initial=0)) < 8:
        nibbles = np.pad(data.ravel().view(np.uint8) & 15, (0, data.size % 2))
        data, table["type"] = nibbles[::2] | nibbles[1::2] << 4, "INT4"
    return table, data.tobytes()


def _parameters(quantization: Quantization) -> Mapping[str, Any]:
    if scales := quantization.channel_scales:
        zero_points = quantization.channel_zero_points or (0,) * len(scales)
        return {"scale": tuple(scales), "zero_point": zero_points, "axis": quantization.channel_axis}
    return {"scale": (quantization.scale,), "zero_point": (quantization.zero_point,)} if quantization.scale else {}
