"""Testing a device: prepare a test, have the device run it, and judge what comes back."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, TypedDict, Unpack

from numpy.typing import ArrayLike

from nnspec.conversion.preparing import Prepared, prepared
from nnspec.conversion.targets import TARGETS, FolderTarget
from nnspec.device.devices import Command, Device, Ending, Function, Reply, without_answers
from nnspec.device.layers import layers_of
from nnspec.diagnose.compare import Comparison, Diagnosis
from nnspec.formats import arrays
from nnspec.formats.files import Content
from nnspec.judge.outcome import UNREPORTED, Outcome, Status, mismatched, passed
from nnspec.model.capabilities import Capabilities
from nnspec.model.choices import TIMEOUT
from nnspec.model.dtypes import Array
from nnspec.model.errors import Error, InvalidError, UnsupportedError
from nnspec.model.graph import Operation, OperatorSet
from nnspec.model.options import Options
from nnspec.model.testcase import TestCase

if TYPE_CHECKING:
    from nnspec.formats.html import Entry

GivenDevice: TypeAlias = str | Callable[[TestCase], Sequence[ArrayLike]]

REPEAT, REDUCED_SPEC = "repeat.sh", "reduced.mod.py"
EVIDENCE = r"(input|expected|result)-[0-9]+\.npy|test\.(json|tosa)|desc\.json|messages\.txt|repeat\.sh|reduced\.mod\.py"
"""The files that are kept of a failing test."""

_SHOWN_MESSAGE = 200


@dataclass(frozen=True, kw_only=True)
class DeviceRun(Diagnosis):
    """What came of one test that reached the device."""

    operator: str | None = None
    """If it failed: the operator of the first layer that diverges, or else of the last layer."""
    crash: str | None = None
    """How the device failed to give results, in words that are the same for all such tests."""
    problem: str = field(default="", metadata=UNREPORTED)
    """For a mismatch with no `outputs` to show it: what is wrong, in such words."""
    known: bool | None = None
    """True if it is listed as a known failure."""
    command: str | None = None
    """The shell command that repeats it, if it failed and is kept."""
    is_placed: bool = field(default=False, metadata=UNREPORTED)
    """Whether the fault cannot lie in an earlier layer than `operator`'s."""
    seconds: float = field(default=0.0, metadata=UNREPORTED)
    messages: str = field(default="", metadata=UNREPORTED)
    results: dict[int, Array] = field(default_factory=dict, metadata=UNREPORTED, repr=False, compare=False)
    """The device's values of each output that counts, by position in the test that it ran, and in that test's types."""
    reference: dict[int, Array] = field(default_factory=dict, metadata=UNREPORTED, repr=False, compare=False)
    error: float = field(default=0.0, metadata=UNREPORTED)
    """For the page: the greatest difference, as a share of the span of the reference's values."""
    view: Entry | None = field(default=None, metadata=UNREPORTED, repr=False, compare=False)
    """For the page: the graphs and values of a test that failed."""


class Trial(NamedTuple):
    """One test on a device."""

    outcome: Outcome
    ran: TestCase | None = None
    """The test as the device got it, with the reference's results. None if it never got that far."""

    @property
    def run(self) -> DeviceRun | None:
        return self.outcome.details if isinstance(self.outcome.details, DeviceRun) else None

    @property
    def has_failed(self) -> bool:
        """Whether the device, and not the test, is at fault."""
        return self.run is not None and not self.outcome


class DeviceChoices(TypedDict, total=False):
    """The keyword arguments of `test` and `reduce`, whose defaults `Tester.of` has."""

    tosa: bool
    exact: bool
    rounding: str
    profile: str | None
    extensions: str | None
    level: str | None
    timeout: float
    seed: int


