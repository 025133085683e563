"""Dynamic shapes: the sizes that are inferred are those that the same graphs declare when they are fixed."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import nnspec
from nnspec.graph.rewriting import graph_of, substituted
from nnspec.model.dtypes import TosaType as T
from nnspec.model.errors import InvalidError, Location, UnsupportedError
from nnspec.model.graph import OperatorSet, TosaTensor
from nnspec.model.testcase import TestCase
from nnspec.runtime.inference import sized
from nnspec.runtime.interpreter import execute
from tests.support import arm
from tests.support import tosa_graphs as g


def dynamic(*operations):
    graph = graph_of(OperatorSet.TOSA, operations)
    return TestCase("test", graph, (None,) * len(graph.inputs), (None,) * len(graph.outputs), Location(Path("test")))


def flattening():
    """Drops the first column of each of any number of rows, and lays the rest end to end."""
    rows, kept = g.tensor(T.INT32, -1, 3, name="rows"), g.tensor(T.INT32, -1, 2)
    return dynamic(
        g.op("SLICE", [rows, g.shape(0, 1), g.shape(-1, 2)], kept),
        g.op("RESHAPE", [kept, g.shape(-1)], g.tensor(T.INT32, -1)),
    )


@pytest.mark.parametrize("name", [*g.EXAMPLES, *(name for name in g.DRAFTED if name not in g.EXAMPLES)])
def test_every_size_is_found_again(name):
    test = g.case(*([g.example(name)] if name in g.EXAMPLES else g.drafted(name)))
    computed = [tensor for graph in test.graph.walk() for tensor in graph.tensors if tensor.data is None]
    unknown = {tensor: replace(tensor, shape=(-1,) * len(tensor.shape)) for tensor in computed}
    fixed = sized(replace(test, graph=substituted(test.graph, unknown)))
    assert [tensor.shape for tensor in fixed.graph.outputs] == [tensor.shape for tensor in test.graph.outputs]
    assert [values.tobytes() for values in execute(fixed)] == [values.tobytes() for values in execute(test)]


@pytest.mark.parametrize("values", [np.arange(6).reshape(2, 3), np.arange(6)])
def test_the_values_give_the_size(values):
    assert nnspec.run(flattening(), [values])[0].tolist() == [1, 2, 4, 5]


@pytest.mark.parametrize("values", [np.arange(8).reshape(2, 4), np.arange(7), np.arange(6).reshape(3, 2)])
def test_values_that_fit_no_size(values):
    with pytest.raises(InvalidError, match="the values have shape"):
        nnspec.run(flattening(), [values])


def test_a_seeded_size_is_1_and_the_converted_test_has_fixed_shapes(tmp_path):
    [outcome] = nnspec.convert(flattening(), "tosa", tmp_path)
    assert 'input "rows" has a dynamic shape, which is taken to be [1, 3]' in outcome.notes
    rows = np.load(tmp_path / "test" / "input-0.npy")
    assert arm.results(tmp_path / "test")[0].tolist() == rows[0, 1:].tolist()


def test_shapes_that_are_worked_out_become_constants(tmp_path):
    x, count, twice = g.tensor(T.INT8, -1), g.tensor(T.SHAPE, 1), g.tensor(T.SHAPE, 1)
    operations = [
        g.op("DIM", [x], count, axis=0),
        g.op("MUL_SHAPE", [count, g.shape(2)], twice),
        g.op("TILE", [x, twice], g.tensor(T.INT8, -1)),
    ]
    test = replace(dynamic(*(replace(each, draft=True) for each in operations)), inputs=(np.int8([7, 8]),))
    nnspec.convert(test, "tosa", tmp_path)
    assert arm.results(tmp_path / "test")[0].tolist() == [7, 8] * 4


def test_a_fixed_size_is_still_checked():
    test = dynamic(g.op("ABS", [g.tensor(T.INT32, -1, 2)], g.tensor(T.INT32, 4, -1)))
    with pytest.raises(InvalidError, match=r"has shape \[4, 2\].*\[3, 2\]"):
        nnspec.run(test, [np.zeros((3, 2), np.int32)])


def test_a_tensor_without_a_rank():
    x, y = (replace(g.tensor(T.INT32, -1), tosa=TosaTensor(unranked=True)) for _ in range(2))
    test = dynamic(g.op("ABS", [x], y))
    assert nnspec.run(test, [[[-1], [2]]])[0].tolist() == [[1], [2]]
    with pytest.raises(UnsupportedError, match="has no rank"):
        nnspec.run(test)
