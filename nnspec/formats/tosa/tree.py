"""A graph to a tree of tables, in the terms of one version."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping
from typing import Any

import numpy as np

from nnspec.formats.tosa import packing, versions
from nnspec.formats.tosa.schema import Schema
from nnspec.formats.tosa.variables import ACCESSES
from nnspec.model.dtypes import DType, TosaType
from nnspec.model.graph import Graph, Operation, Tensor
from nnspec.operators.tosa.profiles import DRAFT

Tree = dict[str, Any]
_BOUND_SIZE = 8  # Arm's tools read CLAMP's bounds as vectors of this many bytes


class Names:
    """A different name for each tensor, or each graph. The first to want a name has it."""

    def __init__(self, things: Iterable[Tensor | Graph], reserved: Iterable[str] = ()) -> None:
        wanted = {thing: thing.name or "unnamed" for thing in things}
        self._names: dict[Tensor | Graph, str] = {}
        unavailable, taken, counts = set(wanted.values()), set(reserved), dict[str, int]()
        for thing, stem in wanted.items():
            name = stem
            while name in taken or (name != stem and name in unavailable):
                counts[stem] = counts.get(stem, 1) + 1
                name = f"{stem}_{counts[stem]}"
            taken.add(name)
            self._names[thing] = name

    def __call__(self, things: Iterable[Tensor | Graph]) -> tuple[str, ...]:
        return tuple(map(self._names.__getitem__, things))

    def of(self, thing: Tensor | Graph) -> str:
        return self._names[thing]


def entry_block(root: Tree) -> Tree:
    block: Tree = root["regions"][0]["blocks"][0]
    return block


def build(graph: Graph, schema: Schema, unsigned: Container[Tensor] = ()) -> Tree:
    """Before 1.0 a subgraph is a block of the one region, and since then a region of its own."""
    graphs = list(graph.walk())
    writer = _Writer(schema, graphs, unsigned)
    blocks = [writer.block(each, writer.graph_names.of(each) if each is not graph else "main") for each in graphs]
    groups = [blocks] if schema.is_old else [[block] for block in blocks]
    numbers = dict(zip(("_major", "_minor", "_patch"), versions.WRITTEN[schema.version], strict=True))
    return {
        "version": numbers | {"_draft": schema.version == DRAFT} if schema.version > "0.60" else {},
        "regions": [{"name": group[0]["name"], "blocks": group} for group in groups],
    }


class _Writer:
    def __init__(self, schema: Schema, graphs: list[Graph], unsigned: Container[Tensor]) -> None:
        entry, *below = graphs
        self.graph_names = Names(below, reserved=["main"])
        self._names = Names([*entry.inputs, *entry.outputs, *(tensor for graph in graphs for tensor in graph.tensors)])
        self._schema, self._unsigned = schema, unsigned
        self._shape_type = None if schema.is_old else TosaType.SHAPE
        self._variables = [tensor for graph in below for tensor in graph.tensors if tensor.variable]

    def block(self, graph: Graph, name: str) -> Tree:
        declared = dict.fromkeys([*graph.tensors, *(self._variables if name == "main" else ())])
        constants = [tensor for tensor in declared if tensor.data is not None and not tensor.variable]
        shapes = dict.fromkeys(tensor for tensor in declared if self._is_shape(tensor))
        block = {
            "name": name,
            "operators": [*map(self._constant, constants), *map(self._operator, graph.operations)],
            "tensors": [self._tensor(tensor) for tensor in declared if tensor not in shapes],
            "inputs": self._names(graph.inputs),
            "outputs": self._names(graph.outputs),
        }
        return block if self._schema.is_old else block | {"shapes": list(map(self._shape, shapes))}

    def _is_shape(self, tensor: Tensor) -> bool:
        return tensor.dtype is self._shape_type

    def _constant(self, tensor: Tensor) -> Tree:
        operator = "CONST_SHAPE" if self._is_shape(tensor) else "CONST"
        table: Tree = {"op": operator}
        if kind := self._schema.attributes.get(operator):
            table["attribute_type"], table["attribute"] = kind, {}
        table["inputs"], table["outputs"] = (), (self._names.of(tensor),)
        return table

    def _operator(self, operation: Operation) -> Tree:
        # Arm's model has no variable operators. It takes an IDENTITY, which keeps their attribute table.
        table: Tree = {"op": "IDENTITY" if operation.operator in ACCESSES else operation.operator}
        if kind := self._schema.attributes.get(operation.operator):
            table["attribute_type"], table["attribute"] = kind, self._attributes(operation, self._schema.tables[kind])
        table["inputs"], table["outputs"] = self._names(operation.inputs), self._names(operation.outputs)
        return table

    def _attributes(self, operation: Operation, fields: Mapping[str, str]) -> Tree:
        table: Tree = {}
        for name, kind in fields.items():
            value = operation.attributes.get(name)
            if isinstance(value, Graph):
                table[name] = self.graph_names.of(value)
            elif isinstance(value, DType):
                table[name] = value.name
            elif name in ("min_val", "max_val"):
                dtype = (*operation.inputs, *operation.outputs)[0].dtype
                table[name] = packing.pack(dtype.narrow(np.array([value])), dtype).ljust(_BOUND_SIZE, b"\0")
            elif value is not None:
                table[name] = _CONVERSIONS.get(kind, lambda same: same)(value)
        return table

    def _tensor(self, tensor: Tensor) -> Tree:
        kind = f"U{tensor.dtype}" if tensor in self._unsigned else str(tensor.dtype)
        table = {"name": self._names.of(tensor), "shape": _integers(tensor.shape), "type": kind}
        if tensor.data is not None:
            table |= self._data(tensor)
        return table | {"variable": True, "variable_name": tensor.variable} if tensor.variable else table

    def _shape(self, tensor: Tensor) -> Tree:
        return {"name": self._names.of(tensor), "rank": tensor.size} | self._data(tensor)

    def _data(self, tensor: Tensor) -> Tree:
        if tensor.constant is None:
            return {}
        return {"data": packing.pack(tensor.constant.data, tensor.dtype, self._schema.version)}


def _integers(values: Iterable[int]) -> tuple[int, ...]:
    return tuple(map(int, values))


_CONVERSIONS: dict[str, Any] = {
    "bool": bool,
    "int32": int,
    "[int16]": _integers,
    "[int32]": _integers,
    "float": lambda value: np.float32(value).tobytes(),
}
