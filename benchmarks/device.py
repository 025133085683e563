"""What `nnspec test` adds to a device's own time: the command against a plain loop, both on Arm's model."""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tosa_tools
from measure import NNSPEC, cost

MODEL = Path(tosa_tools.__path__[0], "bin", "tosa_reference_model")


def plain_loop(tests: list[Path]) -> float:
    start = time.perf_counter()
    for test in tests:
        subprocess.run(
            [MODEL, "--test_desc", test / "desc.json", "--output_dir", test], check=True, capture_output=True
        )
    return time.perf_counter() - start


def require_exact(tests: list[Path]) -> None:
    for expected in (path for test in tests for path in test.glob("expected-*.npy")):
        if not np.array_equal(
            np.load(expected), np.load(expected.with_name(expected.name.replace("expected", "result")))
        ):
            sys.exit(f"Arm's model differs on {expected.parent.name}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specs", type=Path, help="a folder of specs, such as AOSP's runtime/test/specs")
    arguments = parser.parse_args()

    chosen = (arguments.specs, "--profile", "int", "--skip-unsupported", "-j", 1)
    with tempfile.TemporaryDirectory() as folders, tempfile.TemporaryDirectory() as failures:
        cost(*NNSPEC, "convert", *chosen, "--to", "tosa", "-o", folders)
        tests = sorted(Path(folders).iterdir())
        names = Path(failures, "names.txt")
        names.write_text("\n".join(test.name for test in tests))
        alone = plain_loop(tests)
        require_exact(tests)
        device = f"{MODEL} --test_desc {{desc}} --output_dir {{out}}"
        whole = cost(*NNSPEC, "test", *chosen, "--tests-from", names, "--device", device, "-o", failures).seconds
    added = (whole - alone) / len(tests)
    print(
        f"{len(tests):,} tests: the device alone {alone:.1f} s, nnspec test {whole:.1f} s; {added * 1000:.1f} ms each"
    )


if __name__ == "__main__":
    main()
