"""From what an operator's function returns to the values of the operation's outputs."""

from typing import Any

import numpy as np

from nnspec.model import limits
from nnspec.model.dtypes import Array, Shape
from nnspec.model.errors import InvalidError
from nnspec.model.graph import Tensor
from nnspec.operators.nnapi.shapes import require_declared
from nnspec.operators.nnapi.types import TENSORS


def as_arrays(results: Any) -> list[Array]:
    """An operator's function returns one result, or a list or tuple of them."""
    return [np.asarray(result) for result in (results if isinstance(results, list | tuple) else [results])]


def result_shape(shape: Shape, out: Tensor, litert: bool) -> Shape:
    """NNAPI has no tensors of rank 0, so dropping every axis leaves [1]."""
    return shape if shape or litert or out.dtype not in TENSORS else (1,)


def stored(result: Array, out: Tensor, litert: bool) -> Array:
    """A result in its output's type. Under NNAPI's rules it must have the output's declared shape."""
    limits.check("tensor_elements", result.size, "the output")
    if not litert:
        result = result if result.ndim else result.reshape(result_shape((), out, litert))
        require_declared(out, result.shape, "output")
    elif out.dtype.is_integer and result.dtype.kind == "i":  # LiteRT's plain integers wrap around
        return result.astype(out.dtype.storage, copy=False)
    try:
        return out.dtype.narrow(result)
    except InvalidError as error:
        raise InvalidError(f'output "{out.name}" overflows: {error.message}') from None
