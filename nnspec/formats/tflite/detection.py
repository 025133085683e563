"""The custom operator that ends a single-shot detector."""

from dataclasses import replace

from flatbuffers import flexbuffers

from nnspec.formats.tflite.call import Call, converts
from nnspec.model.dtypes import NnapiType
from nnspec.model.errors import InvalidError, require
from nnspec.model.graph import DYNAMIC, Quantization, Tensor

NAME = "TFLite_Detection_PostProcess"
_SCALES = ("y_scale", "x_scale", "h_scale", "w_scale")
_DEFAULTS = dict.fromkeys(
    (*_SCALES, "nms_score_threshold", "nms_iou_threshold", "max_detections", "num_classes"), 0.0
) | {
    "max_classes_per_detection": 0.0,
    "detections_per_class": 100.0,
    "use_regular_nms": 0.0,
}
OUTPUT_RANKS = (3, 2, 2, 1)
"""Converters leave the outputs' shapes out."""


@converts(NAME)
def _detection(call: Call) -> None:
    options = _options(call.custom_options)
    deltas, scores, anchors = (_real(call, call[position]) for position in range(3))
    require(len(call.outputs) == 4 and len(scores.shape) == 3, "expected 4 outputs, and scores of rank 3")
    by_class, most = bool(options["use_regular_nms"]), int(options["max_detections"])
    if options["max_classes_per_detection"] != 1:
        call.refuse("with several classes for a box")
    if scores.shape[2] == options["num_classes"]:  # NNAPI's first class is always the background
        scores = call.step("PAD", scores, [[0, 0], [0, 0], [1, 0]], like=scores, shape=(DYNAMIC,) * 3)
    boxes, classes, best, count = call.outputs
    labels, found = (
        call.temporary(role, replace(like, dtype=NnapiType.TENSOR_INT32))
        for role, like in (("labels", classes), ("found", count))
    )
    settings = (
        by_class,
        most,
        1,
        int(options["detections_per_class"]),
        options["nms_score_threshold"],
        options["nms_iou_threshold"],
        False,
    )
    call.emit(
        "DETECTION_POSTPROCESSING",
        scores,
        deltas,
        anchors,
        *map(options.__getitem__, _SCALES),
        *settings,
        to=[best, boxes, labels, found],
    )
    call.emit("CAST", labels, to=[classes])
    call.emit("CAST", found, to=[count])


def _real(call: Call, x: Tensor) -> Tensor:
    like = replace(x, dtype=NnapiType.TENSOR_FLOAT32, quantization=Quantization())
    return x if x.dtype.is_float else call.step("DEQUANTIZE", x, like=like)


def _options(stored: bytes) -> dict[str, float]:
    """Only numbers are taken, by name, so a damaged buffer cannot unfold."""
    options = {}
    try:
        given = flexbuffers.GetRoot(stored).AsMap
        for name, default in _DEFAULTS.items():
            try:
                entry = given[name]
            except KeyError:
                options[name] = default
            else:
                options[name] = float(
                    entry.AsFloat
                    if entry.IsFloat
                    else entry.AsInt
                    if entry.IsNumeric
                    else entry.IsBool and entry.AsBool
                )
    except Exception:  # the library has no error of its own
        raise InvalidError("its options are damaged") from None
    require(
        all(abs(value) < 2**31 for name, value in options.items() if name != "nms_score_threshold"),
        "an option is out of range",
    )
    return options
