"""The modules that a spec may import."""

from __future__ import annotations

import copy
import functools
import itertools
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from nnspec.formats.spec.sandbox import arrays, attributes, collections, meter, randomness
from nnspec.formats.spec.sandbox.operators import BINARY, COMPARISONS, UNARY, get_item
from nnspec.formats.spec.sandbox.values import (
    Builtin,
    Contest,
    Guarded,
    Module,
    Stream,
    builtins,
    lazy,
    listed,
    reading,
)
from nnspec.model.errors import InvalidError

_MATH_OF_FLOATS = (
    "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh degrees erf erfc exp exp2 expm1 fabs floor "
    "fmod frexp gamma isclose isfinite isinf isnan ldexp lgamma log log10 log1p log2 modf pow radians remainder sin "
    "sinh sqrt tan tanh trunc"
)


def _counting(function: Callable[..., int], bits: Callable[..., int]) -> Guarded:
    """Guard a function of integers, given about the least size of its result."""

    def guarded(*values: Any) -> Any:
        meter.reserve_bits(bits(*map(int, values)))
        return reading(function)(*values)

    return guarded


def _arrangement_bits(n: int, k: int | None = None) -> int:
    return 0 if k is not None and k > n else (n if k is None else k) * max(n.bit_length() - 3, 1)


