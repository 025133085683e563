"""LiteRT's formulas for functions of one quantized tensor. Each takes every value that the tensor can have."""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from nnspec.kernels import interpolation
from nnspec.kernels.fixed_functions import inverse_sqrt
from nnspec.kernels.fixed_point import Multiplier, rescale
from nnspec.kernels.floats import round_away
from nnspec.model.dtypes import Array
from nnspec.model.errors import UnsupportedError
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi.quantization import centred, dequantize, multiplier_of, quantize, saturate, wide
from nnspec.operators.nnapi.types import SYMM16

QuantizedFunction: TypeAlias = Callable[[Value, Tensor], Array]
_RSQRT_BITS = 20


def clamp(low: float, high: float) -> QuantizedFunction:
    def table(x: Value, out: Tensor) -> Array:
        return np.clip(_rescaled(centred(x), x, out), *quantize(np.array([low, high]), out))

    return table


def absolute(x: Value, out: Tensor) -> Array:
    return saturate(_rescaled(np.abs(centred(x)), x, out), out)


def exp(x: Value, out: Tensor) -> Array:
    return _sampled(_in_float32(np.exp), x, out)


def log(x: Value, out: Tensor) -> Array:
    least = np.float32(out.dtype.range[0] - out.zero_point) * np.float32(out.scale)
    return _sampled(lambda real: np.where(real > 0, _in_float32(np.log)(real), least), x, out)


def sqrt(x: Value, out: Tensor) -> Array:
    """Cut toward zero. A negative value counts as 0 here, but the operator refuses it."""
    return saturate(np.trunc(np.sqrt(np.maximum(dequantize(x), 0)) / np.float32(out.scale)) + out.zero_point, out)


def rsqrt(x: Value, out: Tensor) -> Array:
    """A negative value counts as 0 here, but the operator refuses it."""
    greatest = out.dtype.range[1]
    if x.dtype in SYMM16:
        limit = np.float32(greatest) * np.float32(out.scale)
        return _sampled(lambda real: np.where(real > 0, 1 / np.sqrt(real), limit), x, out)
    inverse = inverse_sqrt(np.maximum(centred(x), 1))
    fine = rescale(np.ones_like(inverse.value), inverse._replace(shift=inverse.shift - _RSQRT_BITS))
    value, shift = Multiplier.of(1 / (np.sqrt(x.scale) * out.scale))
    scaled = rescale(fine, Multiplier(value, shift + _RSQRT_BITS))
    return saturate(np.where(centred(x) > 0, scaled + out.zero_point, greatest), out)


def logistic(x: Value, out: Tensor) -> Array:
    if x.dtype in SYMM16:
        return interpolation.logistic(wide(x), x.scale)
    return _sampled(lambda real: 1 / (1 + _in_float32(np.exp)(-real)), x, out)


def tanh(x: Value, out: Tensor) -> Array:
    return interpolation.tanh(wide(x), x.scale) if x.dtype in SYMM16 else _sampled(_in_float32(np.tanh), x, out)


def elu(x: Value, out: Tensor) -> Array:
    return _sampled(lambda real: np.where(real < 0, _in_float32(np.expm1)(real), real), x, out)


def gelu(x: Value, out: Tensor, approximate: bool) -> Array:
    return _sampled(lambda real: float_gelu(real, approximate), x, out)


def float_gelu(x: Array, approximate: bool) -> Array:
    """Each step is rounded to the type of `x`."""
    if approximate:
        inner = math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)
        return np.asarray(0.5 * x * (1 + np.tanh(inner, dtype=np.float64).astype(x.dtype)))
    tails = np.fromiter(map(math.erfc, (x * -math.sqrt(0.5)).ravel().tolist()), x.dtype, x.size)
    return np.asarray(0.5 * x * tails.reshape(x.shape))


def _rescaled(values: Array, x: Value, out: Tensor) -> Array:
    return rescale(values, multiplier_of(x.scale, 1, out.scale)) + out.zero_point


def _in_float32(function: np.ufunc) -> Callable[[Array], Array]:
    """Correctly rounded, so that a result does not depend on the processor."""
    return lambda real: np.asarray(function(real, dtype=np.float64), np.float32)


def _sampled(function: Callable[[Array], Array], x: Value, out: Tensor) -> Array:
    """A function of float32 numbers, at each 8-bit value or along lines between 513 of the 16-bit ones."""
    real = dequantize(x)
    if x.dtype not in SYMM16:
        return saturate(round_away(function(real) * (1 / np.float32(out.scale))) + out.zero_point, out)
    least, greatest = np.array(out.dtype.range, np.float32) * np.float32(out.scale)
    knots = interpolation.knots(function, real[0], real[-1], 65536 / (greatest - least), np.float32)
    if np.abs(np.diff(knots)).max() > x.dtype.range[1]:
        raise UnsupportedError("the output's scale is so fine that a slope of LiteRT's table overflows int16")
    return interpolation.between(knots, wide(x))
