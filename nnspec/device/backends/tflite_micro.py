"""TensorFlow Lite for Microcontrollers, built for this machine."""

from __future__ import annotations

from collections.abc import Mapping

from nnspec.device.backend import Backend, Option, Request, Run
from nnspec.model.dtypes import Array
from nnspec.model.testcase import TestCase
from nnspec.operators.litert import invocation_of
from nnspec.operators.nnapi.types import SYMM16


def _start(options: Mapping[str, str]) -> Run:
    from tflite_micro.python.tflite_micro import runtime

    arena = int(options["arena"])

    def run(request: Request) -> list[Array]:
        try:
            return invoked(request)
        except RuntimeError:  # it has printed the cause, and its exception says only that something failed
            raise RuntimeError from None

    def invoked(request: Request) -> list[Array]:
        interpreter = runtime.Interpreter.from_bytes(request.model, arena_size=arena)
        if request.compile_only:
            return []
        for index, values in enumerate(request.inputs):
            interpreter.set_input(values.reshape(interpreter.get_input_details(index)["shape"]), index)
        interpreter.invoke()
        return [interpreter.get_output(index) for index in range(len(request.output_types))]

    return run


def _lacks(test: TestCase) -> str | None:
    for operation in test.graph.all_operations():
        builtin, use = invocation_of(operation)
        if builtin.name == "STRIDED_SLICE" and use.options["offset"]:
            return "STRIDED_SLICE has no offset option"
        if builtin.name == "MIRROR_PAD" and use.x.dtype.storage.name not in ("float32", "int8"):
            return "MIRROR_PAD takes only float32 and int8"
        if builtin.name == "RSQRT" and use.x.dtype in SYMM16:
            return "int16 RSQRT is another approximation than LiteRT's, and a few steps from it"
    return None


_DECLINES = (
    r"Didn't find op|not (currently )?support|unsupported type|\bonly\b.*support|type is .*, requires",
    r"type [!=]= (kTfLite|expected_type)|input dim should not exceed|internal_tensors_\[i\] [!=]= nullptr",
)

TFLITE_MICRO = Backend(
    summary="TFLite Micro's reference kernels",
    formats=("tflite",),
    start=_start,
    packages=("tflite-micro",),
    extra="tflite-micro",
    options={"arena": Option(str(1 << 28), "the bytes of its tensor arena")},
    tolerance=1,
    lacks=_lacks,
    says_unsupported=f"(?i){'|'.join(_DECLINES)}",
)
