"""`nnspec ops`."""

from __future__ import annotations

import click

from nnspec.cli import tables
from nnspec.report import support


@click.command()
@click.option("--markdown", is_flag=True, help="Print the tables as Markdown.")
def ops(markdown: bool) -> None:
    """List the operations that run, and those that translate."""
    for title, header, rows in support.tables():
        click.echo(f"## {title}\n" if markdown else click.style(title, bold=True))
        click.echo((tables.markdown if markdown else tables.aligned)(header, rows) + "\n")
