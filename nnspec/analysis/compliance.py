"""Which version of NNAPI a test needs, and what Android's own tools would trip over in it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from nnspec.model.graph import Graph
from nnspec.operators.nnapi import OPERATORS
from nnspec.operators.nnapi.versions import VERSIONS, version_of


class Need(NamedTuple):
    version: str
    cause: str


def needed_version(graph: Graph) -> Need:
    """The first version that can run a valid graph, and the first thing in it that asks for no less."""
    return max(_needs(graph), key=lambda need: VERSIONS.index(need.version), default=Need(VERSIONS[0], ""))


def _needs(graph: Graph) -> Iterator[Need]:
    for below in graph.walk():
        operations = [OPERATORS[each.operator].without_defaults(each) for each in below.operations]
        for operation in operations:
            yield Need(OPERATORS[operation.operator].version(operation), f"this {operation.operator}")
        for tensor in replace(below, operations=tuple(operations), declared=()).tensors:
            yield Need(version_of(tensor), f'the type of "{tensor.name}"')
        if below.relaxed:
            yield Need("V1_1", "relaxed precision")
