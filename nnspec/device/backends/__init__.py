"""The devices that have names: those built in, and those that other packages add. Each loads when it is first used."""

from __future__ import annotations

import pkgutil
from importlib import metadata

from nnspec.device.backend import Backend
from nnspec.model.errors import InvalidError, require

ENTRY_POINTS = "nnspec.devices"

BUILT_IN = {
    "arm": "arm:ARM",
    "litert": "litert:REFERENCE",
    "litert-optimized": "litert:OPTIMIZED",
    "xnnpack": "litert:XNNPACK",
    "tflite-micro": "tflite_micro:TFLITE_MICRO",
    "iree": "iree:IREE",
    "vela": "vela:VELA",
}


def names() -> list[str]:
    return list(dict.fromkeys([*BUILT_IN, *sorted(metadata.entry_points(group=ENTRY_POINTS).names)]))


def find(name: str) -> Backend | None:
    if name in BUILT_IN:
        found = pkgutil.resolve_name(f"{__name__}.{BUILT_IN[name]}")
    elif name.split() == [name] and (added := metadata.entry_points(group=ENTRY_POINTS, name=name)):
        try:
            found = added[name].load()
        except Exception as error:
            raise InvalidError(f'the device "{name}" cannot be loaded: {type(error).__name__}: {error}') from None
    else:
        return None
    require(isinstance(found, Backend), f'the entry point of the device "{name}" is not an nnspec.Backend')
    assert isinstance(found, Backend)
    return found
