from dataclasses import replace

import numpy as np
import pytest

import nnspec
from nnspec.model.dtypes import TosaType as T
from nnspec.model.errors import InvalidError, LimitError
from nnspec.runtime.interpreter import execute
from nnspec.runtime.seeding import with_seeded_inputs
from tests.support import tosa_graphs as g


def without_inputs(*operations):
    test = g.case(*operations)
    return replace(test, inputs=(None,) * len(test.inputs))


def test_a_complete_test_is_left_alone():
    test = g.case(g.example("ADD"))
    assert with_seeded_inputs(test, 3) is test


def test_only_missing_inputs_are_filled_and_noted():
    given = np.zeros(10)
    test = with_seeded_inputs(replace(without_inputs(g.example("ADD")), inputs=(given, None)), 7)
    assert test.inputs[0] is given
    assert test.notes == ('input "t" is random, from seed 7',)


def test_the_seed_decides():
    test = without_inputs(g.example("ADD"))
    first, again, other = (with_seeded_inputs(test, seed).inputs[0].tolist() for seed in (1, 1, 2))
    assert first == again != other


def test_bytes_use_their_whole_range():
    (values,) = with_seeded_inputs(
        without_inputs(g.op("IDENTITY", [g.tensor(T.INT8, 9000)], g.tensor(T.INT8, 9000))), 0
    ).inputs
    assert (values.min(), values.max()) == (-128, 127)


@pytest.mark.parametrize("operator", ["GATHER", "SCATTER", "INTDIV", "LOGICAL_LEFT_SHIFT", "POW", "LOG"])
def test_values_suit_their_operator_and_still_vary(operator):
    for seed in range(10):
        test = with_seeded_inputs(without_inputs(g.example(operator)), seed)
        assert np.isfinite(execute(test)[0]).all()
        assert all(len(np.unique(values)) > 1 for values in test.inputs)


def test_values_narrow_until_nothing_overflows():
    x, product, total = g.tensor(T.INT32, 500), g.tensor(T.INT32, 500), g.tensor(T.INT32, 1)
    square = g.op("MUL", [x, x, g.const(T.INT8, [1])], product)
    test = with_seeded_inputs(without_inputs(square, g.op("REDUCE_SUM", [product], total, axis=0)), 0)
    assert execute(test)[0].item() == ((test.inputs[0] ** 2 + 1) // 2).sum() > 500


@pytest.mark.parametrize(("shape", "error"), [((1 << 20, 1 << 20), LimitError), ((-2, 4), InvalidError)])
def test_sizes_that_cannot_be_filled(shape, error):
    with pytest.raises(error):
        g.case(g.op("ABS", [g.tensor(T.FP32, *shape)], g.tensor(T.FP32, *shape)))


def test_a_spec_without_an_example(tmp_path):
    spec = tmp_path / "lookup.mod.py"
    spec.write_text(
        'rows = Input("rows", ("TENSOR_INT32", [50]))\n'
        'table = Input("table", ("TENSOR_QUANT8_ASYMM", [4, 6], 0.5, 3))\n'
        'Model().Operation("EMBEDDING_LOOKUP", rows, table).To(Output("y", ("TENSOR_QUANT8_ASYMM", [50, 6], 0.5, 3)))\n'
    )
    test = with_seeded_inputs(nnspec.load(spec)[0], 0)
    rows, table = test.inputs
    assert set(rows.tolist()) == {0, 1, 2, 3}
    assert np.array_equal(execute(test)[0], table[rows])
