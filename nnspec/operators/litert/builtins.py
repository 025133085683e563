"""The one table that maps LiteRT's operators and options to operations, and back. `layout` explains its notation."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from nnspec.operators.litert import conditions as when
from nnspec.operators.litert.conditions import BROADCASTING, Defect, Refusal, exceeds, fixed_output, ranks
from nnspec.operators.litert.invocation import Condition
from nnspec.operators.litert.layout import Place, places
from nnspec.operators.nnapi.types import INT8, INT64, PER_CHANNEL, SYMM16


class Builtin(NamedTuple):
    name: str
    """LiteRT's name for it."""
    operator: str
    """The name of its declaration."""
    options: str
    """The name of its table of options, if it has one."""
    inputs: Sequence[Place]
    outputs: Sequence[Place]
    types: Mapping[str, int]
    """The types of the main operand that LiteRT runs it on, by numpy's names, with the version that each needs."""
    later: Mapping[int, Condition]
    """When else it needs a later version."""
    refusals: Sequence[Refusal]
    defects: Sequence[Defect]


BUILTINS: list[Builtin] = []
DETECTION = "TFLite_Detection_PostProcess"
"""The one custom operator."""

_TYPES = {"f": "float", "i": "int", "u": "uint", "b": "bool"}


def _row(
    names: str,
    options: str,
    inputs: str,
    types: str,
    *rules: Refusal | Defect,
    outputs: str = "*",
    later: Mapping[int, Condition] | None = None,
) -> None:
    """`names` is LiteRT's name, and the declaration's if that is another. `i8:2` is int8 from version 2."""
    name, _, operator = names.partition(" ")
    listed = (word.partition(":") for word in types.split())
    versions = {_TYPES[word[0]] + word[1:]: int(version or 1) for word, _, version in listed}
    refusals = [rule for rule in rules if isinstance(rule, Refusal)]
    defects = [rule for rule in rules if isinstance(rule, Defect)]
    layouts = places(inputs), places(outputs)
    BUILTINS.append(Builtin(name, operator or name, options, *layouts, versions, later or {}, refusals, defects))


def _option(name: str) -> Condition:
    return lambda use: use.options[name]


_QUANTIZED = "f32 u8 i8:2 i16:3"
_ANY = "f32 f16 b u8 i8 i16 i32 i64"

