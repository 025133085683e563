"""The graph layer, on random graphs whose results numpy gives."""

import copy
import pickle
from dataclasses import replace

import numpy as np
import pytest

from nnspec.graph import flow, rewriting
from nnspec.model.dtypes import TosaType as T
from nnspec.model.graph import OperatorSet
from nnspec.runtime.interpreter import Interpreter
from tests.support import specs
from tests.support import tosa_graphs as g


def random_graph(seed):
    """Sums and differences in a shuffled order, and the value of every tensor."""
    random = np.random.default_rng(seed)
    values = {g.tensor(T.INT32, 2, name=f"x{n}"): random.integers(-9, 9, 2, np.int32) for n in range(3)}
    operations = []
    for number in range(8):
        a, b = (list(values)[at] for at in random.integers(len(values), size=2))
        name, function = [("ADD", np.add), ("SUB", np.subtract)][number % 2]
        operations.append(g.op(name, [a, b], g.tensor(T.INT32, 2, name=f"t{number}")))
        values[operations[-1].outputs[0]] = function(values[a], values[b])
    return rewriting.graph_of(OperatorSet.TOSA, [operations[at] for at in random.permutation(8)]), values


def assert_computes(graph, values):
    results = Interpreter().call(graph, [values[tensor] for tensor in graph.inputs])
    np.testing.assert_array_equal(results, [values[tensor] for tensor in graph.outputs])


@pytest.mark.parametrize("seed", range(10))
def test_a_part_gives_what_the_rest_reads_of_it(seed):
    graph, values = random_graph(seed)
    chosen, rest = graph.operations[:4], graph.operations[4:]
    part = rewriting.extracted(graph, chosen)
    assert_computes(part, values)
    assert set(flow.producers(chosen)) & {*flow.users(rest), *graph.outputs} == set(part.outputs)


@pytest.mark.parametrize("seed", range(10))
def test_pruning_keeps_just_what_an_output_needs(seed):
    graph, values = random_graph(seed)
    pruned = rewriting.pruned(replace(graph, outputs=graph.outputs[:1]))
    assert_computes(pruned, values)
    assert set(flow.producers(pruned.operations)) - set(flow.users(pruned.operations)) == set(pruned.outputs)


def test_a_substitution_reaches_the_models_that_a_spec_refers_to():
    test = specs.fixture("subgraphs")[0]
    *_, inner = test.graph.walk()
    old = inner.outputs[0]
    graph = rewriting.substituted(test.graph, {old: replace(old, name="new")})
    names = [tensor.name for each in graph.walk() for tensor in each.tensors]
    assert "new" in names
    assert len(names) == sum(len(each.tensors) for each in test.graph.walk())
    assert rewriting.substituted(test.graph, {}) is test.graph


def test_attributes_are_read_only_and_can_be_copied():
    operation = g.example("REVERSE")
    with pytest.raises(TypeError, match="read-only"):
        operation.attributes["axis"] = 1
    assert (
        pickle.loads(pickle.dumps(operation.attributes)) == copy.deepcopy(operation.attributes) == operation.attributes
    )
