"""No broken device passes, and no sound one fails."""

import json
import pickle
from xml.etree import ElementTree

import numpy as np
import pytest

import nnspec
from tests.support import arm, command, functions
from tests.support import tosa_graphs as g
from tests.support.command import BLUR, EDGES, STROKES, relu

CAST = """func.func @main(%x: tensor<2x{0}>) -> tensor<2x{1}> {{
  %y = "tosa.cast"(%x) : (tensor<2x{0}>) -> tensor<2x{1}>
  return %y : tensor<2x{1}>
}}"""


def negative():
    return g.case(g.changed(g.examples("CLAMP")[0], min_val=5, max_val=-5), expect_failure=True)


def test_a_device_that_cannot_start_passes_no_negative_test(on, tmp_path):
    ended, [entry] = on("sh -c 'echo error: no board; exit 1'", arm.write_folder(negative(), tmp_path / "broken"))
    assert (ended.status, entry["status"]) == (1, "crashed") and "no board" in entry["reason"]


def test_a_refusal_counts_once_the_function_has_run_a_valid_test_of_that_format():
    tests = [*nnspec.generate(1, op="ADD", invalid=True), negative()]

    def only_tosa(test):
        assert test.graph.operator_set == "TOSA"
        return nnspec.run(test)

    def only_softmax(test):
        assert functions.operators(test) == ["SOFTMAX"]
        return nnspec.run(test)

    assert [each.status for each in nnspec.test(tests, nnspec.run)] == ["rejected", "rejected"]
    assert [each.status for each in nnspec.test(tests, only_tosa)] == ["crashed", "rejected"]
    assert all(nnspec.test([tests[0], *nnspec.generate(1, op="SOFTMAX")], only_softmax))


@pytest.mark.parametrize(
    ("source", "target", "values"),
    [
        ("f32", "f16", [1.5, 0.1]),
        ("f32", "bf16", [1.5, 0.1]),
        ("i32", "f16", [1, 2049]),
        ("i32", "f32", [1, 2**31 - 1]),
    ],
)
def test_a_result_in_a_wider_type_must_hold_exactly_values_of_the_right_one(source, target, values):
    [test] = nnspec.loads(CAST.format(source, target), "cast.mlir")
    test = nnspec.TestCase(
        "cast", test.graph, (np.array(values, test.graph.inputs[0].dtype.storage),), (None,), test.location
    )
    assert not nnspec.test(test, lambda test: test.input_arrays)[0]
    assert nnspec.test(test, lambda test: [nnspec.run(test)[0].astype(np.float64)], exact=True)[0]
    with pytest.raises(nnspec.InvalidError, match="cannot hold"):
        nnspec.compare(test, test.input_arrays)


def test_a_function_gets_a_model_as_it_was_loaded_and_is_judged_by_its_arithmetic():
    [model], seen = nnspec.load(STROKES), []
    assert nnspec.test(model, lambda test: seen.append(test) or nnspec.run(model, test.input_arrays))[0]
    assert functions.operators(seen[0]) == functions.operators(model) and seen[0].arithmetic == model.arithmetic


def test_a_run_in_which_nothing_reaches_the_device_fails_everywhere(on, tmp_path):
    documents = ("--junit", tmp_path / "junit.xml", "--html", tmp_path / "run.html")
    ended, _ = on("none", BLUR, "--profile", "fp", "--skip-unsupported", *documents)
    assert ended.status == 1 and ElementTree.parse(tmp_path / "junit.xml").getroot().get("errors") == "1"
    assert 'class="reason invalid">The device ran no test' in (tmp_path / "run.html").read_text()


def test_a_model_without_layers_is_no_pass(on, tmp_path):
    (tmp_path / "m.mlir").write_text("func.func @main(%x: tensor<2xi8>) -> tensor<2xi8> { return %x : tensor<2xi8> }")
    ended, [entry] = on("true", tmp_path / "m.mlir", "--per-layer", "--skip-unsupported")
    assert ended.status == 1 and "no layers" in entry["reason"]


@pytest.mark.parametrize(("pattern", "status"), [("typo", 2), ("blur", 0)])
def test_a_shard_may_be_empty_only_if_another_is_not(pattern, status, on):
    assert on("none", EDGES, BLUR, "-k", pattern, "--shard", "1/2")[0].status == status


