"""Whether a translation computes what its source does. One that does not is refused."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from nnspec.model.dtypes import Array
from nnspec.model.errors import InvalidError, LimitError, UnsupportedError
from nnspec.model.testcase import TestCase
from nnspec.operators.nnapi import tolerance
from nnspec.operators.nnapi.resize import Sampling


@contextmanager
def refused_as(reason: str) -> Iterator[None]:
    """The source is valid, so a rule that is broken here is one that only the translation meets."""
    try:
        yield
    except LimitError:
        raise
    except InvalidError as error:
        raise UnsupportedError(f"{reason}: {error.message}", error.location) from None


def samples_alike(sampling: Sampling, mode: str, unit: int, step: int, offset: int) -> bool:
    """Whether NNAPI's resize reads an axis where RESIZE does, which is at `(i * step + offset) / unit`."""
    places = np.clip((np.arange(sampling.new_size) * step + offset) / unit, 0, sampling.size - 1)
    if mode == "NEAREST":
        return np.array_equal(np.floor(places + 0.5), sampling.nearest())
    lower, upper, weights = sampling.neighbours()
    return np.allclose(lower + (upper - lower) * weights, places, rtol=0, atol=1e-6)


def differences(nnapi: TestCase, number: int, values: Array, source: Array, strict: bool = True) -> list[str]:
    """A note if an output's integers are not the source's to the bit. Past NNAPI's tolerance, `strict` refuses.

    `nnapi` is whichever of the two tests is NNAPI's, and both arrays have the type of its output `number`.
    """
    tensor = nnapi.graph.outputs[number]
    within = tolerance.acceptable(nnapi, number, values, source).all()
    if within and (tensor.dtype.is_float or np.array_equal(values, source)):
        return []
    with np.errstate(invalid="ignore"):
        distance = np.abs(values.astype(np.float64) - source)
    worst = np.where(values == source, 0, distance).max()
    if strict and not within:
        problem = f'translated, output "{tensor.name}" would be off by {worst:.3g}, which is past NNAPI\'s tolerance'
        raise UnsupportedError(problem, tensor.location)
    count = f"{np.count_nonzero(values != source):,} of {values.size:,} values"
    return [f'output "{tensor.name}" differs from the source\'s in {count}, by at most {worst:g}']
