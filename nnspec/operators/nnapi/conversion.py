"""Changes of type."""

import numpy as np

from nnspec.model.dtypes import Array, DType
from nnspec.model.graph import Tensor
from nnspec.operators.nnapi import quantization
from nnspec.operators.nnapi.declaration import operator
from nnspec.operators.nnapi.operands import Data, MaybeEmpty, MaybeEmpty4, Slot
from nnspec.operators.nnapi.types import FLOAT, INT32, PER_CHANNEL, QUANT8, SYMM8, TENSORS, UINT8, Types, only, same
from nnspec.operators.registry import Trait

_CONVERTIBLE = FLOAT | INT32 | UINT8


def _cast_types(main: DType) -> Types:
    return _CONVERTIBLE if main in _CONVERTIBLE else same(main)


@operator(
    "CAST",
    TENSORS - PER_CHANNEL,
    Slot(_cast_types),
    traits=Trait.ELEMENTWISE,
    later={"V1_3": lambda x: x.dtype not in _CONVERTIBLE},
)
def cast(x: Data, *, out: Tensor) -> Array:
    """Scales and zero points play no part."""
    values = np.trunc(quantization.wide(x)) if x.dtype.is_float and not out.dtype.is_float else x.data
    return np.clip(values, 0, 255) if out.dtype in UINT8 else values


@operator("QUANTIZE", FLOAT, Slot(only(QUANT8)), traits=Trait.ELEMENTWISE)
def quantize(x: MaybeEmpty, *, out: Tensor) -> Array:
    return quantization.quantize(x.data, out)


@operator("DEQUANTIZE", QUANT8 | SYMM8 | PER_CHANNEL, Slot(only(FLOAT)), traits=Trait.ELEMENTWISE, since="V1_0")
def dequantize(x: MaybeEmpty4) -> Array:
    return quantization.dequantize(x)
