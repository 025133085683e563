"""Each operator and type of a model against LiteRT's reference kernels, as it runs and as it is translated."""

import re

import numpy as np
import pytest

import nnspec
from nnspec.analysis.translation import from_litert, to_tosa
from nnspec.api.running import supplied
from nnspec.model.errors import UnsupportedError
from nnspec.operators.nnapi import OPERATORS
from nnspec.operators.registry import Trait
from tests.support import arm
from tests.support.litert_cases import CASES, built

SEEDS = range(6)
NOT_IN_TOSA = {"LSH_PROJECTION"}
NOT_IN_NNAPI = {("SVDF", "int8"), ("LSTM", "int8"), ("UNIDIRECTIONAL_SEQUENCE_LSTM", "int8")}
every_case = pytest.mark.parametrize(("operator", "kind"), CASES)


def loaded(operator, kind, seed):
    content, inputs, expected = built(operator, kind, seed)
    [test] = nnspec.loads(content, "model.tflite")
    return supplied(test, inputs, 0), expected


def assert_same(results, expected, exactly):
    for got, wanted in zip(results, expected, strict=True):
        assert got.shape == (wanted.shape or (1,))
        if exactly or wanted.dtype.kind != "f":
            np.testing.assert_array_equal(got.ravel(), wanted.ravel())
        else:
            np.testing.assert_allclose(got.ravel(), wanted.ravel(), rtol=1e-4, atol=1e-4)


@every_case
def test_results_are_those_of_the_reference_kernels(operator, kind):
    for seed in SEEDS:
        test, expected = loaded(operator, kind, seed)
        traits = [OPERATORS[each.operator].traits for each in test.graph.operations]
        is_repeatable = all(each & (Trait.REPEATABLE | Trait.MOVES) for each in traits)
        assert_same(nnspec.run(test), expected, exactly=is_repeatable)


@every_case
def test_arms_model_gives_litert_s_values_or_a_note_names_the_operation(operator, kind, tmp_path):
    test, expected = loaded(operator, kind, 0)
    if kind == "hybrid" or operator in NOT_IN_TOSA:
        with pytest.raises(UnsupportedError):
            to_tosa(test)
        return
    translated = to_tosa(test)
    results = arm.results(arm.write_folder(translated, tmp_path))
    if any(re.match(f'{operator} ".*" is the first to differ', note) for note in translated.notes):
        assert (operator, kind) == ("RESIZE_BILINEAR", "uint8")
        expected = translated.expected
    as_litert = [
        got.view(wanted.dtype) if got.itemsize == wanted.itemsize else got
        for got, wanted in zip(results, expected, strict=True)
    ]
    assert_same(as_litert, expected, exactly=False)


@pytest.mark.parametrize(
    ("operator", "kind"), [each for each in CASES if each[1] not in ("int16", "hybrid") and each not in NOT_IN_NNAPI]
)
def test_the_spec_is_nnapi_s_and_says_where_it_is_not_litert_s(operator, kind, tmp_path):
    for seed in SEEDS:
        test, expected = loaded(operator, kind, seed)
        try:
            spelt = from_litert(test)
        except UnsupportedError:
            continue
        nnspec.convert(test, "spec", tmp_path)
        [spec] = nnspec.load(tmp_path / "model.mod.py")
        assert nnspec.check(spec, exact=True)
        if not any("differs from LiteRT" in note for note in spelt.notes):
            assert_same(nnspec.run(spec), expected, exactly=False)
        return
    pytest.fail("no seed gives a model that NNAPI can hold")
