"""Seeded one-operator models of each operator and type that a `.tflite` file may have."""

from dataclasses import replace

import numpy as np

from tests.support import litert
from tests.support.litert import call
from tests.support.nnapi import TYPES, omitted, per_channel, result, tensor

CASES = {}
"""By operator and type: from a `Draw` to the operation."""
EIGHT, QUANTIZED, REAL = "int8 uint8", "int8 uint8 int16", "int8 uint8 int16 float32"
EVERY = f"{REAL} int32 int64"


class Draw:
    def __init__(self, operator, kind, seed):
        self.operator, self.kind, self.random, self.values = operator, kind, np.random.default_rng(seed), {}

    def number(self, low, high):
        return int(self.random.integers(low, high + 1))

    def shape(self, rank=None, least=1):
        return tuple(self.number(least, 5) for _ in range(rank or self.number(1, 4)))

    def described(self, shape=(), kind=None, reach=4.0):
        """A tensor whose real values go about as far as `reach`."""
        kind = kind or self.kind
        if kind not in QUANTIZED.split():
            return result(kind, shape=shape)
        low, high = TYPES[kind].range
        zero_point = 0 if kind == "int16" else self.number(low + 20, high - 20)
        return result(kind, np.float32(reach * 2 ** self.random.uniform(0, 2) / (high - low)), zero_point, shape)

    def input(self, shape=None, kind=None, like=None, low=None, high=None):
        shape = self.shape() if shape is None else shape
        made = replace(like, shape=shape) if like else self.described(shape, kind)
        if made.dtype.is_float:
            values = self.random.uniform(-4 if low is None else low, high or 4, shape)
        else:
            least, most = np.clip(made.dtype.range, -(1 << 15), (1 << 15) - 1)
            values = self.random.integers(least if low is None else low + made.zero_point, (high or most) + 1, shape)
        self.values[made] = np.asarray(values, made.dtype.storage)
        return made

    def constant(self, *arguments, **named):
        made = self.input(*arguments, **named)
        return replace(made, data=self.values.pop(made))

    def weights(self, shape, axis):
        if self.kind in ("float32", "uint8"):
            return self.constant(shape)
        values, scales = (
            self.random.integers(-127, 128, shape),
            np.float32(self.random.uniform(0.01, 0.03, shape[axis])),
        )
        return per_channel(values, scales, axis) if self.number(0, 2) else tensor(values, "int8", scales[0])

    def layer(self, x, weights, channels):
        """A bias, and a result with room for the sums."""
        out = self.described(reach=6 * (weights.size / channels) ** 0.5)
        if x.dtype.is_float:
            return self.constant((channels,), "float32"), out
        kind, most = ("int64" if self.number(0, 1) else "int32", 1 << 20) if self.kind == "int16" else ("int32", 5000)
        bias = tensor(self.random.integers(-most, most, channels), kind, np.float32(x.scale * weights.scale))
        return bias, out

    def window(self):
        steps = {name: self.number(1, 3) for name in ("strideW", "strideH")}
        return {"padding": self.number(0, 1), "fusedActivationFunction": self.number(0, 3), **steps}


def built(operator, kind, seed):
    """The model's bytes and its inputs. As converters do, it declares the shapes that LiteRT finds."""
    draw = Draw(operator, kind, seed)
    operation = CASES[operator, kind](draw)
    inputs = [draw.values[each] for each in dict.fromkeys(operation.reads) if each in draw.values]
    expected = litert.results(litert.model([operation]), inputs)
    operation.writes = [
        replace(out, shape=values.shape) for out, values in zip(operation.writes, expected, strict=True)
    ]
    return litert.model([operation]), inputs, expected


def case(names, kinds):
    def register(function):
        CASES.update({(name, kind): function for name in names.split() for kind in kinds.split()})
        return function

    return register


def same(x):
    return replace(x, shape=(), name="out")


def _options(name):
    return name.title().replace("_", "")


