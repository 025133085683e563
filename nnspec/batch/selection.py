"""Which tests of a source a command works on, and with which inputs."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from nnspec.formats.inputs import in_steps, with_inputs
from nnspec.judge.outcome import Outcome, passed
from nnspec.model.errors import Error, InvalidError, UnsupportedError
from nnspec.model.graph import Operation
from nnspec.model.testcase import TestCase
from nnspec.runtime.inference import sized


@dataclass(frozen=True)
class Layering:
    """Tests are cut into their layers."""

    tensors: tuple[str, ...]
    """Only the layers that compute these, if any are named."""
    seed: int


@dataclass(frozen=True)
class Selection:
    pattern: re.Pattern[str] | None = None
    names: frozenset[str] | None = None
    operators: frozenset[str] = frozenset()
    """Only tests that have one of these, if any are named."""
    inputs: tuple[tuple[str | None, Path], ...] = ()
    steps: int | None = None
    """How often a model runs with its state kept, if the user said."""
    layering: Layering | None = None
    calibration_seed: int | None = None
    """If what specs leave out is to be found by a run: the seed of inputs that nothing supplies."""

    arithmetic: str | None = None
    only: frozenset[tuple[Path, str]] | None = None
    """Only these of the tests that the other fields choose, each by its source and name."""

    def of(self, tests: Iterable[TestCase]) -> Iterator[TestCase | Outcome]:
        """The chosen tests. An outcome stands for one that cannot be made."""
        for test in tests:
            try:
                if self.layering and not test.expect_failure:
                    yield from self._layers(test, self.layering)
                elif self._includes(test, [test.name], test.graph.operations) and not (
                    self.layering and self.layering.tensors
                ):
                    yield self._supplied(test)
            except Error as error:
                if self._includes(test, [test.name], test.graph.operations):
                    yield passed(test).failed(error)

    def require_some(self) -> None:
        """Call this when no test was chosen."""
        tensors = self.layering.tensors if self.layering else ()
        conditions = {
            f'name matches "{self.pattern and self.pattern.pattern}"': self.pattern,
            "name is on the list": self.names is not None,
            f"operations include {' or '.join(sorted(self.operators))}": self.operators,
            f"layers compute {' or '.join(map(_quoted, tensors))}": tensors,
        }
        if unmet := [words for words, is_given in conditions.items() if is_given]:
            raise InvalidError(f"no test's {' while its '.join(unmet)}; `nnspec inspect` lists the tests")

    def _layers(self, test: TestCase, layering: Layering) -> Iterator[TestCase]:
        from nnspec.device.layers import Cutter, layers_of

        cutter, test = None, sized(self._supplied(test))
        if not (layers := layers_of(test)) and not layering.tensors:
            raise UnsupportedError(f"{test.name} has no operations, and so no layers", test.location)
        for layer in layers:
            is_named = not layering.tensors or any(map(layer.computes, layering.tensors))
            if is_named and self._includes(test, [test.name, layer.name], layer.operations):
                cutter = cutter or Cutter(test, layering.seed)
                yield cutter.part(layer.name, [layer])

    def _includes(self, test: TestCase, names: list[str], operations: Iterable[Operation]) -> bool:
        """`names` ends with the name of the test that would be made."""
        return (
            (self.only is None or (test.source, names[-1]) in self.only)
            and (self.pattern is None or any(map(self.pattern.search, names)))
            and (self.names is None or not self.names.isdisjoint(names))
            and (not self.operators or any(map(self._has_operator, operations)))
        )

    def _has_operator(self, operation: Operation) -> bool:
        below = (each for graph in operation.subgraphs for each in graph.all_operations())
        return any(each.operator in self.operators for each in (operation, *below))

    def _supplied(self, test: TestCase) -> TestCase:
        test = test.with_arithmetic(self.arithmetic)
        if self.steps:
            test = in_steps(test, self.steps, self.inputs)
        elif self.inputs:
            test = with_inputs(test, self.inputs)
        if self.calibration_seed is None:
            return test
        from nnspec.conversion.calibration import calibrated

        return calibrated(test, self.calibration_seed)


def _quoted(name: str) -> str:
    return f'"{name}"'
