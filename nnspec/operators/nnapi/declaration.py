"""An NNAPI operator is one function, whose annotated parameters declare its operands (see `operands`).

Parameters with defaults are the operands that may be left off the end. Four keyword-only parameters are filled in
when a function has them: `out` (the first output), `outs` (all of them), `runtime`, and the run's `arithmetic`.
"""

import inspect
import itertools
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from nnspec.model import limits
from nnspec.model.dtypes import Array, DType
from nnspec.model.errors import InvalidError
from nnspec.model.graph import Operation, Tensor, Value
from nnspec.operators.accumulation import Accumulation
from nnspec.operators.nnapi.operands import SAME_TYPE, Form, Repeated, Slot
from nnspec.operators.nnapi.shapes import require_declared
from nnspec.operators.nnapi.types import Types, listed
from nnspec.operators.registry import Runtime, Trait

Function = TypeVar("Function", bound=Callable[..., Any])

ONE_OR_MORE = range(1, 1 << 32)
DECLARATIONS: dict[str, "Declaration"] = {}

_WORDS = {"x": "input", "a": "first input", "b": "second input", "nchw": "layout"}


class Signature(NamedTuple):
    """One way to write an operator's inputs."""

    forms: dict[str, Form]
    slots: list[tuple[str, Slot]]
    """The role and the rules of each input."""

    @classmethod
    def of(cls, forms: dict[str, Form]) -> "Signature":
        return cls(forms, [slot for name, form in forms.items() for slot in form.slots(name)])


@dataclass(eq=False)
class Declaration:
    name: str
    types: Types
    """Those of the main operand."""
    function: Callable[..., Any]
    outputs: Sequence[Slot]
    output_counts: Collection[int]
    main: int
    traits: Trait
    _signatures: dict[tuple[DType, ...], Signature] = field(default_factory=dict)

    def check(self, operation: Operation) -> None:
        signature = self._signature(operation)
        main = self._main(operation)
        slots = [*signature.slots, *self._output_slots(len(operation.outputs))]
        if main.dtype not in self.types:
            raise _about(slots[self.main][0], main, f"has type {main.dtype}, expected {listed(self.types)}")
        for (role, slot), tensor in zip(slots, (*operation.inputs, *operation.outputs), strict=True):
            try:
                slot.check(tensor, main)
            except InvalidError as error:
                raise _about(role, tensor, error.message) from None

    def bind(self, operation: Operation, inputs: Sequence[Value]) -> dict[str, Any]:
        signature, operands = self._signature(operation), []
        for (role, slot), value in zip(signature.slots, inputs, strict=True):
            try:
                operands.append(slot.bind(value))
            except InvalidError as error:
                raise _about(role, value.tensor, error.message) from None
        remaining = iter(operands)
        arguments = self._defaults | {name: form.take(remaining) for name, form in signature.forms.items()}
        outputs = {"out": operation.outputs[0], "outs": operation.outputs}
        return arguments | {name: given for name, given in outputs.items() if name in self._parameters}

    def apply(self, operation: Operation, inputs: Sequence[Value], runtime: Runtime) -> Any:
        arguments = self.bind(operation, inputs)
        if "runtime" in self._parameters:
            arguments["runtime"] = runtime
        if "arithmetic" in self._parameters:
            arguments["arithmetic"] = runtime.arithmetic
        return self.function(**arguments)

    def evaluate(self, operation: Operation, inputs: Sequence[Value], runtime: Runtime) -> list[Array]:
        results = self.apply(operation, inputs, runtime)
        if isinstance(results, Accumulation):
            results = results.result(runtime.arithmetic)
        results = results if isinstance(results, list | tuple) else [results]
        return [_stored(np.asarray(result), out) for out, result in zip(operation.outputs, results, strict=False)]

    def roles(self, operation: Operation) -> list[str]:
        """What each input is to the operator, such as "stride width"."""
        return [_in_words(role) for role, _ in self._signature(operation).slots]

    @cached_property
    def _parameters(self) -> dict[str, inspect.Parameter]:
        return dict(inspect.signature(self.function).parameters)

    @cached_property
    def _operands(self) -> list[inspect.Parameter]:
        return [p for p in self._parameters.values() if p.kind is p.POSITIONAL_OR_KEYWORD]

    @cached_property
    def _defaults(self) -> dict[str, Any]:
        return {p.name: p.default for p in self._operands if p.default is not p.empty}

    def _main(self, operation: Operation) -> Tensor:
        return (*operation.inputs, *operation.outputs)[self.main]

    def _output_slots(self, count: int) -> Iterator[tuple[str, Slot]]:
        for index in range(count):
            yield f"output {index}" if count > 1 else "output", self.outputs[min(index, len(self.outputs) - 1)]

    def _signature(self, operation: Operation) -> Signature:
        """The signature of the right length that the operands' types fit best."""
        if len(operation.outputs) not in self.output_counts:
            raise InvalidError(f"has {len(operation.outputs)} outputs, expected {_either(self.output_counts)}")
        dtypes = tuple(tensor.dtype for tensor in operation.inputs)
        if dtypes not in self._signatures:
            signatures = list(self._candidates(len(dtypes)))
            fitting = [signature for signature in signatures if len(signature.slots) == len(dtypes)]
            if not fitting:
                counts = _either({len(signature.slots) for signature in signatures})
                more = " or more" if any(isinstance(form, Repeated) for form in self._forms(self._operands)) else ""
                roles = ", ".join(parameter.name for parameter in self._operands)
                raise InvalidError(f"has {len(dtypes)} inputs, expected {counts}{more} ({roles})")
            main = self._main(operation).dtype
            self._signatures[dtypes] = max(fitting, key=lambda signature: _matches(signature, dtypes, main))
        return self._signatures[dtypes]

    def _candidates(self, count: int) -> Iterator[Signature]:
        """Every signature; a repeated operand takes what the others, which are then single ones, leave of `count`."""
        for length in range(len(self._operands) - len(self._defaults), len(self._operands) + 1):
            parameters = self._operands[:length]
            for forms in itertools.product(*(self._forms([parameter]) for parameter in parameters)):
                sized = (f.times(max(f.least, count - length + 1)) if isinstance(f, Repeated) else f for f in forms)
                yield Signature.of({p.name: form for p, form in zip(parameters, sized, strict=True)})

    @staticmethod
    def _forms(parameters: Sequence[inspect.Parameter]) -> list[Form | Repeated]:
        return [form for parameter in parameters for form in parameter.annotation.__metadata__]


