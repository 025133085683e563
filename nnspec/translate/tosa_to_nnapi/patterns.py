"""Recognising the runs of TOSA operations that are one NNAPI operation.

Each run becomes one made-up operation, whose name starts with `QUANTIZED_` or is `REARRANGE`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnspec.graph import flow
from nnspec.kernels.fixed_point import Multiplier
from nnspec.model.dtypes import Array, Shape, TosaType
from nnspec.model.graph import Operation, Tensor

_LAYERS = ("CONV2D", "DEPTHWISE_CONV2D", "TRANSPOSE_CONV2D", "MATMUL")
_HIGHEST_RANK = 4
_SATURATED = 512  # output steps, from which no zero point brings a value back into range


class Finishing(NamedTuple):
    """A RESCALE from int32 to int8, and the CLAMP after it."""

    scales: Array
    zero_point: int
    bounds: tuple[int, int] = (-128, 127)
    rounds_as_nnapi: bool = True


class Term(NamedTuple):
    """`(tensor - zero_point) * scale` as int32."""

    tensor: Tensor
    zero_point: int
    scale: float

    @property
    def negated(self) -> Term:
        return self._replace(scale=-self.scale)


def values(tensor: Tensor) -> Array | None:
    return tensor.constant.data if tensor.constant else None


def filter_shape(operator: str, weights: Tensor) -> Shape:
    """NNAPI's shape for a convolution's weights."""
    height, width, depth, multiplier = weights.shape
    return (1, height, width, depth * multiplier) if operator == "DEPTHWISE_CONV2D" else weights.shape


class Matcher:
    def __init__(self, operations: Sequence[Operation]) -> None:
        self.producers = flow.producers(operations)

    def made_by(self, tensor: Tensor, *operators: str) -> Operation | None:
        producer = self.producers.get(tensor)
        return producer if producer and producer.operator in operators else None

    def rewritten(self, last: Operation) -> Operation:
        """What takes the place of an operation. Those that led up to it stay, for any other users."""
        return self._rescaled(last) or self._rearranged(last) or last

    def requantized(self, sums: Tensor, requantization: Finishing, out: Tensor) -> Operation | None:
        """The operation that computes `out`, if what computes the sums is one that NNAPI requantizes."""
        core = self.made_by(sums, *_LAYERS, "ADD", "SUB", "MUL", "CONCAT")
        core = self._grouped(core) if core and core.operator == "CONCAT" else core
        if core is None:
            return None
        operands, attributes = list(core.inputs), {**core.attributes, "requantization": requantization}
        if core.operator not in _LAYERS:
            terms = [term for tensor in core.inputs[:2] if (term := self.term(tensor))]
            shifts = core.operator == "MUL" and np.any(values(core.inputs[2]) != 0)
            if len(terms) < 2 or shifts or requantization.scales.size > 1:
                return None
            if core.operator == "ADD" and terms[1].scale < 0:
                core, terms[1] = replace(core, operator="SUB"), terms[1].negated
            if min(term.scale for term in terms) < 0:
                return None
            operands, attributes["terms"] = [term.tensor for term in terms], terms
        elif core.operator != "MATMUL":
            attributes["filter_shape"] = shape = filter_shape(core.operator, operands[1])
            if (reshape := self.made_by(operands[1], "RESHAPE")) and reshape.inputs[0].shape == shape:
                operands[1] = reshape.inputs[0]
            operands[1] = self._laid_out(operands[1])
        if operands[0].dtype is not TosaType.INT8:
            return None
        return Operation(f"QUANTIZED_{core.operator}", tuple(operands), (out,), attributes, core.location)

    def _laid_out(self, weights: Tensor) -> Tensor:
        """Converters leave it to the graph to reshape and transpose constant weights."""
        step = self.made_by(weights, "RESHAPE", "TRANSPOSE")
        if not step or (data := values(self._laid_out(step.inputs[0]))) is None:
            return weights
        return replace(
            weights, data=data.transpose(step.attributes.get("perms", range(data.ndim))).reshape(weights.shape)
        )

    def _rescaled(self, last: Operation) -> Operation | None:
        rescale = self.made_by(last.inputs[0], "RESCALE") if last.operator == "CLAMP" else last
        requantization = rescale and rescaling(rescale, (TosaType.INT32,), TosaType.INT8)
        if not (rescale and requantization):
            return None
        if rescale is not last:
            requantization = requantization._replace(bounds=(last.attributes["min_val"], last.attributes["max_val"]))
        return self.requantized(self._unguarded(rescale.inputs[0], requantization), requantization, last.outputs[0])

    def _unguarded(self, sums: Tensor, requantization: Finishing) -> Tensor:
        """Look past bounds that only keep RESCALE defined, and lie where its result saturates."""
        for operator, sign in (("MINIMUM", 1), ("MAXIMUM", -1)):
            guard = self.made_by(sums, operator)
            bound = values(guard.inputs[1]) if guard and guard.inputs[0].shape == sums.shape else None
            if guard and bound is not None and (sign * bound * requantization.scales >= _SATURATED).all():
                sums = guard.inputs[0]
        return sums

    def _grouped(self, concat: Operation) -> Operation | None:
        """Like convolutions side by side, each on its share of the channels, as one with `groups`."""
        groups = [each for sums in concat.inputs if (each := self.made_by(sums, "CONV2D"))]
        if len(groups) < len(concat.inputs) or concat.attributes["axis"] != 3:
            return None
        first = groups[0]
        alike = all((each.attributes, each.inputs[3:]) == (first.attributes, first.inputs[3:]) for each in groups)
        wholes = [self._whole([each.inputs[at] for each in groups], axis) for at, axis in enumerate((3, 0, 0))]
        if not (alike and all(wholes) and max(first.attributes["dilation"]) == 1):
            return None
        attributes = {**first.attributes, "groups": len(groups)}
        return replace(first, inputs=(*filter(None, wholes), *first.inputs[3:]), attributes=attributes)

    def _whole(self, parts: Sequence[Tensor], axis: int) -> Tensor | None:
        """The tensor of which these are the equal shares along an axis."""
        first = parts[0]
        if any(part.shape != first.shape for part in parts):
            return None
        shape = (*first.shape[:axis], first.shape[axis] * len(parts), *first.shape[axis + 1 :])
        if len(arrays := [data for data in map(values, parts) if data is not None]) == len(parts):
            return replace(first, shape=shape, data=np.concatenate(arrays, axis))
        slices = [each for part in parts if (each := self.made_by(part, "SLICE"))]
        starts = [start[axis] for each in slices if (start := values(each.inputs[1])) is not None]
        sources = {each.inputs[0] for each in slices}
        in_order = starts == list(range(0, shape[axis], first.shape[axis]))
        return slices[0].inputs[0] if in_order and [source.shape for source in sources] == [shape] else None

    def term(self, tensor: Tensor) -> Term | None:
        if tensor.dtype is TosaType.INT8:
            return Term(tensor, 0, 1.0)
        step = self.made_by(tensor, "RESCALE", "CAST", "RESHAPE", "NEGATE")
        inner = self.term(step.inputs[0]) if step and tensor.dtype is TosaType.INT32 else None
        if not (step and inner):
            return None
        if step.operator == "NEGATE":
            return inner.negated
        if step.operator != "RESCALE":  # a RESHAPE that only adds leading axes is NNAPI's broadcasting
            own = step.inputs[0].shape
            return inner if tensor.shape == (1,) * (len(tensor.shape) - len(own)) + own else None
        rescale = rescaling(step, (TosaType.INT8, TosaType.INT32), TosaType.INT32)
        input_zp = values(step.inputs[3])
        if not rescale or rescale.scales.size > 1 or input_zp is None:
            return None
        return Term(inner.tensor, inner.zero_point + int(input_zp[0]), inner.scale * float(rescale.scales[0]))

    def _rearranged(self, last: Operation) -> Operation | None:
        """RESHAPEs and TRANSPOSEs that pass through a higher rank than NNAPI's."""
        if last.operator != "RESHAPE" or len(last.outputs[0].shape) > _HIGHEST_RANK:
            return None
        run = [last]
        while len(run[0].inputs[0].shape) > _HIGHEST_RANK:
            if not (step := self.made_by(run[0].inputs[0], "RESHAPE", "TRANSPOSE")):
                return None
            run.insert(0, step)
        if len(run) == 1:
            return None
        source = run[0].inputs[0]
        indices = np.arange(source.size).reshape(source.shape)
        for step in run:
            is_reshape = step.operator == "RESHAPE"
            indices = (
                indices.reshape(step.outputs[0].shape) if is_reshape else indices.transpose(step.attributes["perms"])
            )
        return Operation("REARRANGE", (source,), last.outputs, {"indices": indices}, last.location)


def rescaling(rescale: Operation, sources: Sequence[TosaType], target: TosaType) -> Finishing | None:
    if (
        rescale.operator != "RESCALE"
        or rescale.inputs[0].dtype not in sources
        or rescale.outputs[0].dtype is not target
    ):
        return None
    multiplier, shift, _, zero_point = map(values, rescale.inputs[1:])
    if multiplier is None or shift is None or zero_point is None or not multiplier.all():
        return None
    as_nnapi = rescale.attributes["rounding_mode"] == "DOUBLE_ROUND" or shift.max() <= 31
    scales = Multiplier(multiplier, shift).scale
    normalized = np.array_equal(np.maximum(Multiplier.of(scales).shift, 31), np.maximum(shift, 31))
    return Finishing(scales, int(zero_point[0]), rounds_as_nnapi=bool(as_nnapi and normalized))
