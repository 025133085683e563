"""`nnspec test`, `reduce` and `coverage`, with Arm's model as the device."""

import json
import os
import subprocess
import time
from functools import partial
from xml.etree import ElementTree

import numpy as np
import pytest

import nnspec
from nnspec.judge.translation import to_tosa
from nnspec.model.arithmetic import Arithmetic, Rounding
from nnspec.runtime.interpreter import execute
from tests.support import arm, command, device
from tests.support import tosa_graphs as g
from tests.support.command import BLUR, EDGES, ROOT, relu, statuses

STROKES = ROOT / "examples" / "strokes.tflite"


@pytest.fixture
def on(tmp_path):
    """Run a command on a device with a fault, and give how it ended and each test's entry in the report."""

    def run(fault, *arguments, name="test", **options):
        common = ("--device", device.command(fault), "-o", tmp_path / "out", "--report", tmp_path / "report.json")
        ended = command.nnspec(name, *arguments, *common, **options)
        return ended, json.loads((tmp_path / "report.json").read_text())["tests"]

    return run


def test_a_sound_device_passes_every_kind_of_source_and_nothing_is_kept(on, tmp_path):
    ended, entries = on("none", EDGES, BLUR, STROKES)
    assert (ended.status, [entry["status"] for entry in entries]) == (0, ["ok"] * 3)
    assert not (tmp_path / "out").exists()


def test_a_failure_is_kept_with_a_command_that_repeats_it_until_it_passes(on, tmp_path):
    ended, [entry] = on("spoil", BLUR)
    folder = tmp_path / "out" / "blur"
    assert (ended.status, entry["status"], entry["outputs"][0]["count"]) == (1, "mismatch", 1)
    subprocess.run(["sh", folder / "repeat.sh"], check=False)
    assert np.count_nonzero(np.load(folder / "result-0.npy") != np.load(folder / "expected-0.npy")) == 1
    assert (folder / "again").is_dir()
    on("none", BLUR)
    assert not (folder / "desc.json").exists()


@pytest.mark.parametrize(("fault", "words"), [("abort", "died of a signal"), ("forget", "left no usable result")])
def test_a_device_that_gives_no_result_has_crashed(fault, words, on):
    ended, [entry] = on(fault, BLUR)
    assert (ended.status, entry["status"]) == (1, "crashed") and words in entry["reason"]


def test_a_timeout_ends_all_that_the_device_started(on, tmp_path):
    _, [entry] = on("hang", BLUR, "--timeout", 1.5, env={**os.environ, "PID_FILE": str(tmp_path / "pid")})
    assert "timeout" in entry["reason"]
    state = subprocess.run(["ps", "-o", "stat=", "-p", (tmp_path / "pid").read_text()], capture_output=True, text=True)
    assert state.stdout.strip()[:1] in ("", "Z")


def test_the_next_test_is_prepared_while_the_device_runs_and_each_keeps_its_own_results(tmp_path):
    def tests():
        yield from nnspec.load(BLUR)
        (tmp_path / "asked").touch()
        yield from nnspec.load(EDGES)

    waiting = f"""sh -c 'until [ -e "$0" ]; do sleep 0.01; done; exec "$@"' {tmp_path / "asked"}"""
    outcomes = nnspec.test(tests(), f"{waiting} {device.command('none')}", timeout=20)
    assert [(each.name, each.status) for each in outcomes] == [("blur", "ok"), ("edges", "ok")]


def test_among_tests_that_overlap_only_the_wrong_one_fails():
    convolution, pool, softmax = nnspec.layers(nnspec.load(EDGES)[0])
    outcomes = nnspec.test([pool, convolution, softmax], device.command("spoil-convolutions"))
    assert [(each.name, each.status) for each in outcomes] == [
        (pool.name, "ok"),
        (convolution.name, "mismatch"),
        (softmax.name, "ok"),
    ]


@pytest.mark.parametrize("fault", [nnspec.InvalidError("a bad file"), OSError("a lost disk")])
def test_a_fault_in_getting_the_next_test_is_raised(fault):
    def tests():
        yield from nnspec.load(BLUR)
        raise fault

    with pytest.raises(type(fault), match=str(fault)):
        nnspec.test(tests(), device.command("none"))


@pytest.mark.parametrize(("seconds", "reason"), [(0, "left no usable result"), (1.7, "passed its timeout")])
def test_the_timeout_counts_the_devices_time_however_long_the_next_test_takes(seconds, reason):
    def tests():
        yield from nnspec.load(BLUR)
        time.sleep(2)

    [outcome] = nnspec.test(tests(), f"sleep {seconds}", timeout=1)
    assert reason in outcome.reason and outcome.details.seconds <= 1


@pytest.mark.parametrize(("fault", "status"), [("none", "rejected"), ("accept", "mismatch"), ("abort", "crashed")])
def test_a_test_that_must_be_refused_passes_only_if_the_device_refuses_it(fault, status, on, tmp_path):
    broken = g.case(g.changed(g.examples("CLAMP")[0], min_val=5, max_val=-5), expect_failure=True)
    assert on(fault, arm.write_folder(broken, tmp_path / "broken"))[1][0]["status"] == status


def test_names_reach_the_device_as_single_words(on, tmp_path):
    spec = relu(tmp_path / "a b" / "t.mod.py", name="$(touch pwned); {out} 'x'")
    assert on("spoil", spec, cwd=tmp_path)[1][0]["status"] == "mismatch"
    subprocess.run(["sh", *(tmp_path / "out").glob("*/repeat.sh")], cwd=tmp_path, check=False)
    assert not [*tmp_path.rglob("pwned")]


