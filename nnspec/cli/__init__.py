"""The command line, with one module for each command: its options, its job and what it prints."""

from __future__ import annotations

import gc
import sys
from importlib import import_module

import click

from nnspec.cli import messages, process
from nnspec.model.errors import Error, unforeseen

_COMMANDS = {
    "check": "Compare with the expected values that the source holds.",
    "compare": "Compare a device's results with the reference.",
    "convert": "Write tests in another format.",
    "coverage": "Show what a suite has of each operator, and what it lacks.",
    "devices": "List the devices that `test` and `reduce` know by name.",
    "example-generator": "Stand in for AOSP's example_generator.py.",
    "explain": "Show the arithmetic behind one value.",
    "generate": "Write new tests that aim at accelerators' faults.",
    "inspect": "Show tests, tensors, quantization and operations.",
    "ops": "List the operations that run, and those that translate.",
    "reduce": "Shrink a test on which a device fails, for a bug report.",
    "run": "Compute reference outputs.",
    "test": "Run tests on a device, and judge its results.",
}
"""Each command, with its line in `--help`. It is the function of that name in the module of that name."""


class _Commands(click.Group):
    """Only the command that runs is imported, so `--help` does not wait for numpy."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        name = cmd_name.replace("-", "_")
        command: click.Command = getattr(import_module(f"nnspec.cli.{name}"), name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="nnspec")
def nnspec() -> None:
    """Run, check and convert Android NNAPI specs, LiteRT models and TOSA graphs, and test devices with them.

    A SOURCE is a spec, a .tflite model, a TOSA graph (text, MLIR or binary), a TOSA test folder, or a folder to
    search for specs and tests.
    """


def main() -> None:
    process.prepare()
    sys.setrecursionlimit(5000)  # room for a raised nesting limit, and well short of the end of the C stack
    gc.set_threshold(200_000)  # a spec makes millions of small objects, and few cycles
    try:
        status = nnspec.main(prog_name="nnspec", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = 2
    except click.Abort:
        click.echo("interrupted", err=True)
        status = process.INTERRUPTED
    except Exception as exception:
        messages.show(exception if isinstance(exception, Error) else unforeseen(exception))
        status = 2
    gc.freeze()  # or Python would search all its objects for cycles on the way out
    sys.exit(status)
