"""Lark's LALR parser for a grammar, written down as plain tables.

The form of Lark's rules and states is not part of its public interface, so `pyproject.toml` caps its version.
"""

from __future__ import annotations

from typing import Any

from lark import Lark, Token
from lark.grammar import Rule, Terminal

from nnspec.formats.spec.syntax.tables import Reduction, Tables


def tables_of(grammar: str) -> Tables:
    parser = Lark(grammar, parser="lalr", lexer="basic")
    terminals = sorted(parser.terminals, key=lambda terminal: (-terminal.priority, -len(terminal.pattern.value)))
    return Tables(
        fixed={each.pattern.value: str(each.name) for each in terminals if each.pattern.type == "str"},
        patterns={str(each.name): each.pattern.value for each in terminals if each.pattern.type == "re"},
        states=_states(parser),
        reductions=list(map(_reduction, parser.rules)),
    )


def _states(parser: Lark) -> list[dict[str, int]]:
    """The parser's states. Each is reached by the first run of symbols that is found to lead there."""
    rules = {rule: ~index for index, rule in enumerate(parser.rules)}
    numbers: dict[Any, int] = {}
    paths: list[tuple[str, ...]] = [()]
    states = []
    for path in paths:
        state: dict[str, int] = {}
        for symbol, (_, target) in _choices(parser, path).items():
            if target not in rules and target not in numbers:
                numbers[target] = len(paths)
                paths.append((*path, symbol))
            state[str(symbol)] = rules.get(target) or numbers[target]
        states.append(state)
    whole = states[0]["start"]
    states[whole] = {"$END": whole}
    return states


def _choices(parser: Lark, path: tuple[str, ...]) -> Any:
    if path == ("start",):
        return {}
    walker = parser.parse_interactive()
    for symbol in path:
        walker.feed_token(Token(symbol, ""))
    return walker.choices()


def _reduction(rule: Rule) -> Reduction:
    symbol, size, options = str(rule.origin.name), len(rule.expansion), rule.options
    node = rule.alias or symbol
    kind = None if node.startswith("_") else str(node)
    collapses = options.expand1 and not rule.alias
    children: list[int | None] = []
    offsets = iter(range(-size, 0))
    for is_left_out in options.empty_indices or [False] * size:
        offset = None if is_left_out else next(offsets)
        if offset is None or options.keep_all_tokens or not _is_punctuation(rule.expansion[offset]):
            children.append(offset)
    passes = size == 1 and children == [-1] and (not kind or (collapses and rule.expansion[0].name[0] != "_"))
    return symbol, size, kind, None if passes else children, collapses


def _is_punctuation(symbol: object) -> bool:
    return isinstance(symbol, Terminal) and symbol.filter_out