@dataclass(frozen=True)
class Tester:
    device: Device
    options: Options
    exact: bool = False
    translates: bool = True
    """Whether the device takes only TOSA."""

    @classmethod
    def of(
        cls,
        device: GivenDevice,
        *,
        tosa: bool = False,
        exact: bool = False,
        rounding: str = "double",
        profile: str | None = None,
        extensions: str | None = None,
        level: str | None = None,
        timeout: float = TIMEOUT,
        seed: int = 0,
    ) -> Tester:
        capabilities = Capabilities.stated(profile, extensions, level)
        options = Options("tosa", rounding=rounding, seed=seed, capabilities=capabilities)
        if isinstance(device, str):
            return cls(Command(Command.split(device), timeout), options, exact)
        return cls(Function(device), options, exact, translates=tosa)

    def trial(self, test: TestCase, scratch: Path) -> Trial:
        """`scratch` is a path where the device may have a folder meanwhile."""
        return self._trial(test, self._prepared(test), scratch, lambda: None)

    def trials(self, tests: Iterable[TestCase], scratch: Callable[[], Path]) -> Iterator[Trial]:
        """The device takes one test at a time, and the next is prepared while it runs."""
        upcoming = ((test, self._prepared(test)) for test in tests)
        ahead: list[tuple[TestCase, Prepared]] = []
        faults: list[Exception] = []

        def prepare_next() -> None:
            try:
                ahead.extend(islice(upcoming, 1))
            except Exception as fault:  # the test that is running must not take the blame
                faults.append(fault)

        while current := ahead.pop() if ahead else next(upcoming, None):
            yield self._trial(*current, scratch(), prepare_next)
            if faults:
                raise faults[0]

    def evidence(self, trial: Trial, folder: Path) -> Iterator[tuple[str, Content]]:
        """The files of a failing test that is to be kept in `folder`, with `desc.json` last."""
        ran, run, target = trial.ran, trial.run, TARGETS["tosa"]
        assert ran and run is not None and isinstance(target, FolderTarget)
        numbers = ran.output_numbers or range(len(ran.graph.outputs))
        for index, values in run.results.items():
            yield f"result-{numbers[index]}.npy", arrays.to_npy(values, ran.graph.outputs[index].dtype)
        yield "messages.txt", [run.messages]
        yield REPEAT, ["#!/bin/sh\n", self.device.repeating(folder) or "", "\n"]
        yield from target.render(ran, self.options)

    def _prepared(self, test: TestCase) -> Prepared:
        operator_set = OperatorSet.TOSA if self.translates else test.graph.operator_set
        if test.expect_failure and operator_set is not test.graph.operator_set:
            return Prepared(None, passed(test).failed(UnsupportedError("a spec that must be refused has no TOSA form")))
        return prepared(test, operator_set, replace(self.options, recompute=True))

    def _trial(self, test: TestCase, ready: Prepared, scratch: Path, meanwhile: Callable[[], None]) -> Trial:
        ran, outcome = ready
        if not (ran and outcome):
            return Trial(outcome)
        try:
            reply = self.device.run(without_answers(ran), scratch, meanwhile)
            judged = _of_negative(outcome, ran, reply) if test.expect_failure else self._of_positive(test, ran, reply)
            return Trial(replace(judged, notes=tuple(dict.fromkeys((*outcome.notes, *judged.notes)))), ran)
        except Error as error:
            return Trial(outcome.failed(error))
        finally:
            shutil.rmtree(scratch, ignore_errors=True)

    def _of_positive(self, source: TestCase, ran: TestCase, reply: Reply) -> Outcome:
        if reply.ending is not Ending.RAN:
            return _crashed(source, reply, reply.problem)
        reference = [arrays.of(()) if values is None else values for values in ran.expected]
        translated_from = source if source.graph.operator_set is not ran.graph.operator_set else None
        comparison = Comparison(ran, reply.results, self.exact, self.options.seed, translated_from)
        try:
            results = comparison.results(reference)
        except InvalidError as error:
            return _crashed(source, reply, "left no usable result", error.message)
        outcome = comparison.outcome(reference)
        diagnosis = outcome.details if isinstance(outcome.details, Diagnosis) else Diagnosis([])
        run = DeviceRun(**vars(diagnosis), seconds=reply.seconds, results=results)
        run = replace(run, reference={index: reference[index] for index in results})
        if not outcome:
            problem = "" if run.outputs else "the samples are not distributed as they should be"
            run = _blaming(replace(run, problem=problem, messages=reply.messages), source, comparison.diverging)
        return replace(outcome, details=run)


def _of_negative(outcome: Outcome, test: TestCase, reply: Reply) -> Outcome:
    if reply.ending is Ending.DIED:
        return _crashed(test, reply, reply.problem)
    run = DeviceRun([], seconds=reply.seconds, messages=reply.messages)
    if reply.ending is Ending.REFUSED:
        return replace(outcome, status=Status.REJECTED, details=run)
    why = f": {outcome.reason}" if outcome.reason else ""
    run = replace(run, problem="the device accepts a test that must be refused")
    return mismatched(test, f"{run.problem}{why}", _blaming(run, test))


def _crashed(test: TestCase, reply: Reply, crash: str, detail: str = "") -> Outcome:
    last_words = detail or reply.messages.strip().rpartition("\n")[2].strip()[:_SHOWN_MESSAGE]
    run = DeviceRun([], crash=crash, seconds=reply.seconds, messages=reply.messages)
    reason = f"the device {crash}{last_words and ': '}{last_words}"
    return replace(mismatched(test, reason, _blaming(run, test)), status=Status.CRASHED)


def _blaming(run: DeviceRun, test: TestCase, diverging: Operation | None = None) -> DeviceRun:
    layers: list[tuple[Operation, ...]] = [(operation,) for operation in test.graph.operations]
    with suppress(Error):  # a test that must be refused may have no order to run in
        layers = [layer.operations for layer in layers_of(test)]
    blamed = next((layer for layer in layers if diverging in layer), layers[-1] if layers else ())
    is_placed = len(layers) == 1 or bool(run.divergences and run.divergences[0].certain)
    return replace(run, operator=blamed[0].operator if blamed else "", is_placed=is_placed)


def test(tests: TestCase | Iterable[TestCase], device: GivenDevice, **choices: Unpack[DeviceChoices]) -> list[Outcome]:
    """Run the tests on a device, and judge its results.

    The device is a command, as for `nnspec test`, or a function from a test to a list of its outputs. A function gets
    each test in its own operator set, or with `tosa` in TOSA's.
    """
    tester = Tester.of(device, **choices)
    with tempfile.TemporaryDirectory(prefix="nnspec-") as folder:
        chosen, numbers = [tests] if isinstance(tests, TestCase) else tests, count()
        return [trial.outcome for trial in tester.trials(chosen, lambda: Path(folder, str(next(numbers))))]


test.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it wherever it is imported
