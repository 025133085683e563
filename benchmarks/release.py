"""A tree of specs to TOSA and to VTS C++ with `-j 1`: nnspec against another build of it, such as a release.

The two run at the same time, on a core each, because a shared machine's speed drifts by more than they differ.
"""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import NNSPEC, cost, mean, report, require_same_files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, help="the other build's nnspec command")
    parser.add_argument("specs", type=Path, help="a folder of specs, such as AOSP's runtime/test/specs")
    parser.add_argument("--rounds", type=int, default=3, help="how often the two run")
    arguments = parser.parse_args()

    for target in ("tosa", "vts"):
        job, turns = ("convert", arguments.specs, "--to", target, "--skip-unsupported", "-j", 1, "-o"), []
        for _ in range(arguments.rounds):
            with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
                commands = (arguments.peer, *job, theirs), (*NNSPEC, *job, ours)
                with ThreadPoolExecutor(len(commands)) as pool:
                    turns.append(list(pool.map(lambda command: cost(*command), commands)))
                count = require_same_files(Path(ours), Path(theirs))
        peer, own = map(mean, zip(*turns, strict=True))
        print(f"the peer to {target}: {peer}")
        report(f"nnspec to {target}, {count:,} files", own, peer)


if __name__ == "__main__":
    main()
