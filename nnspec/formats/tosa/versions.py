"""The schema of each version. From 0.50 to 0.90 numbers and slots were only appended; 1.0 renumbered them all."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Any

from nnspec.formats.flatbuffer import fields, words
from nnspec.formats.tosa.schema import Schema
from nnspec.model.errors import InvalidError

READABLE = ("0.50", "0.51", "0.60", "0.70", "0.80", "0.90", "1.0", "1.1")
WRITTEN = {"1.0": (1, 0, 0), "1.1": (1, 1, 0), "0.80": (0, 80, 0), "0.60": (0, 60, 0)}
"""The numbers written for each version. Arm's 0.80.0 library refuses a file marked 0.80.1, but not the reverse."""

EARLY_DRAFT = (
    "an early draft of TOSA 1.0, whose operators, types and attributes are not yet those of 1.0 itself; "
    "write the graph again with newer tools"
)

_SHARED = {
    "Version": "_major:int32 _minor:int32 _patch:int32 _draft:bool",
    "TosaGraph": "version:Version regions:[TosaRegion]",
    "TosaRegion": "name:string blocks:[TosaBasicBlock]",
    "TosaBasicBlock": "name:string operators:[TosaOperator] tensors:[TosaTensor] inputs:[string] outputs:[string]",
    "TosaOperator": "op:Op attribute_type:Attribute attribute:union inputs:[string] outputs:[string]",
    "TosaTensor": "name:string shape:[int32] type:DType data:bytes variable:bool is_unranked:bool variable_name:string",
}
_RESIZE_MODES = words("UNKNOWN NEAREST BILINEAR")
_CUSTOM = "operator_name:string domain_name:string implementation_attrs:bytes"

# TOSA 1.0 and the 1.1 draft. Each operator has an attribute table of its own, and the two have the same number.

