"""Small TOSA graphs: a builder, and an example of every operator in every row of its type table."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from nnspec.graph.rewriting import graph_of
from nnspec.model.dtypes import TosaType as T
from nnspec.model.errors import Location
from nnspec.model.graph import Graph, Operation, OperatorSet, Tensor, TosaTensor
from nnspec.model.testcase import TestCase
from nnspec.operators.tosa import OPERATORS
from nnspec.operators.tosa.profiles import BEFORE_1_0
from nnspec.runtime.interpreter import execute
from nnspec.runtime.seeding import with_seeded_inputs


def tensor(dtype, *shape, name="t"):
    return Tensor(name, dtype, shape)


def const(dtype, values, name="c"):
    data = np.array(values)
    return Tensor(name, dtype, data.shape, data=data)


def shape(*sizes):
    return Tensor("s", T.SHAPE, (len(sizes),), data=np.array(sizes, np.int64))


def variable(dtype, values, name="state"):
    return replace(const(dtype, values, name), tosa=TosaTensor(variable=name))


def op(operator, inputs, *outputs, **attributes):
    return Operation(operator, tuple(inputs), outputs, attributes)


def graph(inputs, outputs, *operations, name="main"):
    return Graph(name, OperatorSet.TOSA, tuple(inputs), tuple(outputs), operations)


def case(*operations, inputs=None, outputs=None, name="test", **fields):
    """A test of these operations. What none produces is an input, seeded unless given; what none uses is an output."""
    whole = graph_of(OperatorSet.TOSA, operations, outputs or ())
    values = tuple(map(np.array, inputs)) if inputs else (None,) * len(whole.inputs)
    test = TestCase(name, whole, values, (None,) * len(whole.outputs), Location(Path(name)), **fields)
    return replace(with_seeded_inputs(test, 0), notes=())


def answered(test):
    return replace(test, expected=tuple(execute(test)))


def changed(operation, inputs=None, outputs=None, **attributes):
    """The operation with other attributes, and other tensors at some positions."""
    return replace(
        operation,
        inputs=tuple((inputs or {}).get(at, old) for at, old in enumerate(operation.inputs)),
        outputs=tuple((outputs or {}).get(at, old) for at, old in enumerate(operation.outputs)),
        attributes={**operation.attributes, **attributes},
    )


def _random(dtype, *shape):
    random = np.random.default_rng(shape)
    if dtype.is_float:
        return const(dtype, random.uniform(-1, 1, shape))
    limit = min(dtype.range[1], 1 << 20)
    return const(dtype, random.integers(-limit, limit, shape, endpoint=True))


def _zero_point(dtype, value):
    return const(dtype, [value if dtype is T.INT8 else 0])


def _convolution(operator, x_shape, weight_shape, out_shape, **window):
    def example(x, weight, out, acc):
        operands = [tensor(x, *x_shape), _random(weight, *weight_shape), _random(out, out_shape[-1])]
        zero_points = [_zero_point(x, -7), _zero_point(weight, 3)]
        return op(operator, operands + zero_points, tensor(out, *out_shape), acc_type=acc, local_bound=False, **window)

    return example


def _elementwise(operator, **attributes):
    return lambda t: op(operator, [tensor(t, 2, 1, 5), tensor(t, 1, 3, 5)], tensor(t, 2, 3, 5), **attributes)


def _comparison(operator):
    return lambda t: op(operator, [tensor(t, 2, 1, 5), tensor(t, 1, 3, 5)], tensor(T.BOOL, 2, 3, 5))


def _unary(operator):
    return lambda t: op(operator, [tensor(t, 3, 7)], tensor(t, 3, 7))


def _reduction(operator, **attributes):
    return lambda t: op(operator, [tensor(t, 2, 4, 3)], tensor(t, 2, 1, 3), axis=1, **attributes)


def rescale(source, target, multiplier=T.INT32, **flags):
    scale32 = multiplier is T.INT32
    scales = const(multiplier, np.array([0.51, 0.75, 0.99]) * multiplier.range[1] // 1)
    shifts = const(T.INT8, np.array([-1, 0, 2]) + multiplier.bits + max(min(source.bits, 16) - target.bits, 0))
    attributes = {"scale32": scale32, "rounding_mode": "DOUBLE_ROUND" if scale32 else "SINGLE_ROUND"}
    attributes |= {"per_channel": True, "input_unsigned": False, "output_unsigned": False} | flags
    operands = [tensor(source, 20, 3), scales, shifts, _zero_point(source, -9), _zero_point(target, 11)]
    return op("RESCALE", operands, tensor(target, 20, 3), **attributes)


def _resize(source, target):
    mode = "NEAREST" if source is target and source.is_integer else "BILINEAR"
    operands = [tensor(source, 1, 3, 4, 2), shape(4, 2, 2, 3), shape(-1, 0), shape(1, 0)]
    return op("RESIZE", operands, tensor(target, 1, 6, 3, 2), mode=mode)


def _multiply(source, target):
    shift = const(T.INT8, [3 if source is T.INT32 else 0])
    return op("MUL", [tensor(source, 2, 5), tensor(source, 1, 5), shift], tensor(target, 2, 5))


def _table(source, target):
    entries = _random(source, 256) if source is T.INT8 else const(source, np.arange(513) ** 2 // 9 - 9000)
    return op("TABLE", [tensor(source, 40), entries], tensor(target, 40))


def branching():
    x, y, a, b, c, d, total, rest = (tensor(T.INT32, 3) for _ in range(8))
    then_graph = graph([a, b], [total], op("ADD", [a, b], total), name="sum")
    else_graph = graph([c, d], [rest], op("SUB", [c, d], rest), name="difference")
    return op("COND_IF", [tensor(T.BOOL), x, y], tensor(T.INT32, 3), then_graph=then_graph, else_graph=else_graph)


def looping():
    """Doubles a tensor four times."""
    count, x, more = tensor(T.INT32), tensor(T.INT32, 3), tensor(T.BOOL)
    cond_graph = graph([count, x], [more], op("GREATER", [count, const(T.INT32, 0)], more), name="more")
    count, x, less, doubled = tensor(T.INT32), tensor(T.INT32, 3), tensor(T.INT32), tensor(T.INT32, 3)
    steps = op("SUB", [count, const(T.INT32, 1)], less), op("ADD", [x, x], doubled)
    body_graph = graph([count, x], [less, doubled], *steps, name="double")
    operands, results = [const(T.INT32, 4), tensor(T.INT32, 3)], [tensor(T.INT32), tensor(T.INT32, 3)]
    return op("WHILE_LOOP", operands, *results, cond_graph=cond_graph, body_graph=body_graph)


def accumulating(dtype=T.FP32):
    """Reads a variable, writes the input to it, and reads it again."""
    state = variable(dtype, [1, 2])
    return [
        op("VARIABLE_READ", [state], tensor(dtype, 2, name="before")),
        op("VARIABLE_WRITE", [tensor(dtype, 2)], state),
        op("VARIABLE_READ", [state], tensor(dtype, 2, name="after")),
    ]


_NAN = {"nan_mode": "PROPAGATE"}
_POOL = {"kernel": (3, 2), "stride": (2, 1), "pad": (1, 1, 0, 1)}
_WINDOW = {"pad": (1, 0, 2, 1), "stride": (2, 1), "dilation": (1, 2)}
_UNARY = "ABS BITWISE_NOT CEIL CLZ COS ERF EXP FLOOR IDENTITY LOG LOGICAL_NOT RECIPROCAL RSQRT SIGMOID SIN TANH"
_BINARY = """ADD BITWISE_AND BITWISE_OR BITWISE_XOR INTDIV LOGICAL_AND LOGICAL_LEFT_SHIFT LOGICAL_OR
    LOGICAL_RIGHT_SHIFT LOGICAL_XOR POW SUB"""

# Each takes the types of one row of the operator's table.
EXAMPLES = {
    **{name: _unary(name) for name in _UNARY.split()},
    **{name: _elementwise(name) for name in _BINARY.split()},
    **{name: _elementwise(name, **_NAN) for name in ("MAXIMUM", "MINIMUM")},
    **{name: _comparison(name) for name in ("EQUAL", "GREATER", "GREATER_EQUAL")},
    **{name: _reduction(name) for name in ("REDUCE_ALL", "REDUCE_ANY", "REDUCE_PRODUCT", "REDUCE_SUM")},
    **{name: _reduction(name, **_NAN) for name in ("REDUCE_MAX", "REDUCE_MIN")},
    "ARGMAX": lambda t, index: op("ARGMAX", [tensor(t, 2, 4, 3)], tensor(index, 2, 3), axis=1, **_NAN),
    "ARITHMETIC_RIGHT_SHIFT": _elementwise("ARITHMETIC_RIGHT_SHIFT", round=True),
    "AVG_POOL2D": lambda t, acc: op(
        "AVG_POOL2D",
        [tensor(t, 1, 5, 4, 2), _zero_point(t, 5), _zero_point(t, -3)],
        tensor(t, 1, 3, 4, 2),
        acc_type=acc,
        **_POOL,
    ),
    "CAST": lambda source, target: op("CAST", [tensor(source, 30)], tensor(target, 30)),
    "CLAMP": lambda t: op(
        "CLAMP", [tensor(t, 30)], tensor(t, 30), min_val=0, max_val=0.5 if t.is_float else 50, **_NAN
    ),
    "CONCAT": lambda t: op("CONCAT", [tensor(t, 2, 1), tensor(t, 2, 3)], tensor(t, 2, 4), axis=1),
    "COND_IF": branching,
    "CONV2D": _convolution("CONV2D", (1, 6, 4, 2), (3, 3, 2, 2), (1, 3, 5, 3), **_WINDOW),
    "CONV3D": _convolution(
        "CONV3D",
        (1, 3, 3, 4, 2),
        (3, 2, 1, 2, 2),
        (1, 3, 2, 3, 3),
        pad=(1, 0, 0, 0, 0, 1),
        stride=(1, 2, 1),
        dilation=(1, 1, 2),
    ),
    "DEPTHWISE_CONV2D": _convolution("DEPTHWISE_CONV2D", (1, 6, 4, 2), (3, 2, 2, 3), (1, 3, 5, 6), **_WINDOW),
    "FFT2D": lambda t: op(
        "FFT2D",
        [tensor(t, 2, 4, 8), tensor(t, 2, 4, 8)],
        tensor(t, 2, 4, 8),
        tensor(t, 2, 4, 8),
        inverse=True,
        local_bound=False,
    ),
    "GATHER": lambda t, index: op("GATHER", [tensor(t, 2, 5, 3), tensor(index, 2, 7)], tensor(t, 2, 7, 3)),
    "MATMUL": lambda a, b, out: op(
        "MATMUL", [tensor(a, 2, 3, 4), tensor(b, 2, 4, 5), _zero_point(a, 9), _zero_point(b, -4)], tensor(out, 2, 3, 5)
    ),
    "MAX_POOL2D": lambda t: op("MAX_POOL2D", [tensor(t, 1, 5, 4, 2)], tensor(t, 1, 3, 4, 2), **_POOL, **_NAN),
    "MUL": _multiply,
    "NEGATE": lambda t: op("NEGATE", [tensor(t, 30), _zero_point(t, 20), _zero_point(t, 30)], tensor(t, 30)),
    "PAD": lambda t: op("PAD", [tensor(t, 2, 3), shape(1, 0, 2, 1), const(t, [1])], tensor(t, 3, 6)),
    "RESCALE": rescale,
    "RESHAPE": lambda t: op("RESHAPE", [tensor(t, 2, 6), shape(3, 4)], tensor(t, 3, 4)),
    "RESIZE": _resize,
    "REVERSE": lambda t: op("REVERSE", [tensor(t, 2, 3)], tensor(t, 2, 3), axis=1),
    "RFFT2D": lambda t: op("RFFT2D", [tensor(t, 2, 4, 8)], tensor(t, 2, 4, 5), tensor(t, 2, 4, 5), local_bound=False),
    "SCATTER": lambda t, index: op(
        "SCATTER", [tensor(t, 2, 5, 3), tensor(index, 2, 4), tensor(t, 2, 4, 3)], tensor(t, 2, 5, 3)
    ),
    "SELECT": lambda t: op("SELECT", [tensor(T.BOOL, 4, 3), tensor(t, 1, 3), tensor(t, 4, 1)], tensor(t, 4, 3)),
    "SLICE": lambda t: op("SLICE", [tensor(t, 4, 5), shape(1, 2), shape(3, 2)], tensor(t, 3, 2)),
    "TABLE": _table,
    "TILE": lambda t: op("TILE", [tensor(t, 2, 3), shape(3, 2)], tensor(t, 6, 6)),
    "TRANSPOSE": lambda t: op("TRANSPOSE", [tensor(t, 2, 3, 4)], tensor(t, 4, 2, 3), perms=(2, 0, 1)),
    "TRANSPOSE_CONV2D": _convolution(
        "TRANSPOSE_CONV2D", (1, 3, 2, 2), (3, 3, 2, 2), (1, 7, 4, 3), out_pad=(-1, 1, 0, 1), stride=(2, 1)
    ),
    "WHILE_LOOP": looping,
}


def examples(operator):
    """An operation for each row of the operator's type table."""
    rows = [row for row, needs in OPERATORS[operator].table.rows.items() if needs != BEFORE_1_0 and not needs.draft]
    if operator == "RESCALE":
        rows = [row for row in rows if (row[0], row[2]) != (T.INT48, T.INT32)]
    return [EXAMPLES[operator](*row) for row in rows]


