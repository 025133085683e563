"""A Python function as a device: it takes a test, and returns a list with an array for each output."""

from __future__ import annotations

import pkgutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from nnspec.device.contract import Delivery, Device, Ending, Reply
from nnspec.device.messages import error_line
from nnspec.device.worker import Runner, Worker, replied
from nnspec.diagnose.results import GivenResults
from nnspec.diagnose.trace import Labels
from nnspec.formats import arrays
from nnspec.model.errors import InvalidError, require
from nnspec.model.testcase import TestCase

DeviceFunction: TypeAlias = Callable[[TestCase], Sequence[ArrayLike]]


@dataclass(frozen=True)
class FunctionDevice(Device):
    """A function that runs in this process, where it has no timeout."""

    function: DeviceFunction

    def run(self, delivery: Delivery, meanwhile: Callable[[], None]) -> Reply:
        reply = replied(runner_of(self.function), (delivery.test, delivery.compile_only))
        return reply._replace(error=error_line("", reply.error))


@dataclass(frozen=True)
class IsolatedFunction(Device):
    """A function that runs in a worker."""

    worker: Worker

    def run(self, delivery: Delivery, meanwhile: Callable[[], None]) -> Reply:
        return self.worker.run((replace(delivery.test, original=None), delivery.compile_only))

    def start(self) -> None:
        self.worker.start()

    def close(self) -> None:
        self.worker.close()


def runner_of(function: DeviceFunction | str) -> Runner:
    """A string is `module:function`, whose module may lie in the current folder."""
    if isinstance(function, str):
        sys.path.insert(0, str(Path.cwd()))
        found = pkgutil.resolve_name(function)
        require(callable(found), f"{function} is not a function")
        return partial(_called, found)
    return partial(_called, function)


def _called(function: DeviceFunction, request: tuple[TestCase, bool]) -> Reply:
    test, compile_only = request
    results = function(test)
    if compile_only or test.expect_failure:
        return Reply(Ending.RAN)
    return reply_with(results, Labels(test.graph, test.output_numbers).outputs)


def reply_with(results: object, labels: Sequence[str]) -> Reply:
    """The reply of a device that returned `results` for the outputs with these labels."""
    if not isinstance(results, list | tuple) or len(results) != len(labels):
        is_list = isinstance(results, list | tuple)
        kind = "one array" if isinstance(results, np.ndarray) else type(results).__name__
        given = "a list of another length" if is_list else kind
        return Reply(Ending.DIED, "left no usable result", f"it returned {given}, not a list of {len(labels)} arrays")
    try:
        values = [arrays.of(each) for each in results]
    except InvalidError as error:
        return Reply(Ending.DIED, "left no usable result", error.message)
    # An array of Python objects, such as None for an omitted output, may not be able to leave a worker.
    usable = {label: each for label, each in zip(labels, values, strict=True) if not each.dtype.hasobject}
    return Reply(Ending.RAN, results=GivenResults(usable))
