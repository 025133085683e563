"""Writing a test folder."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import jinja2

from nnspec.formats import arrays, files
from nnspec.formats.rendering import environment
from nnspec.formats.tosa import description, downgrade, encoder, tree, versions
from nnspec.formats.tosa.file_form import in_file_form
from nnspec.formats.tosa.folder import read_graph
from nnspec.model.dtypes import Array, DType, TosaType
from nnspec.model.errors import InvalidError, UnsupportedError
from nnspec.model.graph import Tensor
from nnspec.model.options import MOST_IN_TEXT
from nnspec.model.testcase import AllowedErrors, TestCase
from nnspec.operators.interpreter import execute

_BYTES_IN_LINE = 32
_DECIMALS = [str(byte) for byte in range(256)]
# Where an old version's `.npy` files hold a type in a wider one.
_NPY_TYPES: dict[str, dict[DType, DType]] = {
    "0.80": {TosaType.BF16: TosaType.FP32},
    "0.60": {TosaType.BF16: TosaType.FP32}
    | dict.fromkeys((TosaType.INT4, TosaType.INT8, TosaType.INT16), TosaType.INT32),
}


def render(test: TestCase, allowed_errors: AllowedErrors, version: str) -> list[tuple[str, files.Content]]:
    if version not in versions.WRITTEN:
        raise InvalidError(f"nnspec writes TOSA {', '.join(versions.WRITTEN)}, not {version}")
    schema, unsigned = versions.schema_of(version), set[Tensor]()
    if schema.is_old:
        graph, unsigned = downgrade.downgraded(test, schema)
    else:
        test = in_file_form(test, version)
        graph = test.graph
    root = tree.build(graph, schema, unsigned)
    block, binary = tree.entry_block(root), encoder.encode(root, schema)
    if test.expect_failure and version != "1.0":
        _check_fault_survives(test, binary, version)
    desc = description.describe(test, block["inputs"], block["outputs"], schema.is_old, allowed_errors)
    data = (
        *zip(desc["ifm_file"], graph.inputs, test.inputs, strict=True),
        *zip(description.expected_files(test), graph.outputs, test.expected, strict=True),
    )
    return [
        (desc["tosa_file"], binary),
        *([("test.json", _template("graph").generate(root))] if len(binary) <= MOST_IN_TEXT else []),
        *((name, _npy(out, values, version, out in unsigned)) for name, out, values in data if values is not None),
        ("desc.json", _template("desc").generate(fields=desc)),
    ]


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


@cache
def _template(name: str) -> jinja2.Template:
    return environment(json=json.JSONEncoder(default=list).encode, rows=_rows).get_template(f"tosa/{name}.json.j2")


def _rows(data: bytes) -> Iterator[str]:
    for start in range(0, len(data), _BYTES_IN_LINE):
        yield ",".join([_DECIMALS[byte] for byte in data[start : start + _BYTES_IN_LINE]])
