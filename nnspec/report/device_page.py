"""A device's run as a page: the failures first, grouped by cause, and the error along each model."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from nnspec.device.groups import faults
from nnspec.device.layers import model_of
from nnspec.device.testing import DeviceRun, Trial
from nnspec.diagnose.diagrams import diagrams
from nnspec.diagnose.page import as_written
from nnspec.formats import html
from nnspec.judge.agreement import Judge
from nnspec.judge.outcome import Outcome, Status
from nnspec.model.dtypes import Array
from nnspec.model.testcase import TestCase
from nnspec.runtime.inference import sized


def with_view(source: TestCase, trial: Trial, exact: bool) -> Trial:
    """The trial with what the page shows of it, which for a test that passes is only its greatest error."""
    if not (trial.ran and trial.run is not None):
        return trial
    outputs = list(_compared(source, trial.ran, trial.run, exact))
    errors = [_error(values.actual, values.expected) for values in outputs if values.expected is not None]
    run = replace(trial.run, error=max(errors, default=0 if trial.outcome else math.inf))
    if not trial.outcome:
        is_translated = source.graph.operator_set is not trial.ran.graph.operator_set
        shown = sized(source) if is_translated else trial.ran
        inputs = as_written(shown.graph.inputs, shown.inputs)
        drawn = diagrams(shown, trial.ran if is_translated else None)
        run = replace(run, view=html.Entry("", "", diagrams=drawn, outputs=outputs, inputs=list(inputs)))
    return trial._replace(outcome=replace(trial.outcome, details=run))


def _compared(source: TestCase, ran: TestCase, run: DeviceRun, exact: bool) -> Iterator[html.Values]:
    """A translation's outputs are shown as their source has them."""
    judge, is_translated = (
        Judge(ran, exact, exact_integers=True),
        source.graph.operator_set is not ran.graph.operator_set,
    )
    for index, actual in run.results.items():
        tensor, expected = ran.graph.outputs[index], run.reference[index]
        own = source.graph.outputs[ran.output_numbers[index]] if is_translated and ran.output_numbers else tensor
        meant = f"u{actual.itemsize}" if own.unsigned or own.dtype.storage.kind == "u" else actual.dtype
        wrong = ~judge.acceptable(tensor, actual, expected)
        yield html.Values(own.name, own.dtype.name, actual.view(meant), expected.view(meant), wrong)


def _error(actual: Array, expected: Array) -> float:
    """The greatest difference, as a share of the span of the reference's values and 0."""
    with np.errstate(all="ignore"):
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
        differs = (actual != expected) & ~(np.isnan(actual) & np.isnan(expected))
        distance = np.nan_to_num(np.abs(actual - expected)[differs], nan=math.inf, posinf=math.inf).max(initial=0)
        span = np.ptp(np.append(expected[np.isfinite(expected)], 0))
        return float(distance / span) if distance else 0


def render(outcomes: Sequence[Outcome], title: str, per_layer: bool) -> Iterator[str]:
    found = faults(outcome for outcome in outcomes if not _run(outcome).known)
    groups = {id(outcome): f"{fault.places}: {fault.cause}" for fault in found for outcome, _ in fault.failures}
    failures = [outcome for fault in found for outcome, _ in fault.failures]
    others = sorted((outcome for outcome in outcomes if id(outcome) not in groups), key=_standing)
    entries = (_entry(outcome, groups.get(id(outcome)) or _standing(outcome)[1]) for outcome in failures + others)
    causes = [html.Cause(each.cause, len(each.failures), each.places, each.smallest.outcome.name) for each in found]
    return html.render(title, entries, html.Summary(causes, _plots(outcomes) if per_layer else []))


def _run(outcome: Outcome) -> DeviceRun:
    return outcome.details if isinstance(outcome.details, DeviceRun) else DeviceRun([])


def _standing(outcome: Outcome) -> tuple[int, str]:
    if outcome:
        return 2, "passed"
    return (1, "not run") if outcome.status in (Status.INVALID, Status.UNSUPPORTED) else (0, "known failures")


def _entry(outcome: Outcome, group: str) -> html.Entry:
    run = _run(outcome)
    return (run.view or html.Entry("", ""))._replace(
        name=outcome.name,
        status=outcome.status.value,
        reason=outcome.reason.removeprefix(f"{outcome.name}: "),
        notes=outcome.notes,
        outputs_title="The device's results",
        group=group,
        command=run.command or "",
    )


def _plots(outcomes: Sequence[Outcome]) -> list[html.Plot]:
    bars = defaultdict(list)
    for outcome in outcomes:
        bars[model_of(outcome.name)].append(html.Bar(outcome.name, outcome.status.value, _run(outcome).error))
    return [html.Plot(model, own) for model, own in bars.items() if len(own) > 1]
