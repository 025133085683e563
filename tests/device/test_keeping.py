"""Kept failures, and that no command loses another's files."""

import json
import subprocess

import numpy as np
import pytest

from tests.support import command, device, functions
from tests.support.command import BLUR, EDGES, ROOT, relu, tree


def test_a_failure_is_kept_with_what_repeats_it_until_it_passes(on, tmp_path):
    ended, [entry] = on("spoil", BLUR)
    folder = tmp_path / "out" / "blur"
    assert (ended.status, entry["status"], entry["folder"]) == (1, "mismatch", str(folder))
    assert np.count_nonzero(np.load(folder / "result-0.npy") != np.load(folder / "expected-0.npy")) == 1
    assert json.loads((folder / "failure.json").read_text())["device"] == device.command("spoil")
    before = tree(tmp_path / "out")
    for words in (["sh", folder / "repeat.sh"], ["sh", "-c", entry["command"]]):
        again = subprocess.run(words, capture_output=True, text=True)
        assert again.returncode == 1 and "1 of 64 values" in again.stdout
    assert tree(tmp_path / "out") == before
    on("none", BLUR)
    assert not folder.exists()


def test_a_repeated_translation_has_the_float_tolerance_of_its_spec(on, tmp_path):
    (tmp_path / "t.mod.py").write_text(
        'Model().Operation("ABS", Input("x", "TENSOR_FLOAT32", "{3}")).To(Output("y", "TENSOR_FLOAT32", "{3}"))'
    )
    on("false", tmp_path / "t.mod.py")
    (tmp_path / "near.py").write_text("import nnspec\nrun = lambda test: [nnspec.run(test)[0] + 5e-6]")
    assert on("near:run", tmp_path / "out" / "t", cwd=tmp_path)[0].status == 0
    (tmp_path / "out" / "t" / "failure.json").unlink()
    assert on("near:run", tmp_path / "out" / "t", cwd=tmp_path)[0].status == 1


def test_sources_of_one_name_each_keep_their_own_folder(on, tmp_path):
    first, second = relu(tmp_path / "a" / "t.mod.py"), relu(tmp_path / "b" / "t.mod.py", operator="RELU6")
    for sources in ((first, second), (second, first)):
        folders = {entry["source"]: entry["folder"] for entry in on(functions.last_wrong, *sources)[1]}
        assert folders == {str(first): str(tmp_path / "out" / "t"), str(second): str(tmp_path / "out" / "t~2")}
    on(functions.sound, second)
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["t"]


def test_an_edited_folder_is_neither_replaced_nor_deleted(on, tmp_path):
    on(functions.last_wrong, EDGES)
    with (tmp_path / "out" / "edges" / "test.mod.py").open("a") as file:
        file.write("# my notes\n")
    before = tree(tmp_path / "out" / "edges")
    assert on(functions.last_wrong, EDGES)[1][0]["folder"].endswith("edges~2")
    on(functions.sound, EDGES)
    assert tree(tmp_path / "out" / "edges") == before and not (tmp_path / "out" / "edges~2").exists()


COMMANDS = {
    "run": ["run"],
    "convert": ["convert", "--to", "tosa"],
    "test": ["test", "--device", functions.named(functions.last_wrong), "--format", "tosa"],
    "reduce": ["reduce", "--device", functions.named(functions.last_wrong), "--runs", 1],
}


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("run", "test"),
        ("convert", "reduce"),
        ("reduce", "test"),
        ("test", "reduce"),
        ("test", "run"),
        ("reduce", "convert"),
    ],
)
def test_no_command_replaces_what_another_wrote(first, second, tmp_path):
    command.nnspec(*COMMANDS[first], BLUR, "-o", tmp_path, cwd=ROOT)
    before = tree(tmp_path)
    ended = command.nnspec(*COMMANDS[second], BLUR, "-o", tmp_path, cwd=ROOT)
    assert ended.status and "choose another folder" in " ".join((ended.out + ended.err).split())
    if first != "test":
        command.nnspec("test", BLUR, "--device", "nnspec:run", "-o", tmp_path)
    assert before and tree(tmp_path) == before


def test_test_and_reduce_have_default_folders_that_are_not_searched(tmp_path):
    relu(tmp_path / "t.mod.py")
    for name in ("reduce", "test", "test"):
        assert "1 test: 1 crashed" in command.nnspec(name, ".", "--device", "false", cwd=tmp_path).err
    assert sorted(str(path.relative_to(tmp_path)) for path in tmp_path.glob("out/*/*")) == [
        "out/failures/t",
        "out/reduced/t",
    ]


@pytest.mark.parametrize("option", ["--html", "--junit", "--report", "--list-failures"])
def test_a_file_is_replaced_only_by_one_of_its_kind(option, tmp_path):
    (mine := tmp_path / "mine").write_text("def values():\n    return []\n")
    (ours := tmp_path / "ours").touch()
    run = ("test", BLUR, "--device", "true", "--compile-only", option)
    assert [command.nnspec(*run, path).status for path in (mine, ours, ours)] == [2, 0, 0]
    assert mine.read_text().startswith("def values")


@pytest.mark.parametrize(
    ("target", "name"), [("spec", "blur.mod.py"), ("gtest", "CMakeLists.txt"), ("html", "blur.html")]
)
def test_convert_does_not_replace_a_file_that_the_user_wrote(target, name, tmp_path):
    (tmp_path / name).write_text("# mine\n")
    assert command.nnspec("convert", BLUR, "--to", target, "-o", tmp_path).status == 2
    assert (tmp_path / name).read_text() == "# mine\n"
