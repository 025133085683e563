"""A graph with floats, spelled so that it needs the floating-point profile alone.

That profile adds, multiplies, divides and shifts int32, and casts integers to floats and back. It does not compare or
move them. So they are compared and moved as floats, an int32 in two halves that are exact.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnspec.graph.builder import GraphBuilder
from nnspec.graph.rewriting import rewritten
from nnspec.model.dtypes import TosaType
from nnspec.model.graph import Graph, Operation, OperatorSet, Tensor
from nnspec.operators.registry import Trait
from nnspec.operators.tosa import OPERATORS
from nnspec.operators.tosa.requirements import needs_both_profiles
from nnspec.operators.tosa.signature import paired
from nnspec.translate.nnapi_to_tosa.expressions import Node

_HALF = 1 << 16
_LONGEST_EXACT_SUM = 256  # of halves, in float32


class _NoFloatFormError(Exception):
    pass


class _Floats(NamedTuple):
    """An integer as `high * 65536 + low`. Both have its sign, and a narrow one has no `high`."""

    low: Node
    high: Node | None = None


def in_one_profile(graph: Graph) -> Graph:
    """The graph as it is if it needs one profile already, or if a part of it has no form in floats."""
    if not needs_both_profiles(graph):
        return graph
    try:
        in_floats = rewritten(
            graph, lambda each: each if all(map(_is_in_profile, each.operations)) else _FloatForms().of(each)
        )
    except _NoFloatFormError:
        return graph
    return graph if needs_both_profiles(in_floats) else in_floats


def _is_in_profile(operation: Operation) -> bool:
    return "fp" in OPERATORS[operation.operator].needs(operation).profiles


class _FloatForms:
    def __init__(self) -> None:
        self._builder = GraphBuilder(OperatorSet.TOSA)
        self._new: dict[Tensor, Tensor] = {}
        self._floats: dict[Tensor, _Floats] = {}

    def of(self, graph: Graph) -> Graph:
        builder = self._builder
        for operation in graph.operations:
            builder.location, builder.origin = operation.location, operation.origin
            builder.subject = operation.outputs[0].name
            operands = list(map(self._node, operation.inputs))
            if _is_in_profile(operation):
                builder.add(operation.operator, [x.tensor for x in operands], operation.outputs, operation.attributes)
            else:
                self._new[operation.outputs[0]] = self._in_floats(operation, operands).tensor
        outputs = [(tensor.name, self._new.get(tensor, tensor)) for tensor in graph.outputs]
        return replace(builder.graph(graph.name, graph.inputs, outputs), location=graph.location)

    def _node(self, tensor: Tensor) -> Node:
        if tensor.constant:
            tensor = self._builder.constant(tensor.constant.data, tensor.dtype, name=tensor.name)
        return Node(self._builder, self._new.get(tensor, tensor))

    def _in_floats(self, operation: Operation, operands: Sequence[Node]) -> Node:
        forms: dict[str, Callable[[Operation, Sequence[Node]], Node]] = {
            **dict.fromkeys(("EQUAL", "GREATER", "GREATER_EQUAL"), self._compared),
            **dict.fromkeys(("SELECT", "ABS"), self._half_by_half),
            **dict.fromkeys(("MAXIMUM", "MINIMUM"), self._chosen),
            "REDUCE_SUM": self._summed,
            "REDUCE_MAX": self._greatest,
            "ARGMAX": self._ranked,
            "BITWISE_AND": self._masked,
            "CAST": self._cast,
            "RESCALE": self._rescaled,
        }
        only_moves = Trait.MOVES in OPERATORS[operation.operator].traits
        if not (form := self._half_by_half if only_moves else forms.get(operation.operator)):
            raise _NoFloatFormError
        return form(operation, operands)

    def _split(self, x: Node) -> _Floats:
        if x.tensor in self._floats:
            return self._floats[x.tensor]
        if x.tensor.constant:
            low = np.fmod(data := x.tensor.constant.data.astype(np.int64), _HALF)
            high = x.constant((data - low) // _HALF, TosaType.FP32) if (data != low).any() else None
            return _Floats(x.constant(low, TosaType.FP32), high)
        ranked = x.made_by("ARGMAX")
        if x.dtype is not TosaType.INT32 or (ranked and ranked[0].tensor.size <= _HALF):
            return _Floats(x.cast(TosaType.FP32))
        high = x.binary("INTDIV", _HALF)
        return _Floats((x - high * _HALF).cast(TosaType.FP32), high.cast(TosaType.FP32))

    def _joined(self, parts: _Floats, like: Tensor, is_split: bool = True) -> Node:
        """`is_split` says that these are the parts that splitting the result would give."""
        low = parts.low.cast(like.dtype)
        result = parts.high.cast(like.dtype) * _HALF + low if parts.high else low
        if is_split:
            self._floats[result.tensor] = parts
        return result

    def _whole(self, x: Node) -> Node:
        """In one float, which for a large int32 is only near."""
        parts = self._floats.get(x.tensor)
        return parts.low if parts and not parts.high else x.cast(TosaType.FP32)

    def _compared(self, operation: Operation, operands: Sequence[Node]) -> Node:
        return _holds(operation.operator, *map(self._split, operands))

    def _chosen(self, operation: Operation, operands: Sequence[Node]) -> Node:
        a, b = map(self._split, operands)
        is_a = _holds("GREATER", a, b) if operation.operator == "MAXIMUM" else _holds("GREATER", b, a)
        high = _high(a).where(is_a, _high(b)) if a.high or b.high else None
        return self._joined(_Floats(a.low.where(is_a, b.low), high), operation.outputs[0])

    def _half_by_half(self, operation: Operation, operands: Sequence[Node], is_split: bool = True) -> Node:
        declaration, result = OPERATORS[operation.operator], operation.outputs[0]
        is_data = [each.type == declaration.outputs[0].type for each, _ in paired(declaration.inputs, operands)]
        parts = [self._split(x) if chosen else None for x, chosen in zip(operands, is_data, strict=True)]

        def applied(half: Callable[[_Floats], Node]) -> Node:
            first, *others = (half(own) if own else x for x, own in zip(operands, parts, strict=True))
            return first.apply(
                operation.operator, *others, shape=result.shape, dtype=TosaType.FP32, **operation.attributes
            )

        high = applied(_high) if any(own and own.high for own in parts) else None
        return self._joined(_Floats(applied(lambda own: own.low), high), result, is_split)

    def _summed(self, operation: Operation, operands: Sequence[Node]) -> Node:
        if operands[0].shape[operation.attributes["axis"]] > _LONGEST_EXACT_SUM:
            raise _NoFloatFormError
        return self._half_by_half(operation, operands, is_split=False)

    def _greatest(self, operation: Operation, operands: Sequence[Node]) -> Node:
        (low, high), axis = self._split(operands[0]), operation.attributes["axis"]
        top = high.reduce("REDUCE_MAX", axis) if high else None
        candidates = low.where(high.equals(top), -_HALF) if high and top else low
        return self._joined(_Floats(candidates.reduce("REDUCE_MAX", axis), top), operation.outputs[0])

    def _ranked(self, operation: Operation, operands: Sequence[Node]) -> Node:
        result = operation.outputs[0]  # of 8 or 16 bits, as TOSA ranks no int32
        return self._whole(operands[0]).apply("ARGMAX", shape=result.shape, dtype=result.dtype, **operation.attributes)

    def _masked(self, operation: Operation, operands: Sequence[Node]) -> Node:
        x, mask = operands
        if x.dtype is not TosaType.INT32 or not mask.tensor.constant or (mask.tensor.constant.data != _HALF - 1).any():
            raise _NoFloatFormError
        return (x << 16).binary("LOGICAL_RIGHT_SHIFT", 16)

    def _cast(self, operation: Operation, operands: Sequence[Node]) -> Node:
        [x], result = operands, operation.outputs[0]
        if result.dtype is TosaType.BOOL:
            return ~self._whole(x).equals(0.0)
        if x.dtype is TosaType.BOOL:
            return self._joined(_Floats(x.constant(1, TosaType.FP32).where(x, 0.0)), result)
        if result.dtype.bits < x.dtype.bits:  # it keeps the low bits
            spare, wide = (
                32 - result.dtype.bits,
                x if x.dtype is TosaType.INT32 else self._whole(x).cast(TosaType.INT32),
            )
            x = (wide << spare).binary("INTDIV", 1 << spare)
        return self._joined(_Floats(self._whole(x)), result)

    def _rescaled(self, operation: Operation, operands: Sequence[Node]) -> Node:
        """Only by 1, as at the edges of unsigned data."""
        x, result, marks = operands[0], operation.outputs[0], operation.attributes
        multiplier, shift, input_zp, output_zp = (
            each.constant.data.astype(np.int64) for each in operation.inputs[1:] if each.constant
        )
        if (multiplier != 1 << shift).any() or TosaType.INT8 not in (x.dtype, result.dtype):
            raise _NoFloatFormError
        values = self._whole(x)
        if marks["input_unsigned"]:
            values, input_zp = values.where(values >= 0.0, values + 256), input_zp % 256
        if marks["output_unsigned"]:
            values = (values + int(output_zp[0] % 256 - input_zp[0])).clamp(0, 255)
            return self._joined(_Floats(values.where(values < 128.0, values - 256)), result)
        values += int(output_zp[0] - input_zp[0])
        return self._joined(_Floats(values.clamp(*result.dtype.range) if result.dtype.bits == 8 else values), result)


def _holds(comparison: str, a: _Floats, b: _Floats) -> Node:
    if not (a.high or b.high):
        return a.low.binary(comparison, b.low)
    difference = (_high(a) - _high(b)) * _HALF + (a.low - b.low)  # it is rounded, but keeps its sign
    return difference.binary(comparison, 0.0)


def _high(parts: _Floats) -> Node:
    return parts.high or parts.low.constant(np.zeros(parts.low.shape))
