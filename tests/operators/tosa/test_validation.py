"""Graphs that break a rule, and values that the specification calls unpredictable."""

from dataclasses import replace

import numpy as np
import pytest

from nnspec.model import limits
from nnspec.model.dtypes import TosaType as T
from nnspec.model.errors import InvalidError, LimitError, UnsupportedError
from nnspec.model.graph import TosaTensor
from nnspec.runtime.interpreter import execute
from nnspec.runtime.plan import validate
from tests.support import arm
from tests.support import tosa_graphs as g
from tests.support.tosa_graphs import changed, const, example, shape, tensor

LOW, HIGH = T.INT32.range


def fault(operator, message, inputs=None, outputs=None, **attributes):
    return pytest.param(changed(example(operator), inputs, outputs, **attributes), message, id=f"{operator}: {message}")


ERRORS = [
    fault("ADD", 'input2 "t" is FP32, expected INT32', {1: tensor(T.FP32, 1, 3, 5)}),
    fault("ADD", "do not broadcast", {1: tensor(T.INT32, 3, 5)}),
    fault("ADD", "do not broadcast", {1: tensor(T.INT32, 1, 3, 4)}),
    fault("ADD", r"expected \[2, 3, 5\]", outputs={0: tensor(T.INT32, 2, 4, 5)}),
    fault("ABS", "they must be equal", outputs={0: tensor(T.INT32, 7, 3)}),
    fault("ARGMAX", "axis is 3", axis=3),
    fault("AVG_POOL2D", "acc_type is FP32, expected INT32", acc_type=T.FP32),
    fault("AVG_POOL2D", "less than the kernel", pad=(3, 1, 0, 1)),
    fault("CAST", "is FP16, expected INT8 or INT16 or INT32", outputs={0: tensor(T.FP16, 30)}),
    fault("CLAMP", "in order", min_val=60),
    fault("CONCAT", "only along axis 1", {1: tensor(T.BOOL, 3, 3)}),
    fault("COND_IF", "expected one BOOL", {0: tensor(T.BOOL, 2)}),
    fault("COND_IF", "of the inputs of then_graph", {1: tensor(T.INT32, 4)}),
    fault("CONV2D", "IC must be the same", {1: const(T.INT8, np.ones((3, 3, 2, 1)))}),
    fault("CONV2D", "expected rank 4", {0: tensor(T.INT8, 6, 4, 2)}),
    fault("CONV2D", "has 2 values, expected 1 or 3", {2: const(T.INT32, [1, 2])}),
    fault("CONV2D", "a multiple of the stride, 3", stride=(3, 1)),
    fault("CONV2D", "dilation is .* at least 1", dilation=(0, 1)),
    fault("CONV2D", "pad is .* at least 0", pad=(-1, 0, 2, 1)),
    fault("CONV2D", "stride has 1 values, expected 2", stride=(1,)),
    fault(
        "CONV2D", "only INT8 may have a zero point", {1: const(T.INT4, np.ones((3, 3, 2, 2))), 4: const(T.INT4, [1])}
    ),
    fault("DEPTHWISE_CONV2D", r"expected \[1, 3, 5, 6\]", outputs={0: tensor(T.INT32, 1, 3, 5, 3)}),
    fault("MATMUL", "C must be the same", {1: tensor(T.INT8, 2, 3, 5)}),
    fault("PAD", "at least 0", {1: shape(-1, 2, 2, 1)}),
    fault("REDUCE_SUM", r"expected \[2, 1, 3\]", outputs={0: tensor(T.INT32, 2, 2, 3)}),
    fault("RESCALE", "both be unsigned", input_unsigned=True, output_unsigned=True),
    fault("RESCALE", "DOUBLE_ROUND needs scale32", rounding_mode="DOUBLE_ROUND"),
    fault("RESHAPE", "has 12 elements", {1: shape(3, 5)}, {0: tensor(T.BOOL, 3, 5)}),
    fault("RESHAPE", "is INT48", {0: tensor(T.INT48, 2, 6)}, {0: tensor(T.INT48, 3, 4)}),
    fault("RESIZE", "the offset of axis 1 is -5", {2: shape(-5, 0)}),
    fault("RESIZE", "widen with BILINEAR", mode="BILINEAR"),
    fault("RFFT2D", "powers of two", {0: tensor(T.FP32, 2, 4, 9)}),
    fault("SLICE", "pass the end", {1: shape(2, 2)}),
    fault("TILE", r"expected \[4, 6\]", {1: shape(2, 2)}),
    fault("TRANSPOSE", "each axis once", perms=(2, 0, 0)),
    fault("TRANSPOSE_CONV2D", "trims as much as", out_pad=(-3, 3, 0, 1)),
    fault("WHILE_LOOP", "of the outputs is INT32", outputs={1: tensor(T.INT32, 4)}),
]