# Layers.
_WINDOW = "padding stride_w stride_h"
_DILATION = "=False dilation_w dilation_h"
_row(
    "CONV_2D", "Conv2D", f"0 1 2? {_WINDOW} activation {_DILATION}", "f32 u8 i8:3 i16:4",
    when.UINT8_BY_CHANNEL, when.NO_BIAS, when.IGNORED_ZERO_POINT, when.INT16_FILTER, when.HUGE_GAIN,
    later={
        2: when.is_hybrid,
        5: when.is_hybrid_by_channel,
        6: lambda use: use.x.shape[-1:] != use.weights.shape[-1:],
        7: when.has_int4_weights,
        8: when.has_narrow_bias,
    },
)  # fmt: skip
_row(
    "DEPTHWISE_CONV_2D", "DepthwiseConv2D", f"0 1 2! {_WINDOW} multiplier activation {_DILATION}", "f32 u8 i8:3 i16:5",
    when.UINT8_BY_CHANNEL, when.IGNORED_ZERO_POINT, when.INT16_FILTER, when.INT4_DEPTHWISE, when.HUGE_GAIN,
    when.NARROW_BIAS,
    later={
        2: lambda use: use.options["dilation_w"] * use.options["dilation_h"] != 1,
        4: when.is_hybrid,
        6: when.is_hybrid_by_channel,
        7: when.has_int4_weights,
    },
)  # fmt: skip
_row(
    "TRANSPOSE_CONV TRANSPOSE_CONV_2D", "TransposeConv", f"2 1 3! 0 {_WINDOW} activation =False", "f32 u8 i8:2 i16:2",
    when.UINT8_BY_CHANNEL, when.IGNORED_ZERO_POINT, when.HUGE_GAIN,
    later={2: when.is_hybrid, 3: lambda use: use.given(3), 4: _option("activation"), 5: when.has_narrow_bias},
)  # fmt: skip
_row(
    "FULLY_CONNECTED", "FullyConnected", "0 1 2? activation keep_dims asymmetric", "f32 u8 i8:4 i16:7",
    when.UINT8_BY_CHANNEL, when.HUGE_GAIN,
    later={
        3: when.is_hybrid,
        5: _option("keep_dims"),
        9: lambda use: when.is_hybrid(use) and use.options["asymmetric"],
        10: when.has_int4_weights,
        11: when.has_narrow_bias,
        12: when.is_hybrid_by_channel,
        13: lambda use: when.has_int4_weights(use) and use.x.dtype in SYMM16,
    },
)  # fmt: skip
_row(
    "BATCH_MATMUL", "BatchMatMul", "0 1 transpose_a transpose_b asymmetric", "f32 i8:2 i16:3", ranks(5),
    when.HUGE_GAIN, when.IGNORED_ZERO_POINTS, when.IGNORED_CHANNELS, when.MIXED_BATCHES,
    later={4: lambda use: when.is_hybrid(use) and use.options["asymmetric"]},
)  # fmt: skip
_POOL = f"0 {_WINDOW} width height activation =False"
_row("AVERAGE_POOL_2D", "Pool2D", _POOL, _QUANTIZED, when.IGNORED_SCALES)
_row("MAX_POOL_2D", "Pool2D", _POOL, _QUANTIZED, when.IGNORED_SCALES)
_row("L2_POOL_2D", "Pool2D", _POOL, "f32")
_row("SOFTMAX", "Softmax", "0 beta =-1", _QUANTIZED + " f16:4", fixed_output(256, 0))
_row("LOG_SOFTMAX", "LogSoftmax", "0 =1.0 =-1", "f32")
_row("L2_NORMALIZATION", "L2Norm", "0 =-1", "f32 u8 i8:2", ranks(4), fixed_output(128, 128))
_row(
    "LOCAL_RESPONSE_NORMALIZATION", "LocalResponseNormalization", "0 radius bias alpha beta =-1", "f32",
    Refusal("a rank other than 4", lambda use: len(use.x.shape) != 4), when.LAST_NEIGHBOUR,
)  # fmt: skip
_RESIZE, _IMAGES = "0 1 =False align_corners half_pixel", "f32 u8 i8:2 i16:4"
_row("RESIZE_BILINEAR", "ResizeBilinear", _RESIZE, _IMAGES, when.IGNORED_SCALES, later={3: _option("half_pixel")})
_row(
    "RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor", _RESIZE, _IMAGES, when.IGNORED_SCALES,
    later={3: lambda use: use.options["half_pixel"] or use.options["align_corners"]},
)  # fmt: skip
_row(
    f"{DETECTION} DETECTION_POSTPROCESS", "",
    "0-2 y_scale x_scale h_scale w_scale use_regular_nms max_detections max_classes_per_detection "
    "detections_per_class nms_score_threshold nms_iou_threshold num_classes",
    "f32 u8",
)  # fmt: skip

