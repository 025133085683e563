import math
from fractions import Fraction

import numpy as np
import pytest

import nnspec
from tests.support import arm

HALF = Fraction(1, 2)
RAMP = range(-128, 128)


def ties_up(x):
    return math.floor(x + HALF)


def ties_away(x):
    return ties_up(x) if x >= 0 else -ties_up(-x)


def dense(spec, input_scale, weight_scale, output_scale, bias=0):
    """Each accumulator is an int8 plus the bias."""
    return spec(
        f"""x, y = Input("x", (Q8, [256, 1], {input_scale}, 0)), Output("y", (Q8, [256, 1], {output_scale}, 0))
w = Parameter("w", (Q8, [1, 1], {weight_scale}, 0), [1])
b = Parameter("b", (I32, [1], {input_scale * weight_scale}, 0), [{bias}])
Model().Operation("FULLY_CONNECTED", x, w, b, 0).To(y)
Example({{x: list(range(-128, 128)), y: [0] * 256}})"""
    )


@pytest.fixture
def device(tmp_path):
    (tmp_path / "device" / "net").mkdir(parents=True)
    return tmp_path / "device" / "net"


@pytest.fixture
def traced(cli, layers, device):
    """The reference's own results and intermediates, for a test to spoil."""
    assert cli("run", layers, "--trace", "-o", device.parent).status == 0
    return device


def spoil(path, index, by):
    values = np.load(path)
    values[index] += by
    np.save(path, values)


@pytest.mark.parametrize(
    ("convention", "rounded"),
    [("single rounding", ties_up), ("ties away from zero", ties_away), ("ties to even", round)],
)
def test_a_planted_rounding_is_named(cli, spec, device, convention, rounded):
    np.save(device / "result-0.npy", np.int8([rounded(Fraction(x, 4)) for x in RAMP]))
    done = cli("compare", dense(spec, 0.5, 0.5, 1.0), device.parent)
    assert (done.status, done.test["status"], done.test["conventions"]) == (1, "mismatch", [convention])
    assert convention in done.output


def test_a_planted_float64_product_is_named(cli, spec, device):
    first, second, out = (float(np.float32(scale)) for scale in (0.0013, 0.00071, 0.9))
    fraction, exponent = math.frexp(first * second / out)
    multiplier, bias = round(fraction * 2**31), round(100.5 * out / first / second)
    high = (ties_up(Fraction((bias + x) * multiplier, 2**31)) for x in RAMP)
    np.save(device / "result-0.npy", np.int8([ties_away(Fraction(value, 2**-exponent)) for value in high]))
    done = cli("compare", dense(spec, first, second, out, bias), device.parent)
    assert done.test["conventions"] == ["float64 scale product"]


def test_double_rounding_is_named_against_a_tosa_graph_that_rounds_once(cli, spec, device, tmp_path):
    source = dense(spec, 0.5, 0.5, 1.0)
    cli("convert", source, "--to", "tosa", "--rounding", "single", "-o", tmp_path / "tosa")
    np.save(device / "result-0.npy", np.int8([ties_away(Fraction(ties_up(Fraction(x, 2)), 2)) for x in RAMP]))
    assert cli("compare", source, device.parent).status == 0
    assert cli("compare", tmp_path / "tosa" / "net", device.parent).test["conventions"] == ["double rounding"]


def test_a_zero_point_taken_out_of_an_average_is_named(cli, spec, device):
    source = spec(
        """x, y = Input("x", (Q8, [1, 1, 4, 1], 1.0, 10)), Output("y", (Q8, [1, 1, 2, 1], 1.0, 10))
Model().Operation("AVERAGE_POOL_2D", x, 2, 2, 1, 2, 1, 0).To(y)
Example({x: [2, 3, 20, 21], y: [3, 21]})"""
    )
    np.save(device / "result-0.npy", np.int8([2, 21]))
    assert cli("compare", source, device.parent).test["conventions"] == ["averaging without the zero point"]


def test_a_convention_is_named_through_several_layers_from_the_output_alone(cli, layers, device, tmp_path):
    cli("convert", layers, "--to", "tosa", "--rounding", "single", "-o", tmp_path / "tosa")
    arm.results(tmp_path / "tosa" / "net")[0].tofile(device / "result-0.bin")
    done = cli("compare", layers, device)
    assert done.test["conventions"] == ["single rounding"]
    assert not done.test["divergences"][0]["certain"]


