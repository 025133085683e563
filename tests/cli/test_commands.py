"""The command line's contract: outputs, the report, messages and exit statuses."""

import json
import os
import pty
import subprocess

import numpy as np
import pytest

from tests.support import arm
from tests.support.command import BLUR, COMMAND, EDGES, ROOT, nnspec, relu, statuses


def test_run_writes_and_lists_results_and_says_when_inputs_are_random(tmp_path):
    ended = nnspec("run", EDGES, BLUR, "-o", tmp_path)
    assert ended.status == 0
    assert "pooled" in ended.out and "[1, 2, 2, 2]" in ended.out and "29 to 75" in ended.out
    assert 'blur: input "image" is random, from seed 0' in ended.err
    assert ended.err.splitlines()[-1].startswith("2 tests: 2 ok")
    assert np.load(tmp_path / "edges/result-1.npy").dtype == np.uint8


def test_the_example_converts_to_a_folder_that_gives_its_answers_on_arms_model(tmp_path):
    assert nnspec("convert", EDGES, "--to", "tosa", "-o", tmp_path).status == 0
    pooled, direction = (values.view(np.uint8).ravel().tolist() for values in arm.results(tmp_path / "edges"))
    assert f"pooled: {pooled}" in EDGES.read_text() and f"direction: {direction}" in EDGES.read_text()
    assert nnspec("check", tmp_path).status == 0


def test_each_status_is_reported_and_one_bad_file_stops_no_other(tmp_path):
    relu(tmp_path / "a.mod.py")
    relu(tmp_path / "b.mod.py", expected=(10, 10, 22))
    relu(tmp_path / "c.mod.py", operator="VENDOR_OP")
    relu(tmp_path / "d.mod.py", operator="ADD", negative=True)
    relu(tmp_path / "e.mod.py", negative=True)
    (tmp_path / "f.mod.py").write_text("model = (")
    ended = nnspec("check", tmp_path, "--report", tmp_path / "report.json")
    assert ended.status == 2
    assert list(statuses(tmp_path / "report.json").items()) == list(
        zip("abcdef", ["ok", "mismatch", "unsupported", "rejected", "mismatch", "invalid"], strict=True)
    )
    assert "1 of 3 values differ; the worst is 20 at [2], expected 22" in ended.err


@pytest.mark.parametrize(
    ("spec", "flags", "status"),
    [
        ({"expected": (10, 10, 21)}, [], 0),
        ({"expected": (10, 10, 21)}, ["--exact"], 1),
        ({"operator": "VENDOR_OP"}, [], 1),
        ({"operator": "VENDOR_OP"}, ["--skip-unsupported"], 0),
        ({"operator": "ADD", "negative": True}, [], 0),
        ({"expected": ()}, [], 2),
        ({}, ["-k", "nothing"], 2),
        ({}, ["-k", "("], 2),
        ({}, ["--shard", "3/2"], 2),
        ({}, ["--limit", "step=5"], 2),
    ],
)
def test_exit_status_of_check(spec, flags, status, tmp_path):
    assert nnspec("check", relu(tmp_path / "t.mod.py", **spec), *flags).status == status


def test_a_message_has_the_place_the_line_and_a_mark(tmp_path):
    place, line, mark, _ = nnspec("run", relu(tmp_path / "t.mod.py", operator="ADD"), "-o", tmp_path).err.splitlines()
    assert place.startswith(f"{tmp_path}/t.mod.py:3:") and "ADD: has 1 inputs" in place
    assert line[mark.index("^") :].lstrip(".").startswith(("Operation", "Model"))


def test_a_limit_is_named_and_can_be_raised(tmp_path):
    refused = nnspec("check", EDGES, "--limit", "tensor-elements=20")
    assert refused.status == 2 and "--limit tensor-elements=N" in refused.err
    assert nnspec("check", EDGES, "--limit", "tensor-elements=36").status == 0


def test_inputs_come_from_files_in_order_or_by_name_and_expected_values_follow(tmp_path):
    spec = relu(tmp_path / "t.mod.py")
    np.save(tmp_path / "wide.npy", np.int64([5, 15, 255]))
    (tmp_path / "typed.json5").write_bytes(b"\xef\xbb\xbf// mine\r\n[0x05, +15,\t255,]")
    for given in (tmp_path / "wide.npy", f"x={tmp_path / 'typed.json5'}"):
        assert nnspec("convert", spec, "--to", "vts", "--input", given, "-o", tmp_path).status == 0
        assert "({10, 15, 255})" in (tmp_path / "t.example.cpp").read_text()
    assert 'did you mean "image"' in nnspec("run", EDGES, "--input", "imag=x.npy", "-o", tmp_path).err


