"""Negative tests: a valid test with one rule broken, of those that Android's executor enforces."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from nnspec.graph.rewriting import substituted, with_operations
from nnspec.model.dtypes import Array, NnapiType, Shape
from nnspec.model.errors import InvalidError, LimitError
from nnspec.model.graph import Quantization, Tensor
from nnspec.model.testcase import TestCase
from nnspec.operators.nnapi import OPERATORS
from nnspec.operators.nnapi.declaration import RuleKind
from nnspec.operators.nnapi.operands import MAX_RANK
from nnspec.operators.nnapi.signatures import Operand
from nnspec.operators.nnapi.types import QUANT8, SCALED, TENSORS
from nnspec.runtime.interpreter import execute
from nnspec.runtime.plan import validate

Breakage: TypeAlias = Callable[[Operand], Tensor | None]
"""A tensor to put in an operand's place, or None if this way to break a rule does not apply to it."""


def _other_type(operand: Operand) -> Tensor | None:
    tensor = operand.tensor
    types = (NnapiType.TENSOR_FLOAT32, NnapiType.TENSOR_INT32)
    dtype = next(
        each
        for each in (types if tensor.dtype in TENSORS else (NnapiType.FLOAT32, NnapiType.INT32))
        if each is not tensor.dtype
    )
    return replace(tensor, dtype=dtype, quantization=Quantization())


def _refused_setting(operand: Operand) -> Tensor | None:
    return replace(operand.tensor, data=np.array(operand.slot.refused[0])) if operand.slot.refused else None


def _longer(operand: Operand) -> Tensor | None:
    shape = operand.tensor.shape
    is_plain = shape and operand.tensor.quantization.channel_axis is None and not operand.slot.is_setting
    return replace(operand.tensor, shape=(*shape[:-1], shape[-1] + 1)) if is_plain else None


def _higher_rank(operand: Operand) -> Tensor | None:
    shape, highest = operand.tensor.shape, operand.slot.ranks[-1]
    is_bounded = shape and highest < MAX_RANK and not operand.slot.is_setting
    return replace(operand.tensor, shape=(*shape, *[1] * (highest + 1 - len(shape)))) if is_bounded else None


def _other_scale(operand: Operand) -> Tensor | None:
    """Twice the scale, for an operand whose scale follows from others."""
    quantization, is_bound = operand.tensor.quantization, operand.slot.is_bias or operand.slot.quantization
    if not (is_bound and quantization.scale):
        return None
    return replace(operand.tensor, quantization=replace(quantization, scale=2 * quantization.scale))


def _zero_point_past_its_type(operand: Operand) -> Tensor | None:
    tensor = operand.tensor
    zero_point = tensor.dtype.range[1] + 1 if tensor.dtype in QUANT8 else 0
    return replace(tensor, quantization=replace(tensor.quantization, zero_point=zero_point)) if zero_point else None


def _negative_scale(operand: Operand) -> Tensor | None:
    tensor = operand.tensor
    quantization = replace(tensor.quantization, scale=-tensor.quantization.scale)
    return replace(tensor, quantization=quantization) if tensor.dtype in SCALED else None


_BREAKAGES: dict[Breakage, RuleKind] = {
    _other_type: RuleKind.NONE,
    _longer: RuleKind.SHAPES,
    _refused_setting: RuleKind.RANGES,
    _other_scale: RuleKind.SCALES,
    _higher_rank: RuleKind.SHAPES,
    _zero_point_past_its_type: RuleKind.NONE,
    _negative_scale: RuleKind.NONE,
}
"""Each with the kind of rule that it breaks, if only a run finds that. Validation refuses the others beforehand."""


class _Candidate(NamedTuple):
    kind: tuple[Any, ...]
    test: Callable[[], TestCase]


def broken(tests: Iterator[TestCase], seed: int) -> Iterator[TestCase]:
    """Each test, broken in the way that has been used least so far."""
    uses: dict[tuple[object, ...], int] = {}
    random = np.random.default_rng(seed)
    for test in tests:
        candidates = list(_candidates(test))
        random.shuffle(candidates)  # type: ignore[arg-type]
        for kind, make in sorted(candidates, key=lambda each: (uses.get(each.kind, 0), uses.get(each.kind[:1], 0))):
            if reason := _refusal(negative := make(), runs=bool(_BREAKAGES.get(kind[0]))):
                uses.update((key, uses.get(key, 0) + 1) for key in (kind, kind[:1]))
                yield replace(negative, expect_failure=True, notes=(f"breaks one rule: {reason}",))
                break


def _candidates(test: TestCase) -> Iterator[_Candidate]:
    [operation] = test.graph.operations
    declaration = OPERATORS[operation.operator]
    for operand in declaration.operands(operation) + declaration.results(operation):
        for breakage, check in _BREAKAGES.items():
            if not (operand.tensor.omitted or check & declaration.unchecked) and (new := breakage(operand)):
                yield _Candidate((breakage, operand.role), lambda old=operand.tensor, new=new: _swapped(test, old, new))  # type: ignore[misc]
    last = operation.inputs[-1]
    for inputs in (operation.inputs[:-1], (*operation.inputs, last)):
        if last not in test.graph.inputs or last in inputs:
            graph = with_operations(test.graph, [replace(operation, inputs=inputs)])
            yield _Candidate(("count", len(inputs)), lambda graph=graph: replace(test, graph=graph))  # type: ignore[misc]


def _swapped(test: TestCase, old: Tensor, new: Tensor) -> TestCase:
    """The test with one tensor replaced. Its values are made to fit, so that only the operator can refuse it."""

    def fitting(values: Array | None, shape: Shape) -> Array | None:
        if values is None:
            return None
        resized = np.resize(values, math.prod(shape))
        return (
            resized
            if new.dtype is old.dtype
            else np.clip(resized.astype(np.float64), -1e9, 1e9).astype(new.dtype.storage)
        )

    new = replace(new, data=fitting(new.data, new.shape))
    inputs, expected = (
        tuple(fitting(values, new.shape) if tensor is old else values for tensor, values in zip(*side, strict=True))
        for side in ((test.graph.inputs, test.inputs), (test.graph.outputs, test.expected))
    )
    return replace(test, graph=substituted(test.graph, {old: new}), inputs=inputs, expected=expected)


def _refusal(test: TestCase, runs: bool) -> str | None:
    """Why the test is invalid. Unless it `runs`, only the rules that need no data count."""
    try:
        if runs:
            execute(test)
        else:
            validate(test.graph)
    except LimitError:
        raise
    except InvalidError as error:
        return None if "overflows" in error.message else error.message  # no executor checks for that
    return None
