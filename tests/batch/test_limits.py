"""The limits on a run's work and memory, and on what is written."""

import numpy as np
import pytest

import nnspec
from nnspec.formats.tosa.writing import writer
from nnspec.model import limits
from nnspec.model.errors import LimitError
from nnspec.runtime.completing import completed
from tests.support import command, nnapi

F = 'def f(*shape): return ("TENSOR_FLOAT32", list(shape))\n'
CONVOLUTION = (
    F + 'Model().Operation("CONV_2D", Input("x", f(1, {0}, {0}, 1)), Input("w", f(1, {1}, {1}, 1)), '
    'Input("b", f(1)), 1, 1, 1, 0)'
    '.To(Output("y", f({2})))'
)
OUTPUTS = (
    F + 'x, m = Input("x", f(1, 8192)), Model()\n'
    'for _ in range({0}): m.Operation("TILE", x, [{1}, 1]).To(Output("y", f({2})))'
)
SEQUENCE = (
    F + 'cell = [Input(name, f(1, 1)) for name in "wr"] + [Input("b", f(1)), Input("h", f(1, 1))]\n'
    'Model().Operation("UNIDIRECTIONAL_SEQUENCE_RNN", Input("x", f({0}, 1, 1)), *cell, 1, 1)'
    '.To(Output("y", f({0}, 1, 1)))'
)


@pytest.mark.parametrize(
    ("spec", "limit", "chosen"),
    [
        (CONVOLUTION.format(2000, 1000, "1, 2000, 2000, 1"), "work", {}),
        (CONVOLUTION.format(2000, 1000, "0, 0, 0, 0"), "work", {}),
        (OUTPUTS.format(1000, 8192, "8192, 8192"), "memory", {}),
        (OUTPUTS.format(100, 8, "0, 0"), "memory", {"memory": 1 << 20}),
        (SEQUENCE.format(200_000), "loop-iterations", {}),
    ],
)
def test_a_run_past_a_limit_is_refused_whether_or_not_shapes_are_declared(spec, limit, chosen):
    with pytest.raises(LimitError, match=f"--limit {limit}="), limits.applied(nnspec.Limits(**chosen)):
        nnspec.run(nnspec.loads(spec)[0])


def _ones(*shape, kind="float32", value=1):
    return nnapi.tensor(np.full(shape, value), kind)


SLOW = {
    "integer products": ("BATCH_MATMUL", *[_ones(200, 200, kind="int32", value=1 << 24)] * 2, False, False),
    "a wide window": ("CONV_2D", _ones(1, 60, 60, 2), _ones(1, 30, 30, 2), _ones(1), 1, 1, 1, 0),
    "many taps": ("TRANSPOSE_CONV_2D", _ones(1, 2, 2, 1), _ones(1, 40, 40, 1), _ones(1), 0, 0, 0, 0, 1, 1, 0, False),
    "a long pool": ("MAX_POOL_2D", _ones(1, 1, 4000, 1), 1, 1, 1, 2000, 1, 0),
    "many steps": (
        "UNIDIRECTIONAL_SEQUENCE_RNN",
        _ones(1, 500, 1),
        *[_ones(1, 1)] * 2,
        _ones(1),
        _ones(1, 1),
        1,
        0,
    ),
}


@pytest.mark.parametrize("operands", SLOW.values(), ids=SLOW)
def test_what_numpy_does_slowly_counts_for_more_than_its_products(operands):
    with limits.applied(nnspec.Limits(work=50_000_000)):
        nnapi.run("BATCH_MATMUL", _ones(200, 200), _ones(200, 200), False, False)
        with pytest.raises(LimitError, match="--limit work="):
            nnapi.run(*operands)


@pytest.mark.parametrize("chosen", [{"tensor_elements": 50}, {"work": 10}, {"memory": 10}])
def test_a_lower_limit_holds_for_a_test_that_has_run(chosen):
    [test] = nnspec.loads(CONVOLUTION.format(9, 3, "1, 9, 9, 1"))
    test = completed(test)
    with pytest.raises(LimitError), limits.applied(nnspec.Limits(**chosen)):
        nnspec.run(test)


def test_a_translation_has_a_limit_on_its_operations(tmp_path):
    with pytest.raises(LimitError, match="operations"), limits.applied(nnspec.Limits(operations=100)):
        nnspec.convert(nnspec.loads(SEQUENCE.format(100)), "tosa", tmp_path)


@pytest.mark.parametrize("shape", ["8, 8192", "0, 0"])
@pytest.mark.parametrize("words", [["run"], ["convert", "--to", "vts"], ["convert", "--to", "tosa"]])
def test_too_much_output_is_refused_and_leaves_nothing(tmp_path, words, shape):
    (tmp_path / "t.mod.py").write_text(OUTPUTS.format(9, 8, shape))
    ended = command.nnspec(*words, "t.mod.py", "--limit", "output-size=1000000", cwd=tmp_path)
    assert (ended.status, "output-size" in ended.err) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["t.mod.py"]


def test_a_large_graph_is_not_written_as_text(tmp_path, monkeypatch):
    monkeypatch.setattr(writer, "MOST_IN_TEXT", 100)
    [outcome] = nnspec.convert(nnspec.load(command.BLUR), "tosa", tmp_path)
    assert any("test.json is left out" in note for note in outcome.notes)
    assert not (tmp_path / "blur" / "test.json").exists()
    assert nnspec.check(nnspec.load(tmp_path)[0])
