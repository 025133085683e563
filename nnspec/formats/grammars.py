"""Parsers for the grammars in `grammar/`."""

from __future__ import annotations

import copy
import os
import zlib
from collections.abc import Callable
from importlib.resources import files
from operator import itemgetter
from pathlib import Path
from typing import Any

from lark import Lark
from lark.grammar import NonTerminal, Rule
from lark.parsers.lalr_analysis import Shift
from lark.parsers.lalr_parser_state import ParserState


def parser(name: str, **options: Any) -> Lark:
    """An LALR parser. Its tables take longer to build than a small file takes to convert, so they are cached."""
    grammar = files("nnspec.grammar").joinpath(f"{name}.lark").read_text(encoding="utf-8")
    folder = _private_folder()
    cache = folder is not None and str(folder / f"{name}-{zlib.crc32(grammar.encode()):08x}.lalr")
    return Lark(grammar, parser="lalr", cache=cache, **options)


class _Reduction:
    """A rule as Lark's parser needs it. Lark's own are hashed and compared by Python code, at every reduction."""

    def __init__(self, rule: Rule) -> None:
        self.expansion, self.origin = rule.expansion, NonTerminal(str(rule.origin.name))


def _passes_through(rule: Rule) -> bool:
    """Whether a rule's value is simply that of its only symbol, as with `?a: b`. Most reductions are of this kind."""
    is_single = len(rule.expansion) == 1 and not rule.expansion[0].name.startswith("_")
    return is_single and rule.options.expand1 and not rule.alias and not getattr(rule.expansion[0], "filter_out", False)


def starter(parser: Lark) -> Callable[[], ParserState[Any]]:
    """A function that begins a parse, to be fed tokens: anything with the `type` of one of the grammar's."""
    original: Any = parser.parse_interactive().parser_state.parse_conf
    reductions = {rule: _Reduction(rule) for rule in parser.rules}
    tables = copy.copy(original)
    tables.callbacks = {
        reduction: itemgetter(0) if _passes_through(rule) else original.callbacks[rule]
        for rule, reduction in reductions.items()
    }
    tables.states = {
        state: {
            str(symbol): (action, to if action is Shift else reductions[to]) for symbol, (action, to) in row.items()
        }
        for state, row in original.states.items()
    }
    return lambda: ParserState(tables, None)  # type: ignore[arg-type]


def _private_folder() -> Path | None:
    """Lark unpickles its cache, so it lives where only this user can write, or nowhere."""
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nnspec"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
        return folder if status.st_uid == os.getuid() and not status.st_mode & 0o077 else None
    except (OSError, RuntimeError, AttributeError):  # no home, or a system without user ids
        return None
