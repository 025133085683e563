"""The JSON report."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any

from nnspec.judge.outcome import Outcome


def render(outcomes: Iterable[Outcome]) -> Iterator[str]:
    """A line for each test, so that reports diff and grep well."""
    yield '{"tests": ['
    for number, outcome in enumerate(outcomes):
        yield f"{',' if number else ''}\n{json.dumps(_entry(outcome))}"
    yield "\n]}\n"


def _entry(outcome: Outcome) -> dict[str, Any]:
    entry = {"name": outcome.name, "source": str(outcome.source), "status": outcome.status, "reason": outcome.reason}
    place = {"location": str(outcome.error.location)} if outcome.error and outcome.error.location else {}
    notes = {"notes": outcome.notes} if outcome.notes else {}
    return {**entry, **place, **notes, **outcome.details}
