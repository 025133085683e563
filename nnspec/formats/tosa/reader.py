"""A tree of tables to a graph of TOSA 1.0."""

from __future__ import annotations

import math
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from nnspec.formats.flatbuffer import Table
from nnspec.formats.tosa import packing, shapes, upgrade, variables
from nnspec.formats.tosa.schema import Schema
from nnspec.formats.tosa.versions import DRAFT_FIELDS
from nnspec.model import limits
from nnspec.model.dtypes import TosaType
from nnspec.model.errors import InvalidError, UnsupportedError, located, require, suggestion
from nnspec.model.graph import Graph, Operation, OperatorSet, Tensor, TosaTensor

_MAX_RANK = 32
_CONSTANTS = ("CONST", "CONST_SHAPE")
_UNSIGNED = {"UINT8": TosaType.INT8, "UINT16": TosaType.INT16}
Scope = ChainMap[str, Tensor]


def read(root: Table, schema: Schema, expect_failure: bool = False) -> Graph:
    """The entry graph. In a test that is meant to fail, an undeclared name is left for validation to refuse."""
    regions: Sequence[Mapping[str, Any]] = root.get("regions", [{"name": "main", "blocks": root.get("blocks")}])
    with located(root.location):
        require(regions and regions[0]["blocks"], "the graph has no blocks")
        blocks = regions[0]["blocks"]
        entries = [block for block in blocks if block["name"] == "main" or len(blocks) == 1]
        require(entries, 'the first region has no block named "main"')
    return _Reader(schema, regions, expect_failure).graph(entries[0], 0, ChainMap())


