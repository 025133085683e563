"""`compare` and `explain`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from nnspec.cli import options, tables
from nnspec.cli.messages import printable

if TYPE_CHECKING:
    from nnspec.analysis.outcome import Outcome

_BAR_WIDTH = 40
_SHOWN_DIVERGENCES = 10

_source = click.argument("source", type=options.PATH)
_shared = options.combined(options.pattern, options.inputs, options.seed, options.report, options.limit)


@click.command()
@_source
@click.argument("results", type=click.Path(path_type=Path, exists=True, file_okay=False))
@click.option("--exact", is_flag=True, help="Allow floats no tolerance. Integers never have any.")
@_shared
def compare(source: Path, results: Path, exact: bool, seed: int, **batch: Any) -> int:
    """Compare a device's results with the reference.

    RESULTS is laid out as `run` writes it, with .npy or raw .bin files. With the intermediate tensors of `run --trace`
    there too, the first operation that diverges is named.
    """
    from nnspec.batch.debugging import Compare
    from nnspec.cli.driver import drive

    return drive(Compare(results, exact, seed), [source], present=_show_comparison, **batch)


def _place(context: click.Context, option: click.Parameter, text: str) -> tuple[str | None, tuple[int, ...]]:
    tensor, colon, index = text.rpartition(":")
    if not re.fullmatch(r"\s*\[?\s*[0-9]{1,18}(\s*,\s*[0-9]{1,18})*\s*\]?\s*", index):
        raise click.BadParameter("expected an index such as 0,71,93,17, or a tensor and one, such as op30:0,71,93,17")
    return tensor if colon else None, tuple(map(int, re.findall(r"[0-9]+", index)))


@click.command()
@_source
@click.option(
    "--at", required=True, metavar="[TENSOR:]INDEX", callback=_place, help="The value. By default, of the first output."
)
@_shared
def explain(source: Path, at: tuple[str | None, tuple[int, ...]], seed: int, **batch: Any) -> int:
    """Show the arithmetic behind one value."""
    from nnspec.analysis.explain import Place
    from nnspec.batch.debugging import Explain
    from nnspec.cli.driver import drive

    return drive(Explain(Place(*at), seed), [source], present=_show_explanation, **batch)


def _heading(text: str) -> None:
    click.echo(click.style(printable(text), bold=True))


def _table(header: tables.Row, rows: Iterable[tables.Row]) -> None:
    if rows := list(rows):
        click.echo(tables.aligned(header, rows, "  ") + "\n")


def _show_comparison(outcome: Outcome) -> None:
    if outcome or "outputs" not in outcome.details:
        return
    for output in outcome.details["outputs"]:
        _heading(f'{outcome.name}: output "{output["tensor"]}": {_share(output)} values differ')
        if output["count"]:
            click.echo(f"  the worst is {_worst(output)}")
            _table(("difference", "count", ""), _bars(output["histogram"]))
    divergences = [each for each in outcome.details.get("divergences", []) if each["certain"]]
    if divergences:
        _heading(f"{outcome.name}: operations that diverge on the device's own inputs")
        shown = divergences[:_SHOWN_DIVERGENCES]
        rows = [(each["location"], each["operator"], each["tensor"], _share(each), _worst(each)) for each in shown]
        more = [(f"and {len(divergences) - len(shown):,} more", "", "", "", "")] if shown != divergences else []
        _table(("place", "operation", "tensor", "differ", "worst"), [*rows, *more])


def _share(differences: Mapping[str, Any]) -> str:
    return f"{differences['count']:,} of {differences['size']:,}"


def _worst(differences: Mapping[str, Any]) -> str:
    return f"{differences['device']} at {differences['index']}, expected {differences['reference']}"


def _bars(histogram: Mapping[str, int]) -> list[tables.Row]:
    most = max(histogram.values())
    return [(label, f"{count:,}", "#" * max(1, count * _BAR_WIDTH // most)) for label, count in histogram.items()]


def _show_explanation(outcome: Outcome) -> None:
    if not (found := outcome.details.get("explanation")):
        return
    _heading(f'"{found["tensor"]}"{found["index"]} = {found["value"]}, from {found["operator"]} at {found["location"]}')
    click.echo()
    _table(
        ("operand", "name", "type", "shape", "quantization", "values"),
        (list(each.values()) for each in found["operands"]),
    )
    _table(("step", "value", "how"), (list(step.values()) for step in found["steps"]))
    _table(("convention", "gives", "used by"), (list(each.values()) for each in found["conventions"]))