def test_a_known_failure_excuses_one_test_for_one_status(on, tmp_path):
    first, second = (relu(tmp_path / folder / "t.mod.py") for folder in "ab")

    def run(device, listing, *sources):
        (tmp_path / "known.txt").write_text(listing)
        ended, entries = on(device, *sources, "--known-failures", tmp_path / "known.txt")
        return ended.status, [entry.get("known", False) for entry in entries], " ".join(ended.err.split())

    status, known, said = run(functions.last_wrong, "t\ngone", first, second)
    assert (status, known) == (1, [False, False]) and '"t" names 2 tests' in said and '"gone" names no test' in said
    assert run(functions.last_wrong, "b/t.mod.py::t", first, second)[:2] == (1, [False, True])
    status, known, said = run("false", "t", first)
    assert (status, known) == (1, [False]) and 'list it as "t crashed"' in said
    on("false", first, second, "--list-failures", tmp_path / "listed.txt")
    assert run("false", (tmp_path / "listed.txt").read_text(), first, second)[:2] == (0, [True, True])


@pytest.mark.parametrize(("wrong", "passes"), [(128, True), (126, True), (129, False), (255, False)])
@pytest.mark.parametrize("format", [None, "tosa"])
def test_the_tolerance_counts_steps_of_the_values_as_they_are_meant(wrong, passes, format, tmp_path):
    [test] = nnspec.loads(relu(tmp_path / "t.mod.py").read_text().replace("[0, 10, 20]", "[255, 10, 127]"))

    def device(last, first=255):
        return lambda test: [np.array([first, 10, last], np.uint8).view(test.graph.outputs[0].dtype.storage)]

    assert bool(nnspec.test(test, device(wrong), tolerance=1, format=format)[0]) is passes
    assert not nnspec.test(test, device(127, first=0), tolerance=1, format=format)[0]


def test_a_pass_within_the_tolerance_says_how_many_were_off_and_by_which_convention(on):
    ended, [entry, *_] = on(functions.rounding_once, EDGES, "--per-layer", "--tolerance", 1)
    assert (ended.status, entry["tolerated"], entry["outputs"][0]["count"]) == (0, 4, 4)
    assert "single rounding" in entry["conventions"] and "single rounding" in ended.err


def test_an_outcome_holds_no_tensor():
    kind = ("TENSOR_QUANT8_ASYMM", [1 << 20], 1.0, 0)
    [test] = nnspec.loads(f"Model().Operation('RELU', Input('x', {kind})).To(Output('y', {kind}))")
    [outcome] = nnspec.test(test, functions.all_wrong)
    assert outcome.status == "mismatch" and len(pickle.dumps(outcome)) < 10_000


def test_junit_has_only_what_jenkinss_schema_allows(on, tmp_path):
    on(functions.two_errors, EDGES, "--junit", tmp_path / "junit.xml")
    allowed = {
        "testsuites": {"name", "time", "tests", "failures", "errors"},
        "testsuite": {"name", "time", "tests", "failures", "errors", "skipped"},
        "testcase": {"name", "time", "classname"},
        "error": {"type", "message"},
        "property": {"name", "value"},
        "properties": set(),
        "system-err": set(),
    }
    assert {each.tag: set(each.attrib) for each in ElementTree.parse(tmp_path / "junit.xml").iter()} == allowed
    assert json.loads((tmp_path / "report.json").read_text())["device"]["name"].endswith("two_errors")


def test_odd_names_are_no_error_of_nnspec(on, tmp_path):
    spec = relu(tmp_path / "caf\udce9.mod.py", name="n" * 300)
    spec.write_text(spec.read_text().replace('Output("y"', 'Output("y\\udc80\\ud800"'))
    for device in ("spoil", functions.last_wrong):
        ended, [entry] = on(
            device, spec, "--html", tmp_path / "run.html", "--junit", tmp_path / "junit.xml", errors="replace"
        )
        assert (ended.status, entry["status"]) == (1, "mismatch")
    assert command.nnspec("compare", spec, tmp_path, errors="replace").status == 2
