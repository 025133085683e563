"""Tensor values in `.npy` and JSON5 files."""

from __future__ import annotations

import io
import json
import math
import zlib
from collections.abc import Callable
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nnspec.formats import files
from nnspec.model import limits
from nnspec.model.dtypes import Array, DType, Shape, TosaType
from nnspec.model.errors import InvalidError, Location, located, require
from nnspec.model.graph import Tensor

# .npy has no name for these types, so Arm's tools store their bits.
_RAW_TYPES: dict[DType, str] = {TosaType.BF16: "V2", TosaType.FP8E4M3: "V1", TosaType.FP8E5M2: "u1"}
_RAW_SUFFIXES = (".bin", ".raw")
_LENGTH_END = 12  # a header is one line, but its length comes first and may hold any byte
_HEADER_READERS: dict[int, Callable[[io.BytesIO], Any]] = {
    1: np.lib.format.read_array_header_1_0,
    2: np.lib.format.read_array_header_2_0,
    3: np.lib.format.read_array_header_2_0,  # it differs only in how the fields of records are named
}


def to_npy(values: Array, dtype: DType) -> bytes:
    # numpy gives raw bytes no order, but Arm's model reads them only when the header says little-endian.
    code = np.dtype(_RAW_TYPES.get(dtype, values.dtype)).str.replace("|V", "<V")
    return _header_of(code, values.shape) + values.tobytes()


def _header_of(code: str, shape: Shape) -> bytes:
    file = io.BytesIO()
    np.lib.format.write_array_header_1_0(file, {"descr": code, "fortran_order": False, "shape": shape})
    return file.getvalue()


class Member(NamedTuple):
    """One array of a `.npz` file."""

    path: Path
    name: str
    content: bytes


def members(path: Path) -> list[Member]:
    import zipfile

    content = files.read_bytes(path)
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(each.file_size for each in archive.infolist())
            limits.check("file_size", size, "the size of its arrays", Location(path))
            return [Member(path, each.filename.removesuffix(".npy"), archive.read(each)) for each in archive.infolist()]
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError) as error:
        raise InvalidError(f"a damaged .npz file: {error}", Location(path)) from None


def from_raw(content: bytes, tensor: Tensor) -> Array:
    """Little-endian values with no header, flat."""
    storage = tensor.dtype.storage
    needed = abs(tensor.size) * storage.itemsize
    fits = len(content) == needed or (tensor.is_dynamic and needed and len(content) % needed == 0)
    require(fits, f"has {len(content):,} bytes, expected {needed:,} for {tensor.dtype} of shape {list(tensor.shape)}")
    return np.frombuffer(content, np.uint8 if storage.kind == "b" else storage)


def read(source: Path | Member, tensor: Tensor, exactly: bool = False) -> Array:
    """The values in a file, which must be ones that `tensor` can have. `exactly` refuses to round a `.npy` file."""
    path, content = (source.path, source.content) if isinstance(source, Member) else (source, files.read_bytes(source))
    with located(Location(path), f'"{tensor.name}"'):
        is_raw = path.suffix in _RAW_SUFFIXES and not content.startswith(np.lib.format.MAGIC_PREFIX)
        given = from_raw(content, tensor) if is_raw else _parse(content, path)
        values = conform(given, tensor)
        if exactly and content.startswith(np.lib.format.MAGIC_PREFIX) and given.dtype.kind == "f":
            require_unrounded(given, values, tensor)
        return values


def require_unrounded(given: Array, conformed: Array, tensor: Tensor) -> None:
    """Refuse values that `conform` had to round. Bits that only stand for a float's are not compared."""
    if not tensor.dtype.is_float or given.dtype in (conformed.dtype, _RAW_TYPES.get(tensor.dtype, conformed.dtype)):
        return
    wide = conformed.reshape(given.shape).astype(np.float64)
    with np.errstate(invalid="ignore"):
        rounded = given[((wide != given) | (wide.astype(given.dtype) != given)) & (given == given)]
    if rounded.size:
        raise InvalidError(f"{tensor.dtype} cannot hold {rounded[0]} exactly; save the array in that type")


