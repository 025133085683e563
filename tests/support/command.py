"""Running the command, in this process or in its own."""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
EDGES, BLUR = ROOT / "examples" / "edges.mod.py", ROOT / "examples" / "blur.json5"
STROKES = ROOT / "examples" / "strokes.tflite"
COMMAND = [sys.executable, "-m", "nnspec"]

RELU = """\
x = Input("x", "TENSOR_QUANT8_ASYMM", "{{3}}, 0.5, 10")
y = Output("y", "TENSOR_QUANT8_ASYMM", "{{3}}, 0.5, 10")
model = Model().Operation("{operator}", x).To(y)
Example({{x: [0, 10, 20], y: {expected}}}, name={name!r}).DisableLifeTimeVariation(){mark}
"""


class Ended(NamedTuple):
    status: int
    out: str
    err: str


def nnspec(*arguments, **options):
    process = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, encoding="utf-8", **options)
    assert "Traceback" not in process.stderr
    assert "a fault in nnspec" not in process.stderr
    return Ended(process.returncode, process.stdout, process.stderr)


def relu(path, expected=(10, 10, 20), operator="RELU", name=None, negative=False):
    """Write a spec of one test."""
    path.parent.mkdir(parents=True, exist_ok=True)
    mark = ".ExpectFailure()" if negative else ""
    path.write_text(RELU.format(operator=operator, expected=list(expected), name=name, mark=mark), "utf-8")
    return path


def statuses(report):
    return {entry["name"]: entry["status"] for entry in json.loads(report.read_text())["tests"]}


def tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
