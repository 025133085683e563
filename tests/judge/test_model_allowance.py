"""A model's floats: correct kernels pass in every command, however long the sums are, and small errors fail."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import nnspec
from tests.support import litert
from tests.support.nnapi import result, tensor


def dense(depth, layers=1):
    """The model's bytes and its test, its input, and its result computed in float64."""
    random, operations = np.random.default_rng(depth), []
    x = result(shape=(2, depth), name="x")
    given = exact = random.normal(size=x.shape).astype(np.float32)
    for layer in range(layers):
        weights = tensor(random.normal(size=(64, x.shape[1])), name=f"w{layer}")
        y = result(shape=(2, 64), name=f"y{layer}")
        bias = tensor(np.zeros(64), name=f"b{layer}")
        operations.append(litert.call("FULLY_CONNECTED", x, weights, bias, out=y, options="FullyConnected"))
        x, exact = y, exact.astype(np.float64) @ weights.data.T
    return litert.model(operations), given, exact.astype(np.float32)


def verdicts(content, given, results):
    """What `compare`, `check` and `test` say, the last of a function and of a device that takes TOSA."""
    [test] = nnspec.loads(content, "model.tflite")
    test = nnspec.TestCase(test.name, test.graph, (given,), (results,), test.location, arithmetic=test.arithmetic)
    on_devices = [nnspec.test(test, lambda _: [results], tosa=tosa)[0] for tosa in (False, True)]
    return {bool(outcome) for outcome in (nnspec.compare(test, [results]), nnspec.check(test), *on_devices)}


@pytest.mark.parametrize(("depth", "layers"), [(16, 1), (20_000, 1), (4000, 3)])
def test_every_command_passes_the_exact_result_and_fails_a_near_one(depth, layers):
    content, given, exact = dense(depth, layers)
    assert verdicts(content, given, exact) == {True}
    assert verdicts(content, given, exact * np.float32(1.003)) == {False}


def test_xnnpack_passes():
    content, given, _ = dense(20_000, 2)
    device = Interpreter(model_content=content)
    device.allocate_tensors()
    device.set_tensor(device.get_input_details()[0]["index"], given)
    device.invoke()
    assert verdicts(content, given, device.get_tensor(device.get_output_details()[0]["index"])) == {True}


@pytest.mark.parametrize(("operator", "exact"), [("SUM", np.sum), ("MEAN", np.mean)])
def test_a_long_reduction_that_cancels(operator, exact):
    given = np.random.default_rng(0).normal(0, 1000, (16, 30_000)).astype(np.float32)
    x, y = result(shape=given.shape, name="x"), result(shape=(16,), name="y")
    content = litert.model([litert.call(operator, x, [1], out=y, options="Reducer")])
    right = exact(given.astype(np.float64), 1).astype(np.float32)
    assert verdicts(content, given, right) == {True}
    assert verdicts(content, given, right * np.float32(1.003)) == {False}
