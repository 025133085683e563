"""The parser runs on tables that Lark made, and must build the trees that Lark itself builds."""

import random
from functools import cache
from pathlib import Path

import lark
import pytest

from nnspec.formats.own_folders import data_folder
from nnspec.formats.spec.syntax import parser, tables
from nnspec.formats.spec.syntax.lexer import Lexer
from nnspec.formats.spec.syntax.tree import Construct, Script
from nnspec.model.errors import InvalidError

FIXTURES = Path(__file__).parent / "fixtures"
TEXTS = (FIXTURES / "scripts.txt").read_text("utf-8").split("\n---\n")
TEXTS += [path.read_text("utf-8") for path in sorted(FIXTURES.glob("*.mod.py"))]
TEXTS += ["", "from a.b import (c as d, e,)\nimport f.g as h\nfrom i import *\nx: int\ny: int = z[::, 1:, :2:3]"]


@cache
def oracle():
    loaded = tables.load()
    own = lark.Lark(
        (data_folder("grammar") / "spec.lark").read_text("utf-8"), parser="lalr", lexer="basic", tree_class=Construct
    )
    return own, Lexer(loaded["fixed"], loaded["patterns"])


def by_lark(script):
    own, lexer = oracle()
    walker = own.parse_interactive()
    for token in lexer.tokens(script, script.text, 0):
        try:
            tree = walker.feed_token(token)
        except lark.UnexpectedToken:
            raise script.error("", token.offset) from None
    return tree


def plain(syntax):
    parts, pending = [], [syntax]
    while pending:
        if isinstance(part := pending.pop(), Construct):
            parts.append((str(part.type), len(part.children)))
            pending += part.children
        else:
            parts.append(part and (part.type, part.value, part.offset))
    return parts


def outcome(parse, text):
    try:
        return plain(parse(Script(text, Path("spec.mod.py"))))
    except InvalidError as error:
        return error.location


@pytest.mark.parametrize("index", range(len(TEXTS)))
def test_trees_and_the_places_of_errors_are_larks(index):
    text, chance = TEXTS[index], random.Random(index)
    cuts = [chance.randint(0, len(text)) for _ in range(10)]
    for each in [text, *(text[:at] + text[at + chance.randint(1, 4) :] for at in cuts)]:
        assert outcome(parser.parse, each) == outcome(by_lark, each)


def test_the_tables_are_kept_and_may_be_damaged(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    states = tables.load()["states"]
    (kept,) = (tmp_path / "nnspec").iterdir()
    whole = kept.read_bytes()
    kept.write_bytes(whole[:1000])
    assert len(tables.load()["states"]) == len(states)
    monkeypatch.setattr("nnspec.formats.spec.syntax.table_maker.tables_of", None)
    assert len(tables.load()["states"]) == len(states)
