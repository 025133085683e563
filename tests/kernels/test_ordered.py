"""Float32 sums in LiteRT's order, against its reference kernels."""

import numpy as np
import pytest

import nnspec
from tests.support import litert
from tests.support.nnapi import result, tensor


def assert_same_as_litert(operation, given):
    content = litert.model([operation])
    [test] = nnspec.loads(content, "m.tflite")
    np.testing.assert_array_equal(nnspec.run(test, [given]), litert.results(content, [given]))


@pytest.mark.parametrize(("rows", "depth"), [(1, 7), (1, 70_000), (3, 5000), (100, 300)])
def test_few_long_sums_and_many_short_ones(rows, depth):
    random = np.random.default_rng(depth)
    x, weights, y = (
        result(shape=(rows, depth), name="x"),
        tensor(random.normal(size=(4, depth))),
        result(shape=(rows, 4)),
    )
    operation = litert.call("FULLY_CONNECTED", x, weights, tensor(np.zeros(4)), out=y, options="FullyConnected")
    assert_same_as_litert(operation, random.normal(size=x.shape).astype(np.float32))


def test_an_infinite_weight_does_not_meet_the_padding():
    values = np.ones((2, 3, 3, 1))
    values[0, 0, 0] = np.inf
    x, y = result(shape=(1, 4, 4, 1), name="x"), result(shape=(1, 4, 4, 2))
    window = {"strideW": 1, "strideH": 1, "padding": litert.PADDING[1]}
    operation = litert.call("CONV_2D", x, tensor(values), tensor([0, 0]), out=y, options="Conv2D", **window)
    assert_same_as_litert(operation, np.ones(x.shape, np.float32))