class _Reader:
    def __init__(self, schema: Schema, regions: Sequence[Mapping[str, Any]], expect_failure: bool) -> None:
        self._schema, self._expect_failure = schema, expect_failure
        self._blocks = [{block["name"]: block for block in reversed(region["blocks"])} for region in regions]
        self._regions = {
            region["name"]: (region["blocks"][0], index) for index, region in enumerate(regions) if region["blocks"]
        }
        self._graphs: dict[int, Graph | None] = {}
        self._calls: dict[Graph, int] = {}
        self._variables: dict[str, Tensor] = {}

    def graph(self, block: Table, region: int, outer: Scope) -> Graph:
        if id(block) not in self._graphs:
            limits.check("nesting", len(outer.maps), "the depth of subgraphs", block.location)
            self._graphs[id(block)] = None
            self._graphs[id(block)] = self._build(block, region, outer)
        graph = self._graphs[id(block)]
        if graph is None:
            raise InvalidError(f'block "{block["name"]}" runs itself')
        return graph

    def _build(self, block: Table, region: int, outer: Scope) -> Graph:
        scope = outer.new_child(self._tensors(block, outer))
        tables = [table for table in block["operators"] if table["op"] not in (*_CONSTANTS, "VARIABLE")]
        if self._schema.is_old:
            tables = list(self._unsettled(tables, region, scope))
        operations = [self._operation(table, region, scope) for table in tables]
        with located(block.location, f'block "{block["name"]}"'):
            inputs, outputs = (self._find(block[role], scope, block) for role in ("inputs", "outputs"))
            require(len(set(inputs)) == len(inputs), "lists one input twice")
            require(
                all(tensor.data is None and not tensor.variable for tensor in inputs),
                "has a constant or a variable as an input",
            )
        if self._schema.is_old:
            operations = upgrade.upgraded(operations, outputs, self._schema.version)
        operations, outputs = variables.explicit(operations, outputs)
        graph = Graph(block["name"], OperatorSet.TOSA, inputs, outputs, tuple(operations), location=block.location)
        # Blocks that each run the next twice take time that doubles with each, just as nested loops do.
        self._calls[graph] = sum(1 + self._calls[below] for operation in operations for below in operation.subgraphs)
        if len(outer.maps) > 1:
            limits.check("loop_iterations", self._calls[graph], "the number of nested blocks to run", block.location)
        return graph

    def _tensors(self, block: Table, outer: Scope) -> dict[str, Tensor]:
        constants, unsigned, own = set[str](), set[str](), set(block["inputs"])
        for table in block["operators"]:
            if table["op"] in _CONSTANTS:
                _check_constant(table, own)
                constants.update(table["outputs"])
            elif table["attribute_type"] == "RescaleAttribute" and table["attribute"] and not self._schema.is_old:
                unsigned.update(table["inputs"][: table["attribute"]["input_unsigned"]])
                unsigned.update(table["outputs"][: table["attribute"]["output_unsigned"]])
            own.update(table["outputs"])
        tensors = {}
        for table in (*block["tensors"], *block.get("shapes", ())):
            name = table["name"]
            with located(table.location, f'"{name}"'):
                require(name not in tensors, "is declared twice")
                if name in outer and name not in own:
                    tensors[name] = outer[name]
                else:
                    tensors[name] = self._tensor(table, name in constants, name in unsigned)
        for table in block["operators"]:
            if table["op"] in _CONSTANTS and table["outputs"][0] not in tensors:
                raise InvalidError(f'{table["op"]}: "{table["outputs"][0]}" is not declared', table.location)
        return tensors

    def _tensor(self, table: Table, is_constant: bool, unsigned: bool) -> Tensor:
        kind, shape = (table["type"], table["shape"]) if "type" in table else ("SHAPE", (table["rank"],))
        require(kind != "UNKNOWN", "has no type")
        require(len(shape) <= _MAX_RANK, f"has rank {len(shape)}; TOSA allows {_MAX_RANK}")
        # Sizes of 0 are left out, because numpy refuses even an empty array whose other sizes are too large.
        limits.check("tensor_elements", abs(math.prod(filter(None, shape))), "its shape")
        _check_draft_fields("TosaTensor", table)
        if table.get("is_unranked"):
            raise UnsupportedError("has no rank; infer the graph's shapes first")
        dtype = _UNSIGNED.get(kind) or TosaType[kind]
        variable = (table["variable_name"] or table["name"]) if table.get("variable") else None
        unsigned = unsigned or kind in _UNSIGNED
        data = None
        if is_constant or (variable and table["data"]):
            require(min(shape, default=0) >= 0, "is a constant with a negative size")
            data = packing.unpack(table["data"], dtype, math.prod(shape), self._schema.version)
        tensor = Tensor(
            table["name"], dtype, shape, data=data, location=table.location, tosa=TosaTensor(unsigned, variable)
        )
        if variable:
            tensor = self._variables.setdefault(variable, tensor)
            require(
                (tensor.dtype, tensor.shape) == (dtype, shape), "is a variable with another type or shape elsewhere"
            )
        return tensor

    def _unsettled(self, tables: Sequence[Table], region: int, scope: Scope) -> Iterator[Table]:
        """Work out the shapes that an old graph leaves to its operators, and yield those that still have to run."""
        for table in tables:
            result = None
            if table["op"] in shapes.SETTLING:
                operation = self._operation(table, region, scope)
                with located(table.location, table["op"]):
                    if result := shapes.settled_result(operation):
                        scope[result.name] = result
            if result is None or result.data is None:
                yield table

    def _operation(self, table: Table, region: int, scope: Scope) -> Operation:
        with located(table.location, table["op"]):
            require(table["op"] not in ("UNKNOWN", "RESERVED"), "not an operator")
            inputs, outputs = self._find(table["inputs"], scope, table), self._find(table["outputs"], scope, table)
            attributes = self._attributes(table)
            for name, value in attributes.items():
                if name.endswith(("_graph", "_branch")):
                    attributes[name] = self._subgraph(value, region, scope)
                elif name in ("acc_type", "accum_dtype"):
                    attributes[name] = TosaType.__members__.get(value)
                elif name in ("min_val", "max_val"):
                    require(inputs or outputs, "has no operands")
                    with located(table.location, f"CLAMP: {name}"):
                        attributes[name] = packing.unpack(value, (*inputs, *outputs)[0].dtype, 1).item()
        return Operation(table["op"], inputs, outputs, attributes, table.location)

    def _attributes(self, table: Table) -> dict[str, Any]:
        """An operator may leave its table out. Arm's tools mark a variable's IDENTITY with another empty table."""
        found, expected = table["attribute_type"], self._schema.attributes.get(table["op"], "NONE")
        if found not in (expected, "NONE") and not (table["op"] == "IDENTITY" and found.startswith("Variable")):
            raise InvalidError(f"attribute_type is {found}, expected {expected}")
        if table["attribute"]:
            _check_draft_fields(found, table["attribute"])
        attributes = table["attribute"] or self._schema.defaults.get(expected, {})
        return {name: value for name, value in attributes.items() if name not in DRAFT_FIELDS.get(expected, ())}

    def _subgraph(self, name: str, region: int, scope: Scope) -> Graph:
        if name in self._blocks[region]:
            return self.graph(self._blocks[region][name], region, scope)
        if name in self._regions:
            return self.graph(*self._regions[name], scope)
        known = (*self._blocks[region], *self._regions)
        raise InvalidError(f'there is no block or region "{name}"{suggestion(name, known)}')

    def _find(self, names: Sequence[str], scope: Scope, user: Table) -> tuple[Tensor, ...]:
        for name in names:
            if name not in scope:
                if not self._expect_failure:
                    raise InvalidError(f'"{name}" is not declared{suggestion(name, scope)}')
                scope[name] = Tensor(name, TosaType.INT32, (0,), location=user.location)  # no operator takes size 0
        return tuple([scope[name] for name in names])


def _check_draft_fields(kind: str, table: Table) -> None:
    for name in DRAFT_FIELDS.get(kind, ()):
        if table.get(name) and table[name] != "UNKNOWN":
            raise InvalidError(f"uses the field {name}, which TOSA 1.0 does not have")


def _check_constant(table: Table, written: set[str]) -> None:
    with located(table.location, table["op"]):
        require(not table["inputs"], "has inputs, expected none")
        require(len(table["outputs"]) == 1, f"has {len(table['outputs'])} outputs, expected 1")
        require(table["outputs"][0] not in written, f'writes "{table["outputs"][0]}", which already has a value')
