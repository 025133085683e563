"""Elementwise operators whose formula in LiteRT is another."""

from dataclasses import replace

import numpy as np

from nnspec.model.arithmetic import LITERT, NNAPI
from nnspec.model.graph import Operation, Tensor, Value
from nnspec.operators.nnapi.comparison import as_compared
from nnspec.operators.nnapi.quantization import every_value
from nnspec.operators.nnapi.types import BOOL, INT32, QUANT8, UINT8
from nnspec.translate import rewriter
from nnspec.translate.nnapi_to_litert.rewriting import ToLiteRt, decomposes


@decomposes("MAXIMUM", "MINIMUM", "SELECT")
def in_one_scale(r: ToLiteRt, operation: Operation, out: Tensor) -> None:
    """LiteRT takes the values as they are stored, so they are first brought to the output's scale."""

    def requantized(x: Tensor) -> Tensor:
        is_alike = x.dtype not in QUANT8 or (x.scale, x.zero_point) == (out.scale, out.zero_point)
        return x if is_alike else r.step("QUANTIZE", x, quantization=out.quantization)

    r.keep(replace(operation, inputs=tuple(map(requantized, operation.inputs))))


@decomposes("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL")
def comparison(r: ToLiteRt, operation: Operation, out: Tensor) -> None:
    a, b = operation.inputs
    if a.dtype in BOOL and operation.operator not in ("EQUAL", "NOT_EQUAL"):
        a, b = (r.step("CAST", x, dtype=rewriter.INT32) for x in (a, b))
    elif a.dtype in QUANT8 and not _compare_alike(a, b):
        a, b = (r.step("DEQUANTIZE", x, dtype=rewriter.FLOAT32) for x in (a, b))
    r.emit(operation.operator, a, b, to=out)


def _compare_alike(a: Tensor, b: Tensor) -> bool:
    """Whether LiteRT's fixed point puts all the values of two tensors in the order of their real numbers."""
    real, fixed = [
        np.unique([as_compared(every_value(x), x, arithmetic) for x in (a, b)], return_inverse=True)[1]
        for arithmetic in (NNAPI, LITERT)
    ]
    return all(2**-8 <= x.scale < 1 for x in (a, b)) and np.array_equal(real, fixed)


@decomposes("PRELU")
def prelu(r: ToLiteRt, x: Value, alpha: Value, out: Tensor) -> None:
    """LiteRT broadcasts only the slope."""
    r.emit("PRELU", x if x.shape == out.shape else r.step("BROADCAST_TO", x, out.shape), alpha, to=out)


@decomposes("DIV")
def div(r: ToLiteRt, operation: Operation, out: Tensor) -> None:
    if out.dtype in INT32:
        r.emit("FLOOR_DIV", *operation.inputs[:2], to=out)
    else:
        r.keep(operation)


@decomposes("CAST")
def cast(r: ToLiteRt, operation: Operation, out: Tensor) -> None:
    """NNAPI clamps an integer that does not fit, where LiteRT would wrap it around."""
    [x] = operation.inputs
    if x.dtype in INT32 and out.dtype in UINT8:
        x = r.step("MINIMUM", r.step("MAXIMUM", x, r.filled(x, 0)), r.filled(x, 255))
    r.emit("CAST", x, to=out)


@decomposes("ELU")
def elu(r: ToLiteRt, x: Value, alpha: float, out: Tensor) -> None:
    if alpha == 1:
        r.emit("ELU", x, 1.0, to=out)
        return
    below = r.step("MUL", r.step("ELU", x, 1.0), r.filled(x, alpha), 0)
    r.emit("ADD", r.step("RELU", x), r.step("MINIMUM", below, r.filled(x, 0)), 0, to=out)
