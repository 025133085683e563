"""The bytes of constants: little-endian, in as many bits as the type has."""

from __future__ import annotations

import numpy as np

from nnspec.model.dtypes import Array, DType, TosaType
from nnspec.model.errors import InvalidError, require

_PADDING = 8
# Where a version departs from the type's own size.
_BITS: dict[tuple[DType, str], int] = {
    **{(TosaType.BF16, version): 32 for version in ("0.50", "0.51", "0.60", "0.70", "0.80", "0.90")},
    (TosaType.SHAPE, "0.80"): 48,
}


def unpack(data: bytes | memoryview, dtype: DType, count: int, version: str = "1.0") -> Array:
    bits = _BITS.get((dtype, version), dtype.bits)
    size = -(-count * bits // 8)
    padded = max(-(-size // _PADDING), 1) * _PADDING
    if not size <= len(data) <= padded or any(data[size:]):
        raise InvalidError(f"has {len(data)} bytes of data, but {count} values of {dtype} take {size}")
    raw = np.frombuffer(data, np.uint8, size)
    if bits == 4:
        nibbles = np.stack([raw << 4, raw], axis=-1).view(np.int8) >> 4
        return np.asarray(nibbles.ravel()[:count])
    if bits == 48:
        high_bytes = np.zeros((count, 8), np.uint8)
        high_bytes[:, 2:] = raw.reshape(count, 6)
        return high_bytes.view(np.int64).ravel() >> 16
    if dtype is TosaType.BF16 and bits == 32:
        low, high = raw.view(np.uint16).reshape(count, 2).T
        require(not low.any(), "holds a float32 that is not a BF16")
        return np.asarray(high.copy().view(dtype.storage))
    require(dtype is not TosaType.BOOL or raw.max(initial=0) <= 1, "holds a BOOL that is neither 0 nor 1")
    return raw.view(dtype.storage)


def pack(values: Array, dtype: DType, version: str = "1.0") -> bytes:
    bits, flat = _BITS.get((dtype, version), dtype.bits), values.ravel()
    if bits == 4:
        nibbles = np.append(flat, np.zeros(flat.size % 2, np.int8)).view(np.uint8) & 0xF
        return bytes(nibbles[::2] | (nibbles[1::2] << 4))
    if bits == 48:
        return flat.view(np.uint8).reshape(-1, 8)[:, :6].tobytes()
    return (flat.astype(np.float32) if dtype is TosaType.BF16 and bits == 32 else flat).tobytes()
