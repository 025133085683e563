"""The device that a user names: a backend, a function or a command."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import partial
from typing import TypeAlias

from nnspec.conversion import device_formats
from nnspec.device import backend, backends, command, function, processes
from nnspec.device.contract import Device, DeviceInfo
from nnspec.device.worker import Worker
from nnspec.model.choices import DEVICE_FORMATS
from nnspec.model.errors import require, suggestion

GivenDevice: TypeAlias = str | function.DeviceFunction

_FUNCTION = re.compile(r"[^\W\d][\w.]*:[^\W\d][\w.]*")


def device_of(
    given: GivenDevice,
    format: str | None,
    options: Mapping[str, str],
    timeout: float,
    isolate: bool = False,
    environment: Mapping[str, str] | None = None,
) -> Device:
    """A function that is given as itself runs in this process, unless it is to be `isolate`d."""
    kinds = "a built-in device's name, module:function, a command or a function"
    require(isinstance(given, str) or callable(given), f"the device is a {type(given).__name__}, expected {kinds}")
    require(format in (None, *DEVICE_FORMATS), f"{format=} is not one of {', '.join(DEVICE_FORMATS)}")
    require(timeout > 0, f"the timeout is {timeout:g}, expected a positive number of seconds")
    if isinstance(given, str) or isolate:
        processes.require_process_groups()
    if isinstance(given, str) and (declared := backends.find(given)):
        return _of_backend(declared, declared.described(given, format, options), timeout, environment)
    require(not options, "only a device that `nnspec devices` lists takes options")
    if isinstance(given, str) and not _FUNCTION.fullmatch(given):
        words = command.split(given)
        command.require_program(words[0], suggestion(given, backends.BUILT_IN) or "; `nnspec devices` lists others")
        info = DeviceInfo(given, "command", format or device_formats.DEFAULT.name)
        return command.Command(info, words, timeout, environment)
    info = DeviceInfo(given if isinstance(given, str) else getattr(given, "__name__", "function"), "function", format)
    if isinstance(given, str) or isolate:
        return function.IsolatedFunction(info, Worker(partial(function.runner_of, given), timeout, environment))
    return function.FunctionDevice(info, given)


def _of_backend(
    declared: backend.Backend, info: DeviceInfo, timeout: float, environment: Mapping[str, str] | None
) -> Device:
    device: Device
    if declared.start:
        worker = Worker(partial(backend.runner_of, declared.start, info.options), timeout, environment)
        device = backend.BackendInWorker(info, worker)
    else:
        assert declared.program, "a backend has `start` or `program`"
        words, own = declared.program(info.options)
        device = command.Command(info, tuple(words), timeout, environment if own is None else own)
    return backend.WithinClaims(info, declared, device)
