"""Translations that are proved on the test's own data. One that does not compute what its source does is refused."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from nnspec.judge.agreement import Judge
from nnspec.model.dtypes import Array
from nnspec.model.errors import UnsupportedError
from nnspec.model.testcase import NnapiTest, TestCase
from nnspec.runtime.interpreter import execute
from nnspec.translate.auditing import refused_as

_ROUNDING_OF_A_MODEL = 1e-4


def to_tosa(test: TestCase, double_round: bool = True, one_profile: bool = True) -> TestCase:
    from nnspec.translate import nnapi_to_tosa

    translate = partial(nnapi_to_tosa.translate, test, double_round=double_round, one_profile=one_profile)
    if test.arithmetic.is_litert:  # whose models are too deep for the tolerance of NNAPI's single operations
        return translate(partial(_differences_from_litert, test, _ROUNDING_OF_A_MODEL))
    judge = Judge(test)
    translated = translate(partial(_deviations, judge, strict=double_round))
    return replace(translated, tosa=translated.tosa._replace(tolerance=judge.tolerance))


def to_nnapi(test: TestCase) -> TestCase:
    from nnspec.judge.compliance import needed_version
    from nnspec.translate import tosa_to_nnapi

    translated = tosa_to_nnapi.translate(test, lambda translated: partial(_deviations, Judge(translated)))
    notes = (*translated.notes, *_fragile_sums(test, translated))
    return replace(translated, notes=notes, nnapi=NnapiTest(needed_version(translated.graph).version))


def from_litert(test: TestCase) -> TestCase:
    """A test in LiteRT's arithmetic as one that Android runs, with NNAPI's results."""
    from nnspec.judge.compliance import needed_version
    from nnspec.translate import litert_to_nnapi

    translated, own = litert_to_nnapi.translate(test)
    with refused_as("NNAPI does not define the result"):
        results = execute(translated)
    notes, judge = list(translated.notes), Judge(translated)
    for number, (tensor, values, source) in enumerate(zip(translated.graph.outputs, results, own, strict=True)):
        if not tensor.dtype.is_float:
            notes += _differences_from_litert(test, 0, number, values, source)
        elif not judge.acceptable(tensor, values, source).all():
            [difference] = _differences_from_litert(test, 0, number, values, source)
            notes.append(f"{difference}, which is past NNAPI's tolerance, so a correct driver may fail")
    version = NnapiTest(needed_version(translated.graph).version)
    return replace(translated, expected=tuple(results), notes=tuple(notes), nnapi=version)


def _differences_from_litert(test: TestCase, slack: float, number: int, values: Array, source: Array) -> list[str]:
    """`slack` is the share of their largest value by which floats may differ without a note."""
    tensor = test.graph.outputs[number]
    with np.errstate(invalid="ignore"):
        distances = np.where(
            (values == source) | ((values != values) & (source != source)),
            0,
            np.abs(values.astype(np.float64) - source),
        )
    allowed = slack * np.abs(source[np.isfinite(source)]).max(initial=0) if tensor.dtype.is_float else 0
    if count := np.count_nonzero(~(distances <= allowed)):
        amount = f"{count:,} of {values.size:,} values, by at most {distances.max():.3g}"
        return [f'output "{tensor.name}" differs from LiteRT\'s in {amount}']
    return []


def _fragile_sums(source: TestCase, translated: TestCase) -> Iterator[str]:
    """A note for each output whose float sums a sound driver may round past NNAPI's tolerance."""
    from nnspec.judge.allowance import spreads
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
