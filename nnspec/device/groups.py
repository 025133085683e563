"""A device's failures, grouped by what seems to cause them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from nnspec.device.testing import DeviceRun
from nnspec.judge.outcome import Outcome

_SHOWN_OPERATORS = 6


class Failure(NamedTuple):
    outcome: Outcome
    run: DeviceRun


@dataclass(frozen=True)
class Fault:
    cause: str
    failures: list[Failure]

    @property
    def operators(self) -> Counter[str]:
        """How many of the tests fail at each operator. One that may only pass an earlier fault on ends in `?`."""
        return Counter(f"{run.operator}{'' if run.is_placed else '?'}" for _, run in self.failures)

    @property
    def places(self) -> str:
        counts = self.operators.most_common()
        named = [f"{name} {count:,}" if counts[1:] else name for name, count in counts[:_SHOWN_OPERATORS]]
        return ", ".join(named) + (f" and {len(counts) - len(named)} more" if counts[len(named) :] else "")

    @property
    def smallest(self) -> Failure:
        """The failure that is easiest to look into."""
        return min(self.failures, key=lambda each: (not each.run.is_placed, sum(out.size for out in each.run.outputs)))


def faults(outcomes: Iterable[Outcome]) -> list[Fault]:
    """The most frequent comes first. A convention or a crash spans operators; other faults are one operator's."""
    failures = [Failure(each, each.details) for each in outcomes if not each and isinstance(each.details, DeviceRun)]
    found = list(_by_convention([each for each in failures if each.run.conventions]))
    others = defaultdict(list)
    for failure in failures:
        if not failure.run.conventions:
            others[_cause(failure.run)].append(failure)
    found += [Fault(cause, own) for (cause, _), own in others.items()]
    return sorted(found, key=lambda fault: -len(fault.failures))


def _cause(run: DeviceRun) -> tuple[str, str | None]:
    if run.crash:
        return f"the device {run.crash}", None
    return ("wrong values, by no known convention", run.operator) if run.outputs else (run.problem, None)


def _by_convention(failures: list[Failure]) -> Iterator[Fault]:
    """A small test fits several conventions, so the one that explains the most tests takes all that it can."""
    while failures:
        [(commonest, _)] = Counter(name for _, run in failures for name in run.conventions or ()).most_common(1)
        own = [each for each in failures if commonest in (each.run.conventions or ())]
        names = [
            name for name in own[0].run.conventions or () if all(name in (run.conventions or ()) for _, run in own)
        ]
        yield Fault(" or ".join(names), own)
        failures = [each for each in failures if commonest not in (each.run.conventions or ())]