@pytest.mark.parametrize(("operation", "message"), ERRORS)
def test_error(operation, message, tmp_path):
    test = g.case(operation, expect_failure=True)
    with pytest.raises(InvalidError, match=f"{operation.operator}: .*{message}"):
        validate(test.graph)
    assert arm.status(arm.write_folder(test, tmp_path)) != arm.VALID
    assert arm.describe(tmp_path)["expected_failure"]


def test_counts_and_sizes():
    add = example("ADD")
    for operation, message in [
        (replace(add, inputs=add.inputs[:1]), "has 1 input, expected 2: input1, input2"),
        (replace(add, outputs=()), "has 0 outputs, expected 1"),
        (changed(add, {0: tensor(T.INT32, 2, 0, 5)}), "every size must be at least 1"),
        (changed(g.examples("MAXIMUM")[-1], nan_mode="UNKNOWN"), "nan_mode is UNKNOWN"),
    ]:
        with pytest.raises(InvalidError, match=message):
            validate(g.graph(operation.inputs, operation.outputs, operation))


def _one(operator, dtype, *more, **attributes):
    return g.op(operator, [tensor(dtype, 1), *more], tensor(dtype, 1), **attributes)


def _two(operator, dtype, *more, **attributes):
    return _one(operator, dtype, tensor(dtype, 1), *more, **attributes)


def _dot(terms):
    operands = [tensor(T.INT8, 1, 1, terms), tensor(T.INT8, 1, terms, 1), const(T.INT8, [-128]), const(T.INT8, [0])]
    return g.op("MATMUL", operands, tensor(T.INT32, 1, 1, 1))


_RUN = 66_400  # this many products of 255 and 127 pass 2**31
_ZERO = const(T.INT32, [0])


