"""Convolutions, matrix products, pooling and resizing: their geometry, and their float forms."""

from __future__ import annotations

from typing import Any

import numpy as np

from nnspec.model.dtypes import Shape, TosaType
from nnspec.model.errors import UnsupportedError
from nnspec.model.graph import Operation, Quantization, Tensor
from nnspec.operators.nnapi.quantization import Activation
from nnspec.operators.nnapi.resize import Sampling
from nnspec.translate.auditing import samples_alike
from nnspec.translate.tosa_to_nnapi.conversion import looked_up
from nnspec.translate.tosa_to_nnapi.patterns import filter_shape
from nnspec.translate.tosa_to_nnapi.scope import INT8, UINT8, Scope, known, number, offset, translates

CONVOLUTIONS = {"CONV2D": "CONV_2D", "DEPTHWISE_CONV2D": "DEPTHWISE_CONV_2D", "TRANSPOSE_CONV2D": "TRANSPOSE_CONV_2D"}
_NHWC = False


def convolve(
    scope: Scope,
    name: str,
    operation: Operation,
    operands: tuple[Tensor, Tensor, Tensor],
    activation: Activation = Activation.NONE,
    quantization: Quantization | None = None,
) -> Tensor:
    """`operands` are NNAPI's input, filter and bias."""
    (x, filter, bias), attributes, shape = operands, operation.attributes, operation.outputs[0].shape
    stride = attributes["stride"][::-1]
    if bias.size != shape[3]:
        repeated = (
            None
            if bias.data is None
            else scope.builder.constant(bias.data.repeat(shape[3]), bias.dtype, bias.quantization)
        )
        bias = repeated or scope.emit("TILE", bias, shape[3:], shape=shape[3:])
    settings: list[Any]
    if name == "TRANSPOSE_CONV2D":
        # NNAPI only crops at the top and the left, so where TOSA adds there, begin with rows or columns of zeros.
        crops, steps = -np.array(attributes["out_pad"]), np.repeat(attributes["stride"], 2)
        added = np.maximum(-(crops // steps), 0) * (1, 0, 1, 0)
        x = _padded(scope, x, added.tolist()) if added.any() else x
        settings = [*_sides((crops + added * steps).tolist()), *stride, int(activation), _NHWC]
    else:
        pad, dilation = attributes["pad"], attributes["dilation"]
        extents = np.repeat((np.array(filter.shape[1:3]) - 1) * dilation + 1, 2)
        if (pad >= extents).any():  # NNAPI pads less than a window
            x, pad = _padded(scope, x, pad), (0, 0, 0, 0)
        if groups := attributes.get("groups"):
            settings = [*_sides(pad), *stride, groups, int(activation), _NHWC]
            return scope.emit("GROUPED_CONV_2D", x, filter, bias, *settings, shape=shape, quantization=quantization)
        multiplier = [shape[3] // x.shape[3]] if name == "DEPTHWISE_CONV2D" else []
        dilated = [_NHWC, *dilation[::-1]] if max(dilation) > 1 else []
        settings = [*_sides(pad), *stride, *multiplier, int(activation), *dilated]
    return scope.emit(CONVOLUTIONS[name], x, filter, bias, *settings, shape=shape, quantization=quantization)


def _sides(pad: Shape) -> Shape:
    top, bottom, left, right = pad
    return left, right, top, bottom


def _padded(scope: Scope, x: Tensor, pad: Shape) -> Tensor:
    amounts = np.array([0, 0, *pad, 0, 0]).reshape(4, 2)
    return scope.emit("PAD", x, amounts, shape=tuple((amounts.sum(1) + x.shape).tolist()))


def _require_float(x: Tensor) -> None:
    if not x.dtype.is_float:
        raise UnsupportedError("NNAPI has integer sums only on their way through a RESCALE to 8 bits")


@translates(*CONVOLUTIONS)
def convolution(
    scope: Scope, x: Tensor, weights: Tensor, bias: Tensor, *_: Tensor, name: str, operation: Operation
) -> Tensor:
    _require_float(x)
    filter = scope.reshaped(scope.operand(weights), filter_shape(name, weights))
    return convolve(scope, name, operation, (scope.operand(x), filter, scope.operand(bias)))


@translates("MATMUL")
def matmul(scope: Scope, a: Tensor, b: Tensor, *_: Tensor, out: Tensor) -> Tensor:
    _require_float(a)
    left, right = (
        scope.operand(x) if x.dtype is out.dtype else scope.emit("CAST", scope.operand(x), dtype=scope.own_type(out))
        for x in (a, b)
    )
    return scope.emit("BATCH_MATMUL", left, right, False, False, shape=out.shape)


def _pool(scope: Scope, operator: str, x: Tensor, operation: Operation) -> Tensor:
    pad, stride, kernel = (operation.attributes[name] for name in ("pad", "stride", "kernel"))
    settings = (*_sides(pad), *stride[::-1], *kernel[::-1], int(Activation.NONE))
    return scope.emit(operator, x, *settings, shape=operation.outputs[0].shape)


@translates("MAX_POOL2D")
def max_pool(scope: Scope, x: Tensor, *, operation: Operation) -> Tensor:
    return _pool(scope, "MAX_POOL_2D", scope.operand(x), operation)


@translates("AVG_POOL2D")
def average_pool(scope: Scope, x: Tensor, input_zp: Tensor, output_zp: Tensor, *, operation: Operation) -> Tensor:
    if x.dtype.is_float:
        return _pool(scope, "AVERAGE_POOL_2D", scope.operand(x), operation)
    # TOSA rounds ties away from its zero point, and NNAPI away from a stored 0.
    dtype = {0: INT8, -128: UINT8}.get(number(input_zp))
    if dtype is None:
        scope.may_be_one_off("AVERAGE_POOL_2D rounds ties around a stored 0, not around the zero point")
    pooled = _pool(scope, "AVERAGE_POOL_2D", scope.operand(x, dtype), operation)
    if change := number(output_zp) - number(input_zp):
        entries = np.clip(np.arange(-128, 128) + change, -128, 127) + offset(pooled.dtype)
        return looked_up(scope, pooled, entries, pooled.dtype)
    return pooled


@translates("RESIZE")
def resize(scope: Scope, x: Tensor, scale: Tensor, offsets: Tensor, _: Tensor, *, mode: str, out: Tensor) -> Tensor:
    """Resize with whichever of NNAPI's three conventions samples the same places."""
    if out.dtype is TosaType.INT32:
        raise UnsupportedError("NNAPI has no resize that gives unscaled integer sums")
    axes = list(zip(x.shape[1:3], out.shape[1:3], known(scale).reshape(2, 2), known(offsets), strict=True))
    for flags in ((False, False), (True, False), (False, True)):
        if all(
            samples_alike(Sampling(size, new, *flags), mode, unit, step, start)
            for size, new, (unit, step), start in axes
        ):
            operator = "RESIZE_BILINEAR" if mode == "BILINEAR" else "RESIZE_NEAREST_NEIGHBOR"
            return scope.emit(operator, scope.operand(x), out.shape[2], out.shape[1], _NHWC, *flags, shape=out.shape)
    raise UnsupportedError("NNAPI's resize cannot sample at these places")
