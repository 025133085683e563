"""A test's graphs as the page draws them: each operation beside what it became in TOSA."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from nnspec.diagnose import channels, summary
from nnspec.diagnose.summary import GraphSummary, OperationSummary, TensorSummary
from nnspec.formats.html import Card, Diagram, Listing, Part, Row
from nnspec.model.graph import Graph, Operation
from nnspec.model.testcase import TestCase

_LONGEST_NAME = 56
_ENDING = re.compile(r"\.[a-z0-9_-]+$")

Parts = Mapping[Operation | None, Sequence[Part]]
"""What each of a source's operations became. The rest converts the inputs."""


def diagrams(test: TestCase, translated: TestCase | None = None) -> list[Diagram]:
    parts = _parts(translated) if translated else {}
    listings = channels.listings(test)
    kind = "LiteRT" if any(operation.litert for operation in test.graph.operations) else test.graph.operator_set
    title = f"{kind} graph{', and what it becomes in TOSA' if translated else ''}"
    return [
        Diagram(described.role or title, list(_cards(graph, described, parts, listings, graph is test.graph)))
        for graph, described in zip(test.graph.walk(), summary.of_test(test).graphs, strict=True)
    ]


def _parts(translated: TestCase) -> Parts:
    parts = defaultdict(list)
    for graph, described in zip(translated.graph.walk(), summary.of_test(translated).graphs, strict=True):
        tensors = {tensor.name: tensor for tensor in described.tensors}
        for operation, own in zip(graph.operations, described.operations, strict=True):
            result = ", ".join(f"{_short(name)} {_kind(tensors[name])}" for name in own.outputs)
            operands = [f"{each.role}={_value_or_name(tensors.get(each.name), each.name)}" for each in own.operands]
            listings = channels.constants(operation, own)
            parts[operation.origin].append(Part(own.operator, operands + own.settings, result, listings))
    return dict(parts)


def _value_or_name(tensor: TensorSummary | None, name: str) -> str:
    return f"[{tensor.values}]" if tensor and tensor.values else _short(name)


def _cards(
    graph: Graph, described: GraphSummary, parts: Parts, listings: Mapping[Operation, list[Listing]], is_entry: bool
) -> Iterator[Card]:
    tensors = {tensor.name: tensor for tensor in described.tensors}
    if inputs := [_row("writes", "", tensors[tensor.name]) for tensor in graph.inputs]:
        yield Card("inputs", inputs, became=parts.get(None, ()) if is_entry else ())
    for operation, own in zip(graph.operations, described.operations, strict=True):
        rows, listed = list(_rows(own, tensors)), [*listings.get(operation, ()), *channels.constants(operation, own)]
        yield Card(own.operator, rows, own.settings, own.number, own.line, parts.get(operation, ()), listed)
    yield Card("outputs", [_row("reads", "", tensors[tensor.name]) for tensor in graph.outputs])


def _rows(operation: OperationSummary, tensors: Mapping[str, TensorSummary]) -> Iterator[Row]:
    for operand in operation.operands:
        tensor = tensors.get(operand.name)
        if tensor is None or tensor.type == "SUBGRAPH":
            yield Row("constant", operand.role, operand.name, "a subgraph, below")
        elif tensor.role == "omitted":
            yield Row("constant", operand.role, "", "left out")
        else:
            yield _row("constant" if tensor.role == "constant" else "reads", operand.role, tensor)
    yield from (_row("writes", "\N{RIGHTWARDS ARROW}", tensors[name]) for name in operation.outputs)


def _row(kind: str, role: str, tensor: TensorSummary) -> Row:
    """A tensor is described in full where it comes from."""
    if kind == "reads":
        return Row(kind, role, tensor.name, tensor.shape_text, _short(tensor.name))
    text = ", ".join(filter(None, [_kind(tensor), tensor.quantization]))
    return Row(kind, role, tensor.name, f"{text} = {tensor.values}" if tensor.values else text)


def _short(name: str) -> str:
    """Converters join the names of all that they fuse. A translation adds an ending, which tells its tensors apart."""
    if len(name) <= _LONGEST_NAME:
        return name
    ending = "".join(_ENDING.findall(name))
    return f"\N{HORIZONTAL ELLIPSIS}{name.removesuffix(ending).partition(';')[0][-_LONGEST_NAME // 2 :]}{ending}"


def _kind(tensor: TensorSummary) -> str:
    return f"{tensor.type.removeprefix('TENSOR_')} {tensor.shape_text}".rstrip()
