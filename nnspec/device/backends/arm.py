"""Arm's TOSA reference model."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from importlib import metadata

from nnspec.device.backend import Backend, Option, Program


def _program(options: Mapping[str, str]) -> Program:
    model = metadata.distribution("tosa-tools").locate_file("tosa_tools/bin/tosa_reference_model")
    words = [str(model), "--test_desc", "{desc}", "--output_dir", "{out}", "--tosa_level", options["level"].upper()]
    # The model starts a debugger when it aborts, if it can find one.
    return Program([*words, *shlex.split(options["flags"])], {"PATH": "", "OMP_NUM_THREADS": "1"})


ARM = Backend(
    summary="Arm's TOSA reference model",
    formats=("tosa",),
    program=_program,
    packages=("tosa-tools",),
    extra="arm",
    options={
        "level": Option("none", "the level that it enforces: none or eightk"),
        "flags": Option("", "further arguments of tosa_reference_model"),
    },
)
