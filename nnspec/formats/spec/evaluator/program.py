"""What the closures of one spec share while they are built and while they run."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from nnspec.formats.spec.evaluator.scopes import Evaluate, Namespace
from nnspec.formats.spec.sandbox.meter import Meter
from nnspec.formats.spec.sandbox.values import Module
from nnspec.formats.spec.syntax.parser import parse
from nnspec.formats.spec.syntax.tree import Script, Syntax, Token, first_offset
from nnspec.model import limits
from nnspec.model.errors import Error, InvalidError, suggestion

if TYPE_CHECKING:
    from nnspec.formats.spec.sandbox.modules import Importer

Builder = TypeVar("Builder", bound=Callable[..., Evaluate])

_BUILDING_MODULES = ("statements", "formulas", "comprehensions", "functions", "imports", "classes")
_IMPLICIT_IMPORTS = {"math": "math", "np": "numpy"}  # the generators of Android 9 and 10 leaked these into specs
_REFUSED_BUILTINS = (  # noqa: SIM905
    "__builtins__ __file__ __import__ breakpoint bytearray bytes compile complex delattr dir eval exec exit frozenset "
    "globals hash id input locals memoryview object open quit setattr super vars"
).split()


class _Builders(dict[str, Callable[..., Evaluate]]):
    """The closure builders by rule. Their modules load on demand, as most specs need only the first few."""

    def __missing__(self, kind: str) -> Callable[..., Evaluate]:
        for module in _BUILDING_MODULES:
            import_module(f"{__package__}.{module}")
            if kind in self:
                return self[kind]
        raise KeyError(kind)


_BUILDERS = _Builders()


def builds(*kinds: str) -> Callable[[Builder], Builder]:
    """Register the function that turns these rules or tokens of the grammar into a closure."""

    def register(builder: Builder) -> Builder:
        _BUILDERS.update(dict.fromkeys(kinds, builder))
        return builder

    return register


@dataclass(eq=False, repr=False)
class Imports:
    """What a spec and its own modules may import, and have imported."""

    folders: Sequence[Path]
    vocabulary: Mapping[str, Any]
    loaded: dict[str, Module] = field(default_factory=dict)

    @cached_property
    def library(self) -> Importer:
        from nnspec.formats.spec.sandbox.modules import Importer  # most specs import nothing

        return Importer()


class Program:
    """A spec, or a module of the user's that it imports."""

    def __init__(self, script: Script, predefined: Mapping[str, Any], meter: Meter, imports: Imports) -> None:
        self.script, self.meter, self.imports = script, meter, imports
        self.predefined = predefined
        self.globals = dict(predefined)

        self.scope: Namespace | None = None
        self.in_loop = False
        self.repeats = False
        """Whether the code being built can run more than once."""
        self.size = 0
        """The pieces of syntax built so far, for the steps that a block costs."""
        self.offset = 0
        """The offset of the latest token, for syntax that has none of its own."""

        self.assigned: set[str] = set()
        self.first_uses: dict[str, int] = {}
        self.used_too_early: set[str] = set()

    def run(self) -> None:
        self.build(parse(self.script))([None, None])

    def build(self, syntax: Syntax) -> Evaluate:
        self.size += 1
        if type(syntax) is Token:
            self.offset = syntax.offset
        return _BUILDERS[syntax.type](self, syntax)

    def start_of(self, syntax: Syntax) -> int:
        return first_offset(syntax, self.offset)

    def refuse(self, message: str, syntax: Syntax) -> InvalidError:
        return self.script.error(message, self.start_of(syntax))

    @contextmanager
    def inside(self, scope: Namespace | None, *, in_loop: bool) -> Iterator[None]:
        """Build the body of a loop, a function or a comprehension."""
        outside = self.scope, self.in_loop, self.repeats
        self.scope, self.in_loop, self.repeats = scope, in_loop, True
        yield
        self.scope, self.in_loop, self.repeats = outside

    def located(self, error: Exception, offset: int) -> Error:
        """Whatever went wrong in the spec, as one of our errors, with this place unless it has one."""
        if isinstance(error, RecursionError):
            error = limits.exceeded("nesting", "the depth of calls or expressions")
        elif isinstance(error, MemoryError):
            error = limits.exceeded("value_size", "a value that does not fit in memory")
        elif not isinstance(error, Error):
            error = InvalidError(f"{type(error).__name__}: {error}"[:300].removesuffix(": "))
        error.location = error.location or self.script.location(offset)
        return error

    def unassigned(self, name: str, offset: int) -> Any:
        """The value of a global name that the spec has not assigned, or has deleted."""
        if name in self.predefined:
            return self.predefined[name]
        if name in _IMPLICIT_IMPORTS:
            return self.imports.library.load(_IMPLICIT_IMPORTS[name])
        if name in _REFUSED_BUILTINS:
            raise self.script.error(f'a spec cannot use "{name}"', offset)
        known = {*self.globals, *self.predefined, *_IMPLICIT_IMPORTS}
        others = [
            f'"{other}" (line {self.script.location(use).line})'
            for other, use in self.first_uses.items()
            if other != name and other not in known and (other not in self.assigned or other in self.used_too_early)
        ]
        rest = f", nor {'is' if len(others) == 1 else 'are'} {', '.join(others)}" if others else suggestion(name, known)
        raise self.script.error(f'"{name}" is not defined{rest}', offset)
