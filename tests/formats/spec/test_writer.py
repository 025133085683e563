import dataclasses

import numpy as np
import pytest

from nnspec.formats.spec import writer
from tests.support import specs


def content(test):
    """All of a test but the names of its operands, which are renumbered."""

    def bits(values):
        return None if values is None else (values.dtype, values.tobytes())

    def of_tensor(tensor):
        lifetime = tensor.omitted, tensor.shared_memory, tensor.subgraph and of_graph(tensor.subgraph)
        return tensor.dtype, tensor.shape, tensor.quantization, bits(tensor.data), lifetime

    def of_graph(graph):
        numbers = {}

        def of(tensors):
            return [(numbers.setdefault(tensor, len(numbers)), of_tensor(tensor)) for tensor in tensors]

        operations = [(each.operator, of(each.inputs), of(each.outputs)) for each in graph.operations]
        return operations, of(graph.inputs), of(graph.outputs), graph.relaxed

    marks = test.ignored, test.expect_failure, test.min_version, test.distribution_tolerance
    return test.name, of_graph(test.graph), list(map(bits, test.inputs + test.expected)), marks


def rewritten(tests, name):
    return specs.read("".join(writer.render(tests, name)), f"V1_1/{name}")


@pytest.mark.parametrize("path", specs.FIXTURES, ids=lambda path: path.name)
def test_a_written_spec_reads_back_the_same(path):
    tests = specs.read(path.read_text(), path.name)
    assert list(map(content, rewritten(tests, path.name))) == list(map(content, tests))


def test_a_long_list_is_written_once_and_wrapped():
    tests = specs.fixture("lifetimes")
    text = "".join(writer.render(tests, "lifetimes.mod.py"))
    assert len(tests) > 1
    assert text.count("0, 1, 4, 9, 16,") == 1
    assert max(len(line) for line in text.splitlines() if line.startswith(" ")) <= 120


def test_any_name_and_any_float_survive():
    (test,) = specs.read(r"""
        x = Input("model", ("TENSOR_FLOAT32", [3]))
        y = Output("\"\n\\ é\ud800 if", ("TENSOR_FLOAT32", [3]))
        Model().Operation("RELU", x).To(y)
        values = {x: [math.inf, -math.inf, math.nan], y: [5e-324, 1e308, 0.1]}
        Example(values, name="a'\"\nb").DisableLifeTimeVariation()
    """)
    noted = dataclasses.replace(test, notes=("one\nassert False",), inputs=(test.inputs[0].astype(np.float32),))
    (back,) = rewritten([noted], "t.mod.py")
    assert content(back) == content(test)
    assert [tensor.name for tensor in back.graph.tensors] == [tensor.name for tensor in test.graph.tensors]
    compile("".join(writer.render([noted], "t.mod.py")), "t.mod.py", "exec")
