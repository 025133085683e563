"""Drawing one operation, again and again until it is valid and would show a fault."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnspec.generator.choices import Chooser, Demand, History
from nnspec.generator.conditioning import Variants, rounding_variants
from nnspec.generator.numbers import filled
from nnspec.generator.platforms import Platform
from nnspec.generator.sensitivity import spread
from nnspec.generator.sketch import Sketch, TooLargeError, sketched
from nnspec.model.dtypes import DType
from nnspec.model.errors import InvalidError, LimitError, UnsupportedError, require
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi.declaration import Declaration
from nnspec.operators.nnapi.types import BOOL, WHOLE
from nnspec.operators.registry import Trait

_OPERAND_COUNTS = (3, 4, 3, 2, 6)
"""For an operator that takes any number of them."""
_REJECTED = 0.3
"""How much an attempt that was not kept counts as coverage, so that options that never go together are given up."""


class Effort(NamedTuple):
    """How many attempts an operation gets."""

    shapes: int
    numbers: int
    """For each attempt at the shapes."""
    enough_spread: float
    """The spread at which no better numbers are looked for."""


class Candidate(NamedTuple):
    """An operation with all its operands and results."""

    sketch: Sketch
    results: list[Value]
    variants: Mapping[Tensor, Variants]
    spread: float
    draw: Chooser


class OperationSource:
    """Draws operations of one operator and type. Each depends on the seed and on the operations before it."""

    def __init__(self, platform: Platform, declaration: Declaration, main: DType, seed: int) -> None:
        self.platform, self.declaration, self.main = platform, declaration, main
        self.random = np.random.default_rng([seed, zlib.crc32(f"{declaration.name} {main}".encode())])
        self.history = History(first_length=int(main.storage.kind == "i" or main.bits == 16))
        self._rules = platform.rules_on_numbers(declaration, main)
        counts = _OPERAND_COUNTS if declaration.parameters.is_variadic else [0]
        self._signatures = {count: platform.signatures(declaration, count) for count in counts}

    def draw(self, demand: Demand, effort: Effort, variants: Mapping[Tensor, Variants]) -> Candidate | None:
        """The first operation whose results are varied, or else the best of a few. `variants` are the network's."""
        fixed = {**demand.fixed, **self._rules}
        if fixed.get("inputs share a scale") and len({x.tensor.quantization for x in demand.operands if x.scale}) > 1:
            return None
        with np.errstate(all="ignore"):
            kept = self._search(replace(demand, fixed=fixed), effort, variants)
        if kept:
            kept.draw.record()
        return kept

    def _search(self, demand: Demand, effort: Effort, variants: Mapping[Tensor, Variants]) -> Candidate | None:
        oversized, dull = 0, []
        counts = [count for count in _OPERAND_COUNTS if count > 2 * bool(demand.operands)]  # a network joins something
        for _ in range(effort.shapes):
            draw, best = Chooser(self.history, self.random, demand, oversized), None
            count = draw.choice("operands", counts) if self.declaration.parameters.is_variadic else 0
            draw.slots = draw.choice("signature", self._signatures[count])
            try:
                sketch = sketched(self.platform, self.declaration, self.main, draw)
                if draw.has_long_axis or not demand.long_axis or demand.in_network:
                    best = _best_numbers(sketch, draw, effort, variants)
            except LimitError:
                raise
            except (InvalidError, UnsupportedError) as error:
                oversized += isinstance(error, TooLargeError)
            if best and best.spread >= 0.5:
                return best
            dull += [best] if best else []
            if len(dull) == 4:  # some operators give one value, whatever they are given
                break
            draw.record(_REJECTED)
        return max(dull, key=lambda each: each.spread, default=None)


def _best_numbers(
    sketch: Sketch, chooser: Chooser, effort: Effort, known: Mapping[Tensor, Variants]
) -> Candidate | None:
    best, ill_conditioned = None, 0
    for _ in range(effort.numbers):
        draw = chooser.branch()
        try:
            full = filled(sketch, draw, ill_conditioned)
            results = _results(full)
            variants = rounding_variants(full, results, known, draw)
        except LimitError:
            raise
        except (InvalidError, UnsupportedError):
            draw.record(_REJECTED / effort.numbers)
            continue
        if variants is None:
            ill_conditioned += 1
            continue
        is_logical = all(value.dtype in BOOL for value in full.inputs)  # its results have two values at most
        varied = spread([value.data != 0 if is_logical else value.data for value in results])
        candidate = Candidate(full, results, variants, varied, draw)
        best = max(best or candidate, candidate, key=lambda each: each.spread)
        if best.spread >= effort.enough_spread:
            break
        draw.record(_REJECTED / effort.numbers)
    return best


def _results(sketch: Sketch) -> list[Value]:
    declaration, operation, inputs = sketch.declaration, sketch.operation, sketch.inputs
    sketch.platform.check(declaration, operation)
    results = list(map(Value, operation.outputs, declaration.evaluate(operation, inputs, sketch.runtime)))
    require(not declaration.quirks_in(operation, inputs, results[0]), "Android's own executor would fail the test")
    ignores_scales = results[0].dtype.is_integer and Trait.UNSCALED in declaration.traits
    if operation.litert and (results[0].dtype in WHOLE or ignores_scales):
        _require_no_overflow(sketch)
    return results


def _require_no_overflow(sketch: Sketch) -> None:
    """LiteRT's plain integers wrap around, which C++ leaves undefined. int64 keeps far from its ends."""
    inputs = [Value(x.tensor, x.data.astype(np.int64)) if x.dtype in WHOLE else x for x in sketch.inputs]
    exact = sketch.declaration.apply(sketch.operation, inputs, sketch.runtime)
    if isinstance(exact, np.ndarray):
        low, high = sketch.results[0].dtype.range
        fits = max(low, -(2**47)) <= float(exact.min()) and float(exact.max()) <= min(high, 2**47)
        require(fits, "an integer overflows")
