"""A list of known failures: tests that may fail in a stated way without failing the run."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from nnspec.device.verdicts import is_failure, reached_device, with_run
from nnspec.judge.outcome import Outcome, Status

HEADER = "# Known failures of nnspec test: [SOURCE::]TEST [mismatch|crashed]\n"

_LINE = re.compile(r"(?s)(?:(?P<source>.+?)::)?(?P<name>.+?)(?:\s+(?P<status>mismatch|crashed))?")


class _Entry(NamedTuple):
    source: str
    """A part of the source's path, such as its folder or its file's name. Empty for any source."""
    status: Status

    def is_from(self, source: Path) -> bool:
        wanted = Path(os.path.normpath(self.source)).parts if self.source else ()
        return any(
            parts[start : start + len(wanted)] == wanted
            for parts in (source.parts, Path(os.path.abspath(source)).parts)  # noqa: PTH100 - no file is touched
            for start in range(len(parts))
        )


@dataclass
class KnownFailures:
    """What a list says of the outcomes of one run."""

    outcomes: list[Outcome]
    """The run's outcomes, with each failure that the list excuses marked as `known`."""
    mended: list[Outcome] = field(default_factory=list)
    """The listed tests that pass."""
    remarks: list[str] = field(default_factory=list)
    """Why each of the other lines excuses nothing."""


def applied(lines: Iterable[str], outcomes: Sequence[Outcome]) -> KnownFailures:
    """A line excuses one test, and only for the status that it gives, which by default is a mismatch."""
    found, by_name = KnownFailures(list(outcomes)), defaultdict(list)
    for at, outcome in enumerate(outcomes):
        by_name[outcome.name].append(at)
    listed: dict[int, set[Status]] = defaultdict(set)
    for line in sorted(lines):
        name, entry = _parsed(line, is_name=line in by_name)
        matches = [at for at in by_name.get(name, ()) if entry.is_from(outcomes[at].source)]
        if len(matches) == 1:
            listed[matches[0]].add(entry.status)
        elif matches:
            example = f"{outcomes[matches[0]].source}::{name}"
            found.remarks.append(f'"{line}" names {len(matches)} tests, and excuses none; write "{example}"')
        else:
            found.remarks.append(f'"{line}" names no test of this run')
    for at, statuses in sorted(listed.items()):
        if (outcome := outcomes[at]) and reached_device(outcome):
            found.mended.append(outcome)
        elif is_failure(outcome) and outcome.status in statuses:
            found.outcomes[at] = with_run(outcome, known=True)
        elif is_failure(outcome):
            advice = f'to excuse that, list it as "{outcome.name} {outcome.status}"'
            found.remarks.append(f'"{outcome.name}" is listed as {min(statuses)}, but is {outcome.status}; {advice}')
    return found


def _parsed(line: str, is_name: bool) -> tuple[str, _Entry]:
    match = _LINE.fullmatch(line)
    if is_name or not match:
        return line, _Entry("", Status.MISMATCH)
    return match["name"], _Entry(match["source"] or "", Status(match["status"] or Status.MISMATCH))


def render(outcomes: Sequence[Outcome]) -> Iterator[str]:
    """The list that excuses just the failures of this run."""
    yield HEADER
    yield from (f"{each.source}::{each.name} {each.status}\n" for each in outcomes if is_failure(each))
