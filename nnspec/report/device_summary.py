"""What is to be said of a device's run as a whole, in the terminal and on the page alike."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from nnspec.device.groups import FailureGroup, groups, tolerated_conventions
from nnspec.device.known import KnownFailures
from nnspec.device.layers import place_of
from nnspec.device.tester import Tester
from nnspec.device.verdicts import is_failure, reached_device, run_of
from nnspec.diagnose.wording import counted
from nnspec.judge.outcome import Outcome

_SHOWN_OPERATORS = 8


class ModelRun(NamedTuple):
    """The outcomes of one model's layers, by their numbers."""

    name: str
    layers: dict[int, Outcome]

    @property
    def failing(self) -> list[int]:
        return [number for number, each in self.layers.items() if is_failure(each) and not run_of(each).known]


@dataclass
class DeviceSummary:
    tester: Tester
    paths: Sequence[Path]
    """The sources, as the user named them."""
    known: KnownFailures
    is_spare_shard: bool = False
    """There are tests, but they all fall to other shards."""

    @property
    def outcomes(self) -> list[Outcome]:
        return self.known.outcomes

    @cached_property
    def groups(self) -> list[FailureGroup]:
        return groups(self.outcomes)

    @property
    def problem(self) -> str:
        """Why the run fails although none of its tests may."""
        is_vacuous = not (self.is_spare_shard or any(map(reached_device, self.outcomes)))
        return "the device ran no test, so this run proves nothing" if is_vacuous else ""

    @property
    def terms(self) -> str:
        tester, steps = self.tester, self.tester.steps
        if tester.only_compiles:
            return "it only compiles, so no value is checked"
        integers = f"may be {counted(steps.most, 'step')} off" if steps else "must be exact"
        scope = " in each layer" if steps and tester.tolerance is None else ""
        return f"integers {integers}{scope}; floats {'must be exact' if tester.exact else 'have their tolerance'}"

    @cached_property
    def models(self) -> list[ModelRun]:
        """The models that were tested layer by layer. Models of one name are told apart by their sources."""
        found: dict[tuple[Path, str], dict[int, Outcome]] = defaultdict(dict)
        for outcome in self.outcomes:
            if place := place_of(outcome.name):
                found[outcome.source, place[0]][place[1]] = outcome
        uses = Counter(name for _, name in found)
        return [ModelRun(name if uses[name] == 1 else str(source), own) for (source, name), own in found.items()]

    def remarks(self) -> Iterator[str]:
        """What a reader who sees only the statuses would miss."""
        if off := tolerated_conventions(self.outcomes):
            runs = [run_of(each) for group in off for each in group.failures]
            values = counted(sum(run.tolerated or 0 for run in runs), "value")
            causes = "; ".join(f"{group.cause} in {len(group.failures):,}" for group in off)
            yield f"within the tolerance, {values} of {counted(len(runs), 'passing test')} differ: {causes}"
        if fallen := [names for each in self.outcomes if each and (names := run_of(each).fallback)]:
            counts = Counter(name for names in fallen for name in names)
            named = ", ".join(f"{name} {count:,}" for name, count in counts.most_common(_SHOWN_OPERATORS))
            more = f" and {len(counts) - _SHOWN_OPERATORS} more" if len(counts) > _SHOWN_OPERATORS else ""
            tests = counted(len(fallen), "passing test")
            yield f"in {tests}, operations fell back to the CPU, which proves nothing of the device: {named}{more}"
        if excused := sum(bool(run_of(each).known) for each in self.outcomes):
            failures = sum(map(is_failure, self.outcomes))
            others = f"the other {failures - excused:,} count" if failures > excused else "there is no other"
            yield f"{counted(excused, 'known failure')} did not count; {others}"
