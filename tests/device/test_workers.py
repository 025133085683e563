"""Functions as devices, in workers."""

import os
import subprocess

import pytest

import nnspec
from tests.support import device, functions
from tests.support.command import BLUR, EDGES, relu


def test_an_abort_or_a_hang_ends_only_its_own_test(on, tmp_path):
    operators = ["RELU", "RELU6", "RELU", "RELU1", "RELU"]
    specs = [relu(tmp_path / f"t{at}.mod.py", operator=each) for at, each in enumerate(operators)]
    ended, entries = on(functions.moody, *specs, "-j", 1, "--timeout", 2)
    assert [entry["status"] for entry in entries] == ["ok", "crashed", "ok", "crashed", "ok"]
    assert entries[1]["message"] == "ASSERT: line buffer 7 overflows" and "timeout" in entries[3]["crash"]
    assert ended.status == 1 and entries[3]["seconds"] == 2


def test_one_worker_serves_many_tests_and_ends_with_all_that_it_started(tmp_path):
    def closure(test):
        with (tmp_path / "pids").open("a") as pids:
            print(os.getpid(), subprocess.Popen(["sleep", "60"]).pid, file=pids)
        return nnspec.run(test)

    assert all(nnspec.test(nnspec.layers(nnspec.load(EDGES)[0]), closure, isolate=True))
    workers, children = zip(*map(str.split, (tmp_path / "pids").read_text().splitlines()), strict=True)
    assert len(workers) == 3 and len(set(workers)) == 1 and workers[0] != str(os.getpid())
    assert all(map(device.has_ended, {*workers, *children}))


@pytest.mark.parametrize("isolate", [False, True])
def test_a_function_says_that_it_does_not_support_a_test(isolate):
    [outcome] = nnspec.test(nnspec.generate(1, op="TANH"), functions.moody, isolate=isolate)
    assert outcome.status == "unsupported" and "no tables" in outcome.reason


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (None, "expected a built-in"),
        (["true"], "is a list"),
        ("no_such:run", "No module named"),
        ("os:sep", "not a function"),
        ("xnpack", '"xnnpack"'),
    ],
)
def test_what_is_no_device_is_refused(given, words):
    with pytest.raises(nnspec.InvalidError, match=words):
        nnspec.test(nnspec.load(BLUR), given)
