import random
from dataclasses import replace

import numpy as np
import pytest

from nnspec.model import limits
from nnspec.model.errors import Error, InvalidError, LimitError
from nnspec.runtime.interpreter import execute
from tests.support.mutation import mutated
from tests.support.nnapi import PLACE, case, omitted, per_channel, result, run, tensor

X, ROW = tensor(np.ones((1, 4, 4, 2)), name="x"), tensor([1, 2, 3], name="row")
FILTER, BIAS = tensor(np.ones((3, 2, 2, 2)), name="f"), tensor(np.ones(3), name="b")
QX, QFILTER = tensor(X.data, "uint8", 0.5, name="x"), tensor(FILTER.data, "uint8", 0.25, name="f")
MATRIX, HUGE = tensor(np.ones((2, 2)), name="m"), 2**31 - 1
LSTM_WEIGHTS = [*[MATRIX] * 8, *[omitted()] * 3, *[tensor([1, 1])] * 4, omitted(), omitted()]
FOUR = [result() for _ in range(4)]

FAULTS = [
    ("ADD", [X, X], None, "has 2 inputs, expected 3 (a, b, activation)"),
    ("ADD", [X, X, 0], [result(), result()], "has 2 outputs, expected 1"),
    ("ADD", [X, QX, 0], None, 'second input "x" has type TENSOR_QUANT8_ASYMM, expected TENSOR_FLOAT32'),
    ("ADD", [X, ROW, 0], None, 'shapes [1, 4, 4, 2] of "x" and [3] of "row" do not broadcast'),
    ("ADD", [X, X, 4], None, 'activation "scalar" is 4, expected 0 (NONE) or 1 (RELU) or 2 (RELU1) or 3 (RELU6)'),
    (
        "ADD",
        [X, X, 0],
        result(shape=[1, 4, 0, 3]),
        'output "out" is declared as [1, 4, 0, 3], but has shape [1, 4, 4, 2]',
    ),
    ("ADD", [X, omitted(), 0], None, "has no value, but is not optional"),
    ("ADD", [[HUGE], [1], 0], None, 'output "out" overflows: value 2147483648'),
    ("ADD", [[1], [1], 1], None, "activation is RELU, expected NONE for TENSOR_INT32"),
    ("ADD", [QX, QX, 0], result("uint8", 0), 'output "out" has scale 0, expected a positive float32'),
    ("ADD", [QX, QX, 0], result("uint8", 1, 256), "has zero point 256, expected 0 to 255"),
    ("ADD", [[1], tensor([1], "int32", 0.5, 3), 0], None, 'second input "t" has zero point 3, expected 0'),
    ("ADD", [[1], tensor([1], "int32", -0.5), 0], None, "has scale -0.5, expected 0 or more"),
    ("MUL", [QX, QX, 0], result("uint8", 0.25), "expected more than the product of the inputs' scales, 0.25"),
    ("FLOOR", [QX], None, "has type TENSOR_QUANT8_ASYMM, expected TENSOR_FLOAT16 or TENSOR_FLOAT32"),
    ("EXP", [tensor([], name="x")], None, 'input "x" has shape [0], but it may not be empty'),
    ("RELU", [QX], result("uint8", 0.5, 1), "has scale 0.5 and zero point 1, expected 0.5 and 0"),
    ("SOFTMAX", [QX, 1.0], None, "expected 0.00390625 and 0"),
    ("SOFTMAX", [X, 0.0], None, 'beta "scalar" is 0.0, expected a positive number'),
    ("SOFTMAX", [X, 1.0, 4], None, "axis is 4, expected -4 to 3"),
    ("CONV_2D", [ROW, FILTER, BIAS, 1, 1, 1, 0], None, 'input "row" has rank 1, expected 4'),
    ("CONV_2D", [X, FILTER, BIAS, 1, 1, 1, 0, False, 2], None, "has 9 inputs, expected 7 or 8 or 10 or 11 or 13"),
    ("CONV_2D", [X, FILTER, BIAS, 1, 1, 1, 0, True], None, 'filter "f" has 2 input channels, but input "x" has 4'),
    ("CONV_2D", [X, FILTER, BIAS, 1, 0, 1, 0], None, 'stride width "scalar" is 0, expected 1 or more'),
    (
        "CONV_2D",
        [X, FILTER, BIAS, 2, 0, 0, 0, 1, 1, 0],
        None,
        "padding is 2, expected less than the window's width of 2",
    ),
    (
        "CONV_2D",
        [X, FILTER, BIAS, 2, 1, 1, 0, False, 1, 9],
        None,
        "height is 10, expected at most the padded input's 4",
    ),
    ("CONV_2D", [QX, QFILTER, [0, 0, 0], 1, 1, 1, 0], None, "expected 0.125 (input scale * weights scale) and 0"),
    (
        "CONV_2D",
        [QX, per_channel(FILTER.data, [1, 1], 3), [0] * 3, 1, 1, 1, 0],
        None,
        "channel dimension 3, expected 0",
    ),
    ("CONV_2D", [QX, per_channel(FILTER.data, [1, 1], 0), [0] * 3, 1, 1, 1, 0], None, "2 channel scales, expected 3"),
    ("DEPTHWISE_CONV_2D", [X, FILTER, BIAS, 1, 1, 1, 1, 0], None, "has shape [3, 2, 2, 2], expected [1, 2, 2, 2]"),
    ("TRANSPOSE_CONV_2D", [X, FILTER, BIAS, [1, 9, 9, 3], 1, 2, 2, 0, False], None, "[4, 4], expected [5, 5]"),
    ("FULLY_CONNECTED", [X, tensor(np.ones((3, 5))), BIAS, 0], None, "is 32, expected a multiple of 5"),
    ("CONCATENATION", [X, ROW, 0], None, 'input "row" has shape [3], expected [3, 4, 4, 2]'),
    ("RESHAPE", [X, [5, -1]], None, 'shape [5, -1] cannot hold the 32 values of input "x"'),
    ("TRANSPOSE", [MATRIX, [0, 0]], None, "[0, 0] is not a permutation of [0, 1]"),
    ("GATHER", [ROW, 0, [1, -1]], None, 'indices "t" holds -1, expected 0 to 2'),
    ("SLICE", [ROW, [2], [2]], None, "2 to 4 is outside axis 0, which has size 3"),
    ("STRIDED_SLICE", [ROW, [0], [2], [1], 0, 0, 1], None, "shrunk axis 0 has 2 elements, expected exactly 1"),
    ("STRIDED_SLICE", [ROW, [1], [0], [-1], 0, 0, 1], None, "the stride of shrunk axis 0 is -1"),
    ("PAD_V2", [QX, [[0, 0]] * 4, 256], None, "the value to pad with is 256, expected 0 to 255"),
    ("ROI_POOLING", [X, tensor([[0, 0, 9, 1]]), [0], 1, 1, 1.0, 1.0, False], None, "outside the feature map of 4 by 4"),
    ("ROI_POOLING", [X, tensor(np.ones((0, 4))), [], 1, 1, 1.0, 1.0, False], None, "may not be empty"),
    ("LSTM", [MATRIX, omitted(), *LSTM_WEIGHTS[1:], MATRIX, MATRIX, 4, 0.0, 0.0], FOUR, "but no input weights"),
]


