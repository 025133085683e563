"""The JUnit XML that CI servers read."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from nnspec.device.contract import DeviceInfo
from nnspec.device.verdicts import run_of
from nnspec.judge.outcome import Outcome, Status

_TAGS = {Status.MISMATCH: "failure", Status.CRASHED: "error", Status.INVALID: "error", Status.UNSUPPORTED: "error"}
_COUNTS = {"failures": "failure", "errors": "error", "skipped": "skipped"}
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def render(outcomes: Sequence[Outcome], device: DeviceInfo, skip_unsupported: bool, problem: str = "") -> bytes:
    """A suite for each source. A test is a failure or an error just when it makes the command fail.

    `problem` says why a run fails as a whole.
    """
    by_source = defaultdict(list)
    for outcome in outcomes:
        by_source[str(outcome.source)].append(_case(outcome, skip_unsupported))
    if problem:
        by_source["nnspec"].append(case := Element("testcase", classname="nnspec", name="the run", time="0.000"))
        SubElement(case, "error", message=problem)
    root = Element("testsuites", name="nnspec")
    for source, cases in by_source.items():
        suite = SubElement(root, "testsuite", _totals(cases), name=source)
        SubElement(SubElement(suite, "properties"), "property", name="device", value=str(device))
        suite.extend(cases)
    root.attrib |= _totals(root.findall("*/testcase"))
    del root.attrib["skipped"]  # Jenkins's schema has it only for a suite
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{_NOT_IN_XML.sub(_escaped, text)}\n'.encode()


def _case(outcome: Outcome, skip_unsupported: bool) -> Element:
    run = run_of(outcome)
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
            SubElement(case, "system-err").text = run.messages
    return case


def _totals(cases: Sequence[Element]) -> dict[str, str]:
    counts = {name: str(sum(case.find(tag) is not None for case in cases)) for name, tag in _COUNTS.items()}
    return {"tests": str(len(cases)), **counts, "time": f"{sum(float(case.attrib['time']) for case in cases):.3f}"}


def _escaped(match: re.Match[str]) -> str:
    return match[0].encode("unicode_escape").decode()