@pytest.mark.parametrize(
    ("operation", "inputs", "message"),
    [
        (_two("ADD", T.INT32), [[HIGH], [1]], "2147483648 .* overflow of INT32"),
        (_two("SUB", T.INT32), [[LOW], [1]], "overflow"),
        (_one("ABS", T.INT32), [[LOW]], "overflow"),
        (_one("NEGATE", T.INT32, _ZERO, _ZERO), [[LOW]], "overflow"),
        (_two("MUL", T.INT32, const(T.INT8, [1])), [[HIGH], [4]], "overflow"),
        (_two("MUL", T.INT32, const(T.INT8, [64])), [[1], [1]], "shift"),
        (_two("INTDIV", T.INT32), [[1], [0]], "divisor"),
        (_two("INTDIV", T.INT32), [[LOW], [-1]], "overflow"),
        (_two("LOGICAL_LEFT_SHIFT", T.INT8), [[1], [8]], "from 0 to 7"),
        (_two("ARITHMETIC_RIGHT_SHIFT", T.INT16, round=False), [[1], [-1]], "from 0 to 15"),
        (_two("POW", T.FP32), [[-1], [2]], "base"),
        (_two("POW", T.FP32), [[0], [0]], "power of 0"),
        (g.op("CAST", [tensor(T.FP32, 1)], tensor(T.INT8, 1)), [[np.nan]], "no integer value"),
        (g.op("REDUCE_SUM", [tensor(T.INT32, 3)], tensor(T.INT32, 1), axis=0), [[HIGH, 1, -5]], "overflow"),
        (example("GATHER"), [np.ones(30), [5] * 14], "an index .* from 0 to 4"),
        (example("SCATTER"), [np.ones(30), [0, 1, 2, 1, 0, 1, 2, 3], np.ones(24)], "repeats"),
        (changed(example("CONV2D"), {2: const(T.INT32, [HIGH, HIGH, HIGH])}), [np.arange(48)], "overflow"),
        (_dot(2 * _RUN), [[127] * 2 * _RUN, [127] * _RUN + [-127] * _RUN], "overflow"),
        (changed(g.rescale(T.INT32, T.INT8), {2: const(T.INT8, [31, 31, 10])}), [[512] * 60], r"\[0, 2\] .* more bits"),
        (changed(g.rescale(T.INT8, T.INT8), {2: const(T.INT8, [31, 31, 63])}), [[0] * 60], "from 2 to 62"),
        (changed(g.rescale(T.INT48, T.INT32, T.INT16), {2: const(T.INT8, [2] * 3)}), [[1 << 30] * 60], "overflow"),
        (changed(g.examples("TABLE")[1], {1: const(T.INT16, [-20000, 20000] * 256 + [0])}), [[0] * 40], "a step"),
        (
            g.op("VARIABLE_READ", [replace(tensor(T.FP32, 1), tosa=TosaTensor(variable="v"))], tensor(T.FP32, 1)),
            None,
            "before it has",
        ),
    ],
)
def test_unpredictable(operation, inputs, message):
    with pytest.raises(InvalidError, match=f"{operation.operator}: the result is unpredictable: .*{message}"):
        execute(g.case(operation, inputs=inputs))


def test_terms_that_cancel_in_time_do_not_overflow():
    assert execute(g.case(_dot(2 * _RUN), inputs=[[127] * 2 * _RUN, [127, -127] * _RUN]))[0].item() == 0


@pytest.mark.parametrize(("order", "overflows"), [(np.repeat, True), (np.tile, False)])
def test_partial_sums_of_pooling(order, overflows):
    side, zero = 400, const(T.INT16, [0])
    window = {"kernel": (side, side), "stride": (1, 1), "pad": (0, 0, 0, 0), "acc_type": T.INT32}
    pool = g.op("AVG_POOL2D", [tensor(T.INT16, 1, side, side, 1), zero, zero], tensor(T.INT16, 1, 1, 1, 1), **window)
    test = g.case(pool, inputs=[order([32000, -31990], side * side // 2)])
    if overflows:
        with pytest.raises(InvalidError, match="overflow"):
            execute(test)
    else:
        assert execute(test)[0].item() == 5


def test_a_fault_in_a_branch_that_never_runs():
    branch = example("COND_IF")
    (subtract,) = branch.attributes["else_graph"].operations
    broken = replace(branch.attributes["else_graph"], operations=(replace(subtract, operator="POW"),))
    with pytest.raises(InvalidError, match="POW"):
        execute(g.case(changed(branch, {0: const(T.BOOL, True)}, else_graph=broken)))


def test_a_rule_on_an_operand_that_is_only_known_when_running():
    negate = _one("NEGATE", T.INT32, tensor(T.INT32, 1), _ZERO)
    assert execute(g.case(negate, inputs=[[3], [0]]))[0].item() == -3
    with pytest.raises(InvalidError, match="only INT8 may have a zero point"):
        execute(g.case(negate, inputs=[[3], [1]]))


def test_loops_are_limited():
    with limits.applied(limits.Limits(loop_iterations=3)), pytest.raises(LimitError, match="loop-iterations"):
        execute(g.case(g.looping(), inputs=[[1, 2, 3]]))


def test_custom_is_unsupported():
    custom = g.op("CUSTOM", [tensor(T.FP32, 1)], tensor(T.FP32, 1), operator_name="blur", domain_name="acme")
    with pytest.raises(UnsupportedError, match="blur"):
        execute(g.case(custom))
