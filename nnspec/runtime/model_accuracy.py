"""How far one operation of a LiteRT model may be from the reference in its floats.

LiteRT specifies no accuracy. A sum gets the bound that TOSA's sums get, so that a model is judged alike in each format.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nnspec.kernels import error_bounds as bounds
from nnspec.model.dtypes import Array
from nnspec.model.graph import Operation, Value
from nnspec.operators.nnapi import OPERATORS
from nnspec.operators.registry import Trait
from nnspec.runtime.interpreter import Interpreter

_FUNCTION_EPSILONS = 4
"""What a device's approximation of a function may be off by, relative to its value or to a typical one."""


def error_bound(operation: Operation, operands: Sequence[Value], result: Value) -> Array | None:
    """The bound for each element of one result, or None where it must be exact."""
    declaration, dtype = OPERATORS[operation.operator], result.dtype
    is_exact = declaration.traits & (Trait.MOVES | Trait.MEASURES | Trait.RANKS) or operation.subgraphs
    if is_exact or not dtype.is_float or not result.size:
        return None
    values, terms = bounds.finite(result.data.astype(np.float64)), declaration.terms(operation, operands)
    if Trait.ACCUMULATES in declaration.traits and (norms := _term_norms(operation, operands, terms)) is not None:
        return bounds.summed(values, norms, terms, dtype, dtype)
    if Trait.REPEATABLE in declaration.traits and terms == 1:
        return bounds.rounding(values, dtype)
    sizes = np.maximum(np.abs(values), np.abs(values).mean())
    return bounds.accumulation(sizes, terms, dtype) if terms > 1 else bounds.relative(sizes, dtype, _FUNCTION_EPSILONS)


def _term_norms(operation: Operation, operands: Sequence[Value], terms: int) -> Array | None:
    """The root of the sum of the squares of each result's terms, if those are products of floats.

    The operation itself sums the squares. They are scaled to a sum of at most 1, which no fused activation clamps.
    """
    declaration, terms = OPERATORS[operation.operator], max(terms, 1)
    slots = [operand.slot for operand in declaration.operands(operation)]
    factors = [
        at for at, slot in enumerate(slots) if not (slot.is_setting or slot.is_bias or operands[at].tensor.omitted)
    ]
    if not all(operands[at].dtype.is_float for at in factors):
        return None

    def evaluated(given: Sequence[Array]) -> Array:
        data = {at: np.zeros_like(operands[at].data) for at, slot in enumerate(slots) if slot.is_bias}
        data |= {at: values.astype(operands[at].data.dtype) for at, values in zip(factors, given, strict=True)}
        inputs = [replace(value, data=data.get(at, value.data)) for at, value in enumerate(operands)]
        return declaration.evaluate(operation, inputs, Interpreter())[0].astype(np.float64)

    values = [bounds.finite(operands[at].data.astype(np.float64)) for at in factors]
    peaks = [np.abs(each).max(initial=0) or 1.0 for each in values]
    peaks[0] *= math.sqrt(terms)
    squares = evaluated([np.square(each / peak) for each, peak in zip(values, peaks, strict=True)])
    if len(factors) == 1:  # an average divides each term by their number, and a sum does not
        squares *= evaluated([np.full(values[0].shape, 1 / terms)])
    return np.asarray(np.sqrt(squares) * math.prod(peaks))
