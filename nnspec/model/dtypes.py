"""The element types of both operator sets."""

from __future__ import annotations

from enum import Enum
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nnspec.model.errors import InvalidError

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]


def frozen(values: Array) -> Array:
    """Make an array read-only, and return it."""
    values.setflags(write=False)
    return values


def comparable(values: Array) -> Array:
    """The values in an array that is safe to compare with any integer.

    numpy up to 2.2.0 crashes when an array that is not contiguous is compared with an integer outside its type.
    """
    return np.asarray(values, order="C")


class DType(Enum):
    """An element type: the numpy type that holds it, and how many bits of that it uses."""

    _ml_name: str
    bits: int
    is_integer: bool
    is_float: bool
    _fills_storage: bool

    def __new__(cls, storage: type | str, bits: int = 0) -> Self:
        """`storage` is a numpy type or, for a float that numpy lacks, its name in `ml_dtypes`."""
        member = object.__new__(cls)
        member._value_ = len(cls.__members__)  # types that share a storage stay distinct
        if isinstance(storage, str):
            member._ml_name, kind, width = storage, "f", bits
        else:
            member.storage = np.dtype(storage)
            kind, width = member.storage.kind, 8 * member.storage.itemsize
        member.bits = bits or width
        member._fills_storage, member.is_integer, member.is_float = member.bits == width, kind in "iu", kind == "f"
        return member

    __hash__ = object.__hash__  # Enum's own is a Python call, and types key every table

    def __str__(self) -> str:
        return self._name_

    @cached_property
    def storage(self) -> np.dtype[Any]:
        import ml_dtypes  # few tests need it, and version 0.7 takes a second to load

        return np.dtype(getattr(ml_dtypes, self._ml_name))

    @cached_property
    def finfo(self) -> np.finfo[Any]:
        if not hasattr(self, "_ml_name"):
            return np.finfo(self.storage)
        import ml_dtypes

        return ml_dtypes.finfo(self.storage)

    @cached_property
    def range(self) -> tuple[int, int]:
        """The least and greatest value of an integer or boolean type."""
        if self.storage.kind == "b":
            return 0, 1
        low = -(1 << (self.bits - 1)) if self.storage.kind == "i" else 0
        return low, low + (1 << self.bits) - 1

    def is_storage(self, values: Array) -> bool:
        """Whether the array's own type shows that its values are of this type."""
        return bool(self._fills_storage and values.dtype == self.storage)

    def of_numbers(self, numbers: int | tuple[int, ...]) -> Array:
        """Python's integers in this type's storage, which must hold them."""
        try:
            return self.narrow(np.array(numbers, self.storage))
        except OverflowError:
            return self.narrow(np.array(numbers, np.int64))  # which says what does not fit

    def narrow(self, values: Array) -> Array:
        """`values` in this type's storage. Floats are rounded; an integer type refuses what it cannot hold."""
        if self.is_storage(values):
            return values
        if self.is_float:
            with np.errstate(over="ignore"):
                return values.astype(self.storage, copy=False)
        if values.dtype.kind in "iu" and self._fills_storage:
            stored = values.astype(self.storage)
            if not np.count_nonzero(stored != values):
                return stored
        if values.size:
            (low, high), values = self.range, comparable(values)
            fits = (values >= low) & (values <= high)
            if values.dtype.kind == "f":
                fits &= values == np.trunc(values)
            if not fits.all():
                at = int(np.argmin(fits))
                raise InvalidError(
                    f"value {values.flat[at]} at position {at} is not a {self}, which holds {low} to {high}"
                )
        return values.astype(self.storage, copy=False)


class NnapiType(DType):
    """NNAPI's operand types, by their own names."""

    BOOL = (np.bool_,)
    INT32 = (np.int32,)
    UINT32 = (np.uint32,)
    FLOAT16 = (np.float16,)
    FLOAT32 = (np.float32,)
    SUBGRAPH = (np.uint32,)
    TENSOR_BOOL8 = (np.bool_,)
    TENSOR_INT32 = (np.int32,)
    TENSOR_FLOAT16 = (np.float16,)
    TENSOR_FLOAT32 = (np.float32,)
    TENSOR_QUANT8_ASYMM = (np.uint8,)
    TENSOR_QUANT8_ASYMM_SIGNED = (np.int8,)
    TENSOR_QUANT8_SYMM = (np.int8,)
    TENSOR_QUANT8_SYMM_PER_CHANNEL = (np.int8,)
    TENSOR_QUANT16_ASYMM = (np.uint16,)
    TENSOR_QUANT16_SYMM = (np.int16,)
    TENSOR_OEM_BYTE = (np.uint8,)


class LiteRtType(DType):
    """The types that LiteRT's models add to NNAPI's."""

    TENSOR_INT64 = (np.int64,)
    TENSOR_QUANT8_ASYMM_PER_CHANNEL = (np.uint8,)
    TENSOR_QUANT8_ASYMM_SIGNED_PER_CHANNEL = (np.int8,)
    RESOURCE = (np.uint8,)
    """The handle of a variable. Its values are the bytes of the variable's name."""


class TosaType(DType):
    """TOSA 1.0's types, and INT64 of the 1.1 draft."""

    BOOL = (np.bool_,)
    INT4 = (np.int8, 4)
    INT8 = (np.int8,)
    INT16 = (np.int16,)
    INT32 = (np.int32,)
    INT48 = (np.int64, 48)
    FP16 = (np.float16,)
    FP32 = (np.float32,)
    BF16 = ("bfloat16", 16)
    FP8E4M3 = ("float8_e4m3fn", 8)
    FP8E5M2 = ("float8_e5m2", 8)
    SHAPE = (np.int64,)
    INT64 = (np.int64,)
