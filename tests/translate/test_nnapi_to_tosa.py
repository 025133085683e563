"""Translated graphs on Arm's reference model, against the spec's own results."""

import os
from dataclasses import replace

import numpy as np
import pytest

import nnspec
from nnspec.judge.agreement import Judge
from nnspec.judge.translation import to_tosa
from nnspec.operators import nnapi
from nnspec.operators.tosa.requirements import requirements
from nnspec.translate.litert_to_nnapi.forms import DECOMPOSITIONS
from nnspec.translate.nnapi_to_tosa import INEXPRESSIBLE, LOWERINGS
from tests.support import arm
from tests.support.nnapi import case, result, tensor
from tests.support.random_models import EITHER, FLOAT_ONLY, QUANTIZED_ONLY, Draw, with_inputs

SEEDS = range(int(os.environ.get("NNSPEC_SEEDS", "6")))
QUANTIZED, FLOAT = EITHER | QUANTIZED_ONLY, EITHER | FLOAT_ONLY


def on_arm(test, folder, validate=False):
    """The translation, and pairs of what Arm's model makes of it and what the spec gives."""
    translated = to_tosa(test)
    arm.write_folder(translated, folder)
    if validate:
        verdict = arm.validate(folder, translated)
        assert verdict.returncode == 0, verdict.stderr
    assert_clean(translated.graph)
    pairs = zip(arm.results(folder), nnspec.run(test), strict=True)
    return translated, [(found.view(wanted.dtype).reshape(wanted.shape), wanted) for found, wanted in pairs]


def assert_clean(graph):
    producers = {out: operation.operator for operation in graph.operations for out in operation.outputs}
    read = {tensor for operation in graph.operations for tensor in operation.inputs}
    assert all(not read.isdisjoint(each.outputs) or set(each.outputs) & set(graph.outputs) for each in graph.operations)
    assert set(graph.inputs) <= read
    constants = [(t.dtype, t.shape, t.data.tobytes()) for t in graph.tensors if t.data is not None]
    assert len(constants) == len(set(constants))
    for operation in graph.operations:
        if operation.operator in ("TRANSPOSE", "RESHAPE"):
            assert producers.get(operation.inputs[0]) != operation.operator
        if operation.operator == "RESCALE" and operation.inputs[0].dtype is operation.outputs[0].dtype:
            multiplier, shift, input_zp, output_zp = (each.data.astype(np.int64) for each in operation.inputs[1:])
            assert (multiplier != 1 << shift).any() or input_zp != output_zp


def operators(test):
    return [operation.operator for operation in test.graph.operations]


def loaded(tmp_path, text):
    (tmp_path / "t.mod.py").write_text(text)
    return nnspec.load(tmp_path / "t.mod.py")[0]


def test_every_operation_is_lowered_or_has_a_reason():
    """LiteRT's own operators may be decomposed first. Those that hold state or call a subgraph are unrolled."""
    assert not LOWERINGS.keys() & INEXPRESSIBLE.keys()
    others = {name: nnapi.OPERATORS[name] for name in nnapi.OPERATORS.keys() - LOWERINGS.keys() - INEXPRESSIBLE.keys()}
    assert not any(declaration.is_standard for declaration in others.values())
    unrolled = {"ASSIGN_VARIABLE", "CALL_ONCE", "READ_VARIABLE", "SIGNATURE", "STABLEHLO_COMPOSITE", "VAR_HANDLE"}
    assert others.keys() - DECOMPOSITIONS.keys() == {*unrolled, "ZEROS_LIKE"}  # which is folded to a constant


@pytest.mark.parametrize("name", QUANTIZED)
def test_quantized_graphs_are_integer_and_exact_on_arms_model(name, tmp_path):
    for seed in SEEDS:
        test = with_inputs(QUANTIZED[name](Draw(seed, ("uint8", "int8")[seed % 2])), every=seed % 3 == 0)
        translated, pairs = on_arm(test, tmp_path / str(seed), validate=seed < 2)
        assert not any(each.dtype.is_float for each in translated.graph.tensors)
        for found, wanted in pairs:
            np.testing.assert_array_equal(found, wanted, f"seed {seed}")


