"""Tests and results as records, for `inspect`, `run` and the report."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from nnspec.diagnose import wording
from nnspec.judge.differences import plain, short_name
from nnspec.judge.outcome import UNREPORTED, Findings
from nnspec.model.dtypes import Array, NnapiType, Shape
from nnspec.model.errors import Error
from nnspec.model.graph import Graph, Operation, Tensor, Value
from nnspec.model.testcase import TestCase
from nnspec.operators.registry import Argument
from nnspec.runtime.inference import inferred, sized

SHOWN_VALUES = 8


@dataclass(frozen=True)
class ResultSummary:
    name: str
    type: str
    shape: list[int]
    range: list[float | str]


@dataclass(frozen=True)
class RunSummary(Findings):
    results: list[ResultSummary]
    trace: list[ResultSummary] | None = None
    """The intermediate tensors, if they were asked for."""


@dataclass(frozen=True)
class TensorSummary:
    name: str
    role: str
    type: str
    shape: list[int]
    """The shape as it is declared."""
    quantization: str
    values: str
    inferred_shape: list[int] | None = None
    """If the declared one leaves sizes open, and they follow from the inputs."""
    is_setting: bool = field(default=False, metadata=UNREPORTED)
    """Whether the settings of the operations that read it say all there is to say of it."""

    @property
    def shape_text(self) -> str:
        if self.type == NnapiType.SUBGRAPH.name or (self.inferred_shape is None and not self.shape):
            return ""
        return str(self.shape if self.inferred_shape is None else self.inferred_shape)


@dataclass(frozen=True)
class OperandSummary:
    role: str
    name: str
    """The name of its tensor, or in TOSA of its subgraph."""


@dataclass(frozen=True)
class OperationSummary:
    operator: str
    inputs: list[str]
    outputs: list[str]
    attributes: dict[str, str]
    line: int
    number: int
    """Its place in its graph, from 1."""
    operands: list[OperandSummary]
    """The inputs that are no settings, in their order."""
    settings: list[str]

    @property
    def phrases(self) -> list[str]:
        return [*(f"{operand.role}={short_name(operand.name)}" for operand in self.operands), *self.settings]


@dataclass(frozen=True)
class GraphSummary:
    name: str
    tensors: list[TensorSummary]
    operations: list[OperationSummary]
    role: str | None = None
    """For a subgraph: what it is to the operations that call it."""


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
    graphs, shapes = list(test.graph.walk()), _inferred_shapes(test)
    arguments = {
        each: wording.arguments(test.graph.operator_set, each) for graph in graphs for each in graph.operations
    }
    roles = defaultdict(list)
    for graph in graphs:
        for number, operation in enumerate(graph.operations, 1):
            for argument in arguments[operation] if operation.subgraphs else ():
                if below := wording.subgraph_of(argument):
                    caller = f"{operation.operator} {number}" + ("" if graph is test.graph else f' in "{graph.name}"')
                    roles[below].append(f"{argument.role}={(argument.tensor or below).name} of {caller}")
    described = [_of_graph(graph, arguments, shapes, "; ".join(roles[graph]) or None) for graph in graphs]
    return Inspection(str(test.graph.operator_set), test.expect_failure, described)


def _inferred_shapes(test: TestCase) -> dict[tuple[str, str], Shape]:
    """By the names of graph and tensor, where those leave no doubt."""
    if not any(_is_open(tensor) for tensor in test.graph.all_tensors()):
        return {}
    try:
        test = sized(test)
        rows = zip(test.graph.inputs, test.inputs, strict=True)
        inputs = [
            Value.placeholder(tensor, tensor.shape)
            if data is None or tensor.omitted
            else Value(tensor, tensor.fit(data))
            for tensor, data in rows
        ]
        graphs = inferred(test.graph, inputs, afresh=True).walk()
    except Error:
        return {}
    found = defaultdict(set)
    for graph in graphs:
        for tensor in graph.tensors:
            found[graph.name, tensor.name].add(tensor.shape)
    return {key: shapes.pop() for key, shapes in found.items() if len(shapes) == 1}


def _is_open(tensor: Tensor) -> bool:
    if tensor.data is not None or tensor.omitted:
        return False
    return min(tensor.shape, default=0 if tensor.dtype.name.startswith("TENSOR_") else 1) <= 0


def _of_graph(
    graph: Graph,
    arguments: Mapping[Operation, Sequence[Argument]],
    shapes: Mapping[tuple[str, str], Shape],
    role: str | None,
) -> GraphSummary:
    roles = {tensor: f"output {index}" for index, tensor in enumerate(graph.outputs)}
    roles |= {tensor: f"input {index}" for index, tensor in enumerate(graph.inputs)}
    operands = {each.tensor for operation in graph.operations for each in arguments[operation] if each.setting is None}
    steering = {each.tensor for operation in graph.operations for each in arguments[operation]} - operands
    tensors = [
        _of_tensor(tensor, roles, shapes.get((graph.name, tensor.name)), tensor in steering and tensor not in roles)
        for tensor in graph.tensors
    ]
    operations = [_of_operation(each, number, arguments[each]) for number, each in enumerate(graph.operations, 1)]
    return GraphSummary(graph.name, tensors, operations, role)


def _of_tensor(tensor: Tensor, roles: Mapping[Tensor, str], shape: Shape | None, is_setting: bool) -> TensorSummary:
    data = tensor.data
    return TensorSummary(
        name=tensor.name,
        role="omitted" if tensor.omitted else roles.get(tensor, "" if data is None else "constant"),
        type=tensor.dtype.name,
        shape=list(tensor.shape),
        quantization=quantization_text(tensor),
        values=", ".join(map(str, data.flat)) if data is not None and data.size <= SHOWN_VALUES else "",
        inferred_shape=list(shape) if shape is not None and shape != tensor.shape and _is_open(tensor) else None,
        is_setting=is_setting,
    )


def quantization_text(tensor: Tensor) -> str:
    quantization = tensor.quantization
    if scales := quantization.channel_scales:
        return f"{len(scales)} scales on axis {quantization.channel_axis}, {min(scales):.6g} to {max(scales):.6g}"
    if quantization.scale or quantization.zero_point:
        return f"scale {quantization.scale:.9g}, zero point {quantization.zero_point}"
    return ""


def _of_operation(operation: Operation, number: int, arguments: Sequence[Argument]) -> OperationSummary:
    attributes = operation.attributes.items()
    named = ((each.role, each.tensor if each.setting is None else wording.subgraph_of(each)) for each in arguments)
    return OperationSummary(
        operator=operation.operator,
        inputs=[tensor.name for tensor in operation.inputs],
        outputs=[tensor.name for tensor in operation.outputs],
        attributes={name: value.name if isinstance(value, Graph) else str(value) for name, value in attributes},
        line=operation.location.line if operation.location else 0,
        number=number,
        operands=[OperandSummary(role, thing.name) for role, thing in named if thing],
        settings=list(wording.settings(arguments)),
    )
