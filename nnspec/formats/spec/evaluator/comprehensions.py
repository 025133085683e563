"""Comprehensions and generator expressions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from nnspec.formats.spec.evaluator import columns
from nnspec.formats.spec.evaluator.program import Program, builds
from nnspec.formats.spec.evaluator.scopes import UNBOUND, Evaluate, Frame, Namespace, Store, target_names
from nnspec.formats.spec.evaluator.variables import storer
from nnspec.formats.spec.sandbox import collections, meter
from nnspec.formats.spec.sandbox.values import Stream
from nnspec.formats.spec.syntax.tree import Construct


def _paid_list(items: Iterator[Any]) -> list[Any]:
    result = list(items)
    meter.reserve(len(result))
    return result


_COLLECTORS: dict[str, Callable[[Any], Any]] = {
    "generator": Stream,
    "list_comprehension": _paid_list,
    "set_comprehension": lambda items: collections.make_set(list(items)),
    "dict_comprehension": collections.make_dict,
}


class _Loop(NamedTuple):
    items: Evaluate
    store: Store
    conditions: list[Evaluate]


@builds(*_COLLECTORS)
def _comprehension(program: Program, node: Construct) -> Evaluate:
    element_node, *clauses = node.children
    offset = program.start_of(clauses[0])
    outermost = program.build(clauses[0].children[1])  # the only part that belongs to the enclosing scope
    targets = [clause.children[0] for clause in clauses if clause.type == "for_clause"]
    scope = Namespace.of(program.scope, [name for target in targets for name in target_names(target)])
    size_before = program.size
    loops: list[_Loop] = []
    with program.inside(scope, in_loop=False):
        for clause in clauses:
            if clause.type == "for_clause":
                target, items = clause.children
                loops.append(_Loop(program.build(items) if loops else outermost, storer(program, target), []))
            else:
                loops[-1].conditions.append(program.build(clause.children[0]))
        element = program.build(
            Construct("tuple", element_node.children) if element_node.type == "pair" else element_node
        )
    steps, spend = program.size - size_before, program.meter.spend
    collect, variables = _COLLECTORS[node.type], [UNBOUND] * len(scope.slots)

    def generate(frame: Frame, level: int, items: Iterable[Any]) -> Iterator[Any]:
        _, store, conditions = loops[level]
        inner = loops[level + 1].items if level + 1 < len(loops) else None
        try:
            for item in items:
                spend(steps)
                store(frame, item)
                if conditions and not all(condition(frame) for condition in conditions):
                    continue
                if inner:
                    yield from generate(frame, level + 1, inner(frame))
                else:
                    yield element(frame)
        except Exception as error:
            raise program.located(error, offset) from None

    is_plain = node.type == "list_comprehension" and len(clauses) == 1 and targets[0].type == "NAME"
    by_columns = is_plain and columns.is_arithmetic(element_node, steps)

    def evaluate(frame: Frame) -> Any:
        items = outermost(frame)
        if by_columns and (result := columns.evaluate(lambda column: element([frame, None, column]), items, steps)):
            return result
        return collect(generate([frame, None, *variables], 0, iter(items)))

    return evaluate
