"""The float recurrent operations, unrolled. A step works on `[1, batch, depth]`, as MATMUL does."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from nnspec.model.dtypes import TosaType
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi.gates import Gates, LstmState, LstmWeights
from nnspec.operators.nnapi.lstm import NORM_EPSILON, LstmCell
from nnspec.operators.nnapi.quantization import Activation
from nnspec.operators.nnapi.rnn import RnnCell, svdf_multipliers
from nnspec.operators.nnapi.sequences import linked_inputs
from nnspec.translate.nnapi_to_tosa.composites import (
    activate,
    concatenate,
    saturated,
    standardized,
    times_weights,
    unrolled,
)
from nnspec.translate.nnapi_to_tosa.expressions import Node
from nnspec.translate.nnapi_to_tosa.scope import Scope, lowers

TimeStep: TypeAlias = Callable[[Node, Node | None, Sequence[Node]], Sequence[Node]]
"""From one step's input and auxiliary input, and the states before it, to the states after it."""


def _rows(scope: Scope, matrix: Value) -> Node:
    return scope.real(matrix).reshape(1, *matrix.shape)


def _weighted(scope: Scope, *terms: tuple[Node | None, Value | None]) -> Node:
    """The sum of those products with weights that have both their factors."""
    first, *others = (times_weights(rows, scope.real(weights)) for rows, weights in terms if rows and weights)
    return sum(others, first)


def _rnn_step(scope: Scope, cell: RnnCell, activation: Activation, auxiliary_weights: Value | None = None) -> TimeStep:
    def step(x: Node, auxiliary: Node | None, states: Sequence[Node]) -> list[Node]:
        sums = _weighted(scope, (x, cell.weights), (states[0], cell.recurrent_weights), (auxiliary, auxiliary_weights))
        return [activate(sums + scope.real(cell.bias), activation)]

    return step


@dataclass(frozen=True)
class _Lstm:
    scope: Scope
    settings: LstmCell

    def __call__(self, x: Node, auxiliary: Node | None, states: Sequence[Node]) -> list[Node]:
        return self.step_with_scratch(x, auxiliary, states)[:2]

    def step_with_scratch(self, x: Node, auxiliary: Node | None, states: Sequence[Node]) -> list[Node]:
        (output, cell), scope = states, self.scope
        weights, norms, activation, cell_clip, projection_clip, auxiliary_weights = self.settings

        def gate(name: str, seen_cell: Node) -> Node:
            matrices = (getattr(each, name) for each in (weights.input, weights.recurrent, auxiliary_weights))
            sums = _weighted(scope, *zip((x, output, auxiliary), matrices, strict=True))
            if peephole := getattr(weights.peephole, name):
                sums += seen_cell * scope.real(peephole)
            if norm := getattr(norms, name):
                sums = standardized(sums, [2], NORM_EPSILON) * scope.real(norm)
            sums += scope.real(getattr(weights.bias, name))
            return activate(sums, activation if name == "cell" else Activation.SIGMOID)

        forget = gate("forget", cell)
        admit = 1 - forget if weights.coupled else gate("input", cell)
        cell = _clipped(forget * cell + admit * gate("cell", cell), cell_clip)
        squashed = activate(cell, activation)
        output = hidden = gate("output", cell) * squashed
        if weights.projection:
            bias = scope.real(weights.projection_bias) if weights.projection_bias else 0
            output = _clipped(_weighted(scope, (hidden, weights.projection)) + bias, projection_clip)
        scratch = [squashed, admit, hidden] if weights.coupled else [admit, squashed, forget, hidden]
        return [output, cell, concatenate(scratch, 1)]


def _clipped(x: Node, limit: float) -> Node:
    return x.clamp(-limit, limit) if limit else x


def _sequence(
    scope: Scope,
    step: TimeStep,
    x: Value,
    auxiliary: Value | None,
    initial: Sequence[Value],
    time_major: bool,
    backward: bool = False,
) -> list[Node]:
    """The output of every step, laid out as `x` is, and then the last states."""
    axis, order = 0 if time_major else 1, -1 if backward else 1
    batch, outputs = x.shape[1 - axis], []
    states: Sequence[Node] = [_rows(scope, value) for value in initial]
    for time in unrolled(x.shape[axis])[::order]:
        extra = scope.real(auxiliary).part(axis, time).reshape(1, batch, -1) if auxiliary else None
        states = step(scope.real(x).part(axis, time).reshape(1, batch, -1), extra, states)
        outputs.append(states[0].reshape(*((1, batch) if time_major else (batch, 1)), -1))
    return [concatenate(outputs[::order], axis), *states]


def _both_directions(forward: list[Node], backward: list[Node], merge: bool) -> list[Node]:
    sequences = [forward[0], backward[0]]
    return [*([concatenate(sequences, 2)] if merge else sequences), *forward[1:], *backward[1:]]


@lowers("RNN")
def rnn(scope: Scope, x: Value, cell: RnnCell, activation: Activation) -> list[Node]:
    return 2 * [*_rnn_step(scope, cell, activation)(_rows(scope, x), None, [_rows(scope, cell.state)])]


