"""Tests and results as records, for `inspect`, `run` and the report."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from nnspec.analysis.differences import plain
from nnspec.analysis.findings import Findings
from nnspec.model.dtypes import Array
from nnspec.model.graph import Graph, Operation, Tensor
from nnspec.model.testcase import TestCase

_SHOWN_VALUES = 8


@dataclass(frozen=True)
class ResultSummary:
    name: str
    type: str
    shape: list[int]
    range: list[float | str]


@dataclass(frozen=True)
class RunSummary(Findings):
    results: list[ResultSummary]


@dataclass(frozen=True)
class TensorSummary:
    name: str
    role: str
    type: str
    shape: list[int]
    quantization: str
    values: str


@dataclass(frozen=True)
class OperationSummary:
    operator: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, str]
    line: int


@dataclass(frozen=True)
class GraphSummary:
    name: str
    tensors: list[TensorSummary]
    operations: list[OperationSummary]


@dataclass(frozen=True)
class Inspection(Findings):
    operator_set: str
    expect_failure: bool
    graphs: list[GraphSummary]


def of_result(tensor: Tensor, values: Array) -> ResultSummary:
    with np.errstate(all="ignore"):
        bounds = [plain(values.min()), plain(values.max())] if values.size else []
    written = [bound if math.isfinite(bound) else str(bound) for bound in bounds]  # JSON has no infinity
    return ResultSummary(tensor.name, tensor.dtype.name, list(values.shape), written)


def of_test(test: TestCase) -> Inspection:
    return Inspection(str(test.graph.operator_set), test.expect_failure, list(map(_of_graph, test.graph.walk())))


def _of_graph(graph: Graph) -> GraphSummary:
    roles = {tensor: f"output {index}" for index, tensor in enumerate(graph.outputs)}
    roles |= {tensor: f"input {index}" for index, tensor in enumerate(graph.inputs)}
    tensors = [_of_tensor(tensor, roles) for tensor in graph.tensors]
    return GraphSummary(graph.name, tensors, list(map(_of_operation, graph.operations)))


def _of_tensor(tensor: Tensor, roles: Mapping[Tensor, str]) -> TensorSummary:
    data = tensor.data
    return TensorSummary(
        name=tensor.name,
        role="omitted" if tensor.omitted else roles.get(tensor, "" if data is None else "constant"),
        type=tensor.dtype.name,
        shape=list(tensor.shape),
        quantization=quantization_text(tensor),
        values=", ".join(map(str, data.flat)) if data is not None and data.size <= _SHOWN_VALUES else "",
    )


def quantization_text(tensor: Tensor) -> str:
    quantization = tensor.quantization
    if scales := quantization.channel_scales:
        return f"{len(scales)} scales on axis {quantization.channel_axis}, {min(scales):.6g} to {max(scales):.6g}"
    if quantization.scale or quantization.zero_point:
        return f"scale {quantization.scale:.9g}, zero point {quantization.zero_point}"
    return ""


def _of_operation(operation: Operation) -> OperationSummary:
    attributes = operation.attributes.items()
    return OperationSummary(
        operator=operation.operator,
        inputs=[tensor.name for tensor in operation.inputs],
        outputs=[tensor.name for tensor in operation.outputs],
        attributes={name: value.name if isinstance(value, Graph) else str(value) for name, value in attributes},
        line=operation.location.line if operation.location else 0,
    )
