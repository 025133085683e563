"""The version, profiles, extensions and level that a graph needs, and what of that a device lacks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from nnspec.model.capabilities import LEVELS, Capabilities, Level
from nnspec.model.dtypes import TosaType
from nnspec.model.errors import InvalidError, Location, UnsupportedError
from nnspec.model.graph import Graph, Operation
from nnspec.operators.tosa import OPERATORS
from nnspec.operators.tosa.profiles import BEFORE_1_0, DRAFT, EITHER, FP, INT16, Needs

_NOUNS = {
    "rank": "a rank",
    "kernel": "a window or padding",
    "stride": "a stride",
    "scale": "a scale",
    "tensor_bytes": "a tensor's size in bytes",
    "nesting": "a depth of subgraphs",
    "list_length": "a list's length",
    "shape_length": "a shape's length",
}


_CONSTANTS_OF_EITHER_PROFILE = {TosaType.SHAPE, TosaType.INT8}


class Extent(NamedTuple):
    """One size in a graph, of a kind that levels bound."""

    kind: str
    """The name of the field of `Level` that bounds the size."""
    size: int
    location: Location | None


def requirements(graph: Graph) -> Needs:
    """What a whole graph needs. Where neither profile can run it alone, it has no `profiles`, and needs both."""
    parts = {needs for each in graph.walk() for needs in _parts(each)}
    profiles = EITHER.profiles.intersection(*(needs.profiles for needs in parts))
    extensions = frozenset[str]().union(*(needs.extensions for needs in parts))
    return Needs(profiles, extensions, any(needs.draft for needs in parts))


def needs_both_profiles(graph: Graph) -> bool:
    """Whether neither profile can run the graph alone, which takes both floats and integers."""
    either = _CONSTANTS_OF_EITHER_PROFILE
    dtypes = {tensor.dtype for tensor in graph.all_tensors() if tensor.data is None or tensor.dtype not in either}
    is_mixed = any(dtype.is_float for dtype in dtypes) and any(dtype.is_integer for dtype in dtypes)
    return is_mixed and not requirements(graph).profiles


def lacking(graph: Graph, device: Capabilities) -> list[str]:
    """What a graph needs that a device has not, in phrases that are the same for every such graph."""
    needs = requirements(graph)
    profiles = needs.profiles or EITHER.profiles - device.profiles
    lacks = [f"TOSA {DRAFT}"] if needs.draft and device.version != DRAFT else []
    lacks += [f"the {name} profile" for name in profiles if profiles.isdisjoint(device.profiles)]
    lacks += [f"the {name} extension" for name in sorted(needs.extensions - device.extensions)]
    if device.level and (excess := past_level(graph, LEVELS[device.level])):
        lacks.append(f"{_NOUNS[excess.kind]} past level {device.level}")
    return lacks


def require_capable(graph: Graph, device: Capabilities) -> None:
    if lacks := lacking(graph, device):
        raise UnsupportedError(f"needs {' and '.join(lacks)}", graph.location)


def require_version(graph: Graph, version: str) -> None:
    """Refuse what only the draft can hold, even in a test that is meant to fail."""
    if version == DRAFT:
        return
    for each in graph.walk():
        for operation in each.operations:
            declaration = OPERATORS[operation.operator]
            if operation.draft and declaration.since == DRAFT:
                raise _drafted(f"{operation.operator}: TOSA {version} has no such operator", operation.location)
        for tensor in each.tensors:
            if tensor.dtype is TosaType.INT64:
                raise _drafted(f'"{tensor.name}": TOSA {version} has no {tensor.dtype}', tensor.location)
        for operation in each.operations:
            if operation.draft and _of_operation(operation).draft:
                try:
                    OPERATORS[operation.operator].needs(replace(operation, draft=False))
                except InvalidError as error:
                    problem = f"{operation.operator}: in TOSA {version}, {error.message}"
                    raise _drafted(problem, operation.location) from None


def _drafted(problem: str, location: Location | None) -> UnsupportedError:
    return UnsupportedError(f"{problem}; write the draft with --tosa-version {DRAFT}", location)


def cautions(graph: Graph) -> list[str]:
    """Notes on what a written test needs that its `desc.json` cannot say."""
    notes = []
    if excess := past_level(graph, LEVELS["8k"]):
        most = getattr(LEVELS["8k"], excess.kind)
        notes.append(f"it is past level 8K, with {_NOUNS[excess.kind]} of {excess.size:,} where that allows {most:,}")
    if needs_both_profiles(graph):
        notes.append("it needs the int profile as well as the fp profile")
    return notes


def past_level(graph: Graph, level: Level) -> Extent | None:
    """The first size that the level does not allow."""
    return next((extent for extent in _extents(graph, level) if extent.size > getattr(level, extent.kind)), None)


def _parts(graph: Graph) -> Iterator[Needs]:
    """The needs of each operation, and of the types of constants and of tensors that only go to subgraphs."""
    stored = OPERATORS["CONST"].table.rows
    callers = [each for each in graph.operations if each.subgraphs] if graph.subgraphs else []
    passed = [tensor for each in callers for tensor in (*each.inputs, *each.outputs)]
    held = {tensor.dtype for tensor in graph.tensors if tensor.data is not None or tensor.dtype is TosaType.INT64}
    yield from (stored[dtype,] for dtype in held.union(tensor.dtype for tensor in passed) - {TosaType.SHAPE})
    if any(dtype.is_float for dtype in {tensor.dtype for tensor in graph.tensors}):
        yield FP
    yield from map(_of_operation, graph.operations)


def _of_operation(operation: Operation) -> Needs:
    declaration = OPERATORS[operation.operator]
    try:
        needs = declaration.needs(operation)
    except InvalidError:  # a test that is meant to fail does so in any profile
        return EITHER
    if declaration.is_dynamic(operation) and not _only_shapes_vary(operation):
        needs = needs.plus("dynamic")
    return INT16 if needs == BEFORE_1_0 else needs


def _only_shapes_vary(operation: Operation) -> bool:
    """A compiler works out what the draft's operators make of shapes, so those count as constants."""
    pairs = zip(OPERATORS[operation.operator].inputs, operation.inputs, strict=False)
    varying = (tensor for operand, tensor in pairs if operand.constant and tensor.data is None)
    return operation.draft and all(tensor.dtype is TosaType.SHAPE for tensor in varying)


