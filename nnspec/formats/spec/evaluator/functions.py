"""The spec's own functions."""

from __future__ import annotations

from contextvars import copy_context
from dataclasses import dataclass, field
from typing import Any

from nnspec.formats.spec.evaluator.program import Program, builds
from nnspec.formats.spec.evaluator.scopes import RETURNED, UNBOUND, Evaluate, Frame, Namespace
from nnspec.formats.spec.evaluator.variables import storer
from nnspec.formats.spec.sandbox.classes import OwnFunction
from nnspec.formats.spec.sandbox.meter import Meter
from nnspec.formats.spec.syntax.tree import Construct, Token
from nnspec.model import limits
from nnspec.model.errors import suggestion

_CALLS_ON_A_STACK = 25


def _on_a_new_stack(body: Evaluate, frame: Frame) -> None:
    """Make a call on a new thread, as the recursion limit is per thread and is the calling program's to set."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as thread:
        thread.submit(copy_context().run, body, frame).result()


@dataclass
class Signature:
    names: list[str] = field(default_factory=list)
    """Every parameter, in the order of their slots."""
    positional: int = 0
    """How many of the first names take a positional argument."""
    by_keyword: dict[str, int] = field(default_factory=dict)
    rest: int | None = None
    """The position of `*args` among the names."""
    rest_keywords: int | None = None


@dataclass(eq=False, repr=False)
class Function(OwnFunction):
    name: str
    signature: Signature
    defaults: list[Any]
    """One for each parameter, UNBOUND where there is none."""
    variables: list[Any]
    body: Evaluate
    enclosing: Frame
    meter: Meter

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        plain = not keywords and len(arguments) == self.signature.positional == len(self.defaults)
        frame = [self.enclosing, None, *(arguments if plain else self._bind(arguments, keywords)), *self.variables]
        meter = self.meter
        meter.spend(len(frame))
        if meter.depth >= meter.limits.nesting:
            raise limits.exceeded("nesting", "the depth of calls")
        meter.depth += 1
        if meter.depth % _CALLS_ON_A_STACK:
            self.body(frame)
        else:
            meter.spend(100)
            _on_a_new_stack(self.body, frame)
        meter.depth -= 1
        return frame[RETURNED]

    def _bind(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> list[Any]:
        signature, values = self.signature, self.defaults.copy()
        given = min(len(arguments), signature.positional)
        values[:given] = arguments[:given]
        if signature.rest is not None:
            values[signature.rest] = arguments[given:]
        elif len(arguments) > given:
            raise TypeError(f"{self.name}() takes at most {given} positional arguments, but got {len(arguments)}")
        if signature.rest_keywords is not None:
            values[signature.rest_keywords] = {}
        for name, value in keywords.items():
            if name in signature.by_keyword:
                if signature.by_keyword[name] < given:
                    raise TypeError(f'{self.name}() got two values for "{name}"')
                values[signature.by_keyword[name]] = value
            elif signature.rest_keywords is not None:
                values[signature.rest_keywords][name] = value
            else:
                raise TypeError(f'{self.name}() has no parameter "{name}"{suggestion(name, signature.by_keyword)}')
        if missing := [name for name, value in zip(signature.names, values, strict=True) if value is UNBOUND]:
            raise TypeError(f"{self.name}() needs a value for {', '.join(missing)}")
        return values


def _signature(program: Program, parameters: Construct) -> tuple[Signature, list[Evaluate | None]]:
    signature = Signature()
    defaults: list[Evaluate | None] = []
    past_star = False
    for parameter in parameters.children:
        parts = [part for part in parameter.children if part]
        marker = parts.pop(0).value if parts[0].type != "NAME" else ""
        if signature.rest_keywords is not None or (past_star and marker in ("*", "/")):
            raise program.refuse("these parameters are out of order", parameter)
        past_star |= marker in ("*", "**")
        if marker == "/":
            signature.by_keyword.clear()
        if not parts:
            continue
        name, position = parts[0].value, len(signature.names)
        has_default = len(parts) > 2 and parts[-2].value == "="
        if name in signature.names:
            raise program.refuse(f'two parameters are named "{name}"', parameter)
        if (marker and has_default) or (not past_star and not has_default and defaults and defaults[-1]):
            raise program.refuse(f'"{name}" {"cannot have" if marker else "needs"} a default', parameter)
        signature.names.append(name)
        signature.positional += not past_star
        defaults.append(program.build(parts[-1]) if has_default else None)
        if marker == "*":
            signature.rest = position
        elif marker == "**":
            signature.rest_keywords = position
        else:
            signature.by_keyword[name] = position
    return signature, defaults


def _function(program: Program, name: str, parameters: Construct, block: Construct) -> Evaluate:
    signature, defaults = _signature(program, parameters)
    program.size += 10 + len(defaults)
    scope = Namespace.of_function(program.scope, signature.names, block)
    with program.inside(scope, in_loop=False):
        body = program.build(block)
    variables = [UNBOUND] * (len(scope.slots) - len(defaults))

    def define(frame: Frame) -> Function:
        values = [default(frame) if default else UNBOUND for default in defaults]
        return Function(name, signature, values, variables, body, frame, program.meter)

    return define


@builds("lambda")
def _lambda(program: Program, node: Construct) -> Evaluate:
    parameters, result = node.children
    keyword = Token("RETURN", "return", program.start_of(result))
    return _function(
        program, "<lambda>", parameters, Construct("block", [Construct("return_statement", [keyword, result])])
    )


@builds("definition")
def _definition(program: Program, node: Construct) -> Evaluate:
    name, parameters, _annotation, block = node.children
    define = _function(program, name.value, parameters, block)
    store = storer(program, name)
    return lambda frame: store(frame, define(frame))
