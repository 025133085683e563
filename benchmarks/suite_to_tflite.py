"""A tree of specs to `.tflite` in one process, against the same tree to TOSA."""

import argparse
import sys
import tempfile
from pathlib import Path

from measure import NNSPEC, cost, mean, report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specs", type=Path, help="a folder of specs, such as AOSP's runtime/test/specs")
    parser.add_argument("--rounds", type=int, default=3, help="how often the two take turns")
    arguments = parser.parse_args()

    job, written = (*NNSPEC, "convert", arguments.specs, "--skip-unsupported", "-j", 1), {}
    costs: dict[str, list] = {"tosa": [], "tflite": []}
    for _ in range(arguments.rounds):
        for target, own in costs.items():
            with tempfile.TemporaryDirectory() as out:
                own.append(cost(*job, "--to", target, "-o", out))
                written[target] = len(list(Path(out).glob("*/desc.json")))
    if not all(written.values()):
        sys.exit("a target got no tests")
    print(f"to TOSA, {written['tosa']:,} tests: {mean(costs['tosa'])}")
    report(f"to .tflite, {written['tflite']:,} tests", mean(costs["tflite"]), mean(costs["tosa"]))


if __name__ == "__main__":
    main()
