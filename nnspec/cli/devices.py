"""`nnspec devices`."""

from __future__ import annotations

import click

from nnspec.cli import messages, tables
from nnspec.device import backends
from nnspec.device.backend import Backend
from nnspec.model.errors import Error


@click.command()
def devices() -> int:
    """List the devices that `test` and `reduce` know by name, and the options that -D gives them."""
    found = {}
    for name in backends.names():
        try:
            if backend := backends.find(name):
                found[name] = backend
        except Error as error:
            messages.show(error, "warning")
    click.echo(tables.aligned(("device", "format", "tolerance", "what it is", "version"), map(_row, found.items())))
    options = [
        (name, option, declared.default, declared.help)
        for name, backend in found.items()
        for option, declared in backend.options.items()
    ]
    click.echo(f"\n{tables.aligned(('device', 'option', 'default', 'meaning'), options)}")
    return 0


def _row(named: tuple[str, Backend]) -> tables.Row:
    name, backend = named
    version = f"not installed: {backend.install_command}" if backend.version is None else backend.version
    tolerance = "only compiles" if backend.compiles_only else backend.tolerance
    return name, ", ".join(backend.formats), tolerance, backend.summary, version
