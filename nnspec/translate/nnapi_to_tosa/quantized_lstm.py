"""The two quantized LSTMs. Their 16-bit numbers are int32 nodes, and each function of one is a table of every value."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from nnspec.kernels.fixed_functions import Q15
from nnspec.kernels.fixed_point import Multiplier
from nnspec.model.dtypes import Array, TosaType
from nnspec.model.errors import UnsupportedError
from nnspec.model.graph import Value
from nnspec.operators.nnapi.gates import Gates, LstmState, LstmWeights
from nnspec.operators.nnapi.quantization import multiplier_of
from nnspec.operators.nnapi.quantized_lstm import (
    GATE_BITS,
    STATE_BITS,
    GateScales,
    QuantizedCell,
    clip_steps,
)
from nnspec.translate.nnapi_to_tosa import fixed, integers
from nnspec.translate.nnapi_to_tosa.composites import concatenate, saturated, take, times_weights
from nnspec.translate.nnapi_to_tosa.expressions import Node
from nnspec.translate.nnapi_to_tosa.scope import Scope, lowers

_INT16 = TosaType.INT16.range
_WIDEST_NORM = 2047  # units, up to which the parts of a sum of squares fit int32


@cache
def _table(function: Callable[[Array, int], Array], integer_bits: int) -> Array:
    return function(np.arange(_INT16[0], _INT16[1] + 1), integer_bits)


def _apply(function: Callable[[Array, int], Array], x: Node, integer_bits: int = GATE_BITS) -> Node:
    return integers.widened(take(x.constant(_table(function, integer_bits), TosaType.INT16), 0, x - _INT16[0]))


def _to_16_bits(scope: Scope, sums: Node, multiplier: Multiplier) -> Node:
    return integers.widened(saturated(scope, sums, multiplier, TosaType.INT16))


@lowers("QUANTIZED_16BIT_LSTM")
def quantized_16bit_lstm(
    scope: Scope, x: Value, input_weights: Gates, recurrent_weights: Gates, bias: Gates, state: LstmState
) -> tuple[Node, Node]:
    joined = concatenate([scope[x], scope[state.output]], 1)

    def gate(name: str) -> Node:
        parts = [getattr(each, name) for each in (recurrent_weights, input_weights)]
        weights = concatenate([scope[part] for part in parts], 1)
        sums = times_weights(joined, weights, integers.zero_point(x), integers.zero_point(parts[0]))
        multiplier = Multiplier.of(parts[0].scale * x.scale * 2 ** (15 - GATE_BITS))
        return _to_16_bits(scope, sums + scope[getattr(bias, name)], multiplier)

    admit, forget, emit = (_apply(Q15.logistic, gate(name)) for name in ("input", "forget", "output"))
    admitted = fixed.shift_rounding_away(admit.times(_apply(Q15.tanh, gate("cell")), shift=15), STATE_BITS)
    cell = (admitted + forget.times(integers.widened(scope[state.cell]), shift=15)).clamp(*_INT16)
    output = emit.times(_apply(Q15.tanh, (cell << (STATE_BITS - GATE_BITS)).clamp(*_INT16)), shift=15)
    return cell, integers.narrowed(fixed.shift_rounding_away(output, 8))


@lowers("QUANTIZED_LSTM")
def quantized_lstm(
    scope: Scope,
    x: Value,
    weights: LstmWeights,
    state: LstmState,
    norms: Gates,
    cell_clip: float | None,
    projection_clip: float | None,
    scales: GateScales,
    hidden_zero_point: int,
    hidden_scale: float,
) -> tuple[Node, Node, Node]:
    step, cell = (
        QuantizedCell(x, weights, state, norms, scales, scope.arithmetic),
        integers.widened(scope[state.cell]),
    )
    forget = _apply(Q15.logistic, _gate(scope, step, "forget", cell))
    admit = Q15.one - forget if weights.coupled else _apply(Q15.logistic, _gate(scope, step, "input", cell))
    admitted = fixed.shift_rounding_away(
        admit * _apply(Q15.tanh, _gate(scope, step, "cell", cell)), 15 + step.cell_bits
    )
    cell = fixed.shift_rounding_away(forget * cell, 15) + admitted
    cell = _clipped(cell, clip_steps(cell_clip, state.cell.scale, Q15.one), _INT16)

    product = _apply(Q15.logistic, _gate(scope, step, "output", cell)) * _apply(Q15.tanh, cell, step.cell_bits)
    output = saturated(
        scope,
        product,
        multiplier_of(2.0**-15, 2.0**-15, hidden_scale, scope.arithmetic),
        TosaType.INT8,
        -hidden_zero_point,
    )
    if projection := weights.projection:
        bias = scope[weights.projection_bias] if weights.projection_bias else 0
        sums = times_weights(output, scope[projection], -hidden_zero_point) + bias
        multiplier = multiplier_of(projection.scale, hidden_scale, state.output.scale, scope.arithmetic)
        output = saturated(scope, sums, multiplier, TosaType.INT8, state.output.zero_point)
        output = _clipped(output, clip_steps(projection_clip, projection.scale, 127), TosaType.INT8.range)
    return output, cell, output


def _clipped(x: Node, steps: int, otherwise: tuple[int, int]) -> Node:
    return x.clamp(-steps, steps) if steps else x.clamp(*otherwise)


def _gate(scope: Scope, step: QuantizedCell, name: str, cell: Node) -> Node:
    operands = (step.weights.input, step.weights.recurrent, step.weights.peephole, step.weights.bias, step.norms)
    direct, recurrent, peephole, bias, norm = (getattr(each, name) for each in operands)
    x, previous, scale = step.x, step.state.output, getattr(step.scales, name)
    sums = times_weights(scope[x], scope[direct], x.zero_point) + (0 if norm else scope[bias])
    total = _to_16_bits(scope, sums, multiplier_of(direct.scale, x.scale, scale, scope.arithmetic))
    terms = [(times_weights(scope[previous], scope[recurrent], previous.zero_point), recurrent.scale, previous.scale)]
    if peephole:
        terms.append((cell * integers.widened(scope[peephole]), peephole.scale, 2.0 ** (step.cell_bits - 15)))
    for sums, weights_scale, input_scale in terms:
        multiplier = multiplier_of(weights_scale, input_scale, scale, scope.arithmetic)
        total = (total + saturated(scope, sums, multiplier, TosaType.INT32)).clamp(*_INT16)
    return _layer_norm(scope, total, norm, bias, step.least_variance(norm)) if norm else total


def _layer_norm(scope: Scope, values: Node, weights: Value, bias: Value, least_variance: int) -> Node:
    """NNAPI does this in 64 bits. Here the wide numbers are carried as digits of 10 bits."""
    count = values.shape[1]
    if count > _WIDEST_NORM:
        raise UnsupportedError(f"normalizing more than {_WIDEST_NORM} units needs sums of more than 32 bits")
    whole = values.sum(1).binary("INTDIV", count)
    mean = (whole << 10) + ((values.sum(1) - whole * count) << 10).binary("INTDIV", count)
    variance = _variance(values, mean)
    variance = variance.where(variance > 0, least_variance) if least_variance > 1 else variance
    high, low = _digits(fixed.inverse_sqrt(variance).scale((values << 10) - mean))
    factors = integers.widened(scope[weights])
    high, low = high * factors, low * factors + scope[bias]
    minus_one_if_negative = (high + (low >> 10)) >> 31
    weighted = high + fixed.shift_rounding_up(low + minus_one_if_negative, 10)
    return _to_16_bits(scope, weighted, Multiplier.of(weights.scale * 2 ** (15 - GATE_BITS)))


def _variance(values: Node, mean: Node) -> Node:
    """(sum of squares * (2**20 // count) - mean**2) / 2**20, rounded down."""
    share, squares = 2**20 // values.shape[1], values * values
    upper, low = _digits((squares & ((1 << 20) - 1)).sum(1))
    carry, middle = _digits(upper)
    high = (squares >> 20).sum(1) + carry
    mean_high, mean_low = _digits(mean.apply("ABS"))
    rest = middle * share - mean_high * mean_low * 2 + ((low * share - mean_low * mean_low) >> 10)
    return high * share - mean_high * mean_high + (rest >> 10)


def _digits(x: Node) -> tuple[Node, Node]:
    return x >> 10, x & 1023
