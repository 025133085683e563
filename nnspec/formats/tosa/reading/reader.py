"""A tree of tables to a graph of TOSA 1.0."""

from __future__ import annotations

import math
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from nnspec.formats.flatbuffer import Table
from nnspec.formats.tosa import packing
from nnspec.formats.tosa.legacy import shapes, upgrade
from nnspec.formats.tosa.reading import variables
from nnspec.formats.tosa.schema import Schema
from nnspec.formats.tosa.versions import BLOCK_SCALED, SCALE_FIELDS
from nnspec.model import limits
from nnspec.model.dtypes import TosaType
from nnspec.model.errors import (
    InvalidError,
    LimitError,
    RefusedGraphError,
    UnsupportedError,
    located,
    require,
    suggestion,
)
from nnspec.model.graph import DYNAMIC, Graph, Operation, OperatorSet, Tensor, TosaTensor
from nnspec.operators.tosa.profiles import DRAFT

_MAX_RANK = 32
_SHARING = 64  # how many times over constants may use the bytes of one file
_CONSTANTS = ("CONST", "CONST_SHAPE")
_UNSIGNED = {"UINT8": TosaType.INT8, "UINT16": TosaType.INT16}
_IN_FLATBUFFER = 1  # an offset up to this says that the data is in its table
Visible = ChainMap[str, Tensor]
"""The tensors that a block may name: its own, and those of the blocks around it."""


def read(root: Table, schema: Schema, expect_failure: bool = False, binary: bytes | None = None) -> Graph:
    """The entry graph. In a test that is meant to fail, an undeclared name is left for validation to refuse.

    `binary` is the file that the tables came from, which may hold constants after them.
    """
    regions: Sequence[Mapping[str, Any]] = root.get("regions", [{"name": "main", "blocks": root.get("blocks")}])
    with located(root.location):
        require(regions and regions[0]["blocks"], "the graph has no blocks")
        blocks = regions[0]["blocks"]
        entries = [block for block in blocks if block["name"] == "main" or len(blocks) == 1]
        require(entries, 'the first region has no block named "main"')
    with expecting_refusal(expect_failure):
        return _Reader(schema, regions, expect_failure, binary).graph(entries[0], 0, ChainMap())


@contextmanager
def expecting_refusal(expect_failure: bool) -> Iterator[None]:
    """In a test that is meant to fail, an error that stops its graph from being built is the refusal."""
    try:
        yield
    except InvalidError as error:
        if expect_failure and not isinstance(error, LimitError):
            raise RefusedGraphError(error.message, error.location) from None
        raise


