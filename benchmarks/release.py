"""A tree of specs to TOSA and to VTS C++ in one process: nnspec against another build of it, such as a release."""

import argparse
import tempfile
from pathlib import Path

from measure import NNSPEC, cost, mean, report, require_same_files


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, help="the other build's nnspec command")
    parser.add_argument("specs", type=Path, help="a folder of specs, such as AOSP's runtime/test/specs")
    parser.add_argument("--rounds", type=int, default=3, help="how often the two take turns")
    arguments = parser.parse_args()

    for target in ("tosa", "vts"):
        job, turns = ("convert", arguments.specs, "--to", target, "--skip-unsupported", "-j", 1, "-o"), []
        for _ in range(arguments.rounds):
            with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
                turns.append((cost(arguments.peer, *job, theirs), cost(*NNSPEC, *job, ours)))
                count = require_same_files(Path(ours), Path(theirs))
        peer, own = map(mean, zip(*turns, strict=True))
        print(f"the peer to {target}: {peer}")
        report(f"nnspec to {target}, {count:,} files", own, peer)


if __name__ == "__main__":
    main()