_OPERATORS = words("""
    ARGMAX AVG_POOL2D CONV2D CONV3D DEPTHWISE_CONV2D FFT2D MATMUL MAX_POOL2D RFFT2D TRANSPOSE_CONV2D CLAMP ERF SIGMOID
    TANH ADD ARITHMETIC_RIGHT_SHIFT BITWISE_AND BITWISE_OR BITWISE_XOR INTDIV LOGICAL_AND LOGICAL_LEFT_SHIFT
    LOGICAL_RIGHT_SHIFT LOGICAL_OR LOGICAL_XOR MAXIMUM MINIMUM MUL POW SUB TABLE ABS BITWISE_NOT CEIL CLZ COS EXP FLOOR
    LOG LOGICAL_NOT NEGATE RECIPROCAL RSQRT SIN SELECT EQUAL GREATER GREATER_EQUAL REDUCE_ALL REDUCE_ANY REDUCE_MAX
    REDUCE_MIN REDUCE_PRODUCT REDUCE_SUM CONCAT PAD RESHAPE REVERSE SLICE TILE TRANSPOSE GATHER SCATTER RESIZE CAST
    RESCALE CONST IDENTITY CUSTOM COND_IF WHILE_LOOP VARIABLE VARIABLE_WRITE VARIABLE_READ CONST_SHAPE
""")
_DRAFT_OPERATORS = words("""
    MATMUL_T_BLOCK_SCALED CAST_FROM_BLOCK_SCALED CAST_TO_BLOCK_SCALED DIM CONCAT_SHAPE ADD_SHAPE SUB_SHAPE MUL_SHAPE
    SLICE_SHAPE EXP2_SHAPE LOG2_CEIL_SHAPE LOG2_FLOOR_SHAPE MAX_SHAPE MIN_SHAPE MOD_SHAPE DIV_CEIL_SHAPE DIV_FLOOR_SHAPE
    ASSERT_EQUAL_SHAPE CONV2D_BLOCK_SCALED MAX_POOL2D_ADAPTIVE AVG_POOL2D_ADAPTIVE RESHAPE_BLOCK_SCALED
    ROW_GATHER_BLOCK_SCALED ROW_GATHER MATMUL_T ARGMIN
""")
_TYPES = words("UNKNOWN BOOL INT4 INT8 INT16 INT32 INT48 FP32 FP16 BF16 SHAPE FP8E4M3 FP8E5M2")
_DRAFT_TYPES = words("FP6E2M3 FP6E3M2 FP4E2M1 FP8UE8M0 INT64 MXINT8")
BLOCK_SCALED = frozenset({*_DRAFT_TYPES, *(name for name in _DRAFT_OPERATORS if "BLOCK_SCALED" in name)} - {"INT64"})
"""The types and operators of the block-scaled formats."""
_SPELLINGS = {word.upper(): word for word in words("ArgMax ArgMin FFT2d IntDiv MatMul RFFT2d")}
_NAN_MODE = "nan_mode:NanPropagationMode"
_ATTRIBUTES = {
    "ARGMAX ARGMIN REDUCE_MAX REDUCE_MIN": f"axis:int32 {_NAN_MODE}",
    "ARITHMETIC_RIGHT_SHIFT": "round:bool",
    "ASSERT_EQUAL_SHAPE": "allow_broadcast:bool",
    "AVG_POOL2D": "kernel:[int32] stride:[int32] pad:[int32] acc_type:DType",
    "AVG_POOL2D_ADAPTIVE": "acc_type:DType",
    "CAST": "input_unsigned:bool",
    "CLAMP": f"min_val:bytes max_val:bytes {_NAN_MODE}",
    "CONCAT DIM REDUCE_ALL REDUCE_ANY REDUCE_PRODUCT REDUCE_SUM REVERSE": "axis:int32",
    "COND_IF": "then_graph:string else_graph:string",
    "CONV2D CONV3D DEPTHWISE_CONV2D": "pad:[int32] stride:[int32] dilation:[int32] local_bound:bool acc_type:DType",
    "CUSTOM": _CUSTOM,
    "FFT2D": "inverse:bool local_bound:bool",
    "MAXIMUM MAX_POOL2D_ADAPTIVE MINIMUM": _NAN_MODE,
    "MAX_POOL2D": f"kernel:[int32] stride:[int32] pad:[int32] {_NAN_MODE}",
    "RESCALE": "scale32:bool rounding_mode:RoundingMode per_channel:bool input_unsigned:bool output_unsigned:bool",
    "RESIZE": "mode:ResizeMode",
    "RFFT2D": "local_bound:bool",
    "TRANSPOSE": "perms:[int32]",
    "TRANSPOSE_CONV2D": "out_pad:[int32] stride:[int32] local_bound:bool acc_type:DType",
    "WHILE_LOOP": "cond_graph:string body_graph:string",
    " ".join(BLOCK_SCALED.intersection(_DRAFT_OPERATORS)): "block_size:BlockSize",
}
_APPENDED = {
    "TosaGraph": "software_version:SoftwareVersion compatibility:SerializationCompatibility",
    "TosaBasicBlock": "shapes:[TosaShape]",
    "TosaOperator": "location:OpLocation",
    "TosaTensor": "offset:uint64 size:uint64 scale_type:DType scale_data:bytes block_shape:BlockShape "
    "scale_offset:uint64 scale_size:uint64",
    "TosaShape": "name:string rank:uint32 data:bytes",
    "OpLocation": "text:string",
    "SoftwareVersion": "_major:int32 _minor:int32 _micro:int32 _modifier:string",
    "SerializationCompatibility": "min_reader_version:SoftwareVersion features:uint64",
}
SCALE_FIELDS = words("scale_type scale_data block_shape scale_offset scale_size")
"""The fields of a tensor that only a block-scaled one sets."""


