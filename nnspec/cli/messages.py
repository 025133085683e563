"""Errors and warnings as people read them: the place, the cause, and the line with a mark under it."""

from __future__ import annotations

import re
import shutil
import sys
import textwrap
from functools import lru_cache
from pathlib import Path

import click

from nnspec.model.errors import Error, Location

_LINE_WIDTH = 100
_WIDTH_OF_A_LOG = 120
_MESSAGE_WIDTH = 1500
_SHOWN_CALLS = 6
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Users' text without what a terminal would obey."""
    return _CONTROL_CHARACTERS.sub(" ", text)


def wrapped(text: str, indent: str = "") -> str:
    """Printable text in lines that fit the terminal. No word is broken, so a path can be copied."""
    width = shutil.get_terminal_size().columns if sys.stdout and sys.stdout.isatty() else _WIDTH_OF_A_LOG
    return textwrap.fill(
        printable(text),
        width,
        initial_indent=indent,
        subsequent_indent=f"{indent}  ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def show(error: Error, label: str = "", afterword: str = "") -> None:
    place = click.style(f"{printable(str(error.location))}: ", bold=True) if error.location else ""
    message = printable(error.message[:_MESSAGE_WIDTH]) + ("..." if len(error.message) > _MESSAGE_WIDTH else "")
    lines = [f"{place}{label and label + ': '}{message}{afterword}", *_excerpt(error.location)]
    calls = list(dict.fromkeys(error.calls))
    for call in calls[:_SHOWN_CALLS]:
        lines += [f"called from {printable(str(call))}", *_excerpt(call)]
    if len(calls) > _SHOWN_CALLS:
        lines.append(f"and from {len(calls) - _SHOWN_CALLS} more places")
    click.echo("\n".join(lines), err=True)


def _excerpt(location: Location | None) -> list[str]:
    if not location or not 0 < location.line <= len(lines := _lines(location.path)):
        return []
    line = lines[location.line - 1]
    column = max(location.column - 1, 0)
    start = max(column - _LINE_WIDTH // 2, 0) if column >= _LINE_WIDTH else len(line) - len(line.lstrip())
    end = start + _LINE_WIDTH
    before = "..." if line[:start].strip() else ""
    clipped = f"  {before}{printable(line[start:end])}{'...' if len(line) > end else ''}"
    if not line.strip():
        return []
    return [clipped, " " * (2 + len(before) + column - start) + "^"] if location.column else [clipped]


@lru_cache(maxsize=1)
def _lines(path: Path) -> list[str]:
    try:
        return path.read_text("utf-8-sig", errors="replace").split("\n")
    except OSError:
        return []
