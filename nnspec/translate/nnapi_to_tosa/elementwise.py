"""Elementwise functions of one tensor."""

from __future__ import annotations

import operator
from collections.abc import Callable

from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi import elementwise
from nnspec.operators.nnapi.quantization import Activation
from nnspec.operators.nnapi.types import QUANT8
from nnspec.translate.nnapi_to_tosa.composites import activate, table
from nnspec.translate.nnapi_to_tosa.nodes import Node
from nnspec.translate.nnapi_to_tosa.scope import Scope, lowers

_NAMESAKES = ("ABS", "EXP", "FLOOR", "LOG", "LOGICAL_NOT", "RSQRT", "SIN", "TANH")
_OTHERS: dict[str, Callable[[Node], Node]] = {
    "NEG": operator.neg,
    "SQRT": Node.sqrt,
    "LOGISTIC": lambda x: x.apply("SIGMOID"),
    "HARD_SWISH": lambda x: x * ((x + 3).clamp(0, 6) / 6),
}


@lowers(*_NAMESAKES, *_OTHERS)
def function(scope: Scope, name: str, x: Value, out: Tensor) -> Node:
    if x.dtype in QUANT8:
        return table(scope[x], elementwise.table(name, x.tensor, out), out)
    return _OTHERS[name](scope[x]) if name in _OTHERS else scope[x].apply(name)


@lowers("RELU", "RELU1", "RELU6")
def relu(scope: Scope, name: str, x: Value, out: Tensor) -> Node:
    return activate(scope[x], Activation[name], out)


@lowers("ELU")
def elu(scope: Scope, x: Value, alpha: float) -> Node:
    values = scope.real(x)
    return values.maximum(0) + ((values.apply("EXP") - 1) * alpha).minimum(0)
