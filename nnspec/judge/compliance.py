"""Which version of NNAPI a test needs, and what Android's own tools would trip over in it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from nnspec.graph.rewriting import rewritten, with_operations
from nnspec.model.errors import InvalidError, SourceWarning, suggestion
from nnspec.model.graph import Graph, Operation
from nnspec.model.testcase import TestCase
from nnspec.operators.nnapi import OPERATORS, STANDARD, settings
from nnspec.operators.nnapi.versions import VERSIONS, version_of


class Need(NamedTuple):
    version: str
    cause: str


def needed_version(graph: Graph) -> Need:
    """The version that Android's validation gives a valid graph as written, and the first thing that needs it."""
    return max(_needs(graph), key=lambda need: VERSIONS.index(need.version), default=Need(VERSIONS[0], ""))


def without_defaults(graph: Graph) -> Graph:
    """The graph as Android's runtime hands it to a driver: without the last operands that repeat their defaults."""

    def stripped(each: Graph) -> Graph:
        return with_operations(each, map(settings.without_defaults, each.operations))

    return rewritten(graph, stripped)


def version_notes(test: TestCase) -> list[str]:
    """A note if a valid test claims a version that cannot run it. AOSP's own specs count on `without_defaults`."""
    if test.min_version not in VERSIONS:
        return []
    version, cause = needed_version(without_defaults(test.graph))
    is_early = VERSIONS.index(test.min_version) < VERSIONS.index(version)
    return [f"it claims version {test.min_version}, but {cause} needs {version}"] if is_early else []


def non_finite_notes(test: TestCase) -> list[str]:
    """A note if a spec of this test would make AOSP's generator write C++ that does not compile."""
    constants = ((tensor, tensor.data) for tensor in test.graph.all_tensors())
    fed = zip(test.graph.inputs + test.graph.outputs, test.inputs + test.expected, strict=True)
    for tensor, values in (*fed, *constants):
        if values is not None and values.dtype.kind == "f" and not np.isfinite(values).all():
            problem = "which AOSP's generator prints as inf.0f or nan.0f; nnspec's --to vts writes C++ that compiles"
            return [f'"{tensor.name}" holds an infinity or NaN, {problem}']
    return []


def doubts(tests: Iterable[TestCase]) -> list[SourceWarning]:
    """Operations that no driver would accept, once for each place. A negative test is meant to have them."""
    graphs = (graph for test in tests if not test.expect_failure for graph in test.graph.walk())
    found = {(doubt, each.location): None for graph in graphs for each in graph.operations if (doubt := _doubt(each))}
    return [SourceWarning(f"written as it is, although {doubt}", place) for doubt, place in found]


def _doubt(operation: Operation) -> str | None:
    name = operation.operator
    if name not in STANDARD:
        return f"{name} is not a standard NNAPI operation{suggestion(name, STANDARD)}"
    try:
        OPERATORS[name].signature(operation)
    except InvalidError as error:
        return f"{name} {error.message}"
    return None


def _needs(graph: Graph) -> Iterator[Need]:
    for below in graph.walk():
        for operation in below.operations:
            yield Need(OPERATORS[operation.operator].version(operation), f"this {operation.operator}")
        for tensor in replace(below, declared=()).tensors:
            yield Need(version_of(tensor), f'the type of "{tensor.name}"')
        if below.relaxed:
            yield Need("V1_1", "relaxed precision")