def _current(version: str) -> Schema:
    """The schema of 1.0 or the draft, which only appends. Arm's tools write the added fields into 1.0 files too."""
    operators, types = (
        (_OPERATORS, _TYPES) if version == "1.0" else (_OPERATORS + _DRAFT_OPERATORS, _TYPES + _DRAFT_TYPES)
    )
    tables = {name: f"{_SHARED.get(name, '')} {_APPENDED.get(name, '')}" for name in _SHARED | _APPENDED}
    attributes = {name: _table_name(name) for name in operators}
    listings = {name: listing for names, listing in _ATTRIBUTES.items() for name in names.split()}
    tables |= {table: listings.get(name, "") for name, table in attributes.items()}
    enums = {
        "Op": ("UNKNOWN", *operators),
        "Attribute": ("NONE", *attributes.values()),
        "DType": types,
        "ResizeMode": _RESIZE_MODES,
        "NanPropagationMode": words("UNKNOWN PROPAGATE IGNORE"),
        "RoundingMode": words("UNKNOWN SINGLE_ROUND INEXACT_ROUND DOUBLE_ROUND"),
        "BlockShape": ("UNKNOWN", *[""] * 31, "BLOCK_SHAPE_32"),
        "BlockSize": ("UNKNOWN", "BLOCK_SIZE_1", *[""] * 30, "BLOCK_SIZE_32"),
    }
    later = {"Op": _DRAFT_OPERATORS, "DType": _DRAFT_TYPES} if version == "1.0" else {}
    return Schema(version, enums, {name: fields(listing) for name, listing in tables.items()}, attributes, later)


def _table_name(operator: str) -> str:
    return "".join(_SPELLINGS.get(word) or word.capitalize() for word in operator.split("_")) + "Attribute"


# Before 1.0.

_OLD_OPERATORS = words("""
    UNKNOWN ARGMAX AVG_POOL2D CONV2D CONV3D DEPTHWISE_CONV2D FULLY_CONNECTED MATMUL MAX_POOL2D TRANSPOSE_CONV2D CLAMP
    RESERVED SIGMOID TANH ADD ARITHMETIC_RIGHT_SHIFT BITWISE_AND BITWISE_OR BITWISE_XOR INTDIV LOGICAL_AND
    LOGICAL_LEFT_SHIFT LOGICAL_RIGHT_SHIFT LOGICAL_OR LOGICAL_XOR MAXIMUM MINIMUM MUL POW SUB TABLE ABS BITWISE_NOT CEIL
    CLZ EXP FLOOR LOG LOGICAL_NOT NEGATE RECIPROCAL RSQRT SELECT EQUAL GREATER GREATER_EQUAL REDUCE_ANY REDUCE_ALL
    REDUCE_MAX REDUCE_MIN REDUCE_PRODUCT REDUCE_SUM CONCAT PAD RESHAPE REVERSE SLICE TILE TRANSPOSE GATHER SCATTER
    RESIZE CAST RESCALE CONST IDENTITY CUSTOM COND_IF WHILE_LOOP FFT2D RFFT2D ERF DIM CONST_SHAPE CONCAT_SHAPE ADD_SHAPE
    SUB_SHAPE MUL_SHAPE DIV_SHAPE
""")
_LAST_OPERATOR = {"0.80": "DIM", "0.90": "DIV_SHAPE"}
_OLD_TYPES = words("UNKNOWN BOOL UINT8 INT4 INT8 INT16 INT32 INT48 FP32 UINT16 FP16 BF16 SHAPE")
_ZERO_POINTS = "input_zp:int32 weight_zp:int32 {accumulator}"
# In the union's order: each table, the operators that take it, and its fields.
_OLD_ATTRIBUTES = {
    "Pool": (
        "AVG_POOL2D MAX_POOL2D",
        "pad:[int32] kernel:[int32] stride:[int32] input_zp:int32 output_zp:int32 accum_dtype:DType",
    ),
    "Conv": (
        "CONV2D CONV3D DEPTHWISE_CONV2D",
        f"pad:[int32] stride:[int32] dilation:[int32] {_ZERO_POINTS} local_bound:bool",
    ),
    "TransposeConv": (
        "TRANSPOSE_CONV2D",
        f"out_pad:[int32] stride:[int32] output_shape:[int32] {_ZERO_POINTS} local_bound:bool",
    ),
    "Pad": ("PAD", "padding:[int32] pad_const_int:int32 pad_const_fp:float"),
    "Axis": (
        "ARGMAX CONCAT DIM REVERSE REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PRODUCT REDUCE_SUM",
        "axis:int32",
    ),
    "Reshape": ("RESHAPE", "new_shape:[int32]"),
    "Slice": ("SLICE", "start:[int32] size:[int32]"),
    "Tile": ("TILE", "multiples:[int32]"),
    "Resize": ("RESIZE", "scale:[int16] offset:[int16] border:[int16] mode:ResizeMode"),
    "Clamp": ("CLAMP", "min_int:int32 max_int:int32 min_fp:float max_fp:float"),
    "Rescale": (
        "RESCALE",
        "input_zp:int32 output_zp:int32 multiplier:[int32] shift:[int32] scale32:bool double_round:bool "
        "per_channel:bool input_unsigned:bool output_unsigned:bool",
    ),
    "Mul": ("MUL", "shift:int32"),
    "ArithmeticRightShift": ("ARITHMETIC_RIGHT_SHIFT", "round:bool"),
    "CondIf": ("COND_IF", "then_branch:string else_branch:string"),
    "WhileLoop": ("WHILE_LOOP", "cond_branch:string body_branch:string"),
    "Transpose": ("TRANSPOSE", "perms:[int32]"),
    "Table": ("TABLE", "table:[int16]"),
    "MatMul": ("MATMUL", "a_zp:int32 b_zp:int32 {accumulator}"),
    "FullyConnected": ("FULLY_CONNECTED", _ZERO_POINTS),
    "Negate": ("NEGATE", "input1_zp:int32 output_zp:int32"),
    "Custom": ("CUSTOM", _CUSTOM),
    "FFT": ("FFT2D", "inverse:bool local_bound:bool"),
    "RFFT": ("RFFT2D", "local_bound:bool"),
}


