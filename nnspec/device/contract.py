"""What every kind of device is given, and what it gives back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from nnspec.conversion.device_formats import Files
from nnspec.diagnose.results import DeviceResults, GivenResults
from nnspec.model.testcase import TestCase


class Ending(Enum):
    RAN = auto()
    UNSUPPORTED = auto()
    """The device said that it lacks something that the test needs."""
    REFUSED = auto()
    """The device ended in good order, with an error."""
    DIED = auto()


class Reply(NamedTuple):
    """What a device made of one test."""

    ending: Ending
    problem: str = ""
    """Unless it ran: the end of a sentence that begins "the device"."""
    error: str = ""
    """Unless it ran: the line of its messages that says why."""
    results: DeviceResults = GivenResults({})
    messages: str = ""
    seconds: float = 0.0
    fallback: tuple[str, ...] = ()
    """The operators that the device left to the CPU."""


class Delivery(NamedTuple):
    """One test on its way to a device."""

    test: TestCase
    """In the device's format, and without expected values."""
    files: Callable[[], Files]
    """Renders the test's folder."""
    graph_file: str
    scratch: Path
    """A path for a folder, which lasts until the reply is judged."""
    compile_only: bool


@dataclass(frozen=True)
class DeviceInfo:
    """What a report says of a device, and the terms on which it is tested by default."""

    name: str
    """The device's name or command, as the user gave it."""
    kind: str
    """`command`, `function`, or a backend's name."""
    format: str | None
    """None for a function that gets each test as it was loaded."""
    version: str = ""
    options: Mapping[str, str] = field(default_factory=dict)
    tolerance: int = 0
    """The steps by which its makers let a quantized layer be off."""
    compiles_only: bool = False

    def __str__(self) -> str:
        options = [f"{name}={value}" for name, value in self.options.items() if value]
        details = ", ".join(filter(None, [self.version, *options]))
        return f"{self.name} ({details})" if details else self.name


@dataclass(frozen=True)
class Device(ABC):
    info: DeviceInfo

    @abstractmethod
    def run(self, delivery: Delivery, meanwhile: Callable[[], None]) -> Reply:
        """A device that has to be waited for may call `meanwhile` once it has started."""

    def start(self) -> None:
        """Raise an `Error` if the device cannot be set up. `run` starts a device that needs it."""
        return

    def close(self) -> None:
        """End the processes that the device keeps between tests."""
        return
