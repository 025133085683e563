"""NNAPI tests as the C++ that Android's VTS and CTS compile, to the byte as AOSP's generator writes it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from jinja2 import Environment

from nnspec.formats import cpp, rendering
from nnspec.model.dtypes import Array, DType
from nnspec.model.graph import Graph, Tensor
from nnspec.model.testcase import TestCase

_ELEMENT_TYPES = {"?": "bool8", "e": "_Float16", "f": "float"}
_LARGEST_REMEMBERED = 1 << 14  # values; larger arrays are written as they come, to keep memory low


class _GraphText(NamedTuple):
    name: str
    operands: Iterator[str]
    operations: str
    inputs: str
    outputs: str


class _ModelText(NamedTuple):
    name: str
    identifier: str
    notes: Sequence[str]
    main: _GraphText
    referenced: list[_GraphText]
    relaxed: str
    tolerance: str
    expect_failure: str
    version: str


@cache
def _environment() -> Environment:
    return rendering.environment(comment=cpp.comment, string=cpp.string)


def render(tests: Sequence[TestCase], source_name: str, style: str = "android13") -> Iterator[str]:
    stem = source_name.partition(".")[0]
    writer = _Writer(stem, _environment().get_template(f"vts/{style}/parts.j2").module)
    template = _environment().get_template(f"vts/{style}/file.cpp.j2")
    return template.generate(source_name=source_name, namespace=cpp.identifier(stem), models=map(writer.model, tests))


class _Writer:
    """A spec's variations share most of their operands and values, so each is turned into text once."""

    def __init__(self, stem: str, parts: Any) -> None:
        self._stem = stem
        self._operand_macro, self._operation_macro = parts.operand, cache(parts.operation)
        self._identifiers: set[str] = set()
        self._operands: dict[tuple[object, ...], str] = {}
        self._initializers: dict[int, str] = {}

    def model(self, test: TestCase) -> _ModelText:
        graph = test.graph
        subgraphs = _number_subgraphs(graph, {})
        values = dict(zip(graph.inputs + graph.outputs, test.inputs + test.expected, strict=True))
        ignored = [graph.outputs[index] for index in test.ignored]
        return _ModelText(
            test.name,
            self._identifier(test.name),
            test.notes,
            self._graph(graph, subgraphs, values, ignored),
            [self._graph(subgraph, subgraphs, {}, []) for subgraph in subgraphs],
            cpp.boolean(graph.relaxed),
            cpp.number(test.distribution_tolerance),
            cpp.boolean(test.expect_failure),
            test.min_version,
        )

    def _identifier(self, name: str) -> str:
        own_part = name.removeprefix(self._stem) if f"{name}_".startswith(f"{self._stem}_") else f"_{name}"
        identifier = cpp.identifier(f"test_model{own_part}")
        while identifier in self._identifiers:
            identifier += f"_{len(self._identifiers)}"
        self._identifiers.add(identifier)
        return identifier

    def _graph(
        self, graph: Graph, subgraphs: dict[Graph, int], values: Mapping[Tensor, Array | None], ignored: list[Tensor]
    ) -> _GraphText:
        index = {tensor: str(position) for position, tensor in enumerate(graph.tensors)}.__getitem__
        operations = [
            self._operation_macro(
                each.operator, cpp.braced(map(index, each.inputs)), cpp.braced(map(index, each.outputs))
            )
            for each in graph.operations
        ]
        return _GraphText(
            cpp.comment(graph.name),
            self._operand_texts(graph, subgraphs, values, ignored),
            cpp.braced(operations),
            cpp.braced(map(index, graph.inputs)),
            cpp.braced(map(index, graph.outputs)),
        )

    def _operand_texts(
        self, graph: Graph, subgraphs: dict[Graph, int], values: Mapping[Tensor, Array | None], ignored: list[Tensor]
    ) -> Iterator[str]:
        """The operands with commas between them, in few pieces."""
        consumers = Counter([tensor for operation in graph.operations for tensor in operation.inputs])
        lifetimes = dict.fromkeys(graph.inputs, "SUBGRAPH_INPUT") | dict.fromkeys(graph.outputs, "SUBGRAPH_OUTPUT")
        texts = []
        for tensor in graph.tensors:
            data = subgraphs[tensor.subgraph] if tensor.subgraph else values.get(tensor, tensor.data)
            use = lifetimes.get(tensor), consumers.get(tensor, 0), tensor in ignored
            key = tensor, data if type(data) is int else id(data), use
            if text := self._operands.get(key):
                texts.append(text)
                continue
            texts.append(text := self._operand(tensor, data, *use))
            if len(text) < 8 * _LARGEST_REMEMBERED:
                self._operands[key] = text
            else:
                yield ", ".join(texts)
                texts = [""]
        yield ", ".join(texts)

    def _operand(self, tensor: Tensor, data: Any, lifetime: str | None, consumers: int, ignored: bool) -> str:
        quantization = tensor.quantization
        text: str = self._operand_macro(
            cpp.comment(tensor.name),
            tensor.dtype.name,
            cpp.braced(tensor.shape),
            consumers,
            cpp.number(float(quantization.scale)),
            quantization.zero_point,
            cpp.braced(map(cpp.number, quantization.channel_scales)),
            quantization.channel_axis,
            lifetime or _lifetime(tensor),
            cpp.boolean(ignored),
            _element_type(tensor.dtype),
            self._initializer(data),
        )
        return text

    def _initializer(self, data: Array | int | None) -> str:
        if data is None or isinstance(data, int):
            return cpp.braced([] if data is None else [data])
        if data.size > _LARGEST_REMEMBERED:
            return cpp.initializer(data)
        if id(data) not in self._initializers:
            self._initializers[id(data)] = cpp.initializer(data)
        return self._initializers[id(data)]


def _number_subgraphs(graph: Graph, numbers: dict[Graph, int]) -> dict[Graph, int]:
    """Depth first, in the order of the operands."""
    for tensor in graph.tensors:
        if tensor.subgraph and tensor.subgraph not in numbers:
            numbers[tensor.subgraph] = len(numbers)
            _number_subgraphs(tensor.subgraph, numbers)
    return numbers


def _lifetime(tensor: Tensor) -> str:
    if tensor.subgraph:
        return "SUBGRAPH"
    if tensor.data is None:
        return "NO_VALUE" if tensor.omitted else "TEMPORARY_VARIABLE"
    return "CONSTANT_REFERENCE" if tensor.shared_memory else "CONSTANT_COPY"


@cache
def _element_type(dtype: DType) -> str:
    return _ELEMENT_TYPES.get(dtype.storage.char, f"{dtype.storage.name}_t")
