"""Reducing a test on which a device fails to one that is small enough for a bug report."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Unpack

from nnspec.conversion import device_formats
from nnspec.device import refusals
from nnspec.device.choosing import GivenDevice
from nnspec.device.reduction import shrink
from nnspec.device.reduction.editing import given_values
from nnspec.device.reduction.search import Failing, Search, Symptom, WrongValue
from nnspec.device.tester import Tester, source_results
from nnspec.device.testing import DeviceChoices, tester_of
from nnspec.device.verdicts import DeviceRun, Trial, is_failure, reached_device
from nnspec.diagnose.explain import Explanation, Place, explain
from nnspec.judge.outcome import UNREPORTED, Outcome, passed, raising
from nnspec.model.choices import MOST_RUNS
from nnspec.model.errors import Error, InvalidError, require, unforeseen
from nnspec.model.testcase import TestCase
from nnspec.runtime.completing import completed

INTERRUPTED, OUT_OF_RUNS = "interrupted", "out of runs"


@dataclass(frozen=True, kw_only=True)
class Reduction(DeviceRun):
    """The device's run of the smallest test that was found."""

    runs: int
    """How often the device was run in all."""
    values_left: int
    """In the test's inputs and constants, without its settings."""
    stopped: str | None
    """Why the search ended early, if it did."""
    explanation: Explanation | None
    """How the reference computes the value that the device gets wrong."""
    test: TestCase = field(metadata=UNREPORTED, repr=False, compare=False)
    """In the source's operator set, with the reference's results."""


class Progress(NamedTuple):
    runs: int
    step: str
    values_left: int


class _OutOfRunsError(Exception):
    pass


@dataclass
class Reducer:
    tester: Tester
    scratch: Callable[[], Path]
    """Gives a new path for each run's folder."""
    most_runs: int = MOST_RUNS
    match: re.Pattern[str] | None = None
    """What the device's messages, or the failure's reason, must go on holding."""
    announce: Callable[[Progress], None] | None = None
    _runs: int = 0
    _other_failure: Outcome | None = None

    def reduced(self, test: TestCase) -> Trial:
        """The trial of the smallest failing test, with a `Reduction`; or the test's own, if the device passes."""
        if test.expect_failure:
            trial = self.tester.trial(test, self.scratch())
            [outcome] = refusals.confirmed([trial.outcome], self.tester, self.scratch)
            note = ["a test that must be refused is kept as it is"] if is_failure(outcome) else []
            return trial._replace(outcome=outcome.noting(*note))
        test = self.tester.in_own_arithmetic(test)
        search = Search(self._observe, self._announce, self.tester.options.seed, self._matches if self.match else None)
        stopped = None
        try:
            shrink(test, search)
        except _OutOfRunsError:
            stopped = OUT_OF_RUNS
        except KeyboardInterrupt:
            if not search.best:
                raise
            stopped = INTERRUPTED
        except Exception as exception:  # the best test so far is worth more than the rest of the search
            error = exception if isinstance(exception, Error) else unforeseen(exception)
            if not search.best:
                return Trial(passed(test).failed(error))
            stopped = error.message
        if search.best:
            return self._concluded(search.best, stopped)
        if stopped:
            return Trial(passed(test).failed(InvalidError(f"{self.most_runs:,} runs were too few to find a failure")))
        if self._other_failure is not None and self.match:
            problem = f'the device fails, but not with "{self.match.pattern}": {self._other_failure.reason}'
            return Trial(passed(test).failed(InvalidError(problem)))
        return Trial(passed(test))

    def _observe(self, test: TestCase) -> Symptom | None:
        if self._runs >= self.most_runs:
            raise _OutOfRunsError
        trial = self.tester.trial(test, self.scratch())
        self._runs += isinstance(trial.outcome.details, DeviceRun)
        if not reached_device(trial.outcome):
            raise trial.outcome.error or InvalidError("it cannot be given to the device")
        if trial.outcome:
            return None
        if self._other_failure is None:
            self._other_failure = trial.outcome
        return Symptom(trial.run.signature or "", frozenset(trial.run.conventions or ()), _wrong_value(trial), trial)

    def _matches(self, symptom: Symptom) -> bool:
        outcome = symptom.trial.outcome
        texts = symptom.trial.messages, outcome.reason.removeprefix(f"{outcome.name}: ")
        return bool(self.match and any(map(self.match.search, texts)))

    def _announce(self, step: str, test: TestCase) -> None:
        if self.announce:
            self.announce(Progress(self._runs, step, _size(test)))

    def _concluded(self, best: Failing, stopped: str | None) -> Trial:
        (test, symptom), seed, explanation = best, self.tester.options.seed, None
        if symptom.wrong:
            with suppress(Error):
                explanation = explain(test, Place(f"result-{symptom.wrong.output}", symptom.wrong.at), seed)
        found = Reduction(
            **vars(symptom.trial.run),
            runs=self._runs,
            values_left=_size(test),
            stopped=stopped,
            explanation=explanation,
            test=completed(test, seed, recompute=True),
        )
        return symptom.trial._replace(outcome=replace(symptom.trial.outcome, details=found))


def spec_file(test: TestCase, tester: Tester) -> device_formats.Files:
    """The reduced test as a spec, if it came from one or from a model."""
    spec = device_formats.SPEC
    if not spec.has_operators_of(test):
        return {}
    written, outcome = spec.prepared(test, replace(tester.options, capabilities=None))
    raising(outcome)
    return {"reduced.mod.py": spec.files(written or test, tester.options)[spec.graph_file]}


def _wrong_value(trial: Trial) -> WrongValue | None:
    for number, differences in zip(source_results(trial), trial.run.outputs, strict=False):
        if differences.count:
            return WrongValue(number, tuple(differences.index))
    return None


def _size(test: TestCase) -> int:
    return sum(value.size for value in given_values(test))


def reduce(
    test: TestCase,
    device: GivenDevice,
    *,
    most_runs: int = MOST_RUNS,
    match: str | re.Pattern[str] | None = None,
    **choices: Unpack[DeviceChoices],
) -> Outcome:
    """Shrink a test for as long as the device fails on it in the same way. The other arguments are those of `test`.

    If the device fails, the outcome is false and its `details.test` is the smallest test, also after Ctrl-C.
    """
    require(most_runs > 0, f"{most_runs=}, expected at least 1")
    try:
        pattern = None if match is None else re.compile(match)
    except re.error as error:
        raise InvalidError(f"match is not a regular expression: {error}") from None
    with tester_of(device, **choices) as (tester, scratch):
        return raising(Reducer(tester, scratch, most_runs, pattern).reduced(test).outcome)
