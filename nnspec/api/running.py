"""Loading, running and checking tests."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from nnspec.analysis.check import verdict
from nnspec.analysis.outcome import Outcome, Status, attempt
from nnspec.api.inputs import with_inputs
from nnspec.formats import readers, sources
from nnspec.model import limits
from nnspec.model.dtypes import Array
from nnspec.model.errors import Error, InvalidError, Location
from nnspec.model.graph import OperatorSet
from nnspec.model.testcase import TestCase
from nnspec.operators.inference import sized
from nnspec.operators.interpreter import execute
from nnspec.operators.seeding import with_seeded_inputs

Inputs: TypeAlias = Sequence[ArrayLike] | Mapping[str, ArrayLike]


def load(
    path: str | PathLike[str],
    *,
    on_error: Callable[[Error], object] | None = None,
    modules: Iterable[str | PathLike[str]] = (),
) -> list[TestCase]:
    """The tests of any source. With `on_error`, a bad file's error is handed to it, and the other files are read.

    Specs may import from their own folders, and from `modules`.
    """
    tests = []
    for source in sources.find(Path(path), modules=tuple(map(Path, modules))):
        try:
            tests += sources.read(source)
        except Error as error:
            if on_error is None:
                raise
            on_error(error)
    return tests


def loads(content: str | bytes, name: str = "test") -> list[TestCase]:
    """The tests of a spec, a graph or a model that is in memory. `name` stands for the file's."""
    data = content.encode(errors="surrogatepass") if isinstance(content, str) else bytes(content)
    limits.check("file_size", len(data), "the content's size", Location(Path(name)))
    return readers.read(Path(name), data)


def run(test: TestCase, inputs: Inputs | None = None, *, seed: int = 0) -> list[Array]:
    """The test's outputs, for its own inputs or for these. Inputs that nothing supplies are random from `seed`."""
    # Copies, because a result may be a view of an input or a constant.
    return [np.array(result) for result in execute(supplied(test, inputs, seed), seed)]


def supplied(test: TestCase, inputs: Inputs | None, seed: int) -> TestCase:
    if isinstance(inputs, np.ndarray):
        raise InvalidError("inputs must be a list of arrays or a dict by name, not one array", test.location)
    if inputs is not None:
        test = with_inputs(test, inputs.items() if isinstance(inputs, Mapping) else [(None, each) for each in inputs])
    return with_seeded_inputs(test, seed)


def check(test: TestCase, *, exact: bool = False, seed: int = 0) -> Outcome:
    """Run the test and compare with its expected values. `exact` allows no tolerance."""
    return raising(checked(test, exact, seed))


def raising(outcome: Outcome) -> Outcome:
    """The outcome, if it is a verdict on the test's values. Otherwise its error is raised."""
    if outcome.error and outcome.status in (Status.INVALID, Status.UNSUPPORTED):
        raise outcome.error
    return outcome


def checked(test: TestCase, exact: bool, seed: int) -> Outcome:
    """Like `check`, but every error becomes an outcome."""

    def action() -> Outcome:
        fixed = sized(test)
        seeded = with_seeded_inputs(fixed, seed)
        results = execute(seeded, seed)
        if test.expect_failure:
            return Outcome(test.name, test.source)
        return verdict(fixed, results, exact).noting(*quirk_notes(seeded, results, seed), *_version_notes(test))

    return attempt(test, action)


def _version_notes(test: TestCase) -> list[str]:
    if test.graph.operator_set is not OperatorSet.NNAPI:
        return []
    from nnspec.analysis.compliance import version_notes

    return version_notes(test)


def quirk_notes(test: TestCase, outputs: Sequence[Array | None], seed: int) -> list[str]:
    """Where Android's CPU executor would not give these outputs of a test that has all its inputs."""
    if test.graph.operator_set is not OperatorSet.NNAPI:
        return []
    from nnspec.operators.nnapi import quirks

    try:
        return quirks.notes(test, outputs, seed)
    except Error:  # a spec that does not run may still be converted
        return []
