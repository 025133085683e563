"""The recurrent operators. LiteRT's keep their states in variables, which they update in place."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nnspec.model.dtypes import NnapiType
from nnspec.model.errors import UnsupportedError
from nnspec.model.graph import NnapiOperand, Operation, Quantization, Tensor, Value
from nnspec.operators.nnapi.gates import Gates, LstmState, LstmWeights
from nnspec.operators.nnapi.quantization import Activation
from nnspec.operators.nnapi.quantized_lstm import BASIC_GATES, GATE_BITS, GateScales, clip_steps
from nnspec.operators.nnapi.rnn import RnnCell
from nnspec.translate.nnapi_to_litert.rewriting import ToLiteRt, decomposes
from nnspec.translate.rewriter import Operand


def _with_states(r: ToLiteRt, operation: Operation, sequences: int, *states: Value) -> None:
    """The states are optional results in NNAPI."""
    further = [r.like(state.tensor) for state in states] if len(operation.outputs) == sequences else []
    r.keep(replace(operation, outputs=(*operation.outputs, *further)))


@decomposes("UNIDIRECTIONAL_SEQUENCE_RNN")
def sequence_rnn(r: ToLiteRt, operation: Operation, cell: RnnCell) -> None:
    _with_states(r, operation, 1, cell.state)


@decomposes("BIDIRECTIONAL_SEQUENCE_RNN")
def bidirectional_rnn(r: ToLiteRt, operation: Operation, forward: RnnCell, backward: RnnCell, merge: bool) -> None:
    _with_states(r, operation, 2 - merge, forward.state, backward.state)


@decomposes("UNIDIRECTIONAL_SEQUENCE_LSTM")
def sequence_lstm(r: ToLiteRt, operation: Operation, state: LstmState) -> None:
    _with_states(r, operation, 1, *state)


@decomposes("BIDIRECTIONAL_SEQUENCE_LSTM")
def bidirectional_lstm(
    r: ToLiteRt, operation: Operation, forward_state: LstmState, backward_state: LstmState, merge: bool
) -> None:
    _with_states(r, operation, 2 - merge, *forward_state, *backward_state)


@decomposes("LSTM")
def lstm(r: ToLiteRt, operation: Operation, outs: Sequence[Tensor]) -> None:
    """LiteRT keeps its scratch buffer to itself."""
    r.keep(replace(operation, outputs=(replace(outs[0], nnapi=NnapiOperand(omitted=True)), *outs[1:])))


@decomposes("SVDF")
def svdf(r: ToLiteRt, operation: Operation, time_weights: Value, state: Value, outs: Sequence[Tensor]) -> None:
    """NNAPI moves each filter's history on after a step, and LiteRT before it."""
    rows, memory = state.size // time_weights.shape[1], time_weights.shape[1]

    def moved(x: Tensor, padding: tuple[int, int]) -> Tensor:
        padded = r.step("PAD", r.reshaped(x, rows, memory), [(0, 0), padding])
        return r.step("SLICE", padded, [0, padding[1]], [rows, memory])

    before, after = r.reshaped(moved(state.tensor, (1, 0)), *state.shape), r.like(state.tensor)
    r.emit("SVDF", *operation.inputs[:4], before, *operation.inputs[5:], True, to=[after, outs[1]])
    r.emit("RESHAPE", moved(after, (0, 1)), outs[0].shape, to=outs[0])


@decomposes("QUANTIZED_16BIT_LSTM")
def basic_lstm(
    r: ToLiteRt,
    x: Value,
    input_weights: Gates,
    recurrent_weights: Gates,
    bias: Gates,
    state: LstmState,
    outs: Sequence[Tensor],
) -> None:
    """LiteRT's basic kernel takes all gates' weights as one matrix. It overwrites its states, so it gets copies."""
    rows = [
        r.step("CONCATENATION", getattr(recurrent_weights, gate), getattr(input_weights, gate), 1)
        for gate in BASIC_GATES
    ]
    weights, offsets = (
        r.step("CONCATENATION", *rows, 0),
        r.step("CONCATENATION", *(getattr(bias, gate) for gate in BASIC_GATES), 0),
    )
    previous, cell = (r.emit("CAST", each, to=r.like(each.tensor)) for each in state)
    steps = r.like(x.tensor, (x.shape[0], weights.shape[1])), r.like(outs[0], (x.shape[0], weights.shape[0]))
    r.emit("BASIC_LSTM", x, previous, weights, offsets, cell, Activation.TANH, 1, to=[outs[1], outs[0], *steps])


@decomposes("QUANTIZED_LSTM", constant="weights")
def quantized_lstm(
    r: ToLiteRt,
    operation: Operation,
    weights: LstmWeights,
    state: LstmState,
    norms: Gates,
    cell_clip: float | None,
    projection_clip: float | None,
    scales: GateScales,
    hidden_zero_point: int,
    hidden_scale: float,
    outs: Sequence[Tensor],
) -> None:
    """LiteRT takes the scales from empty tensors, and counts the projection's clip in steps of the output."""
    projection, gate_scale = weights.projection, 2.0 ** (GATE_BITS - 15)
    if not norms.forget and any(scale != gate_scale for scale in scales[weights.coupled :]):
        raise UnsupportedError(f"without layer normalization, LiteRT's gates have the scale 2^{GATE_BITS - 15}")
    if (
        outs[0].quantization != state.output.tensor.quantization
        or outs[1].quantization != state.cell.tensor.quantization
    ):
        raise UnsupportedError("LiteRT's states keep their scales from step to step")
    steps = clip_steps(projection_clip, projection.scale, 127) if projection else 0
    gates = [(NnapiType.TENSOR_QUANT16_SYMM, Quantization(scale or gate_scale)) for scale in scales]
    hidden = outs[2].dtype, Quantization(hidden_scale, hidden_zero_point if projection else -hidden_zero_point)
    carriers = [
        replace(r.builder.tensor("scale", kind, (0,), scale), data=np.empty(0)) for kind, scale in (*gates, hidden)
    ]
    clips = float(cell_clip or 0), (steps + 0.5) * outs[2].scale if steps else 0.0
    operands: list[Operand] = [*operation.inputs[:20], Activation.TANH, *clips, *operation.inputs[20:24], *carriers]
    r.emit("INTEGER_LSTM", *operands, to=[outs[2], outs[0], outs[1]])
