"""Reading and writing the versions before 1.0."""

import json
from dataclasses import replace

import numpy as np
import pytest

import nnspec
from nnspec.formats import tosa
from nnspec.model.dtypes import TosaType as T
from nnspec.model.errors import InvalidError, UnsupportedError
from nnspec.runtime.interpreter import execute
from tests.support import arm, specs
from tests.support import tosa_files as files
from tests.support import tosa_graphs as g
from tests.support.arm import folder_files

# From the operators' definitions: the input, then each output.
ANSWERS = {
    "draft_0_51": (np.float16([[[[1], [-2], [5]]]]), [[[[2.75], [0], [6.5]]]]),
    "dense_0_60": (np.uint8([[250, 190]]).view(np.int8), [[20, -51]], [[-103, -73]]),
    "captured_0_70": (np.int32(30), 5),
    "inferred_0_80": (np.float32([[1, 2], [3, -4]]), [3, 5, 7, -7], 4),
    "shapes_0_90": (np.int8([0, 1, 2, 3, 4, 5]), [[2, 3, 4], [2, 3, 4]]),
}


def fixture(name, old="", new=""):
    test = files.read(files.FIXTURES[name].read_text().replace(old, new))
    return replace(test, inputs=(np.asarray(ANSWERS[name][0]),))


@pytest.mark.parametrize("name", files.FIXTURES)
def test_text_and_binary(name):
    test, (_, *expected) = fixture(name), ANSWERS[name]
    binary = files.read(files.flatc_binary(files.FIXTURES[name], plain_floats="draft" in name))
    for graph in (test.graph, binary.graph):
        assert [result.tolist() for result in execute(replace(test, graph=graph))] == expected


@pytest.mark.parametrize("name", files.FIXTURES)
def test_arm_runs_it_as_1_0(name, tmp_path):
    results = arm.results(arm.write_folder(g.answered(fixture(name)), tmp_path))
    assert [result.ravel().tolist() for result in results] == [np.ravel(each).tolist() for each in ANSWERS[name][1:]]


def test_an_int48_result_has_rank_4_only_in_1_0(tmp_path):
    test = g.answered(fixture("dense_0_60"))
    assert np.load(arm.write_folder(test, tmp_path / "new") / "expected-1.npy").shape == (1, 1, 1, 2)
    assert np.load(arm.write_folder(test, tmp_path / "old", "0.60") / "expected-1.npy").shape == (1, 2)
    assert '"FULLY_CONNECTED"' in (tmp_path / "old/test.json").read_text()


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("captured_0_70", "_minor: 70", "_minor: 40", "TOSA 0.40 is not a version"),
        ("captured_0_70", '"EQUAL"', '"ERF"', 'TOSA 0.70 has no operator "ERF"'),
        ("captured_0_70", '"INT32"', '"UINT8"', "UINT8, which only RESCALE takes"),
        ("captured_0_70", 'body_branch: "add"', 'body_branch: "adds"', 'no block or region "adds"; did you mean "add"'),
        ("captured_0_70", 'body_branch: "add"', 'body_branch: "main"', "runs itself"),
        ("dense_0_60", "input_zp: 200", "input_zp: 256", "256 is not a UINT8"),
        ("dense_0_60", "weight_zp: 1", "weight_zp: 128", "weight_zp: value 128"),
        ("dense_0_60", "weight_zp: 1", "input_zp: 1", "only INT8 may have a zero point"),
        ("inferred_0_80", "new_shape: [-1]", "new_shape: [-1, 3]", "no one size in place of the -1"),
        ("inferred_0_80", "axis: 0", "axis: 1", "DIM: axis is 1"),
        ("shapes_0_90", "data: [2,", "data: [0,", "divided by 0"),
        ("shapes_0_90", '"DIV_SHAPE"', '"MUL_SHAPE"', "pass the end"),
    ],
)
def test_faults(name, old, new, message):
    with pytest.raises(InvalidError, match=message):
        execute(fixture(name, old, new))


