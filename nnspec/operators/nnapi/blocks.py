"""How real models combine the operators, and which of them compilers rewrite. `generate` favours these."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from nnspec.operators.nnapi.padding import EDGES, Scheme

RESCALE = "QUANTIZE"
"""The operator with which a LiteRT model changes a tensor's quantization."""

_CONVOLUTIONS = "CONV_2D DEPTHWISE_CONV_2D"
_WEIGHTED = f"{_CONVOLUTIONS} FULLY_CONNECTED"
_POOLS = "AVERAGE_POOL_2D MAX_POOL_2D"
_CLAMPS = "RELU RELU6"
_ARITHMETIC = "ADD MUL SUB"
_RESIZES = "RESIZE_NEAREST_NEIGHBOR RESIZE_BILINEAR"

_WEIGHTS = {
    14: _CONVOLUTIONS,
    10: f"FULLY_CONNECTED {_POOLS} PAD RESHAPE TRANSPOSE",
    7: f"{RESCALE} {_CLAMPS} TRANSPOSE_CONV_2D CONCATENATION",
    4.5: f"{_ARITHMETIC} {_RESIZES} MEAN",
    3: "BATCH_MATMUL REDUCE_SUM SOFTMAX LOGISTIC TANH HARD_SWISH LEAKY_RELU PAD_V2 STRIDED_SLICE SLICE SPLIT",
    0.25: "EQUAL NOT_EQUAL GREATER GREATER_EQUAL LESS LESS_EQUAL SELECT SELECT_V2 RANK SHAPE FLOOR_DIV FLOOR_MOD",
}
WEIGHTS = {operator: weight for weight, operators in _WEIGHTS.items() for operator in operators.split()}
"""How often networks have an operator, if not 1: layers most, and then what compilers fold into a neighbour."""


class BlockStep(NamedTuple):
    """One operation of a block. Tensor 0 is the block's input, and tensor n is the result of its nth step."""

    operators: str
    """The operators of which any one will do."""
    reads: Sequence[int] = (-1,)
    choices: Mapping[str, Any] = {}
    """The choices of its recipe that the block makes, by name."""
    like: int | None = None
    """The tensor whose number of channels the result has, or whose quantization if the step is a rescale."""


