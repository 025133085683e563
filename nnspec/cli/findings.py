"""What the commands find out about a test, as people read it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import astuple
from typing import TYPE_CHECKING, Any

import click

from nnspec.cli import tables
from nnspec.cli.messages import printable
from nnspec.diagnose.summary import ResultSummary
from nnspec.judge.differences import short_name
from nnspec.judge.outcome import Outcome

if TYPE_CHECKING:
    from nnspec.diagnose.explain import Explanation
    from nnspec.judge.differences import Differences

RESULT_HEADER = ("test", "result", "type", "shape", "range")

_BAR_WIDTH = 40
_SHOWN_DIVERGENCES = 10


def heading(text: str) -> None:
    click.echo(click.style(printable(text), bold=True))


def table(header: tables.Row, rows: Iterable[tables.Row]) -> None:
    if rows := list(rows):
        click.echo(tables.aligned(header, rows, "  ") + "\n")


def result_row(test: str, result: ResultSummary) -> tables.Row:
    return test, short_name(result.name), result.type, result.shape, " to ".join(map(str, result.range))


def show_diagnosis(outcome: Outcome) -> None:
    from nnspec.diagnose.compare import Diagnosis

    if outcome or not isinstance(found := outcome.details, Diagnosis):
        return
    for output in found.outputs:
        heading(f'{outcome.name}: output "{short_name(output.tensor)}": {output.share} values differ')
        if output.count:
            click.echo(f"  {output.worst}")
            table(("difference", "count", ""), _bars(output.histogram))
    divergences = [each for each in found.divergences or () if each.certain]
    if divergences:
        heading(f"{outcome.name}: operations that diverge on the device's own inputs")
        shown = divergences[:_SHOWN_DIVERGENCES]
        rows = [(each.location, each.operator, short_name(each.tensor), each.share, _worst(each)) for each in shown]
        more = [(f"and {len(divergences) - len(shown):,} more", "", "", "", "")] if shown != divergences else []
        table(("place", "operation", "tensor", "differ", "worst"), [*rows, *more])


def _worst(differences: Differences) -> str:
    return differences.worst.removeprefix("the worst is ")


def _bars(histogram: Mapping[str, int]) -> list[tables.Row]:
    most = max(histogram.values())
    return [(label, f"{count:,}", "#" * max(1, count * _BAR_WIDTH // most)) for label, count in histogram.items()]


def _operand_row(operand: Any) -> tables.Row:
    role, name, *others = astuple(operand)
    return role, short_name(name), *others


def show_arithmetic(found: Explanation) -> None:
    heading(f'"{short_name(found.tensor)}"{found.index} = {found.value}, from {found.operator} at {found.location}')
    click.echo()
    table(("operand", "name", "type", "shape", "quantization", "values"), map(_operand_row, found.operands))
    table(("step", "value", "how"), map(astuple, found.steps))
    table(("convention", "gives", "used by"), map(astuple, found.conventions))
