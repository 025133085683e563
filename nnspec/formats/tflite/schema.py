"""The parts of the `.tflite` schema that nnspec reads: the numbers of operators and types, and the slots of fields."""

from typing import ClassVar

from nnspec.formats import flatbuffer
from nnspec.formats.flatbuffer import fields, words

OPERATORS = words(
    "ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP FLOOR "
    "FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOGISTIC "
    "LSH_PROJECTION LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH "
    "SVDF TANH CONCAT_EMBEDDINGS SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN "
    "GATHER BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM "
    "STRIDED_SLICE BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM "
    "CAST PRELU MAXIMUM ARG_MAX MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN "
    "TRANSPOSE_CONV SPARSE_TO_DENSE TILE EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN "
    "FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV "
    "REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE RESIZE_NEAREST_NEIGHBOR LEAKY_RELU SQUARED_DIFFERENCE "
    "MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG "
    "QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND "
    "SELECT_V2 DENSIFY SEGMENT_SUM BATCH_MATMUL PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO "
    "RFFT2D CONV_3D IMAG REAL COMPLEX_ABS HASHTABLE HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL "
    "CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE BROADCAST_ARGS RANDOM_STANDARD_NORMAL BUCKETIZE "
    "RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE RELU_0_TO_1 UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX "
    "UNSORTED_SEGMENT_SUM ATAN2 UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR RIGHT_SHIFT "
)
_TYPES = words(
    "FLOAT32 FLOAT16 INT32 UINT8 INT64 STRING BOOL INT16 COMPLEX64 INT8 FLOAT64 COMPLEX128 UINT64 RESOURCE VARIANT "
    "UINT32 UINT16 INT4 BFLOAT16 INT2 UINT4 FLOAT8_E4M3FN FLOAT8_E5M2"
)
_TABLES = {
    "Model": "version:uint32 operator_codes:[Code] subgraphs:[Subgraph] description:uint32 buffers:[Buffer]",
    "Code": "small_code:int8 custom_code:string version:int32 code:int32",
    "Subgraph": "tensors:[Tensor] inputs:[int32] outputs:[int32] operators:[Operator] name:bytes",
    "Buffer": "data:bytes offset:uint64 size:uint64",
    "Tensor": "shape:[int32] type:Type buffer:uint32 name:bytes quantization:Quantization is_variable:bool "
    "sparsity:uint32 shape_signature:[int32] has_rank:bool variants:uint32 external_buffer:uint32",
    "Quantization": "min:uint32 max:uint32 scale:[float32] zero_point:[int64] details_type:uint8 "
    "details:uint32 axis:int32",
    "Operator": "opcode_index:uint32 inputs:[int32] outputs:[int32] options_type:Options options:union "
    "custom_options:bytes custom_format:uint8 mutated:uint32 intermediates:[int32] "
    "custom_offset:uint64 custom_size:uint64",
}
"""A `uint32` stands for the offset of a part that is not followed."""

_WINDOW = "padding:uint8 stride_w:int32 stride_h:int32"
_DILATION = "dilation_w:int32 dilation_h:int32"
_CELL = "activation:uint8 cell_clip:float32 projection_clip:float32"
_OPTIONS = {
    1: ("Conv2D", f"{_WINDOW} activation:uint8 {_DILATION} bias_type:Type"),
    2: ("DepthwiseConv2D", f"{_WINDOW} multiplier:int32 activation:uint8 {_DILATION}"),
    4: ("LSHProjection", "projection:uint8"),
    5: ("Pool2D", f"{_WINDOW} width:int32 height:int32 activation:uint8"),
    6: ("SVDF", "rank:int32 activation:uint8"),
    7: ("RNN", "activation:uint8"),
    8: ("FullyConnected", "activation:uint8 shuffled:uint8 keep_rank:bool asymmetric:bool bias_type:Type"),
    9: ("Softmax", "beta:float32"),
    10: ("Concatenation", "axis:int32 activation:uint8"),
    11: ("Add", "activation:uint8 shifts_int16:bool"),
    12: ("L2Norm", "activation:uint8"),
    13: ("LocalResponseNormalization", "radius:int32 bias:float32 alpha:float32 beta:float32"),
    14: ("LSTM", f"{_CELL} basic:uint8"),
    15: ("ResizeBilinear", "old_height:int32 old_width:int32 align_corners:bool half_pixel:bool"),
    17: ("Reshape", "shape:[int32]"),
    19: ("SpaceToDepth", "block:int32"),
    21: ("Mul", "activation:uint8"),
    23: ("Gather", "axis:int32 batch_axes:int32"),
    27: ("Reducer", "keep_dims:bool"),
    28: ("Sub", "activation:uint8 shifts_int16:bool"),
    29: ("Div", "activation:uint8"),
    30: ("Squeeze", "axes:[int32]"),
    31: ("SequenceRNN", "time_major:bool activation:uint8"),
    32: (
        "StridedSlice",
        "begin_mask:int32 end_mask:int32 ellipsis_mask:int32 new_axis_mask:int32 shrink_mask:int32 offset:bool",
    ),
    49: ("TransposeConv", f"{_WINDOW} activation:uint8 bias_type:Type"),
    59: ("Pack", "count:int32 axis:int32"),
    64: ("Unpack", "count:int32 axis:int32"),
    69: ("BidirectionalSequenceLSTM", f"{_CELL} merge:bool by_time:bool"),
    70: ("BidirectionalSequenceRNN", "time_major:bool activation:uint8 merge:bool"),
    71: ("UnidirectionalSequenceLSTM", f"{_CELL} time_major:bool asymmetric:bool diagonal:bool"),
    74: ("ResizeNearestNeighbor", "align_corners:bool half_pixel:bool"),
    75: ("LeakyRelu", "alpha:float32"),
    77: ("MirrorPad", "mode:uint8"),
    92: ("If", "first:int32 second:int32"),
    93: ("While", "first:int32 second:int32"),
    94: ("DepthToSpace", "block:int32"),
    101: ("BatchMatMul", "transpose_a:bool transpose_b:bool"),
}
"""By their tags in the union."""


class _Schema(flatbuffer.Schema):
    given_defaults: ClassVar = {"dilation_w": 1, "dilation_h": 1, "shifts_int16": True, "by_time": True}


SCHEMA = _Schema(
    "3",
    {"Type": _TYPES, "Options": tuple(_OPTIONS.get(tag, ("",))[0] for tag in range(max(_OPTIONS) + 1))},
    {name: fields(listing) for name, listing in (*_TABLES.items(), *_OPTIONS.values())},
)