def _selection_bits(n: int, k: int) -> int:
    k = min(k, n - k)
    return k * (n // k).bit_length() // 2 if k > 0 else 0


def _pairwise(function: Callable[[int, int], int], start: int) -> Guarded:
    return lambda *values: functools.reduce(
        _counting(function, lambda *pair: max(map(int.bit_length, pair))), values, start
    )


def _math() -> dict[str, Any]:
    functions = {
        **{name: getattr(math, name) for name in _MATH_OF_FLOATS.split()},
        **{name: reading(getattr(math, name)) for name in ("dist", "fsum", "hypot")},
        "comb": _counting(math.comb, _selection_bits),
        "factorial": _counting(math.factorial, _arrangement_bits),
        "gcd": _pairwise(math.gcd, 0),
        "isqrt": _counting(math.isqrt, int.bit_length),
        "lcm": _pairwise(math.lcm, 1),
        "perm": _counting(math.perm, _arrangement_bits),
        "prod": lambda items, /, *, start=1: functools.reduce(BINARY["*"], Stream(items), start),
    }
    return builtins(functions) | {name: getattr(math, name) for name in ("e", "inf", "nan", "pi", "tau")}


def _chained(iterables: Iterable[Any]) -> Stream:
    return Stream(itertools.chain.from_iterable(Stream(iterables)))


def _count(start: Any = 0, step: Any = 1) -> Stream:
    return Stream(itertools.accumulate(itertools.repeat(step), BINARY["+"], initial=start))


def _product(*iterables: Any, repeat: int = 1) -> Stream:
    meter.reserve(max(len(iterables), 1) * int(repeat))
    return Stream(itertools.product(*map(listed, iterables), repeat=repeat))


def _arranging(function: Callable[..., Iterator[Any]]) -> Guarded:
    def guarded(iterable: Any, r: int | None = None) -> Stream:
        meter.reserve(int(r or 0))
        items = listed(iterable)
        # Finding the next arrangement can take a pass over all the items.
        return Stream(meter.reserve(len(items) // 16) or each for each in function(items, r))  # type: ignore[func-returns-value]

    return guarded


def _group_by(iterable: Any, key: Any = None) -> Stream:
    contest = Contest()
    groups = itertools.groupby(Stream(iterable), lambda item: contest(item if key is None else key(item)))
    return Stream((value, Stream(group)) for value, group in groups)


def _filtering(function: Callable[..., Iterator[Any]]) -> Guarded:
    return lambda predicate, items, /: Stream(function(predicate, Stream(items)))


def _itertools() -> dict[str, Any]:
    arranging = ("combinations", "combinations_with_replacement", "permutations")
    functions: dict[str, Guarded] = {
        **{name: lazy(getattr(itertools, name)) for name in ("cycle", "pairwise", "repeat", "zip_longest")},
        **{name: _arranging(getattr(itertools, name)) for name in arranging},
        **{name: _filtering(getattr(itertools, name)) for name in ("dropwhile", "filterfalse", "takewhile")},
        "accumulate": lazy(
            lambda iterable, func=None, *, initial=None: itertools.accumulate(
                iterable, func or BINARY["+"], initial=initial
            )
        ),
        "compress": lazy(lambda data, selectors: itertools.compress(Stream(data), selectors)),
        "count": _count,
        "groupby": _group_by,
        "islice": lazy(lambda items, /, *bounds: itertools.islice(Stream(items), *bounds)),
        "product": _product,
        "starmap": lazy(lambda function, items, /: (function(*listed(each)) for each in items)),
    }
    chain = Builtin("chain", lambda *iterables: _chained(iterables), members=builtins({"from_iterable": _chained}))
    return builtins(functions) | {"chain": chain}


def _partial(function: Any, /, *bound: Any, **preset: Any) -> Builtin:
    def call(*arguments: Any, **keywords: Any) -> Any:
        meter.current().spend(1 + len(bound) + len(preset))
        return function(*bound, *arguments, **preset | keywords)

    return Builtin("partial", call)


def _functools() -> dict[str, Any]:
    return builtins(
        {
            "partial": _partial,
            "reduce": lambda function, items, /, *initial: functools.reduce(function, Stream(items), *initial),
        }
    )


def _getter(name: str, get: Guarded) -> Guarded:
    def make(first: Any, /, *more: Any) -> Builtin:
        keys = (first, *more)
        return Builtin(
            name, lambda value: tuple(get(value, key) for key in Stream(keys)) if more else get(value, first)
        )

    return make


def _operator() -> dict[str, Any]:
    symbols = BINARY | COMPARISONS
    names = "add + sub - mul * truediv / floordiv // mod % pow ** and_ & or_ | xor ^ lt < le <= eq == ne != ge >= gt >"
    words = names.split()
    functions: dict[str, Guarded] = {
        name: symbols[symbol] for name, symbol in zip(words[::2], words[1::2], strict=True)
    }
    functions |= {"neg": UNARY["-"], "not_": UNARY["not"]}
    functions |= {"itemgetter": _getter("itemgetter", get_item), "attrgetter": _getter("attrgetter", attributes.get)}
    return builtins(functions)


def _copy() -> dict[str, Any]:
    def shallow_copy(x: Any) -> Any:
        meter.reserve(meter.length(x))
        return copy.copy(x)

    def deep_copy(x: Any) -> Any:
        meter.current().spend(meter.weigh(x))
        return copy.deepcopy(x)

    return builtins({"copy": shallow_copy, "deepcopy": deep_copy})


def _sys() -> dict[str, Any]:
    float_info = {name: getattr(sys.float_info, name) for name in ("epsilon", "max", "min")}
    streams = {name: Module(f"sys.{name}", {}) for name in ("stderr", "stdout")}  # to name in a call of print
    return {"float_info": Module("sys.float_info", float_info), "maxsize": (1 << 63) - 1, **streams}


_STATELESS = {
    "__future__": dict.fromkeys(("absolute_import", "annotations", "division", "print_function", "unicode_literals")),
    "collections": collections.MODULE,
    "copy": _copy(),
    "functools": _functools(),
    "itertools": _itertools(),
    "math": _math(),
    "operator": _operator(),
    "sys": _sys(),
}
_STATEFUL: dict[str, Callable[[], Module]] = {
    "numpy": lambda: arrays.module(randomness.numpy_module()),
    "random": randomness.python_module,
}


class Importer:
    """The modules of one run, so that no spec sees another's random state."""

    def __init__(self) -> None:
        self._loaded: dict[str, Module] = {}

    def has(self, dotted_name: str) -> bool:
        return dotted_name.partition(".")[0] in (*_STATELESS, *_STATEFUL)

    def load(self, dotted_name: str) -> Module:
        name, *below = dotted_name.split(".")
        if not self.has(name):
            allowed = ", ".join(sorted({*_STATELESS, *_STATEFUL} - {"__future__"}))
            own = f"a file {name}.py beside it or in a folder given with -I"
            raise InvalidError(f'a spec cannot import "{name}", only {allowed}, and {own}')
        if name not in self._loaded:
            self._loaded[name] = _STATEFUL[name]() if name in _STATEFUL else Module(name, _STATELESS[name])
        module = functools.reduce(attributes.get, below, self._loaded[name])
        if not isinstance(module, Module):
            raise InvalidError(f'"{dotted_name}" is not a module')
        return module
