"""`format2` has what release 93964af wrote or took, with `/project` for its folder. It must go on opening."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import nnspec
from tests.support import command
from tests.support.command import ROOT, STROKES, tree

STORED = Path(__file__).parent / "format2"
FAULTY = shlex.join([sys.executable, str(ROOT / "examples" / "faulty_device.py")]) + " {desc} {out}"


def test_kept_reduced_and_draft_tests_open_and_hold_their_answers():
    tests = nnspec.load(STORED)
    assert [test.name for test in tests] == ["argmin", "strokes_layer1_conv_2d", "strokes", "reduced"]
    assert all(nnspec.check(test, exact=True) for test in tests)


def test_a_kept_failure_holds_the_devices_result_and_fails_again():
    for folder, count in (("kept/strokes_layer1_conv_2d", 100), ("reduced/strokes", 1)):
        [test] = nnspec.load(STORED / folder / "desc.json")
        assert nnspec.compare(test, STORED / folder).details.outputs[0].count == count
        assert nnspec.test(test, FAULTY)[0].details.outputs[0].count == count


def test_old_folders_are_neither_replaced_nor_deleted(tmp_path):
    shutil.copytree(STORED / "reduced", tmp_path / "out")
    before = tree(tmp_path / "out" / "strokes")
    for device in ("false", "nnspec:run"):
        command.nnspec("test", STROKES, "--device", device, "-o", tmp_path / "out")
    assert tree(tmp_path / "out" / "strokes") == before


def test_a_list_of_bare_names_excuses_its_test_and_the_report_has_every_field_that_it_had(tmp_path):
    run = ("test", STROKES.name, "--per-layer", "-k", "layer1", "--device", FAULTY, "-o", tmp_path / "out")
    listed = ("--known-failures", STORED / "known.txt", "--report", tmp_path / "report.json")
    shutil.copy(STORED / "report.json", tmp_path)  # an old report is still of the kind that may be replaced
    assert command.nnspec(*run, *listed, cwd=STROKES.parent).status == 0
    [old], [new] = (json.loads((folder / "report.json").read_text())["tests"] for folder in (STORED, tmp_path))
    assert old.keys() <= new.keys() and new["known"]
    assert all(new[name] == old[name] for name in ("status", "outputs", "operator", "conventions"))
