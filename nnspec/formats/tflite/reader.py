"""A model's file as tests: one for each signature. Nothing is evaluated, and the rules are checked when it runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from nnspec.formats.flatbuffer import Decoder, Table
from nnspec.formats.tflite import detection, tensors
from nnspec.formats.tflite.options import Constants, require_known
from nnspec.formats.tflite.schema import LATER_OPTION_TAGS, OPERATORS, SCHEMA
from nnspec.graph.builder import GraphBuilder
from nnspec.model import limits
from nnspec.model.arithmetic import LITERT
from nnspec.model.dtypes import DType, LiteRtType, NnapiType
from nnspec.model.errors import InvalidError, Location, UnsupportedError, located, require
from nnspec.model.graph import Attributes, Graph, NnapiOperand, Operation, OperatorSet, Tensor
from nnspec.model.testcase import Original, TestCase
from nnspec.operators.litert import BUILTINS, Builtin, Invocation, states_of
from nnspec.operators.litert.builtins import DETECTION
from nnspec.operators.litert.layout import PlaceKind
from nnspec.operators.litert.repeatability import require_repeatable
from nnspec.operators.nnapi import OPERATORS as DECLARATIONS
from nnspec.operators.nnapi.types import INT32, SYMM16

T = TypeVar("T")
_SHOWN_NEEDS = 40
_BY_NAME = {builtin.name: [each for each in BUILTINS if each.name == builtin.name] for builtin in BUILTINS}
_KEPT_AS_ATTRIBUTES = {
    "VarHandle": ("container", "shared_name"),
    "StableHLOComposite": ("name", "attributes", "attributes_format", "version"),
}


def read(content: bytes, path: Path) -> list[TestCase]:
    name = path.name.removesuffix(".tflite")
    with np.errstate(all="ignore"), located(Location(path)):
        model = _Model(content, path)
        signatures = model.table["signatures"]
        if len(signatures) <= 1:
            return [model.test(name, signatures[0]["subgraph"] if signatures else 0)]
        return [model.signature(f"{name}_{signature['key']}", signature["subgraph"]) for signature in signatures]


def read_first(content: bytes, path: Path) -> TestCase:
    """The test of the first subgraph, which is the one that LiteRT runs when no signature is named."""
    with np.errstate(all="ignore"), located(Location(path)):
        return _Model(content, path).test(path.stem, 0)


def _entry(entries: Sequence[T], index: int, noun: str) -> T:
    if not 0 <= index < len(entries):
        raise InvalidError(f"there is no {noun} {index}; the model has {len(entries)}")
    return entries[index]


class _Model:
    def __init__(self, content: bytes, path: Path) -> None:
        self.content, self.table, self._path = content, Decoder(content, path, SCHEMA).table(0, "Model", ""), path
        require(self.table["version"] == 3, f"the model has schema version {self.table['version']}, expected 3")
        self.operator_names = [_operator_name(code) for code in self.table["operator_codes"]]
        self.constants = Constants(Location(path))
        self.needs: dict[str, None] = {}
        self.notes: dict[Operation, list[str]] = {}
        self._graphs: dict[int, Graph] = {}
        self._open: list[int] = []

    def test(self, name: str, index: int) -> TestCase:
        graph = self.graph(index)
        if needs := list(self.needs):
            more = f"; and {len(needs) - _SHOWN_NEEDS} more" * (len(needs) > _SHOWN_NEEDS)
            raise UnsupportedError(f"the model needs what nnspec lacks: {'; '.join(needs[:_SHOWN_NEEDS])}{more}")
        require_repeatable(graph)
        called = [operation for each in graph.walk() if each is not graph for operation in each.operations]
        if any(before.data is not None for operation in called for before, _ in states_of(operation)):
            raise UnsupportedError("a recurrent operator keeps its state from one call of a subgraph to the next")
        walked = [*graph.operations, *called] if self.notes else []
        notes = tuple(note for operation in walked for note in self.notes.get(operation, ()))
        inputs, outputs = (None,) * len(graph.inputs), (None,) * len(graph.outputs)
        original = None if index else Original("tflite", self.content, graph)
        return TestCase(
            name, graph, inputs, outputs, Location(self._path), notes=notes, arithmetic=LITERT, original=original
        )

    def signature(self, name: str, index: int) -> TestCase:
        """The test of one of several signatures. If it needs what nnspec lacks, it says so when it runs."""
        try:
            return self.test(name, index)
        except UnsupportedError as error:
            inputs, self.needs, self._graphs = self.graph(index).inputs, {}, {}
            result = Tensor(name, LiteRtType.RESOURCE, ())
            operation = Operation("SIGNATURE", (), (result,), {"problem": error.message}, error.location, litert=True)
            graph = Graph("main", OperatorSet.NNAPI, inputs, (result,), (operation,), is_unsized=True)
            return TestCase(name, graph, (None,) * len(inputs), (None,), Location(self._path), arithmetic=LITERT)

    def graph(self, index: int) -> Graph:
        if index not in self._graphs:
            require(index not in self._open, f"subgraph {index} calls itself")
            limits.check("nesting", len(self._open), "the depth of subgraphs")
            self._open.append(index)
            table = _entry(self.table["subgraphs"], index, "subgraph")
            with located(table.location):
                self._graphs[index] = _Subgraph(self, table).graph(
                    f"subgraph{index}" if index else "main", len(self._open) == 1
                )
            self._open.pop()
        return self._graphs[index]

    def stored(self, inline: bytes, offset: int, size: int) -> bytes:
        """Bytes that may be kept after the graph. An offset of 1 is the mark of a writer's first pass."""
        if offset <= 1:
            return inline
        require(offset + size <= len(self.content), "its data lies past the end of the file, which is cut short")
        return memoryview(self.content)[offset : offset + size]  # type: ignore[return-value]


