"""What `test` and `reduce` share: the options that describe a device, and keeping a failure."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import click

from nnspec.cli import options
from nnspec.cli.process import USERS_ENVIRONMENT
from nnspec.conversion.outputs import Piece, Workspace
from nnspec.conversion.targets import Members
from nnspec.device.devices import Command
from nnspec.device.testing import EVIDENCE, Tester, Trial
from nnspec.model.choices import TIMEOUT
from nnspec.model.errors import Error

device_options = options.combined(
    click.option(
        "--device",
        required=True,
        metavar="COMMAND",
        help="Runs one test. {desc} stands for its desc.json, {graph} for its graph, {out} for a folder for results.",
    ),
    click.option(
        "--timeout", type=float, default=TIMEOUT, show_default=True, metavar="S", help="Seconds for one test."
    ),
    options.exact_floats,
    options.choice("tosa_version", "Version of the TOSA that the device reads; 1.1 is a draft."),
    options.device_has,
    options.inputs,
    options.seed,
    options.out,
)


def tester_from(arguments: dict[str, Any]) -> Tester:
    """Take what describes the device out of a command's arguments."""
    chosen = options.chosen("tosa", arguments)
    words, timeout = Command.split(arguments.pop("device")), arguments.pop("timeout")
    return Tester(Command(words, timeout, chosen.tosa_version, USERS_ENVIRONMENT), chosen, arguments.pop("exact"))


def kept_failure(trial: Trial, tester: Tester, workspace: Workspace, more: Members = ()) -> Piece:
    """A failure with the folder that shows it."""
    outcome, folder = trial.outcome, workspace.place_of(trial.outcome.name)
    try:
        draft = workspace.folder(outcome.name, [*more, *tester.evidence(trial, folder)], EVIDENCE)
    except Error as error:
        return Piece([outcome.unpublished(error)])
    assert trial.run is not None
    return Piece([replace(outcome, details=replace(trial.run, command=tester.device.repeating(folder)))], draft)
