"""Operators that are one of NNAPI's, with their options as operands."""

import math
from dataclasses import replace

from nnspec.formats.tflite.call import CONVERSIONS, Call, converts
from nnspec.model.dtypes import NnapiType
from nnspec.model.graph import NnapiOperand, Tensor
from nnspec.operators.nnapi.types import SYMM16

_SAME_OPERANDS = (
    "ABS EQUAL EXP FLOOR FLOOR_DIV GATHER_ND GREATER GREATER_EQUAL HARD_SWISH HASHTABLE_LOOKUP LESS LESS_EQUAL LOG "
    "LOGICAL_AND LOGICAL_NOT LOGICAL_OR LOGISTIC MAXIMUM MINIMUM NEG NOT_EQUAL POW PRELU QUANTIZE RELU RELU6 RSQRT SIN "
    "SQRT SQUARED_DIFFERENCE TANH CAST EMBEDDING_LOOKUP"
)
_WITH_OPTIONS = {
    **{name: (name, "") for name in _SAME_OPERANDS.split()},
    "RELU_N1_TO_1": ("RELU1", ""),
    "SELECT_V2": ("SELECT", ""),
    "DEPTH_TO_SPACE": ("DEPTH_TO_SPACE", "block"),
    "SPACE_TO_DEPTH": ("SPACE_TO_DEPTH", "block"),
    "LEAKY_RELU": ("LEAKY_RELU", "alpha"),
    "SOFTMAX": ("SOFTMAX", "beta"),
    "LOCAL_RESPONSE_NORMALIZATION": ("LOCAL_RESPONSE_NORMALIZATION", "radius bias alpha beta"),
    "UNPACK": ("UNPACK", "axis"),
}
_REDUCTIONS = {"SUM": "REDUCE_SUM"} | {
    name: name for name in ("MEAN", "REDUCE_ALL", "REDUCE_ANY", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")
}


@converts(*_WITH_OPTIONS)
def _with_options(call: Call) -> None:
    operator, options = _WITH_OPTIONS[call.name]
    call.emit(operator, *call.every_input, *map(call.option, options.split()))


@converts("ADD", "SUB", "MUL", "DIV")
def _arithmetic(call: Call) -> None:
    exponents = [math.log2(tensor.scale) for tensor in (call[0], call[1], call.out) if tensor.dtype in SYMM16]
    are_powers = all(abs(exponent - round(exponent)) < 1e-3 for exponent in exponents)
    if call.option("shifts_int16") and are_powers and len(set(exponents)) > 1:
        call.refuse("of the old int16 kind that shifts its inputs")
    if call.activation and not (call[0].scale or call[0].dtype.is_float):
        call.refuse("of plain integers with an activation")
    call.emit(call.name, call[0], call[1], call.activation)


@converts("DEQUANTIZE")
def _dequantize(call: Call) -> None:
    call.emit("CAST" if call[0].dtype.is_float else "DEQUANTIZE", call[0])


@converts("SELECT")
def _select(call: Call) -> None:
    """A condition of rank 1 chooses along the first axis."""
    condition, rank = call[0], len(call[1].shape)
    along_first = call.reshaped(condition, (*condition.shape, *[1] * (rank - 1))) if len(condition.shape) == 1 else None
    call.emit("SELECT", along_first or condition, call[1], call[2])


@converts(*_REDUCTIONS)
def _reduction(call: Call) -> None:
    keep = bool(call.option("keep_dims"))
    if call[1].size:
        call.emit(_REDUCTIONS[call.name], call[0], _flat(call, 1), int(keep) if call.name == "MEAN" else keep)
    else:
        call.emit(
            _REDUCTIONS[call.name],
            call.step("EXPAND_DIMS", call[0], 0, like=call[0], shape=(1, *call[0].shape)),
            [0],
            0 if call.name == "MEAN" else False,
        )


def _flat(call: Call, position: int) -> Tensor:
    return call.reshaped(call.indices(position), (call[position].size,))


@converts("FILL")
def _fill(call: Call) -> None:
    call.emit("FILL", call.indices(0) if call[0].size else [1], _element(call, 1))


@converts("PADV2")
def _pad_with(call: Call) -> None:
    if call.given(2):
        call.emit("PAD_V2", call[0], call.indices(1), _element(call, 2))
    else:
        call.emit("PAD", call[0], call.indices(1))


def _element(call: Call, position: int) -> Tensor:
    dtype = NnapiType.FLOAT32 if call[position].dtype.is_float else NnapiType.INT32
    return call.builder.scalar(call.number(position), dtype)


@converts("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def _resize(call: Call) -> None:
    flags = [bool(call.option("align_corners")), bool(call.option("half_pixel"))]
    layout = [False] if any(flags) or call.name != "RESIZE_BILINEAR" else []
    call.emit(call.name, call[0], *call.known(1)[::-1], *layout, *(flags if any(flags) else []))


@converts("IF", "WHILE")
def _control(call: Call) -> None:
    graphs = [call.subgraph_at(call.option(field)) for field in ("first", "second")]
    references = [
        replace(call.builder.tensor(graph.name, NnapiType.SUBGRAPH, ()), nnapi=NnapiOperand(subgraph=graph))
        for graph in graphs
    ]
    leading = int(call.name == "IF")
    call.emit(call.name, *call.every_input[:leading], *references, *call.every_input[leading:])


@converts("RANK")
def _rank(call: Call) -> None:
    call.emit("CAST", [0 if call[0] in call.scalars else len(call[0].shape)])


@converts("SHAPE")
def _shape(call: Call) -> None:
    if call[0] in call.scalars:
        call.refuse("of a scalar")
    call.emit("SHAPE", call[0])


@converts("L2_NORMALIZATION")
def _l2_normalization(call: Call) -> None:
    if call.activation:
        call.refuse("with an activation")
    call.emit("L2_NORMALIZATION", call[0])


@converts("LSH_PROJECTION")
def _lsh_projection(call: Call) -> None:
    call.emit("LSH_PROJECTION", call[0], call[1], call.optional(2), call.option("projection"))


CONVERSIONS.update(
    ARG_MAX=lambda call: call.emit("ARGMAX", call[0], call.number(1)),
    ARG_MIN=lambda call: call.emit("ARGMIN", call[0], call.number(1)),
    ELU=lambda call: call.emit("ELU", call[0], 1.0),
    LOG_SOFTMAX=lambda call: call.emit("LOG_SOFTMAX", call[0], 1.0, -1),
    MIRROR_PAD=lambda call: call.emit("MIRROR_PAD", call[0], call.indices(1), call.option("mode")),
    PAD=lambda call: call.emit("PAD", call[0], call.indices(1)),
    SLICE=lambda call: call.emit("SLICE", call[0], call.indices(1), call.indices(2)),
    SPACE_TO_BATCH_ND=lambda call: call.emit("SPACE_TO_BATCH_ND", call[0], call.indices(1), call.indices(2)),
    SPLIT=lambda call: call.emit("SPLIT", call[1], call.number(0), len(call.outputs)),
    SPLIT_V=lambda call: call.emit("SPLIT_V", call[0], call.indices(1), call.number(2)),
    SQUARE=lambda call: call.emit("MUL", call[0], call[0], 0) if call[0].dtype.is_float else call.refuse("of integers"),
    TILE=lambda call: call.emit("TILE", call[0], call.indices(1)),
    TOPK_V2=lambda call: call.emit("TOPK_V2", call[0], call.number(1)),
)
