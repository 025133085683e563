"""The two quantized LSTMs. Their gates work on 16-bit numbers with 3 integer bits."""

import math
from collections.abc import Sequence
from typing import Annotated, NamedTuple, TypeAlias

import numpy as np

from nnspec.kernels.fixed_functions import Q15, Q31, inverse_sqrt
from nnspec.kernels.fixed_point import Multiplier, divide, rescale, shift_right, truncate
from nnspec.kernels.matmul import Weights, matmul
from nnspec.model.arithmetic import Arithmetic
from nnspec.model.dtypes import Array, NnapiType
from nnspec.model.errors import require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi.declaration import Quirk, operator
from nnspec.operators.nnapi.gates import NO_GATES, Gates, LstmState, LstmWeights, gates, lstm_state, lstm_weights
from nnspec.operators.nnapi.linear import times_weights
from nnspec.operators.nnapi.operands import (
    REAL,
    SAME_TYPE,
    Group,
    Integer,
    Matrix,
    PositiveReal,
    Slot,
    rank,
    scalar,
    signed_unit_interval,
)
from nnspec.operators.nnapi.quantization import multiplier_of, saturate, wide
from nnspec.operators.nnapi.types import INT8, INT32, SYMM8, SYMM16, UINT8, only, real_scalar

GATE_BITS = 3
STATE_BITS = 4
BASIC_GATES = ("input", "cell", "forget", "output")
"""In the order in which QUANTIZED_16BIT_LSTM and LiteRT's basic LSTM join them."""

_SIGNAL = Slot(ranks=rank(2), quantization=signed_unit_interval)
_CELL_STATE = Slot(only(SYMM16), rank(2), quantization=lambda *_: (2.0 ** (STATE_BITS - 15), 0))

AllMatrices: TypeAlias = Annotated[Gates, gates(2, required=Gates._fields)]
Clip: TypeAlias = Annotated[float | None, scalar(real_scalar, optional=True)]


@operator(
    "QUANTIZED_16BIT_LSTM",
    UINT8,
    _CELL_STATE,
    _SIGNAL,
    shape=lambda state: [state.cell.shape, state.output.shape],
    count_terms=lambda x, state: 4 * (x.shape[1] + state.output.shape[1]),
)
def quantized_16bit_lstm(
    x: Annotated[Value, _SIGNAL],
    input_weights: AllMatrices,
    recurrent_weights: AllMatrices,
    bias: Annotated[Gates, gates(1, only(INT32), Gates._fields)],
    state: Annotated[LstmState, Group(LstmState, cell=_CELL_STATE, output=_SIGNAL)],
    *,
    outs: tuple[Tensor, Tensor],
) -> tuple[Array, Array]:
    batch, depth = x.shape
    LstmWeights(input_weights, recurrent_weights, NO_GATES, bias, None, None).check(batch, depth, state, NO_GATES)
    scale, zero_point = _shared_quantization([*input_weights, *recurrent_weights], "weights")
    found = _shared_quantization([*bias], "biases")
    require(found == (scale / 128, 0), f"the biases have scale and zero point {found}, expected {(scale / 128, 0)}")
    # NNAPI joins the weights in the other order than the inputs, and its tests expect that.
    rows = [
        np.concatenate([getattr(each, gate).data for each in (recurrent_weights, input_weights)], axis=1)
        for gate in BASIC_GATES
    ]
    offsets = np.concatenate([getattr(bias, gate).data for gate in BASIC_GATES])
    _, sums = basic_gates(x, state.output, Weights(np.concatenate(rows).T, zero_point), offsets, scale / 128)
    return basic_step(sums, state.cell.data, outs[1])


def basic_gates(
    x: Value, previous: Value, weights: Weights, bias: Array, bias_scale: float, ties_up: bool = False
) -> tuple[Array, Array]:
    """The input beside the previous output, and the 16-bit sums of all `BASIC_GATES` beside one another.

    Both round twice. LiteRT's matrix library takes `ties_up` the second time too.
    """
    joined = np.concatenate([x.data, previous.data], axis=1)
    sums = _in_32_bits(matmul(joined, weights, 128) + bias)
    value, shift = multiplier = Multiplier.of(bias_scale * 2 ** (15 - GATE_BITS))
    if ties_up and shift > 31:
        return joined, Q15.saturate((Q31.multiply(sums.astype(np.int64), value) + (1 << (shift - 32))) >> (shift - 31))
    return joined, Q15.saturate(rescale(sums, multiplier))


