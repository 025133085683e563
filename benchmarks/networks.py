"""Generating and writing networks of eight operations: the time, and how many pairs of operators they hold."""

import argparse
import tempfile

from measure import NNSPEC, cost

import nnspec
from nnspec.report.coverage import uses

KINDS = {"NNAPI, every type": (), "LiteRT, int8 and int16": ("--for", "litert", "--type", "quant8_signed,quant16")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()

    for label, flags in KINDS.items():
        with tempfile.TemporaryDirectory() as out:
            numbers = "--count", arguments.count, "--seed", arguments.seed
            spent = cost(*NNSPEC, "generate", "--operations", 8, *flags, *numbers, "-o", out)
            tests = nnspec.load(out)
        pairs = {(first, use.operator) for test in tests for use in uses(test).operators for first in use.follows}
        operations = sum(len(test.graph.operations) for test in tests)
        print(f"{label}: {spent}; {len(tests):,} networks, {operations:,} operations, {len(pairs):,} pairs")


if __name__ == "__main__":
    main()
