"""The built-in devices on a few tests each, and devices that other packages add."""

import json
import os
import subprocess

import numpy as np
import pytest

import nnspec
from nnspec.device import backends
from nnspec.device.backend import Backend
from nnspec.device.backends.litert import _left_to_the_cpu
from nnspec.model.dtypes import NnapiType
from tests.support import command, functions, litert
from tests.support.command import EDGES, STROKES
from tests.support.nnapi import result, tensor


def installed(name):
    """A backend that is missing skips the test, except in CI."""
    backend = backends.find(name)
    if backend.version is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed: {backend.install_command}")
    return name


@pytest.mark.parametrize("name", backends.BUILT_IN)
def test_each_built_in_device_passes_the_layers_of_a_model(name):
    layers = nnspec.layers(nnspec.load(STROKES)[0])[:3]
    assert [each.reason or each.status for each in nnspec.test(layers, installed(name))] == ["ok"] * 3


TIES = """
kind = lambda scale, *shape: ("TENSOR_QUANT8_ASYMM_SIGNED", list(shape), scale, 0)
x, y = Input("x", kind(0.5, 1, 1, 4, 1)), Output("y", kind(1.0, 1, 1, 4, 1))
weight, bias = Parameter("w", kind(1.0, 1, 1, 1, 1), [1]), Parameter("b", ("TENSOR_INT32", [1], 0.5, 0), [0])
Model().Operation("CONV_2D", x, weight, bias, 1, 1, 1, 0).To(y)
Example({x: [1, 3, 5, -1]}).DisableLifeTimeVariation()
"""


def test_a_kept_failure_is_in_the_devices_format_and_names_the_device(on, tmp_path):
    (tmp_path / "ties.mod.py").write_text(TIES)
    [first] = on(installed("xnnpack"), tmp_path / "ties.mod.py", "--tolerance", 0, "-D", "threads=2")[1]
    record = json.loads((tmp_path / "out" / first["name"] / "failure.json").read_text())
    assert record["device_version"].startswith("ai-edge-litert 2") and record["device_options"] == {"threads": "2"}
    assert (tmp_path / "out" / first["name"] / "test.tflite").exists() and "ties to even" in first["conventions"]
    assert subprocess.run(["sh", "-c", first["command"]], capture_output=True).returncode == 1


def test_a_model_reaches_a_command_as_its_own_bytes():
    assert nnspec.test(nnspec.load(STROKES), f"cmp {STROKES} {{graph}}", format="tflite", compile_only=True)[0]


def test_an_operation_that_xnnpack_leaves_to_the_cpu_is_named():
    [test] = nnspec.loads("""
kind = ("TENSOR_FLOAT32", [1, 4])
x, between, y = Input("x", kind), Internal("between", kind), Output("y", kind)
Model().Operation("ADD", x, x, 0).To(between).Operation("LOG_SOFTMAX", between, 1.0, -1).To(y)
""")
    [outcome] = nnspec.test(test, installed("xnnpack"))
    assert outcome and outcome.details.fallback == ["LOG_SOFTMAX"] and "fell back to the CPU" in outcome.notes[-1]


def test_a_node_between_two_delegated_parts_is_left_to_the_cpu():
    links = [("A", [0], [1]), ("B", [1], [2]), ("C", [2, 1], [3]), ("DELEGATE", [0], [1]), ("DELEGATE", [1, 2], [3])]
    nodes = [
        {"index": at, "op_name": name, "inputs": reads, "outputs": writes}
        for at, (name, reads, writes) in enumerate(links)
    ]
    assert _left_to_the_cpu(nodes) == ["B"]


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [
        ("litert", {"delegate": "no_such.so"}, "no_such.so"),
        ("litert", {"thread": "1"}, 'did you mean "threads"'),
        ("vela", {"accelerator": "u1"}, "ethos-u55-128"),
        ("iree", {"flags": "--no-such-flag"}, "no-such-flag"),
    ],
)
def test_a_wrong_option_is_refused_before_any_test(name, options, words):
    with pytest.raises(nnspec.InvalidError, match=words):
        nnspec.test([], installed(name), options=options)


@pytest.fixture
def declared(monkeypatch):
    def declare(**fields):
        monkeypatch.setattr(backends, "find", lambda name: Backend(summary="", formats=("tflite",), **fields))
        return "mine"

    return declare


def test_a_missing_backend_gives_the_install_command(declared):
    with pytest.raises(nnspec.InvalidError, match=r"pip install 'nnspec\[npu\]'"):
        nnspec.test([], declared(packages=("no-such-package",), extra="npu"))


def test_what_a_backend_does_not_claim_is_unsupported(declared):
    def run(request):
        raise ValueError("no kernel" if request.inputs[0].shape[1] == 4 else "out of tiles")

    device = declared(
        start=lambda options: run,
        lacks=lambda test: "it has no softmax" if "SOFTMAX" in functions.operators(test) else None,
        says_unsupported="no kernel",
    )
    outcomes = nnspec.test(nnspec.layers(nnspec.load(EDGES)[0]), device)
    assert [each.status for each in outcomes] == ["crashed", "unsupported", "unsupported"]