def _old(version: str, has_regions: bool) -> Schema:
    """The schema of a 0.x version. It keeps later slots, since text shows the fields of the schema that printed it."""
    accumulator = "accum_dtype:DType" if version <= "0.60" else ""  # drafts before 0.60 had it, and none say so
    tables = _SHARED if has_regions else _SHARED | {"TosaGraph": "version:Version blocks:[TosaBasicBlock]"}
    named = {f"{name}Attribute": entry for name, entry in _OLD_ATTRIBUTES.items()}
    if version < "0.80":
        del named["RFFTAttribute"]
    tables = tables | {name: listing.format(accumulator=accumulator) for name, (_, listing) in named.items()}
    operators = _OLD_OPERATORS.index(_LAST_OPERATOR.get(version, "RFFT2D")) + 1
    types = len(_OLD_TYPES) if version >= "0.80" else _OLD_TYPES.index("SHAPE")
    enums = {
        "Op": _OLD_OPERATORS[:operators],
        "Attribute": ("NONE", *named),
        "DType": _OLD_TYPES[:types],
        "ResizeMode": _RESIZE_MODES,
    }
    return Schema(
        version,
        enums,
        tables={name: fields(listing) for name, listing in tables.items()},
        attributes={operator: name for name, (users, _) in named.items() for operator in users.split()},
        later={"Op": _OLD_OPERATORS[operators:], "DType": _OLD_TYPES[types:]},
        aliases={"identifier": "operator_name", "config": "domain_name"},
    )


@cache
def schema_of(version: str, has_regions: bool = True) -> Schema:
    return _current(version) if version >= "1.0" else _old(version, has_regions)


def recorded(version: Mapping[str, Any] | None, has_regions: bool) -> Schema:
    """The schema that a file's `version` table calls for. Up to 0.60 a file leaves it empty."""
    major, minor = (version["_major"], version["_minor"]) if version else (-1, -1)
    name = "0.60" if major <= 0 and minor < 0 else f"{max(major, 0)}.{minor}"
    if name == "0.100":
        raise InvalidError(f"TOSA 0.100 is {EARLY_DRAFT}")
    if name not in READABLE:
        raise InvalidError(f"TOSA {name} is not a version that nnspec reads: those are {', '.join(READABLE)}")
    return schema_of(name, has_regions or name > "0.60")
