"""Ways to write an operation that NNAPI lacks with ones that it has. One that does not suit raises."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np

from nnspec.graph.builder import GraphBuilder
from nnspec.kernels.fixed_point import rescale
from nnspec.model.arithmetic import LITERT
from nnspec.model.dtypes import Array, DType, NnapiType, Shape
from nnspec.model.errors import require
from nnspec.model.graph import Operation, Quantization, Tensor, Value
from nnspec.operators.nnapi import OPERATORS
from nnspec.operators.nnapi.conversion import rescaler
from nnspec.operators.nnapi.elementwise import table_operand
from nnspec.operators.nnapi.quantization import every_value, scale_ratio
from nnspec.operators.nnapi.reduction import mean_requantizer
from nnspec.operators.nnapi.shapes import normalized_axes, resized
from nnspec.operators.nnapi.slicing import split_ranges
from nnspec.operators.nnapi.types import INT32, QUANT8, UINT8
from nnspec.operators.registry import Trait
from nnspec.runtime.interpreter import Interpreter

_FLOAT, _INT = NnapiType.TENSOR_FLOAT32, NnapiType.TENSOR_INT32
_SCALARS = {bool: NnapiType.BOOL, int: NnapiType.INT32}
_MOST_CHECKED_SUMS = 1 << 20


@dataclass
class Substitution:
    builder: GraphBuilder
    source: Operation
    operation: Operation
    """The source operation with NNAPI's types."""
    given: Sequence[Value]
    operations: list[Operation] = field(default_factory=list)

    @property
    def x(self) -> Tensor:
        return self.operation.inputs[0]

    @property
    def out(self) -> Tensor:
        return self.operation.outputs[0]

    @property
    def arguments(self) -> dict[str, Any]:
        return OPERATORS[self.source.operator].bind(self.source, self.given)

    def emit(self, operator: str, *operands: Tensor | int | Sequence[int], to: Tensor) -> Tensor:
        inputs = [
            each
            if isinstance(each, Tensor)
            else self.builder.scalar(each, _SCALARS[type(each)])
            if isinstance(each, int)
            else self.builder.constant(each, _INT)
            for each in operands
        ]
        self.operations.append(Operation(operator, tuple(inputs), (to,), location=self.source.location))
        return to

    def like(self, tensor: Tensor, shape: Shape | None = None, dtype: DType | None = None) -> Tensor:
        """A new tensor. Another type has no quantization."""
        quantization = Quantization() if dtype else tensor.quantization
        return self.builder.tensor("step", dtype or tensor.dtype, shape or tensor.shape, quantization)

    def reshaped(self, x: Tensor, *shape: int, to: Tensor | None = None) -> Tensor:
        if x.shape == shape and not to:
            return x
        return self.emit("RESHAPE", x, shape, to=to or self.like(x, shape))

    def positions(self, x: Tensor) -> Tensor:
        """How far each 8-bit value is above the least of its type."""
        if x.dtype not in UINT8:
            unsigned = self.builder.tensor(
                "step", NnapiType.TENSOR_QUANT8_ASYMM, x.shape, Quantization(x.scale, x.zero_point + 128)
            )
            x = self.emit("QUANTIZE", self.emit("DEQUANTIZE", x, to=self.like(x, dtype=_FLOAT)), to=unsigned)
        return self.emit("CAST", x, to=self.like(x, dtype=_INT))

    def look_up(self, table: Array, positions: Tensor, to: Tensor) -> None:
        self.emit("GATHER", self.builder.constant(table.ravel(), to.dtype, to.quantization), 0, positions, to=to)


Substitute: TypeAlias = Callable[[Substitution], None]
_SUBSTITUTES: dict[str, Substitute] = {}


def substitutes(operator: str) -> list[Substitute]:
    """The plainest first."""
    traits = OPERATORS[operator].traits
    general: list[Substitute] = [_relabelled, _through_floats, *([_tabulated] if Trait.ELEMENTWISE in traits else [])]
    return [_SUBSTITUTES[operator], *general] if operator in _SUBSTITUTES else general


