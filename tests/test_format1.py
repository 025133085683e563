"""`format1` has what release dd979b6 wrote for the two examples. All of it must go on opening."""

import json
from pathlib import Path

import numpy as np
import pytest

import nnspec
from tests.support import command
from tests.support.command import BLUR, EDGES

STORED = Path(__file__).parent / "format1"


@pytest.mark.parametrize("folder", ["tosa", "spec"])
def test_written_tests_open_and_hold_their_answers(folder):
    tests = nnspec.load(STORED / folder)
    assert [test.name for test in tests] == ["blur", "edges"]
    assert all(nnspec.check(test, exact=True) for test in tests)


def test_results_and_traces_are_compared():
    assert command.nnspec("compare", EDGES, STORED / "results").status == 0
    assert command.nnspec("compare", BLUR, STORED / "results", "--seed", 5).status == 0
    assert command.nnspec("compare", BLUR, STORED / "results", "--seed", 6).status == 1


def test_a_seed_gives_the_inputs_that_it_gave(tmp_path):
    nnspec.convert(nnspec.load(BLUR), "tosa", tmp_path)
    np.testing.assert_array_equal(*(np.load(folder / "blur/input-0.npy") for folder in (tmp_path, STORED / "tosa")))


def test_a_report_has_every_field_that_it_had(tmp_path):
    command.nnspec("run", EDGES.name, "--trace", "-o", tmp_path, "--report", tmp_path / "report.json", cwd=EDGES.parent)
    [old], [new] = (json.loads((folder / "report.json").read_text())["tests"] for folder in (STORED, tmp_path))
    assert {name: new[name] for name in old} == old
