"""Timing that the benchmarks share."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

NNSPEC = (sys.executable, "-m", "nnspec")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    """The peak of the largest process."""

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.2f} s of CPU, {self.megabytes:,.0f} MB"


def cost(*command: object) -> Cost:
    """Run a command, which must succeed. What it prints is shown only if it does not."""
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{output.decode(errors='replace')}")
    kilobytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, kilobytes / 1024)


def total(costs: Iterable[Cost]) -> Cost:
    seconds, cpu_seconds, megabytes = zip(*costs, strict=True)
    return Cost(sum(seconds), sum(cpu_seconds), max(megabytes))


def mean(costs: Sequence[Cost]) -> Cost:
    seconds, cpu_seconds, megabytes = total(costs)
    return Cost(seconds / len(costs), cpu_seconds / len(costs), megabytes)


def report(label: str, ours: Cost, peer: Cost) -> None:
    speed, cpu, memory = (theirs / own for theirs, own in zip(peer, ours, strict=True))
    print(f"{label}: {ours}; {speed:.2f}x as fast ({cpu:.2f}x by CPU time), {memory:.1f}x less memory")


def require_same_files(ours: Path, theirs: Path) -> int:
    """The number of files in two folders, which must agree to the byte."""

    def names(folder: Path) -> Sequence[Path]:
        return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())

    if not names(theirs) or names(ours) != names(theirs):
        sys.exit("the two did not write the same files")
    for name in names(theirs):
        if (ours / name).read_bytes() != (theirs / name).read_bytes():
            sys.exit(f"{name} differs")
    return len(names(theirs))