def example(operator):
    return examples(operator)[0]


def _computed_shape(operator, *operands, **attributes):
    """Repeats a tensor as often as an operation on shapes says, which must be twice."""
    times = tensor(T.SHAPE, 1, name="times")
    return [op(operator, operands, times, **attributes), op("TILE", [tensor(T.INT8, 3), times], tensor(T.INT8, 6))]


_IMAGE, _POOLED = tensor(T.INT8, 1, 5, 4, 2), tensor(T.INT8, 1, 3, 4, 2)
_POOL_OPERANDS = [shape(*sizes) for sizes in _POOL.values()]
_ZERO_POINTS = [const(T.INT8, [5]), const(T.INT8, [-3])]
DRAFTED = {
    "ARGMIN": [op("ARGMIN", [tensor(T.INT8, 2, 4, 3)], tensor(T.INT32, 2, 3), axis=1, **_NAN)],
    "INT64": [op("SUB", [tensor(T.INT64, 3), const(T.INT64, [(1 << 60) + 1])], tensor(T.INT64, 3))],
    "a new pair of types": [op("CAST", [tensor(T.BOOL, 5)], tensor(T.FP32, 5))],
    "an unsigned CAST": [op("CAST", [tensor(T.INT8, 9)], tensor(T.INT32, 9), input_unsigned=True)],
    "DIM": _computed_shape("DIM", tensor(T.INT8, 5, 2), axis=1),
    "SUB_SHAPE": _computed_shape("SUB_SHAPE", shape(5), shape(3)),
    "LOG2_CEIL_SHAPE": _computed_shape("LOG2_CEIL_SHAPE", shape(3)),
    "SLICE_SHAPE": _computed_shape("SLICE_SHAPE", shape(5, 2), const(T.INT32, [1]), const(T.INT32, [1])),
    "MAX_POOL2D_ADAPTIVE": [op("MAX_POOL2D_ADAPTIVE", [_IMAGE, *_POOL_OPERANDS], _POOLED, **_NAN)],
    "AVG_POOL2D_ADAPTIVE": [
        op("AVG_POOL2D_ADAPTIVE", [_IMAGE, *_ZERO_POINTS, *_POOL_OPERANDS], _POOLED, acc_type=T.INT32)
    ],
    "ROW_GATHER": [
        op("ROW_GATHER", [tensor(T.INT8, 2, 5, 3), tensor(T.INT32, 2, 2), const(T.INT32, [2])], tensor(T.INT8, 2, 4, 3))
    ],
    "MATMUL_T": [
        op("MATMUL_T", [tensor(T.INT8, 2, 3, 4), tensor(T.INT8, 2, 5, 4), *_ZERO_POINTS], tensor(T.INT32, 2, 3, 5))
    ],
}


def drafted(name):
    """Operations that only the 1.1 draft has."""
    return [replace(operation, draft=True) for operation in DRAFTED[name]]