# Elementwise operators.
_SUM = "0 1 activation shifts_int16"
_row(
    "ADD", "Add", _SUM, "f32 u8 i32 i16 i8:2 i64:4 f16:6", BROADCASTING, when.SHIFTED_BROADCAST,
    later={3: lambda use: use.x.dtype in SYMM16 and not use.options["shifts_int16"], 5: when.is_unscaled},
)  # fmt: skip
_row(
    "SUB", "Sub", _SUM, "f32 u8 i32 i16 i8:2 i64:4", BROADCASTING,
    later={3: when.broadcasts_past(4), 5: lambda use: use.x.dtype in SYMM16 and not use.options["shifts_int16"]},
)  # fmt: skip
_row(
    "MUL", "Mul", "0 1 activation", "f32 u8 i32 i8:2 i16:4 i64:5 f16:8", BROADCASTING, when.HUGE_GAIN,
    later={3: lambda use: when.gain(use) >= 1, 7: when.is_unscaled},
)  # fmt: skip
_row("DIV", "Div", "0 1 activation", "f32 i32 u8 i8 i16", BROADCASTING, later={2: when.broadcasts_past(4)})
_row("ADD_N", "AddN", "0*", "f32 i32")
_row("ATAN2", "ATan2", "0 1", "f32", Refusal("to broadcast", when.broadcasts_past(0)))
_row("FLOOR_DIV", "FloorDiv", "0 1", "i32 f32:2 i8:3 i16:3", BROADCASTING)
_row("FLOOR_MOD", "FloorMod", "0 1", "f32 i32 i64 i8:2 i16:2", BROADCASTING)
_row("POW", "Pow", "0 1", "f32 i32", BROADCASTING)
_row("PRELU", "", "0 1", "f32 u8 i8 i16", BROADCASTING, when.LARGER_SLOPES, when.INT16_SLOPE)
_row("SQUARED_DIFFERENCE", "SquaredDifference", "0 1", "f32 i32 i8:2", BROADCASTING, when.FINE_SQUARES)
for _name in ("MAXIMUM", "MINIMUM"):
    _row(
        _name, "MaximumMinimum", "0 1", "f32 u8 i32 i64 i8:2 i16:4", BROADCASTING, when.IGNORED_SCALES,
        later={3: when.broadcasts_past(4)},
    )  # fmt: skip
for _name, _options, _further in (
    ("EQUAL", "Equal", "b i16:5"),
    ("NOT_EQUAL", "NotEqual", "b i16:4"),
    ("GREATER", "Greater", "i16:3"),
    ("GREATER_EQUAL", "GreaterEqual", "i16:3"),
    ("LESS", "Less", "i16:3"),
    ("LESS_EQUAL", "LessEqual", "i16"),
):
    _defects = (when.LARGE_SCALE, when.FEW_BITS) if "b" in _further else when.ORDERING
    _row(_name, _options, "0 1", f"f32 u8 i32 i64 i8:2 {_further}", BROADCASTING, *_defects)
_row("LOGICAL_AND", "LogicalAnd", "0 1", "b", BROADCASTING)
_row("LOGICAL_OR", "LogicalOr", "0 1", "b", BROADCASTING)
_row("LOGICAL_NOT", "LogicalNot", "0", "b")
_row("SELECT", "Select", "0-2", "f32 b u8 i16 i32 i64 i8:2", when.IGNORED_SCALES, later={3: exceeds(4)})
_row("SELECT_V2", "SelectV2", "0-2", "f32 b u8 i8 i16 i32 i64", BROADCASTING, when.IGNORED_SCALES)
_row("ABS", "Abs", "0", "f32 i8:2 i16:3 i32:5", when.HUGE_RATIO, later={4: when.is_unscaled})
_row("CEIL", "", "0", "f32")
_row("COS", "Cos", "0", "f32 f16:2")
_row("ELU", "", "0 =1.0", "f32 i8")
_row("EXP", "Exp", "0", "f32 i8:2 i16:2", when.COARSE_TABLE)
_row("FLOOR", "", "0", "f32")
_row("GELU", "Gelu", "0 approximate", "f32 u8:2 i8:2 i16:2")
_row("HARD_SWISH", "HardSwish", "0", "f32 u8 i8")
_row("LEAKY_RELU", "LeakyRelu", "0 alpha", "f32 u8 i8 i16:2", when.HUGE_RATIO)
_row("LOG", "", "0", "f32 i8:2 i16:2")
_row("LOGISTIC", "", "0", _QUANTIZED, fixed_output(256, 0))
_row("NEG", "Neg", "0", "f32 i32 i64")
_row("RELU", "", "0", "f32 u8:2 i8:2 i16:3", when.HUGE_RATIO)
_row("RELU6", "", "0", _QUANTIZED, when.HUGE_RATIO)
_row("RELU_0_TO_1", "", "0", "f32 u8 i8", when.HUGE_RATIO)
_row("RELU_N1_TO_1 RELU1", "", "0", "f32 u8 i8", when.HUGE_RATIO)
_row("ROUND", "", "0", "f32")
_row("RSQRT", "", "0", "f32 i8:2 i16:3")
_row("SIGN", "Sign", "0", "f32 i32:2")
_row("SIN", "", "0", "f32 f16:2")
_row("SQRT", "", "0", "f32 i8:2 i16:2")
_row("SQUARE", "Square", "0", "f32")
_row("TANH", "", "0", _QUANTIZED)

