"""A named device: the declaration that a built-in one or a plug-in writes, and the device that is made of it."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import NamedTuple, TypeAlias

from numpy.typing import ArrayLike

from nnspec.conversion.device_formats import as_bytes
from nnspec.device.contract import Delivery, Device, DeviceInfo, Ending, Reply
from nnspec.device.function import reply_with
from nnspec.device.worker import Runner, Worker
from nnspec.diagnose.trace import Labels
from nnspec.formats import files
from nnspec.model.dtypes import Array, DType
from nnspec.model.errors import InvalidError, require, suggestion
from nnspec.model.testcase import TestCase


@dataclass
class Request:
    """One test, as a backend gets it in its worker."""

    model: bytes
    """The file in the device's format."""
    file_name: str
    inputs: list[Array]
    output_types: list[DType]
    compile_only: bool
    folder: Path
    """Where the backend may write. It does not exist until `written` is called."""
    fallback: list[str] = field(default_factory=list)
    """The backend adds the operators that it leaves to the CPU."""

    def written(self) -> Path:
        """The model as a file in `folder`."""
        files.write_folder(self.folder, {self.file_name: self.model})
        return self.folder / self.file_name


Run: TypeAlias = Callable[[Request], Sequence[ArrayLike]]
"""Compiles a model and returns its outputs, or with `compile_only` nothing. It refuses a test by raising."""


class Option(NamedTuple):
    default: str
    help: str


class Program(NamedTuple):
    """A backend that is a command, with `{desc}`, `{graph}` and `{out}` in its words."""

    words: Sequence[str]
    environment: Mapping[str, str] | None = None


@dataclass(frozen=True, kw_only=True)
class Backend:
    summary: str
    formats: tuple[str, ...]
    """The formats that it takes. It gets the first unless the user names another."""
    start: Callable[[Mapping[str, str]], Run] | None = None
    """Imports the backend and sets it up with the options, once in each worker."""
    program: Callable[[Mapping[str, str]], Program] | None = None
    """In place of `start`: the command for these options."""
    packages: tuple[str, ...] = ()
    """The distributions that it needs. Their versions are the device's."""
    extra: str = ""
    """The extra of nnspec that installs them."""
    options: Mapping[str, Option] = field(default_factory=dict)
    tolerance: int = 0
    """The steps by which its makers let a quantized layer be off."""
    compiles_only: bool = False
    lacks: Callable[[TestCase], str | None] | None = None
    """Says what a test, in the device's format, needs that the backend does not claim to support."""
    says_unsupported: str = ""
    """A pattern for the error lines with which the backend declines what it does not claim to support."""

    @property
    def version(self) -> str | None:
        """None if a package is not installed."""
        try:
            return ", ".join(f"{package} {metadata.version(package)}" for package in self.packages)
        except metadata.PackageNotFoundError:
            return None

    @property
    def install_command(self) -> str:
        return f"pip install 'nnspec[{self.extra}]'" if self.extra else f"pip install {' '.join(self.packages)}"

    def described(self, name: str, format: str | None, options: Mapping[str, str]) -> DeviceInfo:
        if (version := self.version) is None:
            raise InvalidError(f'the device "{name}" is not installed; install it with: {self.install_command}')
        require(format in (None, *self.formats), f'the device "{name}" takes {" or ".join(self.formats)}, not {format}')
        for option in options:
            hint = suggestion(option, self.options) or f"; it has {', '.join(self.options) or 'none'}"
            require(option in self.options, f'the device "{name}" has no option "{option}"{hint}')
        chosen = {option: str(options.get(option, declared.default)) for option, declared in self.options.items()}
        return DeviceInfo(name, name, format or self.formats[0], version, chosen, self.tolerance, self.compiles_only)


@dataclass(frozen=True)
class BackendInWorker(Device):
    worker: Worker

    def run(self, delivery: Delivery, meanwhile: Callable[[], None]) -> Reply:
        test = delivery.test
        model = test.original.content if test.original else as_bytes(delivery.files()[delivery.graph_file])
        inputs = [values for values in test.input_arrays if values is not None]
        types = [tensor.dtype for tensor in test.graph.outputs]
        labels = Labels(test.graph, test.output_numbers).outputs
        request = Request(model, delivery.graph_file, inputs, types, delivery.compile_only, delivery.scratch)
        return self.worker.run((request, labels))

    def start(self) -> None:
        self.worker.start()

    def close(self) -> None:
        self.worker.close()


def runner_of(start: Callable[[Mapping[str, str]], Run], options: Mapping[str, str]) -> Runner:
    return partial(_called, start(options))


def _called(run: Run, message: tuple[Request, list[str]]) -> Reply:
    """Runs in the worker. The message is a test, and the labels of its outputs."""
    request, labels = message
    results = run(request)
    reply = Reply(Ending.RAN) if request.compile_only else reply_with(results, labels)
    return reply._replace(fallback=tuple(request.fallback))


@dataclass(frozen=True)
class WithinClaims(Device):
    """A backend's device. A valid test that needs what the backend does not claim is unsupported, not a failure."""

    backend: Backend
    device: Device

    def run(self, delivery: Delivery, meanwhile: Callable[[], None]) -> Reply:
        lacks, pattern = self.backend.lacks, self.backend.says_unsupported
        if lacks and not delivery.test.expect_failure and (lack := lacks(delivery.test)):
            return Reply(Ending.UNSUPPORTED, error=lack)
        reply = self.device.run(delivery, meanwhile)
        is_declined = pattern and reply.ending is Ending.REFUSED and re.search(pattern, reply.error)
        return reply._replace(ending=Ending.UNSUPPORTED) if is_declined and not delivery.test.expect_failure else reply

    def start(self) -> None:
        self.device.start()

    def close(self) -> None:
        self.device.close()
