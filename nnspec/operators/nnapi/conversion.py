"""Changes of type."""

import numpy as np

from nnspec.kernels.floats import round_away
from nnspec.kernels.requantize import Requantizer, ScaleRatio
from nnspec.model.arithmetic import Arithmetic
from nnspec.model.dtypes import Array, DType, Shape
from nnspec.model.errors import require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.accumulation import Accumulation, Total
from nnspec.operators.nnapi import quantization
from nnspec.operators.nnapi.declaration import operator
from nnspec.operators.nnapi.operands import Data, Flag, MaybeEmpty, MaybeEmpty4, Slot
from nnspec.operators.nnapi.types import (
    ACTIVATIONS,
    BOOL,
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


def _cast_types(main: DType) -> Types:
    return _CONVERTIBLE if main in _CONVERTIBLE else same(main)


@operator(
    "CAST",
    TENSORS - PER_CHANNEL,
    Slot(_cast_types, litert=only(LITERT_TENSORS)),
    traits=Trait.ELEMENTWISE | Trait.REPEATABLE,
    later={"V1_3": lambda x: x.dtype not in _CONVERTIBLE},
    litert=INT64,
)
def cast(x: Data, *, out: Tensor, arithmetic: Arithmetic) -> Array:
    """Scales and zero points play no part. NNAPI clamps an integer that does not fit, and LiteRT wraps it around."""
    if arithmetic.is_litert and (out.dtype in BOOL or not x.dtype.is_float):
        return x.data.astype(out.dtype.storage)
    values = np.trunc(quantization.wide(x)) if x.dtype.is_float and not out.dtype.is_float else x.data
    return np.clip(values, 0, 255) if out.dtype in UINT8 else values


@operator(
    "QUANTIZE",
    FLOAT,
    Slot(only(QUANT8), litert=only(SYMM16 | INT32)),
    traits=Trait.ELEMENTWISE,
    litert=ACTIVATIONS | INT32,
)
def quantize(x: MaybeEmpty, *, out: Tensor) -> Array | Accumulation:
    if x.dtype.is_float:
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
    litert=SYMM16,
)
def dequantize(x: MaybeEmpty4) -> Array:
    return quantization.dequantize(x)


@operator(
    "DYNAMIC_QUANTIZE",
    NONE,
    output_counts=[2],
    shape=lambda x: [x.shape, _one_for_each(x)],
    litert=FLOAT,
    traits=Trait.REPEATABLE | Trait.AMPLIFIES,
)
def dynamic_quantize(x: Data, symmetric: Flag) -> tuple[Array, Array]:
    """Each batch in 8-bit steps that span its own values, less its zero point; and the size of those steps."""
    rows = x.data.reshape(len(x.data), -1)
    low, high = np.minimum(rows.min(1, keepdims=True), 0), np.maximum(rows.max(1, keepdims=True), 0)
    if symmetric:
        reach = np.where(low == high, np.float32(127), np.maximum(-low, high))
        scale, steps = reach / np.float32(127), np.clip(round_away(rows * (np.float32(127) / reach)), -127, 127)
    else:
        scale = np.where(low == high, np.float32(1), (high - low) / np.float32(255))
        exact = scale.astype(np.float64)
        from_low = 128 - low / exact < 127 + high / exact
        zero = np.clip(round_away(np.where(from_low, -128 - low / exact, 127 - high / exact)), -128, 127)
        steps = np.clip(round_away(zero.astype(np.float32) + rows * (1 / scale)), -128, 127) - zero
    return steps.reshape(x.shape), scale.reshape(_one_for_each(x))


def _one_for_each(x: Value) -> Shape:
    return x.shape[0], *[1] * (x.rank - 1)
