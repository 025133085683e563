"""Judge a device's results, find the first operation that diverges, and name the convention that explains it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

from nnspec.diagnose import conventions
from nnspec.diagnose.conventions import Convention, Replay
from nnspec.diagnose.results import DeviceResults
from nnspec.diagnose.trace import FOLDER, Labels
from nnspec.judge.agreement import Judge
from nnspec.judge.differences import Differences
from nnspec.judge.outcome import Findings, Outcome, mismatched, passed
from nnspec.judge.steps import Steps
from nnspec.model.arithmetic import Arithmetic
from nnspec.model.dtypes import Array
from nnspec.model.errors import Error, InvalidError
from nnspec.model.graph import Graph, Operation, Tensor, Value
from nnspec.model.testcase import TestCase
from nnspec.runtime.interpreter import execute


@dataclass(frozen=True, kw_only=True)
class Divergence(Differences):
    """How the device's result of one operation differs from the reference's for the same inputs."""

    operator: str
    """For a part of a translation, the source's operator."""
    location: str
    certain: bool
    """Whether the device gave all that the operation reads, so that the fault cannot lie before it."""
    part: str | None = None
    """The operator of that part."""


@dataclass(frozen=True)
class Diagnosis(Findings):
    outputs: list[Differences]
    divergences: list[Divergence] | None = None
    conventions: list[str] | None = None


class _Suspect(NamedTuple):
    """The first operation that diverges, with what it was given and what the device made of that."""

    graph: Graph
    operation: Operation
    inputs: Sequence[Value]
    device: Array


class _MismatchError(Exception):
    """Ends a run that has shown that a convention does not fit."""


