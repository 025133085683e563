"""Vela, Arm's compiler for Ethos-U accelerators. Its output cannot run here."""

from __future__ import annotations

import contextlib
import io
import re
import shlex
from collections.abc import Mapping

from nnspec.device.backend import Backend, Option, Request, Run
from nnspec.model.dtypes import Array
from nnspec.model.errors import require
from nnspec.model.graph import OperatorSet
from nnspec.model.testcase import TestCase

_ON_THE_CPU = re.compile(r"(?m)^\s*CPU: (\w+)")


def _start(options: Mapping[str, str]) -> Run:
    from ethosu.vela import vela
    from ethosu.vela.architecture_features import Accelerator

    known = Accelerator.member_list()
    require(options["accelerator"] in known, f"the accelerator must be one of {', '.join(known)}")
    flags = ["--accelerator-config", options["accelerator"], *shlex.split(options["flags"])]

    def run(request: Request) -> list[Array]:
        try:
            return compiled(request, "--show-cpu-operations")
        except KeyError:  # Vela fails to list the operations of some graphs that it has compiled
            return compiled(request)

    def compiled(request: Request, *further: str) -> list[Array]:
        report = io.StringIO()
        try:
            with contextlib.redirect_stdout(report):
                status = vela.main([str(request.written()), "--output-dir", str(request.folder), *flags, *further])
        finally:
            print(report.getvalue(), end="")
        if status:
            raise RuntimeError(f"Vela ended with status {status}")
        request.fallback += _ON_THE_CPU.findall(report.getvalue())
        return []

    return run


def _lacks(test: TestCase) -> str | None:
    """In a `.tflite`, Vela leaves floats to the CPU."""
    has_floats = any(tensor.dtype.is_float for tensor in test.graph.all_tensors())
    is_tosa = test.graph.operator_set is OperatorSet.TOSA
    return "Vela has only the integer profile of TOSA" if is_tosa and has_floats else None


VELA = Backend(
    summary="Arm's compiler for Ethos-U",
    formats=("tosa", "tflite"),
    start=_start,
    packages=("ethos-u-vela",),
    extra="vela",
    options={
        "accelerator": Option("ethos-u85-256", "the accelerator that it compiles for"),
        "flags": Option("", "further arguments of vela"),
    },
    compiles_only=True,
    lacks=_lacks,
)
