"""Looking inside a test: its layers, its intermediate tensors, and where a device's results go wrong."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from nnspec.diagnose.compare import Comparison
from nnspec.diagnose.results import DeviceResults, FolderResults, GivenResults, MissingResultsError
from nnspec.diagnose.trace import FOLDER, Labels
from nnspec.formats.inputs import Inputs
from nnspec.judge.check import checked
from nnspec.judge.outcome import Outcome, Status, passed, raising
from nnspec.judge.translation import to_tosa
from nnspec.model.choices import CHOICES
from nnspec.model.errors import Error, InvalidError, UnsupportedError, located, require, suggestion
from nnspec.model.graph import OperatorSet
from nnspec.model.testcase import TestCase
from nnspec.runtime.interpreter import execute
from nnspec.runtime.seeding import with_seeded_inputs


def compare(
    test: TestCase,
    results: str | PathLike[str] | Inputs,
    *,
    exact: bool = False,
    rounding: str | None = None,
    seed: int = 0,
) -> Outcome:
    """Judge a device's results: a folder as `run` writes it, a list of the outputs, or a dict as `trace` gives it."""
    require(rounding in (None, *CHOICES["rounding"]), f"{rounding=} is not one of {', '.join(CHOICES['rounding'])}")
    if isinstance(results, str | PathLike):
        found = partial(FolderResults.of_test, Path(results), test.name, alone=True)
        return raising(compared(test, found, exact, rounding, seed))
    with located(test.location):
        given = GivenResults(_by_label(test, results))
    return raising(compared(test, lambda: given, exact, rounding, seed))


def compared(
    test: TestCase, find_results: Callable[[], DeviceResults], exact: bool, rounding: str | None, seed: int
) -> Outcome:
    """Every error becomes an outcome. With `rounding`, a spec's reference is its translation."""
    try:
        if test.expect_failure:
            return unless_accepted(checked(test, exact, seed), find_results)
        seeded = with_seeded_inputs(test, seed)
        reference = execute(seeded, seed)
        try:
            device = find_results()
        except MissingResultsError:
            _translation(seeded, rounding)  # what has no TOSA form could not reach a TOSA device
            raise
        if translated := _as_the_device_ran_it(seeded, device, rounding):
            return Comparison(translated, device, exact, seed, seeded).outcome(execute(translated, seed))
        return Comparison(seeded, device, exact, seed).outcome(reference)
    except Error as error:
        return passed(test).failed(error)


def unless_accepted(outcome: Outcome, find_results: Callable[[], DeviceResults]) -> Outcome:
    """A test that the reference rejects, unless the device gave results for it."""
    with suppress(MissingResultsError):
        if outcome.status is Status.REJECTED and any(not each.startswith(FOLDER) for each in find_results().labels()):
            return outcome.mismatched(f"the device gave results for a test that must be refused: {outcome.reason}")
    return outcome


def _as_the_device_ran_it(test: TestCase, device: DeviceResults, rounding: str | None) -> TestCase | None:
    """A spec's translation, if the user names its rounding, or if the device's trace has that graph's tensors."""
    if rounding:
        return _translation(test, rounding)
    labels = device.labels()
    if strangers := Labels(test.graph).strangers(labels):
        with suppress(UnsupportedError):
            translated = _translation(test, rounding)
            if translated and len(Labels(translated.graph).strangers(labels)) < len(strangers):
                return translated
    return None


def _translation(test: TestCase, rounding: str | None) -> TestCase | None:
    return to_tosa(test, rounding != "single") if test.graph.operator_set is OperatorSet.NNAPI else None


def _by_label(test: TestCase, results: Sequence[ArrayLike] | Mapping[str, ArrayLike]) -> dict[str, ArrayLike]:
    labels = Labels(test.graph)
    require(not isinstance(results, np.ndarray), "results must be a list of arrays or a dict by name, not one array")
    if not isinstance(results, Mapping):
        count = len(labels.outputs)
        require(len(results) <= count, f"{len(results)} results are given, but {test.name} has {count} outputs")
        return dict(zip(labels.outputs, results, strict=False))
    known, found = labels.by_name(), {}
    for name, values in results.items():
        stem, mark, number = (name, "", "") if name in known else name.rpartition("@")
        if stem not in known:
            raise InvalidError(f'{test.name} computes no tensor "{name}"{suggestion(name, known)}')
        found[known[stem] + mark + number] = values
    return found
