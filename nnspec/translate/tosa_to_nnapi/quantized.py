"""The quantized operations that `patterns` finds."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from nnspec.model.dtypes import DType, NnapiType, Shape
from nnspec.model.errors import UnsupportedError
from nnspec.model.graph import Operation, Quantization, Tensor
from nnspec.operators.nnapi.padding import Scheme
from nnspec.operators.nnapi.quantization import Activation
from nnspec.translate.tosa_to_nnapi import scales
from nnspec.translate.tosa_to_nnapi.elementwise import clamped
from nnspec.translate.tosa_to_nnapi.layers import CONVOLUTIONS, convolve
from nnspec.translate.tosa_to_nnapi.patterns import Finishing, Term, values
from nnspec.translate.tosa_to_nnapi.scales import Scales, Span
from nnspec.translate.tosa_to_nnapi.scope import INT8, UINT8, Scope, number, offset, translates

_FUSED = (Activation.NONE, Activation.RELU, Activation.RELU6, Activation.RELU1)


@translates(*(f"QUANTIZED_{name}" for name in CONVOLUTIONS))
def convolution(
    scope: Scope,
    x: Tensor,
    weights: Tensor,
    bias: Tensor,
    input_zp: Tensor,
    weight_zp: Tensor,
    *,
    name: str,
    operation: Operation,
    filter_shape: Shape,
    requantization: Finishing,
) -> Tensor:
    targets = requantization.scales if np.ptp(requantization.scales) else requantization.scales[:1]
    first, found = _product_scales(scope, x, targets.tolist(), requantization)
    image = scope.operand(x, None, first, number(input_zp))
    if len(targets) == 1:
        filter = scope.reshaped(scope.operand(weights, image.dtype, found.inputs[0], number(weight_zp)), filter_shape)
        product = float(np.float32(first * found.inputs[0]))
    elif number(weight_zp):
        raise UnsupportedError("NNAPI's weights cannot have both a zero point and a scale for each channel")
    else:
        channels = Quantization(channel_scales=found.inputs, channel_axis=3 if name == "DEPTHWISE_CONV2D" else 0)
        filter, product = _per_channel(scope, weights, filter_shape, channels), 0.0
    operands = image, filter, scope.operand(bias, scale=product)
    return _finished(
        scope,
        lambda activation, quantization: convolve(scope, name, operation, operands, activation, quantization),
        image.dtype,
        found,
        requantization,
    )


def _per_channel(scope: Scope, weights: Tensor, shape: Shape, channels: Quantization) -> Tensor:
    dtype = NnapiType.TENSOR_QUANT8_SYMM_PER_CHANNEL
    if (data := values(weights)) is not None:
        return scope.builder.constant(data.reshape(shape), dtype, channels, weights.name)
    if weights in scope.held or weights not in scope.source.inputs or weights.shape != shape:
        raise UnsupportedError("NNAPI cannot compute weights that have a scale for each channel")
    return scope.declare(weights, dtype, channels)


@translates("QUANTIZED_MATMUL")
def matmul(
    scope: Scope, a: Tensor, b: Tensor, a_zp: Tensor, b_zp: Tensor, *, out: Tensor, requantization: Finishing
) -> Tensor:
    if np.ptp(requantization.scales):
        raise UnsupportedError("NNAPI's BATCH_MATMUL has no scale for each channel")
    first, found = _product_scales(scope, a, requantization.scales[:1].tolist(), requantization)
    left, right = scope.operand(a, INT8, first, number(a_zp)), scope.operand(b, INT8, found.inputs[0], number(b_zp))

    def emit(_: Activation, quantization: Quantization) -> Tensor:
        return scope.emit("BATCH_MATMUL", left, right, False, False, shape=out.shape, quantization=quantization)

    return _finished(scope, emit, INT8, found, requantization, fusable=_FUSED[:1])


@translates("QUANTIZED_ADD", "QUANTIZED_SUB", "QUANTIZED_MUL")
def binary(
    scope: Scope, *_: Tensor, name: str, terms: Sequence[Term], out: Tensor, requantization: Finishing
) -> Tensor:
    (a, b), target = terms, float(requantization.scales[0])
    if name == "MUL":
        first, found = _product_scales(scope, a.tensor, [a.scale * b.scale * target], requantization)
        found = found._replace(inputs=(first, *found.inputs), exact=found.exact and a.scale == b.scale == 1)
    else:
        found = scales.of_sum(a.scale, b.scale, target, _spans(scope, requantization))
    dtype = scope.current_type(a.tensor if a.tensor.data is None else b.tensor)  # a constant takes either type
    left, right = (
        scope.operand(x.tensor, dtype, own, x.zero_point) for x, own in zip(terms, found.inputs, strict=True)
    )

    def emit(activation: Activation, quantization: Quantization) -> Tensor:
        return scope.emit(name, left, right, int(activation), shape=out.shape, quantization=quantization)

    return _finished(scope, emit, dtype, found, requantization)


@translates("QUANTIZED_SOFTMAX")
def softmax(scope: Scope, x: Tensor, *, scale: float, beta: float, axis: int) -> Tensor:
    held, along = scope.operand(x, None, scale), [] if axis == len(x.shape) - 1 else [axis]
    return scope.emit("SOFTMAX", held, beta, *along, quantization=Quantization(1 / 256, held.dtype.range[0]))


@translates("QUANTIZED_QUANTIZE")
def quantize(scope: Scope, x: Tensor, *, zero_point: int) -> Tensor:
    scope.may_be_one_off("QUANTIZE rounds ties away from zero, not to even")
    return scope.emit("QUANTIZE", scope.operand(x), dtype=INT8, quantization=Quantization(1.0, zero_point))


@translates("QUANTIZED_MEAN")
def mean(scope: Scope, x: Tensor, *, axes: Shape, is_unsigned: bool, out: Tensor) -> Tensor:
    return scope.emit("MEAN", scope.operand(x, UINT8 if is_unsigned else INT8), axes, 1, shape=out.shape)


@translates("QUANTIZED_SUM")
def rescaled_sum(
    scope: Scope, x: Tensor, *, zero_point: int, axes: Shape, out: Tensor, requantization: Finishing
) -> Tensor:
    """A depthwise convolution with weights of 1."""
    first, found = _product_scales(scope, x, requantization.scales.tolist(), requantization)
    held, others = scope.operand(x, None, first, zero_point), [axis for axis in range(len(x.shape)) if axis not in axes]
    count, order = x.size // out.size, [*axes, *others]
    if (longer := [axis for axis in order if x.shape[axis] > 1]) != sorted(longer):
        held = scope.emit("TRANSPOSE", held, order, shape=tuple(x.shape[axis] for axis in order))
    ones = scope.builder.constant(np.ones((1, count, 1, out.size)), held.dtype, Quantization(found.inputs[0]))
    bias = scope.builder.constant(
        np.zeros(out.size), NnapiType.TENSOR_INT32, Quantization(float(np.float32(first * found.inputs[0])))
    )

    def emit(activation: Activation, quantization: Quantization) -> Tensor:
        operands = scope.reshaped(held, ones.shape), ones, bias, int(Scheme.VALID), 1, 1, 1, int(activation)
        return scope.emit("DEPTHWISE_CONV_2D", *operands, shape=(1, 1, 1, out.size), quantization=quantization)

    return scope.reshaped(_finished(scope, emit, held.dtype, found, requantization), out.shape)


@translates("QUANTIZED_PRELU")
def prelu(
    scope: Scope, x: Tensor, _: Tensor, *, terms: Sequence[Term], gain: float, out: Tensor, requantization: Finishing
) -> Tensor:
    found = scales.of_prelu(gain, float(requantization.scales[0]), _spans(scope, requantization))
    dtype = scope.current_type(x)
    operands = [
        scope.operand(term.tensor, dtype, own, term.zero_point) for term, own in zip(terms, found.inputs, strict=True)
    ]

    def emit(_: Activation, quantization: Quantization) -> Tensor:
        return scope.emit("PRELU", *operands, shape=out.shape, quantization=quantization)

    return _finished(scope, emit, dtype, found, requantization, fusable=_FUSED[:1])


def _product_scales(scope: Scope, x: Tensor, targets: list[float], requantization: Finishing) -> tuple[float, Scales]:
    """The scale for `x`, which keeps its own if it can, and the others."""
    own = scope.current_scale(x)
    found = scales.of_product(own, targets, _spans(scope, requantization))
    if found.exact or own == 1:
        return own, found
    return 1.0, scales.of_product(1.0, targets, _spans(scope, requantization))


def _spans(scope: Scope, requantization: Finishing) -> list[Span]:
    """The output scales at which the clamp is RELU6 or RELU1, and then any."""
    if scope.is_rehearsal:
        return [(1.0, 1.0)]
    (low, high), zero_point = requantization.bounds, requantization.zero_point
    real, steps = (
        (6, high - zero_point) if low == zero_point else (1, (zero_point - low) if low > -128 else high - zero_point)
    )
    is_capped = steps > 0 and (high < 127 or -128 < low < zero_point)
    return [*([(real / (steps + 0.499), real / (steps - 0.499))] if is_capped else []), scales.ANY_SCALE]


def _finished(
    scope: Scope,
    emit: Callable[[Activation, Quantization], Tensor],
    dtype: DType,
    found: Scales,
    requantization: Finishing,
    fusable: Sequence[Activation] = _FUSED,
) -> Tensor:
    """Emit the operation, with the clamp as its activation or, where it is none, after it."""
    if not found.exact:
        scope.may_be_one_off("no float32 scales give exactly the graph's multipliers")
    if not requantization.rounds_as_nnapi:
        scope.may_be_one_off("a RESCALE does not round twice as NNAPI does")
    quantization = Quantization(found.output, requantization.zero_point + offset(dtype))
    bounds = tuple(bound + offset(dtype) for bound in requantization.bounds)
    for activation in fusable:
        if activation.stored_bounds(Tensor("", dtype, (), quantization)) == bounds:
            return emit(activation, quantization)
    return clamped(scope, emit(Activation.NONE, quantization), *bounds)
