"""The page of a device's run as Chromium shows it, and what the terminal shares with it."""

import subprocess

import pytest

from tests.support import browser, command
from tests.support.command import ROOT

LONG = "model/block/conv;" * 40
MODEL = f"""
kind = ("TENSOR_QUANT8_ASYMM_SIGNED", [1, 2, 2, 40], 0.5, 0)
tensors = [Input("x", kind)] + [Internal("{LONG}%d" % at, kind) for at in range(13)] + [Output("y", kind)]
scales = SymmPerChannelQuantParams(channelDim=3, scales=[0.25 + at / 64 for at in range(40)])
weights = Parameter("w", ("TENSOR_QUANT8_SYMM_PER_CHANNEL", [1, 1, 1, 40], 0, 0), [1] * 40, extraParams=scales)
bias = Parameter("b", ("TENSOR_INT32", [40], 0.0, 0), [0] * 40)
model = Model()
for at in range(14):
    if at == 10:
        model.Operation("DEPTHWISE_CONV_2D", tensors[at], weights, bias, 1, 1, 1, 1, 0).To(tensors[at + 1])
    elif at == 9:
        model.Operation("MAX_POOL_2D", tensors[at], 1, 1, 1, 2, 2, 0).To(tensors[at + 1])
    else:
        model.Operation("RELU6" if at == 12 else "RELU", tensors[at]).To(tensors[at + 1])
"""
LARGE = """
kind = ("TENSOR_INT32", [256, 1024])
Model().Operation("ABS", Input("x", kind)).To(Output("y", kind))
"""
DEVICE = """
import numpy as np, nnspec

def run(test):
    [values] = nnspec.run(test)
    if "layer13" in test.name:
        print("error: no table for RELU6\\nunloading\\nbye")
        raise SystemExit(1)
    if test.name == "large":
        values ^= np.arange(values.size).reshape(values.shape).astype(values.dtype) % 7 + 1
    elif "layer10" not in test.name and "layer14" not in test.name:
        values.flat[-1] ^= 32 if "m1" in test.source.parts else 16
    return [values]
"""


class Run:
    def __init__(self, folder, *arguments):
        for name in ("m1", "m2"):
            (folder / name).mkdir()
            (folder / name / "model.mod.py").write_text(MODEL)
        (folder / "large.mod.py").write_text(LARGE)
        (folder / "npu.py").write_text(DEVICE)
        (folder / "known.txt").write_text(
            "m2/model.mod.py::model_layer12_relu\nm2/model.mod.py::model_layer14_relu\ngone"
        )
        self.folder = folder
        self.ended = command.nnspec("test", *arguments, "--device", "npu:run", "--html", "run.html", cwd=folder)
        assert self.ended.status == 1, self.ended.err

    def found_by(self, chromium, script, test="", width=1400):
        return browser.found_by(
            chromium, self.folder, (self.folder / "run.html").read_text("utf-8"), script, test, width
        )


@pytest.fixture(scope="module")
def layers(tmp_path_factory):
    chosen = ("--per-layer", "-k", "layer1[0-4]", "--known-failures", "known.txt", "--format", "tosa")
    return Run(tmp_path_factory.mktemp("layers"), "m1/model.mod.py", "m2/model.mod.py", *chosen)


@pytest.fixture(scope="module")
def summary(layers, program):
    script = """const seen = {
        title: document.title, facts: texts(".facts dd"), verdict: texts(".reason"), remarks: texts(".remark"),
        bars: texts(".plot small"), tips: all(".plot a").map(bar => bar.title), first: texts(".first"),
        causes: texts(".causes td:nth-child(2)"),
        tally: texts("#tally"), heads: texts("main h3"), lines: texts(".lines li"),
    };
    type("no table"); seen.filtered = texts("#tests a"); type("");
    for (const [name, bar] of Object.entries({passing: 0, m1: 1, crash: 3, m2: 6})) {
        location.hash = ""; await settled(); all(".plot a")[bar].click(); await settled();
        all("details").forEach(each => each.open = true);
        const wrong = all("td[class]").map(td => Math.abs(td.firstChild.data - td.children[0].innerText));
        const listed = all(".listing table").map(table =>
            [0, 2].map(at => table.rows[at].innerText.trim().split(/\\s+/)));
        seen[name] = {wrong, listed, facts: texts(".facts dd"), reason: texts(".reason"),
            messages: texts("pre"), attributes: texts(".settings")};
    }
    return seen"""
    return layers.found_by(program("chromium"), script)


def test_the_summary_says_what_was_tested_on_which_device_and_how_many_ran(summary):
    assert summary["title"] == "model.mod.py on npu:run"
    assert summary["facts"][:3] == ["m1/model.mod.py, m2/model.mod.py", "npu:run", "tosa"]
    assert summary["facts"][4] == "10 of 10 ran on the device: 4 ok, 4 mismatch, 2 crashed"