@case("CONV_2D DEPTHWISE_CONV_2D", f"{REAL} hybrid")
def _(d):
    x, size = d.input((d.number(1, 2), 9, 8, d.number(1, 4)), "float32" if d.kind == "hybrid" else None), d.shape(2)
    fields = d.window() | {"dilationWFactor": d.number(1, 2) if size[1] < 4 else 1}
    channels = x.shape[3] * d.number(1, 2)
    if d.operator == "CONV_2D":
        weights, options = d.weights((channels, *size, x.shape[3]), 0), "Conv2D"
    else:
        weights, options = d.weights((1, *size, channels), 3), "DepthwiseConv2D"
    if d.kind == "hybrid":
        d.kind = "float32"
        if options != "Conv2D" and not weights.quantization.channel_scales:
            weights = per_channel(weights.data, [weights.scale] * channels, 3)
    bias, out = d.layer(x, weights, channels)
    if d.kind == "int16" and options == "Conv2D":
        fields["quantizedBiasType"] = getattr(litert.schema.TensorType, bias.dtype.storage.name.upper())
    if d.kind == "int16" and options != "Conv2D":
        bias = replace(bias, dtype=TYPES["int64"], data=bias.data.astype(np.int64))
    return call(d.operator, x, weights, bias, out=out, options=options, **fields)


@case("TRANSPOSE_CONV", REAL)
def _(d):
    x, fields = d.input((1, *d.shape(3))), d.window()
    weights = d.weights((d.number(1, 3), *d.shape(2), x.shape[3]), 0)
    strides = fields["strideH"], fields["strideW"]
    sizes = [
        x.shape[at] * step + max(weights.shape[at] - step, 0) * fields["padding"] for at, step in enumerate(strides, 1)
    ]
    bias, out = d.layer(x, weights, weights.shape[0])
    if d.kind == "int16":
        bias = replace(bias, dtype=TYPES["int64"], data=bias.data.astype(np.int64))
    return call(d.operator, [1, *sizes, weights.shape[0]], weights, x, bias, out=out, options="TransposeConv", **fields)


@case("FULLY_CONNECTED", f"{REAL} hybrid")
def _(d):
    x, units = (
        d.input((*d.shape(d.number(1, 2)), d.number(1, 40)), "float32" if d.kind == "hybrid" else None),
        d.number(1, 30),
    )
    weights = d.weights((units, x.shape[-1]), 0)
    d.kind = d.kind.replace("hybrid", "float32")
    bias, out = d.layer(x, weights, units)
    fields = {"keepNumDims": bool(d.number(0, 1)), "asymmetricQuantizeInputs": bool(d.number(0, 1))}
    if d.kind == "int16":
        fields["quantizedBiasType"] = getattr(litert.schema.TensorType, bias.dtype.storage.name.upper())
    bias = bias if d.number(0, 3) else omitted()
    return call(
        d.operator,
        x,
        weights,
        bias,
        out=out,
        options="FullyConnected",
        fusedActivationFunction=d.number(0, 3),
        **fields,
    )


@case("BATCH_MATMUL", "int8 int16 float32")
def _(d):
    batch, rows, depth, columns = d.shape(4)
    a, b = d.input((batch, rows, depth)), d.input([(batch,), (1,), ()][d.number(0, 2)] + (columns, depth))
    return call(d.operator, a, b, out=d.described(reach=20), options="BatchMatMul", adjY=True)


@case("AVERAGE_POOL_2D MAX_POOL_2D", REAL)
@case("L2_POOL_2D", "float32")
def _(d):
    x, (height, width) = d.input((1, 7, 9, 3)), d.shape(2)
    return call(d.operator, x, out=same(x), options="Pool2D", filterWidth=width, filterHeight=height, **d.window())


@case("ADD SUB MUL", f"{REAL} int32")
@case("DIV", "float32 int32")
def _(d):
    a = d.input()
    b = d.input(
        a.shape[d.number(0, len(a.shape)) :],
        low=1 if d.operator == "DIV" else None,
        high=99 if d.operator == "DIV" else None,
    )
    activation = d.number(0, 3) * (d.kind != "int32")
    return call(
        d.operator, a, b, out=d.described(reach=8), options=_options(d.operator), fusedActivationFunction=activation
    )


@case("SQUARED_DIFFERENCE", "int8 float32")
@case("PRELU", f"{EIGHT} float32")
def _(d):
    a = d.input()
    return call(d.operator, a, d.input(a.shape[-1:]), out=d.described(reach=16))


@case("MAXIMUM MINIMUM", EVERY)
def _(d):
    a = d.input()
    return call(d.operator, a, d.input(a.shape[-1:], like=a), out=same(a))


