"""Scales that a spec leaves out, and the notes on scales that hide faults."""

import numpy as np
import pytest

import nnspec
from tests.support import command

DENSE = """
x = Input("x", ("TENSOR_QUANT8_ASYMM", [4, 3], 0.5, 128))
w = Parameter("w", ("TENSOR_QUANT8_ASYMM", [2, 3], 0.25, 100), [0, 255, 130, 200, 10, 90])
b = Parameter("b", ("TENSOR_INT32", [2]{bias}), [40, -800])
logits, y = Internal("logits", ("TENSOR_QUANT8_ASYMM", {logits})), Output("y", ("TENSOR_QUANT8_ASYMM", {y}))
Model().Operation("FULLY_CONNECTED", x, w, b, 0).To(logits).Operation("SOFTMAX", logits, 0.001).To(y)
Example({{x: [0, 255, 7, 90, 128, 200, 255, 3, 77, 140, 120, 9]}})
"""


def test_shapes_and_scales_come_from_a_run_and_keep_the_rules(tmp_path):
    nnspec.convert(nnspec.loads(DENSE.format(bias="", logits="[]", y="[]")), "spec", tmp_path, calibrate=True)
    [test] = nnspec.load(tmp_path)
    tensors = {tensor.name: tensor for tensor in test.graph.tensors}
    assert (tensors["b"].scale, tensors["y"].scale, tensors["y"].shape) == (0.125, 1 / 256, (4, 2))
    x, w = (test.input_arrays[0] - 128.0) * 0.5, (tensors["w"].data.reshape(2, 3) - 100.0) * 0.25
    logits, stored = tensors["logits"], nnspec.trace(test)["logits"].astype(int)
    np.testing.assert_allclose((stored - logits.zero_point) * logits.scale, x @ w.T + [5, -100], atol=logits.scale)
    assert np.ptp(stored) > 240 and nnspec.check(test, exact=True)


@pytest.mark.parametrize(("scale", "is_noted"), [(0.1, True), (40, False)])
def test_values_that_are_mostly_clamped_are_noted(scale, is_noted, tmp_path):
    text = DENSE.format(bias=", 0.125, 0", logits=f"[4, 2], {scale}, 128", y="[4, 2], 0.00390625, 0")
    [outcome] = nnspec.convert(nnspec.loads(text), "vts", tmp_path)
    assert any('"logits" are clamped' in note for note in outcome.notes) is is_noted


def test_values_that_are_all_the_same_are_noted(tmp_path):
    spec = command.relu(tmp_path / "t.mod.py", expected=())
    spec.write_text(spec.read_text().replace("[0, 10, 20]", "[0, 1, 2]"))
    assert "are the same" in nnspec.convert(nnspec.load(spec), "tosa", tmp_path / "out")[0].notes[0]
