"""Results against Arm's reference model."""

from dataclasses import replace

import numpy as np
import pytest

from nnspec.formats import arrays
from nnspec.judge.agreement import Judge
from nnspec.model.dtypes import TosaType as T
from nnspec.operators.tosa import OPERATORS
from nnspec.runtime.interpreter import execute
from tests.support import arm
from tests.support import tosa_graphs as g

NAN, INF = np.nan, np.inf
LOW, HIGH = T.INT32.range


def assert_same_as_arm(test, folder):
    test = g.answered(test)
    theirs = arm.results(arm.write_folder(test, folder))
    for index, (ours, tensor) in enumerate(zip(test.expected, test.graph.outputs, strict=True)):
        assert (ours.dtype, ours.shape) == (tensor.dtype.storage, tensor.shape)
        other = arrays.conform(theirs[index], tensor)
        assert Judge(test).acceptable(tensor, other, ours).all(), (index, tensor.dtype, ours, other)


def test_every_operator_has_an_example():
    without_operation = {"CONST", "CONST_SHAPE", "VARIABLE"}
    released = {name for name, declaration in OPERATORS.items() if declaration.since != "1.1"}
    assert released - set(g.EXAMPLES) == without_operation | {"CUSTOM", "VARIABLE_READ", "VARIABLE_WRITE"}
    assert len(released) == 75


@pytest.mark.parametrize("operator", g.EXAMPLES)
def test_every_type(operator, tmp_path):
    test = g.case(*g.examples(operator))
    assert_same_as_arm(test, tmp_path)
    verdict = arm.validate(tmp_path, test)
    assert verdict.returncode == 0, verdict.stderr


@pytest.mark.parametrize("dtype", [T.INT8, T.INT32, T.FP16, T.BF16, T.FP32])
def test_variables(dtype, tmp_path):
    test = g.case(*g.accumulating(dtype), inputs=[[5, 6]])
    assert [result.tolist() for result in execute(test)] == [[1, 2], [5, 6]]
    assert [result.tolist() for result in execute(test)] == [[1, 2], [5, 6]], "each run starts afresh"
    assert_same_as_arm(test, tmp_path)


@pytest.mark.parametrize("taken", [True, False])
def test_variable_written_in_a_branch(taken, tmp_path):
    state = g.variable(T.FP32, [1, 2])
    x, a, b, copy, result, read, total = (g.tensor(T.FP32, 2) for _ in range(7))
    writes = g.graph([a], [copy], g.op("VARIABLE_WRITE", [a], state), g.op("ABS", [a], copy))
    other = g.tensor(T.FP32, 2)
    leaves = g.graph([b], [other], g.op("ABS", [b], other))
    branch = g.op("COND_IF", [g.const(T.BOOL, taken), x], result, then_graph=writes, else_graph=leaves)
    test = g.case(branch, g.op("VARIABLE_READ", [state], read), g.op("ADD", [result, read], total), inputs=[[-5, 7]])
    assert execute(test)[0].tolist() == ([0, 14] if taken else [6, 9])
    assert_same_as_arm(test, tmp_path)


@pytest.mark.parametrize("nan_mode", ["PROPAGATE", "IGNORE"])
@pytest.mark.parametrize(
    "operator", ["ARGMAX", "CLAMP", "MAXIMUM", "MAX_POOL2D", "MINIMUM", "REDUCE_MAX", "REDUCE_MIN"]
)
def test_nan_modes(operator, nan_mode, tmp_path):
    test = g.case(g.changed(g.examples(operator)[-1], nan_mode=nan_mode))
    random = np.random.default_rng(1)
    inputs = tuple(random.choice([NAN, NAN, NAN, -INF, INF, 0.25, -2], values.shape) for values in test.inputs)
    assert_same_as_arm(replace(test, inputs=inputs), tmp_path)