def basic_step(sums: Array, cell: Array, out: Tensor) -> tuple[Array, Array]:
    """The new cell state, and the output."""
    admitting, candidate, forgetting, emitting = np.split(sums, len(BASIC_GATES), axis=1)
    admit, forget, emit = (Q15.logistic(gate, GATE_BITS) for gate in (admitting, forgetting, emitting))
    admitted = Q15.multiply(admit, Q15.tanh(candidate, GATE_BITS))
    cell = Q15.saturate(shift_right(admitted, STATE_BITS) + Q15.multiply(forget, cell))
    output = Q15.multiply(emit, Q15.tanh(Q15.shift(cell, STATE_BITS - GATE_BITS), GATE_BITS))
    return cell, saturate(shift_right(output, 8) + 128, out)


def _shared_quantization(values: Sequence[Value | Tensor | None], role: str) -> tuple[float, int]:
    kinds = sorted({(value.scale, value.zero_point) for value in values if value})
    require(len(kinds) == 1, f"the {role} have scales and zero points {kinds}, expected the same for all")
    return kinds[0]


def _in_32_bits(sums: Array) -> Array:
    return NnapiType.TENSOR_INT32.narrow(sums)


class GateScales(NamedTuple):
    """The scale of each gate's sums, before layer normalization."""

    input: float
    forget: float
    cell: float
    output: float


class QuantizedCell(NamedTuple):
    """The gates of one step of QUANTIZED_LSTM."""

    x: Value
    weights: LstmWeights
    state: LstmState
    norms: Gates
    scales: GateScales
    arithmetic: Arithmetic

    @property
    def cell_bits(self) -> int:
        """The integer bits of the cell state."""
        cell, exponent = self.state.cell, math.log2(self.state.cell.scale)
        fits = abs(exponent - round(exponent)) < 1e-3 and -15 <= round(exponent) <= -9
        require(
            fits, f'cell state "{cell.name}" has scale {cell.scale:.9g}, expected a power of two from 2^-15 to 2^-9'
        )
        return 15 + round(exponent)

    def gate(self, name: str, cell: Array) -> Array:
        """What the gate's activation is applied to. The peephole sees `cell`."""
        operands = (self.weights.input, self.weights.recurrent, self.weights.peephole, self.weights.bias, self.norms)
        direct, recurrent, peephole, bias, norm = (getattr(each, name) for each in operands)
        scale, previous = getattr(self.scales, name), self.state.output
        require(0 < scale < math.inf, f"the {name} gate's scale is {scale:g}, expected a positive number")
        terms = [
            (times_weights(self.x.data, direct, self.x.zero_point) + (0 if norm else bias.data), direct, self.x.scale),
            (times_weights(previous.data, recurrent, previous.zero_point), recurrent, previous.scale),
        ]
        if peephole:
            terms.append((peephole.data * cell, peephole, 2.0 ** (self.cell_bits - 15)))
        total = np.zeros_like(cell)
        for sums, weights, input_scale in terms:
            total = Q15.saturate(
                total + rescale(_in_32_bits(sums), multiplier_of(weights.scale, input_scale, scale, self.arithmetic))
            )
        return _layer_norm(total, norm, bias, self.least_variance(norm)) if norm else total

    def least_variance(self, norm: Value) -> int:
        """What a variance below 1 counts as."""
        return max(int(np.float32(10000 * norm.scale)), 1) if self.arithmetic.is_litert else 1


