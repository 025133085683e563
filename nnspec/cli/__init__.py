"""The command line. Modules here import numpy and all that needs it only once a command runs."""

from __future__ import annotations

import gc
import sys
from importlib import import_module

import click

from nnspec.cli import messages, process
from nnspec.model.errors import Error, unforeseen

_COMMANDS = {
    "commands": ("convert", "run", "check", "coverage", "inspect", "ops"),
    "debugging": ("compare", "explain"),
    "devices": ("test", "reduce"),
    "example_generator": ("example-generator",),
    "generating": ("generate",),
}
"""By the module that has them."""


class _Commands(click.Group):
    """Only the command that runs is loaded."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(name for names in _COMMANDS.values() for name in names)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        for module, names in _COMMANDS.items():
            if cmd_name in names:
                command: click.Command = getattr(import_module(f"nnspec.cli.{module}"), cmd_name.replace("-", "_"))
                return command
        return None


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
