"""The float LSTMs."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple, TypeAlias

import numpy as np

from nnspec.model.dtypes import Array, Shape
from nnspec.model.errors import require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi.declaration import Quirk, RuleKind, operator
from nnspec.operators.nnapi.examples import Draw, Example
from nnspec.operators.nnapi.gates import NO_GATES, Gates, LstmState, LstmWeights, gates, lstm_state, lstm_weights
from nnspec.operators.nnapi.linear import for_many_steps, times_weights
from nnspec.operators.nnapi.operands import Flag, Matrix, NonNegativeReal, Slot
from nnspec.operators.nnapi.quantization import Activation, AnyActivation, wide
from nnspec.operators.nnapi.sequences import (
    OptionalSeries,
    Series,
    States,
    a_series,
    batch_size,
    bidirectional_shapes,
    both_directions,
    linked_inputs,
    unroll,
    unrolled_shapes,
)
from nnspec.operators.nnapi.shapes import require_shape
from nnspec.operators.nnapi.types import FLOAT
from nnspec.operators.registry import Trait

NORM_EPSILON = 1e-8
"""What layer normalization adds to the variance."""

Weights: TypeAlias = Annotated[LstmWeights, lstm_weights()]
State: TypeAlias = Annotated[LstmState, lstm_state()]
Norms: TypeAlias = Annotated[Gates, gates(1)]
AuxiliaryWeights: TypeAlias = Annotated[Gates, gates(2)]


class LstmCell(NamedTuple):
    weights: LstmWeights
    norms: Gates
    activation: Activation
    cell_clip: float
    projection_clip: float
    auxiliary_weights: Gates = NO_GATES

    def step(self, x: Array, auxiliary: Array | None, states: States) -> States:
        return self.step_with_scratch(x, auxiliary, states)[:2]

    def step_with_scratch(self, x: Array, auxiliary: Array | None, states: States) -> list[Array]:
        """The output and the cell state, and then what NNAPI leaves in the scratch buffer."""
        (output, cell), weights = states, self.weights

        def gate(name: str, seen_cell: Array) -> Array:
            operands = (
                weights.input,
                weights.recurrent,
                self.auxiliary_weights,
                weights.peephole,
                self.norms,
                weights.bias,
            )
            direct, recurrent, extra, peephole, norm, bias = (getattr(each, name) for each in operands)
            sums = times_weights(x, direct) + times_weights(output, recurrent)
            if extra and auxiliary is not None:
                sums += times_weights(auxiliary, extra)
            if peephole:
                sums += peephole.data * seen_cell
            if norm:
                deviation = np.sqrt(sums.var(axis=1, keepdims=True) + NORM_EPSILON)
                sums = (sums - sums.mean(axis=1, keepdims=True)) / deviation * norm.data
            return (self.activation if name == "cell" else Activation.SIGMOID)(sums + bias.data)

        forget = gate("forget", cell)
        admit = 1 - forget if weights.coupled else gate("input", cell)
        cell = _clipped(forget * cell + admit * gate("cell", cell), self.cell_clip)
        squashed = self.activation(cell)
        hidden = gate("output", cell) * squashed
        scratch = [squashed, admit, hidden] if weights.coupled else [admit, squashed, forget, hidden]
        return [self._projected(hidden), cell, np.concatenate(scratch).reshape(len(x), -1)]

    def _projected(self, hidden: Array) -> Array:
        projection, bias = self.weights.projection, self.weights.projection_bias
        if projection is None:
            return hidden
        return _clipped(times_weights(hidden, projection) + (bias.data if bias else 0), self.projection_clip)

    def run(
        self, x: Value, auxiliary: Value | None, state: LstmState, time_major: bool, backward: bool = False
    ) -> list[Array]:
        self.weights.check(batch_size(x, time_major), x.shape[2], state, self.norms)
        if auxiliary:
            shape = state.cell.shape[1], auxiliary.shape[2]
            self.auxiliary_weights.check("auxiliary weights", self.weights.coupled, shape)
        direct, recurrent = (Gates(*(each and for_many_steps(each) for each in side)) for side in self.weights[:2])
        cell = self._replace(weights=self.weights._replace(input=direct, recurrent=recurrent))
        return unroll(cell.step, x, auxiliary, [wide(value) for value in state], time_major, backward)


def _clipped(values: Array, limit: float) -> Array:
    return np.clip(values, -limit, limit) if limit else values


_NO_ACTIVATION = Quirk(
    "multiplies the output gate by the cell gate, not by the new cell state, when there is no activation",
    lambda activation: activation is Activation.NONE,
    reads_data=False,
)
_LONE_BIASES = (
    Quirk(
        "does not add the forward projection bias when the backward cell has none",
        lambda forward, backward: forward.projection_bias and not backward.projection_bias,
        reads_data=False,
    ),
    Quirk(
        "crashes when only the backward cell has a projection bias",
        lambda forward, backward: backward.projection_bias and not forward.projection_bias,
        reads_data=False,
    ),
)


def _step_shapes(weights: LstmWeights, state: LstmState) -> list[Shape]:
    batch, units = state.cell.shape
    return [(batch, units * (3 if weights.coupled else 4)), state.output.shape, state.cell.shape, state.output.shape]


def _cell_example(draw: Draw) -> Example:
    (series, batch, depth), units = a_series(draw), draw.size("units")
    has = {part: draw.choice(part, (False, True)) for part in ("input gate", "peephole", "projection", "norms")}
    outputs = draw.size("projected units") if has["projection"] else units
    shapes = {"weights.input": (units, depth), "weights.recurrent": (units, outputs), "weights.bias": (units,)}
    shapes |= {part: (units,) for part in ("weights.peephole", "norms") if has[part.removeprefix("weights.")]}
    gates = Gates._fields[0 if has["input gate"] else 1 :]
    example: Example = {f"{part}.{gate}": shape for part, shape in shapes.items() for gate in gates}
    if has["projection"]:
        example |= {"weights.projection": (outputs, units), "weights.projection_bias": (outputs,)}
    return example | {"x": series, "state.output": (batch, outputs), "state.cell": (batch, units)}


@operator(
    "LSTM",
    FLOAT,
    Slot().with_litert(optional=True),  # LiteRT does not give its scratch buffer
    Slot(),
    traits=Trait.NEEDS_MODERATE_FLOATS,
    output_counts=[4],
    shape=_step_shapes,
    count_terms=lambda weights: weights.terms // 3,
    since="V1_0",
    later={"V1_2": lambda norms: norms},
    quirks=[_NO_ACTIVATION],
    example=_cell_example,
    unchecked=RuleKind.SHAPES,
)
def lstm(
    x: Matrix,
    weights: Weights,
    state: State,
    activation: AnyActivation,
    cell_clip: NonNegativeReal,
    projection_clip: NonNegativeReal,
    norms: Norms = NO_GATES,
) -> list[Array]:
    batch, depth = x.shape
    weights.check(batch, depth, state, norms)
    cell = LstmCell(weights, norms, activation, cell_clip, projection_clip)
    output, cell_state, scratch = cell.step_with_scratch(x.data, None, [wide(value) for value in state])
    return [scratch, output, cell_state, output]


@operator(
    "UNIDIRECTIONAL_SEQUENCE_LSTM",
    FLOAT,
    traits=Trait.NEEDS_MODERATE_FLOATS,
    output_counts=[1, 3],
    shape=lambda x, state: unrolled_shapes(x, state),
    count_terms=lambda weights: weights.terms,
    later={"V1_3": lambda outs: len(outs) > 1},
    quirks=[_NO_ACTIVATION],
    example=_cell_example,
    unchecked=RuleKind.SHAPES,
)
def unidirectional_sequence_lstm(
    x: Series,
    weights: Weights,
    state: State,
    activation: AnyActivation,
    cell_clip: NonNegativeReal,
    projection_clip: NonNegativeReal,
    time_major: Flag,
    norms: Norms,
) -> list[Array]:
    return LstmCell(weights, norms, activation, cell_clip, projection_clip).run(x, None, state, time_major)


@operator(
    "BIDIRECTIONAL_SEQUENCE_LSTM",
    FLOAT,
    traits=Trait.NEEDS_MODERATE_FLOATS,
    output_counts=[1, 2, 5, 6],
    shape=lambda x, forward_state, backward_state, merge: bidirectional_shapes(x, forward_state, backward_state, merge),
    count_terms=lambda forward, backward: forward.terms + backward.terms,
    later={"V1_3": lambda outs: len(outs) > 2},
    quirks=[_NO_ACTIVATION, *_LONE_BIASES],
)
def bidirectional_sequence_lstm(
    x: Series,
    forward: Weights,
    backward: Weights,
    forward_state: State,
    backward_state: State,
    auxiliary: OptionalSeries,
    forward_auxiliary: AuxiliaryWeights,
    backward_auxiliary: AuxiliaryWeights,
    activation: AnyActivation,
    cell_clip: NonNegativeReal,
    projection_clip: NonNegativeReal,
    merge: Flag,
    time_major: Flag,
    forward_norms: Norms,
    backward_norms: Norms,
    *,
    outs: Sequence[Tensor],
    litert: bool,
) -> list[Array]:
    given = [next(filter(None, weights), None) for weights in (forward_auxiliary, backward_auxiliary)]
    backward_x, shared = linked_inputs(x, auxiliary, given)
    if shared and not litert:
        require(not (forward.coupled or backward.coupled), "a cell with no input gate may not have auxiliary weights")
        require_shape("auxiliary input", shared, *x.shape)
    settings = activation, cell_clip, projection_clip
    ahead = LstmCell(forward, forward_norms, *settings, forward_auxiliary)
    behind = LstmCell(backward, backward_norms, *settings, backward_auxiliary)
    return both_directions(
        ahead.run(x, shared, forward_state, time_major),
        behind.run(backward_x, shared, backward_state, time_major, backward=True),
        merge,
        outs,
    )
