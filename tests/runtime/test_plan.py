"""A run leaves nothing behind: a test that has run gives what a fresh copy gives, and is no larger."""

import copy
import gc
import pickle
import weakref
from dataclasses import replace

import numpy as np
import pytest

import nnspec
from nnspec.graph.rewriting import graph_of
from nnspec.model.arithmetic import NNAPI, Arithmetic, Rounding
from nnspec.model.dtypes import NnapiType, TosaType
from nnspec.model.graph import NnapiOperand, Operation, OperatorSet, Quantization
from nnspec.runtime.interpreter import execute
from nnspec.runtime.plan import Plan
from tests.support import nnapi
from tests.support import tosa_graphs as g

LAYER = """
def quant(shape, scale): return ("TENSOR_QUANT8_ASYMM", shape, scale, 128)
x, y = Input("x", quant([1, 40, 40, 3], 0.5)), Output("y", quant([1, 40, 40, 3], 4.0))
hidden = Internal("hidden", quant([1, 40, 40, 3], 2.0))
weights = Parameter("weights", quant([3, 1, 1, 3], 0.0625), list(range(123, 132)))
bias = %s("bias", ("TENSOR_INT32", [3], 0.03125, 0)%s)
model = Model()
model.Operation("CONV_2D", x, weights, bias, 1, 1, 1, 0).To(hidden)
model.Operation("ADD", hidden, x, 0).To(y)
"""
CONSTANT_BIAS, GIVEN_BIAS = LAYER % ("Parameter", ", [5, -70, 900]"), LAYER % ("Input", "")

WIDENING = """
def quant(shape): return ("TENSOR_QUANT8_ASYMM", shape, 1.0, 0)
x, y, tiled = Input("x", quant([1, 2])), Output("y", quant([0, 1])), Internal("tiled", quant([0, 0]))
times = Input("times", ("TENSOR_INT32", [2]))
weights, bias = Parameter("weights", quant([1, 4]), [1, 1, 1, 1]), Parameter("bias", ("TENSOR_INT32", [1], 1.0, 0), [0])
model = Model()
model.Operation("TILE", x, times).To(tiled)
model.Operation("FULLY_CONNECTED", tiled, weights, bias, 0).To(y)
"""


@pytest.mark.parametrize("text", [CONSTANT_BIAS, GIVEN_BIAS], ids=["constant bias", "given bias"])
def test_other_inputs_and_another_arithmetic(text):
    [used], random = nnspec.loads(text), np.random.default_rng(0)
    for arithmetic in (NNAPI, NNAPI, Arithmetic(rounding=Rounding.SINGLE), NNAPI):
        inputs = tuple(random.integers(0, 256, x.shape).astype(x.dtype.storage) for x in used.graph.inputs)
        again, fresh = (execute(replace(t, inputs=inputs), arithmetic=arithmetic) for t in (used, *nnspec.loads(text)))
        np.testing.assert_array_equal(again, fresh)


def test_another_shape_is_checked_again():
    [test] = nnspec.loads(WIDENING)
    assert nnspec.run(test, [[[1, 2]], [1, 2]])[0].tolist() == [[6]]
    assert nnspec.run(test, [[[1, 3]], [2, 2]])[0].tolist() == [[8], [8]]
    with pytest.raises(nnspec.InvalidError, match="expected a multiple of 4"):
        nnspec.run(test, [[[1, 2]], [1, 3]])


def test_no_intermediate_tensor_outlives_its_run():
    [test], seen = nnspec.loads(CONSTANT_BIAS), []
    test = replace(test, inputs=(np.zeros((1, 40, 40, 3), np.uint8),))
    for _ in range(3):
        execute(test, observer=lambda graph, operation, inputs, outputs: seen.append(weakref.ref(outputs[0].data)))
    gc.collect()
    assert [each() for each in seen] == [None] * 6


def test_a_run_adds_no_arrays_to_its_test():
    [test] = nnspec.loads(CONSTANT_BIAS)
    pickle.dumps(test, buffer_callback=(before := []).append, protocol=5)
    nnspec.run(test)
    pickle.dumps(test, buffer_callback=(after := []).append, protocol=5)
    assert len(after) == len(before) > 0


def test_a_copy_of_a_test_that_has_run_computes_with_its_own_weights():
    [test], [expected] = (
        nnspec.loads(CONSTANT_BIAS),
        nnspec.loads(CONSTANT_BIAS.replace("list(range(123, 132))", "[7] * 9")),
    )
    nnspec.run(test)
    twin = copy.deepcopy(test)
    nnspec.run(twin)
    twin.graph.operations[0].inputs[1].data[...] = 7
    np.testing.assert_array_equal(nnspec.run(twin), nnspec.run(expected))
    assert not np.array_equal(nnspec.run(twin), nnspec.run(test))


def _tosa_pair(**changes):
    first = g.example("TRANSPOSE")
    return first, g.changed(first, outputs={0: replace(first.outputs[0], **changes.pop("out", {}))}, **changes)


def _reshapes():
    x = g.tensor(TosaType.INT32, 2, 3)
    return [g.op("RESHAPE", [x, g.shape(*sizes)], g.tensor(TosaType.INT32, 6, 1)) for sizes in ((6, 1), (1, 6))]


def _same_types_for_two_operators():
    x = g.tensor(TosaType.INT32, 2)
    return [g.op(name, [x], g.tensor(TosaType.INT32, 2)) for name in ("ABS", "EXP")]


def _litert_pair(**changes):
    x = nnapi.tensor([1], "int8", 0.5)
    return [Operation("PRELU", (x, other), (nnapi.like(x),), litert=True) for other in (x, replace(x, **changes))]


ALIKE = {
    "attribute": _tosa_pair(perms=(0, 0, 0)),
    "shape": _tosa_pair(out={"shape": (1, 1, 1)}),
    "type": _tosa_pair(out={"dtype": TosaType.INT48}),
    "constant": _reshapes(),
    "operator": _same_types_for_two_operators(),
    "model's type": _litert_pair(dtype=NnapiType.TENSOR_FLOAT32),
    "model's omitted operand": _litert_pair(nnapi=NnapiOperand(omitted=True)),
    "model's missing scale": _litert_pair(quantization=Quantization()),
}


@pytest.mark.parametrize(("valid", "broken"), ALIKE.values(), ids=ALIKE)
def test_an_operation_is_checked_although_one_that_is_nearly_like_it_was(valid, broken):
    operator_set, plan = OperatorSet.NNAPI if valid.litert else OperatorSet.TOSA, Plan()
    plan.validate(graph_of(operator_set, [valid]))
    with pytest.raises(nnspec.Error):
        plan.validate(graph_of(operator_set, [broken]))
