"""Writing a test folder."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

from nnspec.formats import arrays, files
from nnspec.formats.flatbuffer_encoder import encode
from nnspec.formats.tosa import versions
from nnspec.formats.tosa.legacy import downgrade
from nnspec.formats.tosa.reading.folder import read_graph
from nnspec.formats.tosa.schema import Schema
from nnspec.formats.tosa.writing import description, json_text, tree
from nnspec.formats.tosa.writing.file_form import in_file_form
from nnspec.model.choices import MOST_IN_TEXT
from nnspec.model.dtypes import Array, DType, TosaType
from nnspec.model.errors import InvalidError, UnsupportedError
from nnspec.model.graph import Graph, Tensor
from nnspec.model.testcase import AllowedErrors, TestCase
from nnspec.runtime.interpreter import execute

_SMALL = 1 << 20  # bytes; the text of a smaller graph is made in one piece, and kept
# Where an old version's `.npy` files hold a type in a wider one.
_NPY_TYPES: dict[str, dict[DType, DType]] = {
    "0.80": {TosaType.BF16: TosaType.FP32},
    "0.60": {TosaType.BF16: TosaType.FP32}
    | dict.fromkeys((TosaType.INT4, TosaType.INT8, TosaType.INT16), TosaType.INT32),
}


class _GraphFiles(NamedTuple):
    inputs: Sequence[str]
    outputs: Sequence[str]
    binary: bytes
    text: files.Content | None


_written: WeakKeyDictionary[Graph, dict[tuple[str, bool], _GraphFiles]] = WeakKeyDictionary()
"""By version, and whether the text is wanted. Many tests share their graph with another."""


def render(
    test: TestCase, allowed_errors: AllowedErrors, version: str, with_text: bool
) -> list[tuple[str, files.Content]]:
    if version not in versions.WRITTEN:
        raise InvalidError(f"nnspec writes TOSA {', '.join(versions.WRITTEN)}, not {version}")
    schema, unsigned = versions.schema_of(version), set[Tensor]()
    if schema.is_old:
        graph, unsigned = downgrade.downgraded(test, schema)
    else:
        test = in_file_form(test, version)
        graph = test.graph
    written = _written.get(graph, {}).get((version, with_text)) or _graph_files(graph, schema, unsigned, with_text)
    if test.expect_failure and version != "1.0":
        _check_fault_survives(test, written.binary, version)
    desc = description.describe(test, written.inputs, written.outputs, schema.is_old, allowed_errors)
    data = (
        *zip(desc["ifm_file"], graph.inputs, test.inputs, strict=True),
        *zip(description.expected_files(test), graph.outputs, test.expected, strict=True),
    )
    return [
        (desc["tosa_file"], written.binary),
        *([("test.json", written.text)] if written.text else []),
        *((name, _npy(out, values, version, out in unsigned)) for name, out, values in data if values is not None),
        ("desc.json", json_text.of_description(desc).encode()),
    ]


def _graph_files(graph: Graph, schema: Schema, unsigned: set[Tensor], with_text: bool) -> _GraphFiles:
    root = tree.build(graph, schema, unsigned)
    block, binary = tree.entry_block(root), encode(root, "TosaGraph", schema)
    text = json_text.of_graph(root) if with_text and len(binary) <= MOST_IN_TEXT else None
    if len(binary) > _SMALL:
        return _GraphFiles(block["inputs"], block["outputs"], binary, text)
    written = _GraphFiles(block["inputs"], block["outputs"], binary, text and "".join(text).encode())
    _written[graph] = {(schema.version, with_text): written}
    return written


def _check_fault_survives(test: TestCase, binary: bytes, version: str) -> None:
    """An operand's wrong type or rank is lost when it becomes an attribute, and the draft allows more than 1.0."""
    try:
        execute(replace(test, graph=read_graph(binary, test.source).graph))
    except InvalidError:
        return
    raise UnsupportedError(f"the test is meant to fail, but as TOSA {version} it runs", test.location)


def _npy(tensor: Tensor, values: Array, version: str, unsigned: bool) -> bytes:
    values = tensor.fit(values)
    if unsigned:
        values = values.view(f"u{values.itemsize}")
    dtype = _NPY_TYPES.get(version, {}).get(tensor.dtype)
    return arrays.to_npy(values.astype(dtype.storage), dtype) if dtype else arrays.to_npy(values, tensor.dtype)
