"""TOSA tests as NNAPI ones: there and back again, and against Arm's model."""

import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import nnspec
from nnspec.graph.rewriting import graph_of
from nnspec.judge.agreement import Judge
from nnspec.judge.translation import to_nnapi, to_tosa
from nnspec.kernels.fixed_point import Multiplier
from nnspec.model.errors import UnsupportedError
from nnspec.model.graph import Operation, OperatorSet
from nnspec.runtime.seeding import with_seeded_inputs
from nnspec.translate.tosa_to_nnapi import scales
from tests.support import arm
from tests.support.nnapi import case, result, tensor
from tests.support.random_models import EITHER, FLOAT_ONLY, RESCALED, Draw, conv, with_inputs

BLUR = Path(__file__).parents[2] / "examples" / "blur.json5"
FLOATS = ["LOGISTIC", "RELU6", "PRELU", "LESS", "MEAN", "ARGMIN", "softmax", "gather", "select", "DEPTH_TO_SPACE"]
FLOATS += ["RESIZE_NEAREST_NEIGHBOR", "sequence_lstm", "DIV", *RESCALED]
TABLES = ["LOGISTIC", "HARD_SWISH", "MAXIMUM", "LESS", "concatenation", "strided_slice"]


def there_and_back(test):
    return to_nnapi(replace(to_tosa(test, one_profile=False), notes=()))


def blur(tmp_path, *changes):
    text = BLUR.read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    (tmp_path / "graph.json5").write_text(text)
    return with_seeded_inputs(nnspec.load(tmp_path / "graph.json5")[0], seed=1)


@pytest.mark.parametrize("name", [*RESCALED, *TABLES])
def test_a_quantized_operation_comes_back_computing_the_same_bytes_for_other_inputs(name):
    for seed in range(8):
        test = with_inputs(EITHER[name](Draw(seed, ("uint8", "int8")[seed % 2])))
        back = there_and_back(test)
        assert back.notes == ()
        other = np.random.default_rng(seed).integers(0, 256, test.inputs[0].shape, np.uint8)
        [found], [wanted] = (
            nnspec.run(each, [other.view(each.graph.inputs[0].dtype.storage)]) for each in (back, test)
        )
        assert found.tobytes() == wanted.tobytes(), f"seed {seed}"


def test_a_sub_that_negates_before_it_rounds_comes_back():
    a, b = tensor([-51, 3], "int8", 0.5), tensor([-24, 4], "int8", 0.1)
    test = with_inputs(case("SUB", a, b, 0, out=result("int8", 0.2)), every=True)
    back = there_and_back(test)
    assert [each.operator for each in back.graph.operations] == ["SUB"]
    assert nnspec.run(back)[0].tolist() == nnspec.run(test)[0].tolist()


def test_a_convolution_comes_back_as_one_operation_with_its_activation_and_types():
    cases = [with_inputs(conv(Draw(seed, "uint8"))) for seed in range(24)]
    nhwc = [test for test in cases if not test.graph.operations[0].inputs[-3].data[0]]
    assert nhwc
    for test in nhwc:
        back = there_and_back(test).graph
        assert [each.operator for each in back.operations if each.operator not in ("SLICE", "CAST")] == ["CONV_2D"]
        assert back.inputs[0].dtype is back.outputs[0].dtype is test.graph.inputs[0].dtype


@pytest.mark.parametrize("name", FLOATS)
def test_a_float_operation_comes_back_within_tolerance(name):
    for seed in range(4):
        test = with_inputs((EITHER | FLOAT_ONLY)[name](Draw(seed, "float32")))
        for index, (found, wanted) in enumerate(zip(there_and_back(test).expected, nnspec.run(test), strict=True)):
            assert Judge(test).acceptable(test.graph.outputs[index], found, wanted).all(), f"seed {seed}"


def test_scales_give_back_any_31_bit_multiplier():
    random = np.random.default_rng(0)
    for value, shift in zip(random.integers(2**30, 2**31, 50), random.integers(28, 45, 50), strict=True):
        found = scales.of_product(1.0, [value / 2.0**shift], [scales.ANY_SCALE])
        derived = Multiplier.of(np.float64(np.float32(found.inputs[0])) / np.float32(found.output))
        assert (found.exact, *derived) == (True, value, shift)