def _replaces(*names: str) -> Callable[[Substitute], Substitute]:
    def register(substitute: Substitute) -> Substitute:
        _SUBSTITUTES.update(dict.fromkeys(names, substitute))
        return substitute

    return register


def _tabulated(s: Substitution) -> None:
    """Any function of one or two 8-bit tensors is a table of its results."""
    varying = [value.tensor for value in s.given if value.size > 1 or value.tensor.data is None]
    require(0 < len(varying) <= 2 and all(tensor.dtype in QUANT8 for tensor in varying), "no table holds it")
    axes = iter([(-1, 1), (1, -1)])
    operands = [
        Value(value.tensor, table_operand(s.source.operator, value.tensor, LITERT).data.reshape(next(axes)))
        if value.tensor in varying
        else value
        for value in s.given
    ]
    unsized = replace(s.source, outputs=(replace(s.source.outputs[0], shape=()),))
    [table] = OPERATORS[s.source.operator].evaluate(unsized, operands, Interpreter(arithmetic=LITERT))
    positions = s.positions(varying[0])
    if len(varying) == 2:
        rows = s.emit("MUL", positions, [256], 0, to=s.like(positions))
        positions = s.emit("ADD", rows, s.positions(varying[1]), 0, to=s.like(s.out, dtype=_INT))
    s.look_up(table, positions, s.out)


def _relabelled(s: Substitution) -> None:
    """LiteRT lets a result have another scale than NNAPI derives, and keeps the stored values."""
    derived = OPERATORS[s.source.operator].quantizations(replace(s.operation, litert=True))
    require(s.out in derived and s.out.dtype in QUANT8 and len(s.operation.outputs) == 1, "its quantization is free")
    own = replace(s.like(s.out), quantization=Quantization(*derived[s.out]))
    s.look_up(every_value(own).data, s.positions(s.emit(s.source.operator, *s.operation.inputs, to=own)), s.out)


def _through_floats(s: Substitution) -> None:
    """Float32 holds the small integers that models move about."""
    require(s.out.dtype in INT32 and len(s.operation.outputs) == 1, "it is not of plain integers")
    operands = [
        s.emit("CAST", tensor, to=s.like(tensor, dtype=_FLOAT))
        if tensor.dtype in INT32 and not slot.is_setting
        else tensor
        for _, slot, tensor in OPERATORS[s.source.operator].operands(replace(s.operation, litert=True))
    ]
    s.emit("CAST", s.emit(s.source.operator, *operands, to=s.like(s.out, dtype=_FLOAT)), to=s.out)


@_replaces("QUANTIZE")
def _requantized(s: Substitution) -> None:
    s.emit("QUANTIZE", s.emit("DEQUANTIZE", s.x, to=s.like(s.x, dtype=_FLOAT)), to=s.out)


@_replaces("LEAKY_RELU")
def _leaky_relu(s: Substitution) -> None:
    alpha = s.arguments["alpha"]
    stored, quantization = (alpha, Quantization()) if s.x.dtype.is_float else (1, Quantization(alpha))
    s.emit("PRELU", s.x, s.builder.constant([stored], s.x.dtype, quantization), to=s.out)


@_replaces("SQUARED_DIFFERENCE")
def _squared_difference(s: Substitution) -> None:
    require(s.x.dtype not in QUANT8, "the difference would be rounded")
    difference = s.emit("SUB", *s.operation.inputs, 0, to=s.like(s.out))
    s.emit("MUL", difference, difference, 0, to=s.out)


@_replaces("FLOOR_DIV")
def _floor_div(s: Substitution) -> None:
    quotient = s.emit("DIV", *s.operation.inputs, 0, to=s.like(s.out) if s.out.dtype.is_float else s.out)
    if s.out.dtype.is_float:
        s.emit("FLOOR", quotient, to=s.out)


