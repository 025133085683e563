"""An NNAPI operator is one function, whose annotated parameters declare its operands (see `operands`).

Parameters with defaults are the operands that may be left off the end. These keyword-only parameters are filled in
when a function has them: `out` (the first output), `outs` (all of them), the operation's `litert` and `attributes`,
`runtime`, and the run's `arithmetic`.
"""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Flag, auto
from functools import reduce
from typing import Any, NamedTuple, TypedDict, TypeVar, Unpack

import numpy as np

from nnspec.model.arithmetic import Arithmetic, Kernels
from nnspec.model.dtypes import Array, DType, NnapiType, Shape
from nnspec.model.errors import Error, InvalidError, UnsupportedError
from nnspec.model.graph import Operation, Tensor, Value
from nnspec.operators.accumulation import Accumulation
from nnspec.operators.calling import Rule, call, listed_shapes, parameters, require_offered
from nnspec.operators.nnapi.examples import Recipe, broadcasting
from nnspec.operators.nnapi.operands import SAME_TYPE, Slot
from nnspec.operators.nnapi.results import as_arrays, result_shape, stored
from nnspec.operators.nnapi.shapes import broadcast_shape
from nnspec.operators.nnapi.signatures import Operand, Parameters, Signature, either, in_words, shown
from nnspec.operators.nnapi.types import INT32, LITERT_TENSORS, NONE, PER_CHANNEL, SCALED, Types, listed
from nnspec.operators.nnapi.versions import VERSIONS
from nnspec.operators.registry import Argument, Runtime, Span, Trait

Function = TypeVar("Function", bound=Callable[..., Any])

DECLARATIONS: dict[str, "Declaration"] = {}

_REFERENCE = "https://developer.android.com/ndk/reference/group/neural-networks"
_LITERT_REFERENCE = "https://www.tensorflow.org/mlir/tfl_ops"
_OF_THE_OPERATION = ("out", "outs", "litert", "attributes")
_KEYWORDS = {*_OF_THE_OPERATION, "runtime", "arithmetic"}


_ANY_INTEGERS = Trait.MOVES | Trait.MEASURES | Trait.UNSCALED


class Quirk(NamedTuple):
    """A case in which Android's CPU executor contradicts NNAPI's header, or crashes. nnspec follows the header."""

    behaviour: str
    """What the executor does, as the end of a sentence about it."""
    applies: Rule
    """From the function's arguments, and from `result`, the values of the first output."""
    reads_data: bool = True
    """False if the settings, and which operands are there, decide it."""


class RuleKind(Flag):
    """A kind of rule that an implementation may or may not enforce."""

    NONE = 0
    SHAPES = auto()
    """The ranks and sizes of the inputs."""
    RANGES = auto()
    """The values of the settings."""
    SCALES = auto()
    """The scales that follow from other scales."""


class Facts(TypedDict, total=False):
    """The optional parts of a declaration, which its fields describe."""

    output_counts: Collection[int]
    main: int
    traits: Trait
    shape: Rule
    count_terms: Rule
    spans: Mapping[str, Rule]
    since: str
    later: Mapping[str, Rule]
    example: Recipe
    quirks: Sequence[Quirk]
    unchecked: RuleKind
    in_float16: Rule
    litert: Types


