"""A model's tensors in NNAPI's types."""

import math

import numpy as np

from nnspec.formats.flatbuffer import Table
from nnspec.model import limits
from nnspec.model.dtypes import Array, DType, LiteRtType, NnapiType, Shape
from nnspec.model.errors import UnsupportedError, require
from nnspec.model.graph import DYNAMIC, Quantization, Tensor
from nnspec.operators.nnapi.operands import MAX_RANK
from nnspec.operators.nnapi.types import ACTIVATIONS, INT8, INT32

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
}


def tensor_of(table: Table, name: str, stored: bytes, may_grow: bool, has_dynamic_batch: bool) -> Tensor:
    """NNAPI has no tensors of rank 0, so a scalar has shape [1].

    The shape's signature counts if the tensor `may_grow`. Converters leave it off some tensors that follow the batch.
    """
    refusals = {
        f"tensors of type {table['type']}": table["type"] not in _TYPES or (table["type"] == "INT4" and not stored),
        "sparse tensors": table["sparsity"],
        "weights in another file": table["external_buffer"],
        "quantization by blocks": table["quantization"] and table["quantization"]["details_type"],
    }
    for what in filter(refusals.get, refusals):
        raise UnsupportedError(what)
    shape = table["shape"] or (1,)
    require(len(shape) <= MAX_RANK and min(shape) >= 0, f"has shape {list(shape[:MAX_RANK])}")
    limits.check("tensor_elements", math.prod(filter(None, shape)), f"shape {list(shape)}")
    dtype, quantization = _quantized(_TYPES[table["type"]], table["quantization"], shape, bool(stored))
    data = None
    if stored or 0 in shape:
        data = _values(stored, table["type"], dtype, shape)
    elif table["is_variable"]:
        data = np.broadcast_to(np.array(quantization.zero_point if dtype in INT8 else 0, dtype.storage), shape)
    elif may_grow and table["shape"]:
        signature = table["shape_signature"] if len(table["shape_signature"]) == len(shape) else shape
        grows = [size < 0 or (has_dynamic_batch and not axis) for axis, size in enumerate(signature)]
        shape = tuple(DYNAMIC if flag else size for flag, size in zip(grows, shape, strict=True))
    return Tensor(name, dtype, shape, quantization, data, table.location)


def _quantized(dtype: DType, table: Table | None, shape: Shape, is_constant: bool) -> tuple[DType, Quantization]:
    """Plain integers get the scale 1, since NNAPI's narrow types must have one."""
    scales: tuple[float, ...] = table["scale"] if table else ()
    zero_points = (table and table["zero_point"]) or (0,)
    if dtype not in ACTIVATIONS | INT32 or not any(scales) or (dtype in INT32 and len(scales) > 1):
        return dtype, Quantization(1.0 if dtype in ACTIVATIONS else 0.0)
    if dtype in INT32 and is_constant:  # a bias, whose scale LiteRT does not read
        return dtype, Quantization()
    require(all(0 < scale < math.inf for scale in scales), "has a scale that is not a positive number")
    if len(scales) == 1:
        low, high = dtype.range
        require(low <= zero_points[0] <= high, f"has zero point {zero_points[0]}, expected {low} to {high}")
        return dtype, Quantization(scales[0], zero_points[0])
    if dtype not in INT8 or any(zero_points) or not table:
        raise UnsupportedError("scales by channel, other than on int8 weights without zero points")
    axis = table["axis"] if len(shape) > 1 else 0
    require(
        0 <= axis < len(shape) and shape[axis] == len(scales),
        f"has {len(scales)} scales for axis {axis} of shape {list(shape)}",
    )
    return NnapiType.TENSOR_QUANT8_SYMM_PER_CHANNEL, Quantization(channel_scales=scales, channel_axis=axis)


def _values(stored: bytes, kind: str, dtype: DType, shape: Shape) -> Array:
    count = math.prod(shape)
    needed = (count + 1) // 2 if kind == "INT4" else count * dtype.storage.itemsize
    require(len(stored) >= needed, f"has {len(stored):,} bytes, but shape {list(shape)} needs {needed:,}")
    values: Array
    if kind == "INT4":
        pairs = np.frombuffer(stored, np.int8, needed)
        values = np.stack([(pairs << 4) >> 4, pairs >> 4], 1).ravel()[:count]
    else:
        values = (
            np.frombuffer(stored, np.uint8, count) != 0
            if kind == "BOOL"
            else np.frombuffer(stored, dtype.storage.newbyteorder("<"), count)
        )
    values.flags.writeable = False
    return values.reshape(shape)
