"""A device's tolerance in steps, and what it means for floats that come straight from quantized values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nnspec.model.dtypes import Array
from nnspec.model.graph import Graph, Operation, Tensor, Value
from nnspec.model.testcase import TestCase
from nnspec.runtime.interpreter import execute

_STEPS_OF_A_SUM = 3
"""Two roundings of an input to steps differ with a deviation of 0.41 steps, so this is over seven deviations of a sum
whose weights have a norm of 1."""


class Steps(NamedTuple):
    """How far a device's integers may be off."""

    most: int = 0
    only_quantized: bool = False
    """Indices and other integers without a scale must still be equal."""

    def allowed_for(self, tensor: Tensor) -> int:
        return self.most if tensor.dtype.is_integer and (_is_quantized(tensor) or not self.only_quantized) else 0


def float_errors(test: TestCase) -> dict[Tensor, Array]:
    """What one step allows each float that an operation computes from quantized operands.

    A hybrid layer quantizes its float input as it runs, and each backend chooses the steps in its own way. A
    dequantization may scale the value and the zero point apart, and so round at the size of the type's whole range.
    """
    found: dict[Tensor, Array] = {}

    def observe(graph: Graph, operation: Operation, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        if not _is_mixed(operation):
            return
        x, result = inputs[0], outputs[0]
        if _is_quantized(x.tensor):
            span = x.dtype.range[1] - x.dtype.range[0]
            found[result.tensor] = np.asarray(2 * float(result.dtype.finfo.eps) * span * _scales(x.tensor).max())
        elif x.dtype.is_float:
            weights = next(each for each in inputs if _is_quantized(each.tensor))
            step = np.abs(x.data[np.isfinite(x.data)]).max(initial=0) / 127
            found[result.tensor] = step * _gains(weights, result)

    if any(_is_mixed(operation) for operation in test.graph.all_operations()):
        execute(test, observer=observe)
    return found


def _gains(weights: Value, result: Value) -> Array:
    """By how much errors of a step in the input can add up in each of the result's channels."""
    axis = weights.tensor.quantization.channel_axis
    if axis is None:
        fitting = [at for at, size in enumerate(weights.shape) if result.shape[-1:] == (size,)]
        axis = fitting[0] if fitting else 0
    stored = np.moveaxis(np.atleast_1d(weights.data).astype(np.float64), axis, -1) - weights.zero_point
    real = np.abs(stored * _scales(weights.tensor)).reshape(-1, stored.shape[-1])
    gains = np.minimum(real.sum(axis=0), _STEPS_OF_A_SUM * np.linalg.norm(real, axis=0))
    return np.asarray(gains if result.shape[-1:] == gains.shape else gains.max(initial=0))


def _is_mixed(operation: Operation) -> bool:
    gives_floats = any(tensor.dtype.is_float for tensor in operation.outputs[:1])
    return gives_floats and not operation.subgraphs and any(map(_is_quantized, operation.inputs))


def _is_quantized(tensor: Tensor) -> bool:
    return tensor.dtype.is_integer and bool(tensor.quantization.scale or tensor.quantization.channel_scales)


def _scales(tensor: Tensor) -> Array:
    return np.asarray(tensor.quantization.channel_scales or tensor.quantization.scale)
