"""`reduce` takes operations and outputs out of a network."""

import numpy as np

import nnspec
from nnspec.graph import flow
from tests.support import specs

CHAIN = """
x = Input("x", ("TENSOR_FLOAT32", [4]))
a, b, c = (Internal(name, ("TENSOR_FLOAT32", [4])) for name in "abc")
y, z = (Output(name, ("TENSOR_FLOAT32", [4])) for name in "yz")
model = Model().Operation("ABS", x).To(a).Operation("NEG", a).To(b).Operation("TANH", b).To(c)
model.Operation("SIN", c).To(y).Operation("EXP", y).To(z)
Example({x: [1, -2, 3, -4], y: None, z: None}).DisableLifeTimeVariation()
"""


def reduced(is_faulty):
    def device(test):
        return [np.add(values, is_faulty(test.graph), dtype=values.dtype) for values in nnspec.run(test)]

    [test] = specs.read(CHAIN)
    return nnspec.reduce(test, device).details.test.graph


def test_operations_between_two_that_fail_together_are_bypassed():
    def sine_depends_on_abs(graph):
        sines = [each.outputs[0] for each in graph.operations if each.operator == "SIN"]
        return any(each.operator == "ABS" for each in flow.needed(graph.operations, sines))

    assert [each.operator for each in reduced(sine_depends_on_abs).operations] == ["ABS", "SIN"]


def test_an_output_that_does_not_matter_is_dropped():
    def exp_follows_sin(graph):
        return [each.operator for each in graph.operations[-2:]] == ["SIN", "EXP"]

    assert [each.name for each in reduced(exp_follows_sin).outputs] == ["z"]
