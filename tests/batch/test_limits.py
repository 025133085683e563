"""The limits on a run's work and memory, and on what is written."""

import pytest

import nnspec
from nnspec.formats.tosa.writing import writer
from nnspec.model import limits
from nnspec.model.errors import LimitError
from nnspec.runtime.completing import completed
from tests.support import command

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
