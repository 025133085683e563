"""The generated project is built once, with CMake and g++, and runs on Arm's model."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from nnspec.formats import files, gtest
from nnspec.judge.agreement import allowed_errors
from nnspec.model.dtypes import TosaType as T
from tests.support import arm
from tests.support import tosa_graphs as g


def corrupted(test, amount):
    wrong = test.expected[0].copy()
    wrong.flat[2] += amount
    return replace(test, name=f"{test.name}_corrupted", expected=(wrong, *test.expected[1:]))


def cases():
    integers = g.answered(g.case(g.examples("CONV2D")[2], name="integers"))
    floats = g.answered(g.case(g.examples("CONV2D")[-1], name="floats"))
    types = g.answered(g.case(*g.examples("IDENTITY"), g.looping(), name="types"))
    special = g.case(g.op("ABS", [g.tensor(T.FP16, 3)], g.tensor(T.FP16, 3)), inputs=[[np.nan, -np.inf, 1e-7]])
    text = '*/ "??/\n#error é\\'
    odd = g.op("ABS", [g.tensor(T.INT32, 1, name=text)], g.tensor(T.INT32, 1))
    yield from (integers, corrupted(integers, 1), floats, corrupted(floats, 1e-3), types)
    yield corrupted(replace(floats, name="slightly"), 1e-7)
    yield from (g.answered(replace(special, name="special")), g.answered(g.case(odd, name=f"odd{text}")))
    yield g.case(g.changed(g.example("CONV2D"), stride=(3, 1)), name="invalid", expect_failure=True)
    yield g.case(g.example("CONV2D"), name="valid_but_marked", expect_failure=True)
    for dtype in (T.BF16, T.FP8E4M3, T.FP8E5M2):
        copy = g.op("IDENTITY", [g.tensor(dtype, 3)], g.tensor(dtype, 3))
        yield corrupted(g.answered(g.case(copy, name=dtype.name, inputs=[[0, 0, -1.5]])), -0.25)


@pytest.fixture(scope="module")
def output(program, tmp_path_factory):
    project = tmp_path_factory.mktemp("gtest")
    for name, content in [
        *gtest.support_files(),
        ("below/own.test.cpp", gtest.render(list(cases()), "own.json5", allowed_errors)),
    ]:
        files.write(project / name, content)
    options = [
        f"-DTOSA_TOOLS={arm.PACKAGE}",
        f"-DCMAKE_CXX_COMPILER={program('g++')}",
        "-DCMAKE_CXX_FLAGS=-Wall -Werror",
    ]
    for arguments in (["-S", project, "-B", project / "build", *options], ["--build", project / "build"]):
        process = subprocess.run([program("cmake"), *arguments], capture_output=True, text=True)
        assert process.returncode == 0, process.stdout + process.stderr
    run = subprocess.run([project / "build/tosa_tests"], capture_output=True, text=True, env={"PATH": ""}, timeout=120)
    return run.stdout


def test_only_wrong_expectations_fail(output):
    passed, failed = (set(re.findall(rf"{mark} +\] Tosa_own\.test_(\w+)", output)) for mark in ("OK", "FAILED"))
    assert passed == {"integers", "floats", "slightly_corrupted", "types", "special", "odd_error_", "invalid"}, output
    corrupt = {f"{name}_corrupted" for name in ("integers", "floats", "BF16", "FP8E4M3", "FP8E5M2")}
    assert failed == corrupt | {"valid_but_marked"}


def test_a_failure_shows_the_values(output):
    assert output.count("1 of 3 values differ; element 2 is -1.5, expected -1.75") == 3


def test_names_that_give_one_identifier_stay_apart():
    tests = [g.answered(g.case(g.example("ABS"), name=name)) for name in ("a-b", "a_b")]
    assert len(set(re.findall(r"TEST\(.*\)", "".join(gtest.render(tests, "own", allowed_errors))))) == 2
