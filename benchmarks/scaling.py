"""Start-up, and how time and memory grow when a spec, a TOSA text, a graph or a folder is ten times as large."""

import argparse
import json
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from measure import NNSPEC, Cost, cost

EXAMPLE = Path(__file__).parent.parent / "examples" / "edges.mod.py"


def large_spec(folder: Path, size: int) -> Path:
    count = 500_000 * size
    tensor = f'("TENSOR_QUANT8_ASYMM", [{count}], 0.5, 0)'
    values = [index % 256 for index in range(count)]
    (folder / "large.mod.py").write_text(
        f'x, y = Input("x", {tensor}), Output("y", {tensor})\n'
        'Model().Operation("RELU", x).To(y)\n'
        f"Example({{x: {values}, y: {values}}}).DisableLifeTimeVariation()\n"
    )
    return folder / "large.mod.py"


def tosa_text(folder: Path, operations: int, elements: int) -> Path:
    """A chain of operations on a constant."""
    steps = [{"op": "BITWISE_NOT", "inputs": [f"t{at}"], "outputs": [f"t{at + 1}"]} for at in range(operations)]
    tensors = [{"name": f"t{at}", "type": "INT8", "shape": [elements]} for at in range(operations + 1)]
    block = {
        "name": "main",
        "operators": [{"op": "CONST", "outputs": ["t0"]}, *steps],
        "tensors": [tensors[0] | {"data": [index % 256 for index in range(elements)]}, *tensors[1:]],
        "outputs": [f"t{operations}"],
    }
    version = {"_major": 1, "_minor": 0, "_patch": 0, "_draft": False}
    (folder / "graph.json").write_text(
        json.dumps({"version": version, "regions": [{"name": "main", "blocks": [block]}]})
    )
    return folder / "graph.json"


def large_constant(folder: Path, size: int) -> Path:
    return tosa_text(folder, operations=1, elements=1_000_000 * size)


def long_graph(folder: Path, size: int) -> Path:
    return tosa_text(folder, operations=2_000 * size, elements=10_000)


def wide_graph(folder: Path, size: int) -> Path:
    """Many float outputs, each with its own expected values."""
    (folder / "wide.mod.py").write_text(
        'x = Input("x", ("TENSOR_FLOAT32", [4]))\n'
        f'outputs = [Output("y%d" % at, ("TENSOR_FLOAT32", [4])) for at in range({500 * size})]\n'
        "model = Model()\n"
        "for at, y in enumerate(outputs):\n"
        '    model.Operation("ADD", x, [float(at)], 0).To(y)\n'
        "Example(({x: [1, 2, 3, 4]}, {y: [at + 1, at + 2, at + 3, at + 4] for at, y in enumerate(outputs)}))\n"
    )
    return folder / "wide.mod.py"


def small_spec(folder: Path, size: int) -> Path:
    return EXAMPLE


def many_files(folder: Path, size: int) -> Path:
    for index in range(300 * size):
        shutil.copy(EXAMPLE, folder / f"copy{index}.mod.py")
    return folder


GROWING: dict[str, tuple[Callable[[Path, int], Path], tuple[str, ...]]] = {
    "a spec of 1,000,000 values, to VTS": (large_spec, ("convert", "--to", "vts")),
    "a TOSA text of 1,000,000 values, run": (large_constant, ("run",)),
    "a graph of 2,000 operations, run": (long_graph, ("run",)),
    "a graph of 500 outputs, to TOSA": (wide_graph, ("convert", "--to", "tosa")),
    "a folder of 300 specs, run": (many_files, ("run", "-j", "1")),
}


def measured(make: Callable[[Path, int], Path], command: tuple[str, ...], size: int) -> Cost:
    with tempfile.TemporaryDirectory() as sources, tempfile.TemporaryDirectory() as out:
        with ProcessPoolExecutor(1) as elsewhere:  # a child's peak memory starts from its parent's
            source = elsewhere.submit(make, Path(sources), size).result()
        return cost(*NNSPEC, *command, source, "-o", out)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print(f"--help: {min(cost(*NNSPEC, '--help') for _ in range(7))}")
    print(f"a small spec to VTS: {min(measured(small_spec, ('convert', '--to', 'vts'), 1) for _ in range(7))}")
    for label, (make, command) in GROWING.items():
        usual, larger = (measured(make, command, size) for size in (1, 10))
        growth = f"{larger.seconds / usual.seconds:.1f}x the time, {larger.megabytes / usual.megabytes:.1f}x the memory"
        print(f"{label}: {usual}; ten times that: {larger}; {growth}")


if __name__ == "__main__":
    main()
