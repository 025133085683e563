"""Models that keep a state from run to run, against LiteRT's interpreter invoked again and again."""

from dataclasses import replace

import numpy as np
import pytest

import nnspec
from nnspec.formats.inputs import supplied
from nnspec.formats.tflite.writer import render
from nnspec.judge.translation import to_litert, to_tosa
from nnspec.model.graph import Tensor
from tests.support import arm, command, litert
from tests.support.litert import call
from tests.support.litert_cases import built
from tests.support.nnapi import result, tensor

STEPS = 3


def _handle():
    handle = Tensor("history", litert.RESOURCE, ())
    return handle, call("VAR_HANDLE", out=handle, options="VarHandle", sharedName="history")


def streaming(initialized=True):
    """The sum of each input and the one before it."""
    x, (handle, find), (early, find_early) = result(shape=(2,)), _handle(), _handle()
    start = litert.model([find_early, call("ASSIGN_VARIABLE", early, tensor([10, 20]), out=[])], outputs=[])
    earlier = replace(x)
    operations = [
        *[call("CALL_ONCE", out=[], options="CallOnce", initSubgraphIndex=1)] * initialized,
        find,
        call("READ_VARIABLE", handle, out=earlier),
        call("ASSIGN_VARIABLE", handle, x, out=[]),
        call("ADD", x, earlier, out=replace(x), options="Add"),
    ]
    return litert.model(operations, changed=litert.with_subgraphs(start)), [np.array([1, 2], np.float32)]


RECURRENT = [("SVDF", "int8"), ("SVDF", "float32"), ("UNIDIRECTIONAL_SEQUENCE_LSTM", "int8"), ("LSTM", "float32")]


@pytest.mark.parametrize("case", [None, *RECURRENT, ("BIDIRECTIONAL_SEQUENCE_RNN", "float32")], ids=str)
def test_steps_keep_the_state_in_a_run_in_a_written_model_and_in_tosa(case, tmp_path):
    content, first = built(*case, 0)[:2] if case else streaming()
    steps = [[np.roll(values, step) for values in first] for step in range(STEPS)]
    interpreter = litert.interpreter(content)
    interpreter.allocate_tensors()
    expected = [values for inputs in steps for values in litert.invoked(interpreter, inputs)]
    assert not np.array_equal(expected[-1], litert.results(content, steps[-1])[-1])

    inputs = [values for step in steps for values in step]
    test = supplied(nnspec.unroll(nnspec.loads(content)[0], STEPS), inputs, 0)
    on_arm = arm.results(arm.write_folder(to_tosa(test), tmp_path))
    for results in (nnspec.run(test), litert.results(render(to_litert(test).graph), inputs), on_arm):
        for got, wanted in zip(results, expected, strict=True):
            np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-4)


def test_the_command_takes_the_steps_along_a_first_axis(tmp_path):
    (tmp_path / "sum.tflite").write_bytes(streaming()[0])
    np.save(tmp_path / "stream.npy", np.array([[1, 2], [3, 4], [5, 6]], np.float32))
    assert (
        command.nnspec(
            "run", tmp_path / "sum.tflite", "--steps", 3, "--input", tmp_path / "stream.npy", "-o", tmp_path
        ).status
        == 0
    )
    assert [np.load(tmp_path / "sum" / f"result-{step}.npy").tolist() for step in range(3)] == [
        [11, 22],
        [4, 6],
        [8, 10],
    ]


def test_operations_on_variables_make_no_layers():
    [layer] = nnspec.layers(nnspec.loads(streaming()[0])[0])
    assert [operation.operator for operation in layer.graph.operations] == ["ADD"]
    assert layer.inputs[1].tolist() == [10, 20]


def test_a_variable_that_is_read_before_it_has_a_value_is_an_error():
    with pytest.raises(nnspec.InvalidError, match="read before it is assigned"):
        nnspec.run(nnspec.loads(streaming(initialized=False)[0])[0])
