"""The JUnit XML that CI servers read."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from nnspec.device.testing import DeviceRun
from nnspec.judge.outcome import Outcome, Status

_TAGS = {Status.MISMATCH: "failure", Status.CRASHED: "error", Status.INVALID: "error", Status.UNSUPPORTED: "error"}
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_KEPT_MESSAGES = 1 << 14


def render(outcomes: Sequence[Outcome], skip_unsupported: bool) -> bytes:
    """A suite for each source. A test is a failure or an error just when it makes the command fail."""
    by_source = defaultdict(list)
    for outcome in outcomes:
        by_source[str(outcome.source)].append(_case(outcome, skip_unsupported))
    root = Element("testsuites", name="nnspec")
    for source, cases in by_source.items():
        SubElement(root, "testsuite", _totals(cases), name=source).extend(cases)
    root.attrib |= _totals(root.findall("*/testcase"))
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{_NOT_IN_XML.sub(_escaped, text)}\n'.encode()


def _case(outcome: Outcome, skip_unsupported: bool) -> Element:
    run = outcome.details if isinstance(outcome.details, DeviceRun) else DeviceRun([])
    group = re.sub(r"[/\\]+", ".", str(outcome.source).replace(".", "_")).strip(".")  # servers make a tree of the dots
    case = Element("testcase", classname=group, name=outcome.name, time=f"{run.seconds:.3f}")
    if not outcome:
        is_skipped = run.known or (skip_unsupported and outcome.status is Status.UNSUPPORTED)
        message = f"{'a known failure: ' if run.known else ''}{outcome.reason}"
        if is_skipped:
            verdict = SubElement(case, "skipped", message=message)
        else:
            verdict = SubElement(case, _TAGS[outcome.status], message=message, type=str(outcome.status))
        verdict.text = "\n".join([str(outcome.error), *outcome.notes, *filter(None, [run.command])])
        if run.messages:
            SubElement(case, "system-err").text = run.messages[-_KEPT_MESSAGES:]
    return case


def _totals(cases: Sequence[Element]) -> dict[str, str]:
    counts = {name: str(sum(case.find(tag) is not None for case in cases)) for name, tag in _COUNTS.items()}
    return {"tests": str(len(cases)), **counts, "time": f"{sum(float(case.attrib['time']) for case in cases):.3f}"}


def _escaped(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()
