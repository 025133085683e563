"""Arrays as text, quickly."""

from __future__ import annotations

from functools import cache

import numpy as np

from nnspec.model.dtypes import Array

_WORTH_A_TABLE = 200


def joined(values: Array, separator: str = ", ") -> str:
    """Each value as Python prints it, which for a float is the shortest text that reads back as the same float64."""
    values = values.ravel()
    if values.size < _WORTH_A_TABLE:
        return separator.join(map(repr, values.tolist()))
    if values.itemsize == 1:
        texts, choices = _byte_texts(values.dtype.char, separator), values.view(np.uint8)
    else:
        bits = values.view(f"u{values.itemsize}")  # which keep -0.0 apart from 0.0
        distinct = np.unique(bits)
        if 2 * distinct.size > values.size:
            return _one_by_one(values, separator)
        texts, choices = _texts(distinct.view(values.dtype), separator), distinct.searchsorted(bits)
    text = texts.take(choices).tobytes().translate(None, b"\0")  # numpy pads the shorter ones
    return str(memoryview(text)[: -len(separator)], "ascii")


def byte_rows(data: bytes, width: int) -> list[str]:
    """Bytes as decimal numbers with commas between them, `width` of them in each row."""
    texts = _byte_texts("B", ",").take(np.frombuffer(data, np.uint8))
    texts[width - 1 :: width] = _byte_texts("B", "\n").take(np.frombuffer(data, np.uint8)[width - 1 :: width])
    return texts.tobytes().translate(None, b"\0")[:-1].decode().split("\n")


def _one_by_one(values: Array, separator: str) -> str:
    """For a fraction of up to 14 digits, as typed weights are, `%.14g` gives what `repr` does in half the time."""
    if values.dtype == np.float64:
        with np.errstate(all="ignore"):
            is_short = (np.abs(values) < 100) & (values == values.round(12)) & (values != np.trunc(values))
        if is_short.mean() > 0.5:
            return separator.join(["%.14g" if each else "%r" for each in is_short.tolist()]) % tuple(values.tolist())
    return separator.join(map(repr, values.tolist()))


def _texts(values: Array, separator: str) -> Array:
    return np.array([f"{value!r}{separator}" for value in values.tolist()], np.bytes_)


@cache
def _byte_texts(code: str, separator: str) -> Array:
    return _texts(np.arange(256, dtype=np.uint8).view(code), separator)
