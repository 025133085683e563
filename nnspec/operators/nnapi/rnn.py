"""The basic recurrent cell, and SVDF."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Annotated, NamedTuple, TypeAlias

import numpy as np

from nnspec.kernels.fixed_functions import Q15
from nnspec.kernels.fixed_point import Multiplier, rescale
from nnspec.model.dtypes import Array
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi import float16
from nnspec.operators.nnapi.declaration import Quirk, RuleKind, operator
from nnspec.operators.nnapi.examples import Draw, Example
from nnspec.operators.nnapi.linear import for_many_steps, times_weights
from nnspec.operators.nnapi.operands import Count, Flag, Group, LiteRtFlag, Matrix, Slot, choice, rank
from nnspec.operators.nnapi.quantization import Activation, AnyActivation, multiplier_of, saturate, wide
from nnspec.operators.nnapi.sequences import (
    OptionalSeries,
    Series,
    States,
    TimeStep,
    a_series,
    batch_size,
    bidirectional_shapes,
    both_directions,
    linked_inputs,
    unroll,
    unrolled_shapes,
)
from nnspec.operators.nnapi.shapes import require_multiple, require_shape
from nnspec.operators.nnapi.types import FLOAT, INT8, INT32, SYMM16, only, when_quantized
from nnspec.operators.registry import Trait


class Order(IntEnum):
    BATCH_MAJOR = 0
    TIME_MAJOR = 1


class RnnCell(NamedTuple):
    weights: Value
    recurrent_weights: Value
    bias: Value
    state: Value

    @property
    def terms(self) -> int:
        return self.weights.shape[1] + self.recurrent_weights.shape[1]

    def step(self, batch: int, depth: int, activation: Activation, auxiliary_weights: Value | None = None) -> TimeStep:
        units = self.weights.shape[0]
        require_shape("weights", self.weights, units, depth)
        require_shape("recurrent weights", self.recurrent_weights, units, units)
        require_shape("bias", self.bias, units)
        require_shape("state", self.state, batch, units)
        direct, recurrent = for_many_steps(self.weights), for_many_steps(self.recurrent_weights)

        def advance(x: Array, auxiliary: Array | None, states: States) -> States:
            sums = times_weights(x, direct) + times_weights(states[0], recurrent) + self.bias.data
            if auxiliary is not None and auxiliary_weights:
                require_shape("auxiliary weights", auxiliary_weights, units, auxiliary.shape[1])
                sums += times_weights(auxiliary, auxiliary_weights)
            return [activation(sums)]

        return advance


_MATRIX = Slot(ranks=rank(2))

Cell: TypeAlias = Annotated[
    RnnCell, Group(RnnCell, weights=_MATRIX, recurrent_weights=_MATRIX, bias=Slot(ranks=rank(1)), state=_MATRIX)
]
OptionalMatrix: TypeAlias = Annotated[Value | None, Slot(ranks=rank(2), optional=True)]


History: TypeAlias = Annotated[Value, Slot(when_quantized(SYMM16), rank(2))]
_CRASH = (
    Quirk("crashes on the activation RELU1", lambda activation: activation is Activation.RELU1, reads_data=False),
)


def _cell_example(draw: Draw) -> Example:
    (shape, batch, depth), units = a_series(draw), draw.size("units")
    cell = {"weights": (units, depth), "recurrent_weights": (units, units), "bias": (units,), "state": (batch, units)}
    return {"x": shape} | {f"cell.{part}": sizes for part, sizes in cell.items()}


def _sequence_in_float16(x: Value, cell: RnnCell, activation: Activation, time_major: bool) -> list[Array]:
    def step(values: Array, _: Array | None, states: States) -> States:
        return [float16.recurrent_step(values, states[0], cell, activation)]

    return unroll(step, x, None, [cell.state.data], time_major)


@operator(
    "RNN",
    FLOAT,
    traits=Trait.NEEDS_MODERATE_FLOATS,
    output_counts=[2],
    shape=lambda cell: [cell.state.shape] * 2,
    count_terms=lambda cell: cell.terms,
    since="V1_0",
    example=_cell_example,
    unchecked=RuleKind.SHAPES,
    in_float16=lambda x, cell, activation: [float16.recurrent_step(x.data, cell.state.data, cell, activation)] * 2,
    quirks=_CRASH,
)
def rnn(x: Matrix, cell: Cell, activation: AnyActivation) -> tuple[Array, Array]:
    batch, depth = x.shape
    [state] = cell.step(batch, depth, activation)(x.data, None, [cell.state.data])
    return state, state


@operator(
    "UNIDIRECTIONAL_SEQUENCE_RNN",
    FLOAT,
    traits=Trait.NEEDS_MODERATE_FLOATS,
    output_counts=[1, 2],
    shape=lambda x, cell: unrolled_shapes(x, [cell.state]),
    count_terms=lambda cell: cell.terms,
    later={"V1_3": lambda outs: len(outs) > 1},
    example=_cell_example,
    unchecked=RuleKind.SHAPES,
    in_float16=_sequence_in_float16,
    quirks=_CRASH,
)
def unidirectional_sequence_rnn(
    x: Series, cell: Cell, activation: AnyActivation, time_major: Annotated[bool, choice(Order)]
) -> list[Array]:
    step = cell.step(batch_size(x, time_major), x.shape[2], activation)
    return unroll(step, x, None, [cell.state.data], time_major)


@operator(
    "BIDIRECTIONAL_SEQUENCE_RNN",
    FLOAT,
    traits=Trait.NEEDS_MODERATE_FLOATS,
    output_counts=[1, 2, 3, 4],
    shape=lambda x, forward, backward, merge: bidirectional_shapes(x, [forward.state], [backward.state], merge),
    count_terms=lambda forward, backward: forward.terms + backward.terms,
    later={"V1_3": lambda outs: len(outs) > 2},
    quirks=_CRASH,
)
def bidirectional_sequence_rnn(
    x: Series,
    forward: Cell,
    backward: Cell,
    auxiliary: OptionalSeries,
    forward_auxiliary: OptionalMatrix,
    backward_auxiliary: OptionalMatrix,
    activation: AnyActivation,
    time_major: Flag,
    merge: Flag,
    *,
    outs: Sequence[Tensor],
) -> list[Array]:
    backward_x, shared = linked_inputs(x, auxiliary, [forward_auxiliary, backward_auxiliary])

    def run(cell: RnnCell, series: Value, auxiliary_weights: Value | None, reverse: bool) -> list[Array]:
        step = cell.step(batch_size(x, time_major), series.shape[2], activation, auxiliary_weights)
        return unroll(step, series, shared, [cell.state.data], time_major, reverse)

    results = run(forward, x, forward_auxiliary, False), run(backward, backward_x, backward_auxiliary, True)
    return both_directions(*results, merge, outs)


def _svdf_example(draw: Draw) -> Example:
    (_, batch, depth), units, memory = a_series(draw), draw.size("units"), draw.size("memory")
    filters = units * draw.setting("rank")
    return {
        "x": (batch, depth),
        "feature_weights": (filters, depth),
        "time_weights": (filters, memory),
        "bias": (units,) if draw.choice("bias", (True, False)) else None,
        "state": (batch, filters * memory),
    }


@operator(
    "SVDF",
    FLOAT,
    Slot(litert=only(SYMM16)),
    Slot(),
    litert=INT8,
    traits=Trait.NEEDS_MODERATE_FLOATS,
    output_counts=[2],
    shape=lambda x, time_weights, state, rank: [state.shape, (x.shape[0], time_weights.shape[0] // rank)],
    count_terms=lambda x: x.shape[1],
    since="V1_0",
    example=_svdf_example,
    unchecked=RuleKind.SHAPES | RuleKind.RANGES,
)
def svdf(
    x: Matrix,
    feature_weights: Matrix,
    time_weights: History,
    bias: Annotated[Value | None, Slot(ranks=rank(1), optional=True, litert=when_quantized(INT32))],
    state: History,
    rank: Count,
    activation: AnyActivation,
    shifts_first: LiteRtFlag = False,
    *,
    outs: Sequence[Tensor],
) -> tuple[Array, Array]:
    """The state holds each filter's latest responses, oldest first, and a last place for the next one.

    LiteRT makes that place when the next response comes: it `shifts_first`.
    """
    (batch, depth), (filters, memory) = x.shape, time_weights.shape
    require_multiple(f'the number of filters in "{time_weights.name}"', filters, rank)
    require_shape("feature weights", feature_weights, filters, depth)
    require_shape("bias", bias, filters // rank)
    require_shape("state", state, batch, filters * memory)
    history = np.roll(wide(state).reshape(batch, filters, memory), -shifts_first, axis=2)
    responses = times_weights(x.data, feature_weights, x.zero_point)
    to_state, to_output = (
        svdf_multipliers(x, feature_weights, time_weights, state, outs[1]) if x.dtype in INT8 else (None, None)
    )
    history[..., -1] = Q15.saturate(rescale(responses, to_state)) if to_state else responses
    sums = (history * time_weights.data).reshape(batch, filters // rank, -1).sum(axis=2)
    next_state = (history if shifts_first else np.pad(history[..., 1:], ((0, 0), (0, 0), (0, 1)))).reshape(batch, -1)
    sums = sums + bias.data if bias else sums
    if to_output:  # LiteRT lets the sums wrap around, and leaves the activation to the output's range
        return next_state, saturate(rescale(sums.astype(np.int32), to_output) + outs[1].zero_point, outs[1])
    return next_state, activation(sums)


def svdf_multipliers(
    x: Value, feature_weights: Value, time_weights: Value, state: Value, out: Tensor
) -> tuple[Multiplier, Multiplier]:
    """From the filters' responses to the state, and from the sums over time to the output."""
    return multiplier_of(x.scale, feature_weights.scale, state.scale), multiplier_of(
        state.scale, time_weights.scale, out.scale
    )
