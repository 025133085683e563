"""Specs as people keep them: with modules of their own, and in other encodings."""

import sys

import pytest

import nnspec
from nnspec.model.errors import InvalidError, LimitError
from tests.support import command, specs

HELPER = """
from test_generator import Input, Model, Output

class Negation:
    def __init__(self, size):
        self.x, self.y = Input("x", ("TENSOR_INT32", [size])), Output("y", ("TENSOR_INT32", [size]))
        Model().Operation("NEG", self.x).To(self.y)
"""
BODY = "n = Negation(2)\nExample({n.x: [1, 2], n.y: [-1, -2]})\n"


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "helper.py").write_text(HELPER)
    (tmp_path / "t.mod.py").write_text(f"from helper import *\n{BODY}")
    return tmp_path / "t.mod.py"


def test_a_module_is_found_beside_the_spec_or_in_a_named_folder(spec):
    assert "-I" in command.nnspec("check", spec).err
    assert command.nnspec("check", spec, "-I", spec.parent / "lib").status == 0
    beside = spec.rename(spec.parent / "lib" / spec.name)
    [test] = nnspec.load(beside)
    assert nnspec.check(test)
    assert test.graph.operations[0].location[:2] == (beside.with_name("helper.py"), 7)


def test_a_module_runs_once_and_when_its_import_does(spec, capsys):
    (spec.parent / "loud.py").write_text("import loud\nprint('module')")
    spec.write_text(f"print('first')\nimport loud, loud as again\nfrom helper import Negation\n{BODY}")
    nnspec.load(spec, modules=[spec.parent / "lib"])
    assert capsys.readouterr().err.split() == ["first", "module"]


@pytest.mark.parametrize(
    ("code", "error"), [("while True: pass", LimitError), ("import os", InvalidError), ("open('x')", InvalidError)]
)
def test_a_module_is_held_as_a_spec_is(spec, code, error):
    spec.with_name("helper.py").write_text(f"\n{code}")
    with pytest.raises(error) as raised, nnspec.model.limits.applied(nnspec.Limits(steps=10_000)):
        nnspec.load(spec)
    assert (raised.value.location.path.name, raised.value.location.line) == ("helper.py", 2)
    assert raised.value.calls[-1].path == spec


def test_a_link_to_a_module_elsewhere_and_a_spec_in_memory_reach_nothing(spec, monkeypatch):
    inner = spec.parent / "inner"
    inner.mkdir()
    (inner / "helper.py").symlink_to(spec.parent / "lib" / "helper.py")
    with pytest.raises(InvalidError, match="link to another folder"):
        nnspec.load(spec.rename(inner / spec.name))
    monkeypatch.chdir(spec.parent / "lib")
    with pytest.raises(InvalidError, match="cannot import"):
        nnspec.loads(f"from helper import *\n{BODY}")


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("class A:\n def __eq__(self, other): return True", "__eq__"),
        ("class A(list): pass", "own"),
        ("class A: pass\nclass B(A, A): pass", "one base"),
        ("class A: pass\nA().kind", "no attribute"),
        ("np.abs(np.zeros(9), where=False)", "where"),
        ("slice(slice(1))", "slice"),
    ],
)
def test_what_would_not_mean_what_it_does_in_python_is_refused(code, words):
    with pytest.raises(InvalidError, match=words):
        specs.variables(code)


@pytest.mark.parametrize("wrapped", ["collections.deque([a])", "collections.defaultdict(list, {0: a})", "slice([a])"])
def test_a_deep_nest_is_freed_without_a_crash(tmp_path, wrapped):
    (tmp_path / "t.mod.py").write_text(f"import collections\na = 0\nfor _ in range(300000): a = {wrapped}\na = 0")
    assert command.nnspec("inspect", tmp_path / "t.mod.py").status == 2


def test_print_spells_out_what_a_terminal_would_obey(capsys):
    specs.variables('print("\\x1b]0;title\\x07\\té")')
    assert capsys.readouterr().err == "\\x1b]0;title\\x07\té\n"


def test_a_spec_is_decoded_by_its_coding_line():
    text = f"# coding: latin-1\n{HELPER}{BODY}".replace('"x"', '"é"')
    assert nnspec.loads(text.encode("latin-1"))[0].graph.inputs[0].name == "é"
    with pytest.raises(InvalidError, match="save the file as UTF-8"):
        nnspec.loads(text.replace("latin-1", "zlib").encode("latin-1"))


def test_loading_leaves_the_recursion_limit_alone(monkeypatch):
    monkeypatch.delattr(sys, "setrecursionlimit")
    assert nnspec.loads(f"def f(n): return 1 + f(n - 1) if n else 0\nf(90)\n{HELPER}{BODY}")