def test_a_graph_written_for_tosa_gives_arms_results(tmp_path):
    test = blur(tmp_path)
    translated = to_nnapi(test)
    assert [operation.operator for operation in translated.graph.operations] == ["CONV_2D"]
    np.testing.assert_array_equal(translated.expected[0], arm.results(arm.write_folder(test, tmp_path / "arm"))[0])


def test_single_rounding_is_declared_as_possibly_one_off(tmp_path):
    translated = to_nnapi(blur(tmp_path, ("DOUBLE_ROUND", "SINGLE_ROUND")))
    assert any("does not round twice" in note for note in translated.notes)


def test_a_raw_accumulator_is_closed_and_the_output_says_so(tmp_path):
    test = blur(tmp_path, ("outputs: ['blurred'],\n      operators", "outputs: ['sums'],\n      operators"))
    [sums] = arm.results(arm.write_folder(test, tmp_path / "arm"))
    [outcome] = nnspec.convert([test], to="spec", out=tmp_path)
    assert 'raw accumulator "sums"' in outcome.notes[-1]
    assert "# NNAPI cannot return the raw accumulator" in (tmp_path / "graph.mod.py").read_text()
    written = nnspec.load(tmp_path / "graph.mod.py")[0]
    [closed] = nnspec.run(written)
    assert nnspec.check(written, exact=True)
    assert np.ptp(closed.astype(int)) >= 253
    assert np.corrcoef(closed.ravel(), sums.ravel())[0, 1] > 0.9999


def test_what_nnapi_cannot_hold_points_to_gtest(tmp_path):
    wide = (
        ("'blurred', type: 'INT8'", "'blurred', type: 'INT32'"),
        ("'shift', 'zero32', 'zero8'", "'shift', 'zero32', 'zero32'"),
    )
    with pytest.raises(nnspec.UnsupportedError, match=r"graph\.json5:\d+:\d+: .*--to gtest"):
        to_nnapi(blur(tmp_path, *wide))


@pytest.mark.parametrize("kind", ["quant8", "quant8_signed"])
@pytest.mark.parametrize("operator", ["SOFTMAX", "MEAN", "PRELU"])
def test_a_longer_recipe_comes_back_as_its_operation(operator, kind):
    returned = 0
    tests = nnspec.generate(24, op=operator, type=kind)
    # An input that is broadcast to a higher rank makes a recipe of another form, and NNAPI ends at rank 4.
    firsts = [test.graph.operations[0] for test in tests]
    plain = [len(each.outputs[0].shape) <= min(len(each.inputs[0].shape), 4) for each in firsts]
    for test in list(itertools.compress(tests, plain))[:12]:
        back = there_and_back(test)
        returned += operator in [each.operator for each in back.graph.operations]
        assert nnspec.run(back)[0].tobytes() == nnspec.run(test)[0].tobytes()
    assert returned >= 8  # over axes of size 1 there is no recipe


def test_a_model_comes_back_with_its_rescaled_mean():
    test = with_seeded_inputs(nnspec.load(BLUR.with_name("strokes.tflite"))[0], 0)
    assert np.abs(nnspec.run(there_and_back(test))[0].astype(int) - nnspec.run(test)[0]).max() <= 1


def test_a_recipe_with_no_form_is_named_before_any_search_for_scales(monkeypatch):
    layer = nnspec.generate(1, op="CONV_2D", type="quant8_signed")[0].graph.operations[0]
    [sums] = layer.outputs
    last = Operation("L2_NORMALIZATION", (sums,), (result("int8", 1 / 128, 0, sums.shape),))
    graph = graph_of(OperatorSet.NNAPI, [layer, last])
    test = to_tosa(
        with_seeded_inputs(replace(case("RELU", tensor([0])), graph=graph, inputs=(None,) * len(graph.inputs)), 0)
    )
    monkeypatch.setattr(
        scales, "_candidates", lambda spans: () if spans == [(1.0, 1.0)] else pytest.fail("it searched")
    )
    with pytest.raises(UnsupportedError, match=r"one of \d+ integer operations from .* to .result-0."):
        to_nnapi(test)
