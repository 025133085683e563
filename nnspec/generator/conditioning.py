"""Whether a sound device is sure to pass a test, although it rounds floats in its own way.

Each float tensor that is not exact has a few variants: the values that it would have if every operation before it had
erred upward, downward, or at random, by as much as rounding can make it err.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from nnspec.generator.choices import Chooser
from nnspec.generator.sketch import Sketch
from nnspec.judge.agreement import harness_tolerance
from nnspec.model.dtypes import Array
from nnspec.model.graph import Tensor, Value
from nnspec.operators.registry import Trait

Variants: TypeAlias = Sequence[Array]

_VARIANTS = 3
_APPROXIMATION = 3
"""The units in the last place that a library's float32 function may be off by. Only later operations make it matter."""
_STEPWISE_MARGIN = 1.5
"""A compiler may keep some steps of a float16 sum in float32, which gives other errors of about the same size."""


def rounding_variants(
    sketch: Sketch, results: Sequence[Value], known: Mapping[Tensor, Variants], draw: Chooser
) -> dict[Tensor, Variants] | None:
    """The variants of an operation's results, given those of its operands. None if one is past the tolerance."""
    declaration, operation, random = sketch.declaration, sketch.operation, draw.random
    floats = [value for value in results if value.dtype.is_float]
    is_exact = known.keys().isdisjoint(operation.inputs)
    if any(np.isnan(value.data).any() for value in floats):
        return None
    if any(np.isinf(value.data).any() for value in (*sketch.inputs, *floats) if value.dtype.is_float):
        were_put_in = any(np.isinf(value.data).any() for value in sketch.inputs if value.dtype.is_float)
        return {} if were_put_in else None
    if is_exact and (not floats or Trait.MOVES in declaration.traits):
        return {}

    def run(number: int) -> list[Array]:
        inputs = [Value(x.tensor, known[x.tensor][number]) if x.tensor in known else x for x in sketch.inputs]
        return declaration.evaluate(operation, inputs, sketch.runtime)

    runs = [[value.data for value in results] if is_exact else run(number) for number in range(_VARIANTS)]
    errors = _own_errors(sketch, results, random) if floats else []
    tolerance, variants = harness_tolerance([*operation.inputs, *operation.outputs]), dict[Tensor, Variants]()
    for number, value in enumerate(results):
        found = [each[number] for each in runs]
        if not value.dtype.is_float:  # one step off here could be many steps off after the next operation
            if not all(np.array_equal(each, value.data) for each in found):
                return None
            continue
        if draw.demand.in_network and value.dtype.bits == 32 and errors[number].any():
            floor = np.spacing(np.float32(min(np.abs(value.data).max(), 1)))
            errors[number] = _APPROXIMATION * np.maximum(errors[number], floor)
        exact, signs = value.data.astype(np.float64), (1, -1, random.choice([-1, 1], value.shape))
        moved = [each + sign * errors[number] for each, sign in zip(found, signs, strict=True)]
        if not (np.abs(np.array(moved) - exact) <= tolerance.absolute + tolerance.relative * np.abs(exact)).all():
            return None
        variants[value.tensor] = [each.astype(value.data.dtype) for each in moved]
    return variants


def _own_errors(sketch: Sketch, results: Sequence[Value], random: np.random.Generator) -> list[Array]:
    """How far each result may be off if a device rounds every step of the operation to the test's own type.

    The operands are moved by one unit in the last place. A long sum gathers more error than that shows.
    """
    declaration, operation, traits = sketch.declaration, sketch.operation, sketch.declaration.traits
    exact = [value.data.astype(np.float64) for value in results]
    if traits & (Trait.MOVES | Trait.RANKS):
        return [np.zeros(()) for _ in results]
    errors = [np.abs(np.spacing(value.data), dtype=np.float64) for value in results]
    if Trait.ELEMENTWISE in traits and Trait.STEPWISE not in traits:
        return errors

    def moved(value: Value) -> Value:
        toward = np.where(random.random(value.shape) < 0.5, -np.inf, np.inf).astype(value.data.dtype)
        return Value(value.tensor, np.nextafter(value.data, toward))

    for _ in range(_VARIANTS):
        operands = sketch.operands.items()
        inputs = [moved(x) if x.dtype.is_float and not sketch.slots[role].is_setting else x for role, x in operands]
        trial = declaration.evaluate(operation, inputs, sketch.runtime)
        errors = [np.maximum(far, np.abs(new - old)) for far, new, old in zip(errors, trial, exact, strict=True)]
    terms = declaration.terms(operation, sketch.inputs) if Trait.ACCUMULATES in traits else 1
    errors = [each * max(1.25, math.sqrt(terms) / 3) for each in errors]
    if stepwise := declaration.stepwise_results(operation, sketch.inputs):
        rows = zip(errors, stepwise, exact, strict=True)
        errors = [np.maximum(far, _STEPWISE_MARGIN * np.abs(new - old)) for far, new, old in rows]
    return errors
