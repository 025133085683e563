"""Translating one TOSA graph, and the registry of translations.

TOSA's int8 has no scale and no zero point, so each NNAPI operation asks for its operands with those it needs. An input
of the graph takes the first such label, a constant any, and a result is relabelled by a CAST, which keeps its bytes.
Held as uint8, a value is 128 higher, unless it is one of the `raw` tensors, which carry unsigned bytes in TOSA too.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from nnspec.graph import flow
from nnspec.graph.builder import GraphBuilder
from nnspec.graph.flow import needed
from nnspec.model.dtypes import Array, DType, NnapiType, Shape, TosaType
from nnspec.model.errors import UnsupportedError, located
from nnspec.model.graph import Graph, Operation, OperatorSet, Quantization, Tensor
from nnspec.runtime.plan import schedule
from nnspec.translate.tosa_to_nnapi.patterns import Matcher, values
from nnspec.translate.tosa_to_nnapi.recipes import is_wide, recognised

Function = TypeVar("Function", bound=Callable[..., Any])

UINT8, INT8 = NnapiType.TENSOR_QUANT8_ASYMM, NnapiType.TENSOR_QUANT8_ASYMM_SIGNED
TYPES: dict[DType, DType] = {
    TosaType.BOOL: NnapiType.TENSOR_BOOL8,
    TosaType.INT4: INT8,
    TosaType.INT8: INT8,
    TosaType.INT32: NnapiType.TENSOR_INT32,
    TosaType.FP16: NnapiType.TENSOR_FLOAT16,
    TosaType.FP32: NnapiType.TENSOR_FLOAT32,
}
_SCALARS = {bool: NnapiType.BOOL, int: NnapiType.INT32, float: NnapiType.FLOAT32}
_LONG_RECIPE = 5
_MOVES = {"IDENTITY", "PAD", "REARRANGE", "RESHAPE", "REVERSE", "SLICE", "TILE", "TRANSPOSE"}

TRANSLATIONS: dict[str, Callable[..., Tensor | Sequence[Tensor] | None]] = {}


def translates(*names: str) -> Callable[[Function], Function]:
    """Register a translation. It gets the scope and the TOSA operands, and by keyword whichever it asks for of the
    attributes, `name` (the operator), `operation` and `out` (the first result).
    """

    def register(function: Function) -> Function:
        for name in names:
            if name in TRANSLATIONS:
                raise ValueError(f"{name} is translated twice")
            TRANSLATIONS[name] = function
        return function

    return register


def offset(dtype: DType) -> int:
    return 128 if dtype is UINT8 else 0


def known(tensor: Tensor) -> Array:
    data = values(tensor)
    if data is None:
        raise UnsupportedError(f'NNAPI needs "{tensor.name}" as a constant')
    return data


def number(tensor: Tensor) -> Any:
    return known(tensor).item()


def _recipe_around(refused: Operation, operations: Sequence[Operation]) -> str:
    """The end of a message, if the operation is one of many that wide integers join."""
    producers, users = flow.producers(operations), flow.users(operations)
    part, pending = {refused}, [refused]
    while pending:
        step = pending.pop()
        for tensor in filter(is_wide, (*step.inputs, *step.outputs)):
            pending += (joined := {producers.get(tensor, step), *users.get(tensor, ())} - part)
            part |= joined
    if len(part) < _LONG_RECIPE:
        return ""
    steps = [operation for operation in operations if operation in part]
    sources = " and ".join(f'"{tensor.name}"' for tensor in flow.free(steps)[:3]) or "constants"
    lines = [step.location.line for step in steps if step.location and step.location.line]
    where = f" (lines {min(lines)} to {max(lines)})" if lines else ""
    recipe = f'{len(steps)} integer operations from {sources} to "{steps[-1].outputs[0].name}"{where}'
    return f"; it is one of {recipe}, which have no NNAPI form, so cut the graph before them"


class Scope:
    def __init__(self, source: Graph, notes: list[str], is_rehearsal: bool = False) -> None:
        self.source, self.notes = source, notes
        self.is_rehearsal = is_rehearsal
        """A rehearsal only finds out whether the graph has an NNAPI form, and skips the search for scales."""
        self.builder = GraphBuilder(OperatorSet.NNAPI)
        self.held: dict[Tensor, Tensor] = {}
        self.raw: set[Tensor] = set()
        self.aliases: dict[Tensor, Tensor] = {}
        """Results that need no operation, and the tensors that NNAPI holds them as."""
        self.original = [step.operation for step in schedule(source).steps]
        self.matcher = Matcher(self.original)

    def translate(self, outputs: Sequence[Tensor], added: Sequence[Operation] = ()) -> None:
        """Translate those of the graph's operations, and of the added ones, that lead to these outputs."""
        rewritten = [
            recognised(self.matcher, operation) or self.matcher.rewritten(operation) for operation in self.original
        ]
        operations = needed([*rewritten, *added], outputs)
        self._find_raw(operations)
        for operation in operations:
            name = operation.operator.removeprefix("QUANTIZED_")
            self.builder.location, self.builder.subject = operation.location, operation.outputs[0].name
            try:
                with located(operation.location, name):
                    self._translate(operation, name)
            except UnsupportedError as error:
                error.message += _recipe_around(operation, operations)
                raise

    def _translate(self, operation: Operation, name: str) -> None:
        if operation.operator not in TRANSLATIONS:
            raise UnsupportedError("NNAPI has no such operation")
        for tensor in (*operation.inputs[:2], *operation.outputs):
            if tensor.dtype not in TYPES and tensor.data is None:
                raise UnsupportedError(f"NNAPI does not compute with {tensor.dtype}")
        reads_bits = operation.operator in _MOVES or operation.attributes.get("input_unsigned")
        if not reads_bits and not self.raw.isdisjoint(operation.inputs):
            raise UnsupportedError("it reads unsigned bytes as signed ones, which NNAPI cannot")
        function = TRANSLATIONS[operation.operator]
        offered = {**operation.attributes, "name": name, "operation": operation, "out": operation.outputs[0]}
        asked = {key: offered[key] for key in inspect.signature(function).parameters if key in offered}
        made = function(self, *operation.inputs, **asked)
        if made is not None:
            self.held.update(zip(operation.outputs, [made] if isinstance(made, Tensor) else made, strict=True))

    def _find_raw(self, operations: Sequence[Operation]) -> None:
        for operation in reversed(operations):
            moves_raw = operation.operator in _MOVES and operation.outputs[0] in self.raw
            if moves_raw or operation.attributes.get("input_unsigned"):
                self.raw.add(operation.inputs[0])
        self.raw.update(tensor for tensor in self.source.inputs if tensor.unsigned)
        for operation in operations:
            moves_raw = operation.operator in _MOVES and operation.inputs[0] in self.raw
            if moves_raw or operation.attributes.get("output_unsigned"):
                self.raw.add(operation.outputs[0])

    def own_type(self, tensor: Tensor) -> DType:
        """The NNAPI type that has the same bytes."""
        if tensor.dtype not in TYPES:
            raise UnsupportedError(f"NNAPI does not compute with {tensor.dtype}", tensor.location)
        return UINT8 if tensor in self.raw and tensor.dtype is TosaType.INT8 else TYPES[tensor.dtype]

    def current_type(self, tensor: Tensor) -> DType:
        tensor = self.aliases.get(tensor, tensor)
        return self.held[tensor].dtype if tensor in self.held else self.own_type(tensor)

    def current_scale(self, tensor: Tensor) -> float:
        held = self.held.get(self.aliases.get(tensor, tensor))
        return held.scale if held else 1.0

    def operand(
        self, tensor: Tensor, dtype: DType | None = None, scale: float | None = None, zero_point: int | None = None
    ) -> Tensor:
        """The NNAPI tensor that holds a TOSA one. What is not asked for may be anything; `zero_point` is TOSA's."""
        tensor = self.aliases.get(tensor, tensor)
        held, natural = self.held.get(tensor), self.current_type(tensor)
        if natural in (UINT8, INT8):
            scale = scale or self.current_scale(tensor)
            zero_point = (held.zero_point - offset(natural) if held else 0) if zero_point is None else zero_point
        dtype = dtype or natural

        def label(as_type: DType) -> Quantization:
            return Quantization(scale or 0.0, (zero_point or 0) + offset(as_type))

        if (data := values(tensor)) is not None:
            if natural in (UINT8, INT8):
                data = data.view(natural.storage).astype(np.int32) - offset(natural) + offset(dtype)
            return self.builder.constant(data.reshape(tensor.shape or 1), dtype, label(dtype), tensor.name)
        held = held or self.declare(tensor, natural, label(natural))
        return self.relabelled(held, dtype, label(dtype))

    def like(self, tensor: Tensor, model: Tensor) -> Tensor:
        """An operand with the type and quantization of an NNAPI tensor."""
        return self.operand(tensor, model.dtype, model.scale, model.zero_point - offset(model.dtype))

    def declare(self, tensor: Tensor, dtype: DType, quantization: Quantization) -> Tensor:
        if tensor not in self.source.inputs:
            raise UnsupportedError(f'an NNAPI model cannot reach "{tensor.name}" outside itself')
        self.held[tensor] = Tensor(tensor.name, dtype, tensor.shape or (1,), quantization, location=tensor.location)
        return self.held[tensor]

    def relabelled(self, held: Tensor, dtype: DType, quantization: Quantization) -> Tensor:
        """A tensor with the integers of `held`, but another type and quantization."""
        if dtype is not held.dtype:  # between uint8 and int8, by way of floats that hold the values exactly
            plain = self.relabelled(held, held.dtype, Quantization(1.0, offset(held.dtype)))
            real = self.emit("DEQUANTIZE", plain, dtype=NnapiType.TENSOR_FLOAT32)
            held = self.emit("QUANTIZE", real, dtype=dtype, quantization=Quantization(1.0, offset(dtype)))
        return held if held.quantization == quantization else self.emit("CAST", held, quantization=quantization)

    def emit(
        self,
        operator: str,
        *operands: Tensor | ArrayLike,
        shape: Shape | None = None,
        dtype: DType | None = None,
        quantization: Quantization | None = None,
    ) -> Tensor:
        """Numbers become scalars, and sequences int32 tensors. The result is like the first operand, unless told."""
        inputs = [operand if isinstance(operand, Tensor) else self._literal(operand) for operand in operands]
        first = inputs[0]
        quantization = quantization or (first.quantization if dtype is None else Quantization())
        shape = first.shape if shape is None else shape or (1,)
        return self.builder.emit(operator, inputs, dtype or first.dtype, shape, None, quantization)

    def filled(self, value: float, model: Tensor) -> Tensor:
        """One stored value, of the same type and quantization."""
        return self.builder.constant([value], model.dtype, model.quantization)

    def reshaped(self, held: Tensor, shape: Shape) -> Tensor:
        shape = shape or (1,)
        if held.data is not None:
            return self.builder.constant(held.data.reshape(shape), held.dtype, held.quantization, held.name)
        return held if shape == held.shape else self.emit("RESHAPE", held, shape, shape=shape)

    def may_be_one_off(self, cause: str) -> None:
        note = f"{cause}, so NNAPI's results can be one off from TOSA's"
        if note not in self.notes:
            self.notes.append(note)

    def _literal(self, value: Any) -> Tensor:
        if type(value) in _SCALARS:
            return self.builder.scalar(value, _SCALARS[type(value)])
        return self.builder.constant(value, NnapiType.TENSOR_INT32)

    def finish(self, outputs: Sequence[tuple[str, Tensor]]) -> Graph:
        for tensor in self.source.inputs:
            if tensor not in self.held:
                self.operand(tensor)
        graph = self.builder.graph(self.source.name, [self.held[tensor] for tensor in self.source.inputs], outputs)
        return replace(graph, location=self.source.location)
