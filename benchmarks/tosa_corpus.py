"""A folder of TOSA 1.0 tests: `nnspec run -j 1` against a process of Arm's reference model for each test."""

import argparse
import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import tosa_tools
from measure import NNSPEC, Cost, cost, report

import nnspec
from nnspec.formats import arrays
from nnspec.judge.agreement import Judge

MODEL = Path(next(iter(tosa_tools.__path__)), "bin", "tosa_reference_model")
ERROR = 2


def prepare(folder: Path, copy: Path) -> None:
    """Arm's model cannot read flatc's text, so its copy of such a test is made binary before the clock starts."""
    shutil.copytree(folder, copy)
    description = json.loads((copy / "desc.json").read_text())
    if (graph := copy / description["tosa_file"]).suffix == ".json":
        subprocess.run(
            [MODEL.with_name("flatc"), "--binary", "-o", copy, MODEL.with_name("tosa.fbs"), graph], check=True
        )
        (copy / "desc.json").write_text(json.dumps(description | {"tosa_file": graph.with_suffix(".tosa").name}))


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_arm(folders: list[Path], out: Path) -> tuple[Cost, dict[str, int]]:
    """The cost of all the processes, and each one's exit status."""
    for folder in folders:
        prepare(folder, out / folder.name)
    statuses, start, cpu_start = {}, time.perf_counter(), cpu_seconds()
    for folder in folders:
        command = [MODEL, "--test_desc", out / folder.name / "desc.json", "--tosa_level", "NONE"]
        # With no PATH, the model cannot start a debugger when it aborts.
        process = subprocess.run(command, capture_output=True, env={"PATH": "", "OMP_NUM_THREADS": "1"}, timeout=300)
        statuses[folder.name] = process.returncode
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    return Cost(time.perf_counter() - start, cpu_seconds() - cpu_start, megabytes), statuses


def agree(folder: Path, ours: Path, theirs: Path) -> bool:
    """Integers must be equal, and floats within the specification's precision."""
    [test] = nnspec.load(folder)
    for index, (tensor, name) in enumerate(zip(test.graph.outputs, test.description["ofm_file"], strict=True)):
        results = arrays.read(ours / f"result-{index}.npy", tensor), arrays.read(theirs / name, tensor)
        if not Judge(test).acceptable(test.graph.outputs[index], *results).all():
            return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder of test folders, as Arm's generator makes them")
    corpus = parser.parse_args().corpus
    folders = sorted(desc.parent for desc in corpus.rglob("desc.json"))

    with tempfile.TemporaryDirectory() as scratch:
        ours, theirs, outcomes = Path(scratch, "nnspec"), Path(scratch, "peer"), Path(scratch, "report.json")
        peer, statuses = run_arm(folders, theirs)
        print(f"Arm's model: {peer}")
        own = cost(*NNSPEC, "run", corpus, "-o", ours, "-j", 1, "--report", outcomes)
        verdicts = {entry["name"]: entry["status"] for entry in json.loads(outcomes.read_text())["tests"]}
        for folder in folders:
            name, both = folder.name, (verdicts[folder.name], statuses[folder.name])
            if both != ("rejected", ERROR) and not (both == ("ok", 0) and agree(folder, ours / name, theirs / name)):
                sys.exit(f"{name}: the results differ")
        report(f"nnspec -j 1, {len(folders):,} tests that agree", own, peer)


if __name__ == "__main__":
    main()
