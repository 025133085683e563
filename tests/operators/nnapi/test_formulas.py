"""What LiteRT has no equal for, against values derived from the formula."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nnspec.operators.nnapi import STANDARD
from nnspec.runtime.interpreter import execute
from tests.support.nnapi import case, omitted, per_channel, random_tensor, result, run, tensor

RAMP = tensor(np.arange(16).reshape(1, 4, 4, 1))
INDICES = "int32"


def test_every_operation_of_android_13_is_declared():
    assert len(STANDARD) == 106


@pytest.mark.parametrize(
    ("operator", "inputs", "out", "expected"),
    [
        ("DIV", [[5, -5, 5, 7], [2, 2, -2, 0], 0], None, [2, -3, -3, 0]),
        ("CAST", [tensor([-3.5, 2.9, 300])], result("uint8", 1), [0, 2, 255]),
        ("CAST", [tensor([-3.5, 2.9])], result("int32"), [-3, 2]),
        ("MEAN", [tensor([[4, 0, 0, 0, 0], [-4, 0, 0, 0, 0]], "int8", 1), [1], 0], None, [0, 0]),
        ("REDUCE_PROD", [tensor([np.inf, 0]), [0], False], None, [0]),
        ("ARGMAX", [tensor([1, 3, 3]), 0], result(INDICES), [1]),
        ("ARGMIN", [tensor([[1, 0], [1, 2]]), -1], result(INDICES), [1, 0]),
        ("CHANNEL_SHUFFLE", [tensor(range(6)), 2, 0], None, [0, 3, 1, 4, 2, 5]),
        ("FILL", [[2, 1], 7], result("int32"), [[7], [7]]),
        ("TRANSPOSE", [tensor([[1, 2], [3, 4]]), omitted("int32")], None, [[1, 3], [2, 4]]),
        ("STRIDED_SLICE", [tensor([[1, 2], [3, 4]]), [1, 0], [2, 2], [1, 1], 0, 0, 1], None, [3, 4]),
        ("PAD", [tensor([9], "uint8", 1, 5), [[1, 0]]], None, [5, 9]),
        ("MAXIMUM", [tensor([3, 9], "uint8", 0.5), tensor([1], "uint8", 2)], result("uint8", 1, 10), [12, 15]),
        ("LESS", [tensor([3, 9], "uint8", 0.5), tensor([3], "uint8", 2, 2)], result("bool"), [True, False]),
        ("RSQRT", [tensor([16, 1, 0], "uint8", 0.25)], result("uint8", 0.01, 3), [53, 203, 255]),
        ("RELU6", [tensor([0, 20, 255], "uint8", 0.5, 10)], None, [10, 20, 22]),
        ("DEQUANTIZE", [per_channel([[1, 2], [3, 4]], [0.5, 2], 0)], result(), [[0.5, 1], [6, 8]]),
        ("SOFTMAX", [tensor(np.zeros(600), "uint8", 1), 1.0], result("uint8", 1 / 256), np.zeros(600)),
        (
            "RESIZE_BILINEAR",
            [tensor([[[[0], [8]]]], "int8", 1), 4, 1, False, False, True],
            None,
            [[[[0], [2], [6], [8]]]],
        ),
        (
            "LOCAL_RESPONSE_NORMALIZATION",
            [tensor([1, 1, 2]), 1, 2.0, 1.0, 1.0],
            None,
            np.float32([1 / 4, 1 / 8, 2 / 7]),
        ),
        ("INSTANCE_NORMALIZATION", [tensor([[[[1, 5]]]]), 3.0, 1.0, 0.0, True], None, [[[[-2, 4]]]]),
        # One sample in the middle of each bin: at 1 and 3 for the whole map, where 3 is its last cell.
        (
            "ROI_ALIGN",
            [RAMP, tensor([[0, 0, 8, 8]]), [0], 2, 2, 2.0, 2.0, 1, 1, False],
            None,
            [[[[5], [7]], [[13], [15]]]],
        ),
        ("ROI_ALIGN", [RAMP, tensor([[1, 0, 3, 1]]), [0], 1, 1, 1.0, 1.0, 0, 0, False], None, [[[[4]]]]),
        ("ROI_POOLING", [RAMP, tensor([[0, 0, 3, 1]]), [0], 1, 2, 1.0, 1.0, False], None, [[[[5], [7]]]]),
        ("ROI_POOLING", [RAMP, tensor([[3, 0, 4, 0]]), [0], 1, 2, 1.0, 1.0, False], None, [[[[3], [0]]]]),
        (
            "AXIS_ALIGNED_BBOX_TRANSFORM",
            [tensor([[2, 2, 6, 4]]), tensor([[0.5, -2, 0, 0]]), [0], tensor([[10, 7]])],
            None,
            [[4, 0, 7, 0]],
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_by_hand(operator, inputs, out, expected):
    assert_array_equal(run(operator, *inputs, out=out), expected)


def several(*kinds):
    return [result(kind, 1 if kind == "uint8" else 0) for kind in kinds]


def assert_all_close(results, *expected):
    for actual, wanted in zip(results, expected, strict=True):
        assert_allclose(actual, wanted, rtol=1e-6)


def test_several_outputs():
    assert_all_close(run("TOPK_V2", tensor([1, 3, 3, 2]), 3, out=several("float32", INDICES)), [3, 3, 2], [2, 1, 3])
    assert_all_close(run("SPLIT", tensor(range(4)), -1, 2, out=several("float32", "float32")), [0, 1], [2, 3])
    found = run("HASHTABLE_LOOKUP", [9, 4, 99], [4, 9], tensor([[1], [2]]), out=several("float32", "uint8"))
    assert_all_close(found, [[2], [1], [0]], [1, 1, 0])


def test_svdf_keeps_a_history():
    inputs = tensor([[2]]), tensor([[3]]), tensor([[1, 10, 100]]), tensor([0.5]), tensor([[4, 5, 0]]), 1, 0
    assert_all_close(run("SVDF", *inputs, out=several("float32", "float32")), [[5, 6, 0]], [[654.5]])


BOXES = np.array([[0, 0, 4, 4], [0, 0, 4, 3], [5, 5, 6, 6]])  # the first two overlap by 3/4


@pytest.mark.parametrize(("kernel", "weakened"), [(0, []), (1, [0.8 / 4]), (2, [0.8 * np.exp(-(0.75**2) / 0.5)])])
def test_box_with_nms_limit(kernel, weakened):
    inputs = (
        tensor([[1, 0.9], [1, 0.8], [1, 0.7]]),
        tensor(np.tile(BOXES, 2)),
        [3, 3, 3],
        0.1,
        -1,
        kernel,
        0.5,
        0.5,
        0.1,
    )
    found, rows = run("BOX_WITH_NMS_LIMIT", *inputs, out=several("float32", "float32", INDICES, INDICES)), [0, 2, 1]
    assert_all_close(found, [0.9, 0.7, *weakened], BOXES[rows[: 2 + len(weakened)]], 1, 3)


def test_generate_proposals_places_anchors_at_each_cell():
    scores, deltas = tensor([[[[0.2, 0.1, 0.3], [0.9, 0.8, 0.7]]]]), tensor(np.zeros((1, 1, 2, 12)))
    inputs = scores, deltas, tensor(BOXES), tensor([[50, 50]]), 1.0, 10.0, 0, -1, 0.5, 1.0, False
    found = run("GENERATE_PROPOSALS", *inputs, out=several("float32", "float32", INDICES))
    assert_all_close(found, [0.9, 0.2], [[10, 0, 14, 4], [0, 0, 4, 4]], 0)


@pytest.mark.parametrize(("by_class", "scores", "labels"), [(True, [0.9, 0.8, 0], [0, 1, 0]), (False, [0.9, 0, 0], 0)])
def test_detection_postprocessing(by_class, scores, labels):
    inputs = tensor([[[1, 0.9, 0], [1, 0, 0.8]]]), tensor([[[5, 0, 0, 0], [5, 0, 0, 0]]]), tensor([[1, 1, 2, 2]] * 2)
    settings = 10.0, 10.0, 5.0, 5.0, by_class, 3, 1, 1, 0.1, 0.5, False
    found = run("DETECTION_POSTPROCESSING", *inputs, *settings, out=several("float32", "float32", INDICES, INDICES))
    boxes = [[1, 0, 3, 2] if score else [0] * 4 for score in scores]
    assert_all_close([each[0] for each in found], scores, boxes, labels, np.count_nonzero(scores))


def test_heatmap_finds_the_top_of_a_paraboloid():
    y, x = np.indices((5, 5))
    heatmap = tensor((9 - (x - 2.25) ** 2 - 2 * (y - 1.75) ** 2).reshape(1, 5, 5, 1))
    found = run("HEATMAP_MAX_KEYPOINT", heatmap, tensor([[10, 0, 20, 5]]), False, out=several("float32", "float32"))
    assert_all_close(found, [[9]], [[[15.5, 2.25]]])


@pytest.mark.parametrize("kind", ["uint8", "int8"])
@pytest.mark.parametrize("scale", [1e-4, 0.02, 0.1, 0.7])
def test_fixed_point_sigmoids_are_the_rounded_functions(kind, scale):
    low = 0 if kind == "uint8" else -128
    x, real = tensor(np.arange(256) + low, kind, scale, low + 100), (np.arange(256) - 100) * scale
    logistic = run("LOGISTIC", x, out=result(kind, 1 / 256, low)).astype(int) - low
    tanh = run("TANH", x, out=result(kind, 1 / 128, low + 128)).astype(int) - low
    assert_allclose(logistic, np.minimum(256 / (1 + np.exp(-real)), 255), rtol=0, atol=0.501)
    assert_allclose(tanh, np.minimum(128 * np.tanh(real) + 128, 255), rtol=0, atol=0.501)


def test_nchw_is_nhwc_transposed():
    random = np.random.default_rng(0)
    x, weights = (
        random_tensor(random, (1, 5, 6, 2), "int8", 0.5),
        per_channel(random.integers(-9, 9, (3, 2, 2, 2)), [1, 2, 3], 0),
    )
    planes, out = tensor(x.data.transpose(0, 3, 1, 2), "int8", 0.5, x.zero_point), result("int8", 40)
    rest = weights, [5, 0, -900], 1, 0, 0, 1, 2, 1, 0
    assert_array_equal(
        run("CONV_2D", planes, *rest, True, out=out), run("CONV_2D", x, *rest, out=out).transpose(0, 3, 1, 2)
    )


def test_zero_batches_pass_through():
    empty = tensor(np.zeros((0, 3, 3, 2)))
    assert run("CONV_2D", empty, tensor(np.ones((4, 2, 2, 2))), tensor(np.ones(4)), 2, 1, 1, 0).shape == (0, 2, 2, 4)
    assert run("AVERAGE_POOL_2D", empty, 2, 1, 1, 2, 2, 0).shape == (0, 2, 2, 2)
    assert run("ADD", empty, tensor([1, 2]), 0).shape == run("SOFTMAX", empty, 1.0).shape == empty.shape


def test_random_multinomial_is_seeded_and_follows_its_logits():
    def samples(seeds, seed):
        logits = tensor([[*np.log([1, 3]), -np.inf]])
        return execute(case("RANDOM_MULTINOMIAL", logits, 400, seeds, out=result(INDICES)), seed)[0][0].tolist()

    assert samples([1, 2], 0) == samples([1, 2], 0) != samples([1, 3], 0)
    assert samples([1, 2], 0) != samples([1, 2], 1)
    assert_allclose(np.bincount(samples([1, 2], 0), minlength=3), [100, 300, 0], atol=25)


def real(x):
    return omitted() if x.omitted else tensor((x.data.astype(int) - x.zero_point) * x.scale)


@pytest.mark.parametrize("features", list(np.ndindex(2, 2, 2)))
def test_quantized_lstm_follows_the_float_one(features):
    random, (coupled, peephole, normalized) = np.random.default_rng(1), features

    def gates(shape, kind, scale, given=True, count=4):
        most = {"symm8": 127, "int16": 20_000, "int32": int(0.5 / scale)}[kind]
        made = [tensor(random.integers(-most, most, shape), kind, scale) for _ in range(count)]
        return [each if given and (gate or not coupled) else omitted(kind) for gate, each in enumerate(made)]

    x, output = random_tensor(random, (2, 5), "int8", 2**-7, 3), random_tensor(random, (2, 3), "int8", 2**-7, -4)
    cell, norms = tensor(random.integers(-2000, 2000, (2, 8)), "int16", 2**-11), gates(8, "int16", 2**-15, normalized)
    weights = [
        *gates((8, 5), "symm8", 2**-8),
        *gates((8, 3), "symm8", 2**-8),
        *gates(8, "int16", 2**-15, peephole, count=3),
        *gates(8, "int32", 2**-25 if normalized else 2**-15),
        tensor(random.integers(-127, 127, (3, 8)), "symm8", 2**-8),
        tensor([3000, 0, -3000], "int32", 2**-15),
    ]
    outs = [result("int8", 2**-7, -4), result("int16", 2**-11), result("int8", 2**-7, -4)]
    found = run("QUANTIZED_LSTM", x, *weights, output, cell, *norms, 0.0, 0.0, *[2.0**-12] * 4, 5, 2.0**-7, out=outs)
    floats = map(real, (x, *weights, output, cell))
    expected = run("LSTM", *floats, 4, 0.0, 0.0, *map(real, norms), out=several(*["float32"] * 4))
    assert_allclose(found[1] * 2.0**-11, expected[2], atol=0.01)
    assert_allclose((found[2] + 4.0) * 2**-7, expected[3], atol=0.015)


def test_quantized_16bit_lstm_follows_the_float_one():
    random = np.random.default_rng(2)
    x, output = (random_tensor(random, (2, 3), "uint8", 2**-7, 128) for _ in range(2))
    first, second = ([random_tensor(random, (3, 3), "uint8", 0.01, 120) for _ in range(4)] for _ in range(2))
    biases = [tensor(random.integers(-9000, 9000, 3), "int32", 0.01 / 128) for _ in range(4)]
    cell, outs = (
        tensor(random.integers(-3000, 3000, (2, 3)), "int16", 2**-11),
        [result("int16", 2**-11), result("uint8", 2**-7, 128)],
    )
    found = run("QUANTIZED_16BIT_LSTM", x, *first, *second, *biases, cell, output, out=outs)
    # NNAPI multiplies the input by the recurrent weights, and the previous output by the input weights.
    floats = [*map(real, (x, *second, *first)), *[omitted()] * 3, *map(real, biases), omitted(), omitted()]
    expected = run("LSTM", *floats, real(output), real(cell), 4, 0.0, 0.0, out=several(*["float32"] * 4))
    assert_allclose(found[0] * 2.0**-11, expected[2], atol=0.002)
    assert_allclose((found[1] - 128.0) / 128, expected[3], atol=0.005)


def test_sub_rounds_the_negated_second_input():
    a, b = tensor([-51], "int8", 0.5), tensor([-24], "int8", 0.1)
    # b's multiplier is 1717986944 / 2**34, so the first rounding meets 20132659.5. Ties go upward, and negating
    # afterwards would give 20132659 in place of 20132660, and -116 in the end.
    assert run("SUB", a, b, 0, out=result("int8", 0.2)).tolist() == [-115]
