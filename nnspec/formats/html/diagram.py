"""Lays a graph out as a column of cards, with a wire at the side for each tensor that flows between them.

Nothing can overlap, and the width does not grow with the graph, so two graphs fit side by side whatever their size.
"""

from __future__ import annotations

import heapq
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

GraphSummary: TypeAlias = Mapping[str, Any]
"""A graph as `inspect` reports it, with the `roles` of each operation's inputs."""

ROW_HEIGHT = 20
CARD_GAP = 12
_LANE_WIDTH = 9
_WIDEST_GUTTER = 110
_CHARACTERS_PER_ROW = 56


class Row(NamedTuple):
    kind: str
    """`reads` and `writes` have a wire; `constant`, `settings` and `detail` have none."""
    name: str
    text: str = ""


class Card(NamedTuple):
    kind: str
    title: str
    line: int
    rows: list[Row]


class Wire(NamedTuple):
    name: str
    path: str


class Diagram(NamedTuple):
    cards: list[Card]
    wires: list[Wire]
    width: int
    height: int
    row_height: int = ROW_HEIGHT
    card_gap: int = CARD_GAP


def diagram(graph: GraphSummary) -> Diagram:
    cards = [card for card in _cards(graph) if card.rows or card.kind == "operation"]
    ports: dict[str, list[int]] = defaultdict(list)
    top = 0
    for card in cards:
        for position, row in enumerate(card.rows, 1):
            if row.kind in ("reads", "writes"):
                ports[row.name].append(top + position * ROW_HEIGHT + ROW_HEIGHT // 2)
        top += (1 + len(card.rows)) * ROW_HEIGHT + CARD_GAP
    lanes = _lanes({name: heights for name, heights in ports.items() if len(heights) > 1})
    count = max(lanes.values(), default=0) + 1
    spacing = min(_LANE_WIDTH, _WIDEST_GUTTER / count)
    width = round(count * spacing) + _LANE_WIDTH
    wires = [
        Wire(name, _path(ports[name], round(width - _LANE_WIDTH - 2 - lane * spacing), width))
        for name, lane in lanes.items()
    ]
    return Diagram(cards, wires, width, top)


def _cards(graph: GraphSummary) -> Iterator[Card]:
    tensors = {tensor["name"]: tensor for tensor in graph["tensors"]}

    def boundary(role: str, kind: str) -> Card:
        members = sorted((each for each in tensors.values() if each["role"].startswith(role)), key=_position)
        return Card(
            "boundary", f"{role}s", 0, [row for tensor in members for row in _rows(kind, tensor, kind == "writes")]
        )

    yield boundary("input", "writes")
    for operation in graph["operations"]:
        yield Card("operation", operation["operator"], operation["line"], _operation_rows(operation, tensors))
    yield boundary("output", "reads")


def _operation_rows(operation: Mapping[str, Any], tensors: Mapping[str, Any]) -> list[Row]:
    rows, settings = [], list(operation["attributes"].items())
    for role, name in zip(operation["roles"], operation["inputs"], strict=True):
        tensor = tensors[name]
        is_constant = tensor["role"] == "constant" or tensor["type"] == "SUBGRAPH"
        if tensor["role"] == "omitted":
            settings.append((role, "none"))
        elif tensor["values"] and not tensor["quantization"] and tensor["shape"] in ([], [1]):
            settings.append((role, tensor["values"]))
        else:
            rows += _rows("constant" if is_constant else "reads", tensor, in_full=is_constant)
    unbroken = (f"{name.replace(' ', '_')}={value}".replace(" ", "\N{NO-BREAK SPACE}") for name, value in settings)
    rows += [Row("settings", "", line) for line in textwrap.wrap("  ".join(unbroken), _CHARACTERS_PER_ROW)]
    return rows + [row for name in operation["outputs"] for row in _rows("writes", tensors[name], in_full=True)]


def _position(tensor: Mapping[str, Any]) -> int:
    return int(tensor["role"].split()[-1])


def _rows(kind: str, tensor: Mapping[str, Any], in_full: bool) -> list[Row]:
    """A tensor is described in full once, where it comes from."""
    described = f"{tensor['type'].removeprefix('TENSOR_')} {tensor['shape']}"
    details = [tensor["quantization"], tensor["values"] and f"= {tensor['values']}"] if in_full else []
    return [Row(kind, tensor["name"], described), *(Row("detail", "", detail) for detail in details if detail)]


def _lanes(ports: Mapping[str, list[int]]) -> dict[str, int]:
    """Each wire takes the free lane that is nearest to the cards. `ports` is in order of first height."""
    lanes: dict[str, int] = {}
    free: list[int] = []
    busy: list[tuple[int, int]] = []
    for name, heights in ports.items():
        while busy and busy[0][0] < heights[0]:
            heapq.heappush(free, heapq.heappop(busy)[1])
        lanes[name] = heapq.heappop(free) if free else len(busy)
        heapq.heappush(busy, (heights[-1], lanes[name]))
    return lanes


def _path(heights: list[int], x: int, edge: int) -> str:
    """Out of the first port, down the lane, and into each of the others with an arrowhead."""
    first, *others = heights
    branches = "".join(f"M{x} {y - 4}q0 4 4 4H{edge}m-4 -3l4 3l-4 3" for y in others)
    return f"M{edge} {first}H{x + 4}q-4 0 -4 4V{others[-1] - 4}{branches}"
