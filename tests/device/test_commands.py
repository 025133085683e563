"""`nnspec test` and `coverage`, with a command or a function as the device."""

import json
import os
import subprocess
import time
from functools import partial
from xml.etree import ElementTree

import numpy as np
import pytest

import nnspec
from nnspec.device.groups import groups
from tests.support import arm, command, device, functions
from tests.support import tosa_graphs as g
from tests.support.command import BLUR, EDGES, STROKES, relu, statuses


def test_a_sound_device_passes_every_kind_of_source_and_nothing_is_kept(on, tmp_path):
    ended, entries = on("none", EDGES, BLUR, STROKES)
    assert (ended.status, [entry["status"] for entry in entries]) == (0, ["ok"] * 3)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(("fault", "words"), [("abort", "died of a signal"), ("forget", "left no usable result")])
def test_a_device_that_gives_no_result_has_crashed(fault, words, on):
    ended, [entry] = on(fault, BLUR)
    assert (ended.status, entry["status"]) == (1, "crashed") and words in entry["reason"]


def test_a_timeout_ends_all_that_the_device_started(on, tmp_path):
    _, [entry] = on("hang", BLUR, "--timeout", 1.5, env={**os.environ, "PID_FILE": str(tmp_path / "pid")})
    assert "timeout" in entry["reason"]
    assert device.has_ended((tmp_path / "pid").read_text())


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


@pytest.mark.parametrize("error", [nnspec.InvalidError("a bad file"), OSError("a lost disk")])
def test_an_error_in_getting_the_next_test_is_raised(error):
    def tests():
        yield from nnspec.load(BLUR)
        raise error

    with pytest.raises(type(error), match=str(error)):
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
    assert ElementTree.parse(tmp_path / "junit.xml").find("testsuite").get("skipped") == "1"


@pytest.mark.parametrize(
    ("has", "lack"), [(("--profile", "fp"), "the int profile"), (("--extensions", "none"), "the doubleround extension")]
)
def test_only_what_the_device_has_is_run(has, lack, on):
    ended, [entry] = on("abort", BLUR, *has, "--skip-unsupported")
    assert (ended.status, entry["status"], entry["reason"]) == (1, "unsupported", f"needs {lack}")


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


def test_many_failures_of_one_convention_are_one_group():
    outcomes = nnspec.test(nnspec.generate(30, op="CONV_2D,FULLY_CONNECTED", type="quant8"), functions.rounding_once)
    [group] = groups(outcomes)
    assert len(group.failures) > 10 and "single rounding" in group.cause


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


def test_coverage_says_what_a_suite_has_and_lacks():
    printed = command.nnspec("coverage", EDGES).out
    rows = [line.split() for line in printed[printed.index("CONV_2D") :].splitlines()]
    assert any(row[:1] == ["stride"] and "1" in " ".join(row) and "2" in " ".join(row) for row in rows)
    assert "FLOAT16" in printed and "DEPTHWISE_CONV_2D" in printed


def test_a_child_of_the_device_ends_with_it(tmp_path):
    nnspec.test(nnspec.load(BLUR), f"""sh -c 'sleep 60 & echo $! > "$0"' {tmp_path / "pid"}""")
    assert device.has_ended((tmp_path / "pid").read_text())


def test_endless_messages_keep_their_first_error_and_take_little_room(on, tmp_path):
    ended, [entry] = on("sh -c 'echo error: no tiles; yes | head -c 20000000; echo the end; exit 1'", BLUR)
    kept = (tmp_path / "out" / "blur" / "messages.txt").read_text()
    assert entry["message"] == "error: no tiles" and "error: no tiles" in ended.out
    assert kept.endswith("the end\n") and len(kept) < 1 << 20


def test_a_command_says_that_it_does_not_support_a_test(on):
    ended, [entry] = on("sh -c 'echo no int8 here; exit 77'", BLUR, "--skip-unsupported")
    assert entry["status"] == "unsupported" and "no int8 here" in entry["reason"]
    assert ended.status == 1 and "ran no test" in ended.err


@pytest.mark.parametrize("format", ["tosa", "mlir"])
def test_a_source_in_the_devices_format_reaches_it_as_its_own_bytes(format, tmp_path):
    nnspec.convert(nnspec.load(BLUR), format, tmp_path)
    source = tmp_path / "blur" / f"test.{format}"
    source.write_bytes(source.read_bytes() + (b"\0" * 8 if format == "tosa" else b"// mine\r\n"))
    [test], same = nnspec.load(source), f"cmp {source} {{graph}}"
    assert nnspec.test(test, same, format=format, compile_only=True)[0]
    assert not nnspec.test(nnspec.layers(test), same, format=format, compile_only=True)[0]
    assert not nnspec.test(test, same, format=format, compile_only=True, tosa_version="1.1")[0]


def test_raw_inputs_are_the_values_with_no_header(tmp_path):
    [test] = nnspec.load(EDGES)
    copying = f"""sh -c 'cp "$(dirname "$0")"/* {tmp_path}' {{desc}}"""
    assert nnspec.test(test, copying, raw_inputs=True, compile_only=True)[0]
    assert json.loads((tmp_path / "desc.json").read_text())["ifm_file"] == ["input-0.bin"]
    assert (tmp_path / "input-0.bin").read_bytes() == test.input_arrays[0].tobytes()


def test_what_a_device_is_given_counts_against_the_output_size(on):
    ended, [entry] = on("none", EDGES, "--limit", "output-size=1000")
    assert ended.status == 2 and "output-size" in entry["reason"]


def test_a_sample_is_the_same_in_shards_and_changes_with_the_seed(on, tmp_path):
    specs = [relu(tmp_path / f"t{number}.mod.py") for number in range(8)]

    def names(*more):
        return {entry["name"] for entry in on("true", *specs, "--compile-only", "--sample", 3, *more)[1]}

    whole = names()
    assert len(whole) == 3 and whole == names("--shard", "1/2") | names("--shard", "2/2") != names("--seed", 1)


def test_a_system_without_process_groups_gets_a_clear_refusal(monkeypatch):
    monkeypatch.delattr(os, "killpg")
    with pytest.raises(nnspec.InvalidError, match="on Windows, use WSL"):
        nnspec.test(nnspec.load(BLUR), "true")
    assert nnspec.test(nnspec.load(BLUR), nnspec.run)[0]