@pytest.mark.parametrize("seed", range(12))
def test_rescale(seed, tmp_path):
    random = np.random.default_rng(seed)
    source, target = [(T.INT32, T.INT8), (T.INT32, T.INT16), (T.INT8, T.INT16), (T.INT16, T.INT8)][seed % 4]
    unsigned = {} if source is T.INT32 else {["input_unsigned", "output_unsigned"][seed // 4 % 2]: True}
    operation = g.rescale(source, target, rounding_mode=["DOUBLE_ROUND", "SINGLE_ROUND"][seed % 3 == 0], **unsigned)
    shifts = random.integers(32, 40, 3) if source is T.INT32 else random.integers(28, 36, 3)
    multipliers = g.const(T.INT32, [1 << 30, *random.integers(1 << 30, 1 << 31, 2)])
    operands = {0: g.tensor(source, 700, 3), 1: multipliers, 2: g.const(T.INT8, shifts)}
    assert_same_as_arm(g.case(g.changed(operation, operands, {0: g.tensor(target, 700, 3)})), tmp_path)


def _binary(operator, dtype, count, *more, **attributes):
    return g.op(operator, [g.tensor(dtype, count), g.tensor(dtype, count), *more], g.tensor(dtype, count), **attributes)


def _cast(source, target, count):
    return g.op("CAST", [g.tensor(source, count)], g.tensor(target, count))


@pytest.mark.parametrize(
    ("operation", "inputs", "expected"),
    [
        (_binary("INTDIV", T.INT32, 4), [[7, -7, LOW, HIGH], [-2, 2, 2, -1]], [-3, -3, -(1 << 30), -HIGH]),
        (_binary("MUL", T.INT32, 2, g.const(T.INT8, [0])), [[HIGH, 1 << 16], [2, 1 << 16]], [-2, 0]),
        (_binary("MUL", T.INT32, 2, g.const(T.INT8, [62])), [[LOW, LOW], [LOW, HIGH]], [1, -1]),
        (_binary("ARITHMETIC_RIGHT_SHIFT", T.INT8, 3, round=True), [[127, -3, 5], [1, 1, 0]], [64, -1, 5]),
        (_binary("LOGICAL_RIGHT_SHIFT", T.INT8, 2), [[-128, -1], [7, 0]], [1, -1]),
        (_binary("LOGICAL_LEFT_SHIFT", T.INT16, 2), [[3, -1], [15, 4]], [-32768, -16]),
        (g.op("CLZ", [g.tensor(T.INT32, 4)], g.tensor(T.INT32, 4)), [[0, 1, -1, HIGH]], [32, 31, 0, 1]),
        (_cast(T.INT32, T.INT8, 2), [[300, -129]], [44, 127]),
        (_cast(T.FP32, T.INT32, 5), [[0.5, 1.5, -2.5, 3e9, -INF]], [0, 2, -2, HIGH, LOW]),
        (_cast(T.FP32, T.FP8E4M3, 3), [[464, 465, 0.0009]], [448, NAN, 0]),
        (_cast(T.FP32, T.FP8E5M2, 2), [[61439, 61440]], [57344, INF]),
    ],
)
def test_extremes(operation, inputs, expected, tmp_path):
    test = g.case(operation, inputs=inputs)
    np.testing.assert_array_equal(execute(test)[0].astype(np.float64), expected)
    assert_same_as_arm(test, tmp_path)


def test_integers_round_once_to_bf16():
    just_over_a_tie = (1 << 30) + (1 << 22) + 1
    assert execute(g.case(_cast(T.INT32, T.BF16, 1), inputs=[[just_over_a_tie]]))[0].item() == (1 << 30) + (1 << 23)


def test_fourier_transforms_keep_infinities_where_the_definition_does(tmp_path):
    signal = np.ones((2, 4, 8))
    signal[0, 1, 2], signal[1, 3, 1] = NAN, INF
    test = g.case(g.example("RFFT2D"), inputs=[signal])
    real, imaginary = execute(test)
    assert np.isnan(real[0]).all()
    assert (real[1, 0, 0], imaginary[0, 0, 0], imaginary[1, 0, 2]) == (INF, 0, -INF)
    assert np.array_equal(np.isfinite(imaginary), np.isfinite(arm.results(arm.write_folder(test, tmp_path))[1]))


def test_operands_that_are_only_known_when_running(tmp_path):
    zero_point = g.tensor(T.INT8, 1)
    assert_same_as_arm(g.case(g.changed(g.example("CONV2D"), {3: zero_point})), tmp_path)
    assert "tosa-ext-dynamic" in arm.describe(tmp_path)["test_requirements"]["extensions_required"]
