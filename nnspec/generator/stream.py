"""The tests of one operator and type. Each depends on the seed and on those before it, and on nothing else."""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nnspec.generator.choices import Choices, Coverage, Stretch
from nnspec.generator.numbers import filled
from nnspec.generator.sensitivity import is_well_conditioned, spread
from nnspec.generator.sketch import Sketch, TooLargeError, sketched
from nnspec.graph.rewriting import with_tensors
from nnspec.judge.compliance import needed_version
from nnspec.model.dtypes import Array, DType, frozen
from nnspec.model.errors import InvalidError, LimitError, Location, UnsupportedError, require
from nnspec.model.graph import Graph, OperatorSet, Value
from nnspec.model.testcase import NnapiTest, TestCase
from nnspec.operators.nnapi.declaration import Declaration
from nnspec.operators.registry import Trait
from nnspec.runtime.interpreter import execute

_NUMBER_ATTEMPTS = 6
_SHAPE_ATTEMPTS = 400
_REJECTED = 0.3
"""How much an attempt that was not kept counts as coverage, so that options that never go together are given up."""


class _Attempt(NamedTuple):
    spread: float
    test: TestCase
    draw: Choices


def stream(declaration: Declaration, main: DType, seed: int) -> Iterator[TestCase]:
    """Valid tests without end, and as yet without names. Of four, one is small, and three have a long axis."""
    random = np.random.default_rng([seed, zlib.crc32(f"{declaration.name} {main}".encode())])
    coverage = Coverage(first_length=int(main.storage.kind == "i" or main.bits == 16))
    has_table = Trait.ELEMENTWISE in declaration.traits and len(declaration.parameters.forms) == 1 and main.bits == 8
    for number in itertools.count():
        if number % 4:
            stretch = coverage.next_stretch(random)
        else:
            stretch = Stretch("axis -1", 256) if has_table and main.is_integer else None
        with np.errstate(all="ignore"):
            kept = _next(declaration, main, coverage, random, stretch)
        kept.draw.record()
        yield kept.test


def _next(
    declaration: Declaration, main: DType, coverage: Coverage, random: np.random.Generator, stretch: Stretch | None
) -> _Attempt:
    restraint, dull = 0, []
    for attempt in range(_SHAPE_ATTEMPTS):
        draw = Choices(coverage, random, stretch if attempt < _SHAPE_ATTEMPTS // 2 else None, restraint)
        try:
            sketch = sketched(declaration, main, draw)
            best = _best_numbers(sketch, draw) if draw.is_stretched or not draw.stretch else None
        except LimitError:
            raise
        except InvalidError as error:
            best, restraint = None, restraint + isinstance(error, TooLargeError)
        if best and best.spread >= 0.5:
            return best
        dull += [best] if best else []
        if len(dull) == 4:  # some operators give one value, whatever they are given
            return max(dull, key=lambda each: each.spread)
        draw.record(_REJECTED)
    raise UnsupportedError(f"found no valid test of {declaration.name} on {main}")


def _best_numbers(sketch: Sketch, choices: Choices) -> _Attempt | None:
    best, caution = None, 0
    for _ in range(_NUMBER_ATTEMPTS):
        draw = choices.branch()
        try:
            full = filled(sketch, draw, caution)
            test = _as_test(full, draw)
            results = execute(test)
            quirks = full.declaration.quirks_in(full.operation, full.inputs, Value(full.results[0], results[0]))
            require(not quirks, "Android's own executor would fail the test")
        except LimitError:
            raise
        except InvalidError:
            draw.record(_REJECTED / _NUMBER_ATTEMPTS)
            continue
        if not is_well_conditioned(full, test, results, draw.random):
            caution += 1
            continue
        attempt = _Attempt(spread(results), replace(test, expected=tuple(map(_as_written, results))), draw)
        best = max(best or attempt, attempt, key=lambda each: each.spread)
        if best.spread >= 1:
            break
        draw.record(_REJECTED / _NUMBER_ATTEMPTS)
    return best


def _as_test(sketch: Sketch, draw: Choices) -> TestCase:
    """Weights are constants, as in a real model. Other tensors beside the main one are constants in some tests."""
    data = {role: value for role, value in sketch.operands.items() if value.tensor.data is None}
    data = {role: value for role, value in data.items() if not value.tensor.omitted}
    others = [value for role, value in data.items() if role != sketch.main]
    is_constant = others and (sketch.declaration.count_terms or draw.choice("constant operands", (False, True)))
    constants = {each.tensor: replace(each.tensor, data=_as_written(each.data)) for each in others if is_constant}
    operation = with_tensors(sketch.operation, constants)
    inputs = {value.tensor: value.data for value in data.values() if value.tensor not in constants}
    if not inputs:  # a model must have an input, and this one has only settings
        first = sketch.inputs[0]
        inputs = {replace(first.tensor, data=None): first.data}
        operation = with_tensors(operation, {first.tensor: next(iter(inputs))})
    graph = Graph("", OperatorSet.NNAPI, tuple(inputs), operation.outputs, (operation,))
    aims = [f"{draw.stretch.axis} of {draw.stretch.length}"] if draw.stretch else ["its settings together"]
    return TestCase(
        name="",
        graph=graph,
        inputs=tuple(map(_as_written, inputs.values())),
        expected=(None,) * len(graph.outputs),
        location=Location(Path()),
        notes=tuple(f"aims at {aim}" for aim in dict.fromkeys((*aims, *draw.aims))),
        nnapi=NnapiTest(needed_version(graph).version),
    )


def _as_written(values: Array) -> Array:
    """Floats as the shortest decimals that stand for them."""
    return frozen(values.astype(str).astype(np.float64) if values.dtype.kind == "f" else values.copy())
