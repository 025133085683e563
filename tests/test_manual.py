"""The manual's commands and examples run, and its figures are the program's."""

import dataclasses
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import nnspec
from tests.support import arm
from tests.support.command import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"))


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    return tmp_path


def run_each(commands, folder):
    """A command must succeed, unless its comment says otherwise."""
    assert commands
    path = os.pathsep.join([str(Path(sys.executable).parent), str(arm.BIN), os.environ["PATH"]])
    for command in commands:
        ended = subprocess.run(command, shell=True, cwd=folder, env={**os.environ, "PATH": path}, capture_output=True)
        assert ended.returncode == command.endswith("# exits with 1"), f"{command}: {ended.stderr}"


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "sh")], ids=lambda page: page.name)
def test_the_commands_of_a_page_run_in_their_order(page, checkout, program):
    """The wheel has a test of its own, so nothing is installed here."""
    commands = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
    if any(command.startswith("cmake") for command in commands):
        program("cmake")
    run_each([command for command in commands if not command.startswith("pip install")], checkout)


@pytest.mark.parametrize("script", re.findall(r"`(\w+\.py)", (ROOT / "docs" / "performance.md").read_text()))
def test_the_benchmarks_start(script):
    """Their peers and inputs are not the project's."""
    if script != "example_generator.py":
        subprocess.run([sys.executable, ROOT / "benchmarks" / script, "--help"], check=True, capture_output=True)


def test_the_demos_commands_run(checkout):
    run_each(re.findall(r"(?m)^\t\$\(BIN\)/(nnspec .*)", (ROOT / "Makefile").read_text()), checkout)
    assert (checkout / "out" / "vts" / "blur.example.cpp").exists()


@pytest.mark.parametrize("code", blocks("docs/library.md", "python"), ids=lambda code: str(len(code)))
def test_the_librarys_examples_run(code, checkout):
    (checkout / "test_example.py").write_text(code)
    runner = ["-m", "pytest"] if "def test_" in code else []
    assert subprocess.run([sys.executable, *runner, "test_example.py"], cwd=checkout).returncode == 0


def test_the_stated_limits_are_the_defaults():
    page = (ROOT / "docs" / "command-line.md").read_text()
    for name, value in dataclasses.asdict(nnspec.Limits()).items():
        assert f"| `{name.replace('_', '-')}` | {value:,} |" in page


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
