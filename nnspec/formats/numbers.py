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
        padded = _byte_texts(values.dtype.char, separator).take(values.view(np.uint8))
        return str(memoryview(padded.tobytes().translate(None, b"\0"))[: -len(separator)], "ascii")
    # Tensors repeat their values a lot. Going by the bits keeps -0.0 apart from 0.0.
    distinct, choices = np.unique(values.view(f"u{values.itemsize}"), return_inverse=True)
    texts = np.array(list(map(repr, distinct.view(values.dtype).tolist())), object)
    return separator.join(texts[choices].tolist())


@cache
def _byte_texts(code: str, separator: str) -> Array:
    every_value = np.arange(256, dtype=np.uint8).view(code)
    return np.array([f"{value}{separator}" for value in every_value.tolist()], np.bytes_)
