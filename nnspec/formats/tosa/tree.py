"""A graph to a tree of tables, in the terms of one version."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping
from itertools import chain
from typing import Any, TypeVar

import numpy as np

from nnspec.formats.tosa import packing, versions
from nnspec.formats.tosa.schema import Schema
from nnspec.formats.tosa.variables import ACCESSES
from nnspec.model.dtypes import DType, TosaType
from nnspec.model.graph import Graph, Operation, Tensor
from nnspec.operators.tosa.profiles import DRAFT

Tree = dict[str, Any]
Named = TypeVar("Named", Tensor, Graph)
_TYPE_NAMES: dict[DType, str] = {dtype: dtype.name for dtype in TosaType}
_BOUND_SIZE = 8  # Arm's tools read CLAMP's bounds as vectors of this many bytes


def unique_names(things: Iterable[Named], reserved: Iterable[str] = ()) -> dict[Named, str]:
    """A different name for each tensor, or each graph. The first to want a name has it."""
    wanted = {thing: thing.name or "unnamed" for thing in things}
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
    """Before 1.0 a subgraph is a block of the one region, and since then a region of its own."""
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
        shapes = [self._shape(tensor) for tensor in declared if tensor.dtype is self._shape_type]
        return block if self._schema.is_old else block | {"shapes": shapes}

    def _constant(self, tensor: Tensor) -> Tree:
        operator = "CONST_SHAPE" if tensor.dtype is self._shape_type else "CONST"
        table: Tree = {"op": operator}
        if kind := self._schema.attributes.get(operator):
            table["attribute_type"], table["attribute"] = kind, {}
        table["inputs"], table["outputs"] = (), (self._name(tensor),)
        return table

    def _operator(self, operation: Operation) -> Tree:
        # Arm's model has no variable operators. It takes an IDENTITY, which keeps their attribute table.
        table: Tree = {"op": "IDENTITY" if operation.operator in ACCESSES else operation.operator}
        if kind := self._schema.attributes.get(operation.operator):
            fields = self._schema.tables[kind]
            table["attribute_type"], table["attribute"] = kind, self._attributes(operation, fields) if fields else {}
        table["inputs"] = tuple(map(self._name, operation.inputs))
        table["outputs"] = tuple(map(self._name, operation.outputs))
        return table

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

    def _tensor(self, tensor: Tensor) -> Tree:
        kind = f"U{tensor.dtype}" if tensor in self._unsigned else _TYPE_NAMES[tensor.dtype]
        table: Tree = {"name": self._name(tensor), "shape": _integers(tensor.shape), "type": kind}
        if constant := tensor.data is not None and tensor.constant:
            table["data"] = packing.pack(constant.data, tensor.dtype, self._schema.version)
        return table | {"variable": True, "variable_name": tensor.variable} if tensor.tosa.variable else table

    def _shape(self, tensor: Tensor) -> Tree:
        table: Tree = {"name": self._name(tensor), "rank": tensor.size}
        if tensor.constant:
            table["data"] = packing.pack(tensor.constant.data, tensor.dtype, self._schema.version)
        return table


def _integers(values: Iterable[int]) -> tuple[int, ...]:
    return tuple(map(int, values))


_CONVERSIONS: dict[str, Any] = {
    "bool": bool,
    "int32": int,
    "[int16]": _integers,
    "[int32]": _integers,
    "float": lambda value: np.float32(value).tobytes(),
}
