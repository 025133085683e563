"""One small spec to VTS C++, as a Makefile calls for it: `nnspec example-generator` against AOSP's script."""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

from measure import NNSPEC, cost, require_same_files

# As the command imports them: with one BLAS thread, and no search for cycles.
DEPENDENCIES = (
    "import gc, os; gc.disable(); os.environ['OPENBLAS_NUM_THREADS'] = '1'; import click, jinja2, numpy; gc.freeze()"
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("generator", type=Path, help="AOSP's tools/test_generator/example_generator.py")
    parser.add_argument("spec", type=Path)
    parser.add_argument("--runs", type=int, default=21)
    arguments = parser.parse_args()

    peer, own, imports = [], [], []
    for _ in range(arguments.runs):
        with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
            peer.append(cost(sys.executable, "-B", arguments.generator, arguments.spec, "-e", theirs).seconds)
            own.append(cost(*NNSPEC, "example-generator", arguments.spec, "-e", ours).seconds)
            imports.append(cost(sys.executable, "-c", DEPENDENCIES).seconds)
            require_same_files(Path(ours), Path(theirs))
    for label, seconds in (("example_generator.py", peer), ("nnspec", own), ("importing its dependencies", imports)):
        median = statistics.median(seconds)
        print(f"{label}: {median * 1000:.0f} ms, {statistics.median(peer) / median:.2f}x")


if __name__ == "__main__":
    main()