@dataclass(eq=False)
class Declaration:
    name: str
    types: Types
    """The types that the main operand may have. There are none if NNAPI lacks the operator."""
    function: Callable[..., Any]
    outputs: Sequence[Slot]
    """The last also stands for any further ones."""
    output_counts: Collection[int] = ()
    main: int = 0
    """The position, among the inputs and then the outputs, of the operand whose type the others follow."""
    traits: Trait = Trait.NONE
    shape: Rule | None = None
    """The result's shape, or a list of them, from the function's arguments. Elementwise operators need none, nor do
    those that move or measure. The list stops before a shape that depends on the data."""
    count_terms: Rule | None = None
    """How many products or cells lie behind one value of the result, from the function's arguments."""
    spans: Mapping[str, Rule] = field(default_factory=dict)
    """For an input that may not have every value of its type, a `Span` of some that it may have, from the tensors."""
    since: str = "V1_2"
    later: Mapping[str, Rule] = field(default_factory=dict)
    """For a later version, whether the tensors make an operation need it. What their types need is in `versions`."""
    example: Recipe | None = None
    """Draws operands that go together. Tests can be generated for an operator that has one, or is elementwise."""
    quirks: Sequence[Quirk] = ()
    unchecked: RuleKind = RuleKind.NONE
    """The rules that Android's executor does not enforce, so that no negative test may break them."""
    in_float16: Rule | None = None
    """The float16 results, in any shape, where Android's executor rounds each step of a sum to float16."""
    litert: Types = NONE
    """The further types of the main operand that LiteRT has. One that only moves or measures takes all."""
    parameters: Parameters = field(init=False)
    _signatures: dict[tuple[bool, tuple[DType, ...]], Signature] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.parameters = Parameters(self.function)
        self.output_counts = self.output_counts or (len(self.outputs),)
        if self.traits & (Trait.MOVES | Trait.MEASURES):
            self.litert |= LITERT_TENSORS
        if Trait.ELEMENTWISE in self.traits:
            self.example = self.example or broadcasting
        forms = self.parameters.forms
        mistyped = [name for name in forms if not forms[name]] + [*self.parameters.keywords - _KEYWORDS]
        mistyped += [*self.spans.keys() - forms, *{self.since, *self.later}.difference(VERSIONS)]
        if mistyped:
            raise ValueError(f"{self.name}: {mistyped[0]} is no annotated operand, keyword or version")
        for rule in (self.shape, self.count_terms, self.in_float16, *self.spans.values(), *self.later.values()):
            require_offered(self.name, rule, [*forms, *_OF_THE_OPERATION])
        for quirk in self.quirks:
            require_offered(self.name, quirk.applies, [*forms, "result"])
        if not (self.shape or self.traits & (Trait.ELEMENTWISE | Trait.MOVES | Trait.MEASURES)):
            raise ValueError(f"{self.name}: its traits do not give the result's shape, so it needs a rule")

    @property
    def is_standard(self) -> bool:
        return bool(self.types)

    @property
    def link(self) -> str:
        return f"{_REFERENCE}#:~:text=ANEURALNETWORKS_{self.name}" if self.is_standard else _LITERT_REFERENCE

    def check(self, operation: Operation) -> None:
        if not (self.is_standard or operation.litert):
            raise UnsupportedError("not a standard NNAPI operation; only a .tflite model may have it")
        try:
            self._check_operands(operation)
        except InvalidError as error:
            raise _refusal(operation, error) from None

    def check_key(self, operation: Operation) -> Hashable:
        """Cache key for `check`. NNAPI's rules read every scale, so only an operation under LiteRT's has one."""
        if not operation.litert:
            return None
        tensors = operation.inputs + operation.outputs
        forms = [(each.dtype, each.nnapi.omitted, not each.quantization.scale) for each in tensors]
        return self.name, len(operation.inputs), *forms

    def _check_operands(self, operation: Operation) -> None:
        operands = self.operands(operation) + self.results(operation)
        main, allowed = operands[self.main], self.types | self.litert if operation.litert else self.types
        if main.tensor.dtype not in allowed:
            raise main.error(f"has type {main.tensor.dtype}, expected {listed(allowed)}")
        for operand in operands:
            try:
                operand.slot.check(operand.tensor, main.tensor)
            except InvalidError as error:
                raise operand.error(error.message) from None
        if operation.litert and not self.traits & _ANY_INTEGERS and main.tensor.dtype in SCALED:
            for _, slot, tensor in operands:
                if tensor.dtype in SCALED and not (tensor.quantization.scale or tensor.omitted or slot.is_setting):
                    raise InvalidError(f'"{tensor.name}" has no scale, and LiteRT does not define the result then')

    def arithmetic_of(self, operation: Operation, arithmetic: Arithmetic) -> Arithmetic:
        """What an operation follows in a run with this arithmetic: LiteRT's, if NNAPI has no formula for it."""
        if arithmetic.is_litert or not operation.litert or self._has_nnapi_formula(operation):
            return arithmetic
        return replace(arithmetic, kernels=Kernels.LITERT)

    def _has_nnapi_formula(self, operation: Operation) -> bool:
        slots = [*Signature.of(self.signature(operation).forms).slots, *self.output_slots(len(operation.outputs))]
        tensors = operation.inputs + operation.outputs
        try:
            for (_, slot), tensor in zip(slots, tensors, strict=True):
                if not (slot.is_setting or tensor.omitted):
                    slot.check(tensor, tensors[self.main])
        except InvalidError:
            return False
        return tensors[self.main].dtype in self.types

    def bind(self, operation: Operation, inputs: Sequence[Value]) -> dict[str, Any]:
        signature, operands = self.signature(operation), []
        for (role, slot), value in zip(signature.slots, inputs, strict=True):
            try:
                operands.append(slot.bind(value))
            except InvalidError as error:
                raise Operand(role, slot, value.tensor).error(error.message) from None
        remaining = iter(operands)
        arguments = self.parameters.defaults | {name: form.take(remaining) for name, form in signature.forms.items()}
        arguments |= {name: given for name, given in _outs(operation).items() if name in self.parameters.keywords}
        return arguments

    def apply(self, operation: Operation, inputs: Sequence[Value], runtime: Runtime) -> Any:
        arguments = self.bind(operation, inputs)
        if "runtime" in self.parameters.keywords:
            arguments["runtime"] = runtime
        if "arithmetic" in self.parameters.keywords:
            arguments["arithmetic"] = self.arithmetic_of(operation, runtime.arithmetic)
        try:
            return self.function(**arguments)
        except InvalidError:
            # An image that is smaller than its window is no error to LiteRT, whose result is then empty.
            shapes = (
                listed_shapes(call(self.shape, arguments | _outs(operation))) if operation.litert and self.shape else []
            )
            if len(shapes) == 1 and 0 in shapes[0]:
                return np.empty(shapes[0], operation.outputs[0].dtype.storage)
            raise

    def evaluate(self, operation: Operation, inputs: Sequence[Value], runtime: Runtime) -> list[Array]:
        for value in inputs if operation.litert and Trait.NEEDS_MODERATE_FLOATS in self.traits else ():
            if value.dtype.is_float and not (np.abs(value.data) < np.float32(1e19)).all():
                raise UnsupportedError(f'"{value.name}" holds NaN or a huge value, where LiteRT\'s result is undefined')
        try:
            results = self.apply(operation, inputs, runtime)
            if isinstance(results, Accumulation):
                results = results.result(runtime.arithmetic)
            pairs = zip(operation.outputs, as_arrays(results), strict=False)
            return [stored(result, out, operation.litert) for out, result in pairs]
        except InvalidError as error:
            raise _refusal(operation, error) from None

    def result_shapes(self, operation: Operation, inputs: Sequence[Value]) -> Sequence[Shape | None]:
        shapes: list[Shape] = []
        if self.shape is None and Trait.ELEMENTWISE in self.traits:
            data = [
                value for each, value in zip(self.operands(operation), inputs, strict=True) if not each.slot.is_setting
            ]
            shapes = [reduce(lambda a, b: Value.placeholder(a.tensor, broadcast_shape(a, b)), data).shape]
        elif arguments := self.known_arguments(operation, inputs):
            if self.shape:
                shapes = listed_shapes(call(self.shape, arguments | _outs(operation)))
            else:
                shapes = [result.shape for result in as_arrays(self.function(**arguments))]
        shapes = [result_shape(*pair, operation.litert) for pair in zip(shapes, operation.outputs, strict=False)]
        return [*shapes, *[None] * len(operation.outputs)][: len(operation.outputs)]

    def terms(self, operation: Operation, inputs: Sequence[Value]) -> int:
        if self.count_terms and (arguments := self.known_arguments(operation, inputs)):
            return int(call(self.count_terms, arguments | _outs(operation)))
        return 1

    def domains(self, operation: Operation) -> dict[int, Span]:
        if not self.spans or len(operation.inputs) > len(self.parameters.forms):
            return {}
        tensors = dict(zip(self.parameters.forms, operation.inputs, strict=False))
        rules = {at: self.spans[name] for at, name in enumerate(tensors) if name in self.spans}
        return {at: call(rule, tensors) for at, rule in rules.items() if tensors.keys() >= set(parameters(rule))}

    def quirks_in(self, operation: Operation, inputs: Sequence[Value], result: Value) -> list[Quirk]:
        """The quirks that one run of the operation meets."""
        arguments = self.bind(operation, inputs) | {"result": result} if self.quirks else {}
        return [quirk for quirk in self.quirks if call(quirk.applies, arguments)]

    def stepwise_results(self, operation: Operation, inputs: Sequence[Value]) -> list[Array] | None:
        """What `in_float16` gives, or None if it does not apply to this operation."""
        if not self.in_float16 or operation.outputs[0].dtype is not NnapiType.TENSOR_FLOAT16:
            return None
        results = as_arrays(call(self.in_float16, self.bind(operation, inputs)))
        return [out.fit(result) for out, result in zip(operation.outputs, results, strict=False)]

    def version(self, operation: Operation) -> str:
        """The first version that has the operator in this form, leaving aside the types of its operands."""
        tensors: dict[str, Any] = dict.fromkeys(self.parameters.forms) | _outs(operation)
        for role, _, tensor in self.operands(operation):
            name, in_group, _ = role.partition(".")
            tensors[name] = [*(tensors[name] or ()), tensor] if in_group else tensor
        needed = [version for version, rule in self.later.items() if call(rule, tensors)]
        return max([self.since, *needed], key=VERSIONS.index)

    def quantizations(self, operation: Operation) -> dict[Tensor, tuple[float, int]]:
        """The scale and zero point of each operand that is not free to choose them."""
        operands = self.operands(operation) + self.results(operation)
        main, derived = operands[self.main].tensor, {}
        for position, (_, slot, tensor) in enumerate(operands):
            if slot.quantization and tensor.dtype in SCALED:
                derived[tensor] = slot.quantization(tensor, main)
            elif slot.is_bias and tensor.dtype in INT32:
                weights = operands[position - 1].tensor
                derived[tensor] = (
                    0.0 if weights.dtype in PER_CHANNEL else float(np.float32(main.scale * weights.scale)),
                    0,
                )
        return derived

    def roles(self, operation: Operation) -> list[str]:
        """What each input is to the operator, such as "stride width"."""
        return [in_words(role) for role, _ in self.signature(operation).slots]

    def arguments(self, operation: Operation) -> list[Argument]:
        """A setting that is out of its range is given as it is written."""

        def setting(slot: Slot, tensor: Tensor) -> Any:
            if not (slot.is_setting and tensor.constant) or tensor.omitted:
                return None
            try:
                return slot.bind(tensor.constant)
            except InvalidError:
                return tensor.constant.data.tolist()

        operands = self.operands(operation)
        return [Argument(shown(role), tensor, setting(slot, tensor)) for role, slot, tensor in operands]

    def main_operand(self, operation: Operation) -> Tensor:
        return (*operation.inputs, *operation.outputs)[self.main]

    def operands(self, operation: Operation) -> list[Operand]:
        slots = self.signature(operation).slots
        return [Operand(role, slot, tensor) for (role, slot), tensor in zip(slots, operation.inputs, strict=True)]

    def results(self, operation: Operation) -> list[Operand]:
        slots = zip(self.output_slots(len(operation.outputs)), operation.outputs, strict=True)
        return [Operand(role, slot.in_litert if operation.litert else slot, tensor) for (role, slot), tensor in slots]

    def output_slots(self, count: int) -> Iterator[tuple[str, Slot]]:
        for index in range(count):
            yield f"output.{index}" if count > 1 else "output", self.outputs[min(index, len(self.outputs) - 1)]

    def signature(self, operation: Operation) -> Signature:
        """The signature of the right length that the operands' types fit best."""
        if len(operation.outputs) not in self.output_counts:
            raise InvalidError(f"has {len(operation.outputs)} outputs, expected {either(self.output_counts)}")
        dtypes = tuple([tensor.dtype for tensor in operation.inputs])
        if (key := (operation.litert, dtypes)) not in self._signatures:
            fitting = self.parameters.of_length(len(dtypes), operation.litert)
            main = self.main_operand(operation).dtype
            best = max(fitting, key=lambda signature: signature.matches(dtypes, main))
            self._signatures[key] = best.in_litert if operation.litert else best
        return self._signatures[key]

    def known_arguments(self, operation: Operation, inputs: Sequence[Value]) -> dict[str, Any] | None:
        """The function's arguments, unless a setting is a placeholder."""
        slots = zip(self.signature(operation).slots, inputs, strict=True)
        if all(value.is_known or value.tensor.omitted or not slot.is_setting for (_, slot), value in slots):
            return self.bind(operation, inputs)
        return None


def operator(name: str, types: Types, *outputs: Slot, **facts: Unpack[Facts]) -> Callable[[Function], Function]:
    """Declare the operator that the decorated function computes."""

    def declare(function: Function) -> Function:
        if name in DECLARATIONS:
            raise ValueError(f"{name} is declared twice")
        DECLARATIONS[name] = Declaration(name, types, function, outputs or (SAME_TYPE,), **facts)
        return function

    return declare


def _refusal(operation: Operation, error: InvalidError) -> Error:
    """A model that breaks a rule of NNAPI's alone may well run on LiteRT, so it is not called invalid."""
    may_run = operation.litert and type(error) is InvalidError and error.location is None
    return UnsupportedError(error.message) if may_run else error


def _outs(operation: Operation) -> dict[str, Any]:
    outs = operation.outputs
    return {"out": outs[0], "outs": outs, "litert": operation.litert, "attributes": operation.attributes}
