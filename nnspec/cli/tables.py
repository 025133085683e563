"""Tables of text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TypeAlias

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