def test_bars_are_numbered_by_their_layers_and_the_first_failing_one_is_named(summary, layers):
    assert summary["bars"] == ["10", "11", "12", "13", "14"] * 2
    assert summary["first"][0] == "Of 5 layers, 3 fail. The first is model_layer11_depthwise_conv_2d."
    assert "the first is model_layer11" in layers.ended.err and "first operation" not in summary["m1"]["reason"][0]


def test_sources_of_one_name_each_have_their_own_failure_folder_and_command(summary):
    assert (summary["m1"]["wrong"], summary["m2"]["wrong"]) == ([32], [16])
    first, second = (summary[name]["facts"] for name in ("m1", "m2"))
    assert all(mine != theirs for mine, theirs in zip(first, second, strict=True)) and len(first) == 3


def test_the_command_of_the_page_repeats_the_failure(summary):
    again = subprocess.run(summary["m2"]["facts"][2], shell=True, capture_output=True, text=True, cwd=ROOT)
    assert again.returncode == 1 and "1 of 160 values" in again.stdout


def test_scales_multipliers_and_shifts_can_be_read(summary):
    assert [["scale", "multiplier", "shift"], ["1", "0.265625", "1140850688", "32"]] in summary["m1"]["listed"]
    assert [["multiplier", "shift"], ["1", "1140850688", "32"]] in summary["m1"]["listed"]


def test_a_crash_shows_its_error_and_all_its_messages(summary):
    assert summary["crash"]["reason"][0].endswith("error: no table for RELU6")
    assert summary["crash"]["messages"][0].startswith("error: no table for RELU6\nunloading\nbye")
    assert summary["tips"][3] == "model_layer13_relu6: crashed, no result"
    assert any("error: no table for RELU6" in cause for cause in summary["causes"])


def test_known_failures_are_told_from_those_that_count(summary):
    assert summary["verdict"][0].startswith("The device fails 5 tests") and "1 known mismatch" in summary["tally"][0]
    assert summary["remarks"] == ["1 known failure did not count; the other 5 count."]
    assert [line.split()[0] for line in summary["lines"]] == ["model_layer14_relu", '"gone"', "model_layer12_relu"]
    assert "Known failures that now pass" in summary["heads"]


def test_the_filter_finds_a_group_by_its_heading_and_a_passing_layer_shows_its_attributes(summary):
    assert [name.split()[0] for name in summary["filtered"]] == ["model_layer13_relu6"] * 2
    assert "padding=SAME" in summary["passing"]["attributes"][0]


def test_on_a_phone_no_word_of_the_causes_breaks_and_the_wrong_value_is_in_view(layers, program):
    script = """const broken = [], walker = document.createTreeWalker(all(".causes")[0], NodeFilter.SHOW_TEXT);
        while (walker.nextNode()) for (const word of walker.currentNode.data.matchAll(/\\w+/g)) {
            const range = new Range();
            range.setStart(walker.currentNode, word.index);
            range.setEnd(walker.currentNode, word.index + word[0].length);
            if (range.getClientRects().length > 1) broken.push(word[0]);
        }
        const overflow = document.documentElement.scrollWidth > innerWidth;
        all(".plot a")[1].click(); await settled();
        const {x, y, width, height} = all("td[aria-selected]")[0].getBoundingClientRect();
        const seen = [2, width - 2].map(dx =>
            document.elementFromPoint(x + dx, y + height / 2)?.closest("td")?.ariaSelected);
        return [innerWidth, broken, overflow, seen]"""
    assert layers.found_by(program("chromium"), script, width=390) == [390, [], False, ["true", "true"]]


def test_every_square_of_an_overview_leads_to_its_own_value(tmp_path, program):
    script = """return all(".overview [data-go]").filter((_, at) => at % 37 == 0).map(square => {
        square.click();
        const [row, column, value, expected] = texts("output")[0].split("[")[1].match(/-?\\d+/g);
        const isOwn = row * 1024 + Number(column) == square.dataset.go
            && (value ^ expected) == square.dataset.go % 7 + 1;
        return [isOwn, texts("td[aria-selected] small").length + texts("output")[0].includes("lacks")];
    })"""
    assert Run(tmp_path, "large.mod.py").found_by(program("chromium"), script, "large") == [[True, 1]] * 28


def test_long_tensor_names_do_not_make_long_lines(layers):
    reduced = command.nnspec("reduce", "m1/model.mod.py", "--device", "npu:run", "--runs", 20, cwd=layers.folder)
    assert max(map(len, "".join([*layers.ended[1:], *reduced[1:]]).splitlines())) < 260
    assert LONG[:60] not in reduced.out + reduced.err
