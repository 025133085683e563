from dataclasses import replace

import numpy as np
import pytest

import nnspec
from nnspec.formats import arrays
from nnspec.judge.agreement import Judge
from nnspec.judge.translation import to_nnapi
from nnspec.model.dtypes import TosaType as T
from nnspec.model.testcase import Tolerance, TosaTest
from tests.support import arm
from tests.support import tosa_graphs as g


def acceptable(test, actual, expected):
    return Judge(test).acceptable(test.graph.outputs[0], actual, expected)


def moved(values, ulps):
    return (values.view(f"i{values.itemsize}") + ulps).view(values.dtype)


@pytest.mark.parametrize(("operator", "most"), [("REVERSE", 0), ("ADD", 1), ("RECIPROCAL", 2), ("RSQRT", 4)])
def test_each_side_may_err_by_the_operators_bound(operator, most):
    test = g.answered(g.case(g.examples(operator)[-1]))
    (expected,) = test.expected
    assert acceptable(test, moved(expected, most), expected).all()
    assert not acceptable(test, moved(expected, most + 1), expected).any()


FLOAT_EXAMPLES = {
    f"{name}-{number}-{operation.outputs[0].dtype}": operation
    for name in g.EXAMPLES
    for number, operation in enumerate(g.examples(name))
    if operation.outputs[0].dtype.is_float
}


@pytest.mark.parametrize("name", FLOAT_EXAMPLES)
def test_a_wrong_float_is_refused(name):
    """FP8's smallest error is one step, and BF16 may round by nearly 3% on its way through an operator."""
    test = g.answered(g.case(FLOAT_EXAMPLES[name]))
    dtype, expected = test.graph.outputs[0].dtype, test.expected[0]
    real = expected.astype(np.float64)
    share = {T.FP32: 0.02, T.FP16: 0.02, T.BF16: 0.04}.get(dtype, 0.25)
    for wrong in (real * (1 + share), real * (1 - share), real * 0, -real, real + np.nan, real + np.inf):
        wrong = dtype.narrow(wrong)
        differs = (wrong != expected) & (np.abs(real) >= np.median(np.abs(real)))
        assert np.count_nonzero(acceptable(test, wrong, expected) & differs) <= differs.sum() // 4


def network(dtype, accumulator, layers):
    random, operations = np.random.default_rng(layers), []
    x, zero = g.tensor(dtype, 1, 8, 8, 16), g.const(dtype, [0])
    window = {"pad": (1, 1, 1, 1), "stride": (1, 1), "dilation": (1, 1), "local_bound": False}
    for _ in range(layers):
        weights, bias = (g.const(dtype, random.normal(0, 1 / 9, shape)) for shape in ((16, 3, 3, 16), 16))
        sums, y = g.tensor(dtype, *x.shape), g.tensor(dtype, *x.shape)
        operations.append(g.op("CONV2D", [x, weights, bias, zero, zero], sums, acc_type=accumulator, **window))
        operations.append(g.op("CLAMP", [sums], y, min_val=-0.25, max_val=6, nan_mode="PROPAGATE"))
        x = y
    return g.answered(g.case(*operations[:-1]))


@pytest.mark.parametrize("layers", [1, 3, 6])
@pytest.mark.parametrize("types", [(T.FP32, T.FP32), (T.FP16, T.FP16), (T.FP16, T.FP32), (T.BF16, T.FP32)], ids=str)
def test_a_network_passes_on_arms_model_and_fails_a_few_percent_off(types, layers, tmp_path):
    test = network(*types, layers)
    (tensor,), (expected,) = test.graph.outputs, test.expected
    theirs = arrays.conform(arm.results(arm.write_folder(test, tmp_path))[0], tensor)
    judge, real = Judge(test), expected.astype(np.float64)
    assert (np.abs(theirs.astype(np.float64) - real) <= 0.8 * judge.allowed_error(tensor, real)).all()
    assert not judge.acceptable(tensor, tensor.dtype.narrow(real * 0.97), expected).all()


def test_fp8_may_round_either_way_only_at_a_tie():
    zero = g.const(T.FP8E4M3, [0])
    window = {"kernel": (1, 2), "stride": (1, 2), "pad": (0, 0, 0, 0), "acc_type": T.FP16}
    x, y = g.tensor(T.FP8E4M3, 1, 1, 4, 1), g.tensor(T.FP8E4M3, 1, 1, 2, 1)
    test = g.answered(g.case(g.op("AVG_POOL2D", [x, zero, zero], y, **window), inputs=[[8.0, 9, 8, 8]]))
    assert acceptable(test, y.fit(np.array([9.0, 9])), test.expected[0]).ravel().tolist() == [True, False]