def _extents(graph: Graph, level: Level) -> Iterator[Extent]:
    """The sizes in a graph that a level bounds, without those of tensors that are surely within it."""
    yield Extent("nesting", _depth(graph, {}), graph.location)
    for each in graph.walk():
        is_large = max(map(len, each.shapes), default=0) > level.rank or 8 * each.largest_size > level.tensor_bytes
        for tensor in each.tensors:
            if tensor.dtype is TosaType.SHAPE:
                yield Extent("shape_length", tensor.size, tensor.location)
            elif is_large:
                yield Extent("rank", len(tensor.shape), tensor.location)
                yield Extent("tensor_bytes", tensor.size * max(tensor.dtype.bits // 8, 1), tensor.location)
        for operation in each.operations:
            if OPERATORS[operation.operator].has_extents:
                yield from (Extent(kind, size, operation.location) for kind, size in _sizes(operation))


def _sizes(operation: Operation) -> Iterator[tuple[str, int]]:
    declaration = OPERATORS[operation.operator]
    for operands, tensors in ((declaration.inputs, operation.inputs), (declaration.outputs, operation.outputs)):
        if operands and operands[-1].is_list:
            yield "list_length", len(tensors) - len(operands) + 1
    if not declaration.extents:
        return
    try:
        if operation.origin is None:  # a translation has run, so it is valid
            declaration.check(operation)
    except InvalidError:  # a test that is meant to fail does so at any level
        return
    yield from declaration.bounded_sizes(operation)


def _depth(graph: Graph, known: dict[Graph, int]) -> int:
    if graph not in known:
        known[graph] = max((1 + _depth(each, known) for each in graph.subgraphs), default=0)
    return known[graph]