@case("FLOOR_DIV", "int32 float32")
@case("POW", "float32")
def _(d):
    a = d.input(low=1 if d.operator == "POW" else None)
    return call(d.operator, a, d.input(a.shape, low=1, high=7), out=same(a))


@case("EQUAL NOT_EQUAL LESS LESS_EQUAL GREATER GREATER_EQUAL", f"{EIGHT} float32 int32 int64")
def _(d):
    return call(d.operator, d.input((40, 1)), d.input((40,)), out=result("bool"))


@case("LOGICAL_AND LOGICAL_OR LOGICAL_NOT", "bool")
def _(d):
    return call(d.operator, *[d.input((9,)) for _ in range(1 if "NOT" in d.operator else 2)], out=result("bool"))


@case("SELECT SELECT_V2", f"{REAL} int32")
def _(d):
    a = d.input(d.shape(3))
    shape = [a.shape, a.shape[:1] if d.operator == "SELECT" else a.shape[1:]][d.number(0, 1)]
    return call(d.operator, d.input(shape, "bool"), a, d.input(a.shape, like=a), out=same(a))


@case("RELU RELU6", REAL)
@case("RELU_N1_TO_1 HARD_SWISH", f"{EIGHT} float32")
@case("ABS EXP", "int8 int16 float32")
@case("NEG SIN FLOOR ELU SQUARE LOG_SOFTMAX", "float32")
def _(d):
    return call(d.operator, d.input((2000,)), out=d.described())


@case("LOG SQRT RSQRT", "int8 int16 float32")
def _(d):
    return call(d.operator, d.input((2000,), low=0), out=d.described())


@case("LEAKY_RELU", REAL)
def _(d):
    return call(d.operator, d.input((2000,)), out=d.described(), options="LeakyRelu", alpha=d.random.uniform(-0.5, 1.5))


def _unit(kind, steps, zero_point):
    return {"float32": result(), "int16": result(kind, 2**-15)}.get(kind) or result(
        kind, 1 / steps, TYPES[kind].range[0] + zero_point
    )


@case("LOGISTIC TANH", REAL)
def _(d):
    x = d.input((3000,), like=d.described(reach=8))
    if d.kind == "int16" and not d.number(0, 2):
        x = d.input((3000,), like=result("int16", 2.0 ** -d.number(11, 12)))
    return call(d.operator, x, out=_unit(d.kind, *((128, 128) if d.operator == "TANH" else (256, 0))))


@case("SOFTMAX", REAL)
def _(d):
    is_wider = d.kind in EIGHT.split() and not d.number(0, 2)
    out = result("int16", 2**-16, -(1 << 15)) if is_wider else _unit(d.kind, 256, 0)
    return call(d.operator, d.input((20, d.number(1, 40))), out=out, options="Softmax", beta=d.random.uniform(0.5, 3))


@case("L2_NORMALIZATION", f"{EIGHT} float32")
def _(d):
    return call(d.operator, d.input((9, 20)), out=_unit(d.kind, 128, 128), options="L2Norm")


@case("LOCAL_RESPONSE_NORMALIZATION", "float32")
def _(d):
    fields = {"radius": d.number(1, 3), "bias": 1.5, "alpha": 0.25, "beta": 0.75}
    return call(d.operator, d.input(d.shape(4)), out=result(), options="LocalResponseNormalization", **fields)


@case("QUANTIZE", REAL)
def _(d):
    kinds = {"int16": ["int8", "int16", "int32"]}.get(d.kind, QUANTIZED.split())
    kind = kinds[d.number(0, len(kinds) - 1)]
    return call(d.operator, d.input((2000,)), out=result(kind, 3e-5) if kind == "int32" else d.described(kind=kind))


@case("DEQUANTIZE", QUANTIZED)
def _(d):
    return call(d.operator, d.input(), out=result())


@case("CAST", f"{EVERY} bool")
def _(d):
    kinds = [*EVERY.split(), "bool"]
    return call(
        d.operator,
        d.input(like=result(d.kind), low=0 if d.kind == "float32" else None),
        out=result(kinds[d.number(0, 6)]),
    )


@case("MEAN SUM", f"{REAL} int32")
@case("REDUCE_MAX REDUCE_MIN", EVERY)
@case("REDUCE_PROD", "float32")
@case("REDUCE_ANY REDUCE_ALL", "bool")
def _(d):
    x = d.input(d.shape(4))
    out = d.described() if d.operator in ("MEAN", "SUM") else same(x)
    return call(
        d.operator,
        x,
        [[1, 2], [-1], [0, 1, 2, 3]][d.number(0, 2)],
        out=out,
        options="Reducer",
        keepDims=bool(d.number(0, 1)),
    )


