"""The verdict on a device's reply to one test."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from nnspec.device.contract import Ending, Reply
from nnspec.device.layers import layers_of
from nnspec.device.messages import abridged, signature
from nnspec.diagnose.compare import Comparison, Diagnosis
from nnspec.judge.outcome import UNREPORTED, Outcome, Status, mismatched, passed
from nnspec.model.dtypes import Array
from nnspec.model.errors import Error, InvalidError, UnsupportedError
from nnspec.model.graph import Operation
from nnspec.model.testcase import TestCase

if TYPE_CHECKING:
    from nnspec.formats.html import Entry

FELL_BACK = "fell back to the CPU"

_MESSAGES_AT_EACH_END = 1 << 12


@dataclass(frozen=True, kw_only=True)
class DeviceRun(Diagnosis):
    """What came of one test that was given to the device. It holds no tensors, so a long run can keep them all."""

    seconds: float = 0.0
    """The device's own time."""
    format: str = field(default="", metadata=UNREPORTED)
    operator: str | None = None
    """If it failed: the operator of the first layer that diverges, or else of the last layer."""
    is_placed: bool = field(default=False, metadata=UNREPORTED)
    """Whether the fault cannot lie in an earlier layer than `operator`'s."""
    size: int = field(default=0, metadata=UNREPORTED)
    """If it failed: the number of values in the test's tensors."""
    crash: str | None = None
    """How the device failed to give results, such as "exited with status 1"."""
    message: str | None = None
    """The line of the device's messages that says why."""
    signature: str | None = None
    """For a failure that has no wrong values to show: words that are equal for all failures of one cause."""
    tolerated: int | None = None
    """For a test that passes: how many values are off by what the tolerance allows. `outputs` describes them."""
    fallback: list[str] | None = None
    """The operators that ran on the CPU in place of the delegate or the accelerator."""
    known: bool | None = None
    """True if it is listed as a known failure."""
    folder: str | None = None
    """Where the failure is kept."""
    command: str | None = None
    """The shell command that repeats it."""
    reduced: str | None = None
    """The folder of its reduced test."""
    messages: str = field(default="", metadata=UNREPORTED)
    """Unless it passed: the start and the end of what the device printed."""
    error: float = field(default=0.0, metadata=UNREPORTED)
    """For the page: the greatest difference, as a share of the span of the reference's values."""
    view: Entry | None = field(default=None, metadata=UNREPORTED, repr=False, compare=False)
    """For the page: the test's graphs and values."""


def run_of(outcome: Outcome) -> DeviceRun:
    """The record of an outcome's run, or an empty one if the test never reached the device."""
    return outcome.details if isinstance(outcome.details, DeviceRun) else DeviceRun([])


def with_run(outcome: Outcome, **changes: object) -> Outcome:
    return replace(outcome, details=replace(run_of(outcome), **changes))  # type: ignore[arg-type]


def is_failure(outcome: Outcome) -> bool:
    """Whether the device, and not the test, is to blame."""
    return outcome.status in (Status.MISMATCH, Status.CRASHED) and isinstance(outcome.details, DeviceRun)


def reached_device(outcome: Outcome) -> bool:
    return isinstance(outcome.details, DeviceRun) and outcome.status not in (Status.UNSUPPORTED, Status.INVALID)


class Trial(NamedTuple):
    """One test on a device, with all that is needed to keep or show it."""

    outcome: Outcome
    ran: TestCase | None = None
    """The test as the device got it, with the reference's results. None if it never got that far."""
    results: dict[int, Array] = {}  # noqa: RUF012 - never changed
    """The device's values of each output that counts, by its position in `ran`."""
    messages: str = ""

    @property
    def run(self) -> DeviceRun:
        return run_of(self.outcome)


