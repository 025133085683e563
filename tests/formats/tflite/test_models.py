"""Whole models: what converters write, what is refused, and the commands that take one."""

import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import nnspec
from nnspec.formats.inputs import supplied
from nnspec.formats.tflite.writer import render
from nnspec.judge.translation import from_litert, to_litert, to_tosa
from nnspec.model.errors import Error, InvalidError, UnsupportedError
from nnspec.runtime.seeding import runnable
from tests.support import litert
from tests.support.litert import call, schema
from tests.support.litert_cases import CASES, built
from tests.support.nnapi import per_channel, result, tensor

EXAMPLE = Path(__file__).parents[3] / "examples" / "strokes.tflite"


def assert_agrees(content, inputs, oracle=None):
    """The model gives LiteRT's results, and so does the file that it is written to."""
    [test] = nnspec.loads(content, "model.tflite")
    written = render(to_litert(supplied(test, inputs, 0)).graph)
    expected = litert.results(oracle or content, inputs)
    for results in (nnspec.run(test, inputs), litert.results(written, inputs)):
        for got, wanted in zip(results, expected, strict=True):
            np.testing.assert_array_equal(got, wanted, strict=True)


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


def _signed(signature):
    return lambda model: setattr(model.subgraphs[0].tensors[0], "shapeSignature", signature)


@pytest.mark.parametrize("length", [3, 9])
def test_a_size_that_is_equal_for_some_inputs_is_not_taken_for_a_constant(length):
    x, size, least = result(shape=(1,)), result("int32", shape=(1,)), result("int32", shape=(1,))
    operations = [
        call("SHAPE", x, out=size, options="Shape", outType=2),
        call("MAXIMUM", size, [5], out=least),
        call("TILE", x, least, out=result()),
    ]
    assert_agrees(litert.model(operations, changed=_signed([-1])), [np.arange(length, dtype=np.float32)])


@pytest.mark.parametrize("count", [0, 1, 3])
def test_a_shape_may_depend_on_the_data(count):
    x, k, best = result(shape=(4,)), result("int32", shape=()), result(shape=(1,))
    operations = [
        call("TOPK_V2", x, k, out=[best, result("int32")]),
        call("SUM", best, [0], out=result(), options="Reducer"),
    ]
    assert_agrees(litert.model(operations), [np.array([1, 4, 2, 8], np.float32), np.array(count, np.int32)])


def test_batch_and_time_may_both_be_dynamic():
    weights = tensor([[1, 2], [3, 4], [5, 6]])
    dense = call(
        "FULLY_CONNECTED", result(shape=(1, 1, 2)), weights, out=result(), options="FullyConnected", keepNumDims=True
    )
    assert_agrees(
        litert.model([dense], changed=_signed([-1, -1, 2])), [np.arange(12, dtype=np.float32).reshape(2, 3, 2)]
    )


def test_an_input_without_a_rank_takes_any_and_is_otherwise_a_scalar():
    relu = call("RELU", result(shape=()), out=result(shape=()))
    content = litert.model([relu], changed=lambda model: setattr(model.subgraphs[0].tensors[0], "hasRank", False))
    assert_agrees(content, [np.array([[1, -2, 3]], np.float32)])
    assert nnspec.run(nnspec.loads(content)[0])[0].shape == ()


@pytest.mark.parametrize("taken", [False, True])
def test_the_branches_of_an_if_may_give_different_shapes(taken):
    x = result(shape=(2,))
    branches = (litert.model([call("TILE", x, [times], out=result())]) for times in (2, 3))
    choice = call(
        "IF", result("bool", shape=()), x, out=result(), options="If", thenSubgraphIndex=1, elseSubgraphIndex=2
    )
    assert_agrees(
        litert.model([choice], changed=litert.with_subgraphs(*branches)),
        [np.array(taken), np.array([1, 2], np.float32)],
    )


def test_a_composite_is_its_decomposition_and_keeps_its_name():
    x = result(shape=(3,))
    composite = call("STABLEHLO_COMPOSITE", x, out=result(shape=(3,)))
    composite.builtinOptions2 = schema.StableHLOCompositeOptionsT()
    composite.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
    vars(composite.builtinOptions2).update(
        name="my.square", decompositionSubgraphIndex=1, compositeAttributes=[0, 0, 1, 0, 36, 1], version=2
    )
    content = litert.model(
        [composite], changed=litert.with_subgraphs(litert.model([call("SQUARE", x, out=result(shape=(3,)))]))
    )
    assert_agrees(content, [np.array([1, 2, 3], np.float32)])
    test = supplied(nnspec.loads(content)[0], [[1, 2, 3]], 0)
    assert to_tosa(test).expected[0].tolist() == [1, 4, 9]
    kept = schema.ModelT.InitFromPackedBuf(render(test.graph), 0).subgraphs[0].operators[0].builtinOptions2
    assert (kept.name, list(kept.compositeAttributes), kept.version) == (b"my.square", [0, 0, 1, 0, 36, 1], 2)


def test_each_signature_is_a_test_even_if_another_is_unsupported():
    x = result(shape=(1,))

    def with_signatures(model):
        litert.with_subgraphs(*(litert.model([call(name, x, out=replace(x))]) for name in ("UNIQUE", "NEG")))(model)
        model.signatureDefs = [schema.SignatureDefT() for _ in range(3)]
        for index, key in enumerate(("size", "distinct", "negated")):
            vars(model.signatureDefs[index]).update(signatureKey=key, subgraphIndex=index)

    first, lacking, last = nnspec.loads(
        litert.model([call("ABS", x, out=replace(x))], changed=with_signatures), "m.tflite"
    )
    assert [(test.name, nnspec.run(test, [[3]])[0].item()) for test in (first, last)] == [
        ("m_size", 3),
        ("m_negated", -3),
    ]
    with pytest.raises(UnsupportedError, match="lacks: UNIQUE"):
        nnspec.run(lacking)


