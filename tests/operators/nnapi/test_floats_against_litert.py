"""Float operators and data movement, against LiteRT's reference kernels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.support import litert
from tests.support.nnapi import omitted, result, run, tensor

RANDOM = np.random.default_rng(0)


def normal(*shape, name="t"):
    return tensor(RANDOM.normal(size=shape), name=name)


def state(*shape):
    return tensor(np.zeros(shape), name="state")


def assert_close(actual, expected):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


X, Y, IMAGE = normal(2, 3, 4), normal(3, 1), normal(2, 6, 4, 8)
POSITIVE, TRUTH, OTHER_TRUTH = tensor(np.abs(X.data)), tensor(X.data > 0, "bool"), tensor(Y.data > 0, "bool")
WHOLE, OTHER_WHOLE = tensor(np.round(X.data)), tensor(np.round(Y.data))
FILTER, BIAS, PADS = normal(8, 3, 2, 8), normal(8), [[1, 0], [2, 1], [0, 3]]
WINDOW = {"padding": litert.PADDING[1], "strideW": 1, "strideH": 2, "fusedActivationFunction": 2}

SAME_OPERANDS = {
    **{name: [X] for name in ["ABS", "NEG", "EXP", "SIN", "FLOOR", "TANH", "LOGISTIC", "HARD_SWISH", "RELU", "RELU6"]},
    **{name: [POSITIVE] for name in ("LOG", "SQRT", "RSQRT")},
    **{name: [X, Y] for name in ("MAXIMUM", "MINIMUM", "PRELU")},
    "POW": [POSITIVE, Y],
    "LOGICAL_NOT": [TRUTH],
    "LOGICAL_AND": [TRUTH, OTHER_TRUTH],
    "LOGICAL_OR": [TRUTH, OTHER_TRUTH],
    "SELECT": [TRUTH, X, POSITIVE],
    "RESHAPE": [X, [4, -1]],
    "TRANSPOSE": [X, [2, 0, 1]],
    "PAD": [X, PADS],
    "TILE": [X, [2, 1, 3]],
    "SLICE": [X, [1, 0, 1], [1, -1, 2]],
    "EMBEDDING_LOOKUP": [[1, 1, 0], X],
}


@pytest.mark.parametrize("operator", SAME_OPERANDS)
def test_with_the_same_operands(operator):
    inputs, out = SAME_OPERANDS[operator], result("bool" if operator.startswith("LOGICAL") else "float32")
    assert_close(run(operator, *inputs, out=out), litert.run(operator, *inputs, out=out))


@pytest.mark.parametrize("operator", ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"])
def test_comparison(operator):
    out = result("bool")
    assert_close(run(operator, WHOLE, OTHER_WHOLE, out=out), litert.run(operator, WHOLE, OTHER_WHOLE, out=out))


# NNAPI's name and operands, then LiteRT's name, operands, table of options and fields.
OTHER_OPERANDS = [
    *[
        (name, [X, Y, 1], name, [X, Y], name.title(), {"fusedActivationFunction": 1})
        for name in ("ADD", "SUB", "MUL", "DIV")
    ],
    ("RELU1", [X], "RELU_N1_TO_1", [X], None, {}),
    ("ELU", [X, 1.0], "ELU", [X], None, {}),
    ("CONV_2D", [IMAGE, FILTER, BIAS, 1, 1, 2, 2], "CONV_2D", [IMAGE, FILTER, BIAS], "Conv2D", WINDOW),
    *[
        (name, [IMAGE, 1, 1, 2, 3, 2, 2], name, [IMAGE], "Pool2D", WINDOW | {"filterWidth": 3, "filterHeight": 2})
        for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D")
    ],
    ("FULLY_CONNECTED", [X, w := normal(8, 6), BIAS, 0], "FULLY_CONNECTED", [X, w, BIAS], "FullyConnected", {}),
    ("BATCH_MATMUL", [X, POSITIVE, True, False], "BATCH_MATMUL", [X, POSITIVE], "BatchMatMul", {"adjX": True}),
    ("BATCH_MATMUL", [X, POSITIVE, False, True], "BATCH_MATMUL", [X, POSITIVE], "BatchMatMul", {"adjY": True}),
    ("SOFTMAX", [X, 0.5], "SOFTMAX", [X], "Softmax", {"beta": 0.5}),
    ("LOG_SOFTMAX", [X, 1.0, -1], "LOG_SOFTMAX", [X], None, {}),
    ("L2_NORMALIZATION", [X], "L2_NORMALIZATION", [X], "L2Norm", {}),
    ("MEAN", [X, [0, -1], 1], "MEAN", [X, [0, -1]], "Reducer", {"keepDims": True}),
    ("REDUCE_SUM", [X, [1, 1], False], "SUM", [X, [1, 1]], "Reducer", {}),
    *[
        (name, [X, [2, 0], False], name, [X, [2, 0]], "Reducer", {})
        for name in ("REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN")
    ],
    *[(name, [TRUTH, [0], False], name, [TRUTH, [0]], "Reducer", {}) for name in ("REDUCE_ALL", "REDUCE_ANY")],
    ("SQUEEZE", [Y, omitted("int32")], "SQUEEZE", [Y], "Squeeze", {}),
    ("EXPAND_DIMS", [X, -2], "EXPAND_DIMS", [X, [-2]], None, {}),
    ("REVERSE", [X, [1]], "REVERSE_V2", [X, [1]], None, {}),
    ("PAD_V2", [X, PADS, 2.5], "PADV2", [X, PADS, tensor([2.5])], None, {}),
    *[("MIRROR_PAD", [X, PADS, mode], "MIRROR_PAD", [X, PADS], "MirrorPad", {"mode": mode}) for mode in (0, 1)],
    ("CONCATENATION", [X, WHOLE, 1], "CONCATENATION", [X, WHOLE], "Concatenation", {"axis": 1}),
    ("PACK", [2, X, WHOLE], "PACK", [X, WHOLE], "Pack", {"axis": 2, "valuesCount": 2}),
    ("GATHER", [X, -1, [[3, 0], [1, 1]]], "GATHER", [X, [[3, 0], [1, 1]]], "Gather", {"axis": -1}),
    ("DEPTH_TO_SPACE", [IMAGE, 2], "DEPTH_TO_SPACE", [IMAGE], "DepthToSpace", {"blockSize": 2}),
    ("SPACE_TO_DEPTH", [IMAGE, 2], "SPACE_TO_DEPTH", [IMAGE], "SpaceToDepth", {"blockSize": 2}),
    ("BATCH_TO_SPACE_ND", [FILTER, [2, 2]], "BATCH_TO_SPACE_ND", [FILTER, [2, 2], [[0, 0], [0, 0]]], None, {}),
    ("SPACE_TO_BATCH_ND", [IMAGE, [3, 7], PADS[1:]], "SPACE_TO_BATCH_ND", [IMAGE, [3, 7], PADS[1:]], None, {}),
    ("RESIZE_BILINEAR", [IMAGE, 1.8, 0.7], "RESIZE_BILINEAR", [IMAGE, [4, 7]], "ResizeBilinear", {}),
]


@pytest.mark.parametrize("row", OTHER_OPERANDS, ids=lambda row: row[0])
def test_with_other_operands(row):
    operator, inputs, their_operator, their_inputs, options, fields = row
    out = result(their_inputs[0].data.dtype.name)
    expected = litert.run(their_operator, *their_inputs, out=out, options=options, **fields)
    assert_close(run(operator, *inputs, out=out), expected)


def test_strided_slice():
    random = np.random.default_rng(1)
    for _ in range(100):
        begin, end = random.integers(-6, 7, (2, 3)).tolist()
        strides, (begin_mask, end_mask) = random.choice([-2, -1, 1, 3], 3).tolist(), random.integers(0, 8, 2).tolist()
        actual = run("STRIDED_SLICE", X, begin, end, strides, begin_mask, end_mask, 0)
        fields = {"options": "StridedSlice", "beginMask": begin_mask, "endMask": end_mask}
        if actual.size:  # LiteRT cannot hand back an empty tensor
            assert_close(actual, litert.run("STRIDED_SLICE", X, begin, end, strides, out=result(), **fields))


@pytest.mark.parametrize(("kind", "their_kind"), [(3, 1), (2, 2)])
def test_lsh_projection(kind, their_kind):
    inputs, out = (
        (normal(3, 5), tensor(RANDOM.integers(0, 999, (4, 2)), "int32"), normal(4) if kind == 2 else omitted()),
        result("int32"),
    )
    expected = litert.run(
        "LSH_PROJECTION", *inputs[: 2 + (kind == 2)], out=out, options="LSHProjection", type=their_kind
    )
    assert_close(run("LSH_PROJECTION", *inputs, kind, out=out), expected)


def rnn_cell(units, depth):
    return [normal(units, depth), normal(units, units), normal(units), state(2, units)]


def test_rnn_sequences():
    cell, other, fields = rnn_cell(5, 4), rnn_cell(3, 4), {"fusedActivationFunction": 4}
    expected = litert.run("UNIDIRECTIONAL_SEQUENCE_RNN", X, *cell, out=result(), options="SequenceRNN", **fields)
    assert_close(run("UNIDIRECTIONAL_SEQUENCE_RNN", X, *cell, 4, 0), expected)
    assert_close(run("RNN", tensor(X.data[:, 0]), *cell, 4, out=[result(), result()])[1], expected[:, 0])

    inputs = X, *cell, *other, normal(2, 3, 6), normal(5, 6), normal(3, 6)
    fields |= {"options": "BidirectionalSequenceRNN", "mergeOutputs": True}
    expected = litert.run("BIDIRECTIONAL_SEQUENCE_RNN", *inputs, out=result(), **fields)
    assert_close(run("BIDIRECTIONAL_SEQUENCE_RNN", *inputs, 4, False, True), expected)


def lstm_weights(coupled, peephole, projection):
    outputs = 3 if projection else 5

    def gates(*shape, given=True, count=4):
        return [normal(*shape) if given and (gate or not coupled) else omitted() for gate in range(count)]

    projecting = [normal(3, 5), normal(3)] if projection else [omitted(), omitted()]
    weights = [*gates(5, 4), *gates(5, outputs), *gates(5, given=peephole, count=3), *gates(5), *projecting]
    return weights, [state(2, outputs), state(2, 5)], gates(5)


@pytest.mark.parametrize("features", list(np.ndindex(2, 2, 2, 2)))
def test_unidirectional_lstm(features):
    weights, states, norms = lstm_weights(*features[:3])
    norms = norms if features[3] else [omitted()] * 4
    fields = {"options": "UnidirectionalSequenceLSTM", "fusedActivationFunction": 4, "cellClip": 0.9, "projClip": 0.8}
    expected = litert.run("UNIDIRECTIONAL_SEQUENCE_LSTM", X, *weights, *states, *norms, out=result(), **fields)
    assert_close(run("UNIDIRECTIONAL_SEQUENCE_LSTM", X, *weights, *states, 4, 0.9, 0.8, False, *norms), expected)
    step = run("LSTM", tensor(X.data[:, 0]), *weights, *states, 4, 0.9, 0.8, *norms, out=[result() for _ in range(4)])
    assert_close(step[3], expected[:, 0])


def test_bidirectional_lstm():
    (forward, forward_states, _), (backward, backward_states, _) = lstm_weights(0, 1, 1), lstm_weights(0, 1, 1)
    auxiliary = [normal(2, 3, 4), *(normal(5, 4) for _ in range(8))]
    inputs, outs = (X, *forward, *backward, *forward_states, *backward_states, *auxiliary), [result(), result()]
    fields = {"options": "BidirectionalSequenceLSTM", "fusedActivationFunction": 4, "timeMajor": False}
    actual = run("BIDIRECTIONAL_SEQUENCE_LSTM", *inputs, 4, 0.0, 0.0, False, False, *[omitted()] * 8, out=outs)
    for ours, theirs in zip(
        actual, litert.run("BIDIRECTIONAL_SEQUENCE_LSTM", *inputs, out=outs, **fields), strict=True
    ):
        assert_close(ours, theirs)