def _operator_name(code: Table) -> str:
    number = max(code["small_code"], code["code"])
    name = OPERATORS[number] if 0 <= number < len(OPERATORS) else f"operator number {number}"
    if name != "CUSTOM":
        return name
    return DETECTION if code["custom_code"] == DETECTION else f"the custom operator {code['custom_code'][:100]!r}"


class _Subgraph:
    def __init__(self, model: _Model, table: Table) -> None:
        self._model, self._table, self._names = model, table, GraphBuilder(OperatorSet.NNAPI)
        self._tensors: dict[int, Tensor] = {}
        """The latest value of each of the file's tensors. A variable has a new one each time that it is updated."""

    def graph(self, name: str, is_entry: bool) -> Graph:
        needs, operations, inputs, outputs = self._model.needs, [], [], list[Tensor]()
        if len(set(self._table["inputs"])) < len(self._table["inputs"]):
            needs["an input that is listed twice"] = None
        for index in self._table["inputs"]:
            try:
                inputs.append(self._made(index, tensors.input_tensor if is_entry else tensors.computed_tensor))
            except UnsupportedError as error:
                needs[error.message] = None
        for table in self._table["operators"]:
            operator = ""
            try:
                operator = _entry(self._model.operator_names, table["opcode_index"], "operator code")
                operations.append(self._operation(operator, table))
            except UnsupportedError as error:
                needs[error.message] = None
            except InvalidError:
                with located(table.location, operator):
                    raise
        try:
            outputs += map(self._tensor, self._table["outputs"])
        except UnsupportedError as error:
            needs[error.message] = None
        known = {*inputs, *(tensor for operation in operations for tensor in operation.outputs)}
        if not needs and any(tensor.data is None and tensor not in known for tensor in outputs):
            needs["an output that nothing computes, whose values LiteRT leaves undefined"] = None
        parts = tuple(inputs), tuple(outputs), tuple(operations)
        return Graph(name, OperatorSet.NNAPI, *parts, location=self._table.location, is_unsized=True)

    def _operation(self, name: str, table: Table) -> Operation:
        if name not in _BY_NAME:
            raise UnsupportedError(name)
        given = [self._tensor(index) if index != -1 else None for index in table["inputs"]]
        builtin, *others = _BY_NAME[name]
        for other in others:
            builtin = other if given and given[0] and given[0].dtype.storage.name in other.types else builtin
        options, kinds = self._options(builtin, table)
        if name == "RESHAPE" and not (
            len(given) > 1 and given[1] and given[1].dtype in INT32 and len(given[1].shape) == 1
        ):
            shape = options["shape"]  # old converters put it there, and [0] stands for a scalar
            given[1:] = [self._model.constants.of("[int32]", () if shape == (0,) else shape)]
        elif name == "PADV2" and not any(given[2:]):
            [builtin] = _BY_NAME["PAD"]
        inputs = self._inputs(builtin, table, given, options, kinds)
        outputs = self._outputs(builtin, table)
        kept = Attributes({key: options[key] for key in _KEPT_AS_ATTRIBUTES.get(builtin.options, ())})
        operation = Operation(builtin.operator, tuple(inputs), tuple(outputs), kept, table.location, litert=True)
        if builtin.defects:
            use = Invocation(inputs[DECLARATIONS[builtin.operator].main], given, outputs, options)
            if found := [defect for defect in builtin.defects if defect.applies(use)]:
                self._model.notes[operation] = [defect.note(name, outputs[-1].name) for defect in found]
        return operation

    def _options(self, builtin: Builtin, table: Table) -> tuple[Mapping[str, Any], Mapping[str, str]]:
        """The options, and the kind of each. They are all zero if the file has none of the right table."""
        if builtin.name == DETECTION:
            stored = self._model.stored(table["custom_options"], table["custom_offset"], table["custom_size"])
            return detection.decoded(stored), detection.KINDS
        field, kinds = (
            "later_options" if builtin.options in LATER_OPTION_TAGS else "options",
            SCHEMA.tables.get(builtin.options, {}),
        )
        if not (kinds and table[f"{field}_type"] == builtin.options and table[field]):
            return {name: SCHEMA.empty(kind) for name, kind in kinds.items()}, kinds
        require_known(builtin, table[field])
        return table[field], kinds

    def _inputs(
        self,
        builtin: Builtin,
        table: Table,
        given: list[Tensor | None],
        options: Mapping[str, Any],
        kinds: Mapping[str, str],
    ) -> list[Tensor]:
        constants, inputs = self._model.constants, []
        for kind, key, mark in builtin.inputs:
            if kind is PlaceKind.OPTION:
                inputs.append(constants.of(kinds[key], options[key] + 1 if key == "padding" else options[key]))
            elif kind is PlaceKind.INPUT:
                tensor = given[key] if key < len(given) else None
                require(tensor or mark, f"has no input {key}")
                inputs.append(tensor or constants.omitted(_absent_type(inputs, options)))
            elif kind is PlaceKind.REST:
                require(all(given), "has an input that is left out")
                inputs += filter(None, given[key:])
            elif kind is PlaceKind.FIXED:
                inputs.append(constants.fixed(key))
            elif kind is PlaceKind.SUBGRAPH:
                graph = self._model.graph(options[key])
                marks = NnapiOperand(subgraph=graph)
                inputs.append(Tensor(self._names.unique(graph.name), NnapiType.SUBGRAPH, (), nnapi=marks))
            elif kind is PlaceKind.INTERMEDIATE:
                if len(table["intermediates"]) != 5:
                    raise UnsupportedError(f"{builtin.name} of integers, other than with 16-bit gates")
                carrier = self._made(table["intermediates"][key], tensors.computed_tensor)
                inputs.append(replace(carrier, shape=(0,), data=np.empty(0, carrier.dtype.storage)))
            else:
                inputs.append(constants.omitted(NnapiType.TENSOR_FLOAT32))
        return inputs

    def _outputs(self, builtin: Builtin, table: Table) -> list[Tensor]:
        outputs = []
        for kind, key, _ in builtin.outputs:
            if kind is PlaceKind.REST:
                require(table["outputs"], "has no outputs")
                outputs += [self._made(index, tensors.computed_tensor) for index in table["outputs"]]
            elif kind is PlaceKind.STATE:
                outputs.append(self._made(_entry(table["inputs"], key, "input"), tensors.computed_tensor))
            elif len(builtin.outputs) > 1:
                outputs.append(replace(self._model.constants.omitted(NnapiType.TENSOR_FLOAT32), name="scratch"))
            else:
                name = self._names.unique(builtin.name.lower())
                outputs.append(Tensor(name, LiteRtType.RESOURCE, (), location=table.location))
        if builtin.name == DETECTION:  # converters leave the types of its outputs out
            outputs = [replace(tensor, dtype=NnapiType.TENSOR_FLOAT32) for tensor in outputs]
            self._tensors.update(zip(table["outputs"], outputs, strict=True))
        return outputs

    def _tensor(self, index: int) -> Tensor:
        return self._tensors.get(index) or self._made(index, self._constant)

    def _constant(self, table: Table, name: str) -> Tensor:
        if not table["buffer"]:
            return tensors.constant_tensor(table, name, b"")
        buffer = _entry(self._model.table["buffers"], table["buffer"], "buffer")
        return tensors.constant_tensor(
            table, name, self._model.stored(buffer["data"], buffer["offset"], buffer["size"])
        )

    def _made(self, index: int, make: Callable[[Table, str], Tensor]) -> Tensor:
        table = _entry(self._table["tensors"], index, "tensor")
        name = self._names.unique(table["name"] or f"tensor{index}")
        try:
            self._tensors[index] = tensor = make(table, name)
        except InvalidError:
            with located(table.location, f'"{name}"'):
                raise
        return tensor


def _absent_type(before: Sequence[Tensor], options: Mapping[str, Any]) -> DType:
    """The type of an input that is left out. That of a bias says how wide the sums are."""
    if not before or before[0].dtype.is_float:
        return NnapiType.TENSOR_FLOAT32
    is_wide = before[0].dtype in SYMM16 and options.get("bias_type") != "INT32"
    return LiteRtType.TENSOR_INT64 if is_wide else NnapiType.TENSOR_INT32
