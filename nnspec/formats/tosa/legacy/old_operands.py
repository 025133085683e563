"""What 1.0 changed in the operators of 0.x, as tables that upgrading and downgrading both read."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from nnspec.model.dtypes import DType, TosaType
from nnspec.model.errors import require
from nnspec.model.graph import Operation

TypeSource = DType | Callable[[Operation], DType]


class OldOperands(NamedTuple):
    inputs: int
    """How many operands the old operator has. The new ones follow them."""
    operands: Mapping[str, TypeSource]
    """The attributes that became operands, and their types."""
    shapes: int = 0
    """How many of the new operands were operands already in 0.90."""


def _input(operation: Operation) -> DType:
    return operation.inputs[0].dtype


def _second_input(operation: Operation) -> DType:
    return operation.inputs[1].dtype


def _output(operation: Operation) -> DType:
    return operation.outputs[0].dtype


def _multiplier(operation: Operation) -> DType:
    return TosaType.INT32 if operation.attributes["scale32"] else TosaType.INT16


CONVOLUTIONS = ("CONV2D", "CONV3D", "DEPTHWISE_CONV2D", "TRANSPOSE_CONV2D")
OLD_OPERANDS = {
    **dict.fromkeys(CONVOLUTIONS, OldOperands(3, {"input_zp": _input, "weight_zp": _second_input})),
    "AVG_POOL2D": OldOperands(1, {"input_zp": _input, "output_zp": _output}),
    "CLAMP": OldOperands(1, {}),
    "MATMUL": OldOperands(2, {"a_zp": _input, "b_zp": _second_input}),
    "MUL": OldOperands(2, {"shift": TosaType.INT8}),
    "NEGATE": OldOperands(1, {"input1_zp": _input, "output_zp": _output}),
    "PAD": OldOperands(1, {"padding": TosaType.SHAPE, "pad_const": _input}, shapes=1),
    "RESCALE": OldOperands(
        1, {"multiplier": _multiplier, "shift": TosaType.INT8, "input_zp": _input, "output_zp": _output}
    ),
    "RESHAPE": OldOperands(1, {"new_shape": TosaType.SHAPE}, shapes=1),
    "RESIZE": OldOperands(1, dict.fromkeys(("scale", "offset", "border"), TosaType.SHAPE)),
    "SLICE": OldOperands(1, dict.fromkeys(("start", "size"), TosaType.SHAPE), shapes=2),
    "TABLE": OldOperands(1, {"table": _input}),
    "TILE": OldOperands(1, {"multiples": TosaType.SHAPE}, shapes=1),
}
RENAMED = {"accum_dtype": "acc_type"} | {f"{role}_branch": f"{role}_graph" for role in ("then", "else", "cond", "body")}


def check_counts(operation: Operation, *inputs: int) -> None:
    require(len(operation.inputs) in inputs, f"has {len(operation.inputs)} inputs, expected {min(inputs)}")
    require(len(operation.outputs) == 1, f"has {len(operation.outputs)} outputs, expected 1")
