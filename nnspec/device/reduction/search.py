"""The state of a reduction: the best test so far, and whether another one fails in the same way."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from nnspec.model.dtypes import Shape
from nnspec.model.errors import Error
from nnspec.model.testcase import TestCase


class WrongValue(NamedTuple):
    output: int
    at: Shape


class Symptom(NamedTuple):
    """How a device fails on one test."""

    kind: str
    """Equal for failures of one kind, such as wrong values or one exit status."""
    conventions: frozenset[str]
    wrong: WrongValue | None
    """The worst value of the first output that differs."""


class Failing(NamedTuple):
    test: TestCase
    symptom: Symptom


@dataclass
class Search:
    observe: Callable[[TestCase], Symptom | None]
    """Runs the device. It raises an `Error` for a test that the device cannot be given."""
    announce: Callable[[str, TestCase], None]
    """Hears of each step that was kept."""
    seed: int = 0
    best: Failing | None = None
    _conventions: frozenset[str] = frozenset()
    _tried: set[bytes] = field(default_factory=set)

    @property
    def failing(self) -> Failing:
        assert self.best, "nothing has failed yet"
        return self.best

    def hold_to_convention(self) -> None:
        """If a convention explains the failure, accept from now on only tests that it explains too."""
        self._conventions = self.failing.symptom.conventions

    def keeps(self, candidate: TestCase | None, step: str) -> bool:
        """Make the candidate the best test, if the device fails on it in the same way."""
        try:
            return candidate is not None and self.keeps_runnable(candidate, step)
        except Error:
            return False

    def keeps_runnable(self, candidate: TestCase, step: str) -> bool:
        """As `keeps`, but a test that the device cannot be given is an error."""
        if (fingerprint := _fingerprint(candidate)) in self._tried:
            return False
        self._tried.add(fingerprint)
        symptom = self.observe(candidate)
        if symptom is None or (self.best and symptom.kind != self.best.symptom.kind):
            return False
        if self._conventions and self._conventions.isdisjoint(symptom.conventions):
            return False
        self.best = Failing(candidate, symptom)
        self.announce(step, candidate)
        return True


def _fingerprint(test: TestCase) -> bytes:
    graph, digest = test.graph, hashlib.blake2b()
    for operation in graph.operations:
        operands = [(tensor.name, tensor.shape, tensor.quantization) for tensor in operation.inputs]
        digest.update(ascii((operation.operator, operands, operation.attributes)).encode())
    digest.update(ascii([tensor.name for tensor in graph.outputs]).encode())
    for values in (*test.inputs, *(tensor.data for operation in graph.operations for tensor in operation.inputs)):
        digest.update(b"" if values is None else values.tobytes())
    return digest.digest()
