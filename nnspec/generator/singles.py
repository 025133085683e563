"""Tests of a single operation."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from nnspec.generator.choices import Demand, LongAxis
from nnspec.generator.drawing import Effort, OperationSource
from nnspec.generator.network import Network
from nnspec.model.testcase import TestCase
from nnspec.operators.registry import Trait

_EFFORT = Effort(shapes=200, numbers=6, enough_spread=1)


def single_operations(source: OperationSource) -> Iterator[TestCase]:
    """Valid tests, without end if there are any. Three in four have a long axis, and about half the usual shapes."""
    declaration, main = source.declaration, source.main
    is_table = Trait.ELEMENTWISE in declaration.traits and len(declaration.parameters.forms) == 1
    every_input = LongAxis("axis -1", 256) if is_table and main.bits == 8 and main.is_integer else None
    for number in itertools.count():
        long_axis = source.history.next_long_axis(source.random) if number % 4 else every_input
        if number % 4:
            is_usual = bool(long_axis and long_axis.name in source.history.free_axes and source.random.random() < 0.62)
        else:
            is_usual = number % 8 == 4
        demand = Demand(is_usual, long_axis)
        candidate = source.draw(demand, _EFFORT, {}) or source.draw(Demand(), _EFFORT, {})
        if not candidate:
            return
        network, demand = Network(source.platform), candidate.draw.demand
        network.add(candidate)
        network.aims += ["the usual shapes"] * demand.is_usual
        network.aims += ["{} of {}".format(*demand.long_axis) if demand.long_axis else "its settings together"]
        network.aims += candidate.draw.aims
        yield network.as_test()
