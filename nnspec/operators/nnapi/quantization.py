"""Between stored integers and real numbers, with NNAPI's float32 steps and its roundings."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from enum import IntEnum
from typing import Annotated, TypeAlias

import numpy as np

from nnspec.kernels.fixed_point import Multiplier
from nnspec.kernels.floats import round_away
from nnspec.kernels.requantize import Requantizer, ScaleRatio
from nnspec.model.arithmetic import LITERT, NNAPI, Arithmetic, Precision, Rounding
from nnspec.model.dtypes import Array, NnapiType
from nnspec.model.errors import InvalidError
from nnspec.model.graph import Tensor, Value
from nnspec.operators.accumulation import Finish, Rescaling, Terms
from nnspec.operators.nnapi.declaration import Quirk
from nnspec.operators.nnapi.operands import choice
from nnspec.operators.nnapi.types import PER_CHANNEL
from nnspec.operators.registry import Span


class Activation(IntEnum):
    NONE = 0
    RELU = 1
    RELU1 = 2
    RELU6 = 3
    TANH = 4
    SIGMOID = 6

    def __call__(self, x: Array) -> Array:
        if self in _BOUNDS:
            return x if self is Activation.NONE else np.clip(x, *_BOUNDS[self])
        return np.asarray(np.tanh(x) if self is Activation.TANH else 1 / (1 + np.exp(-x)))

    def fused(self, x: Array, out: Tensor, arithmetic: Arithmetic) -> Array:
        """The activation at the end of a float operation. LiteRT's also clamps infinities."""
        if not arithmetic.is_litert:
            return self(x)
        (low, high), greatest = self.bounds, float(out.dtype.finfo.max)
        return np.asarray(np.minimum(np.maximum(x, max(low, -greatest)), min(high, greatest)))

    @property
    def bounds(self) -> tuple[float, float]:
        """The real range that a fused activation clamps to."""
        return _BOUNDS[self]

    def stored_bounds(self, tensor: Tensor) -> tuple[int, int]:
        """The stored values that it clamps to: those that QUANTIZE gives for its bounds."""
        (least, greatest), scale = tensor.dtype.range, np.float32(tensor.scale)

        def stored(bound: float) -> int:
            steps = float(np.float32(bound) / scale) if 0 < abs(bound) < math.inf else bound
            whole = math.trunc(steps + math.copysign(0.5, steps)) if math.isfinite(steps) else steps
            return int(max(least, min(greatest, whole + tensor.zero_point)))

        return stored(self.bounds[0]), stored(self.bounds[1])


_BOUNDS = {
    Activation.NONE: (-math.inf, math.inf),
    Activation.RELU: (0.0, math.inf),
    Activation.RELU1: (-1.0, 1.0),
    Activation.RELU6: (0.0, 6.0),
}

Fused: TypeAlias = Annotated[Activation, choice(_BOUNDS)]
AnyActivation: TypeAlias = Annotated[Activation, choice(Activation)]

OVERFLOW = Quirk(
    "clamps an infinite result to the greatest finite float",
    lambda result: result.dtype is NnapiType.TENSOR_FLOAT32 and np.isinf(result.data).any(),
)
"""Every operator with a fused activation has this difference from LiteRT."""


def wide(value: Value) -> Array:
    """Floats as float64, and integers as int64."""
    return value.data.astype(np.float64 if value.dtype.is_float else np.int64)


def centred(value: Value) -> Array:
    return value.data.astype(np.int64) - value.zero_point


def scales(tensor: Tensor) -> Array:
    """The float32 scale, or one for each channel."""
    if by_channel := tensor.quantization.channel_scales:
        return np.fromiter(by_channel, np.float32, len(by_channel))
    return np.array(tensor.quantization.scale, np.float32)


def dequantize(value: Value) -> Array:
    """The real numbers of a quantized or float tensor, in float32."""
    if value.dtype.is_float:
        return value.data.astype(np.float32)
    scale, zero_point = by_element(value.tensor, value.rank)
    return np.asarray((value.data.astype(np.int64) - zero_point).astype(np.float32) * scale)


def by_element(tensor: Tensor, rank: int) -> tuple[Array, Array | int]:
    """The scale and the zero point, in shapes that broadcast over the tensor's values."""
    scale, quantization = scales(tensor), tensor.quantization
    if not scale.ndim:
        return scale, tensor.zero_point
    shape = (-1, *[1] * (rank - 1 - (quantization.channel_axis or 0)))
    return scale.reshape(shape), np.reshape(quantization.channel_zero_points or 0, shape)


