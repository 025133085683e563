"""NNAPI tests as the C++ that Android's VTS and CTS compile, to the byte as AOSP's generator writes it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from nnspec.formats import cpp, rendering
from nnspec.model.dtypes import Array, DType, Shape
from nnspec.model.graph import Graph, Quantization, Tensor
from nnspec.model.testcase import TestCase

_ELEMENT_TYPES = {"?": "bool8", "e": "_Float16", "f": "float"}

_LARGE = 1 << 18  # characters


def render(tests: Sequence[TestCase], source_name: str, style: str = "android13") -> Iterator[str]:
    writer = _Writer(source_name.partition(".")[0], _style(style), remember_values=len(tests) > 1)
    yield _macros("common").header(cpp.comment(source_name), _macros(style).remark)
    for test in tests:
        yield from writer.test(test)


@cache
def _macros(name: str) -> Any:
    return rendering.environment().get_template(f"vts/{name}.cpp.j2").module


class _Model(NamedTuple):
    relaxed: str
    tolerance: str
    expect_failure: str
    version: str


class _Graph(NamedTuple):
    name: str
    operations: str
    inputs: str
    outputs: str


class _Operand(NamedTuple):
    type: str
    element: str
    dimensions: str
    scale: str
    zero_point: int
    channels: str
    lifetime: str
    consumers: int
    ignored: str


class _Style:
    """The text around a style's bulky fields. Most structs recur all through a suite, so each is rendered once.

    That makes converting Android's suite 5% faster.
    """

    def __init__(self, macros: Any) -> None:
        remembering = lru_cache(maxsize=4096)
        self._macros = macros
        self.model, self.graph = remembering(self._model), remembering(self._graph)
        self.operation, self.operand = remembering(self._operation), remembering(self._operand)

    def _model(self, model: _Model) -> tuple[str, str, str]:
        macros = self._macros
        return macros.before_main(model), macros.before_referenced(model), macros.after_referenced(model)

    def _graph(self, graph: _Graph) -> tuple[str, str]:
        return self._macros.before_operands(graph), self._macros.after_operands(graph)

    def _operation(self, operator: str, inputs: tuple[int, ...], outputs: tuple[int, ...]) -> Any:
        return self._macros.operation(operator, cpp.braced(inputs), cpp.braced(outputs))

    def _operand(self, dtype: DType, shape: Shape, quantization: tuple[str, int, str], *use: Any) -> tuple[str, str]:
        element = _ELEMENT_TYPES.get(dtype.storage.char) or f"{dtype.storage.name}_t"
        operand = _Operand(dtype.name, element, cpp.braced(shape), *quantization, *use)
        return self._macros.before_data(operand), self._macros.after_data(operand)

    def quantization(self, quantization: Quantization) -> tuple[str, int, str]:
        channels = "{}"
        if (axis := quantization.channel_axis) is not None:
            channels = self._macros.channels(cpp.braced(map(cpp.number, quantization.channel_scales)), axis)
        return cpp.number(float(quantization.scale)), quantization.zero_point, channels


@cache
def _style(name: str) -> _Style:
    return _Style(_macros(name))


class _Writer:
    """One file. A spec's variations share most of their operands and values, so each is turned into text once."""

    def __init__(self, stem: str, style: _Style, remember_values: bool) -> None:
        self._stem, self._namespace, self._style = stem, cpp.identifier(stem), style
        self._remember_values = remember_values
        self._identifiers: set[str] = set()
        # Keyed by identity, which is sound because the tests outlive the writer.
        self._operands: dict[tuple[object, ...], str] = {}
        self._initializers: dict[int, str] = {}
        self._quantizations: dict[int, tuple[str, int, str]] = {}

    def test(self, test: TestCase) -> Iterator[str]:
        main, common, identifier = test.graph, _macros("common"), self._identifier(test.name)
        subgraphs = _number_subgraphs(main, {})
        marks = cpp.boolean(main.relaxed), cpp.number(test.distribution_tolerance), cpp.boolean(test.expect_failure)
        before_main, before_referenced, after_referenced = self._style.model(_Model(*marks, test.min_version))
        values = dict(zip(main.inputs + main.outputs, test.inputs + test.expected, strict=True))

        yield common.before_model(self._namespace, identifier, [cpp.comment(note) for note in test.notes]) + before_main
        yield from self._graph(main, subgraphs, values, {main.outputs[index] for index in test.ignored})
        yield before_referenced + "{"
        for subgraph, number in subgraphs.items():
            yield ", " if number else ""
            yield from self._graph(subgraph, subgraphs, {}, set())
        yield "}" + after_referenced + common.after_model(self._namespace, identifier, cpp.string(test.name))

    def _identifier(self, name: str) -> str:
        own_part = name.removeprefix(self._stem) if f"{name}_".startswith(f"{self._stem}_") else f"_{name}"
        identifier = cpp.identifier(f"test_model{own_part}")
        while identifier in self._identifiers:
            identifier += f"_{len(self._identifiers)}"
        self._identifiers.add(identifier)
        return identifier

    def _graph(
        self, graph: Graph, subgraphs: dict[Graph, int], values: Mapping[Tensor, Array | None], ignored: set[Tensor]
    ) -> Iterator[str]:
        index = dict(zip(graph.tensors, range(len(graph.tensors)), strict=True)).__getitem__
        operations = [
            self._style.operation(each.operator, tuple(map(index, each.inputs)), tuple(map(index, each.outputs)))
            for each in graph.operations
        ]
        inputs, outputs = cpp.braced(map(index, graph.inputs)), cpp.braced(map(index, graph.outputs))
        before, after = self._style.graph(_Graph(cpp.comment(graph.name), cpp.braced(operations), inputs, outputs))
        yield before + "{"
        yield from self._operand_texts(graph, subgraphs, values, ignored)
        yield "}" + after

    def _operand_texts(
        self, graph: Graph, subgraphs: dict[Graph, int], values: Mapping[Tensor, Array | None], ignored: set[Tensor]
    ) -> Iterator[str]:
        """The operands with commas between them, in few pieces."""
        consumers = dict.fromkeys(graph.tensors, 0)
        for operation in graph.operations:
            for tensor in operation.inputs:
                consumers[tensor] += 1
        lifetimes = dict.fromkeys(graph.inputs, "SUBGRAPH_INPUT") | dict.fromkeys(graph.outputs, "SUBGRAPH_OUTPUT")
        texts = []
        for tensor, count in consumers.items():
            if subgraphs and tensor.subgraph:
                texts.append(self._operand(tensor, cpp.braced([subgraphs[tensor.subgraph]]), "SUBGRAPH", count, False))
                continue
            data, lifetime, is_ignored = values.get(tensor, tensor.data), lifetimes.get(tensor), tensor in ignored
            key = tensor, id(data), lifetime, count, is_ignored
            if not (text := self._operands.get(key)):
                text = self._operand(
                    tensor, self._initializer(data, tensor), lifetime or _lifetime(tensor), count, is_ignored
                )
                if len(text) < _LARGE:
                    self._operands[key] = text
                else:
                    yield ", ".join([*texts, ""])
                    yield text
                    texts, text = [], ""
            texts.append(text)
        yield ", ".join(texts)

    def _operand(self, tensor: Tensor, data: str, lifetime: str, consumers: int, ignored: bool) -> str:
        if not (quantization := self._quantizations.get(key := id(tensor.quantization))):
            quantization = self._quantizations[key] = self._style.quantization(tensor.quantization)
        use = lifetime, consumers, cpp.boolean(ignored)
        before, after = self._style.operand(tensor.dtype, tensor.shape, quantization, *use)
        return f"{{ // {cpp.comment(tensor.name)}{before}{data}{after}"

    def _initializer(self, data: Array | None, tensor: Tensor) -> str:
        if data is None:
            return "{}"
        text = self._initializers.get(id(data)) or cpp.initializer(data)
        if self._remember_values:
            self._initializers[id(data)] = text
        return cpp.in_half_precision(text) if tensor.dtype.storage.char == "e" else text


def _number_subgraphs(graph: Graph, numbers: dict[Graph, int]) -> dict[Graph, int]:
    """Number the subgraphs depth first, in the order of the operands."""
    for tensor in graph.tensors:
        if (below := tensor.nnapi.subgraph) and below not in numbers:
            numbers[below] = len(numbers)
            _number_subgraphs(below, numbers)
    return numbers


def _lifetime(tensor: Tensor) -> str:
    if tensor.data is None:
        return "NO_VALUE" if tensor.omitted else "TEMPORARY_VARIABLE"
    return "CONSTANT_REFERENCE" if tensor.shared_memory else "CONSTANT_COPY"