def load(path: Path) -> Array:
    """A `.npy` file, or JSON5: nested lists, bare or as the `data` of an object. The content tells which."""
    with located(Location(path)):
        return _parse(files.read_bytes(path), path)


def of(values: ArrayLike) -> Array:
    """Values that a program gave, as an array."""
    try:
        return np.asarray(values)
    except ValueError as error:
        raise InvalidError(f"not an array: {error}") from None


def _parse(content: bytes, path: Path) -> Array:
    if content.startswith(np.lib.format.MAGIC_PREFIX):
        return _from_npy(content)
    return _from_json(files.decode_json(content, path), path)


def conform(values: Array, tensor: Tensor) -> Array:
    """`values` in the tensor's type and shape. They may be flat, and of any type that holds them."""
    tensor = tensor.sized_by(values.shape)
    same_shape = [size for size in values.shape if size != 1] == [size for size in tensor.shape if size != 1]
    require(
        values.size == tensor.size and (values.ndim <= 1 or same_shape),
        f"the values have shape {list(values.shape)}, expected {list(tensor.shape)}",
    )
    return in_type(values, tensor).reshape(tensor.shape)


def in_type(values: Array, tensor: Tensor) -> Array:
    dtype = tensor.dtype
    if values.dtype == dtype.storage:
        return dtype.narrow(values)
    if dtype in _RAW_TYPES and values.dtype == _RAW_TYPES[dtype]:
        return values.view(dtype.storage)
    require(values.dtype.kind in "biuf", f"values of type {values.dtype} cannot be {dtype}")
    if tensor.unsigned and values.size and values.min() >= 0 and values.max() < 1 << dtype.bits:
        return TosaType.INT32.narrow(values).astype(dtype.storage)
    narrowed = dtype.narrow(values)
    if dtype.is_float and (overflow := np.isfinite(values) & ~np.isfinite(narrowed)).any():
        raise InvalidError(f"value {values[overflow][0]} is too large for {dtype}")
    return narrowed


def _from_npy(content: bytes) -> Array:
    try:
        shape, fortran_order, dtype, offset = _npy_header(content[: content.find(b"\n", _LENGTH_END) + 1])
        require(not dtype.hasobject, "holds pickled Python objects, which are never loaded")
        limits.check("tensor_elements", math.prod(shape), f"shape {list(shape)}")
        values = np.frombuffer(content, dtype, offset=offset).reshape(shape, order="F" if fortran_order else "C")
    except (ValueError, TypeError, SyntaxError, TokenError) as error:
        raise InvalidError(f"a damaged .npy file: {error}") from None
    return values.astype(dtype.newbyteorder("="), copy=False)


def _npy_header(line: bytes) -> tuple[Any, ...]:
    file = io.BytesIO(line)
    major, _ = np.lib.format.read_magic(file)
    require(major in _HEADER_READERS, f"there is no .npy version {major}")
    return *_HEADER_READERS[major](file), file.tell()


def _from_json(text: str, path: Path) -> Array:
    try:
        try:
            document = json.loads(text)
        except json.JSONDecodeError:
            import json5  # a thousand times slower, so only for what people type

            document, problem, position = json5.parse(text)
            if problem:
                line, column = text.count("\n", 0, position) + 1, (position or 0) - text.rfind("\n", 0, position)
                found = repr(text[position:][:1]) if text[position:] else "the end of the file"
                raise InvalidError(
                    f"neither .npy nor JSON5: did not expect {found}", Location(path, line, column)
                ) from None
        values = np.array(document.get("data") if isinstance(document, dict) else document)
    except RecursionError:
        raise limits.exceeded("nesting", "the depth of brackets") from None
    except ValueError as error:
        raise InvalidError(f"not an array of numbers with rows of one length: {error}") from None
    require(values.dtype.kind in "biuf", "expected an array of numbers")
    return values
