"""The ways in which implementations are known to round the same operation."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnspec.analysis.stages import Averaging, Rescaling, Stage, last_stage
from nnspec.kernels.fixed_point import Multiplier, Rounding, divide, rescale
from nnspec.model.dtypes import Array
from nnspec.model.graph import Graph, Operation, Value
from nnspec.operators.nnapi.quantization import round_away


@dataclass(frozen=True)
class Convention:
    name: str
    used_by: str
    kind: type[Stage]
    rounded: Callable[[Any], Array]
    """A stage's values before the output's zero point and the clamp."""
    wide: bool = False
    """Whether scales are multiplied in float64."""

    def applies(self, stage: Stage | None) -> bool:
        has_product = isinstance(stage, Rescaling) and stage.wide_scale is not None
        return isinstance(stage, self.kind) and (has_product or not self.wide)

    def result(self, stage: Stage) -> Array:
        if self.wide and isinstance(stage, Rescaling) and stage.wide_scale is not None:
            stage = replace(stage, scale=stage.wide_scale, multiplier=Multiplier.of(stage.wide_scale))
        return np.asarray(np.clip(self.rounded(stage) + stage.zero_point, *stage.bounds), np.int64)

    def impose(self, graph: Graph, operation: Operation, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
        """An observer that makes a run follow this convention."""
        if (stage := last_stage(graph, operation, inputs)) and self.applies(stage):
            outputs[0].data = self.stored(stage, outputs[0].data)

    def stored(self, stage: Stage, like: Array) -> Array:
        return self.result(stage).astype(like.dtype).reshape(like.shape)


def _double(stage: Rescaling) -> Array:
    return rescale(stage.accumulators, stage.multiplier, Rounding.DOUBLE)


def _single(stage: Rescaling) -> Array:
    return rescale(stage.accumulators, stage.multiplier, Rounding.SINGLE)


def _ties_away(stage: Rescaling) -> Array:
    return round_away(stage.accumulators * stage.scale)


def _ties_even(stage: Rescaling) -> Array:
    return np.asarray(np.rint(stage.accumulators * stage.scale))


def _ties_even_in_float32(stage: Rescaling) -> Array:
    return np.asarray(np.rint(np.multiply(stage.accumulators, stage.scale, dtype=np.float32)), np.float64)


def _own_rounding(stage: Rescaling) -> Array:
    return rescale(stage.accumulators, stage.multiplier, stage.rounding)


def _stored_average(stage: Averaging) -> Array:
    return divide(stage.sums, stage.counts) - stage.input_zero_point


def _centred_average(stage: Averaging) -> Array:
    return divide(stage.centred_sums, stage.counts)


FLOAT64_PRODUCT = Convention(
    "float64 scale product", "LiteRT's reference convolution", Rescaling, _own_rounding, wide=True
)

CONVENTIONS = (
    Convention("double rounding", "NNAPI, TOSA's DOUBLE_ROUND", Rescaling, _double),
    Convention("single rounding", "TOSA's SINGLE_ROUND", Rescaling, _single),
    Convention("ties away from zero", "LiteRT's reference FULLY_CONNECTED", Rescaling, _ties_away),
    Convention("ties to even", "XNNPACK, LiteRT's default", Rescaling, _ties_even),
    FLOAT64_PRODUCT,
    Convention("averaging stored values", "NNAPI, LiteRT's reference kernels", Averaging, _stored_average),
    Convention("averaging without the zero point", "TOSA's AVG_POOL2D", Averaging, _centred_average),
)

VARIANTS = (
    Convention("ties to even, in float32", "XNNPACK, LiteRT's default", Rescaling, _ties_even_in_float32),
    Convention("single rounding, float64 scale product", "LiteRT built to round once", Rescaling, _single, wide=True),
    Convention(
        "ties away from zero, float64 scale product",
        "LiteRT's reference FULLY_CONNECTED",
        Rescaling,
        _ties_away,
        wide=True,
    ),
)
"""Each is so close to one of `CONVENTIONS` that it is worth naming only when none of those fits."""


def matching(fits: Callable[[Convention], bool]) -> list[Convention]:
    return list(filter(fits, CONVENTIONS)) or list(filter(fits, VARIANTS))


def alternatives(stage: Stage) -> Iterator[tuple[Convention, Array]]:
    return ((convention, convention.result(stage)) for convention in CONVENTIONS if convention.applies(stage))
