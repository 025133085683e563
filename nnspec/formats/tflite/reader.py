"""A whole model: its subgraphs, and what it needs that nnspec lacks."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from nnspec.formats.flatbuffer import Decoder, Table
from nnspec.formats.tflite import detection, layers, layout, plain, recurrent  # noqa: F401 - they register conversions
from nnspec.formats.tflite.call import CONVERSIONS, Call
from nnspec.formats.tflite.schema import OPERATORS, SCHEMA
from nnspec.formats.tflite.tensors import tensor_of
from nnspec.graph.builder import GraphBuilder
from nnspec.model import limits
from nnspec.model.arithmetic import LITERT
from nnspec.model.dtypes import NnapiType
from nnspec.model.errors import InvalidError, Location, UnsupportedError, located, require
from nnspec.model.graph import DYNAMIC, Graph, OperatorSet, Tensor
from nnspec.model.testcase import TestCase
from nnspec.operators import nnapi
from nnspec.operators.registry import Trait
from nnspec.runtime.inference import inferred

T = TypeVar("T")
_SHOWN_NEEDS = 40


def read(content: bytes, path: Path) -> TestCase:
    with np.errstate(all="ignore"), located(Location(path)):
        model = _Model(content, path)
        graph = model.graph(0)
        if needs := list(model.needs):
            more = f"; and {len(needs) - _SHOWN_NEEDS} more" * (len(needs) > _SHOWN_NEEDS)
            raise UnsupportedError(f"the model needs what nnspec lacks: {'; '.join(needs[:_SHOWN_NEEDS])}{more}")
        _require_repeatable(graph)
        if not any(tensor.is_dynamic for tensor in graph.inputs):  # LiteRT too goes by what follows, not what is stored
            graph = inferred(graph, afresh=True)
    name, inputs, outputs = path.name.removesuffix(".tflite"), (None,) * len(graph.inputs), (None,) * len(graph.outputs)
    return TestCase(name, graph, inputs, outputs, Location(path), arithmetic=LITERT)


def _require_repeatable(graph: Graph) -> None:
    """Where inputs are quantized as they come, a float's last bit can decide a step, which changes all that follows."""
    inexact: dict[Tensor, str] = {}
    for operation in graph.operations:
        cause = next((inexact[tensor] for tensor in operation.inputs if tensor in inexact), None)
        traits = nnapi.OPERATORS[operation.operator].traits
        if cause and Trait.AMPLIFIES in traits:
            problem = f"its 8-bit weights meet floats from {cause}, whose last bits LiteRT does not define"
            raise UnsupportedError(problem, operation.location)
        if not traits & (Trait.MOVES | Trait.MEASURES | Trait.REPEATABLE):
            cause = cause or operation.operator
        inexact.update((tensor, cause) for tensor in operation.outputs if cause and tensor.dtype.is_float)


def _entry(entries: Sequence[T], index: int, noun: str) -> T:
    require(0 <= index < len(entries), f"there is no {noun} {index}; the model has {len(entries)}")
    return entries[index]


class _Model:
    def __init__(self, content: bytes, path: Path) -> None:
        self.content, self.table = content, Decoder(content, path, SCHEMA).table(0, "Model", "")
        require(self.table["version"] == 3, f"the model has schema version {self.table['version']}, expected 3")
        self.needs: dict[str, None] = {}
        self._graphs: dict[int, Graph] = {}
        self._open: list[int] = []

    def graph(self, index: int) -> Graph:
        if index not in self._graphs:
            require(index not in self._open, f"subgraph {index} calls itself")
            limits.check("nesting", len(self._open), "the depth of subgraphs")
            self._open.append(index)
            table = _entry(self.table["subgraphs"], index, "subgraph")
            with located(table.location):
                self._graphs[index] = _Subgraph(self, table).graph(f"subgraph{index}" if index else "main")
            self._open.pop()
        return self._graphs[index]

    def stored(self, inline: bytes, offset: int, size: int) -> bytes:
        """Bytes that may be kept after the graph. An offset of 1 is the mark of a writer's first pass."""
        if offset <= 1:
            return inline
        require(offset + size <= len(self.content), "its data lies past the end of the file, which is cut short")
        return memoryview(self.content)[offset : offset + size]  # type: ignore[return-value]

    def operator_name(self, table: Table) -> str:
        code = _entry(self.table["operator_codes"], table["opcode_index"], "operator code")
        number = max(code["small_code"], code["code"])
        name = OPERATORS[number] if 0 <= number < len(OPERATORS) else f"operator number {number}"
        if name != "CUSTOM" or code["custom_code"] == detection.NAME:
            return detection.NAME if name == "CUSTOM" else name
        return f"the custom operator {code['custom_code'][:100]!r}"


