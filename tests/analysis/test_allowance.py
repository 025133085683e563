import numpy as np
import pytest

from nnspec.analysis.judge import Judge
from nnspec.model.dtypes import TosaType as T
from nnspec.model.testcase import Tolerance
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


@pytest.mark.parametrize("operator", [name for name in g.EXAMPLES if g.examples(name)[-1].outputs[0].dtype is T.FP32])
def test_a_wrong_float_is_refused(operator):
    test = g.answered(g.case(g.examples(operator)[-1]))
    expected = test.expected[0]
    for wrong in (expected * np.float32(1.02) + np.copysign(0.02, expected), expected + np.nan, expected + np.inf):
        assert not acceptable(test, wrong, expected).any()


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
    test = g.case(g.examples("REVERSE")[-1], tolerance=Tolerance(0.1, 0.5))
    expected, actual = np.float32([0, 0, 2, 2, np.inf, np.nan]), np.float32([0.09, 0.11, 3.05, 3.15, 1, np.nan])
    assert acceptable(test, actual, expected).tolist() == [True, False, True, False, False, True]


def test_subnormals_may_be_flushed():
    test = g.case(g.op("ABS", [g.tensor(T.FP16, 2)], g.tensor(T.FP16, 2)))
    assert acceptable(test, np.float16([0, 0]), np.float16([6e-5, 7e-5])).tolist() == [True, False]