def test_an_int48_result_that_is_used_again_is_not_written_as_1_0():
    test, copy = fixture("dense_0_60"), g.tensor(T.INT48, 1, 2)
    operations = (*test.graph.operations, g.op("IDENTITY", test.graph.outputs[1:], copy))
    with pytest.raises(UnsupportedError, match="INT48"):
        folder_files(g.answered(replace(test, graph=replace(test.graph, operations=operations, outputs=(copy,)))))


def test_an_old_dims_result_gets_rank_1(tmp_path):
    arm.write_folder(g.answered(fixture("inferred_0_80")), tmp_path)
    assert np.load(tmp_path / "expected-1.npy").shape == arm.results(tmp_path)[1].shape == (1,)


def _fits(operation):
    tensors = (*operation.inputs, *operation.outputs)
    wide_identity = operation.operator == "IDENTITY" and tensors[0].dtype in (T.INT4, T.INT48)
    return not wide_identity and not any(tensor.dtype in (T.FP8E4M3, T.FP8E5M2) for tensor in tensors)


@pytest.mark.parametrize("version", ["0.80", "0.60"])
def test_every_operator_reads_back_with_the_same_results(version, tmp_path):
    newer = {"COS", "SIN"} | ({"ERF"} if version == "0.60" else set())
    operations = [each for name in g.EXAMPLES if name not in newer for each in g.examples(name) if _fits(each)]
    operations += [
        g.changed(g.example("CONV2D"), {2: g.const(T.INT32, [5])}),
        g.changed(g.example("CONV2D"), {2: g.tensor(T.INT32, 1)}),
        g.rescale(T.INT8, T.INT16, input_unsigned=True),
        g.rescale(T.INT16, T.INT8, output_unsigned=True),
    ]
    test = g.answered(g.case(*operations))
    back = tosa.read_folder(arm.write_folder(test, tmp_path, version) / "desc.json")
    assert nnspec.check(back, exact=True).status == "ok"
    assert [result.tobytes() for result in execute(back)] == [values.tobytes() for values in test.expected]
    from_text = files.read(files.flatc_binary(tmp_path / "test.json"))
    assert nnspec.check(replace(back, graph=from_text.graph), exact=True).status == "ok"


@pytest.mark.parametrize(
    ("version", "number", "npy_types"),
    [
        ("0.60", {}, ("int32", "int32")),
        ("0.80", {"_major": 0, "_minor": 80, "_patch": 0, "_draft": False}, ("uint8", "int16")),
    ],
)
def test_the_old_form(version, number, npy_types, tmp_path):
    arm.write_folder(g.answered(g.case(g.rescale(T.INT8, T.INT16, input_unsigned=True))), tmp_path, version)
    document = json.loads((tmp_path / "test.json").read_text())
    (block,) = document["regions"][0]["blocks"]
    assert document["version"] == number
    assert [tensor["type"] for tensor in block["tensors"]] == ["UINT8", "INT16"]
    assert block["operators"][0]["attribute"]["input_zp"] == 247
    assert tuple(np.load(tmp_path / name).dtype for name in ("input-0.npy", "expected-0.npy")) == npy_types


def test_0_80_says_with_its_flag_what_its_unsigned_types_cannot(tmp_path):
    arm.write_folder(g.answered(g.case(g.rescale(T.INT16, T.INT8, input_unsigned=True))), tmp_path, "0.80")
    (block,) = json.loads((tmp_path / "test.json").read_text())["regions"][0]["blocks"]
    assert [tensor["type"] for tensor in block["tensors"]] == ["INT16", "INT8"]
    assert block["operators"][0]["attribute"]["input_unsigned"]


def _read_both_ways():
    rescale = g.rescale(T.INT8, T.INT8, input_unsigned=True)
    return [rescale, g.op("BITWISE_NOT", rescale.inputs[:1], g.tensor(T.INT8, 20, 3))]


