"""A device's run in the terminal: each group of failures once, with its smallest test."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import click

from nnspec.cli import findings
from nnspec.cli.messages import printable, wrapped
from nnspec.cli.tally import Tally
from nnspec.conversion.outputs import REPEAT
from nnspec.device.groups import FailureGroup
from nnspec.device.verdicts import FELL_BACK, is_failure, run_of
from nnspec.diagnose.wording import counted
from nnspec.judge.outcome import Outcome
from nnspec.report.device_summary import DeviceSummary

_SHOWN_LINES = 20


@dataclass(kw_only=True)
class DeviceTally(Tally):
    summary: DeviceSummary
    _noted: set[tuple[Path, str]] = field(default_factory=set)

    def exit_status(self, skip_unsupported: bool = False) -> int:
        return max(super().exit_status(skip_unsupported), bool(self.summary.problem))

    def _count_against(self, outcomes: Sequence[Outcome]) -> None:
        self._against.update(each.status for each in outcomes if is_failure(each) and not run_of(each).known)
        super()._count_against([each for each in outcomes if not is_failure(each)])

    def _notes_of(self, outcome: Outcome) -> Sequence[str]:
        """The summary counts the fallbacks, and the layers of a model all have its notes."""
        own = [note for note in outcome.notes if FELL_BACK not in note and (outcome.source, note) not in self._noted]
        self._noted.update((outcome.source, note) for note in own)
        return own

    def _summarize(self) -> None:
        summary = self.summary
        if found := summary.groups:
            findings.heading(f"{counted(sum(len(group.failures) for group in found), 'failure')}, by cause\n")
        for group in found:
            _show_group(group, [each.name for each in summary.outcomes].count(group.smallest.name) > 1)
        failing = [(model, numbers) for model in summary.models if (numbers := model.failing)]
        _show_some(
            [
                f"{model.name}: {counted(len(numbers), 'failing layer')}; the first is {model.layers[numbers[0]].name}"
                for model, numbers in failing
            ]
        )
        _show_some(list(summary.remarks()))
        _show_some([f"a known failure now passes: {each.name}" for each in summary.known.mended])
        _show_some([f"warning: in the known failures, {remark}" for remark in summary.known.remarks])
        _show_some(list(filter(None, [summary.problem])))


def _show_group(group: FailureGroup, is_name_shared: bool) -> None:
    smallest = group.smallest
    run = run_of(smallest)
    click.echo(click.style(wrapped(f"{counted(len(group.failures), 'test')}: {group.cause}"), bold=True))
    lines = [
        group.message if run.crash else smallest.reason.removeprefix(f"{smallest.name}: "),
        group.operators and f"operators: {group.operators}",
        f"smallest test: {smallest.name}{f' of {smallest.source}' * is_name_shared}",
        *(note for note in smallest.notes if note.startswith("it is not ")),
        run.reduced and f"reduced: {run.reduced}",
    ]
    for line in filter(None, lines):
        click.echo(wrapped(line, "  "))
    if run.folder:
        click.echo(f"  {how_to_repeat(run.folder)}")
    click.echo()


def how_to_repeat(folder: str) -> str:
    return printable(f"to repeat it: sh {shlex.quote(str(Path(folder, REPEAT)))}")


def _show_some(lines: Sequence[str]) -> None:
    for line in lines[:_SHOWN_LINES]:
        click.echo(wrapped(line), err=True)
    if more := len(lines[_SHOWN_LINES:]):
        click.echo(f"and {more:,} more; --html lists them all", err=True)