def trial_of(source: TestCase, ran: TestCase, reply: Reply, comparison: Comparison | None) -> Trial:
    """`comparison` is None where the device only compiles."""
    results: dict[int, Array] = {}
    if reply.ending is Ending.UNSUPPORTED:
        words = f"the device does not support it{reply.error and ': '}{reply.error}"
        outcome = passed(source, DeviceRun([])).failed(UnsupportedError(words, source.location))
    elif source.expect_failure:
        outcome = _of_negative(source, reply)
    elif reply.ending is not Ending.RAN:
        outcome = _crashed(source, ran, reply.problem, reply.error)
    elif comparison is None:
        outcome = passed(source, DeviceRun([]))
    else:
        reference = reference_of(ran)
        try:
            results = comparison.results(reference)
        except InvalidError as error:
            outcome = _crashed(source, ran, "left no usable result", error.message)
        else:
            outcome = _of_results(source, comparison, reference, results)
    messages = "" if outcome else abridged(reply.messages, _MESSAGES_AT_EACH_END)
    outcome = with_run(outcome, seconds=round(reply.seconds, 4), messages=messages)
    return Trial(_noting_fallback(outcome, reply), ran, results, reply.messages)


def reference_of(ran: TestCase) -> list[Array]:
    return [np.zeros(0) if values is None else values for values in ran.expected]


def _of_results(source: TestCase, comparison: Comparison, reference: list[Array], results: dict[int, Array]) -> Outcome:
    outcome = comparison.outcome(reference)
    found = outcome.details if isinstance(outcome.details, Diagnosis) else Diagnosis([])
    if not outcome:
        problem = None if found.outputs else "the samples are not distributed as they should be"
        run = DeviceRun(**vars(found), signature=problem)
        return replace(outcome, details=_blaming(run, source, comparison.diverging))
    outcome = replace(outcome, details=DeviceRun(**vars(found)))
    if comparison.steps and not all(np.array_equal(values, reference[at]) for at, values in results.items()):
        return tolerated(outcome, comparison.without_steps().outcome(reference))
    return outcome


def tolerated(outcome: Outcome, strict: Outcome) -> Outcome:
    """A pass, with the differences that the `strict` outcome found."""
    if strict or not isinstance(found := strict.details, Diagnosis):
        return outcome
    count = sum(each.count for each in found.outputs)
    return with_run(outcome, outputs=found.outputs, conventions=found.conventions, tolerated=count)


def _of_negative(test: TestCase, reply: Reply) -> Outcome:
    if reply.ending is Ending.DIED:
        return _crashed(test, test, reply.problem, reply.error)
    if reply.ending is Ending.REFUSED:
        return replace(passed(test, DeviceRun([], message=reply.error or None)), status=Status.REJECTED)
    problem = "the device accepts a test that must be refused"
    return mismatched(test, problem, _blaming(DeviceRun([], signature=problem), test))


def _crashed(source: TestCase, ran: TestCase, crash: str, error: str) -> Outcome:
    names = {ran.name, *(tensor.name for tensor in ran.graph.all_tensors())}
    words = f"the device {crash}{error and ': '}"
    run = DeviceRun([], crash=crash, message=error or None, signature=words + signature(error, names))
    return replace(mismatched(source, words + error, _blaming(run, source)), status=Status.CRASHED)


def _blaming(run: DeviceRun, test: TestCase, diverging: Operation | None = None) -> DeviceRun:
    layers: list[tuple[Operation, ...]] = [(operation,) for operation in test.graph.operations]
    with suppress(Error):  # a test that must be refused may have no order to run in
        layers = [layer.operations for layer in layers_of(test)]
    # An operation that was rewritten for the device still has the place and the results' names of its source.
    own = [layer for layer in layers if diverging and any(_is_source_of(each, diverging) for each in layer)]
    blamed = next(iter(own or layers[-1:]), ())
    is_placed = len(layers) == 1 or bool(run.divergences and run.divergences[0].certain)
    size = sum(abs(tensor.size) for tensor in test.graph.tensors)
    return replace(run, operator=blamed[0].operator if blamed else "", is_placed=is_placed, size=size)


def _is_source_of(source: Operation, operation: Operation) -> bool:
    names = {tensor.name for tensor in operation.outputs}
    is_rewritten = source.location == operation.location and any(tensor.name in names for tensor in source.outputs)
    return source is operation or is_rewritten


def _noting_fallback(outcome: Outcome, reply: Reply) -> Outcome:
    if not reply.fallback:
        return outcome
    counts = Counter(reply.fallback)
    listed = ", ".join(name if count == 1 else f"{name} ({count} times)" for name, count in counts.items())
    note = f"{listed} {FELL_BACK}, so this test says nothing of {'it' if len(counts) == 1 else 'them'}"
    return with_run(outcome, fallback=list(counts)).noting(note)