def saturate(values: Array, out: Tensor) -> Array:
    """Clamp to the output's type. NaN becomes its greatest value, as in NNAPI."""
    low, high = out.dtype.range
    return np.asarray(np.maximum(np.fmin(values, high), low), out.dtype.storage)


def quantize(real: Array, out: Tensor) -> Array:
    """QUANTIZE's formula, which rounds before it adds the zero point."""
    scale, zero_point = by_element(out, real.ndim)
    return saturate(round_away(real.astype(np.float32) / scale) + zero_point, out)


def encode(real: Array, out: Tensor) -> Array:
    """How the detection operators store float32 results: they round after they add the zero point."""
    if out.dtype.is_float:
        return real
    return saturate(round_away(real.astype(np.float32) / np.float32(out.scale) + np.float32(out.zero_point)), out)


def every_value(tensor: Tensor) -> Value:
    """The values that a tensor of 8 or 16 bits can have, in order: a function of them is its lookup table."""
    low, high = tensor.dtype.range
    return Value(tensor, np.arange(low, high + 1).astype(tensor.dtype.storage))


def look_up(table: Array, x: Value) -> Array:
    return table.take(x.data.astype(np.intp) - x.dtype.range[0])


def tabulated(sums: Callable[..., Array], operands: Sequence[Value], finishing: Requantizer, terms: Terms) -> Rescaling:
    """The rescaling of elementwise `sums`. 8-bit operands go through a table if that has fewer entries than they."""
    data = [value.data for value in operands]
    if any(value.dtype.bits > 8 for value in operands) or max(each.size for each in data) <= 256 ** len(data):
        return Rescaling(lambda finish: finish(sums(*data)), finishing, terms=terms)

    def compute(finish: Finish) -> Array:
        every_byte = np.arange(256, dtype=np.uint8)
        table = finish(sums(*np.ix_(*(every_byte.view(values.dtype) for values in data))))
        first, *second = (values.view(np.uint8) for values in data)
        return table.take((first.astype(np.uint16) << 8) | second[0] if second else first)

    return Rescaling(compute, finishing, terms=terms)


def positive(x: Tensor) -> Span:
    """Values whose real numbers are above 0."""
    return Span(0.25, 2) if x.dtype.is_float else Span(x.zero_point + 1, x.dtype.range[1] if x.scale else 100)


def scale_ratio(a: Tensor, b: Tensor, out: Tensor, arithmetic: Arithmetic = NNAPI) -> ScaleRatio:
    """The scale from a product of two tensors' values to the output."""
    return ScaleRatio(a.scale, scales(b), out.scale, Precision.FLOAT64 if arithmetic.is_litert else Precision.MIXED)


def requantizer(
    ratio: ScaleRatio, out: Tensor, activation: Activation = Activation.NONE, bias: Array | int = 0
) -> Requantizer:
    bounds = activation.stored_bounds(out)
    return Requantizer(ratio.multiplier, bias, out.zero_point, bounds, out.dtype.storage, ratio=ratio)


def multiplier_of(first: float, second: float, divisor: float, arithmetic: Arithmetic = LITERT) -> Multiplier:
    """For `first * second / divisor`, which NNAPI forms in float32 and LiteRT in float64."""
    return ScaleRatio(
        first, second, divisor, Precision.FLOAT64 if arithmetic.is_litert else Precision.FLOAT32
    ).multiplier


def with_wide_sums(finishing: Requantizer) -> Requantizer:
    """LiteRT finishes 64-bit sums with a multiplier of 16 bits, which rounds once."""
    return replace(finishing, multiplier=finishing.multiplier.in_16_bits, rounding=Rounding.SINGLE, accumulator_bits=48)


def has_litert_floats(x: Value, arithmetic: Arithmetic) -> bool:
    """Whether floats are computed step by step in float32, where NNAPI's are computed in float64 and rounded once."""
    return arithmetic.is_litert and x.dtype is NnapiType.TENSOR_FLOAT32


def check_bias(x: Tensor, weights: Tensor, bias: Tensor) -> None:
    product = 0.0 if weights.dtype in PER_CHANNEL else float(np.float32(x.scale * weights.scale))
    if bias.zero_point or not abs(product - bias.scale) <= 1e-6 * min(product, bias.scale):
        why = "beside per-channel weights" if weights.dtype in PER_CHANNEL else "input scale * weights scale"
        found = f'bias "{bias.name}" has scale {bias.scale:.9g} and zero point {bias.zero_point}'
        raise InvalidError(f"{found}, expected {product:.9g} ({why}) and 0")
