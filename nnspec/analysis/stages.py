"""The last stage of a quantized operation, where a wide integer is rounded to the output, taken from the executor."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from nnspec.kernels.fixed_point import Multiplier, Rounding
from nnspec.kernels.pooling import window_counts, window_sums
from nnspec.kernels.window import Window
from nnspec.model.dtypes import Array
from nnspec.model.graph import Graph, Operation, OperatorSet, Value
from nnspec.operators.nnapi import OPERATORS
from nnspec.operators.nnapi.pooling import pooling_window, sums_and_counts
from nnspec.operators.nnapi.quantization import Accumulation
from nnspec.operators.registry import find
from nnspec.operators.tosa import conversion, rules

Arguments: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Rescaling:
    """`clamp(round(accumulators * scale) + zero_point)`. Every array broadcasts to the output's shape."""

    accumulators: Array
    bias: Array
    """Already part of the accumulators."""
    scale: Array
    wide_scale: Array | None
    """What the scale would be if the product of scales in it were formed in float64. TOSA has no such product."""
    multiplier: Multiplier
    rounding: Rounding
    zero_point: int
    bounds: tuple[int, int]


@dataclass(frozen=True)
class Averaging:
    """`clamp(round(sums / counts) - input_zero_point + zero_point)`, where the sums are of stored values."""

    sums: Array
    counts: Array
    input_zero_point: int
    zero_point: int
    bounds: tuple[int, int]

    @property
    def centred_sums(self) -> Array:
        return np.asarray(self.sums - self.counts * self.input_zero_point)


Stage: TypeAlias = Rescaling | Averaging


def arguments(graph: Graph, operation: Operation, inputs: Sequence[Value]) -> Arguments:
    return find(graph.operator_set, operation.operator).bind(operation, inputs)


def last_stage(graph: Graph, operation: Operation, inputs: Sequence[Value]) -> Stage | None:
    build = _BUILDERS[graph.operator_set].get(operation.operator)
    if build is None or operation.outputs[0].dtype.is_float:
        return None
    return build(operation, arguments(graph, operation, inputs))


def pool_window(graph: Graph, bound: Arguments) -> Window:
    if graph.operator_set is OperatorSet.NNAPI:
        return _nnapi_window(bound)
    return _tosa_window(bound)


def _nnapi_window(bound: Arguments) -> Window:
    return pooling_window(bound["x"], bound["padding"], bound["stride"], bound["size"], bound["nchw"])


def _tosa_window(bound: Arguments) -> Window:
    return Window(bound["kernel"], bound["stride"], (1, 1), rules.pairs(bound["pad"]))


def _nnapi_rescaling(operation: Operation, bound: Arguments) -> Rescaling | None:
    result = OPERATORS[operation.operator].function(**bound)
    if not isinstance(result, Accumulation):
        return None  # TENSOR_INT32 arithmetic
    kernel, ratio = result.requantization.kernel, result.requantization.ratio
    per_channel = (-1, 1, 1) if bound.get("nchw") else (-1,)
    bias, scale, wide_scale = (
        np.reshape(x, per_channel) for x in (kernel.bias, ratio.value(), ratio.value(np.float64))
    )
    accumulators = result.compute(lambda sums: sums.astype(np.int64)) + bias
    return Rescaling(
        accumulators, bias, scale, wide_scale, Multiplier.of(scale), kernel.rounding, kernel.zero_point, kernel.bounds
    )


def _nnapi_averaging(_: Operation, bound: Arguments) -> Averaging:
    x = bound["x"]
    sums, counts = sums_and_counts(x.data, _nnapi_window(bound), bound["nchw"])
    return Averaging(sums, counts, x.zero_point, x.zero_point, bound["activation"].stored_bounds(x.tensor))


def _tosa_rescaling(_: Operation, bound: Arguments) -> Rescaling:
    x, input_zero, output_zero = (
        conversion.stored_integers(bound[name], bound[f"{side}_unsigned"]).astype(np.int64)
        for name, side in (("input", "input"), ("input_zp", "input"), ("output_zp", "output"))
    )
    multiplier = Multiplier(rules.wide(bound["multiplier"]), rules.wide(bound["shift"]))
    rounding = conversion.ROUNDINGS[bound["rounding_mode"]]
    bounds = conversion.stored_range(bound["output"].dtype, bound["output_unsigned"])
    return Rescaling(
        x - input_zero, np.zeros(1, int), multiplier.scale, None, multiplier, rounding, int(output_zero[0]), bounds
    )


def _tosa_averaging(_: Operation, bound: Arguments) -> Averaging:
    x, window = bound["input"], _tosa_window(bound)
    zero_points = rules.scalar(bound["input_zp"]), rules.scalar(bound["output_zp"])
    return Averaging(window_sums(x.data, window), window_counts(x.shape[1:3], window), *zero_points, x.dtype.range)


LAYERS = ("CONV_2D", "DEPTHWISE_CONV_2D", "GROUPED_CONV_2D", "TRANSPOSE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL")
_BUILDERS: dict[OperatorSet, dict[str, Callable[[Operation, Arguments], Stage | None]]] = {
    OperatorSet.NNAPI: {
        **dict.fromkeys((*LAYERS, "ADD", "SUB", "MUL"), _nnapi_rescaling),
        "AVERAGE_POOL_2D": _nnapi_averaging,
    },
    OperatorSet.TOSA: {"RESCALE": _tosa_rescaling, "AVG_POOL2D": _tosa_averaging},
}