@case("ARG_MAX ARG_MIN", f"{EIGHT} float32 int32 bool")
def _(d):
    kind, x = ["int32", "int64"][d.number(0, 1)], d.input()
    fields = {"outputType": getattr(litert.schema.TensorType, kind.upper())}
    return call(
        d.operator, x, [d.number(-1, len(x.shape) - 1)], out=result(kind), options=_options(d.operator), **fields
    )


@case("TOPK_V2", f"{EIGHT} float32 int32")
def _(d):
    x = d.input((3, 200))
    return call(d.operator, x, tensor(9, "int32"), out=[same(x), result("int32")])


@case("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", REAL)
def _(d):
    x, flag = d.input((1, *d.shape(3))), [{}, {"alignCorners": True}, {"halfPixelCenters": True}][d.number(0, 2)]
    return call(d.operator, x, [d.number(1, 19), d.number(1, 19)], out=same(x), options=_options(d.operator), **flag)


@case("STRIDED_SLICE", EVERY)
def _(d):
    x, count = d.input(d.shape(4, least=3)), d.number(1, 4)
    shrunk = d.number(0, (1 << count) - 1) * d.number(0, 1)
    special = [{}, {"ellipsisMask": 1}, {"newAxisMask": 1 << (count - 1)}][d.number(0, 2)]
    shrunk &= ~sum(special.values())
    rows = [
        [(0, 2, 1), (-1, 0, -1), (1, 9, 2)][d.number(0, 2)] if not (shrunk >> at) & 1 else (d.number(-1, 2), 0, 1)
        for at in range(count)
    ]
    masks = {name: d.number(0, 15) & ~shrunk & ((1 << count) - 1) for name in ("beginMask", "endMask")}
    return call(
        d.operator,
        x,
        *map(list, zip(*rows, strict=True)),
        out=same(x),
        options="StridedSlice",
        shrinkAxisMask=shrunk,
        **masks,
        **special,
    )


def _mover(name, operands, kinds=EVERY, shape=(4, 6, 2, 4), count=1, options=None, **fields):
    @case(name, kinds)
    def _(d):
        x = d.input(shape)
        return call(name, *operands(d, x), out=[same(x) for _ in range(count)], options=options, **fields)


def _several(d, x):
    return x, d.input(x.shape, like=x), d.constant(x.shape, like=x)


_PADS = [[0, 1], [2, 1], [1, 0], [0, 0]]
_mover("RESHAPE", lambda d, x: (x, [-1, 2, 2, 2, 3]))
_mover("SQUEEZE", lambda d, x: (x,), shape=(1, 3, 1), options="Squeeze")
_mover("EXPAND_DIMS", lambda d, x: (x, [d.number(-5, 4)]))
_mover("TRANSPOSE", lambda d, x: (x, d.random.permutation(4).tolist()))
_mover("SLICE", lambda d, x: (x, tensor([1, 0, 1, 2], "int64"), tensor([2, -1, 1, 1], "int64")))
_mover("PAD", lambda d, x: (x, _PADS))
_mover("PADV2", lambda d, x: (x, _PADS, d.constant((1,), like=x)))
_mover("MIRROR_PAD", lambda d, x: (x, _PADS), options="MirrorPad", mode=1)
_mover("TILE", lambda d, x: (x, [1, 2, 3, 1]), kinds=f"{EIGHT} float32 int32")
_mover("REVERSE_V2", lambda d, x: (x, [[1, 2], [-1]][d.number(0, 1)]))
_mover("CONCATENATION", _several, options="Concatenation", axis=-2)
_mover("PACK", _several, options="Pack", valuesCount=3, axis=-1)
_mover("UNPACK", lambda d, x: (x,), kinds=f"{REAL} int32", count=2, options="Unpack", num=2, axis=-2)
_mover("SPLIT", lambda d, x: ([1], x), count=3, options="Split", numSplits=3)
_mover("SPLIT_V", lambda d, x: (x, [1, -1, 2], [1]), count=3, options="SplitV", numSplits=3)
_mover(
    "GATHER", lambda d, x: (x, d.input([(), (2, 3)][d.number(0, 1)], "int64", low=0, high=5)), options="Gather", axis=1
)
_mover("GATHER_ND", lambda d, x: (x, d.input((3, d.number(1, 4)), "int32", low=0, high=1)))
_mover("EMBEDDING_LOOKUP", lambda d, x: (d.input((5,), "int32", low=0, high=3), x), kinds=f"{EIGHT} float32")
_mover("DEPTH_TO_SPACE", lambda d, x: (x,), kinds=f"{EIGHT} float32", options="DepthToSpace", blockSize=2)
_mover("SPACE_TO_DEPTH", lambda d, x: (x,), kinds=f"{EIGHT} float32", options="SpaceToDepth", blockSize=2)
_mover("SPACE_TO_BATCH_ND", lambda d, x: (x, [2, 3], [[1, 1], [0, 1]]), kinds=REAL)
_mover("BATCH_TO_SPACE_ND", lambda d, x: (x, [2, 2], [[d.number(0, 1), 0], [0, d.number(0, 1)]]), kinds=REAL)