@_replaces("UNPACK", "SPLIT_V")
def _parts(s: Substitution) -> None:
    x, axis, outputs = s.x, s.arguments["axis"], s.operation.outputs
    for part, out in zip(
        split_ranges(x.shape[axis], s.arguments.get("sizes", [1] * len(outputs))), outputs, strict=True
    ):
        begin, size = resized((0,) * len(x.shape), axis, part.start), resized(x.shape, axis, len(part))
        piece = s.emit("SLICE", x, begin, size, to=out if out.shape == size else s.like(x, size))
        if piece is not out:
            s.reshaped(piece, *out.shape, to=out)


@_replaces("GATHER_ND")
def _gather_nd(s: Substitution) -> None:
    x, indices = s.operation.inputs
    sizes, count = x.shape[: indices.shape[-1]], indices.size // indices.shape[-1]
    rows, flat = s.reshaped(indices, count, len(sizes)), None
    for axis, size in enumerate(sizes):
        column = s.emit("SLICE", rows, [0, axis], [count, 1], to=s.like(rows, (count, 1)))
        flat = (
            s.emit("ADD", s.emit("MUL", flat, [size], 0, to=s.like(flat)), column, 0, to=s.like(flat))
            if flat
            else column
        )
    assert flat
    table = s.reshaped(x, math.prod(sizes), x.size // math.prod(sizes))
    picked = s.emit("GATHER", table, 0, flat, to=s.like(x, (count, 1, table.shape[1])))
    s.reshaped(picked, *s.out.shape, to=s.out)


@_replaces("FULLY_CONNECTED")
def _dense_by_channel(s: Substitution) -> None:
    """Only convolutions may have a scale for each channel."""
    x, weights, bias, activation = s.operation.inputs
    units, depth = weights.shape
    require(weights.data is not None, "the weights are computed")
    image, kernel = s.reshaped(x, x.size // depth, 1, 1, depth), replace(weights, shape=(units, 1, 1, depth))
    sums = s.emit("CONV_2D", image, kernel, bias, 2, 1, 1, activation, to=s.like(s.out, (*image.shape[:3], units)))
    s.reshaped(sums, *s.out.shape, to=s.out)


@_replaces("MEAN", "REDUCE_SUM")
def _rescaled_sum(s: Substitution) -> None:
    """A depthwise convolution with weights of 1, whose scale is the one that rounds the most sums as LiteRT does."""
    x, out, axes = s.x, s.out, normalized_axes(s.arguments["axes"], len(s.x.shape))
    require(x.dtype in QUANT8 and axes[-1] - axes[0] < len(axes), "the axes are not neighbours")
    before, count, after = (
        math.prod(part) for part in (x.shape[: axes[0]], x.shape[axes[0] : axes[-1] + 1], x.shape[axes[-1] + 1 :])
    )
    is_mean = s.source.operator == "MEAN"
    wanted = (mean_requantizer(x, out, count) if is_mean else rescaler(x, out)).multiplier
    low, high = ((bound - x.zero_point) * count for bound in x.dtype.range)
    sums, nearest = (
        np.arange(low, high + 1, (high - low) // _MOST_CHECKED_SUMS + 1),
        np.float32(1 / count if is_mean else 1),
    )

    def misses(scale: float) -> int:
        ratio = scale_ratio(x, replace(x, quantization=Quantization(scale)), out)
        return int(np.count_nonzero(rescale(sums, ratio.multiplier) != rescale(sums, wanted)))

    scale = min((float(nearest + step * np.spacing(nearest)) for step in (0, 1, -1, 2, -2)), key=misses)
    ones = s.builder.constant(np.ones((1, count, 1, after)), x.dtype, Quantization(scale))
    bias = s.builder.constant(np.zeros(after), _INT, Quantization(float(np.float32(x.scale * scale))))
    image = s.reshaped(x, before, count, 1, after)
    total = s.emit("DEPTHWISE_CONV_2D", image, ones, bias, 2, 1, 1, 1, 0, to=s.like(out, (before, 1, 1, after)))
    s.reshaped(total, *out.shape, to=out)
