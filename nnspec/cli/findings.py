"""What the commands find out about a test, as people read it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import astuple
from typing import TYPE_CHECKING

import click

from nnspec.analysis.outcome import Outcome
from nnspec.analysis.summary import Inspection, OperationSummary, ResultSummary, RunSummary, TensorSummary
from nnspec.cli import tables
from nnspec.cli.messages import printable

if TYPE_CHECKING:
    from nnspec.analysis.differences import Differences
    from nnspec.analysis.explain import Explanation

RESULT_HEADER = ("test", "result", "type", "shape", "range")

_BAR_WIDTH = 40
_SHOWN_DIVERGENCES = 10


def heading(text: str) -> None:
    click.echo(click.style(printable(text), bold=True))


def table(header: tables.Row, rows: Iterable[tables.Row]) -> None:
    if rows := list(rows):
        click.echo(tables.aligned(header, rows, "  ") + "\n")


def result_row(test: str, result: ResultSummary) -> tables.Row:
    return test, result.name, result.type, result.shape, " to ".join(map(str, result.range))


def show_inspection(outcome: Outcome) -> None:
    if not isinstance(found := outcome.details, Inspection):
        return
    mark = ", expected to fail" if found.expect_failure else ""
    parts = [f"{click.style(printable(outcome.name), bold=True)} ({found.operator_set}{mark})"]
    for graph in found.graphs:
        if graph.role:
            parts.append(f"  {printable(graph.role)}")
        tensors = (_tensor_row(tensor) for tensor in graph.tensors if not tensor.is_setting)
        parts.append(tables.aligned(("tensor", "role", "type", "shape", "quantization", "values"), tensors, "  "))
        by_name = {tensor.name: tensor for tensor in graph.tensors}
        operations = (_operation_row(operation, by_name) for operation in graph.operations)
        parts.append(tables.aligned(("number", "line", "gives", "operation"), operations, "  "))
    click.echo("\n\n".join(parts) + "\n")


def _tensor_row(tensor: TensorSummary) -> tables.Row:
    return tensor.name, tensor.role, tensor.type, tensor.shape_text, tensor.quantization, tensor.values


def _operation_row(operation: OperationSummary, tensors: Mapping[str, TensorSummary]) -> tables.Row:
    outputs = ", ".join(f"{name} {tensors[name].shape_text}".rstrip() for name in operation.outputs)
    return operation.number, operation.line or "", outputs, " ".join([operation.operator, *operation.phrases])


def show_trace(outcome: Outcome) -> None:
    if isinstance(found := outcome.details, RunSummary) and found.trace:
        heading(outcome.name)
        table(("intermediate", *RESULT_HEADER[2:]), (result_row("", each)[1:] for each in found.trace))


def show_diagnosis(outcome: Outcome) -> None:
    from nnspec.analysis.compare import Diagnosis

    if outcome or not isinstance(found := outcome.details, Diagnosis):
        return
    for output in found.outputs:
        heading(f'{outcome.name}: output "{output.tensor}": {output.share} values differ')
        if output.count:
            click.echo(f"  {output.worst}")
            table(("difference", "count", ""), _bars(output.histogram))
    divergences = [each for each in found.divergences or () if each.certain]
    if divergences:
        heading(f"{outcome.name}: operations that diverge on the device's own inputs")
        shown = divergences[:_SHOWN_DIVERGENCES]
        rows = [(each.location, each.operator, each.tensor, each.share, _worst(each)) for each in shown]
        more = [(f"and {len(divergences) - len(shown):,} more", "", "", "", "")] if shown != divergences else []
        table(("place", "operation", "tensor", "differ", "worst"), [*rows, *more])


def _worst(differences: Differences) -> str:
    return differences.worst.removeprefix("the worst is ")


def _bars(histogram: Mapping[str, int]) -> list[tables.Row]:
    most = max(histogram.values())
    return [(label, f"{count:,}", "#" * max(1, count * _BAR_WIDTH // most)) for label, count in histogram.items()]


def show_explanation(outcome: Outcome) -> None:
    from nnspec.analysis.explain import Explained

    if isinstance(outcome.details, Explained):
        show_arithmetic(outcome.details.explanation)


def show_arithmetic(found: Explanation) -> None:
    heading(f'"{found.tensor}"{found.index} = {found.value}, from {found.operator} at {found.location}')
    click.echo()
    table(("operand", "name", "type", "shape", "quantization", "values"), map(astuple, found.operands))
    table(("step", "value", "how"), map(astuple, found.steps))
    table(("convention", "gives", "used by"), map(astuple, found.conventions))
