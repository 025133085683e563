"""Writing a test folder."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from typing import NamedTuple
from weakref import WeakKeyDictionary

import jinja2

from nnspec.formats import arrays, files
from nnspec.formats.rendering import environment
from nnspec.formats.tosa import description, downgrade, encoder, tree, versions
from nnspec.formats.tosa.file_form import in_file_form
from nnspec.formats.tosa.folder import read_graph
from nnspec.formats.tosa.schema import Schema
from nnspec.model.dtypes import Array, DType, TosaType
from nnspec.model.errors import InvalidError, UnsupportedError
from nnspec.model.graph import Graph, Tensor
from nnspec.model.options import MOST_IN_TEXT
from nnspec.model.testcase import AllowedErrors, TestCase
from nnspec.operators.interpreter import execute

_BYTES_IN_LINE, _BYTES_IN_PAGE = 32, 1 << 15
_SMALL = 1 << 20  # bytes; the text of a smaller graph is made in one piece, and kept
_json = json.JSONEncoder(default=list, check_circular=False).encode
_DECIMALS = [str(byte) for byte in range(256)]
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
    text: files.Content


_written: WeakKeyDictionary[Graph, dict[str, _GraphFiles]] = WeakKeyDictionary()
"""By version. Many tests share their graph with another."""


def render(test: TestCase, allowed_errors: AllowedErrors, version: str) -> list[tuple[str, files.Content]]:
    if version not in versions.WRITTEN:
        raise InvalidError(f"nnspec writes TOSA {', '.join(versions.WRITTEN)}, not {version}")
    schema, unsigned = versions.schema_of(version), set[Tensor]()
    if schema.is_old:
        graph, unsigned = downgrade.downgraded(test, schema)
    else:
        test = in_file_form(test, version)
        graph = test.graph
    written = _written.get(graph, {}).get(version) or _graph_files(graph, schema, unsigned)
    if test.expect_failure and version != "1.0":
        _check_fault_survives(test, written.binary, version)
    desc = description.describe(test, written.inputs, written.outputs, schema.is_old, allowed_errors)
    data = (
        *zip(desc["ifm_file"], graph.inputs, test.inputs, strict=True),
        *zip(description.expected_files(test), graph.outputs, test.expected, strict=True),
    )
    return [
        (desc["tosa_file"], written.binary),
        *([("test.json", written.text)] if len(written.binary) <= MOST_IN_TEXT else []),
        *((name, _npy(out, values, version, out in unsigned)) for name, out, values in data if values is not None),
        ("desc.json", _template("desc").render(fields=desc).encode()),
    ]


def _graph_files(graph: Graph, schema: Schema, unsigned: set[Tensor]) -> _GraphFiles:
    root = tree.build(graph, schema, unsigned)
    block, binary, text = tree.entry_block(root), encoder.encode(root, schema), _template("graph").generate(root)
    if len(binary) > _SMALL:
        return _GraphFiles(block["inputs"], block["outputs"], binary, text)
    written = _GraphFiles(block["inputs"], block["outputs"], binary, "".join(text).encode())
    _written[graph] = {schema.version: written}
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


@cache
def _template(name: str) -> jinja2.Template:
    filters = environment(json=_json, runs=_runs, lines=_lines, members=_members, pages=_pages)
    template = filters.get_template(f"tosa/{name}.json.j2")
    template.globals = {}  # it uses none, and each rendering would copy them
    return template


def _runs(tables: Iterable[tree.Tree]) -> Iterator[list[tree.Tree]]:
    """Tables that take a line each come together, and one with more data comes alone."""
    for is_long, run in groupby(tables, lambda table: len(table.get("data", "")) > _BYTES_IN_LINE):
        together = list(run)
        yield from ([table] for table in together) if is_long else [together]


def _lines(tables: list[tree.Tree]) -> list[str]:
    """Each table as JSON. One call for all is three times as fast, and JSON has no line break of its own."""
    start = f'{{"{next(iter(tables[0]))}": '
    return _json(tables)[1:-1].replace(f"}}, {start}", f"}}\n{start}").split("\n")


def _members(table: tree.Tree, but: str = "") -> list[str]:
    return [f'"{name}": {_json(value)}' for name, value in table.items() if name != but]


def _pages(data: bytes) -> Iterator[list[str]]:
    """The lines of a constant, some at a time."""
    for page in range(0, len(data), _BYTES_IN_PAGE):
        numbers = [_DECIMALS[byte] for byte in data[page : page + _BYTES_IN_PAGE]]
        yield [",".join(numbers[at : at + _BYTES_IN_LINE]) for at in range(0, len(numbers), _BYTES_IN_LINE)]
