"""A graph to a tree of tables, in the terms of one version."""

from __future__ import annotations

import math
from collections.abc import Container, Iterable, Mapping
from functools import lru_cache
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from nnspec.formats.flatbuffer_layout import Row, Template
from nnspec.formats.tosa import packing, versions
from nnspec.formats.tosa.reading.variables import ACCESSES
from nnspec.formats.tosa.schema import Schema
from nnspec.model.dtypes import DType, Shape, TosaType
from nnspec.model.graph import Graph, Operation, Tensor
from nnspec.operators.tosa.profiles import DRAFT

Tree = dict[str, Any]
Named = TypeVar("Named", Tensor, Graph)
SHORT_DATA = 32  # bytes
_BOUND_SIZE = 8  # Arm's tools read CLAMP's bounds as vectors of this many bytes


def unique_names(things: Iterable[Named], reserved: Iterable[str] = ()) -> dict[Named, str]:
    """A different name for each tensor, or each graph. The first to want a name has it."""
    wanted = {thing: thing.name.encode(errors="backslashreplace").decode() or "unnamed" for thing in things}
    unavailable, taken, counts = set(wanted.values()), set(reserved), dict[str, int]()
    if len(unavailable) == len(wanted) and not taken:
        return wanted
    names = {}
    for thing, stem in wanted.items():
        name = stem
        while name in taken or (name != stem and name in unavailable):
            counts[stem] = counts.get(stem, 1) + 1
            name = f"{stem}_{counts[stem]}"
        taken.add(name)
        names[thing] = name
    return names


def entry_block(root: Tree) -> Tree:
    block: Tree = root["regions"][0]["blocks"][0]
    return block


def build(graph: Graph, schema: Schema, unsigned: Container[Tensor] = ()) -> Tree:
    """The tree of a graph. Before 1.0 a subgraph is a block of the one region, and since then a region of its own."""
    graphs = list(graph.walk())
    writer = _Writer(schema, graphs, unsigned)
    blocks = [writer.block(each, writer.graph_names[each] if each is not graph else "main") for each in graphs]
    groups = [blocks] if schema.is_old else [[block] for block in blocks]
    numbers = dict(zip(("_major", "_minor", "_patch"), versions.WRITTEN[schema.version], strict=True))
    return {
        "version": numbers | {"_draft": schema.version == DRAFT} if schema.version > "0.60" else {},
        "regions": [{"name": group[0]["name"], "blocks": group} for group in groups],
    }


class _Writer:
    def __init__(self, schema: Schema, graphs: list[Graph], unsigned: Container[Tensor]) -> None:
        entry, *below = graphs
        self.graph_names = unique_names(below, reserved=["main"])
        self._name = unique_names(chain(entry.inputs, entry.outputs, *(graph.tensors for graph in graphs))).__getitem__
        self._schema, self._unsigned = schema, unsigned
        self._shape_type = None if schema.is_old else TosaType.SHAPE
        self._variables = [tensor for graph in below for tensor in graph.tensors if tensor.variable]

    def block(self, graph: Graph, name: str) -> Tree:
        declared = dict.fromkeys([*graph.tensors, *(self._variables if name == "main" else ())])
        constants = [self._constant(each) for each in declared if each.data is not None and not each.tosa.variable]
        block = {
            "name": name,
            "operators": [*constants, *map(self._operator, graph.operations)],
            "tensors": [self._tensor(tensor) for tensor in declared if tensor.dtype is not self._shape_type],
            "inputs": tuple(map(self._name, graph.inputs)),
            "outputs": tuple(map(self._name, graph.outputs)),
        }
        shapes = [self._tensor(tensor) for tensor in declared if tensor.dtype is self._shape_type]
        return block if self._schema.is_old else block | {"shapes": shapes}

    def _constant(self, tensor: Tensor) -> Row:
        operator = "CONST_SHAPE" if tensor.dtype is self._shape_type else "CONST"
        return _operator_table(self._schema, operator), (), (self._name(tensor),)

    def _operator(self, operation: Operation) -> Row:
        schema, name = self._schema, self._name
        fields = schema.tables.get(schema.attributes.get(operation.operator, ""))
        table = _operator_table(
            schema, operation.operator, *self._attributes(operation, fields).items() if fields else ()
        )
        return table, tuple(map(name, operation.inputs)), tuple(map(name, operation.outputs))

    def _attributes(self, operation: Operation, fields: Mapping[str, str]) -> Tree:
        table: Tree = {}
        for name, kind in fields.items():
            value = operation.attributes.get(name)
            if type(value) is Graph:
                table[name] = self.graph_names[value]
            elif type(value) is TosaType:
                table[name] = value.name
            elif name in ("min_val", "max_val"):
                dtype = (*operation.inputs, *operation.outputs)[0].dtype
                table[name] = packing.pack(dtype.narrow(np.array([value])), dtype).ljust(_BOUND_SIZE, b"\0")
            elif value is not None:
                table[name] = _CONVERSIONS[kind](value) if kind in _CONVERSIONS else value
        return table

    def _tensor(self, tensor: Tensor) -> Row:
        constant, dtype = tensor.data is not None and tensor.constant, tensor.dtype
        data = packing.pack(constant.data, dtype, self._schema.version) if constant else None
        make = _tensor_table if data and len(data) > SHORT_DATA else _shared_tensor_table
        table = make(self._schema, dtype, tensor in self._unsigned, tensor.shape, data, tensor.tosa.variable)
        return table, self._name(tensor)


# Equal tables are prepared once, which makes converting Android's suite to TOSA 11% faster.
@lru_cache(maxsize=1024)
def _operator_table(schema: Schema, operator: str, *attributes: tuple[str, Any]) -> Template:
    # Arm's model has no variable operators. It takes an IDENTITY, which keeps their attribute table.
    fields: Tree = {"op": "IDENTITY" if operator in ACCESSES else operator}
    if kind := schema.attributes.get(operator):
        fields |= {"attribute_type": kind, "attribute": dict(attributes)}
    return Template(schema, "TosaOperator", fields, blanks=("inputs", "outputs"))


def _tensor_table(
    schema: Schema, dtype: DType, unsigned: bool, shape: Shape, data: bytes | None, variable: str | None
) -> Template:
    values = {} if data is None else {"data": data}
    if dtype is TosaType.SHAPE and not schema.is_old:
        return Template(schema, "TosaShape", {"rank": int(math.prod(shape)), **values}, blanks=("name",))
    fields: Tree = {"shape": _integers(shape), "type": f"U{dtype}" if unsigned else str(dtype), **values}
    if variable:
        fields |= {"variable": True, "variable_name": variable}
    return Template(schema, "TosaTensor", fields, blanks=("name",))


_shared_tensor_table = lru_cache(maxsize=4096)(_tensor_table)


def _integers(values: Iterable[int]) -> tuple[int, ...]:
    return tuple(map(int, values))


_CONVERSIONS: dict[str, Any] = {
    "bool": bool,
    "int32": int,
    "[int16]": _integers,
    "[int32]": _integers,
    "float": lambda value: np.float32(value).tobytes(),
}
