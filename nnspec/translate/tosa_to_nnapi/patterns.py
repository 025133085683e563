"""Recognising the runs of TOSA operations that are one NNAPI operation.

Each run becomes one made-up operation, whose name starts with `QUANTIZED_` or is `REARRANGE`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnspec.kernels.fixed_point import Multiplier
from nnspec.model.dtypes import Array, TosaType
from nnspec.model.graph import Operation, Tensor

_LAYERS = ("CONV2D", "DEPTHWISE_CONV2D", "TRANSPOSE_CONV2D", "MATMUL")
_HIGHEST_RANK = 4
_SATURATED = 512  # output steps, from which no zero point brings a value back into range


class Requantization(NamedTuple):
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


def values(tensor: Tensor) -> Array | None:
    return tensor.constant.data if tensor.constant else None


class Matcher:
    def __init__(self, operations: Sequence[Operation]) -> None:
        self.producers: Mapping[Tensor, Operation] = {out: each for each in operations for out in each.outputs}

    def made_by(self, tensor: Tensor, *operators: str) -> Operation | None:
        producer = self.producers.get(tensor)
        return producer if producer and producer.operator in operators else None

    def rewritten(self, last: Operation) -> list[Operation]:
        """What takes the place of an operation. Those that led up to it stay, for any other users."""
        return self._rescaled(last) or self._rearranged(last) or [last]

    def requantized(self, sums: Tensor, requantization: Requantization, out: Tensor) -> list[Operation]:
        """The operations that compute `out`, if what computes the sums is one that NNAPI requantizes."""
        core = self.made_by(sums, *_LAYERS, "ADD", "SUB", "MUL", "CONCAT")
        if core is None:
            return []
        if core.operator == "CONCAT":
            return self._grouped(core, requantization, out)
        attributes = {**core.attributes, "requantization": requantization}
        operands = core.inputs
        if core.operator not in _LAYERS:
            terms = [term for tensor in core.inputs[:2] if (term := self._term(tensor))]
            shifts = core.operator == "MUL" and np.any(values(core.inputs[2]) != 0)
            if len(terms) < 2 or shifts or requantization.scales.size > 1:
                return []
            operands, attributes["terms"] = tuple(term.tensor for term in terms), terms
        if operands[0].dtype is not TosaType.INT8:
            return []
        return [Operation(f"QUANTIZED_{core.operator}", operands, (out,), attributes, core.location)]

    def _rescaled(self, last: Operation) -> list[Operation]:
        rescale = self.made_by(last.inputs[0], "RESCALE") if last.operator == "CLAMP" else last
        requantization = rescale and _requantization(rescale, (TosaType.INT32,), TosaType.INT8)
        if not (rescale and requantization):
            return []
        if rescale is not last:
            requantization = requantization._replace(bounds=(last.attributes["min_val"], last.attributes["max_val"]))
        return self.requantized(self._unguarded(rescale.inputs[0], requantization), requantization, last.outputs[0])

    def _unguarded(self, sums: Tensor, requantization: Requantization) -> Tensor:
        """Look past bounds that only keep RESCALE defined, and lie where its result saturates."""
        for operator, sign in (("MINIMUM", 1), ("MAXIMUM", -1)):
            guard = self.made_by(sums, operator)
            bound = values(guard.inputs[1]) if guard and guard.inputs[0].shape == sums.shape else None
            if guard and bound is not None and (sign * bound * requantization.scales >= _SATURATED).all():
                sums = guard.inputs[0]
        return sums

    def _grouped(self, concat: Operation, requantization: Requantization, out: Tensor) -> list[Operation]:
        """Convolutions side by side: each takes its channels' share of the requantization."""
        if concat.attributes["axis"] != len(out.shape) - 1:
            return []
        scales = np.broadcast_to(requantization.scales, out.shape[-1:])
        shares = np.split(scales, np.cumsum([sums.shape[-1] for sums in concat.inputs])[:-1])
        parts = [replace(sums, dtype=TosaType.INT8) for sums in concat.inputs]
        groups = [
            self.requantized(sums, requantization._replace(scales=share), part)
            for sums, share, part in zip(concat.inputs, shares, parts, strict=True)
        ]
        joined = replace(concat, inputs=tuple(parts), outputs=(out,))
        return [*(operation for group in groups for operation in group), joined] if all(groups) else []

    def _term(self, tensor: Tensor) -> Term | None:
        if tensor.dtype is TosaType.INT8:
            return Term(tensor, 0, 1.0)
        step = self.made_by(tensor, "RESCALE", "CAST", "RESHAPE")
        inner = self._term(step.inputs[0]) if step and tensor.dtype is TosaType.INT32 else None
        if not (step and inner):
            return None
        if step.operator != "RESCALE":  # a RESHAPE that only adds leading axes is NNAPI's broadcasting
            own = step.inputs[0].shape
            return inner if tensor.shape == (1,) * (len(tensor.shape) - len(own)) + own else None
        rescale = _requantization(step, (TosaType.INT8, TosaType.INT32), TosaType.INT32)
        input_zp = values(step.inputs[3])
        if not rescale or rescale.scales.size > 1 or input_zp is None:
            return None
        return Term(inner.tensor, inner.zero_point + int(input_zp[0]), inner.scale * float(rescale.scales[0]))

    def _rearranged(self, last: Operation) -> list[Operation]:
        """RESHAPEs and TRANSPOSEs that pass through a higher rank than NNAPI's."""
        if last.operator != "RESHAPE" or len(last.outputs[0].shape) > _HIGHEST_RANK:
            return []
        run = [last]
        while len(run[0].inputs[0].shape) > _HIGHEST_RANK:
            if not (step := self.made_by(run[0].inputs[0], "RESHAPE", "TRANSPOSE")):
                return []
            run.insert(0, step)
        if len(run) == 1:
            return []
        source = run[0].inputs[0]
        indices = np.arange(source.size).reshape(source.shape)
        for step in run:
            is_reshape = step.operator == "RESHAPE"
            indices = (
                indices.reshape(step.outputs[0].shape) if is_reshape else indices.transpose(step.attributes["perms"])
            )
        return [Operation("REARRANGE", (source,), last.outputs, {"indices": indices}, last.location)]


def _requantization(rescale: Operation, sources: Sequence[TosaType], target: TosaType) -> Requantization | None:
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
    return Requantization(scales, int(zero_point[0]), rounds_as_nnapi=bool(as_nnapi and normalized))
