"""Files of the 1.1 draft against Arm's tools, and the files that only look like TOSA."""

import json
from dataclasses import replace

import flatbuffers
import numpy as np
import pytest

import nnspec
from nnspec.model.dtypes import TosaType as T
from nnspec.model.errors import InvalidError, UnsupportedError
from nnspec.runtime.interpreter import execute
from tests.support import arm
from tests.support import tosa_files as files
from tests.support import tosa_graphs as g


def by_flatc(document, tmp_path):
    (tmp_path / "graph.json").write_text(json.dumps(document))
    return arm.flatc_binary(tmp_path / "graph.json")


def block_of(document):
    return document["regions"][0]["blocks"][0]


@pytest.mark.parametrize("name", g.DRAFTED)
def test_what_the_draft_adds_runs_on_arms_model_and_reads_back(name, tmp_path):
    test = g.answered(g.case(*g.drafted(name)))
    results = arm.results(arm.write_folder(test, tmp_path, "1.1"))
    [read] = nnspec.load(tmp_path)
    as_flatc_prints = replace(read, graph=files.read(arm.flatc_text(tmp_path / "test.tosa")).graph)
    for computed in (test.expected, execute(read), execute(as_flatc_prints)):
        assert [values.tolist() for values in computed] == [values.tolist() for values in results]


@pytest.mark.parametrize("version", ["1.0", "0.80"])
@pytest.mark.parametrize("name", g.DRAFTED)
def test_earlier_versions_point_to_the_draft(name, version):
    with pytest.raises(UnsupportedError, match=rf"TOSA {version}.*--tosa-version 1\.1"):
        arm.folder_files(g.case(*g.drafted(name)), version)


def test_a_draft_that_1_0_can_hold_is_written_as_1_0():
    test = g.case(g.example("CONV2D"))
    read = replace(test, graph=files.read(files.written(test, "test.tosa", "1.1")).graph)
    assert files.written(read, "test.tosa") == files.written(test, "test.tosa")


@pytest.mark.parametrize(
    ("part", "fields", "name"),
    [
        ("tensors", {"type": "FP4E2M1"}, "FP4E2M1"),
        ("tensors", {"scale_type": "FP8UE8M0", "block_shape": "BLOCK_SHAPE_32"}, "FP8UE8M0"),
        (
            "operators",
            {
                "op": "CAST_TO_BLOCK_SCALED",
                "attribute_type": "CastToBlockScaledAttribute",
                "attribute": {"block_size": "BLOCK_SIZE_32"},
            },
            "CAST_TO_BLOCK_SCALED",
        ),
    ],
)
def test_block_scaled_formats_are_unsupported_by_name(part, fields, name, tmp_path):
    document = files.as_json(g.case(g.example("ABS")), "1.1")
    block_of(document)[part][0].update(fields)
    for content in (document, by_flatc(document, tmp_path)):
        with pytest.raises(UnsupportedError, match=f"{name}.*block-scaled"):
            files.read(content)


@pytest.mark.parametrize("version", ["1.0", "1.1"])
def test_a_constant_after_the_graph(version, tmp_path):
    document = files.as_json(g.case(g.op("ABS", [g.const(T.INT32, [0, 0])], g.tensor(T.INT32, 2))), version)
    [constant] = [tensor for tensor in block_of(document)["tensors"] if "data" in tensor]
    constant.update(data=[], offset=2048, size=8)
    binary = by_flatc(document, tmp_path).ljust(2048, b"\0") + np.int32([-5, 70000]).tobytes()
    assert execute(files.read(binary))[0].tolist() == [5, 70000]
    with pytest.raises(InvalidError, match="cut short"):
        files.read(binary[:-1])
    with pytest.raises(InvalidError, match="not in this text"):
        files.read(document)


@pytest.mark.parametrize("minor", [0, 1])
def test_a_draft_of_2024_is_called_one(minor, tmp_path):
    """Its CONV2D had the number 3 and a table of number 2. That table's slots differ from those of today's second."""
    document = files.as_json(g.case(g.example("AVG_POOL2D")))
    document["version"].update(_minor=minor, _draft=True)
    block_of(document)["operators"][-1]["op"] = "CONV2D"
    with pytest.raises(InvalidError, match=r"early draft of TOSA 1\.0"):
        files.read(by_flatc(document, tmp_path))
    block_of(document)["operators"][-1]["attribute_type"] = "ConvAttribute"
    with pytest.raises(InvalidError, match=r"ConvAttribute.*early draft of TOSA 1\.0"):
        files.read(document)


def test_a_binary_from_before_the_identifier_is_called_one(tmp_path):
    builder = flatbuffers.Builder()
    name = builder.CreateString("main")
    builder.StartObject(5)
    builder.PrependUOffsetTRelativeSlot(0, name, 0)
    block = builder.EndObject()
    builder.StartVector(4, 1, 4)
    builder.PrependUOffsetTRelative(block)
    blocks = builder.EndVector()
    builder.StartObject(2)
    builder.PrependUOffsetTRelativeSlot(1, blocks, 0)
    builder.Finish(builder.EndObject())
    (tmp_path / "old.tosa").write_bytes(builder.Output())
    with pytest.raises(InvalidError, match=r"TOSA binary of version 0\.24 or before"):
        nnspec.load(tmp_path / "old.tosa")


def test_a_description_without_ofm_name_means_every_output(tmp_path):
    arm.write_folder(g.answered(g.case(g.example("FFT2D"))), tmp_path)
    description = arm.describe(tmp_path)
    del description["ofm_name"]
    (tmp_path / "desc.json").write_text(json.dumps(description))
    [test] = nnspec.load(tmp_path)
    assert [values is not None for values in test.expected] == [True, True]
    (tmp_path / "desc.json").write_text(json.dumps(description | {"ofm_file": ["a.npy"]}))
    with pytest.raises(InvalidError, match="outputs has 2 entries, but ofm_file has 1"):
        nnspec.load(tmp_path)
