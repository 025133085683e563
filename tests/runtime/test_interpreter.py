import tracemalloc
from itertools import pairwise

import numpy as np
import pytest

import nnspec
from nnspec.model.graph import Graph, Operation, OperatorSet
from nnspec.model.testcase import TestCase
from tests.support.nnapi import PLACE, result


def negations(*pairs, size=2):
    """A test of NEG operations, each from one name to another. `x` goes in and `y` comes out."""
    tensors = {name: result(shape=[size], name=name) for pair in pairs for name in pair}
    operations = tuple(Operation("NEG", (tensors[a],), (tensors[b],), location=PLACE) for a, b in pairs)
    graph = Graph("main", OperatorSet.NNAPI, (tensors["x"],), (tensors["y"],), operations)
    return TestCase("t", graph, (np.ones(size, np.float32),), (None,), PLACE)


def test_operations_run_in_the_order_of_their_data():
    assert nnspec.run(negations("by", "xa", "ab"))[0].tolist() == [-1, -1]


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (["xy", "ab", "ba"], "cycle"),
        (["xy", "xy"], '"y", which already has a value'),
        (["xa", "by"], '"b" is used, but is no input, constant or result'),
    ],
)
def test_a_broken_structure_is_invalid(pairs, message):
    with pytest.raises(nnspec.InvalidError, match=message):
        nnspec.run(negations(*pairs))


def test_each_tensor_is_freed_after_its_last_use():
    names = ["x", *map(str, range(100)), "y"]
    test = negations(*pairwise(names), size=100_000)
    tracemalloc.start()
    nnspec.run(test)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 30 * 400_000
