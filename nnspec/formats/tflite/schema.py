"""The parts of the `.tflite` schema that nnspec uses: the numbers of operators and types, and the slots of fields."""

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
    "STABLEHLO_LOGISTIC STABLEHLO_ADD STABLEHLO_DIVIDE STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_RESHAPE "
    "STABLEHLO_CLAMP STABLEHLO_CONCATENATE STABLEHLO_BROADCAST_IN_DIM STABLEHLO_CONVOLUTION STABLEHLO_SLICE "
    "STABLEHLO_CUSTOM_CALL STABLEHLO_REDUCE STABLEHLO_ABS STABLEHLO_AND STABLEHLO_COSINE STABLEHLO_EXPONENTIAL "
    "STABLEHLO_FLOOR STABLEHLO_LOG STABLEHLO_MINIMUM STABLEHLO_NEGATE STABLEHLO_OR STABLEHLO_POWER "
    "STABLEHLO_REMAINDER STABLEHLO_RSQRT STABLEHLO_SELECT STABLEHLO_SUBTRACT STABLEHLO_TANH STABLEHLO_SCATTER "
    "STABLEHLO_COMPARE STABLEHLO_CONVERT STABLEHLO_DYNAMIC_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_PAD "
    "STABLEHLO_IOTA STABLEHLO_DOT_GENERAL STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT STABLEHLO_WHILE STABLEHLO_GATHER "
    "STABLEHLO_TRANSPOSE DILATE STABLEHLO_RNG_BIT_GENERATOR REDUCE_WINDOW STABLEHLO_COMPOSITE STABLEHLO_SHIFT_LEFT "
    "STABLEHLO_CBRT STABLEHLO_CASE"
)
_TYPES = words(
    "FLOAT32 FLOAT16 INT32 UINT8 INT64 STRING BOOL INT16 COMPLEX64 INT8 FLOAT64 COMPLEX128 UINT64 RESOURCE VARIANT "
    "UINT32 UINT16 INT4 BFLOAT16 INT2 UINT4 FLOAT8_E4M3FN FLOAT8_E5M2"
)
_TABLES = {
    "Model": "version:uint32 operator_codes:[Code] subgraphs:[Subgraph] description:text buffers:[Buffer] "
    "metadata_buffers:uint32 metadata:uint32 signatures:[Signature]",
    "Code": "small_code:int8 custom_code:text version:int32 code:int32",
    "Subgraph": "tensors:[Tensor] inputs:[int32] outputs:[int32] operators:[Operator] name:text",
    "Signature": "inputs:[Port] outputs:[Port] key:text old_tag:uint32 subgraph:uint32",
    "Port": "name:text tensor:uint32",
    "Buffer": "data:bytes offset:uint64 size:uint64",
    "Tensor": "shape:[int32] type:Type buffer:uint32 name:text quantization:Quantization is_variable:bool "
    "sparsity:Sparsity shape_signature:[int32] has_rank:bool variants:uint32 external_buffer:uint32",
    "Quantization": "min:uint32 max:uint32 scale:[float32] zero_point:[int64] details_type:uint8 "
    "details:uint32 axis:int32",
    "Sparsity": "order:[int32] blocked_axes:[int32] levels:[Level]",
    "Level": "is_sparse:uint8 size:int32 segments_type:Indices segments:union indices_type:Indices indices:union",
    "Int32s": "values:[int32]",
    "Uint16s": "values:[uint16]",
    "Uint8s": "values:[uint8]",
    "Operator": "opcode_index:uint32 inputs:[int32] outputs:[int32] options_type:Options options:union "
    "custom_options:bytes custom_format:uint8 mutated:uint32 intermediates:[int32] "
    "custom_offset:uint64 custom_size:uint64 later_options_type:LaterOptions later_options:union",
}
"""A `uint32` stands for the offset of a part that is not followed."""

_OPTION_TAGS = words(
    "- Conv2D DepthwiseConv2D - LSHProjection Pool2D SVDF RNN FullyConnected Softmax Concatenation Add L2Norm "
    "LocalResponseNormalization LSTM ResizeBilinear - Reshape - SpaceToDepth - Mul Pad Gather BatchToSpaceND "
    "SpaceToBatchND Transpose Reducer Sub Div Squeeze SequenceRNN StridedSlice Exp TopKV2 Split LogSoftmax Cast "
    "Dequantize MaximumMinimum ArgMax Less Neg PadV2 Greater GreaterEqual LessEqual Select Slice TransposeConv - Tile "
    "ExpandDims Equal NotEqual Shape Pow ArgMin - Pack LogicalOr OneHot LogicalAnd LogicalNot Unpack FloorDiv Square "
    "ZerosLike Fill BidirectionalSequenceLSTM BidirectionalSequenceRNN UnidirectionalSequenceLSTM FloorMod Range "
    "ResizeNearestNeighbor LeakyRelu SquaredDifference MirrorPad Abs SplitV - ReverseV2 AddN GatherNd Cos - Rank - - "
    "Quantize - HardSwish If While DepthToSpace - - ScatterNd SelectV2 Densify - BatchMatMul Cumsum CallOnce "
    "BroadcastTo - - - - - - VarHandle ReadVariable AssignVariable - - Gelu DynamicUpdateSlice - - - - ATan2 Sign"
)
LATER_OPTION_TAGS = (*"-" * 21, "StableHLOComposite")
"""The schema has a second union of options, since a tag has only one byte."""