def _layer_norm(values: Array, weights: Value, bias: Value, least_variance: int) -> Array:
    """The mean and the normalized values have 10 fractional bits, and the variance 20."""
    count = values.shape[1]
    mean = truncate(values.sum(axis=1, keepdims=True) << 10, count)
    variance = truncate((values * values).sum(axis=1, keepdims=True) * (2**20 // count) - mean * mean, 2**20)
    normalized = rescale((values << 10) - mean, inverse_sqrt(np.where(variance < 1, least_variance, variance)))
    weighted = Q31.saturate(divide(normalized * weights.data + bias.data, 1 << 10))
    return Q15.saturate(rescale(weighted, Multiplier.of(weights.scale * 2 ** (15 - GATE_BITS))))


def clip_steps(limit: float | None, scale: float, most: int) -> int:
    """A limit in stored steps. One of less than a step is 0, which is no limit."""
    return int(min(float(np.float32(limit) / np.float32(scale)), most)) if limit and limit > 0 else 0


def _clipped(values: Array, limit: float | None, scale: float, most: int) -> Array:
    steps = clip_steps(limit, scale, most)
    return np.clip(values, -steps, steps) if steps else values


def _any_nonzero(*operands: Value | None) -> bool:
    return any(operand.data.any() for operand in operands if operand)


_QUIRKS = (
    Quirk(
        "does not add the gates' biases without layer normalization",
        lambda weights, norms: not any(norms) and _any_nonzero(*weights.bias),
    ),
    Quirk(
        "gives the peepholes of the input and forget gates an unwritten buffer, not the previous cell state",
        lambda weights: _any_nonzero(weights.peephole.input, weights.peephole.forget),
    ),
    Quirk(
        "runs the peepholes over the output's size, not the number of cells",
        lambda weights, state: any(weights.peephole) and state.output.shape != state.cell.shape,
    ),
    Quirk("crashes on a projection with no bias", lambda weights: weights.projection and not weights.projection_bias),
)


@operator(
    "QUANTIZED_LSTM",
    INT8,
    SAME_TYPE,
    Slot(only(SYMM16)),
    SAME_TYPE,
    shape=lambda state: [state.output.shape, state.cell.shape, state.output.shape],
    count_terms=lambda weights: weights.terms,
    since="V1_3",
    quirks=_QUIRKS,
)
def quantized_lstm(
    x: Matrix,
    weights: Annotated[LstmWeights, lstm_weights(only(SYMM8), only(SYMM16), only(INT32))],
    state: Annotated[LstmState, lstm_state(only(SYMM16))],
    norms: Annotated[Gates, gates(1, only(SYMM16))],
    cell_clip: Clip,
    projection_clip: Clip,
    scales: Annotated[GateScales, Group(GateScales, input=REAL, forget=REAL, cell=REAL, output=REAL)],
    hidden_zero_point: Integer,
    hidden_scale: PositiveReal,
    *,
    outs: tuple[Tensor, ...],
    arithmetic: Arithmetic,
) -> tuple[Array, Array, Array]:
    batch, depth = x.shape
    weights.check(batch, depth, state, norms)
    _shared_quantization([outs[0], outs[2]], "output and the output state")
    require(-128 <= hidden_zero_point <= 127, f"hidden zero point is {hidden_zero_point}, expected -128 to 127")
    step, cell = QuantizedCell(x, weights, state, norms, scales, arithmetic), wide(state.cell)
    forget = Q15.logistic(step.gate("forget", cell), GATE_BITS)
    admit = Q15.one - forget if weights.coupled else Q15.logistic(step.gate("input", cell), GATE_BITS)
    admitted = shift_right(admit * Q15.tanh(step.gate("cell", cell), GATE_BITS), 15 + step.cell_bits)
    cell = _clipped(Q15.saturate(shift_right(forget * cell, 15) + admitted), cell_clip, state.cell.scale, Q15.one)
    product = Q15.logistic(step.gate("output", cell), GATE_BITS) * Q15.tanh(cell, step.cell_bits)
    # NNAPI subtracts this zero point where it stores the value, and adds it where it reads it.
    output = _int8(rescale(product, multiplier_of(2.0**-15, 2.0**-15, hidden_scale, arithmetic)) - hidden_zero_point)
    if projection := weights.projection:
        bias = weights.projection_bias
        sums = times_weights(output, projection, -hidden_zero_point) + (bias.data if bias else 0)
        scaled = rescale(
            _in_32_bits(sums), multiplier_of(projection.scale, hidden_scale, state.output.scale, arithmetic)
        )
        output = _clipped(_int8(scaled + state.output.zero_point), projection_clip, projection.scale, 127)
    return output, cell, output


def _int8(values: Array) -> Array:
    return np.clip(values, -128, 127).astype(np.int8)
