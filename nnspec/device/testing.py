"""The library's `test`."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any, Unpack

from nnspec.conversion.device_formats import FormatChoices, library_options
from nnspec.device import refusals
from nnspec.device.choosing import GivenDevice, device_of
from nnspec.device.tester import Tester
from nnspec.judge.outcome import Outcome
from nnspec.model.choices import TIMEOUT
from nnspec.model.testcase import TestCase


class DeviceChoices(FormatChoices, total=False):
    """The keyword arguments of `test` and `reduce`, whose defaults `tester_of` has."""

    format: str | None
    options: Mapping[str, str] | None
    isolate: bool
    timeout: float
    exact: bool
    tolerance: int | None
    compile_only: bool
    raw_inputs: bool
    seed: int


@contextmanager
def tester_of(
    given: GivenDevice,
    *,
    format: str | None = None,
    options: Mapping[str, str] | None = None,
    isolate: bool = False,
    timeout: float = TIMEOUT,
    exact: bool = False,
    tolerance: int | None = None,
    compile_only: bool = False,
    raw_inputs: bool = False,
    seed: int = 0,
    **format_choices: Any,
) -> Iterator[tuple[Tester, Callable[[], Path]]]:
    """A tester whose device has started, and what gives it paths for scratch folders."""
    format, writing = library_options(seed, format, **format_choices)
    with (
        closing(device_of(given, format, options or {}, timeout, isolate)) as device,
        tempfile.TemporaryDirectory(prefix="nnspec-") as folder,
    ):
        tester, numbers = Tester(device, writing, exact, tolerance, compile_only, raw_inputs), count()
        device.start()
        yield tester, lambda: Path(folder, str(next(numbers)))


def test(tests: TestCase | Iterable[TestCase], device: GivenDevice, **choices: Unpack[DeviceChoices]) -> list[Outcome]:
    """Run the tests on a device, and judge its results.

    The device is what `nnspec test --device` takes, or a function from a test to a list of its outputs. A function
    gets each test as it was loaded unless `format` names another, and runs in this process unless it is `isolate`d.
    """
    with tester_of(device, **choices) as (tester, scratch):
        trials = tester.trials([tests] if isinstance(tests, TestCase) else tests, scratch)
        return refusals.confirmed([trial.outcome for trial in trials], tester, scratch)


test.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it wherever it is imported
