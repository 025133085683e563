"""Translations that are proved on the test's own data. One that does not compute what its source does is refused."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from nnspec.analysis.judge import Judge
from nnspec.model.dtypes import Array
from nnspec.model.errors import UnsupportedError
from nnspec.model.testcase import NnapiTest, TestCase


def to_tosa(test: TestCase, double_round: bool = True) -> TestCase:
    from nnspec.translate import nnapi_to_tosa

    judge = Judge(test)
    translated = nnapi_to_tosa.translate(test, partial(_deviations, judge, strict=double_round), double_round)
    return replace(translated, tosa=translated.tosa._replace(tolerance=judge.tolerance))


def to_nnapi(test: TestCase) -> TestCase:
    from nnspec.analysis.compliance import needed_version
    from nnspec.translate import tosa_to_nnapi

    translated = tosa_to_nnapi.translate(test, lambda translated: partial(_deviations, Judge(translated)))
    notes = (*translated.notes, *_fragile_sums(test, translated))
    return replace(translated, notes=notes, nnapi=NnapiTest(needed_version(translated.graph).version))


def _fragile_sums(source: TestCase, translated: TestCase) -> Iterator[str]:
    """A note for each output whose float sums a sound driver may round past NNAPI's tolerance."""
    from nnspec.analysis.allowance import spreads
    from nnspec.operators.tosa.accuracy import plain_sum_bound

    if not any(tensor.dtype.is_float for tensor in source.graph.outputs):
        return
    judge = Judge(translated)
    rows = zip(translated.graph.outputs, translated.expected, spreads(source, plain_sum_bound), strict=True)
    for tensor, values, errors in rows:
        if values is not None and tensor.dtype.is_float:
            allowed = judge.allowed_error(tensor, values.astype(np.float64))
            if count := np.count_nonzero(errors.reshape(values.shape) > allowed):
                yield (
                    f'a correct driver may fail: the float sums behind output "{tensor.name}" cancel, and added up in '
                    f"their own type, {count:,} of {values.size:,} values can miss NNAPI's tolerance"
                )


def _deviations(judge: Judge, number: int, values: Array, source: Array, strict: bool = True) -> list[str]:
    """A note if an output's integers are not the source's to the bit. Past NNAPI's tolerance, `strict` refuses."""
    tensor = judge.test.graph.outputs[number]
    within = judge.acceptable(tensor, values, source).all()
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
