"""The functions of a module of MLIR's TOSA dialect, as graphs."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from lark import Token

from nnspec.formats import files
from nnspec.formats.mlir import attributes, parser
from nnspec.formats.mlir.conversions import CONVERSIONS
from nnspec.formats.mlir.dialect import DEFAULTS
from nnspec.formats.mlir.syntax import FunctionType, Region, Statement, Typed, Word
from nnspec.formats.mlir.values import ConstantReader, ValueType
from nnspec.formats.tosa import versions
from nnspec.formats.tosa.reading.reader import block_scaled, check_shape, expecting_refusal
from nnspec.graph.rewriting import substituted
from nnspec.model.dtypes import Array, TosaType
from nnspec.model.errors import InvalidError, Location, located, require, suggestion
from nnspec.model.graph import DYNAMIC, Graph, Operation, OperatorSet, Tensor, TosaTensor
from nnspec.model.testcase import Original, TestCase
from nnspec.operators.registry import Trait
from nnspec.operators.tosa import OPERATORS
from nnspec.operators.tosa.profiles import DRAFT
from nnspec.runtime.inference import inferred

ENDING = ".mlir"
_MARKED_1_0 = re.compile(r'^1\.0\b|specification_version\s*=\s*"?1\.0\b')
_VERSION_KEYS = ("target_env", "fbs_version")
_TERMINATORS = ("func.return", "tosa.yield")


def read_tests(content: bytes, path: Path) -> list[TestCase]:
    """A test of the entry function. Where there is none, each public function is a test."""
    module, tests = _Module(files.decode(content, path), path), []
    name = path.name.removesuffix(ENDING) if path.name.endswith(ENDING) else path.name.partition(".")[0]
    for function_name, function in module.entries.items():
        graph = module.graph(function)
        own_name = (name or path.name) if len(module.entries) == 1 else f"{name}_{function_name}"
        inputs, expected = (None,) * len(graph.inputs), (None,) * len(graph.outputs)
        original = Original("mlir", content, graph, module.stated_version) if len(module.entries) == 1 else None
        tests.append(TestCase(own_name, graph, inputs, expected, Location(path), original=original))
    return tests


def read_graph(content: bytes, path: Path, expect_failure: bool = False) -> Original:
    module = _Module(files.decode(content, path), path)
    with located(Location(path)):
        require(len(module.entries) == 1, 'the module has several functions, and none is "main"')
    with expecting_refusal(expect_failure):
        return Original("mlir", content, module.graph(*module.entries.values()), module.stated_version)


class Defined(NamedTuple):
    """A value of the text."""

    tensor: Tensor
    type: ValueType


Visible = ChainMap[str, Sequence[Defined]]
"""What each name stands for: in a region, its own values and those of the regions around it."""


class _Module:
    def __init__(self, text: str, path: Path) -> None:
        document = parser.parse(text, path)
        self._path, self._values, self._version = path, ConstantReader(document), DRAFT
        self.stated_version: str | None = None
        self._variables: dict[str, Defined] = {}
        self._declarations: list[Statement] = []
        functions: dict[str, Statement] = {}
        for function in self._functions(document.statements):
            with located(self._place(function.start)):
                name = self._attribute(function, "sym_name", str, "")
                require(name not in functions, f"the function @{name[:100]} is defined twice")
                functions[name] = function
        public = {name: each for name, each in functions.items() if each.attributes.get("sym_visibility") != "private"}
        self.entries = {"main": functions["main"]} if "main" in functions else public or functions
        if not self.entries:
            raise InvalidError("the module has no function", Location(path))

    def graph(self, function: Statement) -> Graph:
        self._variables.clear()
        for statement in self._declarations:
            self._declare_variable(statement)
        with located(self._place(function.start)):
            names = (
                self._edge_names(function, "arg_attrs", "inputs"),
                self._edge_names(function, "res_attrs", "outputs"),
            )
            graph, types = self._region(function.regions[0], "main", function, ChainMap(), (), *names)
            declared = self._attribute(function, "function_type", FunctionType, FunctionType((), ())).results
            self._check_types("the function's results", types, declared)
            graph = _with_unsigned_marked(graph)
            is_fixed = not any(tensor.is_dynamic for tensor in graph.inputs)
            return inferred(graph, wildcards=True) if is_fixed and _has_wildcards(graph) else graph

    def _functions(self, statements: Sequence[Statement]) -> Iterator[Statement]:
        for statement in statements:
            if statement.name == "builtin.module":
                marks = (self._values.resolved(statement.attributes.get(f"tosa.{key}")) for key in _VERSION_KEYS)
                mark = next(filter(None, marks), None)
                if isinstance(text := mark.body if isinstance(mark, Word) else mark, str) and _MARKED_1_0.search(text):
                    self._version = self.stated_version = "1.0"
                for region in statement.regions:
                    yield from self._functions(region.statements)
            elif statement.name == "func.func":
                yield from [statement] if statement.regions and statement.regions[0].statements else []
            elif statement.name == "tosa.variable":
                self._declarations.append(statement)
            elif statement.name.startswith("tosa.") or statement.name in _TERMINATORS:
                raise InvalidError(f"{statement.name[:100]} stands outside any function", self._place(statement.start))
            else:
                raise parser.foreign(statement.name, self._place(statement.start))

    def _edge_names(self, function: Statement, listed: str, joined: str) -> dict[int, str]:
        """By position, the names of the inputs or outputs: TOSA's own, or else those that TensorFlow left."""
        listing = self._attribute(function, "tf.entry_function", dict, {}).get(joined)
        names = dict(enumerate(listing.split(","))) if isinstance(listing, str) else {}
        for position, own in enumerate(map(self._values.resolved, self._attribute(function, listed, list, []))):
            if isinstance(own, dict) and isinstance(name := self._values.resolved(own.get("tosa.tensor_name")), str):
                names[position] = name
        return {position: name for position, name in names.items() if name}

    def _region(
        self,
        region: Region,
        name: str,
        owner: Statement,
        outer: Visible,
        passed: Sequence[Defined] = (),
        input_names: Mapping[int, str] = {},
        output_names: Mapping[int, str] = {},
    ) -> tuple[Graph, list[ValueType]]:
        """The graph, and the types of its outputs."""
        visible, inputs = outer.new_child(), []
        for position, (token, written) in enumerate(region.parameters):
            with located(self._place(token), token[:100]):
                type_ = self._values.type(written) if written else passed[position - len(region.parameters)].type
                inputs.append(_tensor(input_names.get(position, token[1:]), type_, self._place(token)))
                _define(visible, token, [Defined(inputs[-1], type_)])
        statements, last = list(region.statements), Statement("", owner.start)
        if statements and statements[-1].name in _TERMINATORS:
            last = statements.pop()
        elif owner.name == "func.func":
            raise InvalidError("the function does not end in a return")
        operations = [operation for statement in statements for operation in self._statement(statement, visible)]
        with located(self._place(last.start), last.name):
            returned = self._operands(last, visible)
        outputs = tuple(each.tensor for each in returned)
        graph = Graph(
            name, OperatorSet.TOSA, tuple(inputs), outputs, tuple(operations), location=self._place(owner.start)
        )
        return _with_output_names(graph, output_names), [each.type for each in returned]

    def _statement(self, statement: Statement, visible: Visible) -> list[Operation]:
        location, operator = self._place(statement.start), statement.name.removeprefix("tosa.").upper()
        if statement.name in _TERMINATORS:
            raise InvalidError(f"{statement.name} is not the last operation of its region", location)
        if statement.name == "arith.constant":
            if any(isinstance(self._values.resolved(each), Word) for each in statement.result_types):
                return []  # a scalar, which no operation of TOSA can take
            operator = "CONST"
            statement = statement._replace(attributes={"values": statement.attributes.get("value")})
        elif statement.name in CONVERSIONS:
            operator = "CAST"
        elif not statement.name.startswith("tosa."):
            raise parser.foreign(statement.name, location)
        if operator == "VARIABLE":
            self._declare_variable(statement)
            return []
        with located(location, statement.name[:100]):
            if operator in versions.BLOCK_SCALED:
                raise block_scaled("this operator")
            if operator not in OPERATORS:
                known = [f"tosa.{name.lower()}" for name in OPERATORS]
                raise InvalidError(f"not an operator of TOSA 1.0 or {DRAFT}{suggestion(statement.name, known)}")
            operands = self._operands(statement, visible)
            if operator in ("CONST", "CONST_SHAPE"):
                results, operations = [self._constant(statement, operator)], list[Operation]()
            elif statement.name in CONVERSIONS:
                results, operations = self._conversion(statement, operands)
            else:
                results = self._results(statement, operator)
                operations = [self._operation(statement, operator, operands, results, visible)]
            count = sum(number for _, number in statement.results)
            require(count in (0, len(results)), f"names {count} results, but has {len(results)}")
            for name, number in statement.results:
                _define(visible, name, results[:number])
                results = results[number:]
        return operations

    def _operands(self, statement: Statement, visible: Visible) -> list[Defined]:
        found = []
        for token in statement.operands:
            name, _, index = token.partition("#")
            if int(index or 0) >= len(values := visible.get(name, ())):
                raise InvalidError(f"{token[:100]} is not defined before this use", self._place(token))
            found.append(values[int(index or 0)])
        if statement.operand_types is not None:
            self._check_types("its operands", [each.type for each in found], statement.operand_types)
        return found

    def _check_types(self, subject: str, types: Sequence[ValueType], written: Sequence[Any]) -> None:
        require(len(types) == len(written), f"{subject} are {len(types)}, but {len(written)} types are given")
        for position, (type_, stated) in enumerate(zip(types, map(self._values.type, written), strict=True)):
            if type_ != stated:
                raise InvalidError(f"of {subject}, number {position} is {type_}, but its type is given as {stated}")

    def _results(self, statement: Statement, operator: str, data: Array | None = None) -> list[Defined]:
        """A statement's results. A value that has only a number is named after its operator: `%7` is `conv2d_7`."""
        types, names = list(map(self._values.type, statement.result_types)), []
        for name, count in statement.results:
            stem = f"{operator.lower()}_{name[1:]}" if name[1].isdigit() else name[1:]
            names += [stem] if count == 1 else [f"{stem}_{index}" for index in range(min(count, len(types)))]
        names += [operator.lower()] * len(types)
        location = self._place(statement.start)
        return [Defined(_tensor(name, type_, location, data), type_) for name, type_ in zip(names, types, strict=False)]

    def _constant(self, statement: Statement, operator: str) -> Defined:
        if "values" not in statement.attributes:
            attributes.refuse_old_dialect(statement.attributes, ())
        require(not statement.operands and len(statement.result_types) == 1, "expected no operands and one result")
        own, data = self._values.constant(statement.attributes.get("values"))
        result = self._values.type(statement.result_types[0])
        if result.dtype is TosaType.SHAPE and own.dtype is TosaType.SHAPE:
            data = data.ravel()[: 0 if result.shape == (0,) else None]  # an empty shape may hold one stand-in
        agree = own.dtype is result.dtype and data.shape == result.shape
        require(agree, f"its values are {own}, but its result is {result}")
        return self._results(statement, operator, data)[0]

    def _conversion(self, statement: Statement, operands: Sequence[Defined]) -> tuple[list[Defined], list[Operation]]:
        require(len(operands) == len(statement.result_types) == 1, "expected one operand and one result")
        [out] = self._results(statement, "CAST")
        tensor, operations = CONVERSIONS[statement.name](operands[0].tensor, out.tensor)
        return [Defined(tensor, out.type)], operations

    def _operation(
        self, statement: Statement, operator: str, operands: list[Defined], results: list[Defined], visible: Visible
    ) -> Operation:
        declaration, settings = OPERATORS[operator], dict[str, Any]()
        if operator in ("VARIABLE_READ", "VARIABLE_WRITE"):
            name = self._attribute(statement, "name", str, "")
            require(name in self._variables, f"there is no variable @{name[:100]}{suggestion(name, self._variables)}")
            variable = [self._variables[name]]
            operands, results = (variable, results) if operator == "VARIABLE_READ" else (operands, variable)
        else:
            dtype, schema = operands[0].type.dtype if operands else None, versions.schema_of(DRAFT)
            own = {each.name: each.optional or each.name in DEFAULTS for each in declaration.attributes}
            lacking = [name for name, optional in own.items() if not (optional or name in statement.attributes)]
            if lacking or len(operands) < len(declaration.inputs):
                attributes.refuse_old_dialect(statement.attributes, own)
            settings = attributes.read(operator, statement.attributes, dtype, schema, self._values)
        roles = declaration.graph_roles
        require(len(statement.regions) == len(roles), f"has {len(statement.regions)} regions, expected {len(roles)}")
        for role, region in zip(roles, statement.regions, strict=True):
            name = f"{role.removesuffix('_graph')}_{statement.start.line}"
            settings[role] = self._region(region, name, statement, visible, operands)[0]
        if not roles and Trait.MOVES not in declaration.traits:
            _check_signs(operands, results, settings)
        inputs, outputs = (tuple(each.tensor for each in side) for side in (operands, results))
        return Operation(
            operator, inputs, outputs, settings, self._place(statement.start), draft=self._version == DRAFT
        )

    def _declare_variable(self, statement: Statement) -> None:
        location, written = self._place(statement.start), statement.attributes
        with located(location, statement.name):
            name = self._attribute(statement, "sym_name", str, "") or self._attribute(statement, "name", str, "")
            require(name, "has no name")
            require(name not in self._variables, f"@{name[:100]} is declared twice")
            type_, data = (
                self._values.constant(written["initial_value"]) if "initial_value" in written else (None, None)
            )
            if "var_shape" in written:
                dtype, unsigned = self._values.element(written.get("type"))
                own, sizes = self._values.constant(written["var_shape"])
                require(own.dtype is TosaType.SHAPE, "var_shape is not a list of sizes")
                check_shape(sizes.ravel().tolist())
                declared = ValueType(dtype, tuple(max(size, DYNAMIC) for size in sizes.ravel().tolist()), unsigned)
                require(type_ in (None, declared), f"is {declared}, but its first value is {type_}")
                type_ = declared
            elif type_ is None:
                require(len(statement.result_types) == 1, "has no type")
                type_ = self._values.type(statement.result_types[0])
        tensor = _tensor(name, type_, location, data)
        self._variables[name] = Defined(replace(tensor, tosa=tensor.tosa._replace(variable=name)), type_)

    def _attribute(self, statement: Statement, name: str, kind: type, default: Any) -> Any:
        value = self._values.resolved(statement.attributes.get(name, default))
        value = value.value if isinstance(value, Typed) else value
        require(isinstance(value, kind), f"{name} is not the kind of value that it should be")
        return value

    def _place(self, token: Token) -> Location:
        return parser.place(token, self._path)


