"""NNAPI's tests as models, on LiteRT's reference kernels."""

import os
from pathlib import Path

import numpy as np
import pytest

import nnspec
from nnspec.formats.tflite.writer import render
from nnspec.judge.agreement import Judge
from nnspec.judge.translation import to_litert, to_tosa
from nnspec.operators.litert.mapping import BY_OPERATOR
from nnspec.operators.nnapi import STANDARD
from nnspec.runtime.seeding import with_seeded_inputs
from nnspec.translate.nnapi_to_litert import DECOMPOSITIONS, INEXPRESSIBLE
from tests.support import litert

COUNT = 12 * int(os.environ.get("NNSPEC_SEEDS", 1))
GENERATED = sorted(name for name, declaration in STANDARD.items() if declaration.example and name not in INEXPRESSIBLE)
WRITTEN = Path(__file__).with_name("for_litert.mod.py")


def assert_litert_agrees(test):
    """LiteRT gives the written values, in the source's types. The translation has checked those against the source."""
    model = to_litert(test)
    results, judge = litert.results(render(model.graph), model.inputs), Judge(test, exact_integers=True)
    for number, got, expected in zip(model.output_numbers, results, model.expected, strict=True):
        source = test.graph.outputs[number]
        assert (got.dtype, got.shape) == (source.dtype.storage, expected.shape), test.name
        assert judge.acceptable(source, got, expected).all(), test.name
    return model


def test_every_operation_converts_or_has_a_reason():
    assert not STANDARD.keys() - BY_OPERATOR.keys() - DECOMPOSITIONS.keys() - INEXPRESSIBLE.keys()


@pytest.mark.parametrize("name", GENERATED)
def test_generated_tests_run_on_litert(name):
    converted = 0
    for test in nnspec.generate(COUNT, op=name, seed=1):
        try:
            assert_litert_agrees(test)
            converted += 1
        except nnspec.UnsupportedError as error:
            assert "LiteRT" in error.message or "past NNAPI's tolerance" in error.message
    assert converted >= COUNT // 4


def test_the_operations_that_are_not_generated_run_on_litert():
    tests = nnspec.load(WRITTEN)
    for test in tests:
        assert_litert_agrees(with_seeded_inputs(test, 0))
    covered = {operation.operator for test in tests for operation in test.graph.operations}
    assert covered >= STANDARD.keys() - INEXPRESSIBLE.keys() - {*GENERATED}


def test_generated_networks_run_on_litert():
    converted = 0
    for test in nnspec.generate(2 * COUNT, operations=5, type=("quant8", "quant8_signed"), seed=2):
        try:
            converted += bool(assert_litert_agrees(test))
        except nnspec.UnsupportedError:
            continue
    assert converted >= COUNT


def test_a_note_says_where_the_values_are_not_the_source_s():
    [test] = nnspec.loads("""
x, y = (k(n, ("TENSOR_QUANT8_ASYMM", s, 1.0, 0)) for k, n, s in ((Input, "x", [3]), (Output, "y", [1])))
Model().Operation("MEAN", x, [0], 0).To(y)
Example({x: [1, 2, 2], y: [1]}).DisableLifeTimeVariation()""")
    model = assert_litert_agrees(test)
    assert model.expected[0].tolist() == [2]
    assert model.notes == ('output "y" differs from the source\'s in 1 of 1 values, by at most 1',)


def test_a_tosa_test_goes_by_way_of_nnapi(tmp_path):
    [source] = nnspec.generate(1, op="CONV_2D", type="quant8_signed")
    [outcome] = nnspec.convert(to_tosa(source), "tflite", tmp_path)
    [test] = nnspec.load(tmp_path)
    [result] = litert.results((tmp_path / outcome.name / "test.tflite").read_bytes(), test.inputs)
    assert np.abs(result.astype(int) - source.expected_arrays[0]).max() <= 1
