"""LiteRT test folders, and what a delegate reads in a written model."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import nnspec
from nnspec.formats.inputs import supplied
from nnspec.formats.tflite.writer import render
from tests.support import litert
from tests.support.litert import call, schema
from tests.support.litert_cases import built
from tests.support.nnapi import result, tensor

EXAMPLES = Path(__file__).parents[3] / "examples"
BOUND_AXIS = """
x, axis = Input("x", ("TENSOR_FLOAT32", [2, 2])), Input("axis", ("INT32", []))
best, offset = Internal("best", ("TENSOR_INT32", [2])), Input("offset", ("TENSOR_INT32", [2]))
y = Output("y", ("TENSOR_INT32", [2]))
Model().Operation("ARGMAX", x, axis).To(best).Operation("ADD", best, offset, 0).To(y)
Example({x: [1, 2, 4, 3], axis: [1], offset: [0, 0], y: [1, 0]}).DisableLifeTimeVariation()
"""


def test_a_search_finds_the_folders_and_they_check(tmp_path):
    sources = [*nnspec.load(EXAMPLES / "edges.mod.py"), *nnspec.load(EXAMPLES / "strokes.tflite")]
    written = [outcome.name for outcome in nnspec.convert(sources, "tflite", tmp_path)]
    found = nnspec.load(tmp_path)
    assert sorted(test.name for test in found) == sorted(written)
    assert all(nnspec.check(test, exact=True) for test in found)
    np.save(tmp_path / "strokes" / "expected-0.npy", np.load(tmp_path / "strokes" / "expected-0.npy") ^ 16)
    assert not nnspec.check(nnspec.load(tmp_path / "strokes")[0])


def test_files_are_numbered_by_the_source_and_a_setting_is_bound(tmp_path):
    [outcome] = nnspec.convert(nnspec.loads(BOUND_AXIS), "tflite", tmp_path)
    description = json.loads((tmp_path / outcome.name / "desc.json").read_text())
    assert description["ifm_file"] == ["input-0.npy", "input-2.npy"]
    assert any('"axis" is bound' in note for note in outcome.notes)
    assert nnspec.run(nnspec.load(tmp_path)[0])[0].tolist() == [1, 0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"ifm_file": []}, "ifm_file has 0 entries"),
        ({"tflite_file": "../x"}, "leads outside"),
        ({"ofm_fiel": []}, "ofm_file"),
    ],
)
def test_a_bad_description_is_named(change, message, tmp_path):
    nnspec.convert(nnspec.load(EXAMPLES / "strokes.tflite"), "tflite", tmp_path)
    path = tmp_path / "strokes" / "desc.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(nnspec.InvalidError, match=message):
        nnspec.load(path.parent)


def test_the_signature_runs_the_model():
    test = supplied(nnspec.load(EXAMPLES / "strokes.tflite")[0], None, 0)
    runner = litert.interpreter(render(test.graph)).get_signature_runner("serving_default")
    results = runner(**{test.graph.inputs[0].name: test.inputs[0]})
    np.testing.assert_array_equal(results[test.graph.outputs[0].name], nnspec.run(test)[0])


@pytest.mark.parametrize(
    ("operator", "kind", "version"),
    [("ADD", "float32", 1), ("CONV_2D", "int8", 3), ("SOFTMAX", "int16", 3), ("BROADCAST_TO", "float32", 2)],
)
def test_a_type_brings_its_version(operator, kind, version):
    content, inputs, _ = built(operator, kind, 0)
    written = render(supplied(nnspec.loads(content)[0], inputs, 0).graph)
    assert [code.version for code in schema.ModelT.InitFromPackedBuf(written, 0).operatorCodes] == [version]


def test_a_layer_takes_its_float16_weights_along():
    weights, wide, x = tensor([0.1, -3.3], "float16"), result(shape=(2,)), result(shape=(2,))
    content = litert.model([call("DEQUANTIZE", weights, out=wide), call("MUL", x, wide, out=replace(x), options="Mul")])
    [layer] = nnspec.layers(nnspec.loads(content)[0])
    assert [operation.operator for operation in layer.graph.operations] == ["DEQUANTIZE", "MUL"]
    np.testing.assert_array_equal(litert.results(render(layer.graph), layer.inputs)[0], layer.expected[0])


def test_int4_weights_stay_int4():
    def packed(model):
        model.subgraphs[0].tensors[1].type, model.buffers[2].data = schema.TensorType.INT4, [0x7F, 0x08]

    x, weights = result("int8", 0.1, 0, (1, 2)), tensor([[0, 0], [0, 0]], "int8", 0.5)
    content = litert.model(
        [call("FULLY_CONNECTED", x, weights, out=result("int8", 0.1), options="FullyConnected")], changed=packed
    )
    test = supplied(nnspec.loads(content)[0], [[[10, 20]]], 0)
    written = render(test.graph)
    assert schema.TensorType.INT4 in [
        each.type for each in schema.ModelT.InitFromPackedBuf(written, 0).subgraphs[0].tensors
    ]
    assert litert.results(written, test.inputs)[0].tolist() == nnspec.run(test)[0].tolist() == [[65, -40]]
