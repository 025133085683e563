import dataclasses
import lzma
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from nnspec.formats import vts
from nnspec.formats.numbers import joined
from tests.support import specs
from tests.support.command import EDGES

HARNESS = Path(__file__).parent / "harness"
RELU = """
x = Input({name!r}, ("TENSOR_FLOAT32", [3]))
y = Output("y", ("TENSOR_FLOAT32", [3]))
Model().Operation("RELU", x).To(y)
Example({{x: {values}, y: [0.1, 0, 1e16]}}).DisableLifeTimeVariation()
"""


def text(tests, name, style="android13"):
    return "".join(vts.render(tests, name, style))


@pytest.mark.parametrize("spec", [*specs.FIXTURES, EDGES], ids=lambda path: path.name)
def test_the_bytes_are_those_that_android_13s_generator_writes(spec):
    """`golden` has what its `example_generator.py` made of each spec."""
    golden = Path(__file__).parent / "golden" / spec.name.replace(".mod.py", ".example.cpp.xz")
    assert text(specs.read(spec.read_text("utf-8"), spec.name), spec.name).encode() == lzma.decompress(
        golden.read_bytes()
    )


@pytest.mark.parametrize("name", ["variations", "subgraphs"])
def test_android_12_has_the_same_fields_in_alphabetical_order(name):
    old, new = (text(specs.fixture(name)[-4:], name, style) for style in ("android12", "android13"))
    old_lines, new_lines = (sorted(line.rstrip(",") for line in each.splitlines()[5:]) for each in (old, new))
    assert old_lines == new_lines
    assert "NOLINT" not in old
    for margin in (8, 16, 44):
        fields = re.findall(rf"^ {{{margin}}}\.(\w+)", old, re.MULTILINE)
        assert fields[: len(set(fields))] == sorted(set(fields))


def test_lifetimes():
    lifetimes = re.findall(r"LifeTime::(\w+)", text(specs.fixture("lifetimes")[:1], "lifetimes"))
    assert lifetimes[:5] == ["SUBGRAPH_INPUT", "CONSTANT_REFERENCE", "NO_VALUE", "CONSTANT_COPY", "SUBGRAPH_INPUT"]


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32", "float16", "float32", "float64"])
@pytest.mark.parametrize("size", [0, 1, 5000])
def test_numbers_are_printed_as_python_prints_them(dtype, size):
    integers = np.random.default_rng(0).integers(-300, 300, size)
    values = (integers / np.resize([7, -7], size) if "float" in dtype else integers).astype(dtype)
    assert f"[{joined(values)}]" == repr(values.tolist())


def test_generated_code_compiles_and_holds_the_names_and_values(program, tmp_path):
    (odd,) = specs.read(RELU.format(name="a\n#error b \\", values="[math.inf, -math.inf, 0.1]"))
    notes = ("ends in a trigraph ??/", "two\r#error lines")
    renamed = [dataclasses.replace(odd, name=name, notes=notes) for name in ('a"b\\??/\n\u00e9', "a-b", "a b", "if")]
    sources = {name: specs.fixture(name)[-4:] for name in ("variations", "subgraphs", "lifetimes")}
    sources |= {"1 conv-2d\n.json5": renamed, "if.mod.py": renamed[-1:]}
    half = RELU.replace("FLOAT32", "FLOAT16").replace("1e16", "math.nan")
    sources["half"] = specs.read(half.format(name="x", values="[math.inf, -math.inf, 0.5]"))
    code = "".join(text(tests, name) for name, tests in sources.items()) + "int main() {}\n"
    (tmp_path / "all.cpp").write_text(code, "utf-8")
    subprocess.run(
        [program("g++"), "-std=c++20", "-trigraphs", f"-I{HARNESS}", "all.cpp", "-o", "all"], cwd=tmp_path, check=True
    )

    lines = subprocess.check_output([tmp_path / "all"], text=True).splitlines()
    for line, test in zip(lines, [test for tests in sources.values() for test in tests], strict=True):
        name, subgraphs, *values = line.split()
        assert bytes.fromhex(name).decode() == test.name
        assert int(subgraphs) == len(list(test.graph.walk())) - 1
        assert list(map(float.fromhex, values)) == test.graph.inputs[0].fit(test.inputs[0]).ravel().tolist()
