"""Tests and results as plain data, for `inspect`, `run` and the report."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from nnspec.analysis.differences import plain
from nnspec.model.dtypes import Array
from nnspec.model.graph import Graph, Operation, Tensor
from nnspec.model.testcase import TestCase

_SHOWN_VALUES = 8


def of_result(tensor: Tensor, values: Array) -> dict[str, Any]:
    with np.errstate(all="ignore"):
        bounds = [plain(values.min()), plain(values.max())] if values.size else []
    return {
        "name": tensor.name,
        "type": tensor.dtype.name,
        "shape": list(values.shape),
        "range": [bound if math.isfinite(bound) else str(bound) for bound in bounds],  # JSON has no infinity
    }


def of_test(test: TestCase) -> dict[str, Any]:
    return {
        "operator_set": str(test.graph.operator_set),
        "expect_failure": test.expect_failure,
        "graphs": [_of_graph(graph) for graph in test.graph.walk()],
    }


def _of_graph(graph: Graph) -> dict[str, Any]:
    roles = {tensor: f"output {index}" for index, tensor in enumerate(graph.outputs)}
    roles |= {tensor: f"input {index}" for index, tensor in enumerate(graph.inputs)}
    return {
        "name": graph.name,
        "tensors": [_of_tensor(tensor, roles) for tensor in graph.tensors],
        "operations": [_of_operation(operation) for operation in graph.operations],
    }


def _of_tensor(tensor: Tensor, roles: Mapping[Tensor, str]) -> dict[str, Any]:
    data = tensor.data
    return {
        "name": tensor.name,
        "role": "omitted" if tensor.omitted else roles.get(tensor, "" if data is None else "constant"),
        "type": tensor.dtype.name,
        "shape": list(tensor.shape),
        "quantization": quantization_text(tensor),
        "values": ", ".join(map(str, data.flat)) if data is not None and data.size <= _SHOWN_VALUES else "",
    }


def quantization_text(tensor: Tensor) -> str:
    quantization = tensor.quantization
    if scales := quantization.channel_scales:
        return f"{len(scales)} scales on axis {quantization.channel_axis}, {min(scales):.6g} to {max(scales):.6g}"
    if quantization.scale or quantization.zero_point:
        return f"scale {quantization.scale:.9g}, zero point {quantization.zero_point}"
    return ""


def _of_operation(operation: Operation) -> dict[str, Any]:
    attributes = operation.attributes.items()
    return {
        "operator": operation.operator,
        "inputs": [tensor.name for tensor in operation.inputs],
        "outputs": [tensor.name for tensor in operation.outputs],
        "attributes": {name: value.name if isinstance(value, Graph) else str(value) for name, value in attributes},
        "line": operation.location.line if operation.location else 0,
    }