def operator(
    name: str,
    types: Types,
    *outputs: Slot,
    output_counts: Collection[int] = (),
    main: int = 0,
    traits: Trait = Trait.NONE,
) -> Callable[[Function], Function]:
    """Declare an operator. `main` is the position, among the inputs and then the outputs, of the operand that has one
    of `types` and that the others follow. The last of `outputs` also stands for any further ones.
    """

    def declare(function: Function) -> Function:
        if name in DECLARATIONS:
            raise ValueError(f"{name} is declared twice")
        slots = outputs or (SAME_TYPE,)
        DECLARATIONS[name] = Declaration(name, types, function, slots, output_counts or (len(slots),), main, traits)
        return function

    return declare


def _matches(signature: Signature, dtypes: Sequence[DType], main: DType) -> int:
    return sum(dtype in slot.types(main) for (_, slot), dtype in zip(signature.slots, dtypes, strict=True))


def _either(counts: Collection[int]) -> str:
    return "1 or more" if counts is ONE_OR_MORE else " or ".join(map(str, sorted(counts)))


def _in_words(role: str) -> str:
    return _WORDS.get(role) or role.replace("inputs.", "input ").replace("_", " ").replace(".", " ")


def _about(role: str, tensor: Tensor, problem: str) -> InvalidError:
    return InvalidError(f'{_in_words(role)} "{tensor.name}" {problem}')


def _stored(result: Array, out: Tensor) -> Array:
    limits.check("tensor_elements", result.size, "the output")
    require_declared(out, result.shape, "output")
    try:
        return out.dtype.narrow(result)
    except InvalidError as error:
        raise _about("output", out, f"overflows: {error.message}") from None
