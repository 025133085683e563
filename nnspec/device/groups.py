"""A device's failures, grouped by what seems to cause them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from nnspec.device.verdicts import is_failure, run_of
from nnspec.judge.outcome import Outcome

_SHOWN_OPERATORS = 6
_UNEXPLAINED = "wrong values, by no known convention"


@dataclass(frozen=True)
class FailureGroup:
    """Failures with one cause."""

    cause: str
    failures: list[Outcome]

    @property
    def message(self) -> str:
        """For crashes: the device's error line in the smallest test."""
        return run_of(self.smallest).message or ""

    @property
    def operators(self) -> str:
        """The operators at which the tests fail. One that may only pass an earlier error on ends in `?`."""
        runs = [run for run in map(run_of, self.failures) if run.operator]
        counts = Counter(f"{run.operator}{'' if run.is_placed else '?'}" for run in runs).most_common()
        named = [f"{name} {count:,}" if counts[1:] else name for name, count in counts[:_SHOWN_OPERATORS]]
        return ", ".join(named) + (f" and {len(counts) - len(named)} more" if counts[len(named) :] else "")

    @property
    def smallest(self) -> Outcome:
        """The failure that is easiest to look into."""
        return min(self.failures, key=lambda each: (not run_of(each).is_placed, run_of(each).size))


def groups(outcomes: Iterable[Outcome]) -> list[FailureGroup]:
    """The groups of the failures that count, the largest first.

    A convention or a crash's signature spans operators. Other failures are told apart by their operator.
    """
    failures = [each for each in outcomes if is_failure(each) and not run_of(each).known]
    found = list(_by_convention([each for each in failures if run_of(each).conventions]))
    others = defaultdict(list)
    for failure in failures:
        if not (run := run_of(failure)).conventions:
            cause = f"the device {run.crash}" if run.crash else run.signature or _UNEXPLAINED
            others[cause, run.signature or run.operator].append(failure)
    found += [FailureGroup(cause, own) for (cause, _), own in others.items()]
    return sorted(found, key=lambda group: -len(group.failures))


def _by_convention(failures: list[Outcome]) -> Iterator[FailureGroup]:
    """A small test fits several conventions, so the one that explains the most tests takes all that it can."""
    fitting = [(each, run_of(each).conventions or []) for each in failures]
    while fitting:
        [(commonest, _)] = Counter(name for _, names in fitting for name in names).most_common(1)
        own = [(each, names) for each, names in fitting if commonest in names]
        shared = [name for name in own[0][1] if all(name in names for _, names in own)]
        yield FailureGroup(" or ".join(shared), [each for each, _ in own])
        fitting = [(each, names) for each, names in fitting if commonest not in names]


def tolerated_conventions(outcomes: Iterable[Outcome]) -> list[FailureGroup]:
    """The tests that pass only by the tolerance, grouped by the convention that gives the device's values."""
    off = [each for each in outcomes if run_of(each).tolerated]
    others = [each for each in off if not run_of(each).conventions]
    explained = list(_by_convention([each for each in off if run_of(each).conventions]))
    return explained + ([FailureGroup("no known convention", others)] if others else [])