def _tensor(name: str, type_: ValueType, location: Location, data: Array | None = None) -> Tensor:
    shape, facts = (
        (DYNAMIC,) if type_.shape is None else type_.shape,
        TosaTensor(type_.unsigned, None, type_.shape is None),
    )
    return Tensor(name, type_.dtype, shape, data=data, location=location, tosa=facts)


def _define(visible: Visible, name: str, values: Sequence[Defined]) -> None:
    require(name not in visible.maps[0], f"{name[:100]} is defined twice")
    visible[name] = values


def _check_signs(operands: Sequence[Defined], results: Sequence[Defined], settings: Mapping[str, Any]) -> None:
    """TOSA's types have no sign, so an operator that computes would read an unsigned value as a signed one."""
    for values, flag in ((operands, "input_unsigned"), (results, "output_unsigned")):
        for value in values[:1] if flag in settings else values:  # a RESCALE's zero points follow its flags
            if value.type.unsigned and not settings.get(flag):
                reason = f"{flag} is false" if flag in settings else "TOSA computes with those only through RESCALE"
                raise InvalidError(f'"{value.tensor.name}" is unsigned, but {reason}')


def _with_unsigned_marked(graph: Graph) -> Graph:
    """What a RESCALE takes or gives as unsigned is so, whatever its type says."""
    marked = {
        tensor: replace(tensor, tosa=tensor.tosa._replace(unsigned=True))
        for each in graph.walk()
        for operation in each.operations
        for tensors, flag in ((operation.inputs, "input_unsigned"), (operation.outputs, "output_unsigned"))
        for tensor in tensors[: operation.attributes.get(flag, 0)]
        if not tensor.unsigned
    }
    return substituted(graph, marked) if marked else graph


def _with_output_names(graph: Graph, names: Mapping[int, str]) -> Graph:
    """A value that already has another name, as an input or an earlier output, is copied."""
    renamed = {tensor: tensor for tensor in graph.inputs}
    outputs, copies = [], []
    for position, tensor in enumerate(graph.outputs):
        name = names.get(position)
        output = renamed.setdefault(tensor, replace(tensor, name=name) if name else tensor)
        if name and output.name != name:
            output = replace(tensor, name=name)
            if tensor.data is None:
                copies.append(Operation("IDENTITY", (tensor,), (output,), {}, tensor.location, draft=True))
        outputs.append(output)
    changed = {old: new for old, new in renamed.items() if old is not new}
    graph = replace(graph, outputs=tuple(outputs), operations=(*graph.operations, *copies))
    return substituted(graph, changed) if changed else graph


def _has_wildcards(graph: Graph) -> bool:
    return any(
        operand.name in OPERATORS[operation.operator].wildcards and tensor.data is not None and DYNAMIC in tensor.data
        for each in graph.walk()
        for operation in each.operations
        for operand, tensor in zip(OPERATORS[operation.operator].inputs, operation.inputs, strict=False)
    )