def _window(side: int, stride: int = 1, scheme: Scheme = Scheme.SAME) -> dict[str, Any]:
    pads = dict.fromkeys((edge for edges in EDGES for edge in edges), side // 2 * (scheme is Scheme.SAME))
    plain = {"dilation": (1, 1), "nchw": False, "multiplier": 1, "groups": 1, "global": False}
    return {"window": (side, side), "stride": (stride, stride), "padding.scheme": scheme, **pads, **plain}


_POINTWISE, _SAME = _window(1), _window(3)
_OVER_THE_IMAGE = {"reduced": "inner", "keep_dims": 1, "global": True, "nchw": False}
_OVER_CHANNELS = {"reduced": "last", "keep_dims": 1}
_ROWS = {"flattens": False, "keep_dims": True}
_CONSTANT = {"constant operands": "some", "broadcast": "channels"}
_ON_CHANNELS = {"operands": 3, "axes after the axis": 0}

BLOCKS: Mapping[str, Sequence[BlockStep]] = {
    "a residual block": [
        BlockStep("CONV_2D", choices=_SAME),
        BlockStep("CONV_2D", choices=_SAME, like=0),
        BlockStep("ADD", (0, 2)),
        BlockStep(_CLAMPS),
    ],
    "a residual block with a projection": [
        BlockStep("CONV_2D", choices=_window(3, stride=2)),
        BlockStep("CONV_2D", (0,), _window(1, stride=2), like=1),
        BlockStep("ADD", (1, 2)),
    ],
    "an inverted residual block": [
        BlockStep("CONV_2D", choices=_POINTWISE),
        BlockStep("DEPTHWISE_CONV_2D", choices=_SAME),
        BlockStep("CONV_2D", choices=_POINTWISE, like=0),
        BlockStep("ADD", (3, 0)),
    ],
    "a separable convolution": [BlockStep("DEPTHWISE_CONV_2D"), BlockStep("CONV_2D", choices=_POINTWISE)],
    "squeeze and excite": [
        BlockStep("MEAN AVERAGE_POOL_2D", choices=_OVER_THE_IMAGE),
        BlockStep("CONV_2D", choices=_POINTWISE, like=0),
        BlockStep("LOGISTIC"),
        BlockStep("MUL", (0, 3)),
    ],
    "branches that are concatenated": [
        BlockStep("CONV_2D", choices=_POINTWISE),
        BlockStep(f"{_CONVOLUTIONS} {_POOLS}", (0,), _SAME),
        BlockStep(RESCALE, like=1),
        BlockStep("CONCATENATION", (1, 3), _ON_CHANNELS),
    ],
    "a pyramid of pools": [
        BlockStep(_POOLS, choices=_SAME),
        BlockStep(_POOLS, (0,), _window(5)),
        BlockStep("CONCATENATION", (0, 1, 2), {**_ON_CHANNELS, "operands": 4}),
    ],
    "a skip connection around a smaller image": [
        BlockStep(_POOLS, choices=_window(2, stride=2, scheme=Scheme.VALID)),
        BlockStep(_RESIZES, choices={"factor": 2.0, "nchw": False}),
        BlockStep("CONCATENATION ADD", (0, 2), _ON_CHANNELS),
    ],
    "padding before a window": [
        BlockStep("PAD PAD_V2 MIRROR_PAD PAD"),
        BlockStep(f"{_CONVOLUTIONS} {_POOLS}", choices={"padding.scheme": Scheme.VALID, "nchw": False}),
    ],
    "a layer with its scale, offset and activation apart": [
        BlockStep(_WEIGHTED, choices={"activation": 0}),
        BlockStep("MUL", choices={**_CONSTANT, "activation": 0}),
        BlockStep("ADD SUB", choices=_CONSTANT),
        BlockStep(f"{_CLAMPS} HARD_SWISH LEAKY_RELU PRELU"),
    ],
    "a layer between transposes": [
        BlockStep("TRANSPOSE", choices={"permutation": [0, 2, 3, 1]}),
        BlockStep(f"{_CONVOLUTIONS} {_POOLS} {_ARITHMETIC} RELU"),
        BlockStep("TRANSPOSE", choices={"permutation": [0, 3, 1, 2]}),
    ],
    "a dilated convolution by way of the batch": [
        BlockStep("SPACE_TO_BATCH_ND", choices={"block": (2, 2), "nchw": False}),
        BlockStep(_CONVOLUTIONS, choices=_SAME),
        BlockStep("BATCH_TO_SPACE_ND", choices={"block": (2, 2), "nchw": False}),
    ],
    "a classifier's head": [
        BlockStep("MEAN AVERAGE_POOL_2D MAX_POOL_2D", choices=_OVER_THE_IMAGE),
        BlockStep("RESHAPE", choices={"new shape": "batches"}),
        BlockStep("FULLY_CONNECTED"),
        BlockStep("SOFTMAX"),
    ],
    "a gate": [BlockStep(_WEIGHTED), BlockStep("LOGISTIC TANH LOGISTIC"), BlockStep("MUL", (1, 2))],
    "a residual perceptron": [
        BlockStep("FULLY_CONNECTED", choices=_ROWS),
        BlockStep("FULLY_CONNECTED", choices=_ROWS, like=0),
        BlockStep("ADD", (0, 2)),
    ],
    "attention": [
        BlockStep("FULLY_CONNECTED", choices=_ROWS),
        BlockStep("FULLY_CONNECTED", (0,), _ROWS, like=1),
        BlockStep("BATCH_MATMUL", (1, 2), {"transpose_a": False, "transpose_b": True}),
        BlockStep("SOFTMAX"),
        BlockStep("BATCH_MATMUL", (4, 2), {"transpose_a": False, "transpose_b": False}),
    ],
    "a layer normalization": [
        BlockStep("MEAN", choices=_OVER_CHANNELS),
        BlockStep("SUB", (0, 1), {"activation": 0, "broadcast": "rows"}),
        BlockStep("MUL", (2, 2), {"activation": 0}),
        BlockStep("MEAN", choices=_OVER_CHANNELS),
        BlockStep("RSQRT"),
        BlockStep("MUL", (2, 5)),
    ],
    "an operation on constants alone": [
        BlockStep(f"TRANSPOSE RESHAPE PAD {RESCALE} {_ARITHMETIC} RELU", (), {"constant operands": "all"}),
        BlockStep(f"{_ARITHMETIC} BATCH_MATMUL CONCATENATION", choices={"constant operands": "none", "operands": 3}),
    ],
}
