"""NNAPI tests as a plain spec: one model and one example for each test, with no variations and no code."""

from __future__ import annotations

import keyword
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nnspec.formats import cpp, rendering
from nnspec.formats.numbers import joined
from nnspec.formats.spec import vocabulary
from nnspec.model.dtypes import Array, NnapiType
from nnspec.model.graph import Graph, Quantization, Tensor
from nnspec.model.testcase import TestCase

_RESERVED = frozenset({*keyword.kwlist, *vocabulary.CLASSES, "Configuration", "float", "model", "__debug__"})
_SCALAR_CLASSES = {
    NnapiType.BOOL: "BoolScalar",
    NnapiType.INT32: "Int32Scalar",
    NnapiType.FLOAT16: "Float16Scalar",
    NnapiType.FLOAT32: "Float32Scalar",
}
_IMPLICIT_NAME = re.compile(r"param\d*")
_ROW = re.compile(r"(\S.{0,105})(?: |$)")
_WORTH_SHARING = 64  # values


class _Operand(NamedTuple):
    variable: str
    kind: str
    arguments: list[str]
    shared_memory: bool


class _Model(NamedTuple):
    variable: str
    name: str
    operands: list[_Operand]
    inputs: list[str]
    """The inputs to list, or none where the operations already mention them in their order."""
    outputs: list[str]
    operations: list[tuple[str, list[str], list[str]]]


def render(tests: Sequence[TestCase], source_name: str, origin: str = "") -> Iterator[str]:
    """The text of a spec. `origin` is what its first line says that it was made from, if not a file of that name."""
    stem = source_name.partition(".")[0]
    lists = _Lists(tests)
    template = rendering.environment(comment=cpp.comment, string=_string).get_template("spec/spec.mod.py.j2")
    return template.generate(source_name=origin or source_name, tests=(_Test(test, stem, lists) for test in tests))


def _string(text: str) -> str:
    return '"' + text.encode("unicode_escape").decode().replace('"', '\\"') + '"'


def _number(value: float) -> str:
    return repr(value if type(value) in (int, bool) else float(value)) if math.isfinite(value) else f'float("{value}")'


def _list(values: Array, margin: str) -> str:
    plain = values.dtype.kind in "iu" or (values.dtype.kind == "f" and np.isfinite(values).all())
    text = joined(values) if plain else ", ".join(map(_number, values.ravel().tolist()))
    if len(text) <= 80:
        return f"[{text}]"
    return f"[\n{margin}    " + f"\n{margin}    ".join(_ROW.findall(text)) + f"\n{margin}]"


class _Lists:
    """Long lists that several tests use are written once, under a name."""

    def __init__(self, tests: Sequence[TestCase]) -> None:
        constants = (tensor.data for test in tests for tensor in test.graph.all_tensors())
        fed = (values for test in tests for values in (*test.inputs, *test.expected))
        self._uses = Counter(
            id(each) for each in (*constants, *fed) if each is not None and each.size >= _WORTH_SHARING
        )
        self._names: dict[int, str] = {}

    def text(self, values: Array | None, margin: str, definitions: list[tuple[str, str]]) -> str:
        if values is None:
            return "None"
        if self._uses[id(values)] < 2:
            return _list(values, margin)
        if id(values) not in self._names:
            self._names[id(values)] = f"VALUES_{len(self._names) + 1}"
            definitions.append((self._names[id(values)], _list(values, "")))
        return self._names[id(values)]


