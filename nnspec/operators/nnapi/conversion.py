"""Changes of type."""

import numpy as np

from nnspec.kernels.requantize import Requantizer, ScaleRatio
from nnspec.model.arithmetic import Arithmetic
from nnspec.model.dtypes import Array, DType
from nnspec.model.errors import require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.accumulation import Accumulation, Total
from nnspec.operators.nnapi import quantization
from nnspec.operators.nnapi.declaration import operator
from nnspec.operators.nnapi.operands import Data, MaybeEmpty, MaybeEmpty4, Slot
from nnspec.operators.nnapi.types import (
    ACTIVATIONS,
    BOOL,
    CHANNEL_ZERO_POINTS,
    FLOAT,
    INT32,
    INT64,
    LITERT_TENSORS,
    NONE,
    PER_CHANNEL,
    QUANT8,
    SYMM8,
    SYMM16,
    TENSORS,
    UINT8,
    Types,
    only,
    same,
)
from nnspec.operators.registry import Trait

_CONVERTIBLE = FLOAT | INT32 | UINT8


def _further_quantized(main: DType) -> Types:
    return SYMM16 | (PER_CHANNEL | CHANNEL_ZERO_POINTS if main.is_float else INT32)


def _cast_types(main: DType) -> Types:
    return _CONVERTIBLE if main in _CONVERTIBLE else same(main)


@operator(
    "CAST",
    TENSORS - PER_CHANNEL,
    Slot(_cast_types, litert=only(LITERT_TENSORS)),
    traits=Trait.ELEMENTWISE | Trait.REPEATABLE | Trait.UNSCALED,
    later={"V1_3": lambda x: x.dtype not in _CONVERTIBLE},
    litert=INT64,
)
def cast(x: Data, *, out: Tensor, arithmetic: Arithmetic) -> Array:
    """Scales and zero points play no part. NNAPI clamps an integer that does not fit, and LiteRT wraps it around.

    LiteRT clamps a float that does not fit, and takes NaN for the greatest value.
    """
    if arithmetic.is_litert and (out.dtype in BOOL or not x.dtype.is_float):
        return x.data.astype(out.dtype.storage)
    values = np.trunc(quantization.wide(x)) if x.dtype.is_float and not out.dtype.is_float else x.data
    if arithmetic.is_litert and out.dtype.is_integer:
        low, high = out.dtype.range
        fits = values < float(high)
        return np.where(fits, np.where(fits, np.maximum(values, low), 0).astype(np.int64), high)
    return np.clip(values, 0, 255) if out.dtype in UINT8 else values


@operator(
    "QUANTIZE",
    FLOAT,
    Slot(only(QUANT8), litert=_further_quantized),
    traits=Trait.ELEMENTWISE,
    litert=ACTIVATIONS | INT32,
)
def quantize(x: MaybeEmpty, *, out: Tensor, litert: bool) -> Array | Accumulation:
    if x.dtype.is_float:
        if litert:
            scale, _ = quantization.by_element(out, x.rank)
            require(
                scale.all() and x.shape[-scale.ndim :][: scale.ndim][:1] == scale.shape[:1], "its scales do not fit"
            )
            is_defined = np.abs(x.data / scale) < 2**31 - 2**16
            require(is_defined.all(), f'"{x.name}" holds NaN or a huge value, where LiteRT\'s result is undefined')
        return quantization.quantize(x.data, out)
    finishing = rescaler(x.tensor, out)
    return quantization.tabulated(
        lambda data: quantization.centred(Value(x.tensor, data)), [x], finishing, Total(x.name)
    )


def rescaler(x: Tensor, out: Tensor) -> Requantizer:
    """From one tensor's values, less their zero point, to another's."""
    require(x.scale > 0 < out.scale, f'"{x.name}" and "{out.name}" must both have a scale')
    return quantization.requantizer(ScaleRatio(x.scale, 1.0, out.scale), out)


@operator(
    "DEQUANTIZE",
    QUANT8 | SYMM8 | PER_CHANNEL,
    Slot(only(FLOAT)),
    traits=Trait.ELEMENTWISE | Trait.REPEATABLE,
    since="V1_0",
    litert=SYMM16 | FLOAT | CHANNEL_ZERO_POINTS,
)
def dequantize(x: MaybeEmpty4) -> Array:
    return quantization.dequantize(x)


@operator("DENSIFY", NONE, traits=Trait.MOVES, litert=PER_CHANNEL)
def densify(x: Data) -> Array:
    """A sparse constant is already dense once it is read."""
    return x.data
