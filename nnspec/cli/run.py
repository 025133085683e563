"""`nnspec run`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import click

from nnspec.batch.runner import Job
from nnspec.cli import options
from nnspec.cli.driver import drive
from nnspec.cli.findings import RESULT_HEADER, heading, result_row, table
from nnspec.conversion.outputs import PendingOutput, Piece, Workspace
from nnspec.conversion.room import require_room
from nnspec.diagnose import summary
from nnspec.diagnose.summary import RunSummary
from nnspec.diagnose.trace import FOLDER, Trace
from nnspec.formats import arrays
from nnspec.formats.sources import Source
from nnspec.judge.check import quirk_notes
from nnspec.judge.outcome import Outcome, Status, attempt, passed
from nnspec.model.dtypes import Array
from nnspec.model.graph import Value
from nnspec.model.testcase import TestCase
from nnspec.runtime.interpreter import execute
from nnspec.runtime.seeding import on_runnable

_RESULTS = rf"(result-[0-9]+|{FOLDER}/.+)\.npy"


@dataclass(frozen=True)
class Run(Job):
    seed: int
    trace: bool = False

    def __call__(self, source: Source, tests: Sequence[TestCase], workspace: Workspace) -> Iterator[Piece]:
        require_room(tensor for test in tests if not test.expect_failure for tensor in test.graph.outputs)
        return (self._piece(test, workspace) for test in tests)

    def _executed(self, test: TestCase) -> tuple[TestCase, Trace | None, list[Array]]:
        trace = Trace(test.graph) if self.trace else None
        return test, trace, execute(test, self.seed, trace)

    def _piece(self, test: TestCase, workspace: Workspace) -> Piece:
        draft: PendingOutput | None = None

        def action() -> Outcome:
            nonlocal draft
            seeded, trace, outputs = on_runnable(test, self.seed, self._executed)
            results = list(zip(seeded.graph.outputs, outputs, strict=True))
            values = {label: value for label, value in trace.values.items() if "/" in label} if trace else {}
            ranges = [
                replace(
                    summary.of_result(value.tensor, value.data), name=value.name + "".join(label.partition("@")[1:])
                )
                for label, value in values.items()
            ]
            numbered = zip(seeded.output_numbers or range(len(results)), results, strict=True)
            values |= {f"result-{number}": Value(*result) for number, result in numbered if not result[0].omitted}
            members = ((f"{label}.npy", arrays.to_npy(value.data, value.dtype)) for label, value in values.items())
            draft = workspace.folder(test.name, members, _RESULTS)
            outcome = passed(
                seeded, summary.RunSummary([summary.of_result(*result) for result in results], ranges or None)
            )
            return outcome.noting(*quirk_notes(seeded, [values for _, values in results], self.seed))

        outcome = attempt(test, action)
        if outcome.status is Status.REJECTED:  # earlier results would say that it was accepted
            return Piece([outcome], workspace.withdrawal(test.name, _RESULTS))
        return Piece([outcome], draft if outcome.status in (Status.OK, Status.MISMATCH) else None)


def show_trace(outcome: Outcome) -> None:
    if isinstance(found := outcome.details, RunSummary) and found.trace:
        heading(outcome.name)
        table(("intermediate", *RESULT_HEADER[2:]), (result_row("", each)[1:] for each in found.trace))


@click.command()
@options.out
@click.option("--trace", is_flag=True, help="Print the range of each intermediate, and write it to DIR/<test>/trace/.")
@options.inputs
@options.seed
@options.batch
def run(trace: bool, seed: int, **batch: Any) -> int:
    """Compute reference outputs.

    They are written as DIR/<test>/result-<i>.npy.
    """
    return drive(Run(seed, trace), present=show_trace, **batch)