@dataclass
class Comparison:
    test: TestCase
    device: DeviceResults
    exact: bool = False
    seed: int = 0
    source: TestCase | None = None
    """What the test was translated from, if anything. Outputs go by its names."""
    steps: Steps | None = None
    """How far integers may be off."""
    _suspect: _Suspect | None = None
    _loaded: dict[str, Array | None] = field(default_factory=dict)

    def outcome(self, reference: Sequence[Array]) -> Outcome:
        labels = self.device.labels()
        outcome = self._judged(reference, is_traced=any(label.startswith(FOLDER) for label in labels))
        outcome = outcome.noting(*self._judge.cautions(reference))
        strangers = self._labels().strangers(labels)
        return outcome.noting(*(f"{label} is not compared: no tensor has a file of that name" for label in strangers))

    def without_steps(self) -> Comparison:
        """A new comparison of the same results, in which integers must be equal."""
        return replace(self, steps=None, _suspect=None)

    @property
    def diverging(self) -> Operation | None:
        """Once there is an outcome: the first operation to diverge, or the source's of which that is a part."""
        return _whole(self._suspect.operation) if self._suspect else None

    def results(self, reference: Sequence[Array]) -> dict[int, Array]:
        """The device's values of each output that counts, by its position."""
        labels, found = self._labels().outputs, {}
        for index, tensor in enumerate(self.test.graph.outputs):
            if self.test.distribution_tolerance or not (index in self.test.ignored or tensor.omitted):
                if (values := self._given(labels[index], Value(tensor, reference[index]))) is None:
                    raise self.device.missing(labels[index])
                found[index] = values
        return found

    def _judged(self, reference: Sequence[Array], is_traced: bool) -> Outcome:
        results = self.results(reference)
        if self.test.distribution_tolerance:
            problem = self._judge.distribution_problem(results[0])
            return mismatched(self.test, problem) if problem else passed(self.test)
        outputs = [
            self._differences(tensor, results[index], reference[index])
            for index, tensor in enumerate(self.test.graph.outputs)
            if index in results
        ]
        wrong = [str(each) for each in outputs if each.count]
        divergences = self._divergences() if wrong or is_traced else []
        if not self._suspect:
            details = Diagnosis(outputs)
            return mismatched(self.test, "; ".join(wrong), details) if wrong else passed(self.test, details)
        everywhere = conventions.matching(self._explains_everything)
        named = everywhere or _explaining(self._suspect, self.test.arithmetic)
        details = Diagnosis(outputs, divergences, [convention.name for convention in named])
        is_lone = len((self.source or self.test).graph.operations) == 1
        place = _whole(self._suspect.operation).location
        return mismatched(self.test, _verdict(divergences[0], named, bool(everywhere), is_lone), details, place)

    def _labels(self) -> Labels:
        return Labels(self.test.graph, self.test.output_numbers)

    def _differences(self, tensor: Tensor, given: Array, reference: Array) -> Differences:
        name = self._source_outputs.get(tensor, tensor).name
        return replace(self._judge.differences(self._as_meant(tensor), given, reference), tensor=name)

    def _as_meant(self, tensor: Tensor) -> Tensor:
        """An output of a translation is unsigned if its source's is. A device of TOSA 0.x gives it so."""
        is_unsigned = self._source_outputs.get(tensor, tensor).dtype.storage.kind == "u"
        return replace(tensor, tosa=tensor.tosa._replace(unsigned=True)) if is_unsigned else tensor

    @cached_property
    def _source_outputs(self) -> dict[Tensor, Tensor]:
        if not (self.source and self.test.output_numbers):
            return {}
        own = (self.source.graph.outputs[number] for number in self.test.output_numbers)
        return dict(zip(self.test.graph.outputs, own, strict=True))

    def _given(self, label: str, like: Value) -> Array | None:
        if label not in self._loaded:
            self._loaded[label] = self.device.read(label, Value(self._as_meant(like.tensor), like.data))
        given = self._loaded[label]
        return given if given is None or given.shape == like.shape else None

    @cached_property
    def _judge(self) -> Judge:
        return Judge(self.test, self.exact, exact_integers=True, steps=self.steps)

    @cached_property
    def _judge_without_steps(self) -> Judge:
        """A convention must give the device's integers exactly, whatever the tolerance."""
        return replace(self._judge, steps=None) if self.steps else self._judge

    def _divergences(self) -> list[Divergence]:
        """Run each operation on the device's own inputs, where it gave them, so that errors do not pile up."""
        labels, found = self._labels(), list[Divergence]()
        ignored = {self.test.graph.outputs[index] for index in self.test.ignored}
        unseen: dict[Tensor, Operation | None] = {}  # the one operation that could be to blame for each, if just one

        def observe(graph: Graph, operation: Operation, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
            whole = _whole(operation)
            behind = operation.inputs if graph is self.test.graph else unseen
            certain = all(unseen.get(tensor, whole) is whole for tensor in behind)
            for value in outputs:
                label = labels.next(value.tensor)
                if value.tensor in ignored or (given := self._given(label, value)) is None:
                    if operation.origin or not self.source:  # at its edges, a translation only converts
                        unseen[value.tensor] = whole if certain and operation.origin else None
                    continue
                differences = self._differences(value.tensor, given, value.data)
                if differences.count:
                    self._suspect = self._suspect or _Suspect(graph, operation, inputs, given)
                    found.append(_divergence(operation, differences, certain))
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
        labels, judge = self._labels(), self._judge_without_steps

        def observe(graph: Graph, operation: Operation, inputs: Sequence[Value], outputs: Sequence[Value]) -> None:
            for value in outputs:
                given = self._loaded.get(labels.next(value.tensor))
                if given is not None and not (
                    given.shape == value.shape and judge.acceptable(value.tensor, given, value.data).all()
                ):
                    raise _MismatchError

        with suppress(_MismatchError, Error):
            execute(self.test, self.seed, observe, arithmetic)
            return True
        return False


def _whole(operation: Operation) -> Operation:
    return operation.origin or operation


def _explaining(suspect: _Suspect, arithmetic: Arithmetic) -> list[Convention]:
    replay = Replay(suspect.graph, suspect.operation, suspect.inputs, arithmetic)
    return conventions.matching(partial(replay.gives, suspect.device))


def _divergence(operation: Operation, differences: Differences, certain: bool) -> Divergence:
    whole, part = _whole(operation), operation.operator if operation.origin else None
    place = str(whole.location or "")
    return Divergence(**vars(differences), operator=whole.operator, location=place, certain=certain, part=part)


def _verdict(first: Divergence, named: Sequence[Convention], everywhere: bool, is_lone: bool) -> str:
    where = "is the first operation to diverge" if first.certain else "or an operation before it diverges"
    where = "diverges" if is_lone else where
    *others, last = [f"{each.name} ({each.used_by})" for each in named] or ["no known convention"]
    subject = f"each of {', '.join(others)} and {last}" if others else last
    values = "the device's values" if everywhere or not named else "the device's values for this operation"
    hint = "" if first.certain or named else "; with its intermediate tensors the fault could be placed"
    return f"{first.operator} {where}: {first}; {subject} gives exactly {values}{hint}"
