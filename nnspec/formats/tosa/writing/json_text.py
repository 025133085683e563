"""The text files of a test folder: the graph's tree of tables, and the description."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from itertools import starmap
from json.encoder import encode_basestring_ascii as _quoted
from typing import Any

import jinja2

from nnspec.formats import numbers
from nnspec.formats.flatbuffer_layout import Row, Template
from nnspec.formats.rendering import environment
from nnspec.formats.tosa.writing.tree import SHORT_DATA, Tree

_BYTES_IN_PAGE = 1 << 15
_json = json.JSONEncoder(default=list, check_circular=False).encode


def of_graph(root: Tree) -> Iterator[str]:
    return _template("graph").generate(root)


def of_description(fields: Mapping[str, Any]) -> str:
    return _template("desc").render(fields=fields)


@cache
def _template(name: str) -> jinja2.Template:
    filters = environment(json=_json, names=_names, operators=_operators, runs=_runs, members=_members, pages=_pages)
    template = filters.get_template(f"tosa/{name}.json.j2")
    template.globals = {}  # it uses none, and each rendering would copy them
    return template


def _names(names: Iterable[str]) -> str:
    return f"[{', '.join(map(_quoted, names))}]"


def _operators(rows: Iterable[Row]) -> list[str]:
    return list(starmap(_operator, rows))


def _operator(table: Template, inputs: Iterable[str], outputs: Iterable[str]) -> str:
    return f'{{{_in_one_line(table)}, "inputs": {_names(inputs)}, "outputs": {_names(outputs)}}}'


def _runs(rows: Iterable[Row]) -> list[list[str] | Tree]:
    """The lines of tensors that take one each come together. A tensor with more data comes alone, as its fields."""
    runs: list[list[str] | Tree] = []
    lines: list[str] = []
    for table, name in rows:
        if len(table.fields.get("data", "")) > SHORT_DATA:
            runs += lines, {"name": name, **table.fields}
            lines = []
        else:
            lines.append(f'{{"name": {_quoted(name)}, {_in_one_line(table)}}}')
    return list(filter(None, [*runs, lines]))


@lru_cache(maxsize=4096)  # part of the sharing of tables in `tree`
def _in_one_line(table: Template) -> str:
    return _json(table.fields)[1:-1]


def _members(fields: Mapping[str, Any], but: str = "") -> list[str]:
    return [f'"{name}": {_json(value)}' for name, value in fields.items() if name != but]


def _pages(data: bytes) -> Iterator[list[str]]:
    """The lines of a constant, some at a time."""
    for start in range(0, len(data), _BYTES_IN_PAGE):
        yield numbers.byte_rows(data[start : start + _BYTES_IN_PAGE], SHORT_DATA)