@dataclass
class _Test:
    case: TestCase
    stem: str
    lists: _Lists
    models: list[_Model] = field(default_factory=list)
    """The models to write, with each subgraph before the model that uses it."""
    shared_values: list[tuple[str, str]] = field(default_factory=list)
    _variables: dict[Tensor | Graph, str] = field(default_factory=dict)
    _taken: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        graph, name = self.case.graph, self.case.name
        self.example_name = "" if name == self.stem else name.removeprefix(f"{self.stem}_").replace(".", "_")
        self._ignored = {graph.outputs[index] for index in self.case.ignored}
        self._add_model(graph, "model", "")
        given = zip(graph.inputs + graph.outputs, self.case.inputs + self.case.expected, strict=True)
        self.feed = [(self._variables[tensor], self._fed(tensor, values)) for tensor, values in given]

    def _fed(self, tensor: Tensor, values: Array | None) -> str:
        if tensor.omitted or tensor in self._ignored:
            return "[]"
        return self.lists.text(values, "    ", self.shared_values)

    def _variable(self, name: str) -> str:
        variable = re.sub(r"\W", "_", name, flags=re.ASCII)
        if not variable.isidentifier() or variable in _RESERVED or variable.startswith("VALUES_"):
            variable = f"the_{variable}"
        while variable in self._taken:
            variable += f"_{len(self._taken)}"
        self._taken.add(variable)
        return variable

    def _add_model(self, graph: Graph, variable: str, name: str) -> None:
        self._variables[graph] = variable
        uses = Counter(tensor for operation in graph.operations for tensor in (*operation.inputs, *operation.outputs))
        roles = dict.fromkeys(graph.inputs, "Input") | dict.fromkeys(graph.outputs, "Output")
        for subgraph in (tensor.subgraph for tensor in graph.tensors):
            if subgraph and subgraph not in self._variables:
                self._add_model(subgraph, self._variable(f"{subgraph.name}_model"), subgraph.name)
        operands = []
        for tensor in graph.tensors:
            if uses[tensor] == 1 and _is_implicit(tensor):
                self._variables[tensor] = _scalar(tensor)
            elif tensor not in self._variables:
                self._variables[tensor] = self._variable(tensor.name)
                operands.append(
                    self._operand(tensor, "IgnoredOutput" if tensor in self._ignored else roles.get(tensor))
                )

        def names(tensors: Sequence[Tensor]) -> list[str]:
            return [self._variables[tensor] for tensor in tensors]

        def identified(tensors: tuple[Tensor, ...]) -> list[str]:
            return [] if tuple(filter(set(tensors).__contains__, uses)) == tensors else names(tensors)

        operations = [(each.operator, names(each.inputs), names(each.outputs)) for each in graph.operations]
        self.models.append(
            _Model(variable, name, operands, identified(graph.inputs), identified(graph.outputs), operations)
        )

    def _operand(self, tensor: Tensor, kind: str | None) -> _Operand:
        arguments = [_type(tensor)]
        if tensor.subgraph:
            kind, arguments = "SubgraphReference", [self._variables[tensor.subgraph]]
        elif kind is None and _is_plain_scalar(tensor):
            kind, arguments = _SCALAR_CLASSES[NnapiType[tensor.dtype.name]], [_scalar(tensor)]
        elif kind is None and (tensor.data is not None or tensor.omitted):
            kind = "Parameter"
            arguments.append(self.lists.text(tensor.data, "", self.shared_values))
        if (axis := tensor.quantization.channel_axis) is not None:
            scales = ", ".join(map(_number, tensor.quantization.channel_scales))
            arguments.append(f"extraParams=SymmPerChannelQuantParams(channelDim={axis}, scales=[{scales}])")
        return _Operand(
            self._variables[tensor], kind or "Internal", [_string(tensor.name), *arguments], tensor.shared_memory
        )


def _type(tensor: Tensor) -> str:
    scale, zero_point = tensor.quantization.scale, tensor.quantization.zero_point
    quantization = f", {_number(float(scale))}, {zero_point}" if scale or zero_point else ""
    return f'("{tensor.dtype.name}", {[int(size) for size in tensor.shape]}{quantization})'


def _is_plain_scalar(tensor: Tensor) -> bool:
    has_value = tensor.data is not None and tensor.data.size == 1 and not tensor.shape
    return has_value and tensor.dtype in _SCALAR_CLASSES and tensor.quantization == Quantization()


def _is_implicit(tensor: Tensor) -> bool:
    """Whether the bare value, as an argument of `Operation`, makes the same operand."""
    is_named = not _IMPLICIT_NAME.fullmatch(tensor.name)
    return _is_plain_scalar(tensor) and not (is_named or tensor.shared_memory or tensor.dtype is NnapiType.FLOAT16)


def _scalar(tensor: Tensor) -> str:
    assert tensor.data is not None
    return _number(tensor.data.item())
