"""What the user sees of `test`: failures as they come, and then the faults that they seem to come from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import click

from nnspec.analysis.outcome import Outcome, Status
from nnspec.api.faults import Fault, faults
from nnspec.api.testing import DeviceRun
from nnspec.cli import findings
from nnspec.cli.messages import printable
from nnspec.cli.tally import Tally, counted

_SHOWN_FAILURES = 10
_DIAGNOSED_FAULTS = 3


@dataclass
class DeviceTally(Tally):
    _failures: list[Outcome] = field(default_factory=list)
    _known_count: int = 0
    _mended: list[str] = field(default_factory=list)

    def _count_against(self, outcomes: Sequence[Outcome]) -> None:
        shown = []
        for outcome in outcomes:
            if not isinstance(run := outcome.details, DeviceRun):
                shown.append(outcome)
            elif run.known and outcome:
                self._mended.append(outcome.name)
            elif run.known:
                self._known_count += 1
            elif not outcome:
                self._failures.append(outcome)
                self._against.add(outcome.status)
                if len(self._failures) <= _SHOWN_FAILURES:
                    shown.append(outcome)
        super()._count_against(shown)

    def _summarize(self) -> None:
        found = faults(self._failures)
        if (more := len(self._failures) - _SHOWN_FAILURES) > 0:
            click.echo(f"and {counted(more, 'more failure')}; --report lists them all\n", err=True)
        for fault in found[:_DIAGNOSED_FAULTS]:
            outcome, run = fault.smallest
            if outcome.status is Status.MISMATCH:
                findings.show_diagnosis(outcome)
            if run.command:
                click.echo(printable(f"to repeat {outcome.name}: {run.command}\n"))
        if found:
            findings.heading(f"{counted(len(self._failures), 'failure')}, by cause")
            findings.table(("tests", "cause", "operators", "smallest test"), map(_row, found))
        if self._known_count:
            click.echo(f"{counted(self._known_count, 'known failure')} did not count", err=True)
        for name in self._mended:
            click.echo(f"a known failure now passes: {printable(name)}", err=True)


def _row(fault: Fault) -> tuple[str, ...]:
    return f"{len(fault.failures):,}", fault.cause, fault.places, fault.smallest.outcome.name