class _Reader:
    def __init__(
        self, schema: Schema, regions: Sequence[Mapping[str, Any]], expect_failure: bool, binary: bytes | None
    ) -> None:
        self._schema, self._expect_failure, self._binary = schema, expect_failure, binary
        self._blocks = [{block["name"]: block for block in reversed(region["blocks"])} for region in regions]
        self._regions = {
            region["name"]: (region["blocks"][0], index) for index, region in enumerate(regions) if region["blocks"]
        }
        self._graphs: dict[int, Graph | None] = {}
        self._calls: dict[Graph, int] = {}
        self._spare = _SHARING * len(binary or b"")
        self._variables: dict[str, Tensor] = {}

    def graph(self, block: Table, region: int, outer: Visible) -> Graph:
        if id(block) not in self._graphs:
            limits.check("nesting", len(outer.maps), "the depth of subgraphs", block.location)
            self._graphs[id(block)] = None
            self._graphs[id(block)] = self._build(block, region, outer)
        graph = self._graphs[id(block)]
        if graph is None:
            raise InvalidError(f'block "{block["name"]}" runs itself')
        return graph

    def _build(self, block: Table, region: int, outer: Visible) -> Graph:
        visible = outer.new_child(self._tensors(block, outer))
        tables = [table for table in block["operators"] if table["op"] not in (*_CONSTANTS, "VARIABLE")]
        if self._schema.is_old:
            tables = list(self._unsettled(tables, region, visible))
        operations = [self._operation(table, region, visible) for table in tables]
        with located(block.location, f'block "{block["name"]}"'):
            inputs, outputs = (self._find(block[role], visible, block) for role in ("inputs", "outputs"))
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

    def _tensors(self, block: Table, outer: Visible) -> dict[str, Tensor]:
        constants, unsigned, own = set[str](), set[str](), set(block["inputs"])
        for table in block["operators"]:
            if table["op"] in _CONSTANTS:
                _check_constant(table, own)
                constants.update(table["outputs"])
            elif table["attribute"] and not self._schema.is_old:
                unsigned.update(table["inputs"][: table["attribute"].get("input_unsigned", 0)])
                unsigned.update(table["outputs"][: table["attribute"].get("output_unsigned", 0)])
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
        check_shape(shape)
        self._check_unscaled(table, kind)
        unranked = bool(table.get("is_unranked"))
        shape = (DYNAMIC,) if unranked else shape
        dtype = _UNSIGNED.get(kind) or TosaType[kind]
        variable = (table["variable_name"] or table["name"]) if table.get("variable") else None
        unsigned = unsigned or kind in _UNSIGNED
        data = None
        if is_constant or (variable and (table["data"] or table.get("size"))):
            require(min(shape, default=0) >= 0, "is a constant with a negative size")
            data = packing.unpack(self._data(table), dtype, math.prod(shape), self._schema.version)
        tensor = Tensor(
            table["name"],
            dtype,
            shape,
            data=data,
            location=table.location,
            tosa=TosaTensor(unsigned, variable, unranked),
        )
        if variable:
            tensor = self._variables.setdefault(variable, tensor)
            require(
                (tensor.dtype, tensor.shape) == (dtype, shape), "is a variable with another type or shape elsewhere"
            )
        return tensor

    def _check_unscaled(self, table: Table, kind: str) -> None:
        for name in SCALE_FIELDS:
            if table.get(name) and table[name] != "UNKNOWN":
                require(self._schema.version == DRAFT, f"uses the field {name}, which only TOSA {DRAFT} has")
                raise block_scaled(f"{kind} in blocks with scales of {table['scale_type']}")
        if kind in BLOCK_SCALED:
            raise block_scaled(kind)

    def _data(self, table: Table) -> bytes | memoryview:
        if table.get("offset", 0) <= _IN_FLATBUFFER:
            return bytes(table["data"])
        start, end = table["offset"], table["offset"] + table["size"]
        if self._binary is None:
            raise InvalidError("its data lay after the graph in a binary, and is not in this text; name the binary")
        require(not table["data"], "has data both in the graph and after it")
        require(end <= len(self._binary), f"its data ends at byte {end:,}, past the end of the file; is it cut short?")
        self._spare -= end - start
        require(self._spare >= 0, "so many constants share the data after the graph that they outgrow the file")
        return memoryview(self._binary)[start:end]

    def _unsettled(self, tables: Sequence[Table], region: int, visible: Visible) -> Iterator[Table]:
        """Work out the shapes that an old graph leaves to its operators, and yield those that still have to run."""
        for table in tables:
            result = None
            if table["op"] in shapes.SETTLING:
                operation = self._operation(table, region, visible)
                with located(table.location, table["op"]):
                    if result := shapes.settled_result(operation):
                        visible[result.name] = result
            if result is None or result.data is None:
                yield table

    def _operation(self, table: Table, region: int, visible: Visible) -> Operation:
        with located(table.location, table["op"]):
            require(table["op"] not in ("UNKNOWN", "RESERVED"), "not an operator")
            if table["op"] in BLOCK_SCALED:
                raise block_scaled("this operator")
            inputs, outputs = self._find(table["inputs"], visible, table), self._find(table["outputs"], visible, table)
            attributes = self._attributes(table)
            for name, value in attributes.items():
                if name.endswith(("_graph", "_branch")):
                    attributes[name] = self._subgraph(value, region, visible)
                elif name in ("acc_type", "accum_dtype"):
                    attributes[name] = TosaType.__members__.get(value)
                elif name in ("min_val", "max_val"):
                    require(inputs or outputs, "has no operands")
                    with located(table.location, f"CLAMP: {name}"):
                        attributes[name] = packing.unpack(value, (*inputs, *outputs)[0].dtype, 1).item()
        return Operation(table["op"], inputs, outputs, attributes, table.location, draft=self._schema.version == DRAFT)

    def _attributes(self, table: Table) -> dict[str, Any]:
        """An operator may leave its table out. Arm's tools mark a variable's IDENTITY with another empty table."""
        found, expected = table["attribute_type"], self._schema.attributes.get(table["op"], "NONE")
        if found not in (expected, "NONE") and not (table["op"] == "IDENTITY" and found.startswith("Variable")):
            raise InvalidError(f"attribute_type is {found}, expected {expected}")
        attributes = dict(table["attribute"] or self._schema.defaults.get(expected, {}))
        if expected == "CastAttribute" and not attributes.get("input_unsigned"):
            attributes.pop("input_unsigned", None)  # as in 1.0, which has no such flag
        return attributes

    def _subgraph(self, name: str, region: int, visible: Visible) -> Graph:
        if name in self._blocks[region]:
            return self.graph(self._blocks[region][name], region, visible)
        if name in self._regions:
            return self.graph(*self._regions[name], visible)
        known = (*self._blocks[region], *self._regions)
        raise InvalidError(f'there is no block or region "{name}"{suggestion(name, known)}')

    def _find(self, names: Sequence[str], visible: Visible, user: Table) -> tuple[Tensor, ...]:
        for name in names:
            if name not in visible:
                if not self._expect_failure:
                    raise InvalidError(f'"{name}" is not declared{suggestion(name, visible)}')
                visible[name] = Tensor(name, TosaType.INT32, (0,), location=user.location)  # no operator takes size 0
        return tuple([visible[name] for name in names])


def check_shape(shape: Sequence[int]) -> None:
    require(len(shape) <= _MAX_RANK, f"has rank {len(shape)}; TOSA allows {_MAX_RANK}")
    # Sizes of 0 are left out, because numpy refuses even an empty array whose other sizes are too large.
    limits.check("tensor_elements", abs(math.prod(filter(None, shape))), "its shape")


def block_scaled(subject: str) -> UnsupportedError:
    return UnsupportedError(f"{subject} belongs to the block-scaled formats, which the {DRAFT} draft is still changing")


def _check_constant(table: Table, written: set[str]) -> None:
    with located(table.location, table["op"]):
        require(not table["inputs"], "has inputs, expected none")
        require(len(table["outputs"]) == 1, f"has {len(table['outputs'])} outputs, expected 1")
        require(table["outputs"][0] not in written, f'writes "{table["outputs"][0]}", which already has a value')
