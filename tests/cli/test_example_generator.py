import os
import shutil
import time

import pytest
from click.testing import CliRunner

from nnspec.cli.example_generator import example_generator as command
from nnspec.model.errors import Error
from tests.support import specs


@pytest.fixture
def folder(tmp_path):
    for path in specs.FIXTURES[:2]:
        shutil.copy(path, tmp_path)
    (tmp_path / "out").mkdir()
    return tmp_path


def generate(*arguments):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)


def plant(path, age):
    path.write_text("planted")
    os.utime(path, (time.time() - age,) * 2)


def test_a_folder_a_file_and_standard_output_get_the_same_text(folder):
    assert generate(folder, "-e", folder / "out").exit_code == 0
    assert sorted(path.name for path in (folder / "out").iterdir()) == ["axes.example.cpp", "lifetimes.example.cpp"]
    generate(folder / "axes.mod.py", "--example", folder / "one.cpp")
    printed = generate(folder / "axes.mod.py", "-e", "-").stdout
    assert printed.startswith("// Generated from axes.mod.py\n")
    assert (folder / "out/axes.example.cpp").read_text() == (folder / "one.cpp").read_text() == printed


def test_only_an_output_older_than_its_spec_is_written_again(folder):
    fresh, stale = folder / "out/axes.example.cpp", folder / "out/lifetimes.example.cpp"
    plant(fresh, age=-100)
    plant(stale, age=100)
    generate(folder, "-e", folder / "out")
    assert fresh.read_text() == "planted" != stale.read_text()


def test_hook_fails_for_a_missing_or_different_output_and_writes_nothing(folder):
    source, output = folder / "axes.mod.py", folder / "axes.cpp"
    assert generate(source, "-e", output, "--hook").exit_code == 1
    plant(output, age=100)
    assert generate(source, "-e", output, "--hook").exit_code == 1
    assert output.read_text() == "planted"
    generate(source, "-e", output)
    os.utime(output, (0, 0))
    assert generate(source, "-e", output, "--hook").exit_code == 0


def test_missing_values_are_computed(tmp_path):
    (tmp_path / "relu.mod.py").write_text(
        'x, y = Input("x", ("TENSOR_FLOAT32", [2])), Output("y", ("TENSOR_FLOAT32", [2]))\n'
        'Model().Operation("RELU", x).To(y)\nExample({x: [-3, 4]})'
    )
    assert "({0.0f, 4.0f})" in generate(tmp_path / "relu.mod.py", "-e", "-").stdout


def test_nothing_is_overwritten(folder):
    shutil.copy(folder / "axes.mod.py", folder / "axes.old.mod.py")
    for source, output in [("axes.mod.py", "axes.mod.py"), (".", "out"), (".", "all.cpp")]:
        with pytest.raises(Error):
            generate(folder / source, "-e", folder / output)
    assert not list(folder.rglob("*.cpp"))
