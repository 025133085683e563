"""Seeded NNAPI tests of one operation, with random shapes, scales, zero points and data."""

from dataclasses import replace

import numpy as np

from nnspec.model.graph import Tensor
from tests.support.nnapi import TYPES, case, like, omitted, per_channel, random_tensor, result, tensor


class Draw:
    def __init__(self, seed, kind):
        self.random, self.kind = np.random.default_rng(seed), kind
        self.is_float = kind.startswith("float")

    def int(self, low, high):
        return int(self.random.integers(low, high + 1))

    def ints(self, low, high, count):
        return [self.int(low, high) for _ in range(count)]

    def flag(self):
        return bool(self.int(0, 1))

    def real(self, low, high):
        value = float(np.float32(self.random.uniform(low, high)))
        return np.float16(value) if self.kind == "float16" else value

    def data(self, *shape, **quantization):
        return random_tensor(self.random, shape or self.ints(1, 5, self.int(1, 4)), self.kind, **quantization)

    def image(self, nchw, depth, least=4):
        batch, (height, width) = self.int(1, 2), self.ints(least, 9, 2)
        return self.data(*((batch, depth, height, width) if nchw else (batch, height, width, depth)))

    def out(self, scale=None, above_lowest=None):
        if self.is_float:
            return result(self.kind)
        low, high = TYPES[self.kind].range
        zero_point = self.int(low, high) if above_lowest is None else low + above_lowest
        return result(self.kind, np.float32(scale or 2 ** self.random.uniform(-6, -1)), zero_point)

    def layer(self, x, shape, axis, channel_scales=True):
        """Weights, a bias, and an output whose scale spreads the results over its range."""
        weights, channels = self.data(*shape), shape[axis]
        if self.is_float:
            return weights, self.data(channels), self.out()
        product = x.scale * weights.scale
        out = self.out(product * 2 ** self.random.uniform(-1, 10))
        if channel_scales and self.flag():
            scales = np.float32(weights.scale * self.random.uniform(0.5, 2, channels))
            weights, product = per_channel(self.random.integers(-127, 128, shape), scales, axis), 0
        return weights, tensor(self.ints(-5000, 5000, channels), "int32", np.float32(product)), out

    def padding(self, size):
        height, width = size
        return [self.int(1, 2)] if self.flag() else [*self.ints(0, width - 1, 2), *self.ints(0, height - 1, 2)]


def conv(draw):
    nchw, depth, size = draw.flag(), draw.int(1, 4), draw.ints(1, 3, 2)
    x = draw.image(nchw, depth, least=5)
    weights, bias, out = draw.layer(x, (draw.int(1, 4), *size, depth), 0)
    settings = *draw.padding(size), *draw.ints(1, 3, 2), draw.int(0, 3), nchw, *draw.ints(1, 2, 2)
    return case("CONV_2D", x, weights, bias, *settings, out=out)


def depthwise_conv(draw):
    nchw, depth, multiplier, size = draw.flag(), draw.int(1, 3), draw.int(1, 2), draw.ints(1, 3, 2)
    x = draw.image(nchw, depth, least=5)
    weights, bias, out = draw.layer(x, (1, *size, depth * multiplier), 3)
    settings = *draw.padding(size), *draw.ints(1, 3, 2), multiplier, draw.int(0, 3), nchw, *draw.ints(1, 2, 2)
    return case("DEPTHWISE_CONV_2D", x, weights, bias, *settings, out=out)


def grouped_conv(draw):
    nchw, groups, size = draw.flag(), draw.int(1, 3), draw.ints(1, 3, 2)
    x = draw.image(nchw, 2 * groups)
    weights, bias, out = draw.layer(x, (groups * draw.int(1, 2), *size, 2), 0)
    settings = *draw.padding(size), *draw.ints(1, 3, 2), groups, draw.int(0, 3), nchw
    return case("GROUPED_CONV_2D", x, weights, bias, *settings, out=out)


def transposed_conv(draw):
    nchw, depth = draw.flag(), draw.int(1, 3)
    x = draw.image(nchw, depth, least=5)
    weights, bias, out = draw.layer(x, (draw.int(1, 3), *draw.ints(1, 3, 2), depth), 0)
    settings = *draw.ints(0, 2, 4), *draw.ints(1, 3, 2), draw.int(0, 3), nchw
    return case("TRANSPOSE_CONV_2D", x, weights, bias, *settings, out=out)