@pytest.mark.parametrize(("operator", "inputs", "out", "message"), FAULTS, ids=[row[0] for row in FAULTS])
def test_a_fault_is_named_at_the_operations_place(operator, inputs, out, message):
    with pytest.raises(InvalidError) as caught:
        run(operator, *inputs, out=out)
    assert caught.value.message.startswith(f"{operator}: ")
    assert message in caught.value.message
    assert caught.value.location == PLACE


@pytest.mark.parametrize(
    "call",
    [
        ("FILL", [HUGE, HUGE], 1),
        ("FILL", [0, HUGE, HUGE, HUGE], 1),
        ("TILE", ROW, [HUGE]),
        ("PAD", ROW, [[HUGE, HUGE]]),
        ("RESIZE_BILINEAR", X, HUGE, HUGE),
        ("RESIZE_BILINEAR", X, 3e38, 1.0),
        ("MAX_POOL_2D", X, 1, 1, 1, HUGE, HUGE, 0),
        ("TRANSPOSE_CONV_2D", X, FILTER, BIAS, 0, 0, 0, 0, HUGE, HUGE, 0, False),
        ("ROI_ALIGN", X, tensor([[0, 0, 1, 1]]), [0], 1, 1, 1.0, 1.0, HUGE, HUGE, False),
        ("ADD", tensor(np.ones((20_000, 1))), tensor(np.ones(20_000)), 0),
    ],
    ids=lambda call: call[0],
)
def test_a_huge_result_is_refused_before_it_is_made(call):
    with pytest.raises(LimitError, match="tensor-elements"):
        run(*call)


BOXES, BOX_OUTPUTS = tensor([[0, 0, 2, 2] * 2] * 2), [result(), result(), result("int32"), result("int32")]
VALID = [
    case("CONV_2D", QX, QFILTER, tensor([1, 2, 3], "int32", 0.125), 1, 0, 1, 0, 1, 2, 3, False, 1, 2),
    case("TRANSPOSE_CONV_2D", QX, per_channel(FILTER.data, [1, 2, 3], 0), [0] * 3, [1, 8, 8, 3], 1, 2, 2, 0, False),
    case("AVERAGE_POOL_2D", QX, 1, 2, 2, 3, 3, 1),
    case("SUB", QX, QX, 2),
    case("HARD_SWISH", QX),
    case("SOFTMAX", QX, 1.0, 1, out=result("uint8", 1 / 256)),
    case("CONCATENATION", QX, QX, 1, out=result("uint8", 2)),
    case("STRIDED_SLICE", MATRIX, [0, 1], [2, 2], [1, 1], 1, 0, 2),
    case("SPACE_TO_BATCH_ND", X, [2, 3], [[0, 0], [1, 1]]),
    case("MIRROR_PAD", MATRIX, [[1, 0], [0, 1]], 0),
    case("GATHER", MATRIX, 1, [1, 0, 1]),
    case("RESIZE_BILINEAR", QX, 1.5, 2.0, False, True),
    case("ROI_ALIGN", X, tensor([[0, 0, 3, 3]]), [0], 2, 2, 1.0, 1.0, 0, 2, False),
    case("BOX_WITH_NMS_LIMIT", MATRIX, BOXES, [0, 0], 0.1, -1, 2, 0.5, 0.5, 0.1, out=BOX_OUTPUTS),
    case("LSTM", MATRIX, *LSTM_WEIGHTS, MATRIX, MATRIX, 4, 0.0, 0.0, out=FOUR),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("test", VALID, ids=lambda test: test.name)
def test_a_corrupted_operation_gives_a_result_or_an_error(test):
    execute(test)
    refused = 0
    with limits.applied(replace(limits.current(), tensor_elements=100_000)):
        for seed in range(150):
            try:
                execute(mutated(test, random.Random(seed)))
            except Error:
                refused += 1
    assert 0 < refused < 150
