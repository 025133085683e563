"""Making new tests, and writing them as specs."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace

from nnspec.conversion.outputs import Destination, Piece
from nnspec.judge.outcome import Outcome, passed
from nnspec.model.errors import require
from nnspec.model.testcase import TestCase


def generate(
    count: int,
    *,
    op: str | Iterable[str] = (),
    type: str | Iterable[str] = (),
    seed: int = 0,
    invalid: bool = False,
) -> list[TestCase]:
    """New tests with their expected values. `op` and `type` are lists, or texts such as "ADD,MUL"; all by default."""
    return list(new_tests(count, op, type, seed, invalid))


def new_tests(
    count: int, operators: str | Iterable[str], types: str | Iterable[str], seed: int, invalid: bool
) -> Iterator[TestCase]:
    from nnspec.generator import generated

    require(count >= 0, f"the count is {count}, expected 0 or more")
    return itertools.islice(generated(_words(operators), _words(types), seed, invalid), count)


def written(test: TestCase, seed: int, destination: Destination) -> list[Outcome]:
    """Write a new test into the folder of its version."""
    from nnspec.formats.spec import writer

    path, workspace = test.source, destination.workspace
    text = writer.render([test], path.name, origin=f"seed {seed}")
    outcome = replace(passed(test), source=workspace.out / path)
    return destination.publish(Piece([outcome], workspace.file(path.parent, path.name, text)))


def _words(listing: str | Iterable[str]) -> list[str]:
    return (listing if isinstance(listing, str) else " ".join(listing)).replace(",", " ").split()
