"""What `test` and `reduce` share: the options that describe a device and the terms of its tests."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import click

from nnspec.cli import options
from nnspec.cli.process import USERS_ENVIRONMENT
from nnspec.device.choosing import device_of
from nnspec.device.keeping import Keeper
from nnspec.device.tester import Tester
from nnspec.model import limits
from nnspec.model.choices import CHOICES, DEVICE_FORMATS, TIMEOUT

FAILURES, REDUCED = "failures", "reduced"
"""The folders of `test` and `reduce` below the usual output folder."""

_TERMS = {
    "format": None,
    "timeout": TIMEOUT,
    "tolerance": None,
    "exact": False,
    "compile_only": False,
    "raw_inputs": False,
    "tosa_version": CHOICES["tosa_version"][0],
    "seed": 0,
}
"""The options that repeating a failure needs, with their defaults."""


def _pairs(context: click.Context, option: click.Parameter, words: tuple[str, ...]) -> dict[str, str]:
    for word in words:
        if "=" not in word:
            raise click.BadParameter(f'"{word}" is not NAME=VALUE; `nnspec devices` lists the options')
    return dict(word.partition("=")[::2] for word in words)


device_options = options.combined(
    click.option(
        "--device",
        required=True,
        metavar="DEVICE",
        help="A name that `nnspec devices` lists, module:function, or a command. In a command, {desc} stands for the "
        "test's desc.json, {graph} for its graph, and {out} for a folder for results.",
    ),
    click.option(
        "-D",
        "--device-option",
        "device_options",
        multiple=True,
        metavar="NAME=VALUE",
        callback=_pairs,
        help="An option of a named device.",
    ),
    click.option(
        "--format",
        type=click.Choice(DEVICE_FORMATS),
        help="What the device reads [default: a named device's own; tosa for a command].",
    ),
    click.option(
        "--compile-only", is_flag=True, help="Pass each test that the device accepts. It need give no results."
    ),
    click.option(
        "--tolerance",
        type=click.IntRange(min=0),
        metavar="N",
        help="Let integer results be N steps off [default: a named device's own, or 0].",
    ),
    options.exact_floats,
    click.option("--raw-inputs", is_flag=True, help="Give a command its inputs as raw .bin files in place of .npy."),
    click.option(
        "--timeout", type=float, default=TIMEOUT, show_default=True, metavar="S", help="Seconds for one test."
    ),
    options.choice("tosa_version", "Version of the TOSA that the device reads; 1.1 is a draft."),
    options.device_has,
    options.inputs,
    options.seed,
)


@contextmanager
def keeper_from(command: str, arguments: dict[str, Any]) -> Iterator[Keeper]:
    """Take what describes the device out of a command's arguments, and check that the device can start."""
    words = list(_words(arguments))
    writing = options.chosen("tosa", arguments)
    given, format, chosen, timeout = map(arguments.pop, ("device", "format", "device_options", "timeout"))
    terms = [arguments.pop(name) for name in ("exact", "tolerance", "compile_only", "raw_inputs")]
    with closing(device_of(given, format, chosen, timeout, environment=USERS_ENVIRONMENT)) as device:
        device.start()
        device.close()  # each process of the pool starts a worker of its own
        yield Keeper(Tester(device, writing, *terms), command, words)


def _words(arguments: dict[str, Any]) -> Iterator[str]:
    yield from ("--device", arguments["device"])
    for name, value in arguments["device_options"].items():
        yield from ("-D", f"{name}={value}")
    for name, default in _TERMS.items():
        if (value := arguments[name]) != default:
            yield f"--{name.replace('_', '-')}"
            yield from () if value is True else [str(value)]
    for name, value in dataclasses.asdict(limits.current()).items():
        if value != getattr(limits.Limits(), name):
            yield from ("--limit", f"{name}={value}")
