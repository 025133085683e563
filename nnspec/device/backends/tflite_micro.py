"""TensorFlow Lite for Microcontrollers, built for this machine."""

from __future__ import annotations

from collections.abc import Mapping

from nnspec.device.backend import Backend, Option, Request, Run
from nnspec.model.dtypes import Array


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


TFLITE_MICRO = Backend(
    summary="TFLite Micro's reference kernels",
    formats=("tflite",),
    start=_start,
    packages=("tflite-micro",),
    extra="tflite-micro",
    options={"arena": Option(str(1 << 28), "the bytes of its tensor arena")},
    tolerance=1,
    says_unsupported=r"(?i)Didn't find op|not (currently )?supported|\bonly\b.*support"
    r"|Unsupported type|type [!=]= (kTfLite|expected_type)|type is .*, requires",
)
