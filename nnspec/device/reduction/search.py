"""The state of a reduction: the best test so far, and whether another one fails in the same way."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from nnspec.device.verdicts import Trial
from nnspec.model.dtypes import Shape
from nnspec.model.errors import Error
from nnspec.model.testcase import TestCase


class WrongValue(NamedTuple):
    output: int
    at: Shape


class Symptom(NamedTuple):
    """How a device fails on one test."""

    signature: str
    """What tells crashes apart. It is empty for wrong values."""
    conventions: frozenset[str]
    wrong: WrongValue | None
    """The worst value of the first output that differs."""
    trial: Trial

    @property
    def is_unexplained(self) -> bool:
        return not (self.signature or self.conventions)


class Failing(NamedTuple):
    test: TestCase
    symptom: Symptom


@dataclass
class Search:
    observe: Callable[[TestCase], Symptom | None]
    """Runs the device. It raises an `Error` for a test that the device cannot be given, or does not support."""
    announce: Callable[[str, TestCase], None]
    """Hears of each step that was kept."""
    seed: int = 0
    is_wanted: Callable[[Symptom], bool] | None = None
    """The user's own description of the failure, in place of the signature of the first one."""
    best: Failing | None = None
    _conventions: frozenset[str] = frozenset()
    """The conventions that explain every failure that was kept."""
    _tried: set[bytes] = field(default_factory=set)

    @property
    def failing(self) -> Failing:
        assert self.best, "nothing has failed yet"
        return self.best

    def keeps(self, candidate: TestCase | None, step: str) -> bool:
        """Make the candidate the best test, if the device fails on it in the same way."""
        symptom = self.symptom_of(candidate) if candidate else None
        if not (candidate and symptom and self.is_same_failure(symptom)):
            return False
        self.keep(Failing(candidate, symptom), step)
        return True

    def symptom_of(self, candidate: TestCase) -> Symptom | None:
        """None if the device passes the candidate, cannot be given it, or has had it before."""
        if (fingerprint := _fingerprint(candidate)) in self._tried:
            return None
        self._tried.add(fingerprint)
        try:
            return self.observe(candidate)
        except Error:
            return None

    def is_same_failure(self, symptom: Symptom) -> bool:
        """A crash keeps its signature. Wrong values keep their convention, or stay without one."""
        if self.is_wanted:
            return self.is_wanted(symptom)
        if not self.best:
            return True
        fits = bool(self._conventions & symptom.conventions) if self._conventions else not symptom.conventions
        return fits and symptom.signature == self.best.symptom.signature

    def keep(self, failing: Failing, step: str) -> None:
        self._conventions = self._conventions & failing.symptom.conventions or failing.symptom.conventions
        self.best = failing
        self.announce(step, failing.test)


def _fingerprint(test: TestCase) -> bytes:
    graph, digest = test.graph, hashlib.blake2b()
    for operation in graph.operations:
        operands = [(tensor.name, tensor.shape, tensor.quantization) for tensor in operation.inputs]
        digest.update(ascii((operation.operator, operands, operation.attributes)).encode())
    digest.update(ascii([tensor.name for tensor in graph.outputs]).encode())
    for values in (*test.inputs, *(tensor.data for operation in graph.operations for tensor in operation.inputs)):
        digest.update(b"" if values is None else values.tobytes())
    return digest.digest()
