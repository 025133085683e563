"""Reducing a test on which a device fails to one that is small enough for a bug report."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Unpack

from nnspec.conversion.preparing import prepared
from nnspec.conversion.targets import TARGETS, FileTarget
from nnspec.device.reduction import shrink
from nnspec.device.reduction.editing import given_values
from nnspec.device.reduction.search import Search, Symptom, WrongValue
from nnspec.device.testing import REDUCED_SPEC, DeviceChoices, DeviceRun, GivenDevice, Tester, Trial
from nnspec.diagnose.explain import Explanation, Place, explain
from nnspec.formats.files import Content
from nnspec.judge.outcome import UNREPORTED, Outcome, passed, raising
from nnspec.model.choices import MOST_RUNS
from nnspec.model.errors import Error, InvalidError, require
from nnspec.model.graph import OperatorSet
from nnspec.model.options import Options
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
    """Of the wrong value."""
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
    announce: Callable[[Progress], None] = lambda progress: None
    _runs: int = 0
    _trials: dict[TestCase, Trial] = field(default_factory=dict)

    def reduced(self, test: TestCase) -> Trial:
        """The trial of the smallest failing test, with a `Reduction`; or the test's own, if the device passes."""
        if test.expect_failure:
            trial = self.tester.trial(test, self.scratch())
            note = ["a test that must be refused is kept as it is"] if trial.has_failed else []
            return trial._replace(outcome=trial.outcome.noting(*note))
        search, stopped = Search(self._observe, self._announce, self.tester.options.seed), None
        try:
            shrink(test, search)
        except _OutOfRunsError:
            stopped = OUT_OF_RUNS
        except KeyboardInterrupt:
            if not search.best:
                raise
            stopped = INTERRUPTED
        except Error as error:
            return Trial(passed(test).failed(error))
        if search.best:
            return self._concluded(*search.best, stopped)
        if stopped:
            return Trial(passed(test).failed(InvalidError(f"{self.most_runs:,} runs were too few to find a failure")))
        return Trial(passed(test))

    def _observe(self, test: TestCase) -> Symptom | None:
        if self._runs >= self.most_runs:
            raise _OutOfRunsError
        trial = self.tester.trial(test, self.scratch())
        if (run := trial.run) is None:
            raise trial.outcome.error or InvalidError("it cannot be given to the device")
        self._runs += 1
        if trial.outcome:
            return None
        self._trials[test] = trial
        return Symptom(run.crash or run.problem, frozenset(run.conventions or ()), _wrong_value(trial, run))

    def _announce(self, step: str, test: TestCase) -> None:
        self._trials = {test: self._trials[test]}
        self.announce(Progress(self._runs, step, _size(test)))

    def _concluded(self, test: TestCase, symptom: Symptom, stopped: str | None) -> Trial:
        trial, seed, explanation = self._trials[test], self.tester.options.seed, None
        if symptom.wrong:
            with suppress(Error):
                explanation = explain(test, Place(f"result-{symptom.wrong.output}", symptom.wrong.at), seed)
        found = Reduction(
            **vars(trial.run),
            runs=self._runs,
            values_left=_size(test),
            stopped=stopped,
            explanation=explanation,
            test=completed(test, seed, recompute=True),
        )
        return trial._replace(outcome=replace(trial.outcome, details=found))


def spec_file(test: TestCase) -> Iterator[tuple[str, Content]]:
    """The reduced test as a spec, if it came from one or from a model."""
    options, target = Options("spec"), TARGETS["spec"]
    if test.graph.operator_set is OperatorSet.NNAPI and isinstance(target, FileTarget):
        written, outcome = prepared(test, OperatorSet.NNAPI, options)
        raising(outcome)
        yield REDUCED_SPEC, [*target.render([written or test], test.source.name, options)]


def _wrong_value(trial: Trial, run: DeviceRun) -> WrongValue | None:
    numbers = trial.ran.output_numbers if trial.ran else None
    for position, differences in zip(run.results, run.outputs, strict=False):
        if differences.count:
            return WrongValue(numbers[position] if numbers else position, tuple(differences.index))
    return None


def _size(test: TestCase) -> int:
    return sum(value.size for value in given_values(test))


def reduce(
    test: TestCase, device: GivenDevice, *, most_runs: int = MOST_RUNS, **choices: Unpack[DeviceChoices]
) -> Outcome:
    """Shrink a test for as long as the device fails on it in the same way. The other arguments are those of `test`.

    If the device fails, the outcome is false and its `details.test` is the smallest test, also after Ctrl-C.
    """
    require(most_runs > 0, f"{most_runs=}, expected at least 1")
    with tempfile.TemporaryDirectory(prefix="nnspec-") as folder:
        return raising(
            Reducer(Tester.of(device, **choices), lambda: Path(folder, "run"), most_runs).reduced(test).outcome
        )
