"""What the user sees of a batch: messages as they come, then results, a summary and the exit status."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import click

from nnspec.cli import findings, messages, tables
from nnspec.diagnose.summary import RunSummary
from nnspec.diagnose.wording import counted
from nnspec.judge.outcome import Outcome, Status
from nnspec.model.errors import Error

_EXIT_STATUS = {
    Status.OK: 0,
    Status.REJECTED: 0,
    Status.MISMATCH: 1,
    Status.CRASHED: 1,
    Status.UNSUPPORTED: 1,
    Status.INVALID: 2,
}
_SHOWN_ROWS = 20
_SHOWN_NOTES = 10
_SHOWN_NAMES = 3
_SHOWN_REASONS = 20
_NUMBER = re.compile(r"\b[0-9]+\b")


@dataclass
class Tally:
    statuses: Counter[Status] = field(default_factory=Counter)
    _against: set[Status] = field(default_factory=set)
    """The statuses that decide the exit status."""
    _rows: list[tables.Row] = field(default_factory=list)
    _row_count: int = 0
    _notes: list[str] = field(default_factory=list)
    _note_count: int = 0
    _unsupported: dict[str, Error] = field(default_factory=dict)
    _unsupported_counts: Counter[str] = field(default_factory=Counter)
    _rejection: Error | None = None

    def add(self, outcomes: Sequence[Outcome]) -> None:
        """Take in the outcomes of one source."""
        self.statuses.update(outcome.status for outcome in outcomes)
        self._count_against(outcomes)
        for outcome in outcomes:
            if outcome.error and outcome.status is Status.UNSUPPORTED:
                kind = _NUMBER.sub("", outcome.reason)
                self._unsupported.setdefault(kind, outcome.error)
                self._unsupported_counts[kind] += 1
            if outcome.status is Status.REJECTED:
                self._rejection = outcome.error
            results = outcome.details.results if isinstance(outcome.details, RunSummary) else []
            self._rows += [findings.result_row(outcome.name, each) for each in results[: _SHOWN_ROWS - len(self._rows)]]
            self._row_count += len(results)
            notes = self._notes_of(outcome)
            self._notes += [f"{outcome.name}: {note}" for note in notes[: _SHOWN_NOTES - len(self._notes)]]
            self._note_count += len(notes)

    def conclude(self, ending: str) -> None:
        if self._rows:
            click.echo(tables.aligned(findings.RESULT_HEADER, self._rows))
        if more := self._row_count - len(self._rows):
            click.echo(f"and {counted(more, 'more result')}")
        for note in self._notes:
            click.echo(messages.wrapped(f"note: {note}"), err=True)
        if more := self._note_count - len(self._notes):
            click.echo(f"and {counted(more, 'more note')}; --report lists them all", err=True)
        if self._rejection and self.statuses[Status.REJECTED] == 1:
            messages.show(self._rejection, "rejected as expected")
        for reason, count in self._unsupported_counts.most_common(_SHOWN_REASONS):
            messages.show(self._unsupported[reason], "unsupported", f" ({count:,} tests)" if count > 1 else "")
        if (more := len(self._unsupported) - _SHOWN_REASONS) > 0:
            click.echo(f"and {counted(more, 'more reason')} for unsupported tests; --report lists them all", err=True)
        self._summarize()
        counts = ", ".join(f"{self.statuses[status]:,} {status}" for status in Status if self.statuses[status])
        click.echo(f"{counted(self.statuses.total(), 'test')}{counts and ': '}{counts}{ending}", err=True)

    def exit_status(self, skip_unsupported: bool = False) -> int:
        skipped = Status.UNSUPPORTED if skip_unsupported else None
        return max((_EXIT_STATUS[status] for status in self._against if status is not skipped), default=0)

    def _count_against(self, outcomes: Sequence[Outcome]) -> None:
        self._against.update(outcome.status for outcome in outcomes)
        _show_failures([outcome for outcome in outcomes if not outcome and outcome.status is not Status.UNSUPPORTED])

    def _notes_of(self, outcome: Outcome) -> Sequence[str]:
        return outcome.notes

    def _summarize(self) -> None:
        """Print what a command has to say of all its tests together."""


def _show_failures(failures: Sequence[Outcome]) -> None:
    """A spec's variations share their errors, so each place speaks once, and names the tests that it hit."""
    by_place: dict[object, list[Outcome]] = {}
    for outcome in failures:
        if outcome.error:
            by_place.setdefault((outcome.status, outcome.error.location), []).append(outcome)
    for hit in by_place.values():
        first, error = hit[0], hit[0].error
        assert error
        is_named = first.name in error.message or first.name in str(error.location)
        names = [each.name for each in hit[is_named:][:_SHOWN_NAMES]]
        more = f" and {counted(rest, 'more test')}" if (rest := len(hit) - is_named - len(names)) else ""
        afterword = f" ({'also ' * is_named}in {', '.join(names)}{more})" if names else ""
        messages.show(error, afterword=messages.printable(afterword))