# Changes of type.
_row(
    "CAST", "Cast", "0", "f32 b u8 i16 i32 i64 i8:3 f16:5",
    later={3: lambda use: use.out.dtype in INT8, 5: lambda use: use.out.dtype.is_float and use.out.dtype.bits == 16},
)  # fmt: skip
_row("DENSIFY", "Densify", "0", "f32 f16 i8")
_row(
    "DEQUANTIZE", "Dequantize", "0", "u8 i8:2 i16:3 f16:3",
    Refusal("a result that is not float32", lambda use: use.out.dtype.bits != 32),
    later={5: lambda use: use.x.quantization.channel_scales, 6: lambda use: use.x.nnapi.is_int4},
)  # fmt: skip
_row(
    "QUANTIZE", "Quantize", "0", "f32 u8 i8 i16 i32", when.INT16_TO_UINT8, when.HUGE_RATIO,
    later={2: lambda use: use.out.dtype in SYMM16, 3: lambda use: use.out.quantization.channel_scales},
)  # fmt: skip

# Reductions.
for _name, _types, _rules in (
    ("MEAN", _QUANTIZED + " i32 i64", (when.HUGE_RATIO,)),
    ("SUM REDUCE_SUM", "f32 u8 i16 i32 i64 i8:2", (when.HUGE_RATIO,)),
    ("REDUCE_MAX", _QUANTIZED + " i32 i64", (when.ONE_SCALE,)),
    ("REDUCE_MIN", _QUANTIZED + " i32 i64", (when.ONE_SCALE,)),
    ("REDUCE_PROD", "f32 i32 i64", ()),
    ("REDUCE_ALL", "b", ()),
    ("REDUCE_ANY", "b", ()),
):
    _row(_name, "Reducer", "0 1 keep_dims", _types, *_rules)
_row("ARG_MAX ARGMAX", "ArgMax", "0 1", "f32 u8 i32 i8:2 b:3")
_row("ARG_MIN ARGMIN", "ArgMin", "0 1", "f32 u8 i32 i8:2 b:3")
_row("CUMSUM", "Cumsum", "0 1 exclusive reverse", "f32 i32 i64")
_row("TOPK_V2", "TopKV2", "0 1", _QUANTIZED + " i32 i64", later={3: lambda use: use.outputs[1].dtype in SYMM16})

