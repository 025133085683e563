"""A device's run as a page: what was tested, the failures by cause, and the error along each model."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TypeAlias

import numpy as np

from nnspec.device.tester import Tester
from nnspec.device.verdicts import Trial, is_failure, reached_device, run_of, with_run
from nnspec.diagnose.diagrams import diagrams
from nnspec.diagnose.page import as_written
from nnspec.diagnose.wording import counted
from nnspec.formats import html
from nnspec.judge.agreement import Judge
from nnspec.judge.outcome import Outcome, Status
from nnspec.model.dtypes import Array
from nnspec.model.testcase import TestCase
from nnspec.report.device_summary import DeviceSummary, ModelRun
from nnspec.runtime.inference import sized

Links: TypeAlias = Mapping[int, html.Link]
"""By the identity of each outcome."""

_NAMED_SOURCES = 3
_LONGEST_TITLE = 60
_KNOWN, _MENDED, _NOT_RUN, _PASSED = "known failures", "known failures that now pass", "not run", "passed"


def with_view(source: TestCase, trial: Trial, tester: Tester, is_layer: bool) -> Outcome:
    """The outcome with what the page shows of it. A test that passes has only its error and, for a layer, its graph."""
    outcome, ran = trial.outcome, trial.ran
    assert ran
    outputs = list(_compared(source, trial, tester))
    errors = [_error(values.actual, values.expected) for values in outputs if values.expected is not None]
    outcome = with_run(outcome, error=max(errors, default=0 if outcome else math.inf))
    is_translated = source.graph.operator_set is not ran.graph.operator_set
    if outcome and not is_layer:
        return outcome
    shown = sized(source) if is_translated else ran
    entry = html.Entry("", "", diagrams=diagrams(shown, ran if is_translated and not outcome else None))
    if not outcome:
        inputs = as_written(shown.graph.inputs, shown.inputs)
        entry = entry._replace(outputs=list(map(html.view, outputs)), inputs=list(inputs))
    return with_run(outcome, view=entry)


def _compared(source: TestCase, trial: Trial, tester: Tester) -> Iterator[html.Values]:
    """A translation's outputs are shown as their source has them."""
    ran = trial.ran
    assert ran
    judge = Judge(ran, tester.exact, exact_integers=True, steps=tester.steps)
    for index, actual in trial.results.items():
        tensor, expected = ran.graph.outputs[index], np.asarray(ran.expected[index])
        own = source.graph.outputs[ran.output_numbers[index]] if ran.output_numbers else tensor
        meant = f"u{actual.itemsize}" if own.unsigned or own.dtype.storage.kind == "u" else actual.dtype
        actual, expected = actual.view(meant), expected.view(meant)
        wrong = ~judge.acceptable(tensor, actual, expected) if not trial.outcome else None
        yield html.Values(own.name, own.dtype.name, actual, expected, wrong)


def _error(actual: Array, expected: Array) -> float:
    """The greatest difference, as a share of the span of the reference's values and 0."""
    with np.errstate(all="ignore"):
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
        differs = (actual != expected) & ~(np.isnan(actual) & np.isnan(expected))
        distance = np.nan_to_num(np.abs(actual - expected)[differs], nan=math.inf, posinf=math.inf).max(initial=0)
        span = np.ptp(np.append(expected[np.isfinite(expected)], 0))
        return float(distance / span) if distance else 0


def render(summary: DeviceSummary) -> Iterator[str]:
    links, headings = _links(summary.outcomes), _headings(summary)
    order = {heading: at for at, heading in enumerate(dict.fromkeys(headings.values()))}
    listed = sorted(summary.outcomes, key=lambda outcome: order[headings[id(outcome)]])
    entries = (_entry(outcome, links[id(outcome)], headings[id(outcome)]) for outcome in listed)
    return html.render(_title(summary), entries, _summary(summary, links))


def _title(summary: DeviceSummary) -> str:
    names = list(dict.fromkeys(path.absolute().name for path in summary.paths))
    tested = ", ".join(names) if len(names) <= _NAMED_SOURCES else counted(len(summary.paths), "source")
    words = summary.tester.device.info.name.split()
    device = " ".join(word.rpartition("/")[2] for word in words if "{" not in word)
    return f"{tested} on {device[:_LONGEST_TITLE]}{'...' * (len(device) > _LONGEST_TITLE)}"