def test_the_edge_of_a_types_range_allows_no_more_than_elsewhere():
    x, y = g.tensor(T.FP16, 2), g.tensor(T.FP16, 2)
    test = g.answered(g.case(g.op("ADD", [x, g.const(T.FP16, [0, 65504])], y), inputs=[[65504.0, 16]]))
    assert test.expected[0].tolist() == [65504, np.inf]
    assert not acceptable(test, np.float16([1, 1]), test.expected[0]).any()


def test_an_inner_tensor_is_judged_as_an_output_is():
    x, inner, y = (g.tensor(T.BF16, 2) for _ in range(3))
    test = g.case(g.op("ADD", [x, x], inner), g.op("ABS", [inner], y), inputs=[[0.5, 50]])
    expected, actual = (inner.fit(np.array(values)) for values in ([1.0, 100], [1.03, 100.5]))
    assert Judge(test).acceptable(inner, actual, expected).tolist() == [False, True]


def test_a_mismatch_gives_the_allowance():
    x, y = g.tensor(T.FP16, 1), g.tensor(T.FP16, 1)
    test = g.case(g.op("ADD", [x, x], y), inputs=[[512.0]])
    outcome = nnspec.check(replace(test, expected=(np.float16([1030]),)))
    assert outcome.reason.endswith("the worst is 1024.0 at [0], expected 1030.0 within 1")


@pytest.mark.parametrize(("last", "noted"), [(-999.5, True), (3, False)])
def test_an_allowance_near_the_values_is_noted(last, noted):
    total = g.op("REDUCE_SUM", [g.tensor(T.FP16, 2)], g.tensor(T.FP16, 1), axis=0)
    test = g.answered(g.case(total, inputs=[[1000, last]]))
    assert ["weak check" in note for note in Judge(test).cautions(test.expected)] == [True] * noted


@pytest.mark.parametrize(("dtype", "size"), [(T.FP16, 1), (T.FP16, 300), (T.FP32, 1), (T.FP32, 1e4)])
def test_sums_that_a_sound_driver_may_miss_are_noted_in_vts(dtype, size, tmp_path):
    values = np.random.default_rng(0).uniform(-size, size, (400, 30 if size > 1 else 2)).astype(dtype.storage)
    test = g.case(
        g.op("REDUCE_SUM", [g.tensor(dtype, *values.shape)], g.tensor(dtype, 400, 1), axis=1), inputs=[values]
    )
    translated = to_nnapi(test)
    in_own_type = values.cumsum(1, dtype.storage)[:, -1:]
    misses = not acceptable(translated, in_own_type, translated.expected[0]).all()
    assert misses == (size > 1)
    nnspec.convert(test, "vts", tmp_path)
    assert ("// a correct driver may fail" in (tmp_path / "test.example.cpp").read_text()) == misses


def test_integers_are_exact():
    test = g.answered(g.case(g.example("CONV2D")))
    assert not acceptable(test, test.expected[0] + 1, test.expected[0]).any()


def test_an_early_error_is_carried_to_the_result():
    x, total, rest = (g.tensor(T.FP32, 1) for _ in range(3))
    large = g.const(T.FP32, [2**20])
    test = g.answered(g.case(g.op("ADD", [x, large], total), g.op("SUB", [total, large], rest), inputs=[[0.3]]))
    (expected,) = test.expected
    assert expected.item() == 0.25
    assert [acceptable(test, np.float32([value]), expected).item() for value in (0.3, 0.4)] == [True, False]


def test_a_translated_test_keeps_its_tolerance():
    test = g.case(g.examples("REVERSE")[-1], tosa=TosaTest(tolerance=Tolerance(0.1, 0.5)))
    expected, actual = np.float32([0, 0, 2, 2, np.inf, np.nan]), np.float32([0.09, 0.11, 3.05, 3.15, 1, np.nan])
    assert acceptable(test, actual, expected).tolist() == [True, False, True, False, False, True]


def test_subnormals_may_be_flushed():
    test = g.case(g.op("ABS", [g.tensor(T.FP16, 2)], g.tensor(T.FP16, 2)))
    assert acceptable(test, np.float16([0, 0]), np.float16([6e-5, 7e-5])).tolist() == [True, False]
