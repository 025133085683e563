"""The JSON report."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from typing import Any

from nnspec.judge.outcome import Outcome


def render(outcomes: Iterable[Outcome], **about: object) -> Iterator[str]:
    """A line for each test, so that reports diff and grep well. `about` holds what is true of the whole run."""
    yield '{"tests": ['
    for number, outcome in enumerate(outcomes):
        yield f"{',' if number else ''}\n{json.dumps(_entry(outcome))}"
    yield "\n]"
    yield from (f",\n{json.dumps(name)}: {json.dumps(value)}" for name, value in about.items())
    yield "}\n"


def _entry(outcome: Outcome) -> dict[str, Any]:
    entry = {"name": outcome.name, "source": str(outcome.source), "status": outcome.status, "reason": outcome.reason}
    place = {"location": str(outcome.error.location)} if outcome.error and outcome.error.location else {}
    notes = {"notes": outcome.notes} if outcome.notes else {}
    return {**entry, **place, **notes, **outcome.details}
