"""FFT2D and RFFT2D. Neither direction divides by the size."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from nnspec.kernels import error_bounds
from nnspec.model import work
from nnspec.model.dtypes import Array, DType, Shape
from nnspec.model.errors import require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.registry import Trait
from nnspec.operators.tosa import rules
from nnspec.operators.tosa.declaration import Facts, operator
from nnspec.operators.tosa.profiles import FP, type_table

_TYPES = type_table({"FP32": FP.plus("fft")})

Turns = tuple[Array, Array]
"""The angle of one input cell at each output cell, down and across, as parts of a full turn."""


def _verify_sizes(input_real: Tensor) -> None:
    require(
        all(size.bit_count() == 1 for size in input_real.shape[1:]),
        f'input_real "{input_real.name}" has shape {list(input_real.shape)}, but H and W must be powers of two',
    )


def _error(result: Array, dtype: DType, *signals: Value) -> Array:
    """The error bound of a transform. A fast one mixes all terms, so one bound holds for a whole batch."""
    planes = np.concatenate([_finite(signal) for signal in signals], axis=1)
    peaks = np.abs(planes).max((1, 2), keepdims=True)
    return error_bounds.summed(result, peaks * planes[0].size, planes[0].size.bit_length(), dtype, dtype)


_TRANSFORM: Facts = {
    "verify": _verify_sizes,
    "count_terms": lambda input_real: math.prod(input_real.shape[1:]).bit_length(),
    "extents": lambda input_real: {"kernel": input_real.shape[1:]},
    "traits": Trait.ACCUMULATES,
}


@operator(
    "FFT2D",
    inputs="input_real: T[N,H,W], input_imag: T[N,H,W]",
    outputs="output_real: T[N,H,W], output_imag: T[N,H,W]",
    attributes="inverse local_bound",
    types=_TYPES,
    **_TRANSFORM
    | {"error": lambda input_real, input_imag, result, dtype: _error(result, dtype, input_real, input_imag)},
)
def transform(input_real: Value, input_imag: Value, inverse: bool) -> list[Array]:
    signal = _finite(input_real) + 1j * _finite(input_imag)
    spectrum = np.fft.ifft2(signal, norm="forward") if inverse else np.fft.fft2(signal)
    direction = -1 if inverse else 1
    for batch, value, turns in _non_finite_terms(input_real, spectrum):
        spectrum.real[batch] += value * _cos(turns)
        spectrum.imag[batch] -= value * _sin(turns) * direction
    for batch, value, turns in _non_finite_terms(input_imag, spectrum):
        spectrum.real[batch] += value * _sin(turns) * direction
        spectrum.imag[batch] += value * _cos(turns)
    return [spectrum.real, spectrum.imag]


def _real_shapes(input_real: Tensor) -> list[Shape]:
    *outer, width = input_real.shape
    return [(*outer, width // 2 + 1)] * 2


@operator(
    "RFFT2D",
    inputs="input_real: T[N,H,W]",
    outputs="output_real: T[N,H,OW], output_imag: T[N,H,OW]",
    attributes="local_bound",
    types=_TYPES,
    **_TRANSFORM
    | {"shape": _real_shapes, "error": lambda input_real, result, dtype: _error(result, dtype, input_real)},
)
def transform_real(input_real: Value) -> list[Array]:
    spectrum = np.fft.rfft2(_finite(input_real))
    for batch, value, turns in _non_finite_terms(input_real, spectrum):
        is_real = (turns[0] % 0.5 == 0) & (turns[1] % 0.5 == 0)
        spectrum.real[batch] += value * _cos(turns)
        spectrum.imag[batch] -= np.where(is_real, 0, value * _sin(turns))
    return [spectrum.real, spectrum.imag]


def _finite(signal: Value) -> Array:
    return error_bounds.finite(rules.real(signal))


def _non_finite_terms(signal: Value, spectrum: Array) -> Iterator[tuple[int, float, Turns]]:
    """The fast transform would spread infinities and NaNs in its own way, so they are added as the definition says."""
    _, height, width = signal.shape
    rows, columns = np.ogrid[:height, : spectrum.shape[-1]]
    for batch, y, x in np.argwhere(~np.isfinite(signal.data)):
        work.spend(30 * work.NUMPY_CALL + 32 * work.ELEMENT * spectrum[batch].size)
        yield batch, signal.data[batch, y, x], (y * rows % height / height, x * columns % width / width)


def _cos(turns: Turns) -> Array:
    return np.asarray(np.cos(2 * np.pi * sum(turns)))


def _sin(turns: Turns) -> Array:
    return np.asarray(np.sin(2 * np.pi * sum(turns)))
