"""Test folders: what we read from them, and what Arm's tools make of ours."""

import itertools
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from tosa_tools.schemavalidation import schemavalidation

import nnspec
from nnspec.formats import tosa
from nnspec.model.dtypes import TosaType as T
from nnspec.model.errors import InvalidError, LimitError
from nnspec.model.testcase import Tolerance, TosaTest
from tests.support import arm
from tests.support import tosa_files as files
from tests.support import tosa_graphs as g


@pytest.fixture
def folder(tmp_path):
    """Subtracts "b" from "a"."""
    operands = [g.tensor(T.INT32, 2, name=name) for name in "ab"]
    test = g.case(g.op("SUB", operands, g.tensor(T.INT32, 2, name="y")), inputs=[[5, 7], [1, 2]])
    return arm.write_folder(g.answered(test), tmp_path / "a test")


def described(folder, **changes):
    (folder / "desc.json").write_text(json.dumps(arm.describe(folder) | changes))
    return folder / "desc.json"


def status(folder):
    return nnspec.check(tosa.read_folder(folder / "desc.json")).status


def test_a_folder_is_checked_against_its_answers(folder):
    assert tosa.read_folder(folder / "desc.json").name == "a test"
    assert status(folder) == "ok"
    np.save(folder / "expected-0.npy", np.int32([4, 6]))
    assert status(folder) == "mismatch"


def test_inputs_go_by_the_descriptions_names(folder):
    assert nnspec.run(tosa.read_folder(described(folder, ifm_name=["b", "a"])))[0].tolist() == [-4, -5]


def test_the_conformance_layout(folder):
    for name, values in {"input-0": [9, 9], "answer": [8, 7]}.items():
        (folder / f"{name}.json").write_text(json.dumps({"type": "int32", "data": values}))
    (folder / "input-0.npy").unlink()
    described(folder, tosa_file="test.json", expected_result_file=["answer.npy"], expected_return_code=0)
    assert status(folder) == "ok"


def test_missing_inputs(folder):
    (folder / "input-1.npy").unlink()
    with pytest.raises(InvalidError, match=r'"input-1\.npy" is missing'):
        tosa.read_folder(folder / "desc.json")
    (folder / "input-0.npy").unlink()
    assert tosa.read_folder(folder / "desc.json").inputs == (None, None)


def test_files_are_numbered_as_the_specs_operands(tmp_path):
    test = g.case(g.example("ADD"), g.example("SUB"), tosa=TosaTest(input_numbers=(0, 2, 3, 5), output_numbers=(1, 2)))
    arm.write_folder(g.answered(test), tmp_path)
    assert {path.stem for path in tmp_path.glob("*-[25].npy")} == {"input-2", "input-5", "expected-2"}
    assert status(tmp_path) == "ok"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tosa_file": "../outside.tosa"}, "outside the source"),
        ({"ifm_file": ["input-0.npy", "link.npy"]}, "outside the source"),
        ({"expected_result_file": ["../outside.tosa"]}, "outside the source"),
        ({"tosa_file": "a\0b"}, "not a file's name"),
        ({"tosa_file": "x" * 5000}, "cannot read it"),
        ({"ifm_files": []}, 'unknown field "ifm_files"; did you mean "ifm_file"'),
        ({"ifm_file": ["input-0.npy"]}, "ifm_name has 2 entries, but ifm_file has 1"),
        ({"ifm_name": ["a"], "ifm_file": ["input-0.npy"]}, 'lacks the graph\'s input "b"'),
        ({"ifm_name": ["a", "a"]}, "twice"),
        ({"ofm_name": ["z"]}, "not an output of the graph"),
        ({"ofm_name": "y"}, "must be a list of strings"),
        ({"expected_failure": "no"}, "must be true or false"),
    ],
)
def test_a_bad_description(folder, changes, message):
    outside = folder.parent / "outside.tosa"
    outside.write_bytes((folder / "test.tosa").read_bytes())
    (folder / "link.npy").symlink_to(outside)
    with pytest.raises(InvalidError, match=message):
        tosa.read_folder(described(folder, **changes))


def test_an_absolute_path_must_lead_inside_too(folder):
    assert tosa.read_folder(described(folder, tosa_file=str(folder / "test.tosa")))
    with pytest.raises(InvalidError, match="outside"):
        tosa.read_folder(described(folder, tosa_file=str(folder.parent / "test.tosa")))


