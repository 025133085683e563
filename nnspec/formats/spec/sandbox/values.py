"""The kinds of value that the sandbox adds to Python's own, and the wrappers that make a library function safe."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from nnspec.formats.spec.sandbox import meter
from nnspec.model.errors import InvalidError

Guarded: TypeAlias = Callable[..., Any]
"""A function that pays for its work before doing it, and returns only values that a spec may hold."""

_FREE = frozenset({float, bool, type(None)})


class Opaque:
    """A value that prints the same in every run, and is its own copy."""

    name: str

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lower()} {self.name}>"

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @property
    def weight(self) -> int:
        return len(self.name)


@dataclass(eq=False, repr=False)
class Module(Opaque):
    name: str
    members: Mapping[str, Any]


@dataclass(eq=False, repr=False)
class Builtin(Opaque):
    """A function, method or class that is not the spec's own. A spec never holds a bare Python callable."""

    name: str
    function: Guarded
    instances: type | None = None
    """The Python class that this builtin stands for, if it is one."""
    members: Mapping[str, Any] = field(default_factory=dict)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        try:
            return self.function(*arguments, **keywords)
        except TypeError as error:  # Python names our own function when the arguments do not fit it
            raise TypeError(re.sub(r"^[\w.<>]+\(\)", f"{self.name}()", str(error))) from None

    def __repr__(self) -> str:
        return f"<class '{self.name}'>" if self.instances else f"<built-in function {self.name}>"


def builtins(functions: Mapping[str, Guarded]) -> dict[str, Builtin]:
    return {name: Builtin(name, function) for name, function in functions.items()}


def no_instances(*_: Any) -> None:
    raise TypeError("a spec cannot call this class")


class Exposed:
    """An object of the vocabulary. A spec may use its capitalized methods, and the attributes that it lists."""

    readable: ClassVar[tuple[str, ...]] = ()
    writable: ClassVar[tuple[str, ...]] = ()

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def __copy__(self) -> Self:
        clone = object.__new__(type(self))
        vars(clone).update(vars(self))
        return clone

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        clone = memo[id(self)] = object.__new__(type(self))
        meter.current().spend(2 * meter.weigh(vars(self)))
        vars(clone).update(copy.deepcopy(vars(self), memo))
        return clone


class Stream(Opaque):
    """An iterator that pays for each item, so that no library can be kept busy by an endless one."""

    name = "iterator"

    def __init__(self, items: Iterable[Any]) -> None:
        self._items = iter(items)
        self._spend = meter.current().spend

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        item = next(self._items)
        self._spend(2 + len(item) if type(item) is tuple else 1)
        return item


class Set(set[Any]):
    """A set whose order is the same in every run. Python's depends on addresses and on a random hash of strings."""

    def __iter__(self) -> Iterator[Any]:
        members = list(super().__iter__())
        meter.reserve(len(members))
        if all(map(_hashes_alike, members)):
            return super().__iter__()
        return iter(sorted(members, key=repr))

    def __repr__(self) -> str:
        return f"{{{', '.join(map(repr, self))}}}" if self else "set()"

    def pop(self) -> Any:
        for member in self:
            self.remove(member)
            return member
        return super().pop()


def _hashes_alike(value: Any) -> bool:
    return all(map(_hashes_alike, value)) if isinstance(value, tuple) else isinstance(value, (int, float, np.number))


class Record(tuple[Any, ...]):
    """The base of what `namedtuple` makes."""

    __slots__ = ()
    fields: ClassVar[dict[str, int]]
    maker: ClassVar[Builtin]

    def __repr__(self) -> str:
        meter.weigh([type(self).__name__, *self.fields])
        values = (f"{name}={value!r}" for name, value in zip(self.fields, self, strict=True))
        return f"{type(self).__name__}({', '.join(values)})"


def admitted(result: Any) -> Any:
    """What a library has made, paid for, and in the form that a spec may hold."""
    kind = type(result)
    if kind in _FREE:
        return result
    if kind is int:
        meter.reserve_bits(result.bit_length())
    elif isinstance(result, (np.ndarray, np.generic)) and result.dtype.kind not in "biuf":
        raise InvalidError(f"a spec's arrays hold booleans, integers or floats, not {result.dtype}")
    elif kind is set:
        return admitted(Set(result))
    elif kind is not Stream and isinstance(result, Iterator):
        return Stream(result)
    else:
        meter.reserve(meter.length(result))
    return result


def weighed(value: Any) -> Any:
    """Pay for hashing a value, and return it."""
    if type(value) not in _FREE:
        meter.weigh_to_compare(value)
    return value


class Contest:
    """Pays for values, as they come, that will each be compared with the others."""

    def __init__(self) -> None:
        self._heaviest = self._largest_array = 0

    def __call__(self, value: Any) -> Any:
        if type(value) not in _FREE and not (type(value) is int and value.bit_length() < 32):
            weight, array = meter.weigh_to_compare(value)
            meter.reserve(max(array * self._heaviest, weight * self._largest_array))  # arrays broadcast
            self._heaviest, self._largest_array = max(self._heaviest, weight), max(self._largest_array, array)
        return value


def reading(function: Callable[..., Any], size: Callable[..., int] | None = None) -> Guarded:
    """Guard a function that may read and compare all of its arguments, or what its `key` makes of them.

    `size` takes the same arguments, and bounds the result or the work where the arguments alone do not.
    """

    def guarded(*arguments: Any, **keywords: Any) -> Any:
        meter.current().spend(10)
        if callable(key := keywords.get("key")):
            contest = Contest()
            keywords["key"] = lambda item: contest(key(item))
            meter.reserve(sum(map(meter.length, arguments)))
        else:
            meter.weigh_to_compare((*arguments, *keywords.values()))
        if size:
            meter.reserve(size(*arguments, **keywords))
        values = [map(Contest(), argument) if type(argument) is Stream else argument for argument in arguments]
        return admitted(function(*values, **keywords))

    return guarded


def shallow(function: Callable[..., Any]) -> Guarded:
    """Guard a function that goes through its arguments without looking into their items."""

    def guarded(*arguments: Any, **keywords: Any) -> Any:
        for argument in (*arguments, *keywords.values()):
            meter.reserve(meter.length(argument))
        return admitted(function(*arguments, **keywords))

    return guarded


def lazy(function: Callable[..., Iterable[Any]]) -> Guarded:
    """Guard a function whose iterator does a fixed amount of work for each item."""
    return lambda *arguments, **keywords: Stream(function(*arguments, **keywords))


def listed(items: Any = (), /) -> list[Any]:
    meter.reserve(meter.length(items))
    return list(items)


def make_slice(*bounds: Any) -> slice:
    """CPython frees a slice in a slice by recursion, which has no limit but the stack's end."""
    if slice in map(type, bounds):
        raise TypeError("a slice's bound cannot be a slice")
    return slice(*bounds)
