"""A result does not depend on how its inputs lie in memory. numpy up to 2.2.0 crashes on some views."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_strategies

import nnspec
from nnspec.graph.rewriting import substituted
from nnspec.model.dtypes import NnapiType, TosaType
from tests.support import specs
from tests.support import tosa_graphs as g

VIEWS = {
    "transposed": lambda x: x.T.copy().T,
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "strided": lambda x: np.stack([x, x], -1)[..., 0],
}
INTEGERS = [dtype for dtype in (*NnapiType, *TosaType) if dtype.is_integer]


def assert_same_on_views(test):
    expected = [result.tobytes() for result in nnspec.run(test)]
    for view in VIEWS.values():
        constants = [tensor for tensor in test.graph.tensors if tensor.data is not None and tensor.data.size > 1]
        graph = substituted(test.graph, {each: replace(each, data=view(each.constant.data)) for each in constants})
        inputs = tuple(x if x is None or x.size < 2 else view(x) for x in test.input_arrays)
        assert [result.tobytes() for result in nnspec.run(replace(test, graph=graph, inputs=inputs))] == expected


@pytest.mark.parametrize("operator", g.EXAMPLES)
def test_tosa_operators(operator):
    assert_same_on_views(g.case(*g.examples(operator)))


def test_generated_tests():
    for test in nnspec.generate(250, seed=3):
        assert_same_on_views(test)


@given(
    values=numpy_strategies.arrays(numpy_strategies.integer_dtypes(endianness="=") | st.just("u1"), (3, 4, 5)),
    view=st.sampled_from(list(VIEWS)),
    dtype=st.sampled_from(INTEGERS),
)
def test_narrowing_keeps_or_refuses_a_view(values, view, dtype):
    (low, high), listed = dtype.range, values.ravel().tolist()
    if low <= min(listed) and max(listed) <= high:
        assert dtype.narrow(VIEWS[view](values)).ravel().tolist() == listed
    else:
        with pytest.raises(nnspec.InvalidError):
            dtype.narrow(VIEWS[view](values))


@pytest.mark.parametrize("source", [TosaType.INT8, TosaType.INT16])
def test_a_cast_of_a_transposed_slice(source):
    values = np.arange(-60, 60).reshape(4, 5, 6)
    x, turned, part = g.tensor(source, 4, 5, 6), g.tensor(source, 6, 4, 5), g.tensor(source, 5, 3, 4)
    test = g.case(
        g.op("TRANSPOSE", [x], turned, perms=(2, 0, 1)),
        g.op("SLICE", [turned, g.shape(1, 1, 1), g.shape(5, 3, 4)], part),
        g.op("CAST", [part], g.tensor(TosaType.INT32, 5, 3, 4)),
    )
    assert nnspec.run(test, [values])[0].tolist() == values.transpose(2, 0, 1)[1:, 1:, 1:].tolist()


@pytest.mark.parametrize("expression", ["(a < 1000).all()", "np.less(a, 1000).all()", "1000 not in a"])
def test_a_spec_compares_a_view_with_a_large_number(expression):
    text = f"import numpy as np\na = np.zeros((4, 40, 40), np.int8)[:, ::2, :30]\nfound = bool({expression})"
    assert specs.variables(text)["found"] is True
