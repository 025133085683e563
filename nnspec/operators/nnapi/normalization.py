"""Softmax and the normalizations."""

from typing import Annotated

import numpy as np

from nnspec.kernels import interpolation
from nnspec.kernels.fixed_functions import Q15, Q31, bit_length, inverse_sqrt
from nnspec.kernels.fixed_point import Multiplier, rescale, shift_right
from nnspec.kernels.pooling import window_sums
from nnspec.kernels.window import Window
from nnspec.model.arithmetic import Arithmetic
from nnspec.model.dtypes import Array, NnapiType
from nnspec.model.errors import UnsupportedError, require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi import float16, types
from nnspec.operators.nnapi.declaration import Facts, operator
from nnspec.operators.nnapi.elementwise import to_fixed_point
from nnspec.operators.nnapi.examples import along_an_axis, any_image
from nnspec.operators.nnapi.operands import (
    Data,
    Data4,
    Flag,
    FullImage,
    Integer,
    MaybeEmpty4,
    PositiveReal,
    Real,
    Slot,
    integer,
    signed_unit_interval,
    unit_interval,
)
from nnspec.operators.nnapi.quantization import centred, saturate, wide
from nnspec.operators.nnapi.shapes import like_input, normalized_axis
from nnspec.operators.nnapi.types import FLOAT, INT8, QUANT8, SYMM16, UINT8
from nnspec.operators.registry import Trait

SOFTMAX_SUM_BITS = 12
"""The integer bits of the sum of exponentials."""
L2_EPSILON = 1e-6
"""The least norm that L2_NORMALIZATION divides by."""


_ALONG_AN_AXIS = Facts(shape=like_input, example=along_an_axis)


@operator(
    "SOFTMAX",
    FLOAT | QUANT8,
    Slot(quantization=unit_interval, litert=types.when_quantized(SYMM16)),
    **_ALONG_AN_AXIS
    | Facts(since="V1_0", litert=SYMM16, later={"V1_2": lambda x, axis: axis or len(x.shape) not in (2, 4)}),
)
def softmax(x: MaybeEmpty4, beta: PositiveReal, axis: Integer = -1, *, out: Tensor, litert: bool) -> Array:
    axis = normalized_axis(axis, x.rank)
    if not x.size:
        return x.data
    below_maximum = x.data.max(axis, keepdims=True) - wide(x)
    if x.dtype.is_float:
        powers = np.exp(-beta * below_maximum)
        return np.asarray(powers / powers.sum(axis, keepdims=True))
    powers = softmax_table(x.tensor, beta)[below_maximum]
    if x.dtype in SYMM16:
        return _shares_in_16_bits(powers, axis)
    sums = shift_right(powers, SOFTMAX_SUM_BITS).sum(axis, keepdims=True)
    # A sum is 2**(length - 1) * (1 + fraction), with 19 bits after the point; the output has its own bits.
    length = bit_length(sums)
    require(
        not litert or length.max() + 11 - out.dtype.bits < 32,
        "its exponentials add up to 512 or more, at which LiteRT aborts",
    )
    fraction = np.ldexp(sums, 32 - length).astype(np.int64) - (1 << 31)
    shares = Q31.multiply(Q31.one_over_one_plus(fraction), powers)
    return saturate(shift_right(shares, length + 11 - out.dtype.bits) + out.dtype.range[0], out)


def _shares_in_16_bits(powers: Array, axis: int) -> Array:
    sums = powers.sum(axis, keepdims=True)
    length = bit_length(sums)
    fraction = Q15.saturate((((sums << (31 - length)) + (1 << 13)) >> 14) - (3 << 15))
    inverse = interpolation.between(interpolation.softmax_tables()[1], fraction)
    return np.clip(shift_right(powers * inverse, length - 1), 0, Q15.one)


def softmax_table(x: Tensor, beta: float) -> Array:
    """exp(-beta * scale * d) for each distance d below the maximum: with 31 fractional bits, or 15 for int16."""
    if x.dtype in SYMM16:
        multiplier = Multiplier.of(x.scale * beta / (10 / 65535))
        places = Q15.saturate(rescale(-np.arange(1 << 16), multiplier) + Q15.one)
        return interpolation.between(interpolation.softmax_tables()[0], places)
    return exponentials(beta * x.scale, f'beta times the scale of input "{x.name}"')