_WINDOW = "padding:uint8 stride_w:int32 stride_h:int32"
_DILATION = "dilation_w:int32 dilation_h:int32"
_CELL = "activation:uint8 cell_clip:float32 projection_clip:float32"
_OPTIONS = dict.fromkeys(sorted({*_OPTION_TAGS} - {"-"}), "") | {
    **dict.fromkeys(("Add", "Sub"), "activation:uint8 shifts_int16:bool"),
    **dict.fromkeys(("Mul", "Div", "L2Norm", "RNN"), "activation:uint8"),
    **dict.fromkeys(("ArgMax", "ArgMin", "Shape"), "output_type:Type"),
    **dict.fromkeys(("DepthToSpace", "SpaceToDepth"), "block:int32"),
    **dict.fromkeys(("If", "While"), "first:int32 second:int32"),
    **dict.fromkeys(("Pack", "Unpack"), "count:int32 axis:int32"),
    **dict.fromkeys(("Split", "SplitV"), "count:int32"),
    "BatchMatMul": "transpose_a:bool transpose_b:bool asymmetric:bool",
    "BidirectionalSequenceLSTM": f"{_CELL} merge:bool by_time:bool",
    "BidirectionalSequenceRNN": "time_major:bool activation:uint8 merge:bool",
    "CallOnce": "first:int32",
    "Cast": "input_type:Type output_type:Type",
    "Concatenation": "axis:int32 activation:uint8",
    "Conv2D": f"{_WINDOW} activation:uint8 {_DILATION} bias_type:Type",
    "Cumsum": "exclusive:bool reverse:bool",
    "DepthwiseConv2D": f"{_WINDOW} multiplier:int32 activation:uint8 {_DILATION}",
    "FullyConnected": "activation:uint8 shuffled_weights:uint8 keep_dims:bool asymmetric:bool bias_type:Type "
    "quantization_spec:uint32",
    "Gather": "axis:int32 batch_axes:int32",
    "Gelu": "approximate:bool",
    "LeakyRelu": "alpha:float32",
    "LocalResponseNormalization": "radius:int32 bias:float32 alpha:float32 beta:float32",
    "LSHProjection": "projection:uint8",
    "LSTM": f"{_CELL} basic_kernel:uint8",
    "MirrorPad": "mode:uint8",
    "OneHot": "axis:int32",
    "Pool2D": f"{_WINDOW} width:int32 height:int32 activation:uint8",
    "Reducer": "keep_dims:bool",
    "Reshape": "shape:[int32]",
    "ResizeBilinear": "old_height:int32 old_width:int32 align_corners:bool half_pixel:bool",
    "ResizeNearestNeighbor": "align_corners:bool half_pixel:bool",
    "SequenceRNN": "time_major:bool activation:uint8",
    "Softmax": "beta:float32",
    "Squeeze": "axes:[int32]",
    "StableHLOComposite": "name:text first:int32 attributes:bytes attributes_format:uint8 version:int32",
    "StridedSlice": "begin_mask:int32 end_mask:int32 ellipsis_mask:int32 new_axis_mask:int32 shrink_mask:int32 "
    "offset:bool",
    "SVDF": "rank:int32 activation:uint8",
    "TransposeConv": f"{_WINDOW} activation:uint8 bias_type:Type",
    "UnidirectionalSequenceLSTM": f"{_CELL} time_major:bool asymmetric:bool diagonal_weights:bool",
    "VarHandle": "container:text shared_name:text",
}


class _Schema(flatbuffer.Schema):
    identifier: ClassVar = b"TFL3"
    data_alignment: ClassVar = 16
    given_defaults: ClassVar = {"dilation_w": 1, "dilation_h": 1, "shifts_int16": True, "by_time": True}


SCHEMA = _Schema(
    "3",
    {
        "Type": _TYPES,
        "Options": _OPTION_TAGS,
        "LaterOptions": LATER_OPTION_TAGS,
        "Indices": ("-", "Int32s", "Uint16s", "Uint8s"),
    },
    {name: fields(listing) for name, listing in (_TABLES | _OPTIONS).items()},
)
