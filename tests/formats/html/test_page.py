"""The page as Chromium shows it."""

import re
import subprocess

import numpy as np
import pytest

from nnspec.analysis import page
from nnspec.formats import html
from nnspec.formats.html.diagram import diagram
from nnspec.formats.html.values import table
from tests.support import specs

SPEC = """
def test(name, operator, expected):
    x = Input("<img src=x onerror=document.title='broken'>", ("TENSOR_INT32", [4]))
    y = Output("y", ("TENSOR_INT32", [4]))
    Model().Operation(operator, x).To(y)
    Example({x: [1, -2, 3, -40], y: expected}, name=name)

test("right", "ABS", [1, 2, 3, 40])
test("wrong", "ABS", [1, 2, 9, 7])
test("</template>\\ud800", "VENDOR_THING", [1, 2, 3, 4])
test("blank", "ABS", [])
"""
# Reports how far each wire's start is from the row that writes its tensor.
MEASURE = """<script>
document.title += "|" + Math.max(...[...document.querySelectorAll("main path")].map(wire => {
  const rows = [...wire.closest(".diagram").querySelectorAll(".writes")];
  const box = rows.find(row => row.dataset.tensor == wire.dataset.tensor).getBoundingClientRect();
  const start = wire.ownerSVGElement.getBoundingClientRect().top + wire.getPointAtLength(0).y;
  return Math.abs(start - box.top - box.height / 2);
}));
</script>"""


@pytest.fixture(scope="module")
def entries():
    return list(page.entries(specs.read(SPEC), seed=0))


def test_every_test_is_shown_with_its_verdict(entries):
    assert [entry.status for entry in entries] == ["ok", "mismatch", "unsupported", "computed"]
    assert "VENDOR_THING" in entries[2].reason
    assert [[panel.title for panel in entry.panels] for entry in entries[1:3]] == [["NNAPI", "TOSA"], ["NNAPI"]]


def test_chromium_opens_the_page_at_its_first_failure(entries, program, tmp_path):
    path = tmp_path / "page.html"
    text = "".join(html.render("t", entries))
    path.write_text(text + MEASURE, "utf-8")
    options = ["--headless", "--no-sandbox", "--disable-background-networking", f"--user-data-dir={tmp_path}"]
    dom = subprocess.run(
        [program("chromium"), *options, "--dump-dom", path.as_uri()], capture_output=True, text=True, timeout=120
    ).stdout
    shown = re.search(r"<main>(.*)</main>", dom, re.DOTALL)[1]
    assert "<title>t|0</title>" in dom
    assert dom.count('<li><a href="#') == 4
    assert "<h2>t_wrong " in shown
    assert re.findall(r'<td class="heat(\d)">(\d+)<small>(\d+)', shown) == [("2", "3", "9"), ("5", "40", "7")]
    assert "TOSA translation" in shown
    assert "<img" not in text
    assert not re.search(r"https?:|url\(", text)


def test_a_large_tensor_is_shown_around_its_worst_value_with_an_overview():
    actual = np.zeros((100, 100, 10), np.uint8)
    expected = actual.copy()
    expected[0, 0, 1], expected[70, 3, 5] = 1, 200
    shown = table(html.Values("y", "UINT8", actual, expected, expected > 1))
    assert (shown.differing, shown.wrong) == (2, 1)
    assert [index for index, cells in shown.rows if cells[5].expected == "200"] == [[70, 3, 0]]
    assert [run.heat for run in shown.overview if run.heat] == ["heat1", "heat5"]
    assert len(shown.overview) <= 1024


def test_wires_that_are_live_together_have_lanes_of_their_own():
    test = specs.fixture("subgraphs")[0]
    wires = diagram(next(page.entries([test], 0)).panels[0].graphs[0]).wires
    lanes = {wire.name: re.search(r"H(\d+)", wire.path)[1] for wire in wires}
    assert lanes["flag"] not in (lanes["x2"], lanes["half"])
    assert len(set(lanes.values())) < len(lanes)
