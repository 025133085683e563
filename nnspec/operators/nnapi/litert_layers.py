"""LiteRT's operators that each stand for several of NNAPI's: the integer LSTMs, and the end of a detector."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple, TypeAlias

import numpy as np

from nnspec.kernels.matmul import Weights
from nnspec.model import limits
from nnspec.model.arithmetic import LITERT
from nnspec.model.dtypes import Array, NnapiType, Shape
from nnspec.model.errors import require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi.declaration import Facts, operator
from nnspec.operators.nnapi.detection import DELTA_SCALES, detection_postprocessing
from nnspec.operators.nnapi.gates import Gates, LstmState, LstmWeights, gates, lstm_state, lstm_weights
from nnspec.operators.nnapi.operands import (
    SAME_TYPE,
    Count,
    Flag,
    Group,
    Integer,
    Matrix,
    NonNegativeReal,
    Real,
    Slot,
    rank,
)
from nnspec.operators.nnapi.quantization import Activation, AnyActivation, dequantize
from nnspec.operators.nnapi.quantized_lstm import (
    GATE_BITS,
    STATE_BITS,
    GateScales,
    basic_gates,
    basic_step,
    clip_steps,
    quantized_lstm,
)
from nnspec.operators.nnapi.sequences import Series
from nnspec.operators.nnapi.shapes import enforce, require_shape
from nnspec.operators.nnapi.types import FLOAT, INT8, INT32, LITERT_TENSORS, NONE, QUANT8, SYMM8, SYMM16, UINT8, only
from nnspec.operators.registry import Trait


class Intermediates(NamedTuple):
    """Empty tensors that carry the scales of an integer LSTM's gates, and of its hidden state."""

    input: Tensor
    forget: Tensor
    cell: Tensor
    output: Tensor
    hidden: Tensor


_INTERMEDIATE = Slot(only(LITERT_TENSORS), read=lambda value: value.tensor)

Scales: TypeAlias = Annotated[
    Intermediates, Group(Intermediates, **dict.fromkeys(Intermediates._fields, _INTERMEDIATE))
]
CellWeights: TypeAlias = Annotated[LstmWeights, lstm_weights(only(INT8 | SYMM8), only(SYMM16), only(INT32))]
State: TypeAlias = Annotated[LstmState, lstm_state(only(SYMM16))]
Norms: TypeAlias = Annotated[Gates, gates(1, only(SYMM16))]


def step_settings(
    weights: LstmWeights, norms: Gates, projection_clip: float, intermediates: Intermediates, out: Tensor
) -> tuple[float, GateScales, int, float]:
    """The last operands of the QUANTIZED_LSTM that is one step: its projection clip, and its scales and zero point.

    NNAPI counts the clip in steps of the projection's weights, and without a projection negates the zero point.
    """
    *own, hidden = intermediates
    scales = GateScales(*(gate.scale if norms.forget else 2.0 ** (GATE_BITS - 15) for gate in own))
    require(hidden.scale, f'intermediate "{hidden.name}" has no scale')
    projection, steps = weights.projection, clip_steps(projection_clip, out.scale, 127)
    clip = (steps + 0.5) * projection.scale if projection and steps else 0.0
    return clip, scales, hidden.zero_point if projection else -hidden.zero_point, hidden.scale


def _shapes(x: Value, state: LstmState) -> list[Shape]:
    return [(*x.shape[:-1], state.output.shape[1]), state.output.shape, state.cell.shape]


_CELL = Facts(shape=_shapes, count_terms=lambda weights: weights.terms, traits=Trait.UNSCALED, litert=INT8)
_RESULTS = SAME_TYPE, SAME_TYPE, Slot(only(SYMM16))


@operator("INTEGER_LSTM", NONE, *_RESULTS, **_CELL)
def integer_lstm(
    x: Matrix,
    weights: CellWeights,
    state: State,
    activation: AnyActivation,
    cell_clip: Real,
    projection_clip: Real,
    norms: Norms,
    intermediates: Scales,
    *,
    out: Tensor,
) -> list[Array]:
    """The output, the output state and the cell state."""
    require(activation is Activation.TANH, "it is of integers, and its activation is not TANH")
    given = (x, *weights.input, *weights.recurrent, *weights.peephole, weights.projection, *norms, *state)
    require(all(value.scale for value in given if value) and out.scale, "an operand has no scale")
    matrices = (*weights.input, *weights.recurrent, weights.projection)
    require(not any(value.zero_point for value in matrices if value), "its weights have a zero point")
    settings = step_settings(weights, norms, projection_clip, intermediates, out)
    output, cell, _ = quantized_lstm(x, weights, state, norms, cell_clip, *settings, outs=(out,) * 3, arithmetic=LITERT)
    return [output, output, cell]


