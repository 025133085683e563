"""The profiles and extensions that a graph needs."""

from __future__ import annotations

from collections.abc import Iterator

from nnspec.model.dtypes import TosaType
from nnspec.model.errors import InvalidError
from nnspec.model.graph import Graph, Operation
from nnspec.operators.tosa import OPERATORS
from nnspec.operators.tosa.profiles import EITHER, Needs

_ROUNDING_EXTENSIONS = {"DOUBLE_ROUND": "doubleround", "INEXACT_ROUND": "inexactround"}


def requirements(graph: Graph) -> Needs:
    """The profiles that can run all of a graph. When neither can alone, it needs both, and both are given."""
    parts = {needs for each in graph.walk() for needs in _parts(each)}
    profiles = EITHER.profiles.intersection(*(needs.profiles for needs in parts))
    return Needs(profiles or EITHER.profiles).plus(*(extension for needs in parts for extension in needs.extensions))


def _parts(graph: Graph) -> Iterator[Needs]:
    constants = {tensor.dtype for tensor in graph.tensors if tensor.data is not None} - {TosaType.SHAPE}
    yield from (OPERATORS["CONST"].table.rows[dtype,] for dtype in constants)
    yield from map(_of_operation, graph.operations)


def _of_operation(operation: Operation) -> Needs:
    declaration = OPERATORS[operation.operator]
    try:
        declaration.check_operands(operation)
        needs = declaration.needs(operation)
    except InvalidError:  # a test that is meant to fail does so in any profile
        return EITHER
    if extension := _ROUNDING_EXTENSIONS.get(operation.attributes.get("rounding_mode", "")):
        needs = needs.plus(extension)
    return needs.plus("dynamic") if declaration.is_dynamic(operation) else needs
