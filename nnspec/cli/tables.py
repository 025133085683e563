"""Tables of text."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import click

from nnspec.cli.messages import printable

Row: TypeAlias = Sequence[object]
_WIDEST_PADDING = 72


def aligned(header: Row, rows: Iterable[Row], indent: str = "") -> str:
    """Never wrapped or cut, so that the output can be searched. An empty column is left out."""
    cells = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    columns = [column for column in zip(*cells, strict=True) if any(column[1:])]
    widths = [min(max(map(len, column)), _WIDEST_PADDING) for column in columns]
    lines = [
        indent + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in zip(*columns, strict=True)
    ]
    return "\n".join([*(click.style(line, dim=True) for line in lines[:1]), *lines[1:]])


def markdown(header: Row, rows: Iterable[Row]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))


RESULT_HEADER = ("test", "result", "type", "shape", "range")


def result_row(test: str, result: Mapping[str, Any]) -> Row:
    return test, result["name"], result["type"], result["shape"], " to ".join(map(str, result["range"]))


def inspection(test: str, details: Mapping[str, Any]) -> str:
    mark = ", expected to fail" if details["expect_failure"] else ""
    parts = [f"{click.style(printable(test), bold=True)} ({details['operator_set']}{mark})"]
    for number, graph in enumerate(details["graphs"]):
        if number:
            parts.append(f'  subgraph "{printable(graph["name"])}"')
        tensors = [list(tensor.values()) for tensor in graph["tensors"]]
        parts.append(aligned(("tensor", "role", "type", "shape", "quantization", "values"), tensors, "  "))
        operations = map(_operation_row, graph["operations"])
        parts.append(aligned(("line", "operation", "outputs", "inputs", "attributes"), operations, "  "))
    return "\n\n".join(parts) + "\n"


def _operation_row(operation: Mapping[str, Any]) -> Row:
    attributes = ", ".join(f"{name}={value}" for name, value in operation["attributes"].items())
    outputs, inputs = ", ".join(operation["outputs"]), ", ".join(operation["inputs"])
    return operation["line"] or "", operation["operator"], outputs, inputs, attributes