@pytest.mark.parametrize(
    ("operations", "version", "reason"),
    [
        ([g.example("SIN")], "0.80", "SIN: TOSA 0.80 has no such operator"),
        ([g.example("ERF")], "0.60", "ERF: TOSA 0.60 has no such operator"),
        ([g.examples("ARGMAX")[2]], "0.80", "no FP8E4M3"),
        ([g.changed(g.examples("MAXIMUM")[-1], nan_mode="IGNORE")], "0.80", "ignore NaN"),
        ([g.changed(g.example("CONV2D"), {3: g.tensor(T.INT8, 1)})], "0.80", "input_zp must be a constant"),
        (g.accumulating(), "0.60", "no variables"),
        (_read_both_ways(), "0.60", "both signed and unsigned"),
        ([g.rescale(T.INT16, T.INT8, input_unsigned=True)], "0.60", "between UINT16 and INT8"),
        ([g.rescale(T.INT8, T.INT16, output_unsigned=True)], "0.60", "between UINT16 and INT8"),
    ],
)
def test_what_an_old_version_cannot_hold(operations, version, reason):
    with pytest.raises(UnsupportedError, match=reason):
        folder_files(g.answered(g.case(*operations)), version)


def test_a_fault_that_an_old_version_cannot_have():
    test = g.case(g.changed(g.example("MUL"), {2: g.const(T.INT8, 0)}), expect_failure=True)
    with pytest.raises(UnsupportedError, match="meant to fail"):
        folder_files(test, "0.80")


def _old_blocks(test, folder, version):
    """The blocks that are written, once they are known to read back with the same results."""
    nnspec.convert(test, "tosa", folder, tosa_version=version)
    [back] = nnspec.load(folder)
    assert nnspec.check(back, exact=True).status == "ok"
    blocks = json.loads(back.source.with_name("test.json").read_text())["regions"][0]["blocks"]
    return [block | {"shapes": {each["name"]: each["shape"] for each in block["tensors"]}} for block in blocks]


@pytest.mark.parametrize("version", ["0.80", "0.60"])
def test_old_conditions_have_rank_0(version, tmp_path):
    blocks = _old_blocks(specs.fixture("subgraphs")[0], tmp_path, version)
    by_name, conditions = {block["name"]: block for block in blocks}, []
    for block, operator in ((each, operator) for each in blocks for operator in each["operators"]):
        if operator["op"] == "COND_IF":
            conditions.append(block["shapes"][operator["inputs"][0]])
        if operator["op"] == "WHILE_LOOP":
            below = by_name[operator["attribute"]["cond_branch"]]
            conditions.append(below["shapes"][below["outputs"][0]])
    assert len(conditions) > 1 and not any(conditions)


@pytest.mark.parametrize(("operator", "shape"), [("REDUCE_MAX", (2, 3, 1, 2, 2)), ("ARGMAX", (2, 3, 2, 2))])
def test_0_60_reduces_at_most_rank_4(operator, shape, tmp_path):
    x, y = g.tensor(T.INT8, 2, 3, 4, 2, 2), g.tensor(T.INT32 if operator == "ARGMAX" else T.INT8, *shape)
    [block] = _old_blocks(g.case(g.op(operator, [x], y, axis=2, nan_mode="PROPAGATE")), tmp_path, "0.60")
    assert [block["shapes"][each["inputs"][0]] for each in block["operators"] if each["op"] == operator] == [[6, 4, 4]]


def test_a_shape_that_0_80_gives_comes_from_dim_at_rank_0(tmp_path):
    size = g.const(T.SHAPE, [7])
    test = g.case(g.example("ABS"))
    test = replace(test, graph=replace(test.graph, outputs=(*test.graph.outputs, size)), expected=(None, None))
    [block] = _old_blocks(test, tmp_path, "0.80")
    assert (block["operators"][-1]["op"], block["shapes"][block["outputs"][1]]) == ("DIM", [])
