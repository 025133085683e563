"""Judge a device's results, find the first operation that diverges, and name the convention that explains it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

from nnspec.analysis import conventions
from nnspec.analysis.conventions import Convention, Replay
from nnspec.analysis.device import DeviceResults
from nnspec.analysis.differences import Differences
from nnspec.analysis.judge import Judge
from nnspec.analysis.outcome import Outcome, Status, mismatched, passed
from nnspec.analysis.trace import Labels
from nnspec.model.arithmetic import Arithmetic
from nnspec.model.dtypes import Array
from nnspec.model.errors import Error, InvalidError, Location
from nnspec.model.graph import Graph, Operation, Tensor, Value
from nnspec.model.testcase import TestCase
from nnspec.operators.interpreter import execute


class Divergence(NamedTuple):
    graph: Graph
    operation: Operation
    inputs: Sequence[Value]
    device: Array
    differences: Differences
    certain: bool
    """Whether the device gave all that the operation reads, so that the fault cannot lie before it."""


class _MismatchError(Exception):
    """Ends a run that has shown that a convention does not fit."""


@dataclass
class Comparison:
    test: TestCase
    device: DeviceResults
    exact: bool = False
    seed: int = 0
    _loaded: dict[str, Array | None] = field(default_factory=dict)

    def outcome(self, results: Sequence[Array]) -> Outcome:
        """`results` are the reference's."""
        outcome, strangers = self._judged(results), Labels(self.test.graph).strangers(self.device.labels())
        notes = (f"{label} is not compared: `run --trace` writes no file of that name" for label in strangers)
        return replace(outcome, notes=(*outcome.notes, *notes))

    def _judged(self, results: Sequence[Array]) -> Outcome:
        if self.test.distribution_tolerance:
            problem = self._judge.distribution_problem(self._output(0, results[0]))
            return mismatched(self.test, problem) if problem else passed(self.test)
        outputs = [
            self._output_differences(index, values) for index, values in enumerate(results) if self._counts(index)
        ]
        divergences = self._divergences()
        details: dict[str, Any] = {"outputs": [asdict(each) for each in outputs]}
        wrong = [str(each) for each in outputs if each.count]
        if not divergences:
            return mismatched(self.test, "; ".join(wrong), **details) if wrong else passed(self.test, **details)
        first, everywhere = divergences[0], conventions.matching(self._explains_everything)
        named = everywhere or _explaining(first, self.test.arithmetic)
        details["divergences"] = [_described(each) for each in divergences]
        details["conventions"] = [convention.name for convention in named]
        reason = Error(
            f"{self.test.name}: {_verdict(first, named, bool(everywhere))}",
            first.operation.location or self.test.location,
        )
        return replace(passed(self.test, **details), status=Status.MISMATCH, error=reason)

    def _counts(self, index: int) -> bool:
        return index not in self.test.ignored and not self.test.graph.outputs[index].omitted

    def _output(self, index: int, reference: Array) -> Array:
        values = self._given(f"result-{index}", Value(self.test.graph.outputs[index], reference))
        if values is None:
            raise InvalidError(f"has no result-{index}.npy or result-{index}.bin", Location(self.device.folder))
        return values

    def _given(self, label: str, like: Value) -> Array | None:
        if label not in self._loaded:
            self._loaded[label] = self.device.read(label, like)
        given = self._loaded[label]
        return given if given is None or given.shape == like.shape else None

    def _output_differences(self, index: int, reference: Array) -> Differences:
        tensor, device = self.test.graph.outputs[index], self._output(index, reference)
        return self._judge.differences(tensor, device, reference)

    @cached_property
    def _judge(self) -> Judge:
        return Judge(self.test, self.exact, exact_integers=True)

    def _divergences(self) -> list[Divergence]:
        """Run each operation on the device's own inputs, where it gave them, so that errors do not pile up."""
        labels, unseen, found = Labels(self.test.graph), set[Tensor](), list[Divergence]()
        ignored = {self.test.graph.outputs[index] for index in self.test.ignored}

        def observe(graph: Graph, operation: Operation, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
            certain = unseen.isdisjoint(operation.inputs) if graph is self.test.graph else not unseen
            for value in outputs:
                label = labels.next(value.tensor)
                if value.tensor in ignored or (given := self._given(label, value)) is None:
                    unseen.add(value.tensor)
                    continue
                if (wrong := ~self._judge.acceptable(value.tensor, given, value.data)).any():
                    differences = Differences.of(value.tensor, given, value.data, wrong)
                    found.append(Divergence(graph, operation, [] if found else inputs, given, differences, certain))
                value.data = given

        try:
            execute(self.test, self.seed, observe)
        except InvalidError as error:
            # After a divergence the device's values may be ones that no operation accepts.
            if not found or (error.location and error.location.path != self.test.source):
                raise
        return found

    def _explains_everything(self, convention: Convention) -> bool:
        own = self.test.arithmetic
        return (other := convention.within(own)) != own and self._fits(other) and not self._fits(own)

    def _fits(self, arithmetic: Arithmetic) -> bool:
        """Whether a whole run in this arithmetic gives all that the device gave."""
        labels = Labels(self.test.graph)

        def observe(graph: Graph, operation: Operation, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
            for value in outputs:
                given = self._loaded.get(labels.next(value.tensor))
                if given is not None and not (
                    given.shape == value.shape and self._judge.acceptable(value.tensor, given, value.data).all()
                ):
                    raise _MismatchError

        with suppress(_MismatchError, Error):
            execute(self.test, self.seed, observe, arithmetic)
            return True
        return False


def _explaining(divergence: Divergence, arithmetic: Arithmetic) -> list[Convention]:
    replay = Replay(divergence.graph, divergence.operation, divergence.inputs, arithmetic)
    return conventions.matching(partial(replay.gives, divergence.device))


def _described(divergence: Divergence) -> dict[str, Any]:
    operation = divergence.operation
    place = {"operator": operation.operator, "location": str(operation.location or ""), "certain": divergence.certain}
    return place | asdict(divergence.differences)


def _verdict(first: Divergence, named: Sequence[Convention], everywhere: bool) -> str:
    where = "is the first operation to diverge" if first.certain else "or an operation before it diverges"
    *others, last = [f"{each.name} ({each.used_by})" for each in named] or ["no known convention"]
    subject = f"each of {', '.join(others)} and {last}" if others else last
    values = "the device's values" if everywhere or not named else "the device's values for this operation"
    hint = "" if first.certain or named else "; with its intermediate tensors the fault could be placed"
    return f"{first.operation.operator} {where}: {first.differences}; {subject} gives exactly {values}{hint}"
