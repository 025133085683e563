"""Nothing is lost, nothing escapes, and outputs do not depend on how the work is shared."""

import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import pytest

from nnspec.batch import pool
from tests.support.command import BLUR, COMMAND, EDGES, nnspec, relu, statuses, tree

ENDLESS = "while True:\n    pass\n"
UNLIMITED = ("--limit", f"steps={10**9}")


def started(*arguments):
    return subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    )


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def workers(process):
    return Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()


def test_output_bytes_do_not_depend_on_workers_shards_or_the_locale(tmp_path):
    sources = [EDGES, BLUR, relu(tmp_path / "größe.mod.py", name="é")]
    nnspec("convert", *sources, "--to", "tosa", "-o", tmp_path / "one", "-j", 1)
    plain = {**os.environ, "LC_ALL": "C", "PYTHONHASHSEED": "7"}
    for shard in ("1/2", "2/2"):
        nnspec("convert", *sources, "--to", "tosa", "-o", tmp_path / "two", "-j", 2, "--shard", shard, env=plain)
    assert len(list((tmp_path / "one").iterdir())) == 3
    assert tree(tmp_path / "one") == tree(tmp_path / "two")


@pytest.mark.parametrize("target", ["tosa", "vts"])
def test_two_sources_for_one_path_are_an_error_and_the_first_is_kept(target, tmp_path):
    first, second = relu(tmp_path / "a" / "t.mod.py"), relu(tmp_path / "b" / "t.mod.py", operator="RELU6")
    nnspec("convert", first, "--to", target, "-o", tmp_path / "alone")
    ended = nnspec("convert", first, second, "--to", target, "-o", tmp_path / "both")
    assert ended.status == 2 and f"{second} would overwrite what {first} wrote" in ended.err
    assert tree(tmp_path / "both") == tree(tmp_path / "alone")


def test_sources_are_never_overwritten(tmp_path):
    spec = relu(tmp_path / "t.mod.py")
    nnspec("convert", BLUR, "--to", "tosa", "-o", tmp_path)
    before = tree(tmp_path)
    for arguments in (
        ("convert", spec, "--to", "spec", "-o", tmp_path),
        ("convert", tmp_path / "blur", "--to", "tosa", "-o", tmp_path),
        ("check", spec, "--report", spec),
    ):
        ended = nnspec(*arguments)
        assert ended.status == 2 and "would overwrite a source" in ended.err
    assert tree(tmp_path) == before


def test_other_files_in_the_output_folder_stay_and_are_not_searched(tmp_path):
    relu(tmp_path / "t.mod.py")
    (tmp_path / "out" / "t").mkdir(parents=True)
    (tmp_path / "out" / "t" / "mine.txt").write_text("kept")
    for _ in range(2):
        assert nnspec("convert", tmp_path, "--to", "tosa", "-o", tmp_path / "out").err.startswith("1 test: 1 ok")
    assert (tmp_path / "out" / "t" / "mine.txt").read_text() == "kept"


def test_a_report_is_written_through_a_link(tmp_path):
    (tmp_path / "link.json").symlink_to(tmp_path / "report.json")
    nnspec("check", EDGES, "--report", tmp_path / "link.json")
    assert (tmp_path / "link.json").is_symlink()
    assert statuses(tmp_path / "report.json") == {"edges": "ok"}


def test_a_tests_name_stays_inside_the_output_folder(tmp_path):
    spec = relu(tmp_path / "in" / "t.mod.py", name="/../../../escaped")
    assert nnspec("run", spec, "-o", tmp_path / "deep" / "out").status == 0
    [result] = tmp_path.rglob("*.npy")
    assert result.parent.parent == tmp_path / "deep" / "out"


def test_a_full_disk_leaves_the_earlier_test_whole(tmp_path):
    nnspec("convert", EDGES, "--to", "tosa", "-o", tmp_path)
    before = tree(tmp_path)

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    ended = nnspec("convert", EDGES, "--to", "tosa", "--rounding", "single", "-o", tmp_path, preexec_fn=small_disk)
    assert ended.status == 2 and "cannot write it" in ended.err
    assert tree(tmp_path) == before


def test_a_killed_worker_fails_its_file_and_no_other(tmp_path):
    (tmp_path / "a.mod.py").write_text(ENDLESS * 100)
    relu(tmp_path / "b.mod.py")
    process = started("check", tmp_path, "-j", 1, "--report", tmp_path / "report.json", *UNLIMITED)
    os.kill(int(wait_for(lambda: workers(process))[0]), signal.SIGKILL)
    assert "a.mod.py: the worker process died" in process.communicate(timeout=60)[1]
    assert statuses(tmp_path / "report.json") == {"a": "invalid", "b": "ok"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_keeps_what_is_finished_and_nothing_else(number, tmp_path):
    relu(tmp_path / "in" / "a.mod.py")
    (tmp_path / "in" / "b.mod.py").write_text(ENDLESS)
    out = tmp_path / "out"
    process = started("convert", tmp_path / "in", "--to", "tosa", "-o", out, "--report", out / "r.json", *UNLIMITED)
    wait_for((out / "a" / "desc.json").exists)
    os.killpg(process.pid, number)
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == 130
    assert [path.name for path in out.iterdir()] == ["a"]
    assert nnspec("check", out).status == 0


def test_a_closed_pipe_ends_quietly(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    command = [*COMMAND, "inspect", EDGES, BLUR, "--report", tmp_path / "report.json"]
    assert subprocess.run(command, stdout=writing, stderr=subprocess.PIPE).stderr == b""


def _square_or_die(number):
    return os._exit(3) if number == 2 else number * number


def test_the_pool_keeps_the_order_whatever_starts_first():
    results = pool.in_order(_square_or_die, range(6), weights=[1, 1, 1, 1, 1, 1000], processes=2)
    assert list(results) == [0, 1, pool.Died("exit status 3"), 9, 16, 25]


def test_a_death_in_a_run_of_small_items_fails_only_its_own():
    results = pool.in_order(_square_or_die, range(1500), weights=[1] * 1500, processes=2)
    assert list(results) == [pool.Died("exit status 3") if item == 2 else item**2 for item in range(1500)]
