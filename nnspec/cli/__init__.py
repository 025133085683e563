"""The command line. Modules here import numpy and all that needs it only once a command runs."""

from __future__ import annotations

import gc
import sys

import click

from nnspec.cli import commands, debugging, devices, example_generator, generating, messages, process
from nnspec.model.errors import Error, unforeseen


@click.group(
    commands=[
        commands.convert,
        commands.run,
        commands.check,
        devices.test,
        devices.reduce,
        debugging.compare,
        debugging.explain,
        generating.generate,
        commands.coverage,
        commands.inspect,
        commands.ops,
        example_generator.command,
    ],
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
    gc.set_threshold(50_000)  # a spec makes millions of small objects, and few cycles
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
    sys.exit(status)
