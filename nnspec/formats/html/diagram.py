"""A graph as a column of cards, with a wire at the side for each tensor that flows between them.

Nothing can overlap, and the width does not grow with the graph, so each card has room beside it for its translation.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Row(NamedTuple):
    kind: str
    """`reads` and `writes` have a wire; `constant` has none."""
    role: str
    name: str
    text: str = ""
    short_name: str = ""
    """What is shown of the name, where the whole of it stands in another row."""


class Listing(NamedTuple):
    """Numbers of which there is one for each channel, such as scales or shifts."""

    title: str
    columns: Mapping[str, Sequence[str]]


class Part(NamedTuple):
    """One operation of a translation."""

    operator: str
    phrases: Sequence[str]
    result: str
    listings: Sequence[Listing] = ()


class Card(NamedTuple):
    title: str
    rows: Sequence[Row]
    settings: Sequence[str] = ()
    number: int = 0
    """0 for the card of the inputs or the outputs."""
    line: int = 0
    became: Sequence[Part] = ()
    listings: Sequence[Listing] = ()


class Diagram(NamedTuple):
    title: str
    cards: Sequence[Card]


def lanes(diagram: Diagram) -> dict[str, int]:
    """Each wire takes the free lane that is nearest to the cards."""
    ports = defaultdict(list)
    for position, row in enumerate(row for card in diagram.cards for row in card.rows if row.kind != "constant"):
        ports[row.name].append(position)
    taken: dict[str, int] = {}
    free: list[int] = []
    busy: list[tuple[int, int]] = []
    for name, (first, *others) in ports.items():
        while busy and busy[0][0] < first:
            heapq.heappush(free, heapq.heappop(busy)[1])
        if others:
            taken[name] = heapq.heappop(free) if free else len(busy)
            heapq.heappush(busy, (others[-1], taken[name]))
    return taken
