"""Each reduced test in examples/findings still opens, and shows what docs/findings.md says of it."""

import json
import re
from collections import defaultdict

import pytest

import nnspec
from tests.support import command

FINDINGS = command.ROOT / "examples" / "findings"
ROWS = re.findall(
    r"\| `?([^|`]+)`? \| `nnspec test examples/findings/(\S+) (--device [^`]+)` \| `(\S+)` \|",
    (command.ROOT / "docs" / "findings.md").read_text(),
)


def _by_flags(rows):
    found = defaultdict(dict)
    for flags, name, wanted in rows:
        found[flags][name] = wanted
    return list(found.items())


def _entries(flags, names, folder):
    report = folder / "report.json"
    sources = [FINDINGS / name for name in names]
    command.nnspec("test", *sources, *flags.split(), "-j", 1, "-o", folder / "failures", "--report", report)
    return {entry["name"]: entry for entry in json.loads(report.read_text())["tests"]}


def test_each_example_has_a_row_and_opens():
    assert {name for _, name, _, _ in ROWS} == {path.name for path in FINDINGS.iterdir()}
    assert all(len(nnspec.load(path)) == 1 for path in FINDINGS.iterdir())


# IREE takes a second for each test.
@pytest.mark.parametrize(
    ("flags", "symptoms"), _by_flags((flags, name, symptom) for symptom, name, flags, _ in ROWS if "iree" not in flags)
)
def test_the_backend_shows_the_symptom(flags, symptoms, tmp_path):
    entries = _entries(flags, symptoms, tmp_path)
    for name, symptom in symptoms.items():
        entry = entries[name.partition(".")[0]]
        assert entry["status"] == "mismatch" if symptom == "wrong result" else symptom in entry["reason"], name


@pytest.mark.parametrize(("flags", "names"), _by_flags((f"--device {other}", name, "") for _, name, _, other in ROWS))
def test_the_second_implementation_passes(flags, names, tmp_path):
    entries = _entries(flags, names, tmp_path)
    assert {name: entry["status"] for name, entry in entries.items()} == {n.partition(".")[0]: "ok" for n in names}
