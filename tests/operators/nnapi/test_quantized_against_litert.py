"""Where NNAPI and LiteRT's reference kernels are meant to agree, they must do so to the bit."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.support import litert
from tests.support.nnapi import like, per_channel, random_tensor, result, run, tensor

LOWEST = {"uint8": 0, "int8": -128}


@pytest.fixture(params=LOWEST)
def kind(request):
    return request.param


def trials(count=30):
    return [np.random.default_rng(seed) for seed in range(count)]


def ints(random, low, high, count=None):
    return random.integers(low, high + 1, count).tolist()


def any_output(random, kind, scale):
    return result(kind, np.float32(scale * 2 ** random.uniform(-1, 1)), LOWEST[kind] + ints(random, 0, 255))


def layer(random, kind, input_shape, weight_shape, channel_axis):
    """LiteRT multiplies the scales in float64, so the input gets one for which that makes no difference."""
    channels, terms = weight_shape[channel_axis], np.prod(weight_shape) // weight_shape[channel_axis]
    x = random_tensor(random, input_shape, kind, scale=2.0 ** ints(random, -6, -3))
    biases = ints(random, -9000, 9000, channels)
    if kind == "uint8":
        weights = random_tensor(random, weight_shape, kind)
        bias, scale = tensor(biases, "int32", np.float32(x.scale * weights.scale)), weights.scale
    else:
        scales = np.float32(2 ** random.uniform(-7, -6, channels))
        weights = per_channel(random.integers(-127, 128, weight_shape), scales, channel_axis)
        bias, scale = tensor(biases, "int32"), scales[0]
    return x, weights, bias, any_output(random, kind, x.scale * scale * 150 * terms**0.5)


def geometry(random):
    padding, activation = ints(random, 1, 2), ints(random, 0, 3)
    stride_w, stride_h = ints(random, 1, 3, 2)
    fields = {"padding": litert.PADDING[padding], "strideW": stride_w, "strideH": stride_h}
    return (padding, stride_w, stride_h), activation, fields | {"fusedActivationFunction": activation}


def test_conv_2d(kind):
    for random in trials():
        depth, dilation = ints(random, 1, 9), ints(random, 1, 2, 2)
        weight_shape = (ints(random, 1, 20), *ints(random, 1, 3, 2), depth)
        *inputs, out = layer(random, kind, (2, *ints(random, 5, 24, 2), depth), weight_shape, 0)
        window, activation, fields = geometry(random)
        fields |= {"dilationWFactor": dilation[0], "dilationHFactor": dilation[1]}
        assert_array_equal(
            run("CONV_2D", *inputs, *window, activation, False, *dilation, out=out),
            litert.run("CONV_2D", *inputs, out=out, options="Conv2D", **fields),
        )


def test_depthwise_conv_2d(kind):
    for random in trials():
        depth, multiplier, dilation = ints(random, 1, 9), ints(random, 1, 2), ints(random, 1, 2, 2)
        weight_shape = (1, *ints(random, 1, 3, 2), depth * multiplier)
        *inputs, out = layer(random, kind, (2, *ints(random, 5, 24, 2), depth), weight_shape, 3)
        window, activation, fields = geometry(random)
        fields |= {"dilationWFactor": dilation[0], "dilationHFactor": dilation[1], "depthMultiplier": multiplier}
        assert_array_equal(
            run("DEPTHWISE_CONV_2D", *inputs, *window, multiplier, activation, False, *dilation, out=out),
            litert.run("DEPTHWISE_CONV_2D", *inputs, out=out, options="DepthwiseConv2D", **fields),
        )


def test_grouped_conv_2d(kind):
    for random in trials():
        groups, depth = ints(random, 2, 3), ints(random, 1, 4)
        weight_shape = (groups * ints(random, 1, 3), *ints(random, 1, 3, 2), depth)
        *inputs, out = layer(random, kind, (1, 7, 8, groups * depth), weight_shape, 0)
        window, activation, fields = geometry(random)
        assert_array_equal(
            run("GROUPED_CONV_2D", *inputs, *window, groups, activation, False, out=out),
            litert.run("CONV_2D", *inputs, out=out, options="Conv2D", **fields),
        )


def test_transpose_conv_2d(kind):
    for random in trials():
        (padding, stride_w, stride_h), _, fields = geometry(random)
        size, wanted = ints(random, 1, 4, 2), ints(random, 5, 12, 2)
        axes = zip(wanted, size, (stride_h, stride_w), strict=True)
        spatial = [(length - (1 if padding == 1 else taps)) // step + 1 for length, taps, step in axes]
        x, weights, bias, out = layer(random, kind, (1, *spatial, 3), (2, *size, 3), 0)
        shape, fields = [1, *wanted, 2], fields | {"fusedActivationFunction": 0}
        found = run("TRANSPOSE_CONV_2D", x, weights, bias, shape, padding, stride_w, stride_h, 0, False, out=out)
        expected = litert.run("TRANSPOSE_CONV", shape, weights, x, bias, out=out, options="TransposeConv", **fields)
        reached = (np.array(spatial) - 1) * (stride_h, stride_w) + size if padding == 2 else wanted
        assert_array_equal(found, expected[:, : reached[0], : reached[1]])


def test_fully_connected_is_a_convolution_of_one_cell(kind):
    for random in trials():
        x = random_tensor(random, (5, 1, 1, 40), kind, scale=1 / 16)
        weights = random_tensor(random, (7, 1, 1, 40), kind, zero_point=0)
        bias = tensor(ints(random, -9000, 9000, 7), "int32", weights.scale / 16)
        out, rows = any_output(random, kind, weights.scale * 60), tensor(weights.data[:, 0, 0], kind, weights.scale)
        expected = litert.run("CONV_2D", x, weights, bias, out=out, options="Conv2D", strideW=1, strideH=1)
        assert_array_equal(run("FULLY_CONNECTED", x, rows, bias, 0, out=out), expected[:, 0, 0])


@pytest.mark.parametrize("operator", ["AVERAGE_POOL_2D", "MAX_POOL_2D"])
def test_pooling(kind, operator):
    for random in trials():
        x, (width, height) = random_tensor(random, (2, 9, 8, 3), kind), ints(random, 1, 5, 2)
        window, activation, fields = geometry(random)
        assert_array_equal(
            run(operator, x, *window, width, height, activation),
            litert.run(operator, x, out=like(x), options="Pool2D", filterWidth=width, filterHeight=height, **fields),
        )


@pytest.mark.parametrize("operator", ["ADD", "SUB", "MUL"])
def test_arithmetic(kind, operator):
    for random in trials():
        a, b = random_tensor(random, (64, 1), kind), random_tensor(random, (1, 64), kind)
        out = any_output(random, kind, a.scale * b.scale * 100 if operator == "MUL" else a.scale + b.scale)
        activation = ints(random, 0, 3)
        assert_array_equal(
            run(operator, a, b, activation, out=out),
            litert.run(operator, a, b, out=out, options=operator.title(), fusedActivationFunction=activation),
        )


def test_prelu(kind):
    for random in trials():
        # LiteRT divides the product of the scales in float32, which is exact for a power of two.
        x, alpha = random_tensor(random, (64, 16), kind), random_tensor(random, (1, 16), kind)
        out = result(kind, 2.0 ** ints(random, -4, 0), LOWEST[kind] + ints(random, 0, 255))
        assert_array_equal(run("PRELU", x, alpha, out=out), litert.run("PRELU", x, alpha, out=out))


def test_softmax(kind):
    for random in trials():
        x, beta = random_tensor(random, (40, ints(random, 1, 30)), kind), float(np.float32(random.uniform(0.1, 4)))
        out = result(kind, 1 / 256, LOWEST[kind])
        expected = litert.run("SOFTMAX", x, out=out, options="Softmax", beta=beta)
        assert_array_equal(run("SOFTMAX", x, beta, out=out), expected)


def test_l2_normalization(kind):
    for random in trials():
        x, out = random_tensor(random, (60, ints(random, 1, 200)), kind), result(kind, 1 / 128, LOWEST[kind] + 128)
        expected = litert.run("L2_NORMALIZATION", x, out=out, options="L2Norm")
        assert_array_equal(run("L2_NORMALIZATION", x, out=out), expected)


def test_hard_swish(kind):
    for random in trials(60):
        scale, zero_point = np.float32(2 ** random.uniform(-10, 2)), LOWEST[kind] + ints(random, 0, 255)
        x, out = tensor(np.arange(256) + LOWEST[kind], kind, scale, zero_point), any_output(random, kind, scale)
        assert_array_equal(run("HARD_SWISH", x, out=out), litert.run("HARD_SWISH", x, out=out))


def test_quantize_and_dequantize(kind):
    for random in trials():
        x, real = random_tensor(random, (300,), kind), random_tensor(random, (300,), "float32")
        assert_array_equal(run("DEQUANTIZE", x, out=result()), litert.run("DEQUANTIZE", x, out=result()))
        assert_array_equal(run("QUANTIZE", real, out=like(x)), litert.run("QUANTIZE", real, out=like(x)))


def test_concatenation_rescales_as_the_unsigned_kernel_does(kind):
    def signed(x):
        shifted = 0 if x.data is None else x.data.astype(int) + LOWEST[kind]
        return tensor(shifted, kind, x.scale, x.zero_point + LOWEST[kind])

    for random in trials():
        a, b = random_tensor(random, (200,), "uint8"), random_tensor(random, (100,), "uint8")
        out = any_output(random, "uint8", a.scale)
        expected = litert.run("CONCATENATION", a, b, out=out, options="Concatenation").astype(int) + LOWEST[kind]
        assert_array_equal(run("CONCATENATION", signed(a), signed(b), 0, out=like(signed(out))), expected)


# LiteRT has another, less precise kernel for signed bilinear resizing.
@pytest.mark.parametrize(
    ("operator", "kind"), [("RESIZE_BILINEAR", "uint8"), *(("RESIZE_NEAREST_NEIGHBOR", kind) for kind in LOWEST)]
)
def test_resize(operator, kind):
    for random in trials():
        x, (height, width) = random_tensor(random, (1, *ints(random, 1, 9, 2), 2), kind), ints(random, 1, 20, 2)
        corners, half = [(False, False), (True, False), (False, True)][ints(random, 0, 2)]
        options = operator.title().replace("_", "")
        expected = litert.run(
            operator, x, [height, width], out=like(x), options=options, alignCorners=corners, halfPixelCenters=half
        )
        assert_array_equal(run(operator, x, width, height, False, corners, half), expected)