def _links(outcomes: list[Outcome]) -> Links:
    uses = Counter(outcome.name for outcome in outcomes)

    def link(outcome: Outcome) -> html.Link:
        name, source = outcome.name, outcome.source
        key, label = (name, name) if uses[name] == 1 else (f"{source}::{name}", f"{name} of {source}")
        return html.Link(key.encode(errors="backslashreplace").decode(), label)  # an address holds only Unicode

    return {id(outcome): link(outcome) for outcome in outcomes}


def _headings(summary: DeviceSummary) -> dict[int, str]:
    """The heading of each outcome in the list, in the order of the headings."""
    found = {
        id(outcome): ": ".join(filter(None, [group.operators, group.cause, group.message]))
        for group in summary.groups
        for outcome in group.failures
    }
    mended = {(each.source, each.name) for each in summary.known.mended}
    for heading, belongs in {
        _KNOWN: is_failure,
        _MENDED: lambda each: (each.source, each.name) in mended,
        _NOT_RUN: lambda each: not each,
        _PASSED: bool,
    }.items():
        found |= {id(each): heading for each in summary.outcomes if id(each) not in found and belongs(each)}
    return found


def _entry(outcome: Outcome, link: html.Link, heading: str) -> html.Entry:
    run, notes = run_of(outcome), list(outcome.notes)
    if run.tolerated:
        cause = " or ".join(run.conventions or ["no known convention"])
        notes += [f"within the tolerance, {each}; {cause} gives them" for each in run.outputs if each.count]
    facts = {"Source": str(outcome.source), "Kept in": run.folder, "Reduced": run.reduced, "To repeat it": run.command}
    return (run.view or html.Entry("", ""))._replace(
        name=outcome.name,
        status=outcome.status.value,
        reason=outcome.reason.removeprefix(f"{outcome.name}: "),
        notes=notes,
        outputs_title="The device's results",
        link=link,
        group=heading,
        is_known=bool(run.known),
        facts={name: text for name, text in facts.items() if text},
        messages=run.messages,
    )


def _summary(summary: DeviceSummary, links: Links) -> html.Summary:
    outcomes, info = summary.outcomes, summary.tester.device.info
    statuses = Counter(outcome.status for outcome in outcomes)
    counts = ", ".join(f"{statuses[status]:,} {status}" for status in Status if statuses[status])
    ran = sum(map(reached_device, outcomes))
    facts = {
        "Tested": ", ".join(map(str, summary.paths[:50])) + " and more" * bool(summary.paths[50:]),
        "Device": str(info),
        "Format": info.format or "each test as it was loaded",
        "Terms": summary.terms,
        "Tests": f"{ran:,} of {len(outcomes):,} ran on the device{counts and ': '}{counts}",
    }
    causes = [
        html.Cause(each.cause, each.message, len(each.failures), each.operators, links[id(each.smallest)])
        for each in summary.groups
    ]
    by_name = {(each.source, each.name): links[id(each)] for each in outcomes}
    lists: dict[str, list[tuple[str, html.Link | None]]] = {
        "Known failures that now pass": [("", by_name[each.source, each.name]) for each in summary.known.mended],
        "Lines of the known failures that excuse nothing": [(remark, None) for remark in summary.known.remarks],
        "Known failures, which do not count": [("", links[id(each)]) for each in outcomes if run_of(each).known],
    }
    plots = [_plot(model, links) for model in summary.models if len(model.layers) > 1]
    return html.Summary(*_verdict(summary, ran), facts, list(summary.remarks()), causes, plots, lists)


def _verdict(summary: DeviceSummary, ran: int) -> tuple[str, str]:
    """The page's first sentence, and the status whose colour it has."""
    if failures := sum(len(group.failures) for group in summary.groups):
        return f"The device fails {counted(failures, 'test')}, in {counted(len(summary.groups), 'group')}.", "mismatch"
    if summary.problem:
        return f"{summary.problem.capitalize()}.", "invalid"
    if not ran:
        return "This shard has none of the tests.", "unsupported"
    verdict = f"The device has no failure that counts in the {counted(ran, 'test')} that it ran."
    if others := sum(not (each or reached_device(each)) for each in summary.outcomes):
        return f"{verdict} {counted(others, 'more test')} did not run.", "unsupported"
    return verdict, "ok"


def _plot(model: ModelRun, links: Links) -> html.Plot:
    bars = {
        number: html.Bar(number, links[id(each)].key, each.name, each.status.value, run_of(each).error)
        for number, each in model.layers.items()
    }
    return html.Plot(model.name, list(bars.values()), [bars[number] for number in model.failing])
