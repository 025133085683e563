"""The flatbuffer codec against flatc, and damaged binaries."""

import json
import random

import flatbuffers
import numpy as np
import pytest

from nnspec.formats.tosa import packing
from nnspec.formats.tosa.reading import decoder, text
from nnspec.model.dtypes import TosaType as T
from nnspec.model.errors import InvalidError
from tests.support import arm, tosa_fuzzing
from tests.support import tosa_files as files
from tests.support import tosa_graphs as g

BINARY = files.written(g.case(g.example("CONV2D")), "test.tosa")


def test_flatc_sees_one_graph_in_the_text_and_the_binary(tmp_path):
    """Every operator is there, so this also checks each number and slot against Arm's schema."""
    test = g.case(*(g.examples(name)[at] for name in g.EXAMPLES for at in (0, -1)), *g.accumulating())
    ours, source = arm.write_folder(test, tmp_path) / "test.tosa", tmp_path / "test.json"
    theirs = tmp_path / "flatc.tosa"
    theirs.write_bytes(arm.flatc_binary(source))
    assert arm.flatc_text(ours) == arm.flatc_text(theirs)
    trees = [
        decoder.decode(theirs.read_bytes(), theirs)[0],
        text.read(arm.flatc_text(ours), ours)[0],
        text.read(arm.flatc_text(ours, "--defaults-json", "--strict-json"), ours)[0],
    ]
    assert trees == [text.read(source.read_text(), source)[0]] * 3


@pytest.mark.parametrize(
    ("dtype", "version", "values", "data"),
    [
        (T.INT4, "1.0", [-7, 1, 7], "19 07"),
        (T.INT48, "1.0", [-2, 1 << 40], "fe ff ff ff ff ff 00 00 00 00 00 01"),
        (T.BOOL, "1.0", [True, False], "01 00"),
        (T.BF16, "1.0", [1.5], "c0 3f"),
        (T.BF16, "0.90", [1.5], "00 00 c0 3f"),
        (T.FP8E4M3, "1.0", [448], "7e"),
        (T.SHAPE, "0.80", [258], "02 01 00 00 00 00"),
        (T.SHAPE, "0.90", [258], "02 01 00 00 00 00 00 00"),
    ],
)
def test_packing(dtype, version, values, data):
    data = bytes.fromhex(data)
    assert packing.pack(np.array(values, dtype.storage), dtype, version) == data
    for padded in (data, data + bytes(-len(data) % 8)):
        assert packing.unpack(padded, dtype, len(values), version).tolist() == values


@pytest.mark.parametrize(("dtype", "data"), [(T.BOOL, b"\2"), (T.BF16, b"\1\0\xc0\x3f"), (T.INT8, bytes(9))])
def test_bytes_that_are_not_one_value(dtype, data):
    with pytest.raises(InvalidError):
        packing.unpack(data, dtype, 1, "0.80")


def test_a_file_cut_short_anywhere():
    for size in range(8, len(BINARY) - 16, 7):
        with pytest.raises(InvalidError, match="cut short"):
            files.read(BINARY[:size])


def _by_flatc(document, tmp_path):
    source = tmp_path / "graph.json"
    source.write_text(json.dumps(document))
    return arm.flatc_binary(source)


def test_a_fault_is_at_its_field(tmp_path):
    document = files.as_json(g.case(g.example("ABS")))
    document["regions"][0]["blocks"][0]["operators"][0]["op"] = "ROW_GATHER"
    with pytest.raises(InvalidError, match=r'regions\[0\].blocks\[0\].operators\[0\].op: .* operator "ROW_GATHER"'):
        files.read(_by_flatc(document, tmp_path))


def test_a_draft_of_1_0_with_the_old_numbers_is_refused(tmp_path):
    document = files.as_json(g.case(g.example("ABS")))
    document["version"]["_draft"] = True
    assert files.read(_by_flatc(document, tmp_path)).graph.operations
    operator = document["regions"][0]["blocks"][0]["operators"][0]
    del operator["attribute_type"], operator["attribute"]
    with pytest.raises(InvalidError, match="early draft"):
        files.read(_by_flatc(document, tmp_path))


def test_a_field_from_a_later_schema_is_refused(tmp_path):
    schema = tmp_path / "later.fbs"
    schema.write_text(arm.SCHEMA.read_text().replace("table AbsAttribute {", "table AbsAttribute { saturate: bool;"))
    source = tmp_path / "graph.json"
    source.write_bytes(files.written(g.case(g.example("ABS")), "test.json").replace(b"{}", b"{saturate: true}"))
    with pytest.raises(InvalidError, match="AbsAttribute has no such field"):
        files.read(arm.flatc_binary(source, schema))


def test_parts_shared_to_unfold_without_end():
    builder, child = flatbuffers.Builder(), None
    for _ in ("operator", "block", "region", "graph"):
        if child:
            builder.StartVector(4, 2000, 4)
            for _ in range(2000):
                builder.PrependUOffsetTRelative(child)
            child = builder.EndVector()
        builder.StartObject(2)
        builder.PrependUOffsetTRelativeSlot(1, child or 0, 0)
        child = builder.EndObject()
    builder.Finish(child, b"TOSA")
    with pytest.raises(InvalidError, match="times its own size"):
        files.read(bytes(builder.Output()))


@pytest.mark.parametrize(
    ("name", "mutated"), [("test.tosa", tosa_fuzzing.mutated_binary), ("test.json", tosa_fuzzing.mutated_text)]
)
def test_mutants_give_a_result_or_an_error(name, mutated):
    chance = random.Random(0)
    ran = [tosa_fuzzing.exercise(mutated(content, chance)) for content in tosa_fuzzing.seeds(name)]
    assert any(ran)
    assert not all(ran)
