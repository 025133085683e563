from dataclasses import replace

import numpy as np
import pytest

from nnspec.formats import files
from nnspec.formats.mlir import writer
from nnspec.model.dtypes import TosaType as T
from tests.support import arm, tosa_files
from tests.support import tosa_graphs as g


def assert_survives(test, folder):
    """tosa-opt validates the module, and Arm's model gets the same bits from what tosa-translate makes of it."""
    before = arm.results(arm.write_folder(test, folder))
    module = folder / "test.mlir"
    files.write(module, writer.render(test))
    arm.tool("tosa-opt", "--tosa-validate", module)
    arm.tool("tosa-translate", "--serialize", "--retain-graph-input-output-names", module, "-o", folder / "test.tosa")
    assert [result.tobytes() for result in arm.results(folder)] == [result.tobytes() for result in before]


def test_every_operator_in_every_type(tmp_path):
    operations = [operation for name in g.EXAMPLES for operation in g.examples(name)]
    for start in range(0, len(operations), 60):
        assert_survives(g.case(*operations[start : start + 60]), tmp_path)


@pytest.mark.parametrize("size", [6, 90])
def test_constants_keep_their_bits(size, tmp_path):
    operations = []
    for dtype in set(T) - {T.SHAPE, T.INT64}:
        special = [np.nan, -np.inf, -0.0, 1e-7, 1 / 3, 3e38] if dtype.is_float else [*dtype.range, 0, 1, 1, 0]
        values = g.const(dtype, np.resize(special, (3, size // 3)).clip(-7 if dtype is T.INT4 else None))
        operations.append(g.op("IDENTITY", [values], g.tensor(dtype, *values.shape)))
    assert_survives(g.case(*operations), tmp_path)


def test_infinite_bounds(tmp_path):
    assert_survives(g.case(g.changed(g.examples("CLAMP")[2], min_val=-np.inf, max_val=0.1)), tmp_path)


def test_variables(tmp_path):
    assert_survives(g.case(*g.accumulating()), tmp_path)


@pytest.mark.parametrize("name", ["captured_0_70", "dense_0_60"])
def test_old_graphs(name, tmp_path):
    test = tosa_files.read(tosa_files.FIXTURES[name].read_bytes())
    assert_survives(replace(test, inputs=(np.full(test.graph.inputs[0].size, 30),)), tmp_path)


def test_operations_out_of_order_and_names_that_look_like_code(tmp_path):
    text = 'é"\\\n}> func.func @x'
    x, y, z = (g.tensor(T.INT32, 2, name=text + name) for name in "xyz")
    assert_survives(g.case(g.op("CLZ", [y], z), g.op("ABS", [x], y), name=text), tmp_path)
