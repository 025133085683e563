import json
from typing import NamedTuple

import pytest
from click.testing import CliRunner

from nnspec.cli import nnspec


class Finished(NamedTuple):
    status: int
    output: str
    test: dict
    """The report's first entry."""


@pytest.fixture
def cli(tmp_path):
    def invoke(*arguments):
        report = tmp_path / "report.json"
        done = CliRunner().invoke(
            nnspec, [*map(str, arguments), "--report", str(report)], standalone_mode=False, catch_exceptions=False
        )
        return Finished(done.return_value, done.output, json.loads(report.read_text())["tests"][0])

    return invoke


@pytest.fixture
def spec(tmp_path):
    """Write a spec of one test, named "net"."""

    def write(text):
        path = tmp_path / "net.mod.py"
        path.write_text(f"Q8, I32 = 'TENSOR_QUANT8_ASYMM_SIGNED', 'TENSOR_INT32'\n{text}.DisableLifeTimeVariation()\n")
        return path

    return write


@pytest.fixture
def layers(spec):
    """Four operations, on lines 8 to 11."""
    return spec(
        """x = Input("x", (Q8, [1, 8, 8, 2], 0.5, 3))
w = Parameter("w", (Q8, [3, 2, 2, 2], 0.25, 0), [(7 * i) % 11 - 5 for i in range(24)])
b = Parameter("b", (I32, [3], 0.125, 0), [40, -9, 0])
conv, twice = Internal("conv", (Q8, [1, 7, 7, 3], 1.0, -5)), Internal("a/../sum", (Q8, [1, 7, 7, 3], 3.0, 0))
pooled, y = Internal("CONV", (Q8, [1, 6, 6, 3], 3.0, 0)), Output("y", (Q8, [1, 108], 3.0, 0))
model = Model()
model.Operation("CONV_2D", x, w, b, 2, 1, 1, 0).To(conv)
model.Operation("ADD", conv, conv, 0).To(twice)
model.Operation("AVERAGE_POOL_2D", twice, 2, 1, 1, 2, 2, 0).To(pooled)
model.Operation("RESHAPE", pooled, [1, -1]).To(y)
Example({x: [(37 * i * i) % 101 - 50 for i in range(128)], y: [0] * 108})"""
    )
