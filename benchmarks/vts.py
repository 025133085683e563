"""A tree of specs to VTS C++: nnspec against AOSP's generator."""

import argparse
import sys
import tempfile
from pathlib import Path

from measure import NNSPEC, Cost, cost, mean, report, require_same_files, total


def one_round(generator: Path, specs: Path, scratch: Path) -> list[Cost]:
    """The peer's cost, and nnspec's with one process and with two."""
    theirs, parts = scratch / "peer", []
    for folder in sorted({path.parent for path in specs.rglob("*.mod.py")}):  # it takes one at a time
        out = theirs / folder.relative_to(specs)
        out.mkdir(parents=True)
        parts.append(cost(sys.executable, "-B", generator, folder, "-e", out))
    costs = [total(parts)]
    for processes in (1, 2):
        out = scratch / f"nnspec-{processes}"
        costs.append(cost(*NNSPEC, "convert", specs, "--to", "vts", "-o", out, "-j", processes))
        require_same_files(out, theirs)
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("generator", type=Path, help="AOSP's tools/test_generator/example_generator.py")
    parser.add_argument("specs", type=Path, help="a folder of specs, such as AOSP's runtime/test/specs")
    parser.add_argument("--rounds", type=int, default=3, help="how often the two take turns")
    arguments = parser.parse_args()

    rounds = []
    for _ in range(arguments.rounds):
        with tempfile.TemporaryDirectory() as scratch:
            rounds.append(one_round(arguments.generator, arguments.specs, Path(scratch)))
    peer, *own = map(mean, zip(*rounds, strict=True))
    print(f"example_generator.py: {peer}")
    for processes, ours in enumerate(own, 1):
        report(f"nnspec -j {processes}, with identical files", ours, peer)


if __name__ == "__main__":
    main()
