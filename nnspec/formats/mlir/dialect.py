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
DEFAULTS = {"nan_mode": "PROPAGATE", "local_bound": False}
"""The attributes that may be left out."""
BLOCK_SCALED_ELEMENTS = ("f4E2M1FN", "f6E2M3FN", "f6E3M2FN", "f8E8M0FNU", "!tosa.mxint8", "!tosa.block_scaled")
OLD_ATTRIBUTES = (
    *(
        "value",
        "quantization_info",
        "new_shape",
        "start",
        "size",
        "multiples",
        "out_shape",
        "border",
        "offset",
        "scale",
    ),
    *("min_int", "max_int", "min_fp", "max_fp", "shift", "multiplier", "double_round", "input_zp", "output_zp"),
)
"""The attributes that only the dialect before TOSA 1.0 has."""
