"""Elementwise functions of one tensor."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi.quantization import Activation, multiplier_of
from nnspec.operators.nnapi.types import ACTIVATIONS, QUANT8
from nnspec.translate.nnapi_to_tosa.composites import activate, saturated, table
from nnspec.translate.nnapi_to_tosa.expressions import Node
from nnspec.translate.nnapi_to_tosa.scope import Scope, lowers

_NAMESAKES = ("ABS", "COS", "EXP", "FLOOR", "LOG", "LOGICAL_NOT", "RSQRT", "SIN", "TANH")
_OTHERS: dict[str, Callable[[Node], Node]] = {
    "NEG": operator.neg,
    "SQRT": Node.sqrt,
    "LOGISTIC": lambda x: x.apply("SIGMOID"),
    "HARD_SWISH": lambda x: x * ((x + 3).clamp(0, 6) / 6),
}


@lowers(*_NAMESAKES, *_OTHERS, "RELU_0_TO_1")
def function(scope: Scope, name: str, x: Value, out: Tensor) -> Node:
    if x.dtype in ACTIVATIONS:
        return table(scope[x], scope.results_for_every(x), out)
    return _OTHERS[name](scope[x]) if name in _OTHERS else scope[x].apply(name)


@lowers("RELU", "RELU1", "RELU6")
def relu(scope: Scope, name: str, x: Value, out: Tensor) -> Node:
    if x.tensor.quantization != out.quantization and x.dtype in ACTIVATIONS and scope.arithmetic.is_litert:
        return table(scope[x], scope.results_for_every(x), out)
    return activate(scope[x], Activation[name], out)


@lowers("LEAKY_RELU")
def leaky_relu(scope: Scope, x: Value, alpha: float, out: Tensor) -> Node:
    if x.dtype.is_float:
        return scope[x].where(scope[x] > 0, scope[x] * alpha)
    if x.dtype in QUANT8 or alpha < 0:
        return table(scope[x], scope.results_for_every(x), out)
    values = scope.centred(x)
    above, below = (
        saturated(scope, values, multiplier_of(x.scale, slope, out.scale), scope[x].dtype, out.zero_point, 1 << 16)
        for slope in (1, alpha)
    )
    return above.where(values >= 0, below)


@lowers("ELU")
def elu(scope: Scope, x: Value, alpha: float, out: Tensor) -> Node:
    if x.dtype in ACTIVATIONS:
        return table(scope[x], scope.results_for_every(x), out)
    values = scope.real(x)
    return values.maximum(0) + ((values.apply("EXP") - 1) * alpha).minimum(0)


@lowers("GELU")
def gelu(scope: Scope, x: Value, approximate: bool, out: Tensor) -> Node:
    if x.dtype in ACTIVATIONS:
        return table(scope[x], scope.results_for_every(x), out)
    values = scope.real(x)
    if approximate:
        ramp = ((values + values * values * values * 0.044715) * math.sqrt(2 / math.pi)).apply("TANH")
    else:
        ramp = (values * math.sqrt(0.5)).apply("ERF")
    return values * 0.5 * (ramp + 1)
