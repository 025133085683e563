"""FFT2D and RFFT2D. Neither direction divides by the size."""

from __future__ import annotations

import numpy as np

from nnspec.model.dtypes import Array
from nnspec.model.errors import require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.tosa import rules
from nnspec.operators.tosa.declaration import operator
from nnspec.operators.tosa.profiles import FP, type_table

_TYPES = type_table({"FP32": FP.plus("fft")})


def _verify_sizes(input_real: Tensor) -> None:
    require(
        all(size.bit_count() == 1 for size in input_real.shape[1:]),
        f'input_real "{input_real.name}" has shape {list(input_real.shape)}, but H and W must be powers of two',
    )


@operator(
    "FFT2D",
    inputs="input_real: T[N,H,W], input_imag: T[N,H,W]",
    outputs="output_real: T[N,H,W], output_imag: T[N,H,W]",
    attributes="inverse local_bound",
    types=_TYPES,
    verify=_verify_sizes,
)
def transform(input_real: Value, input_imag: Value, inverse: bool) -> list[Array]:
    signal = input_real.data.astype(np.complex128)
    signal.imag = input_imag.data
    spectrum = np.fft.ifft2(signal, norm="forward") if inverse else np.fft.fft2(signal)
    return [spectrum.real, spectrum.imag]


def _verify_real(input_real: Tensor, output_real: Tensor) -> None:
    _verify_sizes(input_real)
    *outer, width = input_real.shape
    rules.check_output(output_real, (*outer, width // 2 + 1))


@operator(
    "RFFT2D",
    inputs="input_real: T[N,H,W]",
    outputs="output_real: T[N,H,OW], output_imag: T[N,H,OW]",
    attributes="local_bound",
    types=_TYPES,
    verify=_verify_real,
)
def transform_real(input_real: Value) -> list[Array]:
    spectrum = np.fft.rfft2(rules.real(input_real))
    return [spectrum.real, spectrum.imag]
