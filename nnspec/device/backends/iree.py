"""The IREE compiler and runtime, through their Python interfaces."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from nnspec.device.backend import Backend, Option, Request, Run
from nnspec.model.dtypes import Array, DType

_FOR_THE_CPU = "--iree-hal-local-target-device-backends=llvm-cpu --iree-llvmcpu-target-cpu=generic"


def _start(options: Mapping[str, str]) -> Run:
    from iree import runtime
    from iree.compiler.api import Session

    target = [f"--iree-hal-target-device={options['target']}", *(_FOR_THE_CPU.split() * (options["target"] == "local"))]
    flags = [*target, *shlex.split(options["flags"])]
    Session().set_flags(*flags)  # a wrong flag is the user's error, not a failure of each test
    config = runtime.Config(options["driver"])

    def run(request: Request) -> list[Array]:
        compiled = _compiled(request, flags)
        if request.compile_only:
            return []
        module = runtime.VmModule.copy_buffer(config.vm_instance, compiled)
        names = [name for name in module.function_names if not name.startswith("__")]
        results = runtime.load_vm_module(module, config)["main" if "main" in names else names[0]](*request.inputs)
        listed: Sequence[Any] = results if isinstance(results, tuple | list) else [results]
        return [
            _sign_extended(each.to_host().copy(), dtype)
            for each, dtype in zip(listed, request.output_types, strict=True)
        ]

    return run


def _sign_extended(values: Array, dtype: DType) -> Array:
    """IREE keeps a 48-bit integer in 64 bits, and does not extend its sign into the rest."""
    spare = 8 * values.itemsize - dtype.bits
    return values << spare >> spare if dtype.is_integer and spare > 0 else values


def _compiled(request: Request, flags: Sequence[str]) -> bytes:
    from iree.compiler.api import Output, Session, Source

    with Session() as session, Output.open_membuffer() as output:
        session.set_flags(*flags)
        invocation = session.invocation()
        invocation.enable_console_diagnostics()
        text = request.model.replace(b"extensions = []", b"extensions = [none]")  # as its LLVM spells an empty list
        source = Source.wrap_buffer(session, text + b"\0", buffer_name=request.file_name)
        if not (invocation.parse_source(source) and invocation.execute()):
            raise RuntimeError("the compilation failed")
        invocation.output_vm_bytecode(output)
        return bytes(output.map_memory())


IREE = Backend(
    summary="the IREE compiler and runtime",
    formats=("mlir",),
    start=_start,
    packages=("iree-base-compiler", "iree-base-runtime"),
    extra="iree",
    options={
        "target": Option("local", "the device that it compiles for"),
        "driver": Option("local-sync", "the driver that runs the result"),
        "flags": Option("", "further flags of the compiler"),
    },
)