def test_convert_keeps_wrong_expected_values_unless_told_to_recompute(tmp_path):
    spec = relu(tmp_path / "t.mod.py", expected=(1, 2, 3))
    for flags, written in (([], "({1, 2, 3})"), (["--recompute"], "({10, 10, 20})")):
        nnspec("convert", spec, "--to", "vts", "-o", tmp_path, *flags)
        assert written in (tmp_path / "t.example.cpp").read_text()


def test_a_negative_spec_is_rejected_and_not_written_as_tosa(tmp_path):
    spec = relu(tmp_path / "t.mod.py", operator="ADD", negative=True)
    nnspec("convert", spec, "--to", "tosa", "-o", tmp_path / "out", "--report", tmp_path / "report.json")
    assert statuses(tmp_path / "report.json") == {"t": "rejected"}
    assert not (tmp_path / "out").exists()


def test_the_summary_groups_what_is_unsupported(tmp_path):
    for name in "abc":
        relu(tmp_path / f"{name}.mod.py", operator="VENDOR_OP")
    message = nnspec("convert", tmp_path, "--to", "tosa", "-o", tmp_path / "out").err
    assert message.count("unsupported: VENDOR_OP") == 1 and "(3 tests)" in message


def test_inspect_shows_tensors_and_operations_and_reports_them(tmp_path):
    ended = nnspec("inspect", EDGES, "--report", tmp_path / "report.json")
    assert "scale 0.02, zero point 128" in ended.out
    assert "CONV_2D input=image filter=filters bias=bias padding=VALID stride=1x1 RELU\n" in ended.out
    assert "param" not in ended.out
    [graph] = json.loads((tmp_path / "report.json").read_text())["tests"][0]["graphs"]
    assert [each["operator"] for each in graph["operations"]] == ["CONV_2D", "AVERAGE_POOL_2D", "SOFTMAX"]


def test_inspect_infers_open_shapes_and_keeps_a_constant_of_one_value_an_operand(tmp_path):
    (tmp_path / "t.mod.py").write_text(
        'x, y = Input("x", ("TENSOR_FLOAT32", [2])), Output("y", ("TENSOR_FLOAT32", []))\n'
        'Model().Operation("CONCATENATION", Parameter("one", ("TENSOR_FLOAT32", [1]), [5]), x, 0).To(y)'
    )
    assert "y [3]  CONCATENATION input0=one input1=x axis=0" in nnspec("inspect", tmp_path / "t.mod.py").out


def test_a_trace_prints_the_range_of_each_intermediate(tmp_path):
    printed = nnspec("run", EDGES, "--trace", "-o", tmp_path).out
    values = np.load(tmp_path / "edges" / "trace" / "edges.npy")
    assert f"[1, 4, 4, 2]  {values.min()} to {values.max()}" in printed


def test_the_table_in_the_docs_is_the_one_that_ops_prints():
    printed = nnspec("ops", "--markdown").out
    assert printed.split("## LiteRT")[0].count("\n|") == 2 + 106
    assert printed.strip() in (ROOT / "docs" / "operators.md").read_text()


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    subprocess.run([*COMMAND, "inspect", EDGES, BLUR], stdout=subprocess.DEVNULL, stderr=theirs, env={"TERM": "xterm"})
    shown = os.read(ours, 1 << 16).decode()
    assert "2/2" in shown and "2 tests: 2 ok" in shown


def test_ml_dtypes_is_loaded_only_for_its_own_types(tmp_path):
    job = ["convert", EDGES, BLUR, "--to", "tosa", "-o", tmp_path]
    loaded = subprocess.run([COMMAND[0], "-X", "importtime", *COMMAND[1:], *job], capture_output=True, text=True)
    assert loaded.returncode == 0 and "jinja2" in loaded.stderr and " ml_dtypes" not in loaded.stderr


def test_help_does_not_load_numpy():
    loaded = subprocess.run([COMMAND[0], "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True)
    assert "example-generator" in loaded.stdout
    assert "click" in loaded.stderr and "numpy" not in loaded.stderr
