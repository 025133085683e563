"""Whether a test would show a fault, and whether a sound device is sure to pass it."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from nnspec.generator.sketch import Sketch
from nnspec.judge.agreement import Judge
from nnspec.model.dtypes import Array
from nnspec.model.graph import Value
from nnspec.model.testcase import TestCase
from nnspec.operators.registry import Trait
from nnspec.runtime.interpreter import Interpreter

_PERTURBATIONS = 3
_ENOUGH_DIFFERENT = 24
_GREATEST_SHARE = 0.55
"""Of the results that have one value. A ReLU alone gives half of them one."""


def spread(results: Sequence[Array]) -> float:
    """From 0 for results that are all the same up to 1, which is varied enough."""

    def of(values: Array) -> float:
        counts = np.unique(values, return_counts=True)[1]
        if values.dtype == bool:
            return min(float(counts.min()) * (len(counts) - 1) / max(values.size // 5, 1), 1)
        variety = (len(counts) - 1) / min(math.ceil(values.size / 3), _ENOUGH_DIFFERENT)
        return min(variety, (1 - float(counts.max()) / values.size) / (1 - _GREATEST_SHARE), 1)

    return max((of(values) for values in results if values.size > 1), default=1)


def is_well_conditioned(sketch: Sketch, test: TestCase, results: Sequence[Array], random: np.random.Generator) -> bool:
    """Whether float results stay within NNAPI's tolerance if a device rounds each step to the test's own type.

    The operands are moved by one unit in the last place. A long sum gathers more error than that shows.
    """
    declaration, operation = sketch.declaration, sketch.operation
    floats = [number for number, out in enumerate(sketch.results) if out.dtype.is_float]
    if not all(np.isfinite(results[number]).all() for number in floats):
        return False
    rounds_once = declaration.traits & (Trait.ELEMENTWISE | Trait.MOVES | Trait.RANKS)
    if not floats or (rounds_once and Trait.STEPWISE not in declaration.traits):
        return True

    def moved(value: Value) -> Value:
        toward = random.choice([-np.inf, np.inf], value.shape).astype(value.data.dtype)
        return Value(value.tensor, np.nextafter(value.data, toward))

    def perturbed() -> list[Array]:
        operands = sketch.operands.items()
        inputs = [moved(x) if x.dtype.is_float and not sketch.slots[role].is_setting else x for role, x in operands]
        return declaration.evaluate(operation, inputs, Interpreter())

    trials, judge = [perturbed() for _ in range(_PERTURBATIONS)], Judge(test)
    sums = declaration.terms(operation, sketch.inputs) if Trait.ACCUMULATES in declaration.traits else 1
    for number in floats:
        exact = results[number].astype(np.float64)
        moves = np.max([np.abs(trial[number] - exact) for trial in trials], axis=0)
        errors = np.maximum(moves, np.abs(np.spacing(results[number]))) * max(1.25, math.sqrt(sums) / 3)
        if not (errors <= judge.allowed_error(test.graph.outputs[number], exact)).all():
            return False
    return True
