"""Writing a test folder."""

from __future__ import annotations

import json
from dataclasses import replace

from nnspec.formats import arrays, files
from nnspec.formats.flatbuffer_encoder import encode
from nnspec.formats.tosa import versions
from nnspec.formats.tosa.legacy import downgrade
from nnspec.formats.tosa.reading.folder import read_graph
from nnspec.formats.tosa.writing import description, json_text, tree
from nnspec.formats.tosa.writing.file_form import in_file_form
from nnspec.model.choices import MOST_IN_TEXT
from nnspec.model.dtypes import Array, DType, TosaType
from nnspec.model.errors import InvalidError, UnsupportedError
from nnspec.model.graph import Tensor
from nnspec.model.testcase import AllowedErrors, TestCase
from nnspec.runtime.interpreter import execute

_SMALL = 1 << 20  # bytes; the text of a smaller graph is made in one piece
# Where an old version's `.npy` files hold a type in a wider one.
_NPY_TYPES: dict[str, dict[DType, DType]] = {
    "0.80": {TosaType.BF16: TosaType.FP32},
    "0.60": {TosaType.BF16: TosaType.FP32}
    | dict.fromkeys((TosaType.INT4, TosaType.INT8, TosaType.INT16), TosaType.INT32),
}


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
    root = tree.build(graph, schema, unsigned)
    block, binary = tree.entry_block(root), encode(root, "TosaGraph", schema)
    if test.expect_failure and version != "1.0":
        _require_still_invalid(test, binary, version)
    desc = description.describe(test, block["inputs"], block["outputs"], schema.is_old, allowed_errors)
    data = (
        *zip(desc["ifm_file"], graph.inputs, test.inputs, strict=True),
        *zip(description.expected_files(test), graph.outputs, test.expected, strict=True),
    )
    return [
        (desc["tosa_file"], binary),
        *([("test.json", _text(root, len(binary)))] if with_text and len(binary) <= MOST_IN_TEXT else []),
        *((name, _npy(out, values, version, out in unsigned)) for name, out, values in data if values is not None),
        ("desc.json", json_text.of_description(desc).encode()),
    ]


def with_tolerance_of(
    test: TestCase, twin: list[tuple[str, files.Content]], allowed_errors: AllowedErrors
) -> list[tuple[str, files.Content]]:
    """The files of a test, from those of a twin that differs from it only in its tolerance."""
    *others, (name, text) = twin
    assert isinstance(text, bytes)
    fields = description.with_rules_of(test, json.loads(text), allowed_errors)
    return [*others, (name, json_text.of_description(fields).encode())]


def _text(root: tree.Tree, size: int) -> files.Content:
    text = json_text.of_graph(root)
    return "".join(text).encode() if size <= _SMALL else text


def _require_still_invalid(test: TestCase, binary: bytes, version: str) -> None:
    """Refuse a negative test that this version makes valid, as when a wrong operand becomes an attribute."""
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
