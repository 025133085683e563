"""The library's functions."""

import pickle

import numpy as np
import pytest

import nnspec
from tests.support.command import BLUR, EDGES, relu, tree


def test_run_takes_inputs_as_a_list_or_by_name_and_leaves_the_test_alone(tmp_path):
    [test] = nnspec.load(str(relu(tmp_path / "t.mod.py")))
    assert nnspec.run(test, [[9, 11, 200]])[0].tolist() == [10, 11, 200]
    assert nnspec.run(test, {"x": np.uint8([30, 0, 0])})[0].tolist() == [30, 10, 10]
    assert nnspec.run(test)[0].tolist() == [10, 10, 20]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ([[1, 2]], r"shape \[2\], expected \[3\]"),
        ([[1, 2, 300]], "300 at position 2"),
        ([[1, 2, 2.5]], "2.5 at position 2"),
        ([[1, [2], 3]], "not an array"),
        ([["a", "b", "c"]], "cannot be TENSOR_QUANT8_ASYMM"),
        ([[1, 2, 3]] * 2, "2 inputs are given, but t has 1"),
        ({"z": [1, 2, 3]}, 'no input "z"'),
        (np.zeros(3), "not one array"),
    ],
)
def test_bad_inputs_raise_an_error_with_a_place(inputs, message, tmp_path):
    [test] = nnspec.load(relu(tmp_path / "t.mod.py"))
    with pytest.raises(nnspec.InvalidError, match=message) as raised:
        nnspec.run(test, inputs)
    assert raised.value.location.path == tmp_path / "t.mod.py"
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)


def test_missing_inputs_follow_the_seed():
    [test] = nnspec.load(BLUR)
    first, again, other = (nnspec.run(test, seed=seed)[0] for seed in (1, 1, 2))
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_an_outcome_is_true_only_when_the_check_passes(tmp_path):
    assert nnspec.check(nnspec.load(EDGES)[0], exact=True)
    outcome = nnspec.check(nnspec.load(relu(tmp_path / "t.mod.py", expected=(10, 13, 20)))[0])
    assert not outcome
    assert outcome.status == "mismatch" and "the worst is 10 at [1], expected 13" in outcome.reason


def test_expected_values_are_not_checked_against_random_inputs(tmp_path):
    spec = relu(tmp_path / "t.mod.py")
    spec.write_text(spec.read_text().replace("x: [0, 10, 20], ", ""))
    with pytest.raises(nnspec.InvalidError, match='none for input "x"'):
        nnspec.check(nnspec.load(spec)[0])


def test_convert_writes_what_it_can_before_it_raises(tmp_path):
    relu(tmp_path / "in" / "a.mod.py", operator="VENDOR_OP")
    relu(tmp_path / "in" / "b.mod.py")
    tests = nnspec.load(tmp_path / "in")
    with pytest.raises(nnspec.UnsupportedError, match="VENDOR_OP"):
        nnspec.convert(tests, to="tosa", out=tmp_path / "out")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["b"]
    outcomes = nnspec.convert(tests, to="tosa", out=tmp_path / "out", skip_unsupported=True)
    assert [outcome.status for outcome in outcomes] == ["unsupported", "ok"]


def test_an_unknown_target_lists_the_known_ones(tmp_path):
    with pytest.raises(nnspec.InvalidError, match="vts, tosa, mlir"):
        nnspec.convert(nnspec.load(EDGES), to="onnx", out=tmp_path)


def test_an_old_version_is_refused_where_the_target_cannot_have_one(tmp_path):
    with pytest.raises(nnspec.InvalidError, match=r"only TOSA 1\.0"):
        nnspec.convert(nnspec.load(EDGES), to="gtest", out=tmp_path, tosa_version="0.60")


def test_limits_hold_for_a_block():
    with nnspec.limited(nnspec.Limits(file_size=100)), pytest.raises(nnspec.LimitError, match="file-size"):
        nnspec.load(EDGES)
    assert nnspec.load(EDGES)


@pytest.mark.parametrize("target", ["vts", "tosa", "mlir", "gtest", "spec", "html"])
@pytest.mark.parametrize("source", [EDGES, BLUR])
def test_every_source_reaches_every_target(source, target, tmp_path):
    [outcome] = nnspec.convert(nnspec.load(source), to=target, out=tmp_path)
    assert outcome.status == "ok"
    assert list(tmp_path.glob(f"{outcome.name}*"))


def test_loads_reads_a_spec_or_a_graph_from_memory():
    for path in (EDGES, BLUR):
        [from_text], [from_file] = nnspec.loads(path.read_text(), path.name), nnspec.load(path)
        assert nnspec.run(from_text)[0].tobytes() == nnspec.run(from_file)[0].tobytes()


def test_load_can_go_on_past_a_bad_file(tmp_path):
    (tmp_path / "a.mod.py").write_text("x = (")
    relu(tmp_path / "b.mod.py")
    errors = []
    assert [test.name for test in nnspec.load(tmp_path, on_error=errors.append)] == ["b"]
    assert [error.location.path.name for error in errors] == ["a.mod.py"]


def test_values_come_in_their_own_type_and_shape():
    [test] = nnspec.load(EDGES)
    assert [(each.dtype, each.shape) for each in test.input_arrays] == [(np.uint8, (1, 6, 6, 1))]
    assert all(map(np.array_equal, test.expected_arrays, nnspec.run(test)))


def test_compare_places_a_fault_by_a_trace():
    [test] = nnspec.load(EDGES)
    traced = nnspec.trace(test)
    assert list(traced) == ["edges", "pooled", "direction"] and nnspec.compare(test, traced)
    traced["edges"][0, 0, 0, 0] += 9
    assert nnspec.compare(test, traced).reason.startswith("edges: CONV_2D is the first operation to diverge")


def test_a_relaxed_test_shares_its_twins_translation_but_not_its_tolerance(tmp_path):
    text = 'x, y = Input("x", ("TENSOR_FLOAT32", [2])), Output("y", ("TENSOR_FLOAT32", [2]))\n'
    text += 'Model().Operation("EXP", x).To(y)\nExample({x: [1, 2]}, {x: [3, 4]}).AddVariations("relaxed")'
    tests = nnspec.loads(text)
    nnspec.convert(tests, "tosa", tmp_path / "together")
    for test in tests:
        nnspec.convert(test, "tosa", tmp_path / "alone")
    assert len(tests) == 8 and tree(tmp_path / "together") == tree(tmp_path / "alone")
    assert len({path.read_bytes() for path in tmp_path.glob("alone/*_as_internal*/test.tosa")}) == 1


@pytest.mark.parametrize(("size", "status"), [(3, "rejected"), (2, "mismatch")])
def test_a_relaxed_test_that_must_fail_ends_as_it_would_alone(size, status, tmp_path):
    text = f'x, y = Input("x", ("TENSOR_FLOAT32", [2])), Output("y", ("TENSOR_FLOAT32", [{size}]))\n'
    text += 'Model().Operation("EXP", x).To(y)\nExample({x: [1, 2]}).AddVariations("relaxed").ExpectFailure()'
    tests = nnspec.loads(text)
    together = [(each.name, each.status, each.reason) for each in nnspec.convert(tests, "tosa", tmp_path)]
    assert together == [(test.name, status, nnspec.convert(test, "tosa", tmp_path)[0].reason) for test in tests]
