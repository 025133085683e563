"""A translation is run beside its source, and is refused unless the two agree."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from nnspec.model.dtypes import Array
from nnspec.model.errors import InvalidError, LimitError, UnsupportedError
from nnspec.model.testcase import TestCase
from nnspec.operators.nnapi import tolerance


@contextmanager
def refused_as(reason: str) -> Iterator[None]:
    """The source is valid, so a rule that is broken here is one that only the translation meets."""
    try:
        yield
    except LimitError:
        raise
    except InvalidError as error:
        raise UnsupportedError(f"{reason}: {error.message}", error.location) from None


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