@lowers("UNIDIRECTIONAL_SEQUENCE_RNN")
def sequence_rnn(scope: Scope, x: Value, cell: RnnCell, activation: Activation, time_major: bool) -> list[Node]:
    return _sequence(scope, _rnn_step(scope, cell, activation), x, None, [cell.state], time_major)


@lowers("BIDIRECTIONAL_SEQUENCE_RNN")
def bidirectional_rnn(
    scope: Scope,
    x: Value,
    forward: RnnCell,
    backward: RnnCell,
    auxiliary: Value | None,
    forward_auxiliary: Value | None,
    backward_auxiliary: Value | None,
    activation: Activation,
    time_major: bool,
    merge: bool,
) -> list[Node]:
    backward_x, shared = linked_inputs(x, auxiliary, [forward_auxiliary, backward_auxiliary])
    ahead = _rnn_step(scope, forward, activation, forward_auxiliary)
    behind = _rnn_step(scope, backward, activation, backward_auxiliary)
    return _both_directions(
        _sequence(scope, ahead, x, shared, [forward.state], time_major),
        _sequence(scope, behind, backward_x, shared, [backward.state], time_major, backward=True),
        merge,
    )


@lowers("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM")
def lstm(
    scope: Scope,
    x: Value,
    weights: LstmWeights,
    state: LstmState,
    activation: Activation,
    cell_clip: float,
    projection_clip: float,
    norms: Gates,
    time_major: bool | None = None,
) -> list[Node]:
    cell = _Lstm(scope, LstmCell(weights, norms, activation, cell_clip, projection_clip))
    if time_major is not None:
        return _sequence(scope, cell, x, None, state, time_major)
    output, cell_state, scratch = cell.step_with_scratch(
        _rows(scope, x), None, [_rows(scope, value) for value in state]
    )
    return [scratch, output, cell_state, output]


@lowers("BIDIRECTIONAL_SEQUENCE_LSTM")
def bidirectional_lstm(
    scope: Scope,
    x: Value,
    forward: LstmWeights,
    backward: LstmWeights,
    forward_state: LstmState,
    backward_state: LstmState,
    auxiliary: Value | None,
    forward_auxiliary: Gates,
    backward_auxiliary: Gates,
    activation: Activation,
    cell_clip: float,
    projection_clip: float,
    merge: bool,
    time_major: bool,
    forward_norms: Gates,
    backward_norms: Gates,
) -> list[Node]:
    backward_x, shared = linked_inputs(x, auxiliary, [forward_auxiliary.forget, backward_auxiliary.forget])
    ahead = _Lstm(scope, LstmCell(forward, forward_norms, activation, cell_clip, projection_clip, forward_auxiliary))
    behind = _Lstm(
        scope, LstmCell(backward, backward_norms, activation, cell_clip, projection_clip, backward_auxiliary)
    )
    return _both_directions(
        _sequence(scope, ahead, x, shared, forward_state, time_major),
        _sequence(scope, behind, backward_x, shared, backward_state, time_major, backward=True),
        merge,
    )


@lowers("SVDF")
def svdf(
    scope: Scope,
    x: Value,
    feature_weights: Value,
    time_weights: Value,
    bias: Value | None,
    state: Value,
    rank: int,
    activation: Activation,
    outs: Sequence[Tensor],
) -> tuple[Node, Node]:
    batch, (filters, memory) = x.shape[0], time_weights.shape

    def wide(value: Value) -> Node:
        return scope.real(value) if x.dtype.is_float else scope[value].cast(TosaType.INT32)

    if x.dtype.is_float:
        latest = _weighted(scope, (scope.real(x), feature_weights))
    else:
        to_state, to_output = svdf_multipliers(x, feature_weights, time_weights, state, outs[1])
        responses = times_weights(scope[x], scope[feature_weights], x.zero_point, feature_weights.zero_point)
        latest = saturated(scope, responses, to_state, TosaType.INT16).cast(TosaType.INT32)
    latest, before = latest.reshape(batch, filters, 1), wide(state).reshape(batch, filters, memory)
    history = concatenate([before.part(2, 0, memory - 1), latest], 2) if memory > 1 else latest
    products = (history * wide(time_weights)).reshape(batch, filters // rank, -1)
    next_state = history.pad([(0, 0), (0, 0), (0, 1)]).part(2, 1, memory)
    if x.dtype.is_float:
        return next_state, activate(products.sum(2).reshape(batch, -1) + (wide(bias) if bias else 0), activation)
    terms = concatenate([products, wide(bias).reshape(1, -1, 1).tile((batch, 1, 1))], 2) if bias else products
    return next_state, saturated(scope, _wrapping_sum(terms), to_output, TosaType.INT8, outs[1].zero_point)


def _wrapping_sum(terms: Node) -> Node:
    """Along the last axis, in two halves, as TOSA does not define a sum that overflows."""
    low = (terms & 0xFFFF).sum(-1)
    return (((terms >> 16).sum(-1) + (low >> 16)) << 16) + (low & 0xFFFF)