# Operators that move values.
_BLOCKS = "f32 u8 i32 i64 i8:2"
_SEQUENCE: Mapping[int, Condition] = {3: lambda use: len(use.x.shape) != 4}
_PADDED = "f32 u8 i32 i64 i8:2 i16:3 b:5"
_row("BATCH_TO_SPACE_ND", "BatchToSpaceND", "0 1 =False 2", _BLOCKS + " i16:4", later=_SEQUENCE)
_row("SPACE_TO_BATCH_ND", "SpaceToBatchND", "0-2 =False", _BLOCKS + " i16:4", later=_SEQUENCE)
_row("DEPTH_TO_SPACE", "DepthToSpace", "0 block =False", _BLOCKS)
_row("SPACE_TO_DEPTH", "SpaceToDepth", "0 block =False", _BLOCKS)
_row("BROADCAST_TO", "BroadcastTo", "0 1", "f32:2 f16:2 b:2 u8:2 i32:2 i64:2 i8:3 i16:3")
_row("CONCATENATION", "Concatenation", "0* axis", _QUANTIZED + " b i32 i64 f16:6", when.ONE_INT8_SCALE)
_row(
    "DYNAMIC_UPDATE_SLICE", "DynamicUpdateSlice", "0-2", "f32 b u8 i8 i32 i64 f16:3 i16:4", ranks(8),
    later={2: lambda use: any(tensor and tensor.dtype in INT64 for tensor in use.inputs[2:])},
)  # fmt: skip
_row(
    "EMBEDDING_LOOKUP", "", "0 1", _ANY, when.SIGNED_TABLE, when.ODD_INT4_ROWS,
    later={4: lambda use: use.x.nnapi.is_int4 or use.x.dtype in PER_CHANNEL},
)  # fmt: skip
_row("EXPAND_DIMS", "ExpandDims", "0 1", _ANY)
_row("FILL", "Fill", "0 1", "f32 u8 i32 i64 b:2 i8:3 i16:3 f16:4", when.ONE_SCALE)
_row(
    "GATHER", "Gather", "0 axis 1 batch_axes", "f32 f16 u8 i32 i64 i8:2 b:3 i16:4",
    later={5: _option("batch_axes"), 6: lambda use: use.weights.dtype in SYMM16, 7: lambda use: use.x.nnapi.is_int4},
)  # fmt: skip
_row("GATHER_ND", "GatherNd", "0 1", "f32 u8 i8 i32 i64 i16:3 b:5", later={4: lambda use: use.weights.dtype in SYMM16})
_row("HASHTABLE_LOOKUP", "", "0-2", "f32 u8 i32")
_row("LSH_PROJECTION", "LSHProjection", "0 1 2! projection", "f32")
_row("MIRROR_PAD", "MirrorPad", "0 1 mode", _QUANTIZED + " b i32 i64", when.ONE_SCALE)
_row("ONE_HOT", "OneHot", "0-3 axis", "f32 b u8 i8 i32 i64")
_row("PACK", "Pack", "axis 0*", _QUANTIZED + " i32 i64", when.ONE_SCALE)
_row("PAD", "Pad", "0 1", _PADDED, ranks(5), later={4: exceeds(4)})
_row("PADV2 PAD_V2", "PadV2", "0-2", _PADDED, ranks(5), when.ONE_SCALE, later={4: exceeds(4)})
_row("RANGE", "Range", "0-2", "f32 i32 i64:2")
_row("RANK", "Rank", "0", _ANY)
_row("RESHAPE", "Reshape", "0 1", _ANY)
_row("REVERSE_V2 REVERSE", "ReverseV2", "0 1", "f32 f16 u8 i16 i32 i64 b:2 i8:3", ranks(8))
_row("SCATTER_ND", "ScatterNd", "0-2", "f32 b u8 i8 i32 i64")
_row("SHAPE", "Shape", "0", _ANY)
_row("SLICE", "Slice", "0-2", "f32 b u8 i32 i64 i8:2 i16:4 f16:8", later={5: exceeds(4)})
_row("SPLIT", "Split", "1 0 count", "f32 u8 i64 i8:2 i32:3 i16:4")
_row("SPLIT_V", "SplitV", "0-2", "f32 u8 i16 i32 i64 i8:2")
_row("SQUEEZE", "Squeeze", "0 axes", _ANY, ranks(8))
_row(
    "STRIDED_SLICE", "StridedSlice", "0-3 begin_mask end_mask shrink_mask ellipsis_mask new_axis_mask offset",
    "f32 u8 i16 i32 i64 i8:2 b:3",
    later={
        4: exceeds(4),
        6: lambda use: use.options["ellipsis_mask"] or use.options["new_axis_mask"],
        8: _option("offset"),
    },
)  # fmt: skip
_row("TILE", "Tile", "0 1", "f32 b u8 i16 i32 i64 i8:3")
_row(
    "TRANSPOSE", "Transpose", "0 1", "f32 u8 i32 i64 i8:2 b:3 i16:5 f16:9", ranks(8),
    later={4: exceeds(4), 6: exceeds(5), 8: exceeds(6)},
)  # fmt: skip
_row("UNPACK", "Unpack", "0 axis", "f32 i32 u8:2 i8:2 b:3 i16:4 f16:5", when.ONE_SCALE)
_row("ZEROS_LIKE", "ZerosLike", "0", "f32 i32 i64")