def test_equal_results_pass(cli, layers, traced):
    done = cli("compare", layers, traced.parent)
    assert (done.status, done.test["outputs"][0]["count"]) == (0, 0)


def test_differences_are_counted_and_the_worst_is_shown(cli, layers, traced):
    spoil(traced / "result-0.npy", (0, [3, 4, 50, 70]), np.int8([1, 1, -9, -2]))
    done = cli("compare", layers, traced.parent)
    [output] = done.test["outputs"]
    assert (output["count"], output["index"]) == (4, [0, 50])
    assert output["histogram"] == {"-4 or less": 1, "-2": 1, "+1": 2}
    assert "4 of 108 values differ" in done.output


def test_a_fault_in_the_middle_is_placed_at_its_operation(cli, layers, traced):
    sums = np.load(traced / "trace" / "a_.._sum.npy").astype(int)
    sums[0, 3, 3, 1] += 20
    windows = sums[:, :-1, :-1] + sums[:, 1:, :-1] + sums[:, :-1, 1:] + sums[:, 1:, 1:]
    pooled = np.vectorize(lambda total: ties_away(Fraction(int(total), 4)))(windows)
    for name, values in {"trace/a_.._sum": sums, "trace/CONV~2": pooled, "result-0": pooled.reshape(1, -1)}.items():
        np.save(traced / f"{name}.npy", values.astype(np.int8))
    done = cli("compare", layers, traced.parent)
    [divergence] = done.test["divergences"]  # the later operations are right, given what they were fed
    assert (divergence["operator"], divergence["index"], divergence["certain"]) == ("ADD", [0, 3, 3, 1], True)
    assert done.test["location"].endswith("net.mod.py:9:1")
    assert (done.test["outputs"][0]["count"], done.test["conventions"]) == (4, [])


def test_a_fault_in_a_tosa_graph_is_placed(cli, layers, device, tmp_path):
    cli("convert", layers, "--to", "tosa", "-o", tmp_path / "tosa")
    cli("run", tmp_path / "tosa", "--trace", "-o", device.parent)
    [test] = nnspec.load(tmp_path / "tosa")
    convolution = next(each for each in test.graph.operations if each.operator == "CONV2D")
    spoil(device / "trace" / f"{convolution.outputs[0].name}.npy", (0, 1, 2, 0), 1)
    assert cli("compare", tmp_path / "tosa", device.parent).test["divergences"][0]["operator"] == "CONV2D"


@pytest.mark.parametrize(
    ("error", "flags", "status"), [(1e-6, [], 0), (1e-6, ["--exact"], 1), (1e-3, [], 1), (np.nan, [], 1)]
)
def test_floats_have_the_tests_tolerance(cli, spec, device, error, flags, status):
    source = spec(
        """x, y = Input("x", ("TENSOR_FLOAT32", [2])), Output("y", ("TENSOR_FLOAT32", [2]))
Model().Operation("NEG", x).To(y)
Example({x: [1, 2], y: [-1, -2]})"""
    )
    np.save(device / "result-0.npy", np.float32([-1, -2 + error]))
    assert cli("compare", source, device.parent, *flags).status == status


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "has no result-0.npy or result-0.bin"),
        ({"result-0.bin": bytes(107)}, "has 107 bytes, expected 108"),
        ({"result-0.bin": bytes(108), "result-0.npy": b""}, "keep one of the two"),
        ({"result-0.bin": bytes(108), "trace/conv.bin": b""}, "has 0 bytes, expected 147"),
    ],
)
def test_unusable_results_are_invalid(cli, layers, device, files, message):
    (device / "trace").mkdir()
    for name, content in files.items():
        (device / name).write_bytes(content)
    done = cli("compare", layers, device.parent)
    assert (done.status, done.test["status"]) == (2, "invalid")
    assert message in done.test["reason"]


def test_a_misnamed_file_is_pointed_out(cli, layers, traced):
    (traced / "trace" / "conv.npy").rename(traced / "trace" / "cnov.npy")
    done = cli("compare", layers, traced.parent)
    assert (done.status, done.output.count("is not compared")) == (0, 1)
    assert "trace/cnov is not compared" in done.output
