"""What every variation does, and those that change a model as a whole."""

# ruff: noqa: N802, N803 - the names that specs use are AOSP's

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np

from nnspec.formats.spec.sandbox import meter
from nnspec.formats.spec.sandbox.values import Exposed
from nnspec.formats.spec.vocabulary import session
from nnspec.formats.spec.vocabulary.models import Call
from nnspec.formats.spec.vocabulary.operands import Role, operands
from nnspec.formats.spec.vocabulary.types import OperandType
from nnspec.formats.spec.vocabulary.variants import Origin, Variant, VariantOperand
from nnspec.model.dtypes import Array, Shape, frozen
from nnspec.model.errors import InvalidError, require

_TYPES_OF_ADD = ("TENSOR_FLOAT32", "TENSOR_FLOAT16", "TENSOR_QUANT8_ASYMM", "TENSOR_QUANT8_ASYMM_SIGNED")


class Variation(Exposed):
    """The base of all variations. By itself it is the default variation, which changes nothing."""

    readable = ("name",)
    supports_subgraphs: ClassVar[bool] = True

    def __init__(self, name: Any = None) -> None:
        meter.current().spend(50)
        self.name = session.optional_name(name)
        self.location = meter.here()
        self.targets: dict[Any, Any] = {}
        self._varied: dict[Variant, Variant | None] = {}
        self._converted: dict[VariantOperand, VariantOperand] = {}

    def Identify(self, operandArgs: Any = None, paramArgs: Any = None) -> Self:
        """Name the operands to convert, in a list, or in a dict that says how."""
        if operandArgs is not None:
            chosen = operands(operandArgs)
            self.targets = operandArgs if isinstance(operandArgs, dict) else dict.fromkeys(chosen)
        return self

    def IdentifyOperands(self, args: Any = None) -> Self:
        return self.Identify(args)

    def default_name(self) -> str:
        return ""

    def varied(self, variant: Variant) -> Variant | None:
        """What the variation makes of a variant, or None if it has nothing to do and would repeat a test."""
        if variant not in self._varied:
            meter.current().spend(10 + len(variant.operands))
            self._varied[variant] = self.apply(variant)
        return self._varied[variant]

    def apply(self, variant: Variant) -> Variant | None:
        if not self.targets:
            return variant
        if not self.supports_subgraphs and any(operand.subgraph for operand in variant.operands.values()):
            raise InvalidError(f"{type(self).__name__} cannot vary a model that has subgraphs")
        changed = []
        for target, how in self.targets.items():
            if (operand := variant.operands.get(getattr(target, "name", ""))) is None:
                raise InvalidError(f'{type(self).__name__}: "{operands([target])[0].name}" is not in the model')
            if operand not in self._converted:
                meter.current().spend(50)
                meter.reserve(0 if operand.values is None else operand.values.size)
                self._converted[operand] = self.convert(operand, how)
            changed.append(self._converted[operand])
        return variant.replacing(changed)

    def convert(self, operand: VariantOperand, how: Any) -> VariantOperand:
        return operand

    def unsuited(self, operand: VariantOperand) -> InvalidError:
        described = f'"{operand.name}", {operand.type.type} {operand.type.dimensions}'
        return InvalidError(f"{type(self).__name__} cannot convert {described}")


def keyword(value: Any, allowed: Any, what: str) -> str:
    if type(value) is not str or value.lower() not in allowed:
        raise InvalidError(f"{what} must be one of {', '.join(allowed)}")
    return value.lower()


class RelaxedModeConverter(Variation):
    words = ("relaxed",)

    def __init__(self, isRelaxed: Any = True, name: Any = None) -> None:
        super().__init__(name)
        self.relaxed = isRelaxed if type(isRelaxed) is bool else bool(keyword(isRelaxed, self.words, "isRelaxed"))

    def default_name(self) -> str:
        return "relaxed" if self.relaxed else "float"

    def apply(self, variant: Variant) -> Variant:
        return Variant(variant.model, variant.operands, variant.calls, self.relaxed)


class ParameterAsInputConverter(Variation):
    """Android 10's way to make chosen constants inputs."""

    words = ("as_input",)

    def __init__(self, arg: Any = "as_input", prefix: Any = "weight", name: Any = None) -> None:
        super().__init__(name)
        keyword(arg, self.words, "arg")
        self.prefix = session.optional_name(prefix)

    def default_name(self) -> str:
        return f"{self.prefix}_as_input"

    def convert(self, operand: VariantOperand, how: Any) -> VariantOperand:
        require(operand.role == "constant", f'"{operand.name}" is not a Parameter, so it cannot become an input')
        return operand.recast("input")


