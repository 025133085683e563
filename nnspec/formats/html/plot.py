"""The error along a model, as a bar for each layer on a logarithmic scale."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple


class Bar(NamedTuple):
    number: int
    """The layer's place in its model."""
    key: str
    test: str
    status: str
    error: float
    """The greatest difference, as a share of the span of the reference's values. Infinite where there is no result."""

    @property
    def error_text(self) -> str:
        if self.status not in ("ok", "mismatch"):
            return "no result"
        return f"{100 * self.error:.3g}%" if math.isfinite(self.error) else "an error beyond any scale"


class Plot(NamedTuple):
    model: str
    bars: Sequence[Bar]
    failing: Sequence[Bar]


class PlotLayout(NamedTuple):
    """Heights are percentages."""

    ticks: list[tuple[str, float]]
    heights: list[float]


def layout(plot: Plot) -> PlotLayout:
    least = min((bar.error for bar in plot.bars if bar.error > 0), default=1)
    decades = min(max(math.floor(-math.log10(min(least, 1))) + 1, 3), 9)

    def height(error: float) -> float:
        return round(100 * min(max(1 + math.log10(error) / decades, 0), 1), 1) if error > 0 else 0

    ticks = [(f"{100 * 10.0**-power:g}%", height(10.0**-power)) for power in range(decades)]
    return PlotLayout(ticks, [height(bar.error) for bar in plot.bars])
