"""Writing a test folder."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from nnspec.formats import arrays, files
from nnspec.formats.tosa import tree, versions
from nnspec.formats.tosa.portable import portable
from nnspec.model.dtypes import Array
from nnspec.model.graph import Tensor
from nnspec.model.testcase import TestCase

if TYPE_CHECKING:
    import jinja2

_BYTES_IN_LINE = 32
_DECIMALS = [str(byte) for byte in range(256)]


def folder_files(test: TestCase, version: str = "1.0") -> list[tuple[str, files.Content]]:
    from nnspec.formats.tosa import description, encoder

    test = portable(test)
    schema = versions.schema_of(version)
    root = tree.build(test.graph, schema)
    inputs = test.input_numbers or range(len(test.inputs))
    outputs = test.output_numbers or range(len(test.expected))
    data = [
        *zip((f"input-{number}.npy" for number in inputs), test.graph.inputs, test.inputs, strict=True),
        *zip((f"expected-{number}.npy" for number in outputs), test.graph.outputs, test.expected, strict=True),
    ]
    block = tree.entry_block(root)
    desc = {
        "tosa_file": "test.tosa",
        "ifm_name": block["inputs"],
        "ifm_file": [f"input-{number}.npy" for number in inputs],
        "ofm_name": block["outputs"],
        "ofm_file": [f"result-{number}.npy" for number in outputs],
    } | description.verdict(test, block["outputs"], version)
    return [
        ("test.tosa", encoder.encode(root, schema)),
        ("test.json", _template("graph").generate(root)),
        *((name, _npy(tensor, values, version)) for name, tensor, values in data if values is not None),
        ("desc.json", _template("desc").generate(fields=desc)),
    ]


def _npy(tensor: Tensor, values: Array, version: str) -> bytes:
    return arrays.to_npy(tensor.fit(values), tensor.dtype)


@cache
def _template(name: str) -> jinja2.Template:
    from nnspec.formats.rendering import environment

    return environment(json=json.JSONEncoder(default=list).encode, rows=_rows).get_template(f"tosa/{name}.json.j2")


def _rows(data: bytes) -> Iterator[str]:
    for start in range(0, len(data), _BYTES_IN_LINE):
        yield ",".join([_DECIMALS[byte] for byte in data[start : start + _BYTES_IN_LINE]])
