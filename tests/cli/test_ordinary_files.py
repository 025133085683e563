"""Files as people have them."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import nnspec
from nnspec.model.errors import InvalidError
from tests.support import command

SPEC = """
a, b, y = Input("a", ("TENSOR_INT32", [2])), Input("b", ("TENSOR_INT32", [2])), Output("y", ("TENSOR_INT32", [2]))
Model().Operation("SUB", a, b, 0).To(y)
"""
A, B = np.array([5, 7], np.int32), np.array([1, 2], np.int32)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "t.mod.py").write_text(SPEC)
    np.savez(tmp_path / "named.npz", b=B, a=A)
    np.savez_compressed(tmp_path / "ordered.npz", A, B)
    A.tofile(tmp_path / "a.bin")
    with (tmp_path / "b.npy").open("wb") as file:
        np.lib.format.write_array(file, B, version=(3, 0))
    (tmp_path / "b.json").write_text("[1, 2]", "utf-16")
    return tmp_path


@pytest.mark.parametrize("given", ["named.npz", "ordered.npz", "a.bin b.npy", "b=named.npz a.bin", "a.bin b.json"])
def test_inputs_come_in_every_usual_kind_of_file(folder, given):
    flags = [word for file in given.split() for word in ("--input", file)]
    assert command.nnspec("run", "t.mod.py", *flags, cwd=folder).status == 0
    assert np.load(folder / "out" / "t" / "result-0.npy").tolist() == [4, 5]


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"PK\3\4 cut", "damaged .npz"), (b"version https://git-lfs.github.com/spec/v1\n", "LFS pointer")],
)
def test_a_bad_input_file_is_called_what_it_is(folder, content, words):
    (folder / "bad.npz").write_bytes(content)
    assert words in command.nnspec("run", "t.mod.py", "--input", "bad.npz", cwd=folder).err


@pytest.mark.parametrize(("values", "status"), [("[4, 5]", 0), ("[4, 9]", 1), ("[4]", 2)])
def test_check_takes_expected_values_from_a_file(folder, values, status):
    (folder / "y.json").write_text(values)
    assert (
        command.nnspec("check", "t.mod.py", "--input", "named.npz", "--expected", "y.json", cwd=folder).status == status
    )


def test_a_path_may_lead_anywhere_inside_the_named_source(tmp_path):
    nnspec.convert(nnspec.load(command.BLUR), "tosa", tmp_path)
    test = tmp_path / "blur"
    shutil.move(test / "input-0.npy", tmp_path)
    description = json.loads((test / "desc.json").read_text()) | {"ifm_file": ["../input-0.npy"]}
    (test / "desc.json").write_text(json.dumps(description), "utf-16")
    assert nnspec.check(nnspec.load(tmp_path)[0])
    with pytest.raises(InvalidError, match=re.escape(f'name "{tmp_path}"')):
        nnspec.load(test)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
def test_a_graph_may_have_bare_enums_and_any_of_json_s_encodings(tmp_path, encoding):
    nnspec.convert(nnspec.load(command.BLUR), "tosa", tmp_path)
    text = (tmp_path / "blur" / "test.json").read_text()
    bare, count = re.subn(r'("(?:op|type|attribute_type|rounding_mode)": )"(\w+)"', r"\1\2", text)
    assert count > 5
    np.testing.assert_array_equal(*(nnspec.run(nnspec.loads(each.encode(encoding))[0])[0] for each in (text, bare)))


def test_an_error_in_a_loop_names_the_tests_that_it_hit(tmp_path):
    (tmp_path / "t.mod.py").write_text(
        "for size in 2, 3, 4:\n"
        '    x, y = Input("x", ("TENSOR_INT32", [size])), Output("y", ("TENSOR_INT32", [2]))\n'
        '    Model().Operation("NEG", x).To(y)\n'
        '    Example({}, name=f"of{size}")\n'
    )
    assert "(in t_of3, t_of4)" in command.nnspec("run", "t.mod.py", cwd=tmp_path).err


def test_force_distrusts_a_timestamp(tmp_path):
    output = tmp_path / "edges.example.cpp"
    output.write_text("newer, but wrong")
    assert command.nnspec("example-generator", command.EDGES, "-e", output, "--hook").status == 0
    assert command.nnspec("example-generator", command.EDGES, "-e", output, "--hook", "--force").status == 1
    assert command.nnspec("example-generator", command.EDGES, "-e", output, "--force").status == 0
    assert "TestModel" in output.read_text()


@pytest.mark.parametrize("name", ["a\ud800", "n" * 300])
def test_a_name_that_no_file_can_have_does_not_stop_the_others(tmp_path, name):
    sources = command.relu(tmp_path / "odd.mod.py", name=name), command.relu(tmp_path / "plain.mod.py")
    command.nnspec("run", *sources, "--report", "report.json", cwd=tmp_path)
    assert command.statuses(tmp_path / "report.json")["plain"] == "ok"


def test_a_full_standard_output_is_an_error_of_its_own():
    with Path("/dev/full").open("w") as full:
        ended = subprocess.run(
            [*command.COMMAND, "inspect", command.EDGES], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert ended.returncode == 2
    assert "standard output: cannot write it" in ended.stderr