def test_a_sparse_constant_in_blocks_is_made_dense():
    def sparse(model):
        levels = [schema.DimensionMetadataT() for _ in range(3)]
        levels[0].denseSize, levels[2].denseSize = 3, 2
        segments, indices = schema.Uint8VectorT(), schema.Int32VectorT()
        segments.values, indices.values = [0, 1, 1, 3], [1, 0, 1]
        vars(levels[1]).update(
            format=1, arraySegmentsType=3, arraySegments=segments, arrayIndicesType=1, arrayIndices=indices
        )
        stored = model.subgraphs[0].tensors[0]
        stored.shape, stored.sparsity = [3, 4], schema.SparsityParametersT()
        vars(stored.sparsity).update(traversalOrder=[0, 1, 2], blockMap=[1], dimMetadata=levels)

    assert_agrees(
        litert.model([call("DENSIFY", tensor([1, 2, 3, 4, 5, 6]), out=result(shape=(3, 4)))], changed=sparse), []
    )


ODD = np.array([[np.nan, 1, np.inf], [2, np.nan, -np.inf]], np.float32)


@pytest.mark.parametrize(
    ("operator", "values", "operands", "kind", "options"),
    [
        ("ADD", ODD, [tensor([1.0])], "float32", {"options": "Add"}),
        ("DIV", ODD, [tensor([0.0])], "float32", {"options": "Div"}),
        ("MAXIMUM", ODD, [tensor([0.0])], "float32", {}),
        ("REDUCE_MAX", ODD, [[1]], "float32", {"options": "Reducer"}),
        ("CAST", ODD, [], "int32", {}),
        *(("ARG_MAX", ODD, [[axis]], "int32", {"options": "ArgMax", "outputType": 2}) for axis in (0, 1)),
        ("ADD", np.array([30000, -30000], np.int16), [tensor([30000, -30000], "int16")], "int16", {"options": "Add"}),
        (
            "STRIDED_SLICE",
            np.arange(9, dtype=np.int32),
            [[-4], [2], [1]],
            "int32",
            {"options": "StridedSlice", "offset": True},
        ),
    ],
)
def test_extreme_values_give_litert_s_results(operator, values, operands, kind, options):
    x = result(values.dtype.name, shape=values.shape)
    assert_agrees(litert.model([call(operator, x, *operands, out=result(kind), **options)]), [values])


def test_a_dense_layer_with_int16_weights_rounds_in_64_bits():
    random = np.random.default_rng(0)
    weights = tensor(random.integers(-30000, 30000, (40, 8)), "int16", 3e-5)
    dense = call(
        "FULLY_CONNECTED",
        result("int16", 1e-3, 0, (4, 8)),
        weights,
        out=result("int16", 5e-3),
        options="FullyConnected",
    )
    assert_agrees(litert.model([dense]), [random.integers(-30000, 30000, (4, 8), np.int16)])


def test_a_defect_that_nnspec_follows_gets_a_note():
    x, weights = result("int8", 0.1, 3, (1, 1, 1, 2)), tensor([[[[5, -7]]]], "int8", 0.1, 20)
    layer = call(
        "DEPTHWISE_CONV_2D", x, weights, out=result("int8", 0.2), options="DepthwiseConv2D", strideW=1, strideH=1
    )
    assert_agrees(content := litert.model([layer]), PIXEL)
    assert "LiteRT's reference kernel ignores the zero point" in nnspec.loads(content)[0].notes[0]


def test_where_litert_is_plainly_wrong_the_result_is_right_and_is_not_written():
    x, values = result("int8", 32, 0, (2,)), np.array([0, 1], np.int8)
    [test] = nnspec.loads(litert.model([call("GREATER", x, tensor([0, 0], "int8", 32), out=result("bool"))]))
    assert nnspec.run(test, [values])[0].tolist() == [False, True] and "LiteRT" in test.notes[0]
    with pytest.raises(UnsupportedError, match="compares wrongly"):
        to_litert(supplied(test, [values], 0))
    outcome = nnspec.test(replace(test, inputs=(values,)), "litert")  # but the file itself can show the fault
    assert [each.status for each in outcome] == [nnspec.Status.MISMATCH]


def test_seeded_inputs_keep_clear_of_values_at_which_litert_stops():
    content = litert.model([call("RSQRT", result("int8", 0.1, 5, (64,)), out=result("int8", 0.02, -128))])
    [test] = nnspec.loads(content)
    [values] = runnable(test, 0).inputs
    assert len(set(values.tolist())) > 20
    assert_agrees(content, [values])
    with pytest.raises(InvalidError, match="negative value, at which LiteRT stops"):
        nnspec.run(test, [np.zeros(64, np.int8)])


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

    step = call("ADD", count, [1], out=replace(count), options="Add")
    square = call("MUL", total, total, out=replace(total), options="Mul")
    with_subgraphs = litert.with_subgraphs(
        litert.model([call("LESS", count, [4], out=result("bool", shape=()))], [count, total]),
        litert.model([step, square], [count, total], step.writes + square.writes),
    )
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
