"""What Android 13's CPU executor gives, what it refuses, and where it contradicts its header."""

from pathlib import Path

import numpy as np
import pytest

import nnspec
from nnspec.model.errors import InvalidError
from nnspec.runtime import quirks
from tests.support import command
from tests.support.nnapi import case, omitted, result, run, tensor

ANSWERS = nnspec.load(Path(__file__).with_name("executor_answers.mod.py"))
ONE, ROW, NONE = tensor([[1]]), tensor([1]), omitted()
LSTM_WEIGHTS = [*[ONE] * 8, *[NONE] * 3, *[ROW] * 4, NONE, NONE]
COUPLED_WEIGHTS = [*[NONE, ONE, ONE, ONE] * 2, *[NONE] * 4, *[ROW] * 3, NONE, NONE]
SCALED = tensor([[1, 2]], "int32", 0.5)


def several(*kinds):
    return [result(kind) for kind in kinds]


def bidirectional(forward, backward, auxiliary=(NONE,) * 9):
    operands = tensor([[[1]]]), *forward, *backward, *[ONE] * 4, *auxiliary, 4, 0.0, 0.0, True, True, *[NONE] * 8
    return case("BIDIRECTIONAL_SEQUENCE_LSTM", *operands)


def quantized_lstm(bias=0, peephole=None, projection=None, state_scale=0.5):
    signal, weights = tensor([[1]], "int8", 0.5), tensor([[1]], "symm8", 0.5)
    peepholes = [omitted("int16") if peephole is None else tensor([peephole], "int16", 0.5)] * 3
    cell = [
        *[weights] * 8,
        *peepholes,
        *[tensor([bias], "int32")] * 4,
        projection or omitted("symm8"),
        omitted("int32"),
    ]
    state = signal, tensor([[1]], "int16", 2**-11)
    outs = [result("int8", state_scale), result("int16", 2**-11), result("int8", 0.5)]
    return case(
        "QUANTIZED_LSTM", signal, *cell, *state, *[omitted("int16")] * 4, 0.0, 0.0, *[0.1] * 4, 0, 0.5, out=outs
    )


def proposals(scores, most=-1):
    boxes = tensor(np.zeros((1, 1, 2, 4))), tensor([[0, 0, 4, 4]]), tensor([[50, 50]])
    operands = tensor(np.reshape(scores, (1, 1, 2, 1))), *boxes, 1.0, 10.0, 0, most, 0.5, 1.0, False
    return case("GENERATE_PROPOSALS", *operands, out=several("float32", "float32", "int32"))


@pytest.mark.parametrize("test", ANSWERS, ids=lambda test: test.name)
def test_the_executors_answers(test):
    assert nnspec.check(test, exact=True)


def test_a_limit_of_0_keeps_no_proposal():
    assert [each.shape for each in nnspec.run(proposals([0.1, 0.2], most=0))] == [(0,), (0, 4), (0,)]


def test_hard_swish_to_a_coarse_scale_is_one_off():
    x = tensor([0, 173, 255], "uint8", 0.003921569, 174)
    assert run("HARD_SWISH", x, out=result("uint8", 5.8823533, 109)).tolist() == [108, 108, 110]


@pytest.mark.parametrize(
    ("test", "message"),
    [
        (case("RESHAPE", SCALED, [2], out=result("int32")), "has scale 0 and zero point 0, expected 0.5"),
        (case("TOPK_V2", ROW, 1, out=[result(), result("int32", 0.25)]), "has scale 0.25"),
        (case("TRANSPOSE", tensor([[[1]]]), omitted("int32")), "only rank 2 needs no permutation"),
        (case("BATCH_MATMUL", ONE, ONE, False), "has 3 inputs, expected 4"),
        (case("LSH_PROJECTION", ONE, ONE, NONE, 2, out=result("int32")), "needs weights"),
        (case("LSH_PROJECTION", ONE, ONE, ROW, 3, out=result("int32")), "takes no weights"),
        (quantized_lstm(state_scale=0.25), "the output and the output state have scales"),
        (bidirectional(*[COUPLED_WEIGHTS] * 2, [tensor([[[1]]]), *[NONE, ONE, ONE, ONE] * 2]), "no input gate"),
    ],
)
def test_what_the_executor_refuses(test, message):
    with pytest.raises(InvalidError, match=message):
        nnspec.run(test)


def test_gather_and_slice_may_change_an_int32_scale():
    assert run("GATHER", SCALED, 1, [1], out=result("int32")).tolist() == [[2]]
    assert run("SLICE", SCALED, [0, 1], [1, 1], out=result("int32")).tolist() == [[2]]


def lstm(activation):
    return case("LSTM", ONE, *LSTM_WEIGHTS, ONE, ONE, activation, 0.0, 0.0, out=several(*["float32"] * 4))


def rnn(activation):
    return case("RNN", ONE, ONE, ONE, ROW, ONE, activation, out=several("float32", "float32"))


PROJECTED = [*LSTM_WEIGHTS[:-2], ONE, ROW]


@pytest.mark.parametrize(
    ("quirky", "plain", "words"),
    [
        (case("MUL", tensor([3e38]), tensor([2]), 0), case("MUL", tensor([3e38]), ROW, 0), "greatest finite"),
        (lstm(0), lstm(4), "by the cell gate"),
        (rnn(2), rnn(3), "crashes"),
        (bidirectional(PROJECTED, LSTM_WEIGHTS), bidirectional(PROJECTED, PROJECTED), "does not add"),
        (bidirectional(LSTM_WEIGHTS, PROJECTED), bidirectional(LSTM_WEIGHTS, LSTM_WEIGHTS), "crashes"),
        (quantized_lstm(bias=9), quantized_lstm(), "biases"),
        (quantized_lstm(peephole=9), quantized_lstm(peephole=0), "peepholes"),
        (quantized_lstm(projection=tensor([[1]], "symm8", 0.5)), quantized_lstm(), "crashes"),
        (proposals([0.5, 0.5]), proposals([0.5, 0.6]), "equal score"),
    ],
)
def test_quirks_are_noted(quirky, plain, words):
    [note] = quirks.notes(quirky, nnspec.run(quirky))
    assert words in note
    assert not quirks.notes(plain, nnspec.run(plain))


@pytest.mark.parametrize("action", [["check"], ["run"], ["convert", "--to", "vts"]])
def test_commands_show_the_note(tmp_path, action):
    (tmp_path / "t.mod.py").write_text(
        'x, y = Input("x", "TENSOR_FLOAT32", "{1}"), Output("y", "TENSOR_FLOAT32", "{1}")\n'
        'Model().Operation("ADD", x, x, 0).To(y)\n'
        'Example({x: [3e38], y: [float("inf")]}).DisableLifeTimeVariation()\n'
    )
    command.nnspec(*action, "t.mod.py", "--report", "report.json", cwd=tmp_path)
    assert "Android's CPU executor clamps" in (tmp_path / "report.json").read_text()