def fully_connected(draw):
    x = draw.data(*draw.ints(1, 9, 2))
    weights, bias, out = draw.layer(x, (draw.int(1, 6), x.shape[1]), 0, channel_scales=False)
    return case("FULLY_CONNECTED", x, weights, bias, draw.int(0, 3), out=out)


def pool(operator):
    def make(draw):
        nchw, (height, width) = draw.flag(), draw.ints(1, 4, 2)
        settings = *draw.padding((height, width)), *draw.ints(1, 3, 2), width, height, draw.int(0, 3), nchw
        return case(operator, draw.image(nchw, draw.int(1, 3)), *settings)

    return make


def binary(operator, fused=False, out=None):
    def make(draw):
        a = draw.data(*draw.ints(2, 7, draw.int(1, 4)))
        b = draw.data(*[size if draw.flag() else 1 for size in a.shape[draw.int(0, len(a.shape) - 1) :]])
        scale = a.scale * b.scale * 2 ** draw.random.uniform(1, 7) if operator == "MUL" else None
        return case(operator, a, b, *([draw.int(0, 3)] if fused else []), out=out or draw.out(scale))

    return make


def unary(operator, scale=None, above_lowest=None, same=False):
    def make(draw):
        x = draw.data(4, 64)
        return case(operator, x, out=like(x) if same else draw.out(scale, above_lowest))

    return make


def softmax(draw):
    x = draw.data(*draw.ints(1, 12, draw.int(1, 3)))
    return case("SOFTMAX", x, draw.real(0.1, 3), draw.int(-1, len(x.shape) - 1), out=draw.out(1 / 256, 0))


def l2_normalization(draw):
    x = draw.data()
    if not draw.is_float and draw.flag():  # tiny sums of squares are the hard ones
        near = np.clip(x.zero_point + draw.random.integers(-2, 3, x.shape), *x.dtype.range)
        x = tensor(near, draw.kind, x.scale, x.zero_point)
    return case("L2_NORMALIZATION", x, draw.int(-1, len(x.shape) - 1), out=draw.out(1 / 128, 128))


def reduction(operator, flag=bool):
    def make(draw):
        x = draw.data()
        return case(operator, x, draw.ints(-1, len(x.shape) - 1, 2), flag(draw.flag()))

    return make


def position(operator):
    def make(draw):
        x = draw.data()
        return case(operator, x, draw.int(-1, len(x.shape) - 1), out=result("int32"))

    return make


def top_k(draw):
    x = draw.data(3, 40)
    return case("TOPK_V2", x, draw.int(1, 6), out=[like(x), result("int32")])


def concatenation(draw):
    return case("CONCATENATION", draw.data(2, draw.int(1, 40)), draw.data(2, draw.int(1, 40)), 1, out=draw.out())


def select(draw):
    return case("SELECT", tensor(draw.ints(0, 1, 50), "bool"), draw.data(50), draw.data(50), out=draw.out())


def strided_slice(draw):
    x, steps = draw.data(7, 8), [draw.int(1, 3) * (1 if draw.flag() else -1) for _ in range(2)]
    begin = [draw.int(0, 2) if step > 0 else draw.int(4, 6) for step in steps]
    return case("STRIDED_SLICE", x, begin, [0, 0], steps, 0, 3, 0)


def resize(operator):
    def make(draw):
        nchw, convention = draw.flag(), draw.int(0, 2)
        x = draw.image(nchw, 2, least=1) if draw.flag() else draw.data(1, 40, 40, 40)
        return case(operator, x, *draw.ints(1, 14, 2), nchw, convention == 1, convention == 2)

    return make


def blocks(operator):
    def make(draw):
        settings = {"BATCH_TO_SPACE_ND": [[2, 2]], "SPACE_TO_BATCH_ND": [[3, 2], [[1, 1], [0, 2]]]}.get(operator, [2])
        return case(operator, draw.data(4, 4, 4, 4), *settings, draw.flag())

    return make


def mirror_pad(draw):
    rank = draw.int(1, 8)
    return case("MIRROR_PAD", draw.data(*[2] * rank), [draw.ints(0, 1, 2) for _ in range(rank)], draw.int(0, 1))


def gather(draw):
    return case("GATHER", draw.data(3, 4, 5), draw.int(-1, 2), [draw.ints(0, 2, 3), draw.ints(0, 2, 3)])


