"""The recurrent operators. Their states are variables, which a test sees as they are at the start."""

from dataclasses import replace

from nnspec.formats.tflite.call import Call, Operand, converts
from nnspec.model import limits
from nnspec.model.dtypes import NnapiType
from nnspec.model.errors import require
from nnspec.model.graph import DYNAMIC, Tensor
from nnspec.operators.nnapi.quantization import Activation
from nnspec.operators.nnapi.quantized_lstm import GATE_BITS, clip_steps
from nnspec.operators.nnapi.types import INT8

_MATRICES, _PEEPHOLES, _BIASES = (*range(1, 9), 16), (9, 10, 11, *range(20, 24)), (*range(12, 16), 17)


def _operands(call: Call, positions: range) -> list[Tensor]:
    return [call.optional(position) for position in positions]


def _cell_settings(call: Call) -> list[Operand]:
    return [call.option("activation"), float(call.option("cell_clip")), float(call.option("projection_clip"))]


@converts("RNN")
def _rnn(call: Call) -> None:
    call.emit(
        "RNN", *_operands(call, range(5)), call.option("activation"), to=[call.temporary("state", call[4]), call.out]
    )


@converts("UNIDIRECTIONAL_SEQUENCE_RNN")
def _sequence_rnn(call: Call) -> None:
    call.emit(call.name, *_operands(call, range(5)), call.option("activation"), int(call.option("time_major")))


@converts("BIDIRECTIONAL_SEQUENCE_RNN")
def _bidirectional_rnn(call: Call) -> None:
    flags = (bool(call.option(name)) for name in ("time_major", "merge"))
    call.emit(call.name, *_operands(call, range(12)), call.option("activation"), *flags)


@converts("BIDIRECTIONAL_SEQUENCE_LSTM")
def _bidirectional_lstm(call: Call) -> None:
    flags, norms = (bool(call.option(name)) for name in ("merge", "by_time")), [call.omitted(call[0].dtype)] * 8
    call.emit(call.name, *_operands(call, range(48)), *_cell_settings(call), *flags, *norms)


@converts("SVDF")
def _svdf(call: Call) -> None:
    bias = call.optional(3, call[0].dtype if call[0].dtype.is_float else NnapiType.TENSOR_INT32)
    settings = call.option("rank"), call.option("activation")
    call.emit(
        "SVDF", call[0], call[1], call[2], bias, call[4], *settings, to=[call.temporary("state", call[4]), call.out]
    )


@converts("LSTM", "UNIDIRECTIONAL_SEQUENCE_LSTM")
def _lstm(call: Call) -> None:
    if call.option("basic") or call.option("diagonal"):
        call.refuse("of the basic or the diagonal kind")
    x, is_sequence = call[0], call.name != "LSTM"
    if x.dtype in INT8:
        _integer_lstm(call, 0 if call.option("time_major") or not is_sequence else 1)
        return
    cell, norms = [*_operands(call, range(20)), *_cell_settings(call)], _operands(call, range(20, 24))
    if is_sequence or len(x.shape) == 3:
        call.emit("UNIDIRECTIONAL_SEQUENCE_LSTM", *cell, bool(call.option("time_major", not is_sequence)), *norms)
    else:
        states = (
            call.temporary("scratch", x, (DYNAMIC,) * 2),
            call.temporary("state", call[18]),
            call.temporary("cell", call[19]),
        )
        call.emit("LSTM", *cell, *(norms if call.given(21) else []), to=[*states, call.out])


def _integer_lstm(call: Call, time_axis: int) -> None:
    """A QUANTIZED_LSTM for each step."""
    x = call.reshaped(call[0], (1, *call[0].shape)) if len(call[0].shape) == 2 else call[0]
    require(len(x.shape) == 3, f'input "{x.name}" has shape {list(x.shape)}, expected 2 or 3 axes')
    count, state, cell = x.shape[time_axis], call[18], call[19]
    if (
        len(call.table["intermediates"]) != 5
        or call.option("activation") != Activation.TANH
        or count < 1
        or x.shape[2] < 1
    ):
        call.refuse("of integers, other than with 16-bit gates, TANH and a fixed number of steps")
    limits.check("loop_iterations", count, f"a sequence of {count:,} steps")
    operands = {at: _as_weights(call, at) for at in _MATRICES}
    operands |= {at: call.optional(at, NnapiType.TENSOR_QUANT16_SYMM) for at in _PEEPHOLES}
    operands |= {at: call.optional(at, NnapiType.TENSOR_INT32) for at in _BIASES}
    weights, norms = ([operands[at] for at in positions] for positions in (range(1, 18), range(20, 24)))
    settings, outputs = _integer_settings(call), []
    for time in range(count):
        begin, end = ([at if axis == time_axis else 0 for axis in range(3)] for at in (time, time + 1))
        others = 7 ^ (1 << time_axis)
        row = call.step(
            "STRIDED_SLICE",
            x,
            begin,
            end,
            [1] * 3,
            others,
            others,
            1 << time_axis,
            like=x,
            shape=(x.shape[1 - time_axis], x.shape[2]),
        )
        results = [
            call.temporary(f"{role}{time}", like)
            for role, like in (("state", state), ("cell", cell), ("output", state))
        ]
        call.emit("QUANTIZED_LSTM", row, *weights, state, cell, *norms, *settings, to=results)
        state, cell, output = results
        outputs.append(output)
    joined = call.step("CONCATENATION", *outputs, time_axis, like=state, shape=(DYNAMIC,) * 2)
    call.finish_as(joined)


def _as_weights(call: Call, position: int) -> Tensor:
    weights = call.optional(position, NnapiType.TENSOR_QUANT8_SYMM)
    is_plain = weights.dtype in INT8 and weights.data is not None and not weights.zero_point
    return replace(weights, dtype=NnapiType.TENSOR_QUANT8_SYMM) if is_plain else weights


def _integer_settings(call: Call) -> list[Operand]:
    """NNAPI counts the projection's clip in steps of its weights, and without a projection negates the zero point."""
    *gates, hidden = map(call.tensor_at, call.table["intermediates"])
    scales = [gate.scale if call.given(21) else 2.0 ** (GATE_BITS - 15) for gate in gates]
    projection = call.given(16)
    steps = clip_steps(call.option("projection_clip"), call.out.scale, 127)
    clip = (steps + 0.5) * projection.scale if projection and steps else 0.0
    zero_point = hidden.zero_point if projection else -hidden.zero_point
    return [float(call.option("cell_clip")), clip, *scales, zero_point, hidden.scale]
