"""Choosing float32 scales from which NNAPI derives given multipliers.

A multiplier has 31 bits and a scale 24, so for most output scales no other scale gives it back. But about one in a
hundred works, and where the multipliers came from float32 scales, one works for all channels at once. So search.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from nnspec.kernels.fixed_point import Multiplier
from nnspec.model.dtypes import Array
from nnspec.operators.nnapi.arithmetic import SUM_SHIFT

Span: TypeAlias = tuple[float, float]
ANY_SCALE: Span = (1.0, 2.0)  # other powers of two give the same ratios
_BATCH = 1 << 15


class Scales(NamedTuple):
    inputs: tuple[float, ...]
    output: float
    exact: bool


Solver: TypeAlias = Callable[[Array], tuple[Array, Array]]
"""From candidates for the output's scale, to the input scales that go with each, and whether they are exact."""


def of_product(first: float, targets: Sequence[float], spans: Sequence[Span]) -> Scales:
    """A second scale for each target, so that `first * second / output` is that target."""

    def solver(target: float) -> Solver:
        def solve(outputs: Array) -> tuple[Array, Array]:
            seconds = _float32(_float32(outputs * target) / first)
            return seconds, _gives(_float32(seconds * first) / outputs, target)

        return solve

    return _search([solver(target) for target in targets], spans)


def of_sum(a: float, b: float, target: float, spans: Sequence[Span]) -> Scales:
    """The two scales of an ADD whose inputs are multiplied by `a` and `b`, and whose sum by `target`."""
    greater = max(a, b) * target

    def solver(share: float) -> Solver:
        def solve(outputs: Array) -> tuple[Array, Array]:
            larger = _float32(outputs * greater)
            own = _float32(larger * share)
            return own, _gives(larger / outputs, greater) & _gives(own / larger, share)

        return solve

    found = _search([solver(term / max(a, b)) for term in (a, b)], spans)
    return found._replace(exact=found.exact and max(a, b) == 2 ** (SUM_SHIFT - 1))


def of_prelu(gain: float, target: float, spans: Sequence[Span]) -> Scales:
    """The scales of an input that is multiplied by `gain`, and of an alpha whose products with it are by `target`."""

    def solve_input(outputs: Array) -> tuple[Array, Array]:
        own = _float32(outputs * gain)
        return own, _gives(_float32(own / outputs), gain)

    def solve_alpha(outputs: Array) -> tuple[Array, Array]:
        first = _float32(outputs * gain)
        own = _float32(_float32(outputs * target) / first)
        return own, _gives(_float32(own * first) / outputs, target)

    return _search([solve_input, solve_alpha], spans)


def _search(solvers: Sequence[Solver], spans: Sequence[Span]) -> Scales:
    output, exact = float(np.float32(sum(spans[0]) / 2)), False
    for outputs in _candidates(spans):
        for solve in solvers:
            if not (outputs := outputs[solve(outputs)[1]]).size:
                break
        else:
            output, exact = float(outputs[0]), True
            break
    return Scales(tuple(float(solve(np.array([output]))[0][0]) for solve in solvers), output, exact)


def _candidates(spans: Sequence[Span]) -> Iterator[Array]:
    """Every float32 in the spans, a batch at a time."""
    for span in spans:
        first, last = np.array(span, np.float32).view(np.int32).tolist()
        for start in range(first, last, _BATCH):
            yield np.arange(start, min(start + _BATCH, last), dtype=np.int32).view(np.float32).astype(np.float64)


def _float32(values: Array) -> Array:
    return values.astype(np.float32).astype(np.float64)


def _gives(ratios: Array, target: float) -> Array:
    """Whether the ratios round to the target's multiplier."""
    value, shift = Multiplier.of(target)
    return np.asarray(np.floor(ratios * 2.0 ** int(shift) + 0.5) == value)