@case("SHAPE", REAL)
def _(d):
    return call(d.operator, d.input(), out=result("int32"), options="Shape", outType=litert.schema.TensorType.INT32)


@case("RANK", "float32")
def _(d):
    return call(d.operator, d.input(), out=result("int32"))


@case("FILL", "float32 int32")
def _(d):
    return call(d.operator, list(d.shape()), d.constant(()), out=result(d.kind))


def _state(like, *shape):
    return replace(like, shape=shape, name="state")


@case("SVDF", "int8 float32")
def _(d):
    x, rank, units, memory = d.input((2, 9)), d.number(1, 2), 6, 4
    wide = "int16" if d.kind == "int8" else d.kind
    features = (
        tensor(d.random.integers(-127, 128, (units * rank, 9)), "int8", 0.01)
        if d.kind == "int8"
        else d.constant((units * rank, 9))
    )
    times, bias = (
        d.constant((units * rank, memory), wide, low=-500, high=500),
        d.constant((units,), d.kind.replace("int8", "int32")),
    )
    state = _state(d.described(kind=wide, reach=30), 2, units * rank * memory)
    return call(
        d.operator,
        x,
        features,
        times,
        bias,
        state,
        out=d.described(reach=1),
        options="SVDF",
        rank=rank,
        fusedActivationFunction=1,
    )


def _rnn_cell(d, batch, depth):
    return d.constant((4, depth)), d.constant((4, 4), low=-0.3, high=0.3), d.constant((4,)), _state(result(), batch, 4)


@case("RNN", "float32")
def _(d):
    return call(
        d.operator, d.input((2, 3)), *_rnn_cell(d, 2, 3), out=result(), options="RNN", fusedActivationFunction=4
    )


@case("UNIDIRECTIONAL_SEQUENCE_RNN", "float32")
def _(d):
    fields = {"timeMajor": bool(d.number(0, 1)), "fusedActivationFunction": 1}
    return call(d.operator, d.input((2, 2, 3)), *_rnn_cell(d, 2, 3), out=result(), options="SequenceRNN", **fields)


@case("BIDIRECTIONAL_SEQUENCE_RNN", "float32")
def _(d):
    fields = {"timeMajor": bool(d.number(0, 1)), "mergeOutputs": True, "fusedActivationFunction": 1}
    cells = (*_rnn_cell(d, 2, 3), *_rnn_cell(d, 2, 3), *[omitted()] * 3)
    return call(d.operator, d.input((2, 2, 3)), *cells, out=result(), options="BidirectionalSequenceRNN", **fields)


def _lstm_cell(d, out, has_norms=False):
    """The weights, the states and the weights of the norms, for a batch of 3 and 5 inputs."""
    is_coupled, has_peepholes, has_projection = (d.number(0, 1) for _ in range(3))

    def constant(kind, most, scale, *shape, when=True):
        if not when:
            return omitted()
        values = d.random.integers(-most, most, shape)
        return tensor(values / most) if d.kind == "float32" else tensor(values, kind, scale * d.random.uniform(1, 2))

    def gates(*arguments, when=True, count=4):
        return [constant(*arguments, when=when and (gate or not is_coupled)) for gate in range(count)]

    weights = [*gates("int8", 127, 0.004, 8, 5), *gates("int8", 127, 0.004, 8, 8)]
    weights += [*gates("int16", 30000, 2e-5, 8, when=has_peepholes, count=3), *gates("int32", 2000, 1e-4, 8)]
    weights += [
        constant("int8", 127, 0.004, 8, 8, when=has_projection),
        constant("int32", 2000, 1e-4, 8, when=has_projection),
    ]
    cell = result() if d.kind == "float32" else result("int16", 2.0 ** -d.number(11, 13))
    return weights, [_state(out, 3, 8), _state(cell, 3, 8)], gates("int16", 20000, 4e-5, 8, when=has_norms)


