"""Tests as one HTML page that needs no other file and no network."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from nnspec.formats import rendering
from nnspec.formats.html.diagram import Card, Diagram, Listing, Part, Row, lanes
from nnspec.formats.html.plot import Bar, Plot, layout
from nnspec.formats.html.values import Values, View, view

__all__ = [
    "Bar",
    "Card",
    "Cause",
    "Diagram",
    "Entry",
    "Link",
    "Listing",
    "Part",
    "Plot",
    "Row",
    "Summary",
    "Values",
    "View",
    "render",
    "view",
]


class Link(NamedTuple):
    """A test as the page refers to it."""

    key: str
    """Its part of the page's address, which no other test has."""
    label: str


class Entry(NamedTuple):
    name: str
    status: str
    reason: str = ""
    notes: Sequence[str] = ()
    diagrams: Sequence[Diagram] = ()
    outputs: Sequence[View] = ()
    inputs: Sequence[View] = ()
    outputs_title: str = "Results"
    link: Link | None = None
    """Where its name alone would not tell it from another test."""
    group: str = ""
    """The heading that it has in the list."""
    is_known: bool = False
    facts: Mapping[str, str] = {}
    """Such as its source, and the command that repeats it."""
    messages: str = ""


class Cause(NamedTuple):
    """A group of failures."""

    text: str
    message: str
    tests: int
    operators: str
    smallest: Link


class Summary(NamedTuple):
    """The first view of a device's run."""

    verdict: str
    status: str
    facts: Mapping[str, str]
    remarks: Sequence[str]
    causes: Sequence[Cause]
    plots: Sequence[Plot]
    lists: Mapping[str, Sequence[tuple[str, Link | None]]]
    """Further lines by their heading, each with the test that it leads to."""


def render(title: str, entries: Iterable[Entry], summary: Summary | None = None) -> Iterator[str]:
    template = rendering.environment(lanes=lanes, layout=layout).get_template("html/page.html.j2")
    pieces = template.generate(title=title, entries=entries, summary=summary)
    return (piece.encode(errors="replace").decode() for piece in pieces)