@operator("INTEGER_SEQUENCE_LSTM", NONE, *_RESULTS, **_CELL)
def integer_sequence_lstm(
    x: Series,
    weights: CellWeights,
    state: State,
    activation: AnyActivation,
    cell_clip: Real,
    projection_clip: Real,
    norms: Norms,
    intermediates: Scales,
    time_major: Flag,
    *,
    out: Tensor,
) -> list[Array]:
    axis, outputs = 0 if time_major else 1, []
    limits.check("loop_iterations", x.shape[axis], f"a sequence of {x.shape[axis]:,} steps")
    for row in np.moveaxis(x.data, axis, 0):
        settings = activation, cell_clip, projection_clip, norms, intermediates
        output, _, cell = integer_lstm(Value(x.tensor, row), weights, state, *settings, out=out)
        state = LstmState(Value(state.output.tensor, output), Value(state.cell.tensor, cell))
        outputs.append(output)
    return [np.stack(outputs, axis), state.output.data, state.cell.data]


def _basic_shapes(previous: Value, weights: Value) -> list[Shape]:
    batch = previous.shape[0]
    return [previous.shape, previous.shape, (batch, weights.shape[1]), (batch, weights.shape[0])]


_WIDE = Slot(only(SYMM16), rank(2))


@operator(
    "BASIC_LSTM", NONE, SAME_TYPE, _WIDE, SAME_TYPE, _WIDE, shape=_basic_shapes, traits=Trait.UNSCALED, litert=UINT8
)
def basic_lstm(
    x: Matrix,
    previous: Matrix,
    weights: Matrix,
    bias: Annotated[Value, Slot(only(INT32), rank(1))],
    cell: Annotated[Value, _WIDE],
    activation: AnyActivation,
    basic_kernel: Integer,
    *,
    outs: Sequence[Tensor],
) -> list[Array]:
    """QUANTIZED_16BIT_LSTM with its gates' weights joined. After the output and the cell state come two steps."""
    require(basic_kernel and activation is Activation.TANH, "of uint8, LiteRT has only the basic kernel with TANH")
    enforce(outs[1].scale == 2.0 ** (STATE_BITS - 15), "its cell state does not have 4 integer bits")
    (batch, depth), units = x.shape, previous.shape[1]
    for role, value, shape in (
        ("output state", previous, (batch, units)),
        ("cell state", cell, (batch, units)),
        ("weights", weights, (4 * units, depth + units)),
        ("bias", bias, (4 * units,)),
    ):
        require_shape(role, value, *shape)
    joined, sums = basic_gates(
        x, previous, Weights(weights.data.T, weights.zero_point), bias.data, bias.scale, ties_up=True
    )
    return [*basic_step(sums, cell.data, outs[0])[::-1], joined, sums]


def _in_float32(value: Value) -> Value:
    return Value(Tensor(value.name, NnapiType.TENSOR_FLOAT32, value.shape), dequantize(value))


def _real(dimensions: int) -> Slot:
    return Slot(only(FLOAT | QUANT8), rank(dimensions), read=_in_float32)


def _detections_shapes(scores: Value, most: int) -> list[Shape]:
    batch = scores.shape[0]
    return [(batch, most, 4), (batch, most), (batch, most), (batch,)]


@operator(
    "DETECTION_POSTPROCESS",
    NONE,
    Slot(only(FLOAT)),
    output_counts=[4],
    shape=_detections_shapes,
    litert=FLOAT | QUANT8,
)
def detection_postprocess(
    deltas: Annotated[Value, _real(3)],
    scores: Annotated[Value, _real(3)],
    anchors: Annotated[Value, _real(2)],
    scales: Annotated[Array, DELTA_SCALES],
    by_class: Flag,
    most: Count,
    classes_of_detection: Integer,
    most_of_class: Integer,
    score_threshold: Real,
    overlap_threshold: NonNegativeReal,
    classes: Count,
) -> list[Array]:
    """The custom operator `TFLite_Detection_PostProcess`. It gives boxes, classes, scores and their count."""
    require(classes_of_detection == 1, "it gives several classes for a box")
    if scores.shape[2] == classes:  # NNAPI's first class is always the background
        scores = Value(scores.tensor, np.pad(scores.data, ((0, 0), (0, 0), (1, 0))))
    settings = by_class, most, 1, most_of_class, score_threshold, overlap_threshold, False
    best, boxes, labels, counts = detection_postprocessing(
        scores, deltas, anchors, scales, *settings, arithmetic=LITERT
    )
    return [boxes, labels, best, counts]
