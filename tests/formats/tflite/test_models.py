"""Whole models: what converters write, what is refused, and the commands that take one."""

import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import nnspec
from nnspec.judge.translation import from_litert
from nnspec.model.errors import Error, InvalidError, UnsupportedError
from nnspec.runtime.seeding import runnable
from tests.support import litert
from tests.support.litert import call, schema
from tests.support.litert_cases import CASES, built
from tests.support.nnapi import per_channel, result, tensor

EXAMPLE = Path(__file__).parents[3] / "examples" / "strokes.tflite"


def assert_agrees(content, inputs, oracle=None):
    [test] = nnspec.loads(content, "model.tflite")
    for got, wanted in zip(nnspec.run(test, inputs), litert.results(oracle or content, inputs), strict=True):
        np.testing.assert_array_equal(got, wanted)


def test_every_layer_of_the_example_is_litert_s():
    def expose(model):
        model.subgraphs[0].outputs = [operator.outputs[0] for operator in model.subgraphs[0].operators]

    content = litert.rewritten(EXAMPLE.read_bytes(), expose)
    assert_agrees(content, [np.random.default_rng(0).integers(-128, 128, (1, 12, 12, 1), np.int8)])


def test_a_dynamic_batch_takes_the_size_of_its_input():
    assert_agrees(EXAMPLE.read_bytes(), [np.random.default_rng(1).integers(-128, 128, (3, 12, 12, 1), np.int8)])


def test_sizes_that_follow_from_a_shape_are_worked_out_beside_a_dynamic_batch():
    x, out = result(shape=(1, 2, 3, 1)), result(shape=(1, 4, 6, 1))
    shape, sides, doubled = (result("int32", shape=(size,)) for size in (4, 2, 2))
    operations = [
        call("SHAPE", x, out=shape, options="Shape", outType=schema.TensorType.INT32),
        call("STRIDED_SLICE", shape, [1], [3], [1], out=sides, options="StridedSlice"),
        call("MUL", sides, [2, 2], out=doubled, options="Mul"),
        call("RESIZE_NEAREST_NEIGHBOR", x, doubled, out=out, options="ResizeNearestNeighbor"),
    ]
    content = litert.model(
        operations, changed=lambda model: setattr(model.subgraphs[0].tensors[0], "shapeSignature", [-1, 2, 3, 1])
    )
    assert_agrees(content, [np.arange(12, dtype=np.float32).reshape(2, 2, 3, 1)])


def test_float16_weights_are_float32_constants_in_a_translation():
    weights, wide, x = tensor([0.1, -3.3], "float16"), result(shape=(2,)), result(shape=(2,))
    content = litert.model(
        [call("DEQUANTIZE", weights, out=wide), call("MUL", x, wide, out=result(shape=(2,)), options="Mul")]
    )
    assert_agrees(content, [np.array([1.7, 2.9], np.float32)])
    [test] = nnspec.loads(content)
    assert [each.operator for each in test.graph.operations] == ["DEQUANTIZE", "MUL"]
    assert [each.operator for each in from_litert(runnable(test, 0)).graph.operations] == ["MUL"]


def _depthwise(changed=lambda model: None):
    x, out = result("int8", 0.1, 3, (1, 1, 1, 2)), result("int8", 0.2, -1, (1, 1, 1, 2))
    weights = per_channel([[[[5, -7]]]], [0.1, 0.2], 3)
    bias = replace(tensor([10, 20], "int32"), quantization=per_channel([0, 0], [0.01, 0.02], 0).quantization)
    layer = call("DEPTHWISE_CONV_2D", x, weights, bias, out=out, options="DepthwiseConv2D", strideW=1, strideH=1)
    return litert.model([layer], changed=changed)


PIXEL = [np.array([[[[50, -60]]]], np.int8)]


def test_a_bias_may_have_the_channel_axis_of_its_filter():
    old = _depthwise(lambda model: setattr(model.subgraphs[0].tensors[2].quantization, "quantizedDimension", 3))
    assert_agrees(old, PIXEL, oracle=_depthwise())


def test_a_buffer_may_lie_after_the_graph():
    def move(model):
        vars(model.buffers[2]).update(data=None, offset=4096, size=2)

    content = _depthwise(move).ljust(4096, b"\0") + np.array([5, -7], np.int8).tobytes()
    assert_agrees(content, PIXEL, oracle=_depthwise())
    with pytest.raises(InvalidError, match=r"tensors\[1\].*cut short"):
        nnspec.loads(content[:-1])


