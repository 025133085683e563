"""A tree of specs to TOSA in one process: nnspec against another build of it, such as an earlier release."""

import argparse
import sys
import tempfile
from pathlib import Path

from measure import NNSPEC, cost, mean, report


def results(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob("*/expected-*.npy")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, help="the other build's nnspec command")
    parser.add_argument("specs", type=Path, help="a folder of specs, such as AOSP's runtime/test/specs")
    parser.add_argument("--rounds", type=int, default=3, help="how often the two take turns")
    arguments = parser.parse_args()

    job, turns = ("convert", arguments.specs, "--to", "tosa", "--skip-unsupported", "-j", 1, "-o"), []
    for _ in range(arguments.rounds):
        with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
            turns.append((cost(arguments.peer, *job, theirs), cost(*NNSPEC, *job, ours)))
            written, wanted = results(Path(ours)), results(Path(theirs))
        print(f"a round: {turns[-1][0].seconds:.1f} s and {turns[-1][1].seconds:.1f} s")
    peer, own = map(mean, zip(*turns, strict=True))
    if not wanted or written.keys() != wanted.keys():
        sys.exit("the two did not write the same tests")
    # A corrected result differs from the peer's, so those are listed for the reader to judge.
    differing = sorted({name.parent.name for name in wanted if written[name] != wanted[name]})
    print(f"the peer: {peer}")
    report(f"nnspec, {len(wanted):,} results", own, peer)
    print(f"{len(differing)} tests have other expected values: {' '.join(differing)}")


if __name__ == "__main__":
    main()
