"""The classes of operand."""

# ruff: noqa: N802, N803 - the names that specs use are AOSP's

from __future__ import annotations

from typing import Any, ClassVar, Literal, Self

from nnspec.formats.spec.sandbox import meter
from nnspec.formats.spec.sandbox.values import Exposed, listed
from nnspec.formats.spec.vocabulary import session
from nnspec.formats.spec.vocabulary.types import OperandType
from nnspec.model.errors import InvalidError

_STEPS_PER_OPERAND = 50


Role = Literal["input", "output", "ignored output", "internal", "constant", "subgraph"]


class Operand(Exposed):
    """Operands are equal when their names are. Values stay the spec's own lists until the spec has ended."""

    readable = ("name", "type", "value")
    role: ClassVar[Role] = "internal"
    shared_memory = False

    def __init__(
        self,
        name: Any,
        opType: Any,
        value: Any,
        backward: Any = None,
        skipRenaming: bool = False,
        extraParams: Any = None,
    ) -> None:
        """The type is a tuple, followed by the values; or a name and a shape in text, and then the values."""
        meter.current().spend(_STEPS_PER_OPERAND)
        name = session.optional_name(name) or ""
        self.name = name if skipRenaming else session.current().operand_names.claim(name)
        self.location = meter.here()
        self.may_be_internal = True
        try:
            if type(opType) is str:
                self.type = OperandType.from_text(opType, value, extraParams)
                value = backward
            elif isinstance(opType, (list, tuple)) and 2 <= len(opType) <= 4 and backward is None:
                self.type = OperandType(*opType, extraParams=extraParams)  # type: ignore[misc]
            else:
                raise InvalidError(
                    "expected a type such as (name, dimensions) or (name, dimensions, scale, zero point)"
                )
        except InvalidError as error:
            error.message = f'"{self.name}": {error.message}'
            raise
        self.SetValue(value)

    def __repr__(self) -> str:
        return self.name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Operand) and self.name == other.name

    def __hash__(self) -> int:
        return hash(self.name)

    def __lt__(self, other: Operand) -> bool:
        return self.name < other.name

    @property
    def weight(self) -> int:
        return len(self.name)

    def SetValue(self, value: Any) -> Self:
        self.value = as_values(value)
        return self

    def ShouldNeverBeInternal(self) -> Self:
        self.may_be_internal = False
        return self


def as_values(value: Any) -> Any:
    return value if value is None or type(value) in (list, tuple) else [value]


class _Variable(Operand):
    def __init__(
        self, name: Any, opType: Any, backward: Any = None, skipRenaming: bool = False, extraParams: Any = None
    ) -> None:
        if type(skipRenaming) is not bool:
            raise InvalidError(f"{type(self).__name__} takes no values; give them in an Example, or use a Parameter")
        super().__init__(name, opType, backward, None, skipRenaming, extraParams)


class Input(_Variable):
    role: ClassVar[Role] = "input"


class Output(_Variable):
    role: ClassVar[Role] = "output"


class IgnoredOutput(Output):
    role: ClassVar[Role] = "ignored output"


class Internal(_Variable):
    pass


class Parameter(Operand):
    role: ClassVar[Role] = "constant"

    def __init__(
        self,
        name: Any,
        opType: Any,
        value: Any,
        backward: Any = None,
        skipRenaming: bool = False,
        extraParams: Any = None,
    ) -> None:
        super().__init__(name, opType, value, backward, skipRenaming, extraParams)
        state = session.current()
        state.operand_names.claim(f"{self.name}_init")  # AOSP does, which renames an operand of that name
        self.shared_memory = bool(state.configuration.use_shm_for_weights)
        self.has_no_value = value is None


def _integer(value: Any) -> int:
    if int(value) != value and type(value) is not str:
        raise InvalidError(f"{value} is not an integer")
    return int(value)


class Int32Scalar(Parameter):
    def __init__(self, name: Any, value: Any) -> None:
        super().__init__(name, ("INT32", ()), _integer(value))


class Float16Scalar(Parameter):
    def __init__(self, name: Any, value: Any) -> None:
        super().__init__(name, ("FLOAT16", ()), float(value))


class Float32Scalar(Parameter):
    def __init__(self, name: Any, value: Any) -> None:
        super().__init__(name, ("FLOAT32", ()), float(value))


class BoolScalar(Parameter):
    def __init__(self, name: Any, value: Any) -> None:
        super().__init__(name, ("BOOL", ()), bool(value))


class Int32Vector(Parameter):
    def __init__(self, name: Any, value: Any) -> None:
        values = listed(value)
        super().__init__(name, ("TENSOR_INT32", [len(values)]), values)


class Float32Vector(Parameter):
    def __init__(self, name: Any, value: Any) -> None:
        values = listed(value)
        super().__init__(name, ("TENSOR_FLOAT32", [len(values)]), values)


def operands(values: Any) -> list[Operand]:
    result = listed(values)
    for value in result:
        if not isinstance(value, Operand):
            raise InvalidError(f"expected an operand, found a {type(value).__name__}")
    return result
