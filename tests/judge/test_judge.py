from dataclasses import replace

import numpy as np
import pytest

from nnspec.judge.agreement import Judge
from nnspec.model.testcase import NnapiTest
from tests.support.nnapi import case, result, tensor


def acceptable(test, actual, expected):
    return Judge(test).acceptable(test.graph.outputs[0], actual, expected)


@pytest.mark.parametrize(
    ("source", "out", "relaxed", "inside", "outside"),
    [
        ("float32", "float32", False, 100.00006, 100.00008),
        ("float32", "float32", True, 100.49, 100.5),
        ("float16", "float32", False, 100.49, 100.5),
        ("int32", "int32", True, 101, 102),
    ],
)
def test_the_harness_tolerances(source, out, relaxed, inside, outside):
    test = case("CAST", tensor([0], source), out=result(out))
    test = replace(test, graph=replace(test.graph, relaxed=relaxed))
    assert acceptable(test, np.array([inside, outside]), np.array([100, 100])).tolist() == [True, False]


def test_booleans_have_no_tolerance():
    assert not acceptable(case("LOGICAL_NOT", tensor([0], "bool")), np.array([True]), np.array([False]))


def test_samples_are_judged_as_a_distribution():
    test = case("RANDOM_MULTINOMIAL", tensor([np.log([1, 3])]), 4, [1, 2], out=result("int32"))
    test = replace(test, nnapi=NnapiTest(distribution_tolerance=0.1))
    assert Judge(test).distribution_problem(np.array([[1, 0, 1, 1]])) is None
    assert "share of 0.5000" in Judge(test).distribution_problem(np.array([[1, 0, 0, 1]]))
    assert "outside 0 to 1" in Judge(test).distribution_problem(np.array([[1, 0, 1, 2]]))
