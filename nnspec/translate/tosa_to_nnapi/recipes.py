"""Recognising the longer integer recipes that stand for one NNAPI operation: SOFTMAX, MEAN, PRELU and the like."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from nnspec.graph import flow
from nnspec.graph.rewriting import graph_of
from nnspec.model.dtypes import Array, NnapiType, TosaType, comparable
from nnspec.model.errors import Error, Location
from nnspec.model.graph import Operation, OperatorSet, Quantization, Tensor
from nnspec.model.testcase import TestCase
from nnspec.operators.nnapi.normalization import exponentials
from nnspec.translate import nnapi_to_tosa
from nnspec.translate.tosa_to_nnapi.patterns import Matcher, Term, rescaling, values

_MOST_STEPS = 200
_FINEST_SCALE = 2.0**-25


def recognised(matcher: Matcher, last: Operation) -> Operation | None:
    if not last.outputs or last.outputs[0].dtype is not TosaType.INT8:
        return None
    recipes = {"RESCALE": [_rescaled_sum, _softmax], "CAST": [_mean, _quantize], "SELECT": [_prelu]}.get(
        last.operator, []
    )
    return next(filter(None, (recipe(matcher, last) for recipe in recipes)), None)


def _made_up(name: str, inputs: Sequence[Tensor], last: Operation, **attributes: object) -> Operation:
    return Operation(f"QUANTIZED_{name}", tuple(inputs), last.outputs, attributes, last.location)


def _summed(matcher: Matcher, sums: Tensor) -> tuple[Term, tuple[int, ...]] | None:
    """What a run of REDUCE_SUMs adds up, and along which axes."""
    axes = set()
    while step := matcher.made_by(sums, "REDUCE_SUM"):
        sums = step.inputs[0]
        axes.add(step.attributes["axis"])
    term = matcher.term(sums) if axes else None
    return (term, tuple(sorted(axes))) if term and term.scale == 1 and term.tensor.shape == sums.shape else None


def _rescaled_sum(matcher: Matcher, last: Operation) -> Operation | None:
    finishing, found = rescaling(last, (TosaType.INT32,), TosaType.INT8), _summed(matcher, last.inputs[0])
    if not (finishing and found and finishing.scales.size == 1):
        return None
    term, axes = found
    return _made_up("SUM", [term.tensor], last, zero_point=term.zero_point, axes=axes, requantization=finishing)


def _mean(matcher: Matcher, last: Operation) -> Operation | None:
    """The sum of the stored values, divided by their count. Unsigned ones are raised by 128 for that."""
    lowered = matcher.made_by(last.inputs[0], "SUB")
    quotient = matcher.made_by((lowered or last).inputs[0], "INTDIV")
    if not (quotient and (found := _summed(matcher, quotient.inputs[0]))):
        return None
    (term, axes), offset = found, 128 if lowered else 0
    is_by_count = _is(quotient.inputs[1], term.tensor.size // last.outputs[0].size)
    if is_by_count and term.zero_point == -offset and (not lowered or _is(lowered.inputs[1], offset)):
        return _made_up("MEAN", [term.tensor], last, axes=axes, is_unsigned=bool(lowered))
    return None


def _quantize(matcher: Matcher, last: Operation) -> Operation | None:
    """Arm's converter rounds a float to int32, adds the zero point, and narrows the sum."""
    raised = matcher.made_by(last.inputs[0], "ADD")
    rounded, zero_points = (
        matcher.made_by((raised or last).inputs[0], "CAST"),
        values(raised.inputs[1]) if raised else np.zeros(1),
    )
    if not (rounded and rounded.inputs[0].dtype.is_float and rounded.outputs[0].shape == last.outputs[0].shape):
        return None
    if zero_points is None or zero_points.size > 1 or not -128 <= zero_points.item() <= 127:
        return None
    return _made_up("QUANTIZE", rounded.inputs, last, zero_point=int(zero_points.item()))


def _is(tensor: Tensor, number: int) -> bool:
    return (data := values(tensor)) is not None and bool((comparable(data) == number).all())