@pytest.mark.parametrize("name", FLOAT)
def test_float_graphs_are_within_nnapis_tolerance_on_arms_model(name, tmp_path):
    for seed in SEEDS[: len(SEEDS) // 2]:
        test = with_inputs(FLOAT[name](Draw(seed, ("float32", "float16")[seed % 2])), every=seed % 3 == 0)
        _, pairs = on_arm(test, tmp_path / str(seed), validate=seed < 2)
        for index, (found, wanted) in enumerate(pairs):
            assert Judge(test).acceptable(test.graph.outputs[index], found, wanted).all(), f"seed {seed}"


@pytest.mark.parametrize("name", ["RESIZE_BILINEAR", "ROI_ALIGN"])
def test_what_nnapi_computes_in_float_is_at_most_one_off_and_says_so(name, tmp_path):
    for seed in SEEDS:
        test = with_inputs(FLOAT_ONLY[name](Draw(seed, ("uint8", "int8")[seed % 2])))
        translated, [(found, wanted)] = on_arm(test, tmp_path / str(seed), validate=seed < 2)
        worst = np.abs(found.astype(int) - wanted).max()
        assert worst <= 1
        assert worst == any("differs" in note for note in translated.notes)


@pytest.mark.parametrize("length", [511, 512, 5000, 40000])
def test_a_long_softmax_does_not_overflow(length, tmp_path):
    rows = np.zeros((2, length))
    rows[1, :3] = 255
    test = with_inputs(case("SOFTMAX", tensor(rows, "uint8", 0.1), 1.0, out=result("uint8", 1 / 256)))
    _, [(found, wanted)] = on_arm(test, tmp_path)
    np.testing.assert_array_equal(found, wanted)
    assert found[1, 0] == 85


def test_integer_division_rounds_down_and_gives_zero_for_zero(tmp_path):
    a, b = [7, -7, 7, -7, 6, 5, -(2**31)], [2, 2, -2, -2, -3, 0, 3]
    _, [(found, _)] = on_arm(with_inputs(case("DIV", a, b, 0), every=True), tmp_path)
    assert found.tolist() == [x // y if y else 0 for x, y in zip(a, b, strict=True)]


def test_pow_takes_the_bases_that_tosa_leaves_undefined(tmp_path):
    bases, exponents = np.float32([-2, -2, -2, 0, 0, 0, 3]), np.float32([3, 2, 0.5, 2, 0, -1, 2])
    _, [(found, _)] = on_arm(with_inputs(case("POW", tensor(bases), tensor(exponents)), every=True), tmp_path)
    np.testing.assert_allclose(found, [-8, 4, np.nan, 0, 1, np.inf, 9], rtol=1e-6)


def test_a_huge_multiplier_saturates_where_rescale_would_be_undefined(tmp_path):
    x, weights = tensor([[127, -128, 0]], "int8", 1), tensor(np.eye(3) * 127, "int8", 1)
    layer = case("FULLY_CONNECTED", x, weights, tensor([0, 0, 0], "int32", 1), 0, out=result("int8", 2**-20))
    _, [(found, _)] = on_arm(with_inputs(layer), tmp_path)
    assert found.tolist() == [[127, -128, 0]]


def test_single_rounding_needs_no_extension_and_has_its_own_answer(tmp_path):
    x, weights = tensor([[1], [5], [-2], [-6]], "int8", 1), tensor([[1]], "int8", 1)
    test = with_inputs(case("FULLY_CONNECTED", x, weights, tensor([0], "int32", 1), 0, out=result("int8", 4)))
    for double_round, wanted in ((True, [1, 2, -1, -2]), (False, [0, 1, 0, -1])):
        translated = to_tosa(test, double_round)
        folder = arm.write_folder(translated, tmp_path / str(double_round))
        assert arm.results(folder)[0].ravel().tolist() == translated.expected[0].ravel().tolist() == wanted
        assert (
            "tosa-ext-doubleround" in arm.describe(folder)["test_requirements"]["extensions_required"]
        ) == double_round


def test_a_shape_input_is_bound_and_named_while_data_stays_an_input():
    translated = to_tosa(with_inputs(case("RESHAPE", tensor(np.ones((2, 3)), "uint8", 1), [3, 2]), every=True))
    assert [each.name for each in translated.graph.inputs] == ["input-0"]
    assert operators(translated) == ["RESHAPE"]
    assert 'input "x1" is bound' in translated.notes[0]


def test_transposes_between_nchw_operations_cancel(tmp_path):
    test = loaded(
        tmp_path,
        """
x = Input("x", ("TENSOR_FLOAT32", [1, 2, 4, 4]))
y = Internal("y", ("TENSOR_FLOAT32", [1, 2, 4, 4]))
z = Output("z", ("TENSOR_FLOAT32", [1, 2, 4, 4]))
model = Model().Operation("MAX_POOL_2D", x, 1, 1, 1, 2, 2, 0, True).To(y)
model.Operation("AVERAGE_POOL_2D", y, 1, 1, 1, 2, 2, 0, True).To(z)
Example({x: list(range(32))})
""",
    )
    assert operators(to_tosa(test)) == ["TRANSPOSE", "MAX_POOL2D", "AVG_POOL2D", "TRANSPOSE"]


LOOP = """
def operands():
    return Input("x", ("TENSOR_FLOAT32", [{size}])), *(Input(name, ("TENSOR_INT32", [1])) for name in "in")

x, i, n = operands()
condition = Model().IdentifyInputs(x, i, n).Operation("LESS", i, n).To(Output("goes_on", ("TENSOR_BOOL8", [1])))
x, i, n = operands()
body = Model().IdentifyInputs(x, i, n).Operation("{step}", x, x, 0).To(Output("next_x", ("TENSOR_FLOAT32", [{size}])))
body.Operation("ADD", i, [1], 0).To(Output("next_i", ("TENSOR_INT32", [1])))

x, n = Input("x", ("TENSOR_FLOAT32", [2])), Input("count", ("TENSOR_INT32", [1]))
Model().Operation("WHILE", condition, body, x, [0], n).To(Output("y", ("TENSOR_FLOAT32", [{size}])))
Example({{x: [1, 2], n: [2]}})
"""


def test_a_loop_stays_a_loop_that_runs_for_any_count(tmp_path):
    translated, _ = on_arm(loaded(tmp_path, LOOP.format(size=2, step="ADD")), tmp_path / "two", validate=True)
    longer = replace(translated, inputs=(translated.inputs[0], np.int32([5])))
    assert arm.results(arm.write_folder(longer, tmp_path / "five"))[0].tolist() == [32, 64]


def test_a_loop_that_grows_a_tensor_is_unrolled_and_its_count_bound(tmp_path):
    translated, [(found, _)] = on_arm(loaded(tmp_path, LOOP.format(size=0, step="CONCATENATION")), tmp_path / "out")
    assert operators(translated) == ["CONCAT", "CONCAT"]
    assert found.tolist() == [1, 2] * 4
    assert 'input "count" is bound' in translated.notes[0]


def test_both_branches_of_an_if_are_translated(tmp_path):
    test = loaded(
        tmp_path,
        """
TYPE = ("TENSOR_QUANT8_ASYMM", [2], 1.0, 100)
then, otherwise = (
    Model().Operation(name, Input("x", TYPE), Parameter("step", TYPE, [103, 103]), 0).To(Output("y", TYPE))
    for name in ("ADD", "SUB")
)
choice, x = Input("choice", ("TENSOR_BOOL8", [1])), Input("x", TYPE)
Model().Operation("IF", choice, then, otherwise, x).To(Output("y", TYPE))
Example({choice: [True], x: [10, 200]})
""",
    )
    translated, [(found, _)] = on_arm(test, tmp_path / "then", validate=True)
    other = replace(translated, inputs=(np.array([False]), translated.inputs[1]))
    assert found.tolist() == [13, 203]
    assert arm.results(arm.write_folder(other, tmp_path / "else"))[0].view(np.uint8).tolist() == [7, 197]


def test_a_shape_computed_from_data_is_unsupported_at_its_line(tmp_path):
    test = loaded(
        tmp_path,
        """x, count = Input("x", ("TENSOR_FLOAT32", [3])), Internal("count", ("TENSOR_INT32", [1]))
model = Model().Operation("ARGMAX", x, 0).To(count)
model.Operation("TILE", x, count).To(Output("y", ("TENSOR_FLOAT32", [0])))
Example({x: [1, 2, 3]})
""",
    )
    with pytest.raises(nnspec.UnsupportedError, match=r't\.mod\.py:3:\d+: TILE: "count" depends on the data'):
        to_tosa(test)


def test_unrolling_is_limited():
    test = with_inputs(case("TOPK_V2", tensor(np.ones(20_000)), 20_000, out=[result(), result("int32")]))
    with pytest.raises(nnspec.LimitError, match=r"TOPK_V2: .*loop-iterations"):
        to_tosa(test)


@pytest.mark.parametrize(
    ("test", "reason"),
    [
        (case("RELU", tensor(np.zeros((0, 2)))), "RELU: it has a zero-sized tensor"),
        (case("RANDOM_MULTINOMIAL", tensor([[1, 2]]), 4, [1, 2], out=result("int32")), "samples at random"),
        (case("ABS", tensor(np.ones([2] * 7))), "ABS: it needs rank 7"),
        (
            case("ROI_POOLING", tensor(np.ones((1, 2000, 1, 1))), tensor([[0, 0, 1, 1]]), [0], 2, 1, 1.0, 1.0, False),
            "too large",
        ),
    ],
)
def test_what_tosa_cannot_express_is_unsupported_with_its_cause(test, reason):
    with pytest.raises(nnspec.UnsupportedError, match=reason):
        to_tosa(with_inputs(test))


@pytest.mark.parametrize("kind", ["int8", "uint8"])
def test_sub_rounds_the_negated_second_input(tmp_path, kind):
    zero = 128 if kind == "uint8" else 0
    values = np.arange(-128, 128) + zero
    a, b = tensor(values[:, np.newaxis], kind, 0.5, zero, "a"), tensor(values, kind, 0.1, zero, "b")
    test = with_inputs(case("SUB", a, b, 0, out=result(kind, 0.2, zero)), every=True)
    _, [(found, wanted)] = on_arm(test, tmp_path)
    assert np.array_equal(found, wanted)


def test_a_bias_that_stays_an_input_may_take_any_value(tmp_path):
    spec = """
x, b = Input("x", ("TENSOR_QUANT8_ASYMM", [1, 1], 1.0, 0)), Input("b", ("TENSOR_INT32", [1], 1.0, 0))
w = Parameter("w", ("TENSOR_QUANT8_ASYMM", [1, 1], 1.0, 0), [1])
y = Output("y", ("TENSOR_QUANT8_ASYMM", [1, 1], 0.25, 0))
Model().Operation("FULLY_CONNECTED", x, w, b, 0).To(y)
Example({x: [1], b: [1], y: [8]})
"""
    translated = to_tosa(loaded(tmp_path, spec))
    arm.write_folder(replace(translated, inputs=(translated.inputs[0], np.array([2**30], np.int32))), tmp_path)
    assert arm.results(tmp_path)[0].view(np.uint8).tolist() == [[255]]


EXTREMES = [-(2**31), 2**31 - 1, 2**31 - 2, -(2**24) - 1, -(2**24), 2**24 + 1, 2**24, -65536, -65535, 65536, -1, 0]


@pytest.mark.parametrize(
    "operation",
    [
        *(f'"{name}", a, b).To(flags' for name in ("LESS", "EQUAL", "GREATER_EQUAL")),
        '"REVERSE", a, [1]).To(ints',
        '"SELECT", Parameter("c", ("TENSOR_BOOL8", [12, 12]), [True, False] * 72), a, b).To(ints',
        '"CAST", a).To(bytes_',
        '"DEQUANTIZE", u).To(reals',
        '"QUANTIZE", x).To(bytes_',
    ],
)
def test_integers_beside_floats_stay_in_the_float_profile_and_exact(operation, tmp_path):
    test = loaded(
        tmp_path,
        f"""
kind = lambda name, *rest: ("TENSOR_" + name, [12, 12], *rest)
a, b = Input("a", kind("INT32")), Input("b", kind("INT32"))
x, u = Input("x", kind("FLOAT32")), Input("u", kind("QUANT8_ASYMM", 0.5, 3))
flags, ints, reals = Output("y", kind("BOOL8")), Output("y", kind("INT32")), Output("y", kind("FLOAT32"))
bytes_ = Output("y", kind("QUANT8_ASYMM", 1.0, 0))
model = Model().Operation({operation}).Operation("NEG", x).To(Output("z", kind("FLOAT32")))
values = {{a: {EXTREMES} * 12, b: sorted({EXTREMES} * 12)}}
values.update({{x: [2.25 * i - 20 for i in range(144)], u: list(range(100, 244))}})
Example(({{each: values[each] for each in model.GetInputs()}}, {{}}))
""",
    )
    translated, pairs = on_arm(test, tmp_path / "out", validate=True)
    assert requirements(translated.graph).profiles == {"fp"}
    for found, wanted in pairs:
        np.testing.assert_array_equal(found, wanted)
