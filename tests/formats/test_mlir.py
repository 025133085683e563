import random
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

import nnspec
from nnspec.formats import files
from nnspec.formats.mlir import writer
from nnspec.model.dtypes import TosaType as T
from tests.support import arm, specs, tosa_files
from tests.support import tosa_graphs as g

PRINTED_FORMS = [(), ("--mlir-print-op-generic", "--mlir-print-debuginfo")]
MODULE = """// a comment
#here = loc("model.py":3:1)
module {
  func.func @main(%x: tensor<?x2x!quant.uniform<i8:f32, 0.5:-3>> loc(#here)) -> tensor<?x2xi32> {
    %w = "tosa.const"() <{values = dense_resource<w> : tensor<1x2xi32>}> : () -> tensor<1x2xi32>
    %0 = tosa.cast %x : (tensor<?x2x!quant.uniform<i8:f32, 0.5:-3>>) -> tensor<?x2xi32>
    %1 = tosa.add %0, %w : (tensor<?x2xi32>, tensor<1x2xi32>) -> tensor<?x2xi32> loc(#here)
    return %1 : tensor<?x2xi32>
  }
}
{-# dialect_resources: { builtin: { w: "0x040000000A000000ECFFFFFF" } } #-}
"""


def bits(results):
    return [result.tobytes() for result in results]


def assert_survives(test, folder):
    """tosa-opt validates the module, and Arm's model gets the same bits from what tosa-translate makes of it.

    So does nnspec from its own text, and from each form in which tosa-opt prints it.
    """
    before = arm.results(arm.write_folder(test, folder))
    module = folder / "test.mlir"
    files.write(module, writer.render(test))
    arm.tool("tosa-opt", "--tosa-validate", module)
    forms = [arm.tool("tosa-opt", *flags, module).stdout for flags in PRINTED_FORMS]
    for text in (module.read_text(), *forms):
        [again] = nnspec.loads(text, "test.mlir")
        assert bits(nnspec.run(again, test.input_arrays)) == bits(nnspec.run(test))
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


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n").replace("  ", "\t")])
def test_resources_quantized_types_and_a_dynamic_batch(saved):
    [test] = nnspec.loads(saved(MODULE), "net.v2.mlir")
    assert test.name == "net.v2"
    assert nnspec.run(test, [np.int8([[1, 2], [3, 4], [5, 6]])])[0].tolist() == [[11, -18], [13, -16], [15, -14]]


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("tosa.add", "arith.addi", 7, "arith.addi"),
        ("%0, %w", "%0, %v", 7, "%v"),
        ("return %1 :", "return %1 ;", 8, ";"),
    ],
)
def test_errors_have_their_line(old, new, line, words):
    with pytest.raises(nnspec.Error, match=words) as raised:
        nnspec.loads(MODULE.replace(old, new), "t.mlir")
    assert raised.value.location.line == line


def test_bytecode_is_called_that():
    with pytest.raises(nnspec.InvalidError, match=r"bytecode.*-opt"):
        nnspec.loads(b"ML\xefR\x0d\x00", "t.mlirbc")


def test_a_damaged_module_gives_an_error_or_a_test():
    donors = [MODULE, *("".join(writer.render(g.case(g.examples(name)[0]))) for name in g.EXAMPLES)]
    chance, read = random.Random(0), 0
    for _ in range(1500):
        with suppress(nnspec.Error), nnspec.limited(nnspec.Limits(tensor_elements=1 << 16)):
            nnspec.run(nnspec.loads(specs.mutated(chance.choice(donors), chance, donors), "t.mlir")[0])
            read += 1
    assert 0 < read < 1000


TORCH = """#set = affine_set<(d0) : (d0 - 1 >= 0, -d0 + 4 >= 0)>
func.func @main(%x: tensor<?x2xi8>, %flags: tensor<1x2xi1>) -> (tensor<?x2xi32>, tensor<1x2xi64>) {
  %small = arith.constant {note = distinct[0]<"a">} dense<[[-3, 4]]> : tensor<1x2xi8>
  %zero = "arith.constant"() <{value = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %shift = tensor.cast %zero : tensor<1xi8> to tensor<?xi8>
  %fixed = tensor.cast %shift : tensor<?xi8> to tensor<1xi8>
  %0 = arith.extsi %x : tensor<?x2xi8> to tensor<?x2xi32>
  %1 = arith.extsi %small {layer = "first"} : tensor<1x2xi8> to tensor<1x2xi32>
  %2 = tosa.mul %0, %1, %fixed {scale = 0.5 : f32, unit, where = #set}
      : (tensor<?x2xi32>, tensor<1x2xi32>, tensor<1xi8>) -> tensor<?x2xi32>
  %3 = arith.extsi %flags : tensor<1x2xi1> to tensor<1x2xi32>
  %4 = tosa.add %2, %3 : (tensor<?x2xi32>, tensor<1x2xi32>) -> tensor<?x2xi32>
  %unused = arith.constant 3 : i32
  %byte = arith.extsi %flags : tensor<1x2xi1> to tensor<1x2xi8>
  %5 = arith.extsi %byte : tensor<1x2xi8> to tensor<1x2xi64>
  %6 = tensor.cast %4 : tensor<?x2xi32> to tensor<2x2xi32>
  %7 = tensor.cast %6 : tensor<2x2xi32> to tensor<?x2xi32>
  return %7, %5 : tensor<?x2xi32>, tensor<1x2xi64>
}
"""


def test_what_torch_mlir_leaves_and_further_attributes():
    [test] = nnspec.loads(TORCH, "t.mlir")
    results = nnspec.run(test, [np.int8([[1, -2], [-128, 127]]), [[True, False]]])
    assert [each.tolist() for each in results] == [[[-4, -8], [383, 508]], [[-1, 0]]]
    with pytest.raises(nnspec.InvalidError, match=r"\[3, 2\]"):
        nnspec.run(test, [np.zeros((3, 2), np.int8), [[True, False]]])


@pytest.mark.parametrize(
    ("operation", "error", "words"),
    [
        ("tosa.maximum %x, %x {nan_mod = IGNORE} : (T, T) -> T", nnspec.InvalidError, 'did you mean "nan_mode"'),
        ("tosa.mul %x, %x {shift = 0 : i8} : (T, T) -> T", nnspec.UnsupportedError, "LLVM 20"),
        ("tosa.clamp %x {min_fp = 0.0 : f32, max_fp = 1.0 : f32} : (T) -> T", nnspec.UnsupportedError, "LLVM 20"),
        ("tensor.cast %x : T to tensor<3xf32>", nnspec.InvalidError, "cannot change the shape"),
        ("arith.extsi %x : T to T", nnspec.InvalidError, "cannot extend"),
    ],
)
def test_what_would_be_misread_is_refused(operation, error, words):
    text = f"func.func @main(%x: T) -> T {{\n%0 = {operation}\nreturn %0 : T\n}}".replace("T", "tensor<2xf32>")
    with pytest.raises(error, match=words):
        nnspec.loads(text, "t.mlir")