def test_a_loop_runs_its_subgraphs():
    count, total = result("int32", shape=(1,)), result(shape=(2,))

    def with_subgraphs(model):
        parts = [
            ([call("LESS", count, [4], out=result("bool", shape=(1,)))], None),
            (
                [
                    a := call("ADD", count, [1], out=replace(count), options="Add"),
                    b := call("MUL", total, total, out=replace(total), options="Mul"),
                ],
                a.writes + b.writes,
            ),
        ]
        for operations, outputs in parts:
            part = schema.ModelT.InitFromPackedBuf(litert.model(operations, [count, total], outputs), 0)
            for each in part.subgraphs[0].tensors:
                each.buffer += len(model.buffers)
            for each in part.subgraphs[0].operators:
                each.opcodeIndex += len(model.operatorCodes)
            for name in ("subgraphs", "buffers", "operatorCodes"):
                getattr(model, name).extend(getattr(part, name))

    loop = call(
        "WHILE",
        count,
        total,
        out=[replace(count), replace(total)],
        options="While",
        condSubgraphIndex=1,
        bodySubgraphIndex=2,
    )
    assert_agrees(
        litert.model([loop], changed=with_subgraphs), [np.array([1], np.int32), np.array([1.5, 0.5], np.float32)]
    )


def test_one_message_lists_all_that_a_model_needs():
    x, y, z, w = (result(shape=(2,)) for _ in range(4))
    operations = [
        call("UNIQUE", x, out=y),
        call("Sharpen", y, out=z, custom={"by": 2}),
        call("STABLEHLO_SORT", z, out=w),
    ]
    with pytest.raises(UnsupportedError, match=r"lacks: UNIQUE; the custom operator 'Sharpen'; STABLEHLO_SORT$"):
        nnspec.loads(litert.model(operations))


def test_weights_of_8_bits_are_refused_after_floats_whose_last_bits_are_open():
    x, y = result(shape=(1, 2)), result(shape=(1, 2))
    dense = call(
        "FULLY_CONNECTED", y, tensor([[1, 2]], "int8", 0.5), out=result(shape=(1, 1)), options="FullyConnected"
    )
    with pytest.raises(UnsupportedError, match="floats from TANH"):
        nnspec.loads(litert.model([call("TANH", x, out=y), dense]))


def test_a_spec_cannot_use_what_only_litert_has():
    spec = 'x, y = (k(n, "TENSOR_FLOAT32", "{1}") for k, n in ((Input, "x"), (Output, "y")))\n'
    [test] = nnspec.loads(
        spec + 'Model().Operation("LEAKY_RELU", x, 0.5).To(y)\nExample({x: [1], y: [1]}).DisableLifeTimeVariation()'
    )
    with pytest.raises(UnsupportedError, match="not a standard NNAPI operation"):
        nnspec.run(test)


def test_a_damaged_model_gets_a_placed_error():
    chance = random.Random(0)
    models = [EXAMPLE.read_bytes(), *(built(*case, 0)[0] for case in CASES if case[1] in ("int8", "hybrid"))]
    refused = 0
    for _ in range(2500):
        try:
            nnspec.run(nnspec.loads(litert.damaged(chance.choice(models), chance), "model.tflite")[0])
        except Error as error:
            assert error.location and error.location.path.name == "model.tflite"
            refused += 1
    assert 500 < refused < 2400


def test_a_folder_search_leaves_models_out(tmp_path):
    (tmp_path / "model.tflite").write_bytes(EXAMPLE.read_bytes())
    with pytest.raises(InvalidError, match="in this folder"):
        nnspec.load(tmp_path)


MEAN = """
kind = "TENSOR_QUANT8_ASYMM_SIGNED"
x, y = Input("x", (kind, [5], 1.0, 0)), Output("y", (kind, [1], 1.0, 0))
Model().Operation("MEAN", x, [0], 0).To(y)
Example({x: [2, 0, 0, 0, 0]}).DisableLifeTimeVariation()
"""


def test_a_spec_can_follow_litert():
    [test] = nnspec.loads(MEAN)
    wanted = litert.run("MEAN", tensor([2, 0, 0, 0, 0], "int8", 1), [0], out=result("int8", 1), options="Reducer")
    assert nnspec.run(test.with_arithmetic("litert")) == [wanted] != nnspec.run(test)