@case("LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", "int8 float32")
def _(d):
    out, is_sequence = d.described(reach=1.5), d.operator != "LSTM"
    weights, states, norms = _lstm_cell(d, out, has_norms=d.number(0, 1))
    between = [result("int16", 3e-4 * at) for at in range(1, 5)] + [result("int8", 0.008, d.number(-9, 9))]
    fields = {"fusedActivationFunction": 4, "cellClip": 1.5 * d.number(0, 1), "projClip": 0.5 * d.number(0, 1)}
    fields |= {"timeMajor": bool(d.number(0, 1))} if is_sequence else {}
    options, x = "UnidirectionalSequenceLSTM" if is_sequence else "LSTM", d.input((3, 3, 5) if is_sequence else (3, 5))
    return call(
        d.operator,
        x,
        *weights,
        *states,
        *norms,
        out=out,
        options=options,
        between=between * (d.kind == "int8"),
        **fields,
    )


@case("BIDIRECTIONAL_SEQUENCE_LSTM", "float32")
def _(d):
    (ahead, ahead_states, _), (behind, behind_states, _) = _lstm_cell(d, result()), _lstm_cell(d, result())
    operands = (d.input((3, 3, 5)), *ahead, *behind, *ahead_states, *behind_states, *[omitted()] * 9)
    fields = {"fusedActivationFunction": 4, "timeMajor": bool(d.number(0, 1))}
    return call(d.operator, *operands, out=[result(), result()], options="BidirectionalSequenceLSTM", **fields)


@case("LSH_PROJECTION", "float32")
def _(d):
    operands = d.constant((3, 4)), d.input((5, 2), "int32"), d.constant((5,))
    return call(d.operator, *operands, out=result("int32"), options="LSHProjection", type=2)


@case("HASHTABLE_LOOKUP", "float32")
def _(d):
    operands = d.input((6,), "int32", low=0, high=7), [1, 3, 4], d.constant((3, 2))
    return call(d.operator, *operands, out=[result(), result("uint8")])