def _prelu(matcher: Matcher, last: Operation) -> Operation | None:
    condition, above, below = (
        matcher.made_by(tensor, name)
        for tensor, name in zip(last.inputs, ("GREATER_EQUAL", "RESCALE", "RESCALE"), strict=True)
    )
    negative = below and rescaling(below, (TosaType.INT32,), TosaType.INT8)
    product = below and matcher.made_by(below.inputs[0], "MUL")
    if not (condition and negative and product and _is(condition.inputs[1], 0) and _is(product.inputs[2], 0)):
        return None
    tested, x, alpha = (matcher.term(tensor) for tensor in (condition.inputs[0], *product.inputs[:2]))
    if not (x and alpha and tested == x and x.scale == alpha.scale == 1 == negative.scales.size):
        return None
    if matcher.term(last.inputs[1]) == Term(x.tensor, 0, 1) and x.zero_point == negative.zero_point:
        gain = 1.0
    elif above and above.inputs[0] is x.tensor and _is(above.inputs[3], x.zero_point):
        positive = rescaling(above, (TosaType.INT8,), TosaType.INT8)
        if not positive or positive.scales.size > 1 or positive.zero_point != negative.zero_point:
            return None
        gain = float(positive.scales[0])
    else:
        return None
    return _made_up("PRELU", [x.tensor, alpha.tensor], last, terms=(x, alpha), gain=gain, requantization=negative)


def _softmax(matcher: Matcher, last: Operation) -> Operation | None:
    """Guess the operation from the table and the axis, and see whether nnspec's own lowering of it is this recipe."""
    steps = wide_steps_before(matcher, last)
    lookups, maxima = ([each for each in steps if each.operator == name] for name in ("GATHER", "REDUCE_MAX"))
    sources = flow.free(steps)
    table = values(lookups[0].inputs[0]) if len(lookups) == len(maxima) == len(sources) == 1 else None
    if (
        table is None
        or table.size != 256
        or sources[0].dtype is not TosaType.INT8
        or not (found := _factors(table.ravel()))
    ):
        return None
    (x,), (scale, beta), axis = sources, found, maxima[0].attributes["axis"]
    signed = NnapiType.TENSOR_QUANT8_ASYMM_SIGNED
    source, out = (
        Tensor("x", signed, x.shape, Quantization(scale)),
        Tensor("y", signed, x.shape, Quantization(1 / 256, -128)),
    )
    settings = (
        Tensor("", kind, (), data=np.array(value))
        for kind, value in ((NnapiType.FLOAT32, beta), (NnapiType.INT32, axis))
    )
    graph = graph_of(OperatorSet.NNAPI, [Operation("SOFTMAX", (source, *settings), (out,))])
    try:
        own = nnapi_to_tosa.translate(
            TestCase("", graph, (np.zeros(x.shape),), (None,), Location(Path())), lambda *_: []
        ).graph
    except Error:
        return None
    if _formula(own.operations, own.outputs[0]) != _formula(steps, last.outputs[0]):
        return None
    return _made_up("SOFTMAX", [x], last, scale=scale, beta=beta, axis=axis)


def wide_steps_before(matcher: Matcher, last: Operation) -> list[Operation]:
    """An operation and those that lead to it by way of integers wider than 8 bits, as far as a recipe can reach."""
    steps, pending = dict[Operation, None](), [last]
    while pending and len(steps) < _MOST_STEPS:
        steps[step := pending.pop()] = None
        wide = (matcher.producers.get(tensor) for tensor in step.inputs if is_wide(tensor))
        pending += [each for each in wide if each and each not in steps]
    return list(steps)


def is_wide(tensor: Tensor) -> bool:
    return tensor.dtype.is_integer and tensor.dtype.bits > 8 and tensor.data is None


def _formula(operations: Sequence[Operation], result: Tensor) -> list[object]:
    """All that leads to a result, in an order that does not depend on the graph's, and without names."""
    producers, numbers, entries = flow.producers(operations), dict[Tensor, int](), list[object]()

    def visit(tensor: Tensor) -> object:
        if (data := values(tensor)) is not None:
            return tensor.dtype, tensor.shape, data.tobytes()
        if tensor not in numbers:
            step = producers.get(tensor)
            made = step and (step.operator, dict(step.attributes), list(map(visit, step.inputs)))
            numbers[tensor] = len(entries)
            entries.append((tensor.dtype, tensor.shape, made))
        return numbers[tensor]

    visit(result)
    return entries


def _factors(table: Array) -> tuple[float, float] | None:
    """A float32 scale and beta whose product gives this table of exponentials."""
    wanted = int(table.sum(dtype=np.int64))

    def least_with_total(most: int) -> float:
        low, high = _FINEST_SCALE, 32.0
        for _ in range(45):
            middle = (low * high) ** 0.5
            low, high = (low, middle) if exponentials(middle).sum() <= most else (middle, high)
        return high

    middle = (least_with_total(wanted) + least_with_total(wanted - 1)) / 2
    betas = 1 + np.arange(1 << 14, dtype=np.float32) / (1 << 14)
    scales = (middle / betas).astype(np.float32)
    for at in (0, *np.argsort(np.abs(scales.astype(np.float64) * betas - middle))[:8]):
        if np.array_equal(exponentials(float(scales[at]) * float(betas[at])), table):
            return float(scales[at]), float(betas[at])
    return None