def roi(operator):
    def make(draw):
        corners = np.sort(draw.random.integers(0, 12 * 8, (3, 2, 2)), axis=1).reshape(3, 4)
        rois = tensor(corners / 8, draw.kind) if draw.is_float else tensor(corners, "uint16", 0.125)
        stride = np.float16(2) if draw.kind == "float16" else 2.0
        samples = draw.ints(0, 2, 2) if operator == "ROI_ALIGN" else []
        settings = *draw.ints(1, 3, 2), stride, stride, *samples, False
        return case(operator, draw.data(2, 6, 7, 2), rois, draw.ints(0, 1, 3), *settings)

    return make


def _lstm_operands(draw, weights, peephole, bias, norm, absent):
    """The weights and the normalization weights of a cell of 5 units, with 3 inputs and 4 outputs."""
    coupled, has_peepholes, has_norms = draw.flag(), draw.flag(), draw.flag()

    def gates(make, *shape, count=4, present=True):
        return [make(*shape) if present and (gate or not coupled) else absent[make] for gate in range(count)]

    layers = [*gates(weights, 5, 3), *gates(weights, 5, 4), *gates(peephole, 5, count=3, present=has_peepholes)]
    return [*layers, *gates(bias, 5), weights(4, 5), bias(4)], gates(norm, 5, present=has_norms)


def sequence_lstm(draw):
    weights, norms = _lstm_operands(draw, *[draw.data] * 4, {draw.data: omitted(draw.kind)})
    settings = 4, draw.real(0.5, 2), draw.real(0.5, 2), draw.flag()
    x, states = draw.data(2, 2, 3), [draw.data(2, 4), draw.data(2, 5)]
    return case(
        "UNIDIRECTIONAL_SEQUENCE_LSTM", x, *weights, *states, *settings, *norms, out=[draw.out() for _ in "abc"]
    )


def quantized_lstm(draw):
    def kind(name, scale):
        return lambda *shape: random_tensor(draw.random, shape, name, np.float32(scale * draw.real(0.5, 2)), 0)

    def bias(*shape):
        return tensor(draw.random.integers(-30000, 30000, shape), "int32")

    weights, peephole, norm = kind("symm8", 0.005), kind("int16", 3e-5), kind("int16", 3e-5)
    absent = {weights: omitted("symm8"), peephole: omitted("int16"), norm: omitted("int16"), bias: omitted("int32")}
    layers, norms = _lstm_operands(draw, weights, peephole, bias, norm, absent)
    output, cell = random_tensor(draw.random, (2, 4), "int8"), random_tensor(draw.random, (2, 5), "int16", 2**-11, 0)
    settings = draw.real(0, 10), 0.0, *(draw.real(1e-4, 1e-2) for _ in range(4)), draw.int(-20, 20), 0.007
    x, outs = random_tensor(draw.random, (2, 3), "int8"), [like(output), like(cell), like(output)]
    return case("QUANTIZED_LSTM", x, *layers, output, cell, *norms, *settings, out=outs)


def quantized_16bit_lstm(draw):
    zero_point = draw.int(100, 150)
    weights = [random_tensor(draw.random, (4, 4), "uint8", 2**-7, zero_point) for _ in range(8)]
    biases = [tensor(draw.ints(-9000, 9000, 4), "int32", 2**-14) for _ in range(4)]
    x, output = (random_tensor(draw.random, (3, 4), "uint8", 1 / 128, 128) for _ in range(2))
    cell = random_tensor(draw.random, (3, 4), "int16", 2**-11, 0)
    return case("QUANTIZED_16BIT_LSTM", x, *weights, *biases, cell, output, out=[like(cell), like(output)])


def sequence_rnn(draw):
    operands = draw.data(2, 2, 3), draw.data(4, 3), draw.data(4, 4), draw.data(4), draw.data(2, 4)
    return case("UNIDIRECTIONAL_SEQUENCE_RNN", *operands, 4, draw.int(0, 1), out=[draw.out(), draw.out()])


def svdf(draw):
    memory = draw.int(1, 3)
    operands = draw.data(2, 3), draw.data(4, 3), draw.data(4, memory), draw.data(2), draw.data(2, 4 * memory)
    return case("SVDF", *operands, 2, draw.int(0, 1), out=[draw.out(), draw.out()])


def _boxes(draw, count):
    corners = np.sort(draw.random.uniform(0, 8, (count, 2, 2)), axis=1)
    return tensor(corners.reshape(count, 4), draw.kind)


def bbox_transform(draw):
    sizes = tensor([[9, 7], [5, 8]], draw.kind)
    return case("AXIS_ALIGNED_BBOX_TRANSFORM", _boxes(draw, 3), draw.data(3, 8), [0, 1, 1], sizes)


