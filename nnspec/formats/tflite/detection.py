"""The options of the custom operator that ends a single-shot detector. They are a flexbuffer."""

from collections.abc import Mapping
from typing import Any

from flatbuffers import flexbuffers

from nnspec.model.errors import InvalidError, require

KINDS = {
    **dict.fromkeys(
        ("y_scale", "x_scale", "h_scale", "w_scale", "nms_score_threshold", "nms_iou_threshold"), "float32"
    ),
    **dict.fromkeys(("max_detections", "max_classes_per_detection", "detections_per_class", "num_classes"), "int32"),
    "use_regular_nms": "bool",
}
_DEFAULTS = {"detections_per_class": 100}


def decoded(stored: bytes) -> dict[str, Any]:
    """Only numbers are taken, by name, so a damaged buffer cannot unfold."""
    options: dict[str, Any] = {}
    try:
        given = flexbuffers.GetRoot(stored).AsMap
        for name, kind in KINDS.items():
            try:
                entry = given[name]
            except KeyError:
                options[name] = _DEFAULTS.get(name, 0)
            else:
                number = entry.AsFloat if entry.IsFloat else entry.AsInt if entry.IsNumeric else entry.AsBool
                options[name] = float(number) if kind == "float32" else int(number)
    except Exception:  # the library has no error of its own
        raise InvalidError("its options are damaged") from None
    sizes = (abs(value) for name, value in options.items() if name != "nms_score_threshold")
    require(all(size < 2**31 for size in sizes), "an option is out of range")
    return options


def encoded(options: Mapping[str, Any]) -> bytes:
    return bytes(flexbuffers.Dumps(dict(options)))
