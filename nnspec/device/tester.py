"""Testing a device: prepare a test in its format, have the device run it, and judge what comes back."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from nnspec.conversion import device_formats
from nnspec.conversion.device_formats import DeviceFormat
from nnspec.conversion.preparing import Prepared
from nnspec.device import verdicts
from nnspec.device.contract import Delivery, Device
from nnspec.device.layers import Cutter, layers_of
from nnspec.device.verdicts import Trial, with_run
from nnspec.diagnose.compare import Comparison
from nnspec.diagnose.results import DeviceResults, GivenResults
from nnspec.diagnose.trace import Labels
from nnspec.judge.outcome import Outcome, Status
from nnspec.judge.steps import Steps
from nnspec.model.dtypes import Array
from nnspec.model.errors import Error, require
from nnspec.model.options import Options
from nnspec.model.testcase import TestCase


@dataclass(frozen=True)
class Tester:
    device: Device
    options: Options
    """How tests are written for the device."""
    exact: bool = False
    tolerance: int | None = None
    """The steps by which integer results may be off. None leaves that to the device."""
    compile_only: bool = False
    raw_inputs: bool = False

    def __post_init__(self) -> None:
        is_valid = self.tolerance is None or (isinstance(self.tolerance, int) and self.tolerance >= 0)
        require(is_valid, f"tolerance={self.tolerance!r}, expected a number of steps from 0 up")

    @property
    def only_compiles(self) -> bool:
        return self.compile_only or self.device.info.compiles_only

    @property
    def steps(self) -> Steps | None:
        if self.tolerance is not None:
            return Steps(self.tolerance) if self.tolerance else None
        own = 0 if self.exact else self.device.info.tolerance
        return Steps(own, only_quantized=True) if own else None

    def format_of(self, test: TestCase) -> DeviceFormat:
        name = self.device.info.format
        return device_formats.FORMATS[name] if name else device_formats.own_format(test)

    def in_own_arithmetic(self, test: TestCase) -> TestCase:
        """The test with the arithmetic by which this device is judged, where its format has one."""
        return test.with_arithmetic(self.format_of(test).arithmetic if self.device.info.format else None)

    def trial(self, test: TestCase, scratch: Path) -> Trial:
        """`scratch` is a path where the device may have a folder meanwhile."""
        return self._trial(test, self._prepared(test), scratch, lambda: None)

    def trials(self, tests: Iterable[TestCase], scratch: Callable[[], Path]) -> Iterator[Trial]:
        """The device takes one test at a time, and the next is prepared while it runs."""
        upcoming = ((test, self._prepared(test)) for test in tests)
        ahead: list[tuple[TestCase, Prepared]] = []
        errors: list[Exception] = []

        def prepare_next() -> None:
            try:
                ahead.extend(islice(upcoming, 1))
            except Exception as error:  # the test that is running must not take the blame
                errors.append(error)

        while current := ahead.pop() if ahead else next(upcoming, None):
            yield self._trial(*current, scratch(), prepare_next)
            if errors:
                raise errors[0]

    def comparison(self, source: TestCase, ran: TestCase, results: DeviceResults) -> Comparison:
        translated_from = source if source.graph.operator_set is not ran.graph.operator_set else None
        return Comparison(ran, results, self.exact, self.options.seed, translated_from, self.steps)

    def _prepared(self, test: TestCase) -> Prepared:
        if self.device.info.format:
            return self.format_of(test).prepared(test, self.options)
        return device_formats.as_loaded(test, self.options)

    def _trial(self, test: TestCase, ready: Prepared, scratch: Path, meanwhile: Callable[[], None]) -> Trial:
        trial = self._one_run(test, ready, scratch, meanwhile)
        has_own_tolerance = self.steps and self.tolerance is None
        if has_own_tolerance and trial.outcome.status is Status.MISMATCH and trial.run.outputs:
            return self._judged_by_layer(test, trial, scratch)
        return trial

    def _one_run(self, test: TestCase, ready: Prepared, scratch: Path, meanwhile: Callable[[], None]) -> Trial:
        ran, outcome = ready
        if not (ran and outcome):
            return Trial(outcome)
        format, blind = self.format_of(test), replace(ran, expected=(None,) * len(ran.expected))

        def files() -> device_formats.Files:
            return format.files(blind, self.options, self.raw_inputs)

        try:
            reply = self.device.run(Delivery(blind, files, format.graph_file, scratch, self.only_compiles), meanwhile)
            comparison = None if self.only_compiles else self.comparison(test, ran, reply.results)
            trial = verdicts.trial_of(test, ran, reply, comparison)
        except Error as error:
            return Trial(outcome.failed(error))
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        judged = with_run(_with_broken_rule(trial.outcome, outcome), format=format.name)
        return trial._replace(outcome=replace(judged, notes=tuple(dict.fromkeys((*outcome.notes, *judged.notes)))))

    def _judged_by_layer(self, test: TestCase, whole: Trial, scratch: Path) -> Trial:
        """A device's own tolerance is for one layer, and such errors add up along a model.

        So the model is run again with every layer's result as an output. It passes if that gives the results that it
        gave before, and each layer is within the tolerance of what the reference makes of the device's own inputs.
        """
        assert whole.ran
        cutter = Cutter(whole.ran, self.options.seed)  # the device's layers, of which a source's may take several
        if len(layers := layers_of(cutter.test)) < 2:
            return whole
        exposed, numbers = cutter.exposed(layers)
        by_layer = self._one_run(exposed, self._prepared(exposed), scratch, lambda: None)
        if not by_layer.results or by_layer.run.divergences:
            return whole._replace(outcome=_naming_layer(whole.outcome, by_layer))
        again = {numbers[at]: values for at, values in source_results(by_layer).items() if at in numbers}
        if not have_equal_results(whole.results, again):
            return whole
        labels = Labels(whole.ran.graph, whole.ran.output_numbers).outputs
        given = GivenResults({labels[at]: values for at, values in whole.results.items()})
        strict = self.comparison(test, whole.ran, given).without_steps().outcome(verdicts.reference_of(whole.ran))
        sound = replace(whole.outcome, status=Status.OK, error=None)
        sound = with_run(sound, divergences=None, operator=None, messages="")
        note = "its outputs are past the tolerance for one layer, but each layer is within it on its own inputs"
        return whole._replace(outcome=verdicts.tolerated(sound, strict).noting(note))


def source_results(trial: Trial) -> dict[int, Array]:
    """The device's results, by the positions of the outputs in the source."""
    numbers = trial.ran.output_numbers if trial.ran else None
    return {numbers[at] if numbers else at: values for at, values in trial.results.items()}


def have_equal_results(first: dict[int, Array], second: dict[int, Array]) -> bool:
    """Whether `second` has every result of `first`, with the same values."""
    return all(at in second and np.array_equal(values, second[at], equal_nan=True) for at, values in first.items())


def _with_broken_rule(judged: Outcome, prepared: Outcome) -> Outcome:
    """The verdict on a negative test says which rule the test breaks."""
    if judged.status is Status.REJECTED:
        return replace(judged, error=prepared.error)
    if judged.status is Status.MISMATCH and judged.error and prepared.status is Status.REJECTED:
        return replace(judged, error=Error(f"{judged.reason}: {prepared.reason}", judged.error.location))
    return judged


def _naming_layer(whole: Outcome, by_layer: Trial) -> Outcome:
    if not by_layer.run.divergences:
        return whole
    first = by_layer.run.divergences[0]
    note = f"with every layer's result as an output, {first.operator} is the first past the tolerance: {first}"
    return with_run(whole, operator=by_layer.run.operator, is_placed=True).noting(note)