# Recurrent operators. Their states are variables, which they update in place.
_CELL = "0-19? activation cell_clip projection_clip"
_LSTM = when.SIGMOID, when.NO_ACTIVATION, when.WIDENING_PROJECTION
_row("RNN", "RNN", "0-4 activation", "f32", when.SIGMOID, outputs="@4 *")
_row("SVDF", "SVDF", "0-2 3? 4 rank activation =True", "f32 i8:3", when.SIGMOID, outputs="@4 *")
_row("UNIDIRECTIONAL_SEQUENCE_RNN", "SequenceRNN", "0-4 activation time_major", "f32", when.SIGMOID, outputs="* @4")
_row(
    "BIDIRECTIONAL_SEQUENCE_RNN", "BidirectionalSequenceRNN", "0-8 9-11? activation time_major merge", "f32",
    when.SIGMOID, when.BATCH_MAJOR_LINK, outputs="* @4 @8",
)  # fmt: skip
_row("LSTM", "LSTM", f"{_CELL} 20-23?", "f32", *_LSTM, outputs="- @18-19 *")
_row("LSTM BASIC_LSTM", "LSTM", "0-4 activation basic_kernel", "u8:2")
_row("LSTM INTEGER_LSTM", "LSTM", f"{_CELL} 20-23? ~0-4", "i8", when.COMPUTED_WEIGHTS, outputs="* @18-19")
_row(
    "UNIDIRECTIONAL_SEQUENCE_LSTM", "UnidirectionalSequenceLSTM", f"{_CELL} time_major 20-23?", "f32", *_LSTM,
    outputs="* @18-19",
)  # fmt: skip
_row(
    "UNIDIRECTIONAL_SEQUENCE_LSTM INTEGER_SEQUENCE_LSTM", "UnidirectionalSequenceLSTM",
    f"{_CELL} 20-23? ~0-4 time_major", "i8", when.COMPUTED_WEIGHTS, outputs="* @18-19",
)  # fmt: skip
_row(
    "BIDIRECTIONAL_SEQUENCE_LSTM", "BidirectionalSequenceLSTM",
    "0-47? activation cell_clip projection_clip merge by_time" + " =-" * 8, "f32", *_LSTM, when.LINKED_DEPTH,
    when.MERGED_BATCHES,
    outputs="* @35-38",
)  # fmt: skip

# Subgraphs and resource variables.
_row("IF", "If", "0 ^first ^second 1*", _ANY)
_row("WHILE", "While", "^first ^second 0*", _ANY)
_row("STABLEHLO_COMPOSITE", "StableHLOComposite", "^first 0*", _ANY)
_row("CALL_ONCE", "CallOnce", "^first", _ANY, outputs="-")
_row("VAR_HANDLE", "VarHandle", "", _ANY)
_row("READ_VARIABLE", "ReadVariable", "0", _ANY)
_row("ASSIGN_VARIABLE", "AssignVariable", "0 1", _ANY, outputs="-")
