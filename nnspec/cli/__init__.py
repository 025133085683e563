"""The command line. Modules here import numpy and all that needs it only once a command runs."""

from __future__ import annotations

import gc
import io
import os
import signal
import sys

import click

from nnspec.cli import commands, debugging, example_generator, messages
from nnspec.model.errors import Error, unforeseen

_THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


@click.group(
    commands=[
        commands.convert,
        commands.run,
        commands.check,
        debugging.compare,
        debugging.explain,
        commands.inspect,
        commands.ops,
        example_generator.command,
    ],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="nnspec")
def nnspec() -> None:
    """Run, check and convert Android NNAPI specs and TOSA graphs.

    A SOURCE is a spec, a TOSA graph (text or binary), a TOSA test folder, or a folder to search for specs and tests.
    """


def main() -> None:
    # Processes give the parallelism, and the order of a float sum must not depend on the number of cores.
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    gc.set_threshold(50_000)  # a spec makes millions of small objects, and few cycles
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = nnspec.main(prog_name="nnspec", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = 2
    except click.Abort:
        click.echo("interrupted", err=True)
        status = 130
    except Exception as exception:
        messages.show(exception if isinstance(exception, Error) else unforeseen(exception))
        status = 2
    sys.exit(status)
