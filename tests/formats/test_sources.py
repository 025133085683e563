import shutil

import pytest

import nnspec
from nnspec.formats import sources
from tests.support.command import BLUR, EDGES, relu


def test_a_format_is_known_by_its_content(tmp_path):
    nnspec.convert(nnspec.load(BLUR), to="tosa", out=tmp_path)
    for source, name, operator_set in (
        (EDGES, "a.json5", "NNAPI"),
        (BLUR, "b.mod.py", "TOSA"),
        (tmp_path / "blur/test.tosa", "c.txt", "TOSA"),
    ):
        [test] = nnspec.load(shutil.copy(source, tmp_path / name))
        assert (test.name, test.graph.operator_set) == (name[0], operator_set)


def test_a_search_is_sorted_follows_links_once_and_skips_hidden_folders(tmp_path):
    for name in ("in/b/two.mod.py", "in/a one.mod.py", "in/.git/old.mod.py", "in/notes.py", "elsewhere/three.mod.py"):
        relu(tmp_path / name)
    (tmp_path / "in/b/loop").symlink_to(tmp_path / "in")
    (tmp_path / "in/c").symlink_to(tmp_path / "elsewhere")
    found = [(str(source.folder), source.stem) for source in sources.find(tmp_path / "in")]
    assert found == [(".", "a one"), ("b", "two"), ("c", "three")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x = 1".encode("utf-16"), "save the file as UTF-8"),
        (b"Model()\n# caf\xe9\n", r"file:2: not UTF-8"),
        (b"\x1c\0\0\0ET12", 'a flatbuffer with the identifier "ET12"'),
        (b"\0\1\2\3\4\5\6\7", 'without the identifier "TOSA"'),
        (b"\x93NUMPY\x01\0", "a .npy array; give values with --input"),
        (b"<!DOCTYPE html><title>Model not found</title>", "an HTML or XML page"),
        (b"Dear reader,", "not a spec, .* it looks like other text"),
        (b"", "an empty file"),
        (b"model = Model(", "file:1"),
    ],
)
def test_a_file_of_another_kind_is_named_as_such(content, message, tmp_path):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(nnspec.InvalidError, match=message):
        nnspec.load(tmp_path / "file")


@pytest.mark.parametrize(("name", "message"), [("", "no spec"), ("missing", "No such file"), ("/dev/null", "regular")])
def test_a_path_without_tests_is_an_error(name, message, tmp_path):
    with pytest.raises(nnspec.InvalidError, match=message):
        nnspec.load(tmp_path / name)
