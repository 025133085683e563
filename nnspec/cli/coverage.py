"""What the user sees of `coverage`."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field

import click

from nnspec.analysis.coverage import Coverage, Uses
from nnspec.analysis.outcome import Outcome
from nnspec.cli import findings
from nnspec.cli.tally import Tally, counted
from nnspec.model.graph import OperatorSet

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
            if unused := coverage.unused:
                findings.heading(f"{coverage.operator_set} operators with no test: {len(unused)}")
                click.echo(textwrap.indent(textwrap.fill(", ".join(unused), 110), "  ") + "\n")


def _listed(values: list[str]) -> str:
    more = f" and {len(values) - _SHOWN_VALUES} more" if values[_SHOWN_VALUES:] else ""
    return ", ".join(values[:_SHOWN_VALUES]) + more
