"""Tests as one HTML page that needs no other file and no network."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from nnspec.formats import rendering
from nnspec.formats.html.diagram import GraphSummary, diagram
from nnspec.formats.html.values import Values, table

__all__ = ["Entry", "Panel", "Values", "render"]


class Panel(NamedTuple):
    """A test in one operator set."""

    title: str
    graphs: Sequence[GraphSummary]
    notes: Sequence[str] = ()


class Entry(NamedTuple):
    name: str
    status: str
    reason: str
    notes: Sequence[str]
    panels: Sequence[Panel]
    outputs: Sequence[Values]
    inputs: Sequence[Values]


def render(title: str, entries: Iterable[Entry]) -> Iterator[str]:
    template = rendering.environment(diagram=diagram, table=table).get_template("html/page.html.j2")
    return (piece.encode(errors="replace").decode() for piece in template.generate(title=title, entries=entries))
