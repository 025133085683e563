"""Tests as one HTML page that needs no other file and no network."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from nnspec.formats import rendering
from nnspec.formats.html.diagram import Card, Diagram, Part, Row, lanes
from nnspec.formats.html.plot import Bar, Plot, layout
from nnspec.formats.html.values import Values, view

__all__ = ["Bar", "Card", "Cause", "Diagram", "Entry", "Part", "Plot", "Row", "Summary", "Values", "render"]


class Entry(NamedTuple):
    name: str
    status: str
    reason: str = ""
    notes: Sequence[str] = ()
    diagrams: Sequence[Diagram] = ()
    outputs: Sequence[Values] = ()
    inputs: Sequence[Values] = ()
    outputs_title: str = "Results"
    group: str = ""
    """The heading that it has in the list."""
    command: str = ""
    """What repeats it."""


class Cause(NamedTuple):
    """The failures that seem to come from one fault."""

    text: str
    tests: int
    operators: str
    smallest: str


class Summary(NamedTuple):
    """The first view of a device's run."""

    causes: Sequence[Cause]
    plots: Sequence[Plot]


def render(title: str, entries: Iterable[Entry], summary: Summary | None = None) -> Iterator[str]:
    template = rendering.environment(lanes=lanes, view=view, layout=layout).get_template("html/page.html.j2")
    pieces = template.generate(title=title, entries=entries, summary=summary)
    return (piece.encode(errors="replace").decode() for piece in pieces)
