"""How many small tests `nnspec test --device litert` runs in a second on two cores.

LiteRT tests must reach 200. The same tests as specs are timed too; each of those is also evaluated and translated.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from measure import NNSPEC, cost

OPERATORS = "ADD,MUL,CONV_2D,DEPTHWISE_CONV_2D,FULLY_CONNECTED,MAX_POOL_2D,AVERAGE_POOL_2D,LOGISTIC"
GOAL = 200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=2000)
    count = parser.parse_args().count

    with tempfile.TemporaryDirectory() as folder:
        specs, tests, report = (Path(folder, name) for name in ("specs", "tests", "report.json"))
        cost(*NNSPEC, "generate", "--op", OPERATORS, "--type", "quant8_signed", "--count", count, "-o", specs)
        cost(*NNSPEC, "convert", specs, "--to", "tflite", "--skip-unsupported", "-o", tests)
        rates = []
        for label, source in (("LiteRT test folders", tests), ("specs", specs)):
            run = ("test", source, "--device", "litert", "-j", 2, "--skip-unsupported", "--report", report)
            seconds = cost(*NNSPEC, *run, "-o", Path(folder, "failures")).seconds
            passed = [entry for entry in json.loads(report.read_text())["tests"] if entry["status"] == "ok"]
            own = sum(entry["seconds"] for entry in passed)
            rates.append(len(passed) / seconds)
            print(f"{len(passed):,} {label}: {seconds:.1f} s, {rates[-1]:.0f} a second; LiteRT itself took {own:.1f} s")
    if rates[0] < GOAL:
        sys.exit(f"that is under {GOAL} tests a second")


if __name__ == "__main__":
    main()
