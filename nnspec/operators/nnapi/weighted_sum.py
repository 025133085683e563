"""What convolutions and dense layers share: the bias, the activation, and the way from sums to the output."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from nnspec.kernels.floats import round_away
from nnspec.kernels.requantize import Requantizer
from nnspec.model.arithmetic import Arithmetic, Rounding
from nnspec.model.dtypes import Array
from nnspec.model.errors import InvalidError, require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.accumulation import Accumulation, DotProduct, Finish, Rescaling
from nnspec.operators.nnapi.quantization import Activation, check_bias, requantizer, scale_ratio, scales, with_wide_sums
from nnspec.operators.nnapi.shapes import require_shape
from nnspec.operators.nnapi.types import INT64, PER_CHANNEL, SYMM16


def require_channel_axis(role: str, weights: Value, axis: int) -> None:
    if weights.dtype in PER_CHANNEL and (found := weights.tensor.quantization.channel_axis) != axis:
        raise InvalidError(f'{role} "{weights.name}" has channel dimension {found}, expected {axis}')


class WeightedSum(NamedTuple):
    """What a convolution or a dense layer does with its sums of products."""

    x: Value
    weights: Value
    bias: Value
    activation: Activation
    out: Tensor
    arithmetic: Arithmetic
    is_dense: bool = False
    litert: bool = False
    """Whether it follows LiteRT's rules, under which the bias may be left out and its scale is not read."""

    @property
    def is_hybrid(self) -> bool:
        return self.x.dtype.is_float and not self.weights.dtype.is_float

    @property
    def offsets(self) -> Array:
        return np.zeros((), self.bias.data.dtype) if self.bias.tensor.omitted else self.bias.data.ravel()

    def check_channels(self, role: str, axis: int) -> None:
        """`axis` is the weights' axis of output channels."""
        if not self.bias.tensor.omitted:
            require_shape("bias", Value(self.bias.tensor, self.offsets), self.weights.shape[axis])
        require_channel_axis(role, self.weights, axis)

    def requantizer(self, bias: Array | int = 0) -> Requantizer:
        """The way from the sums to the output."""
        ratio = scale_ratio(self.x.tensor, self.weights.tensor, self.out, self.arithmetic)
        finishing = requantizer(ratio, self.out, self.activation, bias)
        if self.weights.dtype in SYMM16:
            return with_wide_sums(finishing)
        if self.is_dense and self.arithmetic.is_litert:
            return replace(finishing, rounding=Rounding.AWAY, accumulator_bits=min(self.bias.dtype.bits, 48))
        return with_wide_sums(finishing) if self.bias.dtype in INT64 else finishing

    def finished(self, compute: Callable[[Array, Finish], Array], nchw: bool = False) -> Array | Accumulation:
        """Add the bias to the sums and apply the activation. `compute` gets the input's data."""
        x, weights, offsets = self.x, self.weights, self.offsets
        if x.dtype.is_float:
            return compute(x.data, self._activated)
        if not (self.arithmetic.is_litert or self.litert):
            check_bias(x.tensor, weights.tensor, self.bias.tensor)
        finishing = self.requantizer(offsets)
        terms = DotProduct(x.zero_point, weights.zero_point, not self.bias.tensor.omitted)
        return Rescaling(partial(compute, x.data), finishing, terms=terms, channel_axis=1 if nchw else -1)

    def hybrid(self, sums_of: Callable[[Array], Array], symmetric: bool, weights_first: bool = False) -> Array:
        """Beside float inputs, 8-bit weights make LiteRT quantize each batch as it comes, and scale the sums back."""
        steps, step = dynamically_quantized(self.x.data, symmetric)
        sums, factors = sums_of(steps).astype(np.float32), scales(self.weights.tensor)
        return self._activated(sums * factors * step if weights_first else sums * (step * factors))

    def _activated(self, sums: Array) -> Array:
        return self.out.dtype.narrow(self.activation.fused(sums + self.offsets, self.out, self.arithmetic))


def dynamically_quantized(x: Array, symmetric: bool) -> tuple[Array, Array]:
    """Each batch in 8-bit steps that span its own values, less its zero point; and the size of those steps."""
    require(np.isfinite(x).all(), "8-bit weights meet an infinity or NaN, where LiteRT's result is undefined")
    axes = tuple(range(1, x.ndim))
    low, high = x.min(axes, keepdims=True, initial=0), x.max(axes, keepdims=True, initial=0)
    if symmetric:
        reach = np.where(low == high, np.float32(127), np.maximum(-low, high))
        step, steps = reach / np.float32(127), np.clip(round_away(x * (np.float32(127) / reach)), -127, 127)
    else:
        step = np.where(low == high, np.float32(1), (high - low) / np.float32(255))
        exact = step.astype(np.float64)
        from_low = 128 - low / exact < 127 + high / exact
        zero = np.clip(round_away(np.where(from_low, -128 - low / exact, 127 - high / exact)), -128, 127)
        steps = np.clip(round_away(zero.astype(np.float32) + x * (1 / step)), -128, 127) - zero
    return steps.astype(np.int16), step
