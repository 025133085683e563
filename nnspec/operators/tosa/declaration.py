"""How a TOSA operator is declared. `signature` has the notation of its operands and attributes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypedDict, TypeVar, Unpack

import numpy as np

from nnspec.kernels.floats import rounded
from nnspec.model.dtypes import Array, DType, Shape, TosaType
from nnspec.model.errors import InvalidError, require
from nnspec.model.graph import DYNAMIC, Operation, Tensor, Value
from nnspec.operators.accumulation import Accumulation
from nnspec.operators.calling import Rule, call, listed_shapes, parameters, require_offered
from nnspec.operators.registry import Argument, Runtime, Span, Trait
from nnspec.operators.tosa import signature
from nnspec.operators.tosa.profiles import BEFORE_1_0, DRAFT, Needs, TypeTable
from nnspec.operators.tosa.signature import Attribute, Operand, paired

Function = TypeVar("Function", bound=Callable[..., Any])

_SPECIFICATION = "https://www.mlplatform.org/tosa/tosa_spec.html"
_DRAFT_SPECIFICATION = "https://github.com/arm/tosa-specification"
_NAN_MODES = ("PROPAGATE", "IGNORE")
_MOST_IN_KEY = 16


class Facts(TypedDict, total=False):
    """The optional parts of a declaration, which its fields describe."""

    verify: Rule
    shape: Rule
    error: Rule | None
    count_terms: Rule
    spans: Mapping[str, Rule]
    wildcards: Mapping[str, Rule]
    extents: Rule
    extension: Rule
    drafted: Rule
    traits: Trait
    since: str


@dataclass(frozen=True, eq=False)
class Declaration:
    name: str
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
    attributes: tuple[Attribute, ...]
    table: TypeTable
    compute: Rule
    """The result, or a list of them. It may take `runtime` too. A float may be of a wider type than its tensor."""
    verify: Rule | None = None
    """Checks what the signature cannot express. Of the operands, only `const` ones have data."""
    shape: Rule | None = None
    """The result's shape, or a list of them, where the signature does not give it. It refuses what has none."""
    error: Rule | None = None
    """How far a float result may be from the exact one; `accuracy` says what else it may take. None is exact."""
    count_terms: Rule | None = None
    """How many products or cells lie behind one value of the result, where it is not one."""
    spans: Mapping[str, Rule] = field(default_factory=dict)
    """For an input that may not have every value of its type, a `Span` of some that it may have."""
    wildcards: Mapping[str, Rule] = field(default_factory=dict)
    """For a shape operand in which MLIR lets -1 stand for whatever fits, the sizes that it then means."""
    extents: Rule | None = None
    """The sizes that a level bounds, by the name of the level's field."""
    extension: Rule | None = None
    """The extension that some attribute's value needs, if any."""
    drafted: Rule | None = None
    """What the operation uses, other than types, that only the 1.1 draft has; or nothing."""
    traits: Trait = Trait.NONE
    since: str = "0.50"
    """The first version that has the operator, of those that nnspec reads."""
    _known_needs: dict[tuple[object, ...], Needs] = field(default_factory=dict)

    def __post_init__(self) -> None:
        given = {operand.name for operand in self.inputs} | {attribute.name for attribute in self.attributes}
        declared = given | {operand.name for operand in self.outputs}
        offers = [(self.compute, declared | {"runtime"}), (self.verify, declared)]
        offers += [(self.error, declared | {"result", "dtype", "terms", "recompute"})]
        offers += [(rule, given) for rule in (self.shape, self.count_terms, self.extents, *self.spans.values())]
        offers += [(rule, given) for rule in (self.extension, self.drafted, *self.wildcards.values())]
        for rule, offered in offers:
            require_offered(self.name, rule, offered)
        if unknown := {*self.spans, *self.wildcards} - {operand.name for operand in self.inputs}:
            raise ValueError(f"{self.name} has no input {min(unknown)}")
        symbols = {symbol for operand in self.inputs for symbol in operand.sizes} | {"1"}
        if not (self.shape or all(operand.sizes and symbols.issuperset(operand.sizes) for operand in self.outputs)):
            raise ValueError(f"{self.name}: its signature does not give the result's shape, so it needs a rule")

    @property
    def link(self) -> str:
        return _DRAFT_SPECIFICATION if self.since == DRAFT else f"{_SPECIFICATION}#_{self.name.lower()}"

    @property
    def types(self) -> tuple[DType, ...]:
        """The element types of the main operand in 1.0, or for a later operator in the draft."""
        return tuple(dict.fromkeys(row[0] for row in self._rows(draft=self.since == DRAFT) if row))

    @cached_property
    def has_nan_mode(self) -> bool:
        return any(attribute.name == "nan_mode" for attribute in self.attributes)

    @cached_property
    def graph_roles(self) -> tuple[str, ...]:
        """The attributes that hold a subgraph."""
        return tuple(attribute.name for attribute in self.attributes if attribute.name.endswith("_graph"))

    @cached_property
    def has_extents(self) -> bool:
        """Whether a level bounds anything of the operator, besides its tensors."""
        return bool(self.extents) or any(operand.is_list for operand in self.inputs + self.outputs)

    def check(self, operation: Operation) -> None:
        self.needs(operation)
        signature.matched_sizes(self._operands(operation))
        if self.has_nan_mode and operation.inputs[0].dtype.is_float:
            mode = operation.attributes["nan_mode"]
            require(mode in _NAN_MODES, f"nan_mode is {mode}, expected {' or '.join(_NAN_MODES)}")
        if (self.verify or self.shape) and not self.is_dynamic(operation):
            self._check_rules(operation, self.bind_constants(operation))

    def check_operands(self, operation: Operation) -> None:
        """Check the numbers of inputs, outputs and attribute values."""
        if len(operation.inputs) != len(self.inputs) or len(operation.outputs) != len(self.outputs):
            signature.check_count("input", self.inputs, operation.inputs)
            signature.check_count("output", self.outputs, operation.outputs)
        for name, length, _, optional in self.attributes:
            if name not in operation.attributes and not optional:
                raise InvalidError(f"the attribute {name} is missing")
            if length and len(values := operation.attributes[name]) != length:
                raise InvalidError(f"{name} has {len(values)} values, expected {length}")

    def roles(self, operation: Operation) -> list[str]:
        self.check_operands(operation)
        return [operand.name for operand, _ in paired(self.inputs, operation.inputs)]

    def arguments(self, operation: Operation) -> list[Argument]:
        """The operands and attributes. A `const` operand has its value too, unless it has one for each channel."""
        self.check_operands(operation)
        found = []
        for position, (operand, tensor) in enumerate(paired(self.inputs, operation.inputs)):
            setting = None
            if operand.constant and (value := tensor.constant) and (operand.type == "SHAPE" or value.size == 1):
                setting = value.data.tolist() if operand.type == "SHAPE" else value.data.item()
            role = f"{operand.name}[{position - len(self.inputs) + 1}]" if operand.is_list else operand.name
            found.append(Argument(role, tensor, setting))
        return found + [Argument(name, None, value) for name, value in operation.attributes.items()]

    def bind(self, operation: Operation, inputs: Sequence[Any]) -> dict[str, Any]:
        """A `const SHAPE` operand becomes a tuple of integers, and an output is its `Tensor`."""
        bound = self._bind_tensors(operation, inputs)
        for name in self._shape_operands:
            bound[name] = tuple(bound[name].data.tolist())
        return bound

    def bind_constants(self, operation: Operation) -> dict[str, Any]:
        """The arguments of the rules, for an operation that is not dynamic: only its `const` operands are values."""
        known: list[Tensor | Value | None] = list(operation.inputs)
        for position in self._constant_positions:
            known[position] = operation.inputs[position].constant
        return self.bind(operation, known)

    def apply(self, operation: Operation, inputs: Sequence[Value], runtime: Runtime) -> Any:
        arguments = self.bind(operation, inputs)
        if self.is_dynamic(operation):
            self._check_rules(operation, arguments)
        arguments["runtime"] = runtime
        return call(self.compute, arguments)

    def evaluate(self, operation: Operation, inputs: Sequence[Value], runtime: Runtime) -> list[Array]:
        results = self.apply(operation, inputs, runtime)
        if type(results) is not list:
            result = results.result(runtime.arithmetic) if isinstance(results, Accumulation) else results
            return [_stored(result, operation.outputs[0].dtype)]
        return [_stored(result, tensor.dtype) for result, tensor in zip(results, operation.outputs, strict=True)]

    def result_shapes(self, operation: Operation, inputs: Sequence[Value]) -> Sequence[Shape | None]:
        """The shapes that follow from the inputs, whatever shapes the outputs are declared with."""
        sizes = self._input_sizes(operation, inputs)
        if not self.shape:
            return [operand.shape(sizes) for operand in self.outputs]
        known = self._can_apply(self.shape, inputs)
        shapes = listed_shapes(call(self.shape, self.bind(operation, inputs))) if known else []
        return [*shapes, *[None] * len(operation.outputs)][: len(operation.outputs)]

    def wildcard_values(self, operation: Operation, inputs: Sequence[Value]) -> dict[int, Array]:
        """By position, what each shape operand that has a -1 stands for."""
        self._input_sizes(operation, inputs)
        if not all(self._can_apply(rule, inputs) for rule in self.wildcards.values()):
            return {}
        bound = self.bind(operation, inputs)
        return {
            position: np.array(call(self.wildcards[operand.name], bound), np.int64)
            for position, operand in enumerate(self.inputs)
            if operand.name in self.wildcards and DYNAMIC in bound[operand.name]
        }

    def terms(self, operation: Operation, inputs: Sequence[Value]) -> int:
        if not (self.count_terms and self._can_apply(self.count_terms, inputs)):
            return 1
        return int(call(self.count_terms, self.bind(operation, inputs)))

    def domains(self, operation: Operation) -> dict[int, Span]:
        if not self.spans or len(operation.inputs) != len(self.inputs):
            return {}
        tensors = {operand.name: tensor for operand, tensor in paired(self.inputs, operation.inputs)}
        return {at: call(self.spans[name], tensors) for at, name in enumerate(tensors) if name in self.spans}

    def bounded_sizes(self, operation: Operation) -> list[tuple[str, int]]:
        """The greatest size of each kind that a level bounds, as far as constants tell, in a valid operation."""
        inputs = [tensor.constant or Value.placeholder(tensor, tensor.shape) for tensor in operation.inputs]
        if not (self.extents and self._can_apply(self.extents, inputs)):
            return []
        return [(kind, max(sizes)) for kind, sizes in call(self.extents, self.bind(operation, inputs)).items()]

    def is_dynamic(self, operation: Operation) -> bool:
        """Whether an operand that should be a constant is only known when the graph runs."""
        for position in self._constant_positions:  # noqa: SIM110 - it is asked for every operation of every run
            if operation.inputs[position].data is None:
                return True
        return False

    def needs(self, operation: Operation) -> Needs:
        """The version, profiles and extensions that an operation belongs to. Its operands' counts are checked first."""
        self.check_operands(operation)
        key = (operation.draft, *[tensor.dtype for tensor in operation.inputs + operation.outputs])
        for name in self._type_attributes:
            key += (operation.attributes[name],)
        known = self._known_needs.get(key)
        needs = known or self._look_up(operation)
        if not known and needs != BEFORE_1_0:
            self._known_needs[key] = needs
        if self.extension and (extension := call(self.extension, operation.attributes)):
            needs = needs.plus(extension)
        if self.drafted and (what := call(self.drafted, self._bind_tensors(operation, operation.inputs))):
            require(operation.draft, f"{what}, which only TOSA {DRAFT} allows")
            needs = needs.in_draft()
        return needs

    def check_key(self, operation: Operation) -> Hashable:
        """Cache key for `check`; None if a constant has over 16 values."""
        if self.graph_roles or len(operation.inputs) != len(self.inputs):
            return None
        form: list[Hashable] = [self.name, operation.draft, operation.upgrade is None, *operation.attributes.items()]
        form += [(tensor.dtype, tensor.shape, tensor.tosa) for tensor in operation.inputs + operation.outputs]
        for position in self._constant_positions:
            if (data := operation.inputs[position].data) is None or data.size > _MOST_IN_KEY:
                return None
            form += data.dtype, data.tobytes()
        return tuple(form)

    def _input_sizes(self, operation: Operation, inputs: Sequence[Value]) -> signature.Sizes:
        """What the signature's symbols stand for, once the operands' counts and types are known to be right."""
        self.needs(operation)
        return signature.matched_sizes(paired(self.inputs, inputs))

    def _check_rules(self, operation: Operation, arguments: dict[str, Any]) -> None:
        if self.verify:
            call(self.verify, arguments)
        if self.shape:
            for output, shape in zip(operation.outputs, listed_shapes(call(self.shape, arguments)), strict=False):
                if output.shape != shape:
                    raise InvalidError(f'output "{output.name}" has shape {list(output.shape)}, expected {list(shape)}')

    def _bind_tensors(self, operation: Operation, inputs: Sequence[Any]) -> dict[str, Any]:
        bound = {**self._defaults, **operation.attributes}
        input_picks, output_picks = self._picks
        for name, pick in input_picks:
            bound[name] = inputs[pick]
        for name, pick in output_picks:
            bound[name] = operation.outputs[pick]
        return bound

    def _can_apply(self, rule: Rule, inputs: Sequence[Value]) -> bool:
        """Whether the `const` operands that a rule takes are known."""
        wanted = parameters(rule)
        return all(inputs[at].is_known for at in self._constant_positions if self.inputs[at].name in wanted)

    def _rows(self, draft: bool, upgraded: bool = False) -> list[tuple[DType, ...]]:
        rows = self.table.rows.items()
        return [row for row, needs in rows if (draft or not needs.draft) and (upgraded or needs != BEFORE_1_0)]

    def _look_up(self, operation: Operation) -> Needs:
        require(operation.draft or self.since != DRAFT, f"only TOSA {DRAFT} has this operator")
        rows = self._rows(operation.draft, operation.upgrade is not None)
        typed = [
            (f'{operand.name} "{tensor.name}"', operand.type, tensor.dtype)
            for operand, tensor in self._operands(operation)
            if operand.type != signature.ANY_TYPE
        ]
        typed += [(name, column, operation.attributes[name]) for name, _, column, _ in self.attributes if column]
        for subject, column, dtype in typed:
            if column in self.table.columns:
                at = self.table.columns.index(column)
                allowed = list(dict.fromkeys(row[at] for row in rows))
                rows = [row for row in rows if row[at] is dtype]
            else:
                allowed = [TosaType[column]]
            if dtype not in allowed:
                raise InvalidError(f"{subject} is {dtype or 'not set'}, expected {' or '.join(map(str, allowed))}")
        needs = self.table.rows[rows[0]]
        return needs.in_draft() if self.since == DRAFT else needs

    def _operands(self, operation: Operation) -> list[tuple[Operand, Tensor]]:
        return paired(self.inputs, operation.inputs) + paired(self.outputs, operation.outputs)

    @cached_property
    def _picks(self) -> list[list[tuple[str, Any]]]:
        """For the inputs and for the outputs: each one's position, or a list's slice."""
        return [
            [(operand.name, slice(at, None) if operand.is_list else at) for at, operand in enumerate(operands)]
            for operands in (self.inputs, self.outputs)
        ]

    @cached_property
    def _constant_positions(self) -> list[int]:
        return [position for position, operand in enumerate(self.inputs) if operand.constant]

    @cached_property
    def _type_attributes(self) -> list[str]:
        return [attribute.name for attribute in self.attributes if attribute.column]

    @cached_property
    def _shape_operands(self) -> list[str]:
        return [operand.name for operand in self.inputs if operand.constant and operand.type == "SHAPE"]

    @cached_property
    def _defaults(self) -> dict[str, bool]:
        return {attribute.name: False for attribute in self.attributes if attribute.optional}


OPERATORS: dict[str, Declaration] = {}


def operator(
    name: str, inputs: str, outputs: str, types: TypeTable, attributes: str = "", **facts: Unpack[Facts]
) -> Callable[[Function], Function]:
    """Declare the operator that the decorated function computes."""

    def declare(compute: Function) -> Function:
        if name in OPERATORS:
            raise ValueError(f"{name} is declared twice")
        sides = signature.operands(inputs, types.columns), signature.operands(outputs, types.columns)
        settings = signature.attributes(attributes, types.columns)
        OPERATORS[name] = Declaration(name, sides[0], sides[1], settings, types, compute, **facts)
        return compute

    return declare


def _stored(result: Array, dtype: DType) -> Array:
    return rounded(np.asarray(result), dtype.storage) if dtype.is_float else np.asarray(result, dtype.storage)
