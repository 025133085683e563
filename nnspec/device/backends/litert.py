"""LiteRT's interpreter: with its reference kernels, with its optimized ones, and with XNNPACK."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from nnspec.device.backend import Backend, Option, Request, Run
from nnspec.model.dtypes import Array
from nnspec.model.testcase import TestCase
from nnspec.operators.nnapi.types import SYMM16


def _start(kernels: str, options: Mapping[str, str]) -> Run:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType, load_delegate

    settings = dict(word.partition("=")[::2] for word in shlex.split(options.get("delegate-options", "")))
    delegates = [load_delegate(options["delegate"], settings)] if options.get("delegate") else []
    threads = int(options["threads"])

    def run(request: Request) -> list[Array]:
        interpreter = Interpreter(
            model_content=request.model,
            experimental_op_resolver_type=OpResolverType[kernels],
            experimental_delegates=delegates,
            num_threads=threads,
        )
        interpreter.allocate_tensors()
        if delegates or kernels == "BUILTIN":
            request.fallback += _left_to_the_cpu(interpreter._get_ops_details())  # no public call lists the nodes
        if request.compile_only:
            return []
        for detail, values in zip(interpreter.get_input_details(), request.inputs, strict=True):
            interpreter.set_tensor(detail["index"], values.reshape(detail["shape"]))
        interpreter.invoke()
        return [_output(interpreter, detail) for detail in interpreter.get_output_details()]

    return run


def _output(interpreter: Any, detail: Mapping[str, Any]) -> Array:
    """LiteRT refuses to hand out a tensor that has no values."""
    values: Array = interpreter.get_tensor(detail["index"]) if all(detail["shape"]) else detail["shape"][:0]
    return values


def _left_to_the_cpu(nodes: list[dict[str, Any]]) -> list[str]:
    """The interpreter lists the model's nodes, and after them one for each part that a delegate took over."""
    own = [node for node in nodes if node["op_name"] != "DELEGATE"]
    producers = {tensor: node for node in own for tensor in node["outputs"]}
    delegated = set()
    for part in (node for node in nodes if node["op_name"] == "DELEGATE"):
        pending, inputs = list(part["outputs"]), set(part["inputs"])
        while pending:
            node = producers.get(tensor := pending.pop())
            if node and tensor not in inputs and node["index"] not in delegated:
                delegated.add(node["index"])
                pending += list(node["inputs"])
    return [node["op_name"] for node in own if node["index"] not in delegated]


def _optimized_lacks(test: TestCase) -> str | None:
    """LiteRT's own tests allow these kernels 16 steps."""
    for operation in test.graph.all_operations():
        x = operation.inputs[0] if operation.operator in ("LOGISTIC", "TANH") else None
        if x and x.dtype in SYMM16 and any(abs(x.scale * steps - 1) < 1e-3 for steps in (2048, 4096)):
            return f"at this scale, int16 {operation.operator} is another approximation than the reference's"
    return None


_THREADS = {"threads": Option("1", "the threads of one interpreter")}
_DELEGATE = {
    "delegate": Option("", "the path of a delegate's shared library"),
    "delegate-options": Option("", "its options, as KEY=VALUE words"),
}

REFERENCE = Backend(
    summary="LiteRT's reference kernels",
    formats=("tflite",),
    start=partial(_start, "BUILTIN_REF"),
    packages=("ai-edge-litert",),
    extra="litert",
    options=_THREADS | _DELEGATE,
)
OPTIMIZED = replace(
    REFERENCE,
    summary="LiteRT's optimized kernels",
    start=partial(_start, "BUILTIN_WITHOUT_DEFAULT_DELEGATES"),
    tolerance=1,
    lacks=_optimized_lacks,
)
XNNPACK = replace(OPTIMIZED, summary="LiteRT's XNNPACK delegate", start=partial(_start, "BUILTIN"), options=_THREADS)
