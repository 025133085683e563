"""How the dialect spells TOSA's types and enums."""

from __future__ import annotations

from nnspec.model.dtypes import DType, TosaType

ELEMENTS: dict[DType, str] = {
    TosaType.BOOL: "i1",
    TosaType.INT4: "i4",
    TosaType.INT8: "i8",
    TosaType.INT16: "i16",
    TosaType.INT32: "i32",
    TosaType.INT48: "i48",
    TosaType.INT64: "i64",
    TosaType.FP16: "f16",
    TosaType.FP32: "f32",
    TosaType.BF16: "bf16",
    TosaType.FP8E4M3: "f8E4M3FN",
    TosaType.FP8E5M2: "f8E5M2",
    TosaType.SHAPE: "index",
}
ENUMS = {"nan_mode": "nan_mode", "mode": "resize_mode", "rounding_mode": "rounding_mode"}
"""The enum that each attribute takes."""
ENUM_VALUES = {"NEAREST": "NEAREST_NEIGHBOR", "UNKNOWN": "PROPAGATE"}  # integer operators may leave nan_mode unset