def heatmap_max_keypoint(draw):
    return case(
        "HEATMAP_MAX_KEYPOINT", draw.data(2, 4, 4, 4), _boxes(draw, 2), draw.flag(), out=[draw.out(), draw.out()]
    )


def detection_postprocessing(draw):
    anchors = tensor(draw.random.uniform(0.5, 1, (9, 4)), draw.kind)
    limits = draw.flag(), draw.int(1, 12), *draw.ints(1, 4, 2), draw.real(0, 1), draw.real(0.1, 0.6), draw.flag()
    operands = draw.data(2, 9, 4), draw.data(2, 9, 5), anchors, *(draw.real(4, 10) for _ in range(4)), *limits
    return case("DETECTION_POSTPROCESSING", *operands, out=[draw.out(), draw.out(), result("int32"), result("int32")])


LAYERS = {each.__name__: each for each in (conv, depthwise_conv, grouped_conv, transposed_conv, fully_connected)}
RESCALED = LAYERS | {name: binary(name, fused=True) for name in ("ADD", "SUB", "MUL")}
RESCALED |= {name: pool(name) for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D")}
EITHER = {
    **RESCALED,
    **{name: binary(name) for name in ("MAXIMUM", "MINIMUM", "PRELU")},
    **{name: binary(name, out=result("bool")) for name in ("LESS", "GREATER_EQUAL", "NOT_EQUAL")},
    **{name: unary(name, same=True) for name in ("RELU", "RELU1", "RELU6")},
    **{name: reduction(name) for name in ("REDUCE_MAX", "REDUCE_MIN")},
    **{name: position(name) for name in ("ARGMAX", "ARGMIN")},
    **{name: blocks(name) for name in ("DEPTH_TO_SPACE", "SPACE_TO_DEPTH", "BATCH_TO_SPACE_ND", "SPACE_TO_BATCH_ND")},
    **{each.__name__: each for each in (softmax, l2_normalization, top_k, concatenation, select)},
    **{each.__name__: each for each in (strided_slice, mirror_pad, gather)},
    "LOGISTIC": unary("LOGISTIC", 1 / 256, 0),
    "TANH": unary("TANH", 1 / 128, 128),
    "HARD_SWISH": unary("HARD_SWISH"),
    "MEAN": reduction("MEAN", int),
    "RESIZE_NEAREST_NEIGHBOR": resize("RESIZE_NEAREST_NEIGHBOR"),
    "ROI_POOLING": roi("ROI_POOLING"),
}
"""Of floats or of 8-bit values."""
QUANTIZED_ONLY = {each.__name__: each for each in (quantized_lstm, quantized_16bit_lstm)}
FLOAT_ONLY = {
    **{each.__name__: each for each in (sequence_lstm, sequence_rnn, svdf)},
    **{each.__name__: each for each in (bbox_transform, heatmap_max_keypoint, detection_postprocessing)},
    "DIV": binary("DIV", fused=True),
    "L2_POOL_2D": pool("L2_POOL_2D"),
    "REDUCE_PROD": reduction("REDUCE_PROD"),
    "ROI_ALIGN": roi("ROI_ALIGN"),
    "RESIZE_BILINEAR": resize("RESIZE_BILINEAR"),
    "ELU": lambda draw: case("ELU", draw.data(), draw.real(0.1, 2)),
    "LOG_SOFTMAX": lambda draw: case("LOG_SOFTMAX", draw.data(3, 5), draw.real(0.1, 2), draw.int(0, 1)),
    "LRN": lambda draw: case("LOCAL_RESPONSE_NORMALIZATION", draw.data(), 2, *(draw.real(0.5, 1) for _ in "abc")),
    "INSTANCE_NORMALIZATION": lambda draw: case(
        "INSTANCE_NORMALIZATION", draw.data(2, 3, 4, 5), *(draw.real(0.1, 1) for _ in "abc"), draw.flag()
    ),
}


def with_inputs(test, every=False):
    """The first operand becomes an input of the graph, or `every` tensor with data does."""
    [operation] = test.graph.operations
    tensors = [each for each in operation.inputs if each.dtype.name.startswith("TENSOR") and each.data is not None]
    inputs = {
        each: Tensor(f"x{index}", each.dtype, each.shape, each.quantization)
        for index, each in enumerate(tensors if every else tensors[:1])
    }
    operation = replace(operation, inputs=tuple(inputs.get(each, each) for each in operation.inputs))
    graph = replace(test.graph, inputs=tuple(inputs.values()), operations=(operation,))
    return replace(test, graph=graph, inputs=tuple(each.data for each in inputs))
