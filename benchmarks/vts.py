"""A tree of specs to VTS C++: nnspec against AOSP's generator."""

import argparse
import sys
import tempfile
from pathlib import Path

from measure import NNSPEC, cost, report, require_same_files, total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("generator", type=Path, help="AOSP's tools/test_generator/example_generator.py")
    parser.add_argument("specs", type=Path, help="a folder of specs, such as AOSP's runtime/test/specs")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        theirs, costs = Path(scratch, "peer"), []
        for folder in sorted({path.parent for path in arguments.specs.rglob("*.mod.py")}):  # it takes one at a time
            out = theirs / folder.relative_to(arguments.specs)
            out.mkdir(parents=True)
            costs.append(cost(sys.executable, "-B", arguments.generator, folder, "-e", out))
        peer = total(costs)
        print(f"example_generator.py: {peer}")

        for processes in (1, 2):
            out = Path(scratch, f"nnspec-{processes}")
            ours = cost(*NNSPEC, "convert", arguments.specs, "--to", "vts", "-o", out, "-j", processes)
            report(f"nnspec -j {processes}, {require_same_files(out, theirs)} identical files", ours, peer)


if __name__ == "__main__":
    main()