@pytest.mark.parametrize("version", ["1.0", "0.80", "0.60"])
def test_a_test_that_is_meant_to_fail_keeps_its_mark(folder, tmp_path, version):
    text = folder / "test.json"
    text.write_text(text.read_text().replace('["a", "b"], "outputs"', '["a", "nowhere"], "outputs"'))
    with pytest.raises(InvalidError, match="not declared"):
        tosa.read_folder(described(folder, tosa_file="test.json"))
    test = tosa.read_folder(described(folder, expected_failure=True))
    assert status(arm.write_folder(test, tmp_path / "again", version)) == "rejected"
    assert json.loads((tmp_path / "again/desc.json").read_text())["expected_failure"]


def test_names_are_made_unique_and_stay_text(tmp_path):
    names = ["input-0", "input-0", 'a"\\\n{{é}}', "input-0_2"]
    tensors = [g.tensor(T.INT32, 1, name=name) for name in names]
    test = g.case(*(g.op("ABS", [source], target) for source, target in itertools.pairwise(tensors)))
    graph = files.read(files.written(test, "test.json")).graph
    assert [tensor.name for tensor in graph.tensors] == ["input-0", "input-0_3", names[2], "input-0_2"]


def test_blocks_that_multiply_are_limited():
    inner = g.graph([], [g.const(T.BOOL, True)])
    for _ in range(40):
        result = g.tensor(T.BOOL)
        inner = g.graph(
            [], [result], g.op("COND_IF", [g.const(T.BOOL, True)], result, then_graph=inner, else_graph=inner)
        )
    test = replace(g.case(g.example("ABS")), graph=inner, inputs=(), expect_failure=True)
    with pytest.raises(LimitError, match="nested blocks"):
        files.read(files.written(test, "test.tosa"))


@pytest.mark.parametrize(
    ("operations", "profiles", "extensions"),
    [
        ([g.example("ADD")], "fp int", ""),
        ([g.example("ADD"), g.example("CONV2D")], "int", ""),
        ([g.examples("CONV2D")[1], g.rescale(T.INT8, T.INT8)], "int", "doubleround int4"),
        ([g.examples("CAST")[-3], g.branching()], "fp", "controlflow fp8e5m2"),
        ([g.example("CONV2D"), g.example("FFT2D")], "fp", "fft"),
        (g.accumulating(), "fp", "variable"),
    ],
)
def test_requirements(operations, profiles, extensions, tmp_path):
    description = arm.describe(arm.write_folder(g.answered(g.case(*operations)), tmp_path))
    schemavalidation.TestDescSchemaValidator().validate_config(description)
    assert description["test_requirements"] == {
        "profiles_supported": [f"tosa-pro-{name}" for name in profiles.split()],
        "extensions_required": [f"tosa-ext-{name}" for name in extensions.split()],
    }


def test_a_tests_own_compliance_rules_are_kept(folder, tmp_path):
    meta = {"compliance": {"version": "1.0", "tensors": {"y": {"mode": "FP_SPECIAL", "data_type": "INT32"}}}}
    again = arm.write_folder(tosa.read_folder(described(folder, meta=meta)), tmp_path / "again")
    assert arm.describe(again)["meta"] == meta


_DEVICE = """
import shutil
from tosa_tools.runner.tosa_test_runner import TosaTestRunner

class TosaSUTRunner(TosaTestRunner):
    def runTestGraph(self):
        shutil.copy(self.testDirPath / "expected-0.npy", self.testDirPath / "result-0.npy")
        return TosaTestRunner.TosaGraphResult.TOSA_VALID, None
"""


def test_arms_runner_notices_a_wrong_result(tmp_path):
    """The device under test hands in our expected values, or those with one of them changed."""
    tests = {
        "integer": g.case(g.example("CONV2D")),
        "rounded": g.case(g.examples("ADD")[-1]),
        "summed": g.case(g.examples("CONV2D")[-1]),
        "translated": g.case(g.examples("MATMUL")[-1], tosa=TosaTest(tolerance=Tolerance(1e-5, 6e-7))),
    }
    for name, test in tests.items():
        test = g.answered(test)
        wrong = test.expected[0].copy()
        wrong.flat[3] += 1 if name == "integer" else 1e-4
        arm.write_folder(test, tmp_path / f"{name}_right")
        arm.write_folder(replace(test, expected=(wrong,)), tmp_path / f"{name}_wrong")
    (tmp_path / "device.py").write_text(_DEVICE)
    runner = Path(sys.executable).with_name("tosa_verif_run_tests")
    command = [runner, "--no-color", "--sut-module", "device", "-t", *sorted(tmp_path.glob("*_*/"))]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    output = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=120).stdout
    for name in tests:
        assert f"device: Result PASS {name}_right" in output, output
        assert f"device: Result FAIL {name}_wrong" in output, output