class _LifetimeConverter(Variation):
    """Varies the lifetimes in a model of one operation."""

    def __init__(self, name: Any = None) -> None:
        super().__init__(name)
        self._recast: dict[tuple[VariantOperand, Role], VariantOperand] = {}

    def recast(self, operand: VariantOperand, role: Role, suffix: str = "") -> VariantOperand:
        if (operand, role) not in self._recast:
            self._recast[operand, role] = operand.recast(role, suffix)
        return self._recast[operand, role]


class AllTensorsAsInputsConverter(_LifetimeConverter):
    def default_name(self) -> str:
        return "all_tensors_as_inputs"

    def apply(self, variant: Variant) -> Variant | None:
        inputs = [
            self.recast(operand, "input")
            for operand in variant.operands.values()
            if operand.origin.is_plain_parameter
            and operand.role == "constant"
            and operand.values is not None
            and not operand.type.IsScalar()
        ]
        return variant.replacing(inputs) if inputs and len(variant.calls) == 1 else None


class _InternalConverter(_LifetimeConverter):
    """Puts an ADD of zero between the operation and the outside, so that its own operands are internal."""

    outer_role: ClassVar[Role]

    def chooses(self, operand: VariantOperand) -> bool:
        raise NotImplementedError

    def varied(self, variant: Variant) -> Variant | None:
        """The varied model. It is never cached, since each use takes new names for the operands that it adds."""
        meter.current().spend(len(variant.operands))
        chosen = [operand for operand in variant.operands.values() if self.chooses(operand) and _suits_add(operand)]
        if not chosen or len(variant.calls) != 1:
            return None
        changed, calls = [], []
        for operand in chosen:
            outer, inner = self.recast(operand, self.outer_role, "_new"), self.recast(operand, "internal")
            zero, activation = _addends(operand)
            if self.outer_role == "input":
                source, result, added = outer, inner, [outer, zero, activation]
            else:
                source, result, added = inner, outer, [zero, activation, outer]
            if outer.name in variant.operands:
                raise InvalidError(f'"{outer.name}" is the name that {self.default_name()} gives a new operand')
            changed += [inner, *added]
            calls.append(
                Call("ADD", (source.name, zero.name, activation.name), (result.name,), operand.origin.location)
            )
        feed_it = set(variant.calls[0].inputs).issuperset([call.outputs[0] for call in calls])
        ordered = (*calls, *variant.calls) if feed_it else (*variant.calls, *calls)  # or they would need sorting
        return Variant(variant.model, variant.replacing(changed).operands, ordered, variant.relaxed)


def _suits_add(operand: VariantOperand) -> bool:
    size = operand.type.size if operand.values is None else operand.values.size
    return size > 0 and len(operand.type.shape) <= 4 and operand.type.type in _TYPES_OF_ADD


def _addends(operand: VariantOperand) -> tuple[VariantOperand, VariantOperand]:
    """A zero of the operand's type, and the code for no activation."""
    kind, location = operand.type, operand.origin.location
    meter.current().spend(50)
    state = session.current()
    origin = Origin(location, shared_memory=bool(state.configuration.use_shm_for_weights), is_added=True)

    def constant(name: str, kind: OperandType, values: Array) -> VariantOperand:
        return VariantOperand(state.operand_names.claim(name), "constant", kind, values, origin, location)

    zero = constant("placeholder", *_zero(kind.type, (1,), kind.scale, kind.zeroPoint))
    return zero, constant("param", *_zero("INT32", (), 0, 0))


def _zero(name: str, shape: Shape, scale: float, zero_point: int) -> tuple[OperandType, Array]:
    kind = OperandType(name, shape, scale, zero_point)
    values = np.array([zero_point], np.float64 if kind.dtype.is_float else None)
    return kind, frozen(values if kind.dtype.is_float else kind.dtype.narrow(values))


class AllInputsAsInternalCoverter(_InternalConverter):
    outer_role = "input"

    def default_name(self) -> str:
        return "all_inputs_as_internal"

    def chooses(self, operand: VariantOperand) -> bool:
        return operand.role == "input" and operand.origin.may_be_internal


class AllOutputsAsInternalCoverter(_InternalConverter):
    outer_role = "output"

    def default_name(self) -> str:
        return "all_outputs_as_internal"

    def chooses(self, operand: VariantOperand) -> bool:
        return operand.role in ("output", "ignored output")
