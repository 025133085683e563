"""The page as Chromium shows it."""

import re

import numpy as np
import pytest

from nnspec.diagnose import page
from nnspec.formats import html
from nnspec.formats.html.diagram import lanes
from nnspec.formats.html.values import view
from tests.support import browser, specs

SPEC = """
def test(name, operator, expected, y=Output):
    x = Input("<img src=x onerror=document.title='broken'>", ("TENSOR_INT32", [4]))
    y = y("y", ("TENSOR_INT32", [4]))
    Model().Operation(operator, x).To(y)
    Example({x: [1, -2, 3, -40], y: expected}, name=name)

test("right", "ABS", [1, 2, 3, 40])
test("wrong_one", "ABS", [1, 2, 9, 7])
test("</template>\\ud800", "VENDOR_THING", [1, 2, 3, 4])
test("blank", "ABS", [])
test("ignored", "ABS", [0, 0, 0, 0], IgnoredOutput)

def step(operator, kind, *rest):
    a, b = Input("a", ("TENSOR_INT32", [1])), Input("b", ("TENSOR_INT32", [1]))
    return Model().Operation(operator, a, b, *rest).To(Output("c", (kind, [1])))

n, z = Input("n", ("TENSOR_INT32", [1])), Output("z", ("TENSOR_INT32", [1]))
first = Parameter("first", ("TENSOR_INT32", [1]), [-7])
loop = Model().Operation("WHILE", step("LESS", "TENSOR_BOOL8"), step("ADD", "TENSOR_INT32", 0), first, n).To(z)
Example({n: [3], z: [5]}, model=loop, name="loop").DisableLifeTimeVariation()

x, y = Input("x", ("TENSOR_INT32", [40, 30])), Output("y", ("TENSOR_INT32", [40, 30]))
Model().Operation("ABS", x).To(y)
Example({x: [0] * 1200, y: [{31: 5, 700: 90, 1199: 7}.get(at, 0) for at in range(1200)]}, name="large")
"""


@pytest.fixture(scope="module")
def entries():
    return list(page.entries(specs.read(SPEC), seed=0))


@pytest.fixture
def browse(entries, program, tmp_path):
    """Open a page, and return what a script finds there."""

    def found_by(script, test="", width=1400):
        return browser.found_by(program("chromium"), tmp_path, "".join(html.render("t", entries)), script, test, width)

    return found_by


def test_every_test_is_shown_with_its_verdict_and_text_stays_text(entries):
    assert [entry.status for entry in entries] == ["ok", "mismatch", "unsupported", *["computed"] * 2, "ok", "mismatch"]
    assert "VENDOR_THING" in entries[2].reason
    text = "".join(html.render("t", entries))
    assert "<img" not in text and not re.search(r"https?:|url\(", text)
    assert text.count("ignored: its values do not count") == 1


def test_the_page_opens_at_its_first_failure(browse):
    found = browse('return [document.title, texts("main h2"), all("td[class]").map(td => td.className + td.innerText)]')
    assert found == ["t", ["t_wrong_one mismatch"], ["heat23\n9", "heat540\n7"]]


def test_a_link_leads_to_its_test_or_says_that_there_is_none(browse):
    script = """const before = texts("main h2"); location.hash = "t_right"; await settled();
        return [...before, ...texts("main h2")]"""
    assert browse(script, "t_gone") == ['This page has no test called "t_gone".', "t_right ok"]


def test_operands_keep_their_order_and_subgraphs_are_headed_by_their_roles(browse):
    rows, heads, became = browse(
        'return [texts(".operation:has(+ .steps) p").slice(0, 5), texts("main h3"), texts(".steps b")]', "t_loop"
    )
    assert [row.split()[0] for row in rows[:2]] == ["condition", "body"]
    assert rows[2:] == ["input0 first INT32 [1] = -7", "input1 n [1]", "→ z INT32 [1]"]
    assert [re.sub(r"=\w+", "", head) for head in heads[2:4]] == [
        f"Subgraph {role} of WHILE 1" for role in ("condition", "body")
    ]
    assert became[:3] == ["WHILE_LOOP", "GREATER", "ADD"]


@pytest.mark.parametrize("width", [500, 1920])
def test_wires_start_at_their_rows_and_no_row_is_cut(browse, width):
    script = """return [all("main path").map(wire => {
        const rows = [...wire.closest(".diagram").querySelectorAll(".writes")];
        const row = rows.find(row => row.dataset.tensor == wire.dataset.tensor).getBoundingClientRect();
        return Math.round(wire.ownerSVGElement.getBoundingClientRect().top + wire.getPointAtLength(0).y - row.top);
    }), all(".card p, .steps li").filter(row => row.scrollWidth > row.clientWidth).length]"""
    assert browse(script, "t_right", width) == [[10, 10], 0]


def test_the_keyboard_goes_from_the_filter_to_a_test(browse):
    script = """const seen = [], note = () => seen.push(document.activeElement.hash ?? document.activeElement.tagName);
        note(); press("/"); note(); press("ArrowDown"); press("ArrowDown"); note(); press("ArrowUp"); press("ArrowUp");
        type("loop"); press("Enter"); await settled(); note(); seen.push(...texts("main h2")); press("Escape"); note();
        return seen"""
    assert browse(script) == ["MAIN", "INPUT", "#t_wrong_one", "MAIN", "t_loop ok", "#t_loop"]


def test_the_filter_takes_a_copied_name_comes_back_and_says_when_nothing_matches(browse):
    script = """type(all("#tests a")[1].innerText); const copied = texts("#tests a");
        type("no such"); const nothing = texts("#nothing");
        filter.value = "mismatch"; dispatchEvent(new Event("pageshow"));
        return [copied, nothing, texts("#tests a"), texts("#nothing")]"""
    assert browse(script) == [["wrong_one"], ["No test matches."], ["wrong_one", "large"], []]


def test_the_reader_steps_through_the_wrong_values_of_a_large_tensor(browse):
    script = """const seen = [], note = () => seen.push(texts("output")[0], ...texts("td[aria-selected] small"));
        note(); all("[data-step='1']")[0].click(); note(); all(".overview [data-go]")[0].click(); note();
        return seen"""
    places = ["2 of 3: [23, 10]", "3 of 3: [39, 29]", "1 of 3: [1, 1]"]
    wanted = [
        text
        for place, value in zip(places, ["90", "7", "5"], strict=True)
        for text in (f"{place} is 0, expected {value}", value)
    ]
    assert browse(script, "t_large") == wanted


def test_the_worst_value_is_shown_and_alone_is_darkest():
    actual = np.zeros((100, 100, 10), np.float32)
    expected = actual.copy()
    expected[:60], actual[99, 3, 5] = 0.5, np.nan
    shown = view(html.Values("y", "FLOAT32", actual, expected, actual != expected))
    lines = [line for block in shown.blocks for line in block.lines]
    assert [line.head for line in lines if any(cell.heat == 5 for cell in line.cells)] == ["[99, 3, :]"]
    assert shown.worst == 99035 and shown.wrong == 60001 > shown.reachable
    assert len(shown.blocks) <= 64 and len(shown.overview) <= 1024


def test_wires_that_are_live_together_have_lanes_of_their_own():
    taken = lanes(next(page.entries([specs.fixture("subgraphs")[0]], 0)).diagrams[0])
    assert taken["flag"] not in (taken["x2"], taken["half"])
    assert len(set(taken.values())) < len(taken)
