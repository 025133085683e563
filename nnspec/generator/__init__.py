"""New NNAPI tests, drawn from the operators' declarations and aimed at the faults that accelerators have."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from nnspec.generator.breaking import broken
from nnspec.generator.stream import stream
from nnspec.model.dtypes import NnapiType
from nnspec.model.errors import InvalidError, Location, UnsupportedError, require, suggestion
from nnspec.model.testcase import TestCase
from nnspec.operators.nnapi import STANDARD
from nnspec.operators.nnapi.declaration import Declaration

TYPES = {
    "quant8": NnapiType.TENSOR_QUANT8_ASYMM,
    "quant8_signed": NnapiType.TENSOR_QUANT8_ASYMM_SIGNED,
    "float32": NnapiType.TENSOR_FLOAT32,
    "float16": NnapiType.TENSOR_FLOAT16,
    "int32": NnapiType.TENSOR_INT32,
    "bool": NnapiType.TENSOR_BOOL8,
}
"""Those of an operation's main operand, by the names that users give."""


def without_recipe() -> list[str]:
    """The operators for which no tests can be generated."""
    return sorted(name for name, declaration in STANDARD.items() if not declaration.example)


def generated(operators: Iterable[str], types: Iterable[str], seed: int, invalid: bool) -> Iterator[TestCase]:
    """Tests without end. No operators, or no types, stand for all. An operator with more operands comes more often."""
    require(seed >= 0, f"the seed is {seed}, expected 0 or more")
    pairs = _pairs(list(dict.fromkeys(map(str.upper, operators))), list(dict.fromkeys(types)))
    turns = heapq.merge(*(_turns(number, declaration) for number, (declaration, _) in enumerate(pairs)))
    streams = [_named(declaration, kind, seed, invalid) for declaration, kind in pairs]
    return (next(streams[number]) for _, number in turns)


def _pairs(operators: list[str], types: list[str]) -> list[tuple[Declaration, str]]:
    for kind in types:
        require(kind in TYPES, f'no type "{kind}"{suggestion(kind, TYPES) or "; the types are " + ", ".join(TYPES)}')
    for name in operators:
        require(name in STANDARD, f'no operation "{name}"{suggestion(name, STANDARD)}')
        if name in without_recipe():
            raise UnsupportedError(f"tests cannot be generated for {', '.join(without_recipe())}")
        own = [kind for kind, dtype in TYPES.items() if dtype in STANDARD[name].types]
        if types and set(own).isdisjoint(types):
            raise InvalidError(f"{name} does not take {' or '.join(types)}; its types are {', '.join(own)}")
    declarations = [STANDARD[name] for name in sorted(operators or STANDARD.keys() - without_recipe())]
    # By type first, so that a few tests already cover many operators.
    kinds = [kind for kind in TYPES if kind in types or not types]
    return [(each, kind) for kind in kinds for each in declarations if TYPES[kind] in each.types]


def _turns(number: int, declaration: Declaration) -> Iterator[tuple[float, int]]:
    weight = 3 + min(max(len(signature.slots) for signature in declaration.parameters.signatures(2)), 15)
    return ((turn / weight, number) for turn in itertools.count())


def _named(declaration: Declaration, kind: str, seed: int, invalid: bool) -> Iterator[TestCase]:
    tests = stream(declaration, TYPES[kind], seed)
    for number, test in enumerate(broken(tests, seed) if invalid else tests, 1):
        name = f"{declaration.name.lower()}_{kind}_{'invalid_' * invalid}s{seed}_{number:04}"
        yield replace(test, name=name, location=Location(Path(test.min_version, f"{name}.mod.py")))