class _Subgraph:
    def __init__(self, model: _Model, table: Table) -> None:
        self._model, self._table, self._builder = model, table, GraphBuilder(OperatorSet.NNAPI)
        self._tensors: dict[int, Tensor] = {}
        self._scalars: set[Tensor] = set()
        self._states: Counter[int] = Counter()
        signatures = [self._described(index)["shape_signature"] for index in table["inputs"]]
        self._may_grow = any(min(signature, default=0) < 0 for signature in signatures)
        self._has_dynamic_batch = any(signature[:1] == (DYNAMIC,) for signature in signatures)

    def graph(self, name: str) -> Graph:
        for table in self._table["operators"]:
            with located(table.location):
                self._convert(self._model.operator_name(table), table)
        try:
            inputs, outputs = (list(map(self._tensor, self._table[side])) for side in ("inputs", "outputs"))
        except UnsupportedError as error:
            self._model.needs[error.message], inputs, outputs = None, [], []
        if max(self._states.values(), default=0) > 1:
            self._model.needs["a variable that is used twice"] = None
        if not self._model.needs:
            require(outputs and len(set(inputs)) == len(inputs), "it has no outputs, or lists an input twice")
            for position, tensor in enumerate(outputs):
                if tensor not in self._builder.producers or tensor in outputs[:position]:
                    outputs[position] = self._call("CAST", self._table, [tensor], []).step("CAST", tensor, like=tensor)
        operations = tuple(self._builder.operations)
        return Graph(name, OperatorSet.NNAPI, tuple(inputs), tuple(outputs), operations, location=self._table.location)

    def _convert(self, name: str, table: Table) -> None:
        self._states.update(index for index in table["inputs"] if index >= 0 and self._described(index)["is_variable"])
        try:
            if name not in CONVERSIONS:
                raise UnsupportedError(name)
            with located(table.location, name):
                require(table["outputs"], "has no outputs")
                inputs = [self._tensor(index) if index != -1 else None for index in table["inputs"]]
                if not (name == "DEQUANTIZE" and self._folds(inputs, table["outputs"][0])):
                    CONVERSIONS[name](self._call(name, table, inputs, self._results(name, table["outputs"])))
        except UnsupportedError as error:
            self._model.needs[_without_names(error.message.removeprefix(f"{name}: "))] = None

    def _results(self, name: str, indices: Sequence[int]) -> list[Tensor]:
        if name == detection.NAME:
            for index, rank in zip(indices, detection.OUTPUT_RANKS, strict=False):
                self._tensors[index] = replace(
                    self._tensor(index), shape=(DYNAMIC,) * rank, dtype=NnapiType.TENSOR_FLOAT32
                )
        return list(map(self._tensor, indices))

    def _folds(self, inputs: Sequence[Tensor | None], index: int) -> bool:
        """Float16 weights are float32 constants that were stored small."""
        weights, out = next(iter(inputs), None), self._tensor(index)
        if not weights or weights.data is None or not (weights.dtype.is_float and out.dtype.is_float):
            return False
        data = weights.data.astype(out.dtype.storage)
        data.flags.writeable = False
        self._tensors[index] = replace(out, shape=weights.shape, data=data)
        return True

    def _call(self, name: str, table: Table, inputs: list[Tensor | None], outputs: list[Tensor]) -> Call:
        self._builder.location, self._builder.subject = table.location, next(filter(None, (*outputs, *inputs))).name
        custom = self._model.stored(*(table.get(f"custom_{part}", 0) for part in ("options", "offset", "size")))
        return Call(name, table, inputs, outputs, self._builder, self._tensor, self._model.graph, custom, self._scalars)

    def _described(self, index: int) -> Table:
        table: Table = _entry(self._table["tensors"], index, "tensor")
        return table

    def _tensor(self, index: int) -> Tensor:
        if index not in self._tensors:
            table, is_input = self._described(index), index in self._table["inputs"]
            name = self._builder.unique(table["name"].decode(errors="replace") or f"tensor{index}")
            try:
                buffer = _entry(self._model.table["buffers"], table["buffer"], "buffer") if table["buffer"] else None
                stored = (
                    self._model.stored(buffer["data"], buffer["offset"], buffer["size"])
                    if buffer and not is_input
                    else b""
                )
                self._tensors[index] = tensor_of(
                    table, name, stored, self._may_grow, self._has_dynamic_batch and not is_input
                )
            except InvalidError:
                with located(table.location, f'"{name}"'):
                    raise
            if not table["shape"]:
                self._scalars.add(self._tensors[index])
        return self._tensors[index]


def _without_names(message: str) -> str:
    """So that a need is listed once, however many tensors have it."""
    return re.sub(r' ".*" ', " ", message, flags=re.DOTALL)