def test_junit_and_known_failures(on, tmp_path):
    (tmp_path / "known.txt").write_text("\ufeffedges_layer1_conv_2d  # the last channel\r\nedges_layer3_softmax\r\n")
    run = (EDGES, "--per-layer", "--junit", tmp_path / "junit.xml")
    assert on("spoil-convolutions", *run)[0].status == 1
    cases = ElementTree.parse(tmp_path / "junit.xml").findall("*/testcase")
    assert [[child.tag for child in case][:1] for case in cases] == [["failure"], [], []]
    ended, _ = on("spoil-convolutions", *run, "--known-failures", tmp_path / "known.txt")
    assert ended.status == 0 and "now passes: edges_layer3_softmax" in ended.err
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("skipped") == "1"


@pytest.mark.parametrize(
    ("has", "lack"), [(("--profile", "fp"), "the int profile"), (("--extensions", "none"), "the doubleround extension")]
)
def test_only_what_the_device_has_is_run(has, lack, on):
    ended, [entry] = on("abort", BLUR, *has, "--skip-unsupported")
    assert (ended.status, entry["status"], entry["reason"]) == (0, "unsupported", f"needs {lack}")


def test_layers_are_chosen_by_tensor_or_operator_and_hold_the_references_values(tmp_path):
    for choice in (("--layer", "pooled"), ("--per-layer", "--op", "average_pool_2d")):
        command.nnspec("convert", EDGES, "--to", "tosa", *choice, "-o", tmp_path, "--report", tmp_path / "r.json")
        assert statuses(tmp_path / "r.json") == {"edges_layer2_average_pool_2d": "ok"}
    traced = nnspec.trace(nnspec.load(EDGES)[0])
    assert np.load(tmp_path / "edges_layer2_average_pool_2d" / "input-0.npy").tobytes() == traced["edges"].tobytes()
    assert arm.results(tmp_path / "edges_layer2_average_pool_2d")[0].tobytes() == traced["pooled"].tobytes()


def test_a_tosa_layer_keeps_its_rescale():
    [layer] = nnspec.layers(nnspec.load(BLUR)[0])
    assert [each.operator for each in layer.graph.operations] == ["CONV2D", "RESCALE"]


def rounding_once(test):
    return execute(test, arithmetic=Arithmetic(rounding=Rounding.SINGLE))


def test_many_failures_of_one_convention_are_one_fault():
    from nnspec.device.groups import faults

    outcomes = nnspec.test(nnspec.generate(30, op="CONV_2D,FULLY_CONNECTED", type="quant8"), rounding_once)
    [fault] = faults(outcomes)
    assert len(fault.failures) > 10 and "single rounding" in fault.cause


@pytest.mark.parametrize("given_as", [np.int8, np.uint8, np.int32])
def test_unsigned_results_are_judged_in_any_type_that_a_device_of_any_version_gives(given_as):
    [test] = nnspec.generate(1, op="RESHAPE", type="quant8")

    def device(ran, error):
        [result] = nnspec.run(ran)
        assert result.min() < 0
        return [(result.view(np.uint8) ^ error).astype(given_as)]

    outcomes = [nnspec.test(test, partial(device, error=error), tosa=True)[0] for error in (0, 0x80)]
    assert [str(outcome.status) for outcome in outcomes] == ["ok", "mismatch"]


def test_a_function_that_raises_or_returns_rubbish_has_crashed():
    [test] = nnspec.load(EDGES)
    for function in (lambda test: 1 / 0, lambda test: None, lambda test: [np.zeros(3)] * 2):
        assert nnspec.test(test, function)[0].status == "crashed"
    assert nnspec.test(test, nnspec.run)[0] and nnspec.test(test, nnspec.run, tosa=True)[0]


def losing_the_second_channel(test):
    def spoil(graph, operation, inputs, outputs):
        if operation.operator == "CONV_2D" and outputs[0].shape[-1] > 1:
            outputs[0].data = outputs[0].data.copy()
            outputs[0].data[..., 1] ^= 1

    return execute(test, observer=spoil)


def test_reduce_finds_the_layer_and_crops_it_while_it_still_fails():
    outcome = nnspec.reduce(nnspec.load(STROKES)[0], losing_the_second_channel)
    small = outcome.details.test
    assert not outcome and outcome.details.runs < 100
    assert [each.operator for each in small.graph.operations] == ["CONV_2D"]
    assert small.graph.outputs[0].shape == (1, 1, 1, 2)
    assert not nnspec.test(small, losing_the_second_channel)[0]
    assert nnspec.reduce(nnspec.load(STROKES)[0], nnspec.run)


def test_reduce_keeps_its_best_at_its_budget():
    outcome = nnspec.reduce(nnspec.load(STROKES)[0], losing_the_second_channel, most_runs=4)
    assert (outcome.details.runs, outcome.details.stopped) == (4, "out of runs")
    assert not nnspec.test(outcome.details.test, losing_the_second_channel)[0]


def test_reduce_writes_a_tosa_test_and_the_same_as_a_spec(on, tmp_path):
    ended, _ = on("spoil-convolutions", EDGES, name="reduce")
    [folder] = (tmp_path / "out").iterdir()
    [spec] = nnspec.load(folder / "reduced.mod.py")
    assert ended.status == 1 and nnspec.check(spec, exact=True)
    assert arm.results(folder)[0].tobytes() == to_tosa(spec).expected[0].tobytes() == spec.expected[0].tobytes()


def test_coverage_says_what_a_suite_has_and_lacks():
    printed = command.nnspec("coverage", EDGES).out
    rows = [line.split() for line in printed[printed.index("CONV_2D") :].splitlines()]
    assert any(row[:1] == ["stride"] and "1" in " ".join(row) and "2" in " ".join(row) for row in rows)
    assert "FLOAT16" in printed and "DEPTHWISE_CONV_2D" in printed
