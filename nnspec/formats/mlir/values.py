"""The types, numbers and constants that MLIR text spells."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from nnspec.formats.mlir.dialect import BLOCK_SCALED_ELEMENTS, ELEMENTS
from nnspec.formats.mlir.syntax import Document, TensorType, Typed, Word
from nnspec.formats.tosa import packing
from nnspec.formats.tosa.reading.reader import block_scaled, check_shape
from nnspec.kernels.floats import rounded
from nnspec.model.dtypes import Array, DType, Shape, TosaType, frozen
from nnspec.model.errors import InvalidError, UnsupportedError, require, suggestion
from nnspec.model.graph import DYNAMIC

_BY_NAME = {name: dtype for dtype, name in ELEMENTS.items()}
_INTEGER = re.compile(r"(si|ui|u|i)([0-9]+)")
_MOST_DIGITS = 18
_ALIGNMENT_BYTES = 4  # a resource begins with its alignment
_BRACKETS = str.maketrans("[]", "  ")
_NOT_PUNCTUATION = re.compile(r"[^\[\],]+")
_TRUTHS = {"true": 1, "false": 0}


class ValueType(NamedTuple):
    dtype: DType
    shape: Shape | None
    """The shape, or None for a tensor without a rank."""
    unsigned: bool = False

    def __str__(self) -> str:
        return f"{'U' * self.unsigned}{self.dtype} {'of any rank' if self.shape is None else list(self.shape)}"


class ConstantReader:
    """Reads types and constants, with the aliases and resources of one file."""

    def __init__(self, document: Document) -> None:
        self._aliases, self._resources = document.aliases, document.resources
        # Aliases and resources let a short text name one long constant many times.
        self._elements, self._type = cache(self._read_elements), cache(self._read_type)

    def resolved(self, attribute: Any) -> Any:
        """What an alias stands for. Anything else stands for itself."""
        is_alias = isinstance(attribute, Word) and attribute.body is None
        return self._aliases.get(attribute.name, attribute) if is_alias else attribute

    def type(self, written: Any) -> ValueType:
        written = self.resolved(written)
        require(isinstance(written, Word | TensorType), "expected a type")
        return self._type(written)

    def element(self, written: Any) -> tuple[DType, bool]:
        """An element type, and whether it is unsigned. Of a quantized type, only the storage counts."""
        written = self.resolved(written)
        if not isinstance(written, Word):
            raise InvalidError("expected an element type, such as i32")
        if written.name in BLOCK_SCALED_ELEMENTS:
            raise block_scaled(str(written))
        name = re.split(r"[\s<:]", written.body or "", maxsplit=1)[0] if "quant." in written.name else written.name
        integer = _INTEGER.fullmatch(name)
        if dtype := _BY_NAME.get(f"i{integer[2]}" if integer else name):
            return dtype, name.startswith("u")
        raise InvalidError(f"TOSA has no element type {written}{suggestion(name, _BY_NAME)}")

    def constant(self, written: Any) -> tuple[ValueType, Array]:
        written = self.resolved(written)
        if not (isinstance(written, Typed) and isinstance(written.value, Word) and written.value.body is not None):
            raise InvalidError("expected a constant, such as dense<[1, 2]> : tensor<2xi32>")
        type_ = self.type(written.type)
        if type_.shape is None or DYNAMIC in type_.shape:
            raise InvalidError("a constant needs a fixed shape")
        return type_, self._elements(written.value, type_.dtype, type_.shape)

    def _read_type(self, written: Word | TensorType) -> ValueType:
        if isinstance(written, Word):
            if written.name != "!tosa.shape" or not (written.body or "").isdecimal():
                raise InvalidError(f"expected a tensor or a !tosa.shape, found {written}")
            return ValueType(TosaType.SHAPE, _shape([str(written.body)]))
        dtype, unsigned = self.element(written.element)
        return ValueType(dtype, None if written.sizes == "*x" else _shape(written.sizes.split("x")[:-1]), unsigned)

    def _read_elements(self, written: Word, dtype: DType, shape: Shape) -> Array:
        body, count = written.body or "", math.prod(shape)
        if written.name == "dense_resource":
            require(body != "__elided__", "its values were left out when the module was printed; print it in full")
            require(body.strip('"') in self._resources, f'the file has no resource "{body[:100]}"')
            data = _unpacked(_bytes(self._resources[body.strip('"')])[_ALIGNMENT_BYTES:], dtype, count)
        elif written.name != "dense":
            raise UnsupportedError(f"nnspec reads dense and dense_resource constants, not {written.name[:100]}")
        elif body.startswith('"'):
            data = _unpacked(_bytes(body.strip('"')), dtype, count)
        elif body.startswith("[") or not body:
            data = _listed(body, dtype, shape)
        else:
            data = numbers([body], dtype)
        return frozen(data).reshape(shape) if data.size == count else np.broadcast_to(data.reshape(()), shape)


def numbers(literals: Sequence[str], dtype: DType) -> Array:
    """The values of literals. An integer may be written signed or unsigned, and a float as hexadecimal bits."""
    if not dtype.is_float:
        return _integers(literals, dtype.bits if dtype.is_integer else 1).astype(dtype.storage)
    in_bits = [at for at, literal in enumerate(literals) if "x" in literal]
    try:
        with np.errstate(all="ignore"):
            values = rounded(np.array([0.0 if "x" in each else float(each) for each in literals]), dtype.storage)
    except ValueError as error:
        raise InvalidError(f"expected a number, found {str(error).partition(': ')[2][:100]}") from None
    values.view(f"i{values.itemsize}")[in_bits] = _integers([literals[at] for at in in_bits], dtype.bits)
    return values


def integer(literal: str) -> int:
    literal = literal.strip()
    try:
        return _TRUTHS[literal] if literal in _TRUTHS else int(literal, 16 if "0x" in literal else 10)
    except ValueError:
        raise InvalidError(f"expected a whole number, found {literal[:100]!r}") from None


def _integers(literals: Sequence[str], bits: int) -> Array:
    try:
        values = list(map(int, literals))
    except ValueError:
        values = list(map(integer, literals))
    half = 1 << (bits - 1)
    low, high = min(values, default=0), max(values, default=0)
    if low < -half or high >= 2 * half:
        outlier = low if low < -half else high
        raise InvalidError(f"{outlier if outlier.bit_length() < 128 else 'a number'} does not fit in {bits} bits")
    return np.array([value - 2 * half if value >= half else value for value in values], np.int64)


def _shape(sizes: Sequence[str]) -> Shape:
    require("*" not in sizes and all(len(size) <= _MOST_DIGITS for size in sizes), "a size is not a valid number")
    shape = tuple([DYNAMIC if size == "?" else int(size) for size in sizes])
    check_shape(shape)
    return shape


def _listed(body: str, dtype: DType, shape: Shape) -> Array:
    plain, count = body.translate(_BRACKETS), math.prod(shape)
    literals = plain.split(",") if plain.strip(", \t\n") else []
    require(len(literals) == count, f"has {len(literals)} values, but shape {list(shape)} needs {count}")
    if count:
        punctuation = ""
        for size in reversed(shape):
            punctuation = f"[{','.join([punctuation] * size)}]"
        require(_NOT_PUNCTUATION.sub("", body) == punctuation, f"its brackets do not follow shape {list(shape)}")
    return numbers(literals, dtype)


def _bytes(text: str) -> bytes:
    try:
        require(text.startswith("0x"), 'expected hexadecimal digits after "0x"')
        return bytes.fromhex(text[2:])
    except ValueError:
        raise InvalidError('expected pairs of hexadecimal digits after "0x"') from None


def _unpacked(data: bytes, dtype: DType, count: int) -> Array:
    """The values of a hexadecimal constant. A single one stands for all; older MLIR packs 8 booleans in a byte."""
    raw, width = np.frombuffer(data, np.uint8), -(-dtype.bits // 8)
    if dtype is TosaType.BOOL and count > 1 and len(data) == -(-count // 8):
        require(data != b"\1", "one byte of 1 may mean one true value or all; write the values as a list")
        return np.unpackbits(raw, count=count, bitorder="little").view(np.bool_)
    if len(data) not in (count * width, width):
        raise InvalidError(f"has {len(data)} bytes of data, but {count} values of {dtype} take {count * width}")
    if dtype is TosaType.INT4:
        return np.asarray((raw << 4).view(np.int8) >> 4)
    return raw != 0 if dtype is TosaType.BOOL else packing.unpack(data, dtype, len(data) // width)
