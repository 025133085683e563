"""`nnspec inspect`."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import click

from nnspec.batch.runner import Job
from nnspec.cli import options, tables
from nnspec.cli.driver import drive
from nnspec.cli.messages import printable
from nnspec.conversion.outputs import Piece, Workspace
from nnspec.diagnose import summary
from nnspec.diagnose.summary import Inspection, OperationSummary, TensorSummary
from nnspec.formats.sources import Source
from nnspec.judge.differences import short_name
from nnspec.judge.outcome import Outcome, passed
from nnspec.model.testcase import TestCase


class Inspect(Job):
    def __call__(self, source: Source, tests: Sequence[TestCase], workspace: Workspace) -> Iterator[Piece]:
        yield Piece([passed(test, summary.of_test(test)) for test in tests])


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
    outputs = ", ".join(f"{short_name(name)} {tensors[name].shape_text}".rstrip() for name in operation.outputs)
    return operation.number, operation.line or "", outputs, " ".join([operation.operator, *operation.phrases])


@click.command()
@options.batch
def inspect(**batch: Any) -> int:
    """Show tests, tensors, quantization and operations."""
    return drive(Inspect(), present=show_inspection, **batch)
