"""Changes of type."""

from __future__ import annotations

import numpy as np

from nnspec.model.dtypes import TosaType
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi import quantization
from nnspec.operators.nnapi.conversion import rescaler
from nnspec.operators.nnapi.quantization import every_value, scales
from nnspec.operators.nnapi.shapes import resized
from nnspec.operators.nnapi.types import BOOL, PER_CHANNEL, UINT8
from nnspec.translate.nnapi_to_tosa import integers
from nnspec.translate.nnapi_to_tosa.composites import requantize, store, take
from nnspec.translate.nnapi_to_tosa.expressions import Node
from nnspec.translate.nnapi_to_tosa.scope import Scope, lowers


@lowers("CAST")
def cast(scope: Scope, x: Value, out: Tensor) -> Node:
    values = scope[x]
    if x.dtype is out.dtype:
        return values
    if x.dtype in UINT8:
        values = integers.widened(values, less=-128)
    if out.dtype in BOOL:
        return ~(values if x.dtype.is_float else integers.widened(values)).equals(0)
    if x.dtype in BOOL:
        values = integers.widened(values)
    if x.dtype.is_float and not out.dtype.is_float:  # TOSA's CAST rounds to nearest, and NNAPI's toward zero
        values = values.apply("FLOOR").where(values >= 0, values.apply("CEIL"))
    if out.dtype not in UINT8:
        return values
    return (
        integers.widened(values) if scope.arithmetic.is_litert and not x.dtype.is_float else values.clamp(0, 255)
    ) - 128


@lowers("QUANTIZE")
def quantize(scope: Scope, x: Value, out: Tensor) -> Node:
    if not x.dtype.is_float:
        largest = 1 << x.dtype.bits
        return requantize(scope, scope.centred(x), rescaler(x.tensor, out), out, largest)
    steps = store(scope.real(x), out)
    return _corrected(steps, scope.real(x), out) if scope.arithmetic.is_litert else steps


def _corrected(steps: Node, real: Node, out: Tensor) -> Node:
    """TOSA multiplies by a reciprocal, which can miss by a step. The least float of each step puts that right."""
    levels, low = every_value(out).data, integers.tosa_type(out.dtype).range[0]
    starts = ((levels - (out.zero_point + 0.5)) * out.scale).astype(np.float32)
    for _ in range(3):
        below, above = (np.nextafter(starts, np.float32(way)) for way in (-np.inf, np.inf))
        starts = np.select(
            [quantization.quantize(below, out) >= levels, quantization.quantize(starts, out) < levels],
            [below, above],
            starts,
        )
    guess = steps.cast(integers.tosa_type(out.dtype))
    at, edges = integers.widened(guess, less=low), real.constant([-np.inf, *starts[1:], np.nan])
    is_lower, is_higher = real < take(edges, 0, at), real >= take(edges, 0, at + 1)
    return integers.widened(guess) + integers.widened(is_higher) - integers.widened(is_lower)


@lowers("DEQUANTIZE")
def dequantize(scope: Scope, x: Value) -> Node:
    if x.dtype not in PER_CHANNEL:
        return scope.real(x)
    along_channels = resized((1,) * x.rank, x.tensor.quantization.channel_axis or 0, -1)
    return scope[x].cast(TosaType.FP32) * scales(x.tensor).reshape(along_channels)