def exponentials(scale: float, what: str = "the scale") -> Array:
    distances = np.arange(256)
    fixed, radius = to_fixed_point(-distances, scale, 5, what)
    return np.where(distances <= radius, Q31.exp(fixed, 5), 0)


@operator("LOG_SOFTMAX", FLOAT, **_ALONG_AN_AXIS | Facts(in_float16=float16.log_softmax))
def log_softmax(x: Data, beta: PositiveReal, axis: Integer) -> Array:
    axis = normalized_axis(axis, x.rank)
    logits = beta * (wide(x) - x.data.max(axis, keepdims=True))
    return np.asarray(logits - np.log(np.exp(logits).sum(axis, keepdims=True)))


@operator(
    "L2_NORMALIZATION",
    FLOAT | QUANT8,
    Slot(quantization=signed_unit_interval),
    **_ALONG_AN_AXIS
    | Facts(
        traits=Trait.NEEDS_MODERATE_FLOATS,
        since="V1_0",
        later={"V1_2": lambda x, axis: axis or len(x.shape) != 4 or x.dtype in UINT8},
    ),
)
def l2_normalization(x: Data4, axis: Integer = -1, *, out: Tensor) -> Array:
    axis = normalized_axis(axis, x.rank)
    values = wide(x) if x.dtype.is_float else centred(x)
    squares = (values * values).sum(axis, keepdims=True)
    if x.dtype.is_float:
        return np.asarray(values / np.maximum(np.sqrt(squares), L2_EPSILON))
    inverse = inverse_sqrt(NnapiType.TENSOR_INT32.narrow(squares).astype(np.int64))
    if l2_scales_multiplier(x, axis):
        return saturate(rescale(values, inverse._replace(shift=inverse.shift - 7)) + out.zero_point, out)
    return saturate(rescale(values << 7, inverse) + out.zero_point, out)


def l2_scales_multiplier(x: Value, axis: int) -> bool:
    """Whether NNAPI's kernel puts the output's 7 bits into the shift, which rounds otherwise than into the values."""
    return x.dtype in INT8 and axis % x.rank == x.rank - 1


@operator(
    "LOCAL_RESPONSE_NORMALIZATION",
    FLOAT,
    **_ALONG_AN_AXIS
    | Facts(
        traits=Trait.NEEDS_MODERATE_FLOATS, since="V1_0", later={"V1_2": lambda x, axis: axis or len(x.shape) != 4}
    ),
)
def local_response_normalization(
    x: Data4,
    radius: Annotated[int, integer(least=0)],
    bias: Real,
    alpha: Real,
    beta: Real,
    axis: Integer = -1,
    *,
    arithmetic: Arithmetic,
) -> Array:
    axis = normalized_axis(axis, x.rank)
    values = np.moveaxis(wide(x), axis, 0)
    before, after = neighbours(radius, len(values), arithmetic)
    window = Window((before + after + 1,), (1,), (1,), ((before, after),))
    squares = window_sums((values * values).reshape(1, len(values), -1), window).reshape(values.shape)
    return np.moveaxis(values * (bias + alpha * squares) ** -beta, 0, axis)


def neighbours(radius: int, length: int, arithmetic: Arithmetic) -> tuple[int, int]:
    """How many values count before each one, and after it. LiteRT's reference kernel leaves the last one out."""
    if arithmetic.is_litert and not radius:
        raise UnsupportedError("with a radius of 0, LiteRT's reference kernel normalizes by nothing")
    return min(radius, length - 1), min(radius - arithmetic.is_litert, length - 1)


@operator(
    "INSTANCE_NORMALIZATION", FLOAT, shape=like_input, example=any_image, in_float16=float16.instance_normalization
)
def instance_normalization(x: FullImage, gamma: Real, beta: Real, epsilon: Real, nchw: Flag) -> Array:
    values, axes = wide(x), (2, 3) if nchw else (1, 2)
    deviation = np.sqrt(values.var(axes, keepdims=True) + epsilon)
    return np.asarray((values - values.mean(axes, keepdims=True)) * gamma / deviation + beta)
