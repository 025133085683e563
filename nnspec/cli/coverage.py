"""`nnspec coverage`."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import click

from nnspec.batch.runner import Job
from nnspec.cli import findings, options
from nnspec.cli.driver import drive
from nnspec.cli.tally import Tally
from nnspec.conversion.outputs import Piece, Workspace
from nnspec.conversion.preparing import prepared
from nnspec.diagnose.wording import counted
from nnspec.formats.sources import Source
from nnspec.judge.outcome import Outcome, passed
from nnspec.model.errors import Error
from nnspec.model.graph import OperatorSet
from nnspec.model.options import Options
from nnspec.model.testcase import TestCase
from nnspec.report.coverage import Coverage, Uses
from nnspec.runtime.inference import sized

_SHOWN_VALUES = 12


@dataclass
class CoverageTally(Tally):
    _found: dict[str, Coverage] = field(default_factory=dict)

    def add(self, outcomes: Sequence[Outcome]) -> None:
        super().add(outcomes)
        for found in (outcome.details for outcome in outcomes if isinstance(outcome.details, Uses)):
            self._found.setdefault(found.operator_set, Coverage(OperatorSet(found.operator_set))).add(found)

    def _summarize(self) -> None:
        for coverage in self._found.values():
            for name, count in sorted(coverage.tests.items()):
                findings.heading(f"{coverage.operator_set} {name}, in {counted(count, 'test')}")
                rows = [(aspect, _listed(has), _listed(lacks)) for aspect, has, lacks in coverage.rows(name)]
                findings.table(("aspect", "has", "lacks"), rows)
            if coverage.pairs:
                findings.heading(f"{coverage.operator_set} pairs of producer and consumer: {len(coverage.pairs)}")
                for producer in sorted({first for first, _ in coverage.pairs}):
                    line = f"{producer} -> {', '.join(coverage.consumers(producer))}"
                    click.echo(textwrap.fill(line, 110, initial_indent="  ", subsequent_indent=" " * 6))
                click.echo()
            if unused := coverage.unused:
                findings.heading(f"{coverage.operator_set} operators with no test: {len(unused)}")
                click.echo(textwrap.indent(textwrap.fill(", ".join(unused), 110), "  ") + "\n")


def _listed(values: list[str]) -> str:
    more = f" and {len(values) - _SHOWN_VALUES} more" if values[_SHOWN_VALUES:] else ""
    return ", ".join(values[:_SHOWN_VALUES]) + more


@dataclass(frozen=True)
class Cover(Job):
    """The job that lists what each test has. Given what a device has, only the tests that it can run count."""

    options: Options

    def __call__(self, source: Source, tests: Sequence[TestCase], workspace: Workspace) -> Iterator[Piece]:
        yield Piece(list(map(self._outcome, tests)))

    def _outcome(self, test: TestCase) -> Outcome:
        from nnspec.report import coverage

        if self.options.capabilities and not (outcome := prepared(test, None, self.options).outcome):
            return outcome
        try:
            return replace(passed(test, coverage.uses(sized(test))), notes=())
        except Error as error:
            return passed(test).failed(error)


@click.command()
@options.device_has
@options.batch
def coverage(**batch: Any) -> int:
    """Show what a suite has of each operator, what it lacks, and its pairs of producer and consumer."""
    job = Cover(options.chosen("tosa", batch))
    batch["skip_unsupported"] = True  # they only do not count
    return drive(job, tally=CoverageTally(), **batch)
