"""A tree of specs to TOSA in one process: nnspec against another build of it, such as an earlier release."""

import argparse
import sys
import tempfile
from pathlib import Path

from measure import NNSPEC, cost, report


def results(folder: Path) -> dict[Path, bytes]:
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob("*/expected-*.npy")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, help="the other build's nnspec command")
    parser.add_argument("specs", type=Path, help="a folder of specs, such as AOSP's runtime/test/specs")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        ours, theirs = Path(scratch, "ours"), Path(scratch, "peer")
        job = ("convert", arguments.specs, "--to", "tosa", "--skip-unsupported", "-j", 1, "-o")
        peer, own = cost(arguments.peer, *job, theirs), cost(*NNSPEC, *job, ours)
        written, wanted = results(ours), results(theirs)
    if not wanted or written.keys() != wanted.keys():
        sys.exit("the two did not write the same tests")
    # A corrected result differs from the peer's, so those are listed for the reader to judge.
    differing = sorted({name.parent.name for name in wanted if written[name] != wanted[name]})
    print(f"the peer: {peer}")
    report(f"nnspec, {len(wanted):,} results", own, peer)
    print(f"{len(differing)} tests have other expected values: {' '.join(differing)}")


if __name__ == "__main__":
    main()
