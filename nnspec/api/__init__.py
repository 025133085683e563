"""The library: load, run, check and convert tests, look inside them, and test a device.

Each part loads on first use, so that a command waits only for what it needs.
"""

from importlib import import_module

_HOMES = {
    "analysis.outcome": ("Outcome", "Status"),
    "api.completing": ("completed",),
    "api.converting": ("convert",),
    "api.debugging": ("compare", "layers", "trace"),
    "api.generating": ("generate",),
    "api.reducing": ("reduce",),
    "api.running": ("check", "load", "loads", "run"),
    "api.testing": ("test",),
    "model.graph": ("Graph", "Operation", "Quantization", "Tensor"),
    "model.testcase": ("TestCase",),
}


def __getattr__(name: str) -> object:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"nnspec.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