@case("TFLite_Detection_PostProcess", "uint8 float32")
def _(d):
    """There are enough boxes to fill the outputs, of which LiteRT leaves the rest unwritten."""
    deltas, scores, anchors = (
        d.input((1, 60, 4)),
        d.input((1, 60, 3 + d.number(0, 1)), low=0),
        d.constant((60, 4), low=1),
    )
    options = {
        "max_detections": 5,
        "max_classes_per_detection": 1,
        "num_classes": 3,
        "use_regular_nms": bool(d.number(0, 1)),
    }
    options |= {"nms_score_threshold": 0.0, "nms_iou_threshold": 0.3, "detections_per_class": 3}
    options |= {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
    return call(d.operator, deltas, scores, anchors, out=[result() for _ in range(4)], custom=options)


@case("CEIL COS ROUND SIGN", "float32")
@case("SIGN", "int32")
@case("ZEROS_LIKE", "float32 int32 int64")
@case("RELU_0_TO_1", f"{EIGHT} float32")
@case("ELU", "int8")
def _(d):
    x = d.input()
    if d.operator == "ROUND":  # on ties
        d.values[x] = np.round(d.values[x] * 4) / 4
    return call(d.operator, x, out=d.described())


@case("GELU", REAL)
def _(d):
    return call(d.operator, d.input(), out=d.described(), options="Gelu", approximate=bool(d.number(0, 1)))


@case("FLOOR_MOD", "float32 int32 int64")
@case("ATAN2", "float32")
@case("DIV", EIGHT)
def _(d):
    a = d.input()
    b = d.input(a.shape if d.operator == "ATAN2" else a.shape[-1:])
    d.values[b][d.values[b] == b.zero_point] += 1
    return call(d.operator, a, b, out=d.described(), options="Div" if d.operator == "DIV" else None)


@case("ADD_N", "float32 int32")
def _(d):
    shape = d.shape()
    return call(d.operator, *(d.input(shape) for _ in range(d.number(2, 4))), out=d.described())


@case("CUMSUM", "float32 int32 int64")
def _(d):
    x, flags = d.input(), {name: bool(d.number(0, 1)) for name in ("exclusive", "reverse")}
    return call(d.operator, x, [d.number(-len(x.shape), len(x.shape) - 1)], out=same(x), options="Cumsum", **flags)


@case("BROADCAST_TO", EVERY)
def _(d):
    shape = d.shape()
    x = d.input(tuple(size if d.number(0, 1) else 1 for size in shape[d.number(0, 1) :]))
    return call(d.operator, x, tensor(np.array(shape), "int32"), out=same(x))


@case("RANGE", "float32 int32 int64")
def _(d):
    step = d.number(1, 3) * (0.3 if d.kind == "float32" else 1) * (-1) ** d.number(0, 1)
    ends = (
        replace(tensor([value], d.kind), shape=()) for value in (2, 2 + step * d.number(1, 9) + np.sign(step), step)
    )
    return call(d.operator, *ends, out=d.described())


@case("ONE_HOT", "float32 int32 int64")
def _(d):
    indices, on, off = d.input(d.shape(d.number(1, 3)), "int32", low=-1, high=5), d.input(()), d.constant(())
    axis = d.number(-1, len(indices.shape))
    return call(d.operator, indices, [5], on, off, out=same(on), options="OneHot", axis=axis)


@case("SCATTER_ND", "float32 int32 int64")
def _(d):
    shape = d.shape(d.number(1, 3), least=2)
    indices = d.input((4, d.number(1, len(shape))), "int32", low=0, high=1)
    updates = d.input((4, *shape[indices.shape[1] :]))
    return call(d.operator, indices, updates, list(shape), out=same(updates))


@case("DYNAMIC_UPDATE_SLICE", "int8 int16 float32 int32 int64")
def _(d):
    x = d.input()
    update = d.input(tuple(d.number(min(size, 1), size) for size in x.shape), like=x)
    return call(d.operator, x, update, d.input((len(x.shape),), "int32", low=-1, high=4), out=same(x))


@case("GATHER", "batches")
def _(d):
    x, indices = d.input((2, 3, 4, 2), "float32"), d.input((2, 3), "int32", low=0, high=2)
    return call(d.operator, x, indices, out=same(x), options="Gather", axis=d.number(1, 2), batchDims=1)


@case("SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", "sequence")
def _(d):
    x = d.input((4, 2 * d.number(2, 4), 3), "int8")
    return call(d.operator, x, [2], [[1, 1]] if d.number(0, 1) else [[0, 2]], out=same(x))


@case("EMBEDDING_LOOKUP", "table")
def _(d):
    return call(d.operator, d.input((4,), "int32", low=0, high=4), d.weights((5, 3), 0), out=result())


@case("DEQUANTIZE", "channels")
def _(d):
    weights = per_channel(d.random.integers(-128, 128, (3, 4)), [0.5, 0.25, 0.1], 0)
    zero_points = replace(weights.quantization, channel_zero_points=(d.number(-9, 9), 0, 100))
    return call(d.operator, replace(weights, quantization=zero_points), out=result())


@case("BATCH_MATMUL", "hybrid")
def _(d):
    flags = {name: bool(d.number(0, 1)) for name in ("adjY", "asymmetricQuantizeInputs")}
    weights = d.weights((4, 4), 0 if flags["adjY"] else 1)
    return call(d.operator, d.input((2, 3, 4), "float32"), weights, out=result(), options="BatchMatMul", **flags)


@case("LSTM", "basic")
def _(d):
    """Its multiplier of 1/8 makes many ties."""
    signal, cell = result("uint8", 1 / 128, 128), result("int16", 2**-11)
    weights = d.constant((16, 7), like=result("uint8", 2**-8, 100))
    bias = tensor(d.random.integers(-5000, 5000, 16), "int32", 2**-15)
    operands = d.input((2, 3), like=signal), d.input((2, 4), like=signal), weights, bias, d.input((2, 4), like=cell)
    outs = [replace(each) for each in (signal, cell, signal, cell)]
    return call(d.operator, *operands, out=outs, options="LSTM", fusedActivationFunction=4, kernelType=1)
