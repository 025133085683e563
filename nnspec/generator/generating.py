"""Making new tests, and writing them."""

from __future__ import annotations

import heapq
import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from nnspec.conversion.outputs import Destination, Piece
from nnspec.conversion.targets import TARGETS, FolderTarget
from nnspec.formats.spec import writer
from nnspec.generator.breaking import broken
from nnspec.generator.drawing import OperationSource
from nnspec.generator.growing import Grower
from nnspec.generator.litert import LiteRt
from nnspec.generator.platforms import Platform
from nnspec.generator.singles import single_operations
from nnspec.judge.outcome import Outcome, passed
from nnspec.model.errors import InvalidError, UnsupportedError, require, suggestion
from nnspec.model.options import Options
from nnspec.model.testcase import TestCase
from nnspec.operators.nnapi.declaration import Declaration

MOST_OPERATIONS = 1000
PLATFORMS = {platform.name: platform for platform in (Platform(), LiteRt())}


def generate(
    count: int,
    *,
    op: str | Iterable[str] = (),
    type: str | Iterable[str] = (),
    seed: int = 0,
    invalid: bool = False,
    operations: int = 1,
    for_: str = "nnapi",
) -> list[TestCase]:
    """New tests with their expected values, each of up to so many `operations`, for "nnapi" or "litert".

    `op` and `type` are lists, or texts such as "ADD,MUL". By default they are all that can be generated.
    """
    return list(new_tests(count, op, type, seed, invalid, operations, for_))


def new_tests(
    count: int,
    operators: str | Iterable[str],
    types: str | Iterable[str],
    seed: int,
    invalid: bool,
    operations: int,
    platform_name: str,
) -> Iterator[TestCase]:
    require(count >= 0, f"the count is {count}, expected 0 or more")
    require(seed >= 0, f"the seed is {seed}, expected 0 or more")
    require(0 < operations <= MOST_OPERATIONS, f"operations is {operations}, expected 1 to {MOST_OPERATIONS}")
    require(platform_name in PLATFORMS, f"tests are for {' or '.join(PLATFORMS)}, not for {platform_name!r}")
    platform = PLATFORMS[platform_name]
    if invalid and (operations > 1 or platform.arithmetic.is_litert):
        raise UnsupportedError("negative tests are generated only for NNAPI, with one operation each")
    chosen = _chosen(platform, [name.upper() for name in _words(operators)], _words(types))
    streams, weights = [], []
    if operations == 1:
        for kind, name, declaration in chosen:
            tests = single_operations(OperationSource(platform, declaration, platform.types[kind], seed))
            streams.append(_named(platform, tests, f"{name.lower()}_{kind}_{'invalid_' * invalid}s{seed}"))
            streams[-1] = broken(streams[-1], seed) if invalid else streams[-1]
            weights.append(3 + min(max(map(len, platform.signatures(declaration, 2))), 15))  # more for more operands
    else:
        kinds = Counter(kind for kind, _, _ in chosen)
        declarations = list(dict.fromkeys(declaration for _, _, declaration in chosen))
        grower = Grower(platform, declarations, [platform.types[kind] for kind in kinds], operations, seed)
        for kind, operator_count in kinds.items():
            streams.append(
                _named(platform, grower.networks(platform.types[kind]), f"network{operations}_{kind}_s{seed}")
            )
            weights.append(operator_count)
    return itertools.islice(_interleaved(streams, weights), count)


def without_recipe(platform_name: str = "nnapi") -> list[str]:
    """The operators for which no tests can be generated."""
    platform = PLATFORMS[platform_name]
    return sorted(name for name, each in platform.operators.items() if not (each.example and platform.types_of(each)))


def written(test: TestCase, seed: int, destination: Destination) -> list[Outcome]:
    """Write a new test: a model as a LiteRT test folder, and any other as a spec in the folder of its version."""
    path, workspace = test.source, destination.workspace
    if test.arithmetic.is_litert:
        target = TARGETS["tflite"]
        assert isinstance(target, FolderTarget)
        draft = workspace.folder(test.name, target.render(test, Options("tflite")), target.own_files)
    else:
        draft = workspace.file(path.parent, path.name, writer.render([test], path.name, origin=f"seed {seed}"))
    return destination.publish(Piece([replace(passed(test), source=workspace.out / path)], draft))


def _chosen(platform: Platform, operators: list[str], types: list[str]) -> list[tuple[str, str, Declaration]]:
    """Each type with each operator that takes it. No operators, or no types, stand for all."""
    known, lacking = platform.types, without_recipe(platform.name)
    for kind in types:
        if kind not in known and (other := next((each for each in PLATFORMS.values() if kind in each.types), None)):
            raise InvalidError(f'the type "{kind}" needs --for {other.name}')
        require(kind in known, f'no type "{kind}"{suggestion(kind, known) or "; the types are " + ", ".join(known)}')
    for name in operators:
        require(name in platform.operators, f'no operation "{name}"{suggestion(name, platform.operators)}')
        if name in lacking:
            raise UnsupportedError(f"tests cannot be generated for {', '.join(lacking)}")
        own = [kind for kind, dtype in known.items() if dtype in platform.types_of(platform.operators[name])]
        if types and set(own).isdisjoint(types):
            raise InvalidError(f"{name} does not take {' or '.join(types)}; its types are {', '.join(own)}")
    names = sorted(set(operators) or platform.operators.keys() - lacking)
    # By type first, so that a few tests already cover many operators.
    pairs = itertools.product([kind for kind in known if kind in types or not types], names)
    return [
        (kind, name, platform.operators[name])
        for kind, name in pairs
        if known[kind] in platform.types_of(platform.operators[name])
    ]


def _named(platform: Platform, tests: Iterator[TestCase], prefix: str) -> Iterator[TestCase]:
    return (platform.finished(test, f"{prefix}_{number:04}") for number, test in enumerate(tests, 1))


def _interleaved(streams: Sequence[Iterator[TestCase]], weights: Sequence[int]) -> Iterator[TestCase]:
    """Tests from all the streams, which take turns in proportion to their weights."""
    turns = [(0.0, number, 0) for number in range(len(streams))]
    while turns:
        _, number, count = heapq.heappop(turns)
        if test := next(streams[number], None):
            heapq.heappush(turns, ((count + 1) / weights[number], number, count + 1))
            yield test
    raise UnsupportedError("found no valid test of these operators and types")


def _words(listing: str | Iterable[str]) -> list[str]:
    return (listing if isinstance(listing, str) else " ".join(listing)).replace(",", " ").split()
