"""`convert --to tosa` of a float model, which also estimates its allowance, against `run` of the same model."""

import argparse
import tempfile
from pathlib import Path

from measure import NNSPEC, cost, mean


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a float .tflite file")
    parser.add_argument("--rounds", type=int, default=3, help="how often the two take turns")
    arguments = parser.parse_args()

    turns = []
    for _ in range(arguments.rounds):
        with tempfile.TemporaryDirectory() as results, tempfile.TemporaryDirectory() as tests:
            running = cost(*NNSPEC, "run", arguments.model, "-o", results)
            turns.append((running, cost(*NNSPEC, "convert", arguments.model, "--to", "tosa", "-o", tests)))
    running, converting = map(mean, zip(*turns, strict=True))
    print(f"run: {running}")
    print(f"convert --to tosa: {converting}; {converting.seconds / running.seconds:.1f} times as long")


if __name__ == "__main__":
    main()
