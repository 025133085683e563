"""Models, and the operations in them."""

# ruff: noqa: N802, N803 - the names that specs use are AOSP's

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

from nnspec.formats.spec.sandbox import meter
from nnspec.formats.spec.sandbox.values import Exposed, listed
from nnspec.formats.spec.vocabulary import session
from nnspec.formats.spec.vocabulary.operands import (
    BoolScalar,
    Float32Scalar,
    Float32Vector,
    Input,
    Int32Scalar,
    Int32Vector,
    Operand,
    Output,
    Parameter,
    Role,
    operands,
)
from nnspec.model.errors import InvalidError, Location, require


class Call(NamedTuple):
    """An operation, with its operands by name."""

    operator: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    location: Location


def _shorthand(operator: str) -> Callable[..., Any]:
    return lambda model, /, *inputs: model.Operation(operator, *inputs)


class Model(Exposed):
    readable = ("name",)

    def __init__(self, name: Any = None) -> None:
        meter.current().spend(50)
        self.name = session.optional_name(name)
        self.location = meter.here()
        self.operands: dict[str, Operand] = {}
        self.calls: list[Call] = []
        self.relaxed = False
        self.version = session.current().version
        session.current().models.append(self)

    def _declare(self, values: Any) -> tuple[str, ...]:
        return tuple([self.operands.setdefault(operand.name, operand).name for operand in operands(values)])

    def AddOperand(self, operand: Any) -> Self:
        self._declare([operand])
        return self

    def Operation(self, op_name: Any, *inputs: Any) -> Self:
        names = self._declare([value if isinstance(value, Operand) else _parameter(value) for value in inputs])
        self.calls.append(Call(session.word(op_name, "an operation"), names, (), meter.here()))
        return self

    def To(self, first: Any, *more: Any) -> Self:
        require(self.calls, "To needs an operation before it")
        outputs = (*listed(first), *more) if type(first) in (list, tuple) else (first, *more)
        self.calls[-1] = self.calls[-1]._replace(outputs=self._declare(outputs))
        return self

    def GetInputs(self) -> list[Operand]:
        return [operand for operand in listed(self.operands.values()) if isinstance(operand, Input)]

    def GetOutputs(self) -> list[Operand]:
        return [operand for operand in listed(self.operands.values()) if isinstance(operand, Output)]

    def IdentifyInputs(self, *inputs: Any) -> Self:
        return self._identify("inputs", inputs, self.GetInputs)

    def IdentifyOutputs(self, *outputs: Any) -> Self:
        return self._identify("outputs", outputs, self.GetOutputs)

    def _identify(self, what: str, given: tuple[Any, ...], actual: Callable[[], list[Operand]]) -> Self:
        self._declare(given)
        if list(given) != actual():
            meter.weigh((given, actual()))
            raise InvalidError(f"the model's {what}, in order of first use, are {actual()}, not {list(given)}")
        return self

    def RelaxedExecution(self, isRelaxed: Any) -> Self:
        self.relaxed = bool(isRelaxed)
        return self

    def IntroducedIn(self, ver: Any) -> Self:
        self.version = session.optional_version(ver)
        return self

    # Android 9's spellings.
    Add = RawAdd = _shorthand("ADD")
    AveragePool = _shorthand("AVERAGE_POOL_2D")
    Concatenation = _shorthand("CONCATENATION")
    Conv = _shorthand("CONV_2D")
    DepthWiseConv = _shorthand("DEPTHWISE_CONV_2D")
    FullyConnected = _shorthand("FULLY_CONNECTED")
    L2Pool = _shorthand("L2_POOL_2D")
    Logistic = _shorthand("LOGISTIC")
    MaxPool = _shorthand("MAX_POOL_2D")
    Reshape = _shorthand("RESHAPE")
    SoftMax = _shorthand("SOFTMAX")
    Out = To


class SubgraphReference(Parameter):
    role: ClassVar[Role] = "subgraph"

    def __init__(self, name: Any, model: Any) -> None:
        require(type(model) is Model, f"SubgraphReference takes a Model, not a {type(model).__name__}")
        super().__init__(name, ("SUBGRAPH", ()), model)
        self.model: Model = model
        if model.name is None:
            model.name = session.optional_name(name)


_SINGLE: dict[type, Any] = {int: Int32Scalar, float: Float32Scalar, bool: BoolScalar, Model: SubgraphReference}
_VECTORS = {int: Int32Vector, float: Float32Vector}


def _parameter(value: Any) -> Operand:
    """The operand that a plain value stands for."""
    make = _SINGLE.get(type(value))
    if type(value) in (list, tuple):
        kinds = set(map(type, listed(value))) or {int}
        make = _VECTORS.get(kinds.pop()) if len(kinds) == 1 else None
    if make is None:
        raise InvalidError(
            "an operation takes operands, models, an int, a float, a bool, or a list of ints or of floats; "
            f"this {type(value).__name__} is none of those"
        )
    operand: Operand = make("param", value)
    return operand