AMPLIFIED = """
kind = lambda scale: ("TENSOR_QUANT8_ASYMM_SIGNED", [4], scale, 0)
x, small, y = Input("x", kind(1.0)), Internal("small", kind(1.0)), Output("y", kind(0.125))
Model().Operation("RELU", x).To(small).Operation("ADD", small, small, 0).To(y)
Example({x: [0, 1, 2, 3]}).DisableLifeTimeVariation()
"""


@pytest.mark.parametrize(
    ("error", "only_when_fused", "tolerance", "passes"),
    [(1, False, None, True), (2, False, None, False), (1, True, None, False), (1, False, 1, False)],
)
def test_a_devices_own_tolerance_holds_for_each_layer_of_a_model(error, only_when_fused, tolerance, passes, declared):
    def run(request):
        [test] = nnspec.loads(request.model)
        test = nnspec.TestCase(
            "t", test.graph, tuple(request.inputs), test.expected, test.location, arithmetic=test.arithmetic
        )
        amount = 0 if only_when_fused and test.graph.outputs[1:] else error
        return functions.spoiling(
            test, lambda each: each.operator == "RELU", lambda values: np.add(values, amount, out=values)
        )

    [outcome] = nnspec.test(
        nnspec.loads(AMPLIFIED), declared(start=lambda options: run, tolerance=1), tolerance=tolerance
    )
    assert bool(outcome) is passes and outcome.details.outputs[0].count == 4


def test_another_package_adds_a_device(tmp_path):
    (info := tmp_path / "acme-1.5.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1.5\n")
    (info / "entry_points.txt").write_text("[nnspec.devices]\nacme = acme:DEVICE\nbroken = acme:MISSING\n")
    (tmp_path / "acme.py").write_text(
        "import nnspec\n"
        "run = lambda request: nnspec.run(nnspec.loads(request.model)[0], request.inputs)\n"
        "DEVICE = nnspec.Backend(summary='an NPU', formats=('tosa',), packages=('acme',), start=lambda options: run)\n"
    )
    listed = command.nnspec("devices", cwd=tmp_path)
    assert "acme 1.5" in listed.out and "xnnpack" in listed.out and '"broken" cannot be loaded' in listed.err
    assert command.nnspec("test", EDGES, "--device", "acme", cwd=tmp_path).status == 0


def test_a_hybrid_layer_may_quantize_its_input_in_another_way_but_may_not_lose_a_weight():
    random = np.random.default_rng(0)
    weights = random.integers(-127, 128, (8, 64)).astype(np.int8)
    x, y = (nnspec.Tensor(name, NnapiType.TENSOR_FLOAT32, (4, size)) for name, size in (("x", 64), ("y", 8)))
    w = nnspec.Tensor("w", NnapiType.TENSOR_QUANT8_ASYMM_SIGNED, weights.shape, nnspec.Quantization(0.01), weights)
    [test] = nnspec.loads(litert.model([litert.call("FULLY_CONNECTED", x, w, out=y, options="FullyConnected")]))

    def in_floats(kept):
        return lambda test: [(test.input_arrays[0][:, :kept] @ weights[:, :kept].T * 0.01).astype(np.float32)]

    outcomes = [nnspec.test(test, in_floats(kept), tolerance=steps)[0] for kept, steps in ((64, 1), (64, 0), (63, 1))]
    assert [each.status for each in outcomes] == ["ok", "mismatch", "mismatch"]
    assert nnspec.test(test, installed("xnnpack"))[0]


def test_a_devices_own_tolerance_does_not_excuse_a_wrong_index(declared):
    x, index = result("int8", 0.5, shape=[1, 4], name="x"), result("int32", shape=[1], name="index")
    choosing = litert.call("ARG_MAX", x, tensor([1], "int32"), out=index, options="ArgMax", outputType=2)
    [test] = nnspec.loads(litert.model([choosing]))

    def status(error):
        def run(request):
            return [(request.inputs[0].argmax(1) + error).astype(np.int32)]

        return nnspec.test(test, declared(start=lambda options: run, tolerance=1))[0].status

    assert [status(0), status(1)] == ["ok", "mismatch"]


def test_a_dequantized_value_may_round_in_another_way_but_may_not_be_a_step_off():
    x, y = result("int8", 0.1, 3, shape=[64], name="x"), result(shape=[64], name="y")
    [test] = nnspec.loads(litert.model([litert.call("DEQUANTIZE", x, out=y)]))

    def with_zero_point(zero_point):
        return lambda test: [test.input_arrays[0] * np.float32(0.1) - np.float32(zero_point * 0.1)]

    assert [nnspec.test(test, with_zero_point(each), tolerance=1)[0].status for each in (3, 4)] == ["ok", "mismatch"]
