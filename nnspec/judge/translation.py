"""Translations that are checked on the test's own data.

A spec's is refused if its results are past NNAPI's tolerance. A model has no tolerance, so it gets a note.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import numpy as np

from nnspec.judge.agreement import Judge
from nnspec.judge.allowance import spreads
from nnspec.model.dtypes import Array
from nnspec.model.errors import UnsupportedError
from nnspec.model.testcase import NnapiTest, TestCase
from nnspec.runtime.interpreter import execute
from nnspec.runtime.plan import Plan
from nnspec.translate.auditing import refused_as

_ROUNDING_OF_A_MODEL = 1e-4


def has_litert_rules(test: TestCase) -> bool:
    return any(operation.litert for operation in test.graph.all_operations())


def to_tosa(test: TestCase, double_round: bool = True, one_profile: bool = True, plan: Plan | None = None) -> TestCase:
    from nnspec.translate import nnapi_to_tosa

    own = None
    if has_litert_rules(test):
        from nnspec.translate.litert_to_nnapi import in_nnapi_forms

        test, own = in_nnapi_forms(test)
    translate = partial(nnapi_to_tosa.translate, test, double_round=double_round, one_profile=one_profile, plan=plan)
    if test.arithmetic.is_litert:  # whose models are too deep for the tolerance of NNAPI's single operations
        judge = Judge(test, exact_integers=True, share_of_largest=_ROUNDING_OF_A_MODEL)
        with refused_as("TOSA cannot hold it") if own else nullcontext():
            return translate(
                lambda at, values, source: _differences(judge, "LiteRT's", at, values, own[at] if own else source)
            )
    judge = Judge(test)
    translated = translate(partial(_audited, judge, strict=double_round))
    return replace(translated, tosa=translated.tosa._replace(tolerance=judge.tolerance))


def to_litert(test: TestCase, is_sent_as_read: bool = False) -> TestCase:
    """A test of NNAPI's operator set as a model, with the results of LiteRT's reference kernels."""
    from nnspec.translate import nnapi_to_litert

    return nnapi_to_litert.translate(test, partial(_audited, Judge(test)), is_sent_as_read)


def to_nnapi(test: TestCase) -> TestCase:
    from nnspec.judge.compliance import needed_version
    from nnspec.translate import tosa_to_nnapi

    translated = tosa_to_nnapi.translate(test, lambda translated: partial(_audited, Judge(translated)))
    notes = (*translated.notes, *_fragile_sums(test, translated))
    return replace(translated, notes=notes, nnapi=NnapiTest(needed_version(translated.graph).version))


def from_litert(test: TestCase) -> TestCase:
    """A test in LiteRT's arithmetic as one that Android runs, with NNAPI's results."""
    from nnspec.judge.compliance import needed_version
    from nnspec.translate import litert_to_nnapi

    formed, own = litert_to_nnapi.in_nnapi_forms(test) if has_litert_rules(test) else (test, execute(test))
    translated = litert_to_nnapi.translate(formed, Judge(formed).acceptable)
    with refused_as("NNAPI does not define the result"):
        results = execute(translated)
    notes, judge = list(translated.notes), Judge(translated, exact_integers=True)
    for number, (tensor, values, source) in enumerate(zip(translated.graph.outputs, results, own, strict=True)):
        past = ", which is past NNAPI's tolerance, so a correct driver may fail" * tensor.dtype.is_float
        notes += [note + past for note in _differences(judge, "LiteRT's", number, values, source)]
    version = NnapiTest(needed_version(translated.graph).version)
    return replace(translated, expected=tuple(results), notes=tuple(notes), nnapi=version)


def _fragile_sums(source: TestCase, translated: TestCase) -> Iterator[str]:
    """A note for each output whose float sums a sound driver may round past NNAPI's tolerance."""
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


def _audited(judge: Judge, number: int, values: Array, source: Array, strict: bool = True) -> list[str]:
    """A note if an output's integers are not the source's to the bit. Past NNAPI's tolerance, `strict` refuses."""
    if np.array_equal(values, source):
        return []
    tensor = judge.test.graph.outputs[number]
    if strict and (wrong := ~judge.acceptable(tensor, values, source)).any():
        off = f'output "{tensor.name}" would be off by {_largest_distance(values[wrong], source[wrong]):.3g}'
        raise UnsupportedError(f"translated, {off}, which is past NNAPI's tolerance", tensor.location)
    if strict and tensor.dtype.is_float:
        return []
    return _differences(replace(judge, exact_integers=True), "the source's", number, values, source)


def _differences(judge: Judge, whose: str, number: int, values: Array, source: Array) -> list[str]:
    """A note if the judge finds values of an output that are not the source's."""
    tensor = judge.test.graph.outputs[number]
    if not (wrong := ~judge.acceptable(tensor, values, source)).any():
        return []
    amount = (
        f"{wrong.sum():,} of {values.size:,} values, by at most {_largest_distance(values[wrong], source[wrong]):.3g}"
    )
    return [f'output "{tensor.name}" differs from {whose} in {amount}']


def _largest_distance(values: Array, source: Array) -> float:
    with np.errstate(invalid="ignore"):
        return float(np.abs(values.astype(np.float64) - source).max())
