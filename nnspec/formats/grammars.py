"""Parsers for the grammars in `grammar/`."""

from __future__ import annotations

from typing import Any

from lark import Lark

from nnspec.formats.own_folders import grammar_and_cache


def parser(name: str, **options: Any) -> Lark:
    """An LALR parser."""
    grammar, kept = grammar_and_cache(name, "lalr")
    return Lark(grammar, parser="lalr", cache=kept is not None and str(kept), **options)
