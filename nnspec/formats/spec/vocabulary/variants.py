"""A model with one example's values: what variations work on, and what becomes a graph.

Variants and their operands are never changed, so the tests of one spec share all that their variations leave alone.
"""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nnspec.formats.spec.sandbox import meter, shapes
from nnspec.formats.spec.vocabulary.models import Call, Model, SubgraphReference
from nnspec.formats.spec.vocabulary.operands import Operand, Parameter, Role
from nnspec.formats.spec.vocabulary.types import OperandType
from nnspec.model import limits
from nnspec.model.dtypes import Array, DType
from nnspec.model.errors import InvalidError, Location
from nnspec.model.graph import Graph, Tensor


class Origin(NamedTuple):
    """What no variation changes about an operand."""

    location: Location
    shared_memory: bool = False
    may_be_internal: bool = True
    is_plain_parameter: bool = False
    """Whether `Parameter` itself made the operand, and not a shorthand such as `Int32Vector`."""
    is_added: bool = False


@dataclass(eq=False, repr=False, slots=True)
class VariantOperand:
    name: str
    role: Role
    type: OperandType
    values: Array | None
    """The flat values, not yet checked against the type's range: a variation may be about to change the type."""
    origin: Origin
    values_location: Location
    subgraph: Variant | None = None
    built: tuple[Tensor, Array | None] | None = None

    @property
    def array(self) -> Array | None:
        """The values in their shape, unless there are none or they are only a placeholder."""
        if self.values is None or not 0 < self.values.size == self.type.size:
            return None
        return self.values.reshape(self.type.shape)

    def changed(self, new_type: OperandType, values: Any = None) -> VariantOperand:
        """The operand with another type, and with other values if any are given."""
        values = self.values if values is None else np.asarray(values).ravel()
        return VariantOperand(self.name, self.role, new_type, values, self.origin, self.values_location, self.subgraph)

    def recast(self, role: Role, suffix: str = "") -> VariantOperand:
        values = None if role == "internal" else self.values
        return VariantOperand(self.name + suffix, role, self.type, values, self.origin, self.values_location)


@dataclass(eq=False, repr=False, slots=True)
class Variant:
    model: Model
    operands: dict[str, VariantOperand]
    calls: tuple[Call, ...]
    relaxed: bool
    built: Graph | None = None

    def replacing(self, operands: list[VariantOperand]) -> Variant:
        """The variant with these operands. Each takes the place of its namesake, or else comes last."""
        merged = self.operands | {operand.name: operand for operand in operands}
        return Variant(self.model, merged, self.calls, self.relaxed)


class VariantMaker:
    """Makes variants once the spec has ended, converting each of its lists once."""

    def __init__(self) -> None:
        self._operands: dict[int, VariantOperand] = {}
        self._variants: dict[Model, Variant] = {}
        self._open: list[Model] = []

    def variant(self, model: Model) -> Variant:
        """The variant of a model, without an example's values."""
        if model in self._open:
            raise InvalidError("this model is a subgraph of itself", model.location)
        if model not in self._variants:
            self._open.append(model)
            limits.check("nesting", len(self._open), "the depth of subgraphs", model.location)
            operands = {name: self._operand(operand) for name, operand in model.operands.items()}
            self._variants[model] = Variant(model, operands, tuple(model.calls), model.relaxed)
            self._open.pop()
        return self._variants[model]

    def _operand(self, operand: Operand) -> VariantOperand:
        if id(operand) not in self._operands:
            origin = Origin(
                operand.location, operand.shared_memory, operand.may_be_internal, type(operand) is Parameter
            )
            result = VariantOperand(operand.name, operand.role, operand.type, None, origin, operand.location)
            if isinstance(operand, SubgraphReference):
                result.subgraph = self.variant(operand.model)
            elif operand.role != "internal" and operand.value is not None:
                result = with_values(result, operand.value, operand.location)
            elif isinstance(operand, Parameter) and not operand.has_no_value:
                result = with_values(result, [], operand.location)
            self._operands[id(operand)] = result
        return self._operands[id(operand)]


def with_values(operand: VariantOperand, given: Any, location: Location) -> VariantOperand:
    """The operand with the values that the spec gave at this place."""
    try:
        values = None if given is None else _values(given, operand.type, operand.role)
    except InvalidError as error:
        raise type(error)(f'"{operand.name}": {error.message}', location) from None
    except (TypeError, ValueError, OverflowError):
        message = f'"{operand.name}": the values must be a list of numbers of at most 64 bits'
        raise InvalidError(message, location) from None
    return VariantOperand(operand.name, operand.role, operand.type, values, operand.origin, location)


def _values(given: Any, kind: OperandType, role: Role) -> Array | None:
    values = _flat(given, kind.dtype)
    if values.size == kind.size or (values.size == 0 and role != "output"):
        return values
    if role == "output" and values.size == 0:
        return None
    if role == "output" and (kind.size == 0 or not (kind.shape or kind.IsScalar())):
        return values  # the shape is unknown, or this is the placeholder of a zero-sized output
    raise InvalidError(f"{values.size} values, but shape {list(kind.shape)} needs {kind.size}")


def _flat(given: Any, dtype: DType) -> Array:
    meter.reserve(len(given))
    try:
        # These refuse whatever does not fit, and are several times faster than numpy.
        if dtype.storage == np.uint8:
            return np.frombuffer(bytes(given), np.uint8)
        code = dtype.storage.char if dtype.is_integer else "d"
        return np.frombuffer(struct.Struct(f"{len(given)}{code}").pack(*given), code)
    except (TypeError, ValueError, OverflowError, struct.error):
        shapes.shape_of(given)
        return np.ravel(given)
