"""`random` and `numpy.random`. A generator that the spec does not seed starts from 0, so every run is the same."""

from __future__ import annotations

import random
from functools import cache, partial
from typing import Any

import numpy as np

from nnspec.formats.spec.sandbox import arrays, meter
from nnspec.formats.spec.sandbox.shapes import broadcast_size, size_of, volume
from nnspec.formats.spec.sandbox.values import Builtin, Guarded, Module, admitted, builtins, listed, reading

_SEEDING_STEPS = 1000  # a generator's state takes kilobytes


def _seed(value: Any) -> Any:
    meter.current().spend(_SEEDING_STEPS)
    return 0 if value is None else value


def _drawn(count: int) -> int:
    meter.reserve(count)
    meter.current().spend(4 * max(count, 0))
    return count


def _python_generator(x: Any = None) -> dict[str, Builtin]:
    generator = random.Random(_seed(x))

    def shuffle(items: Any) -> None:
        _drawn(meter.length(items))
        if type(items) is not list and not isinstance(items, np.ndarray):
            raise TypeError("shuffle takes a list")
        generator.shuffle(items)  # type: ignore[arg-type]

    def bits(count: int) -> int:
        meter.reserve_bits(count)
        return generator.getrandbits(count)

    def choices(population: Any, weights: Any = None, *, k: int = 1) -> Any:
        weights = None if weights is None else [float(weight) for weight in listed(weights)]
        return admitted(generator.choices(population, weights, k=_drawn(k)))

    def of_numbers(name: str) -> Guarded:
        def draw(*values: Any, **named: Any) -> Any:
            if not all(isinstance(each, (int, float, np.number)) for each in (*values, *named.values())):
                raise TypeError(f"{name} takes numbers")
            return admitted(getattr(generator, name)(*values, **named))

        return draw

    numeric = ("expovariate", "gauss", "normalvariate", "randint", "randrange", "triangular", "uniform")
    functions: dict[str, Guarded] = {
        **{name: of_numbers(name) for name in numeric},
        "choice": generator.choice,
        "choices": choices,
        "getrandbits": bits,
        "random": generator.random,
        "sample": lambda population, k: generator.sample(population, _drawn(k)),
        "seed": reading(lambda a=None: generator.seed(_seed(a))),
        "shuffle": shuffle,
    }
    return builtins(functions)


def python_module() -> Module:
    make = Builtin("Random", reading(lambda x=None: Module("Random", _python_generator(x))))
    return Module("random", _python_generator() | {"Random": make})


def _two_parameters(first: Any = 0, second: Any = 0, size: Any = None, *_: Any, **named: Any) -> int:
    parameters = (named.get(name) for name in ("low", "high", "loc", "scale"))
    return max(volume(size), broadcast_size(first, second, *parameters))


def _population(a: Any) -> int:
    return size_of(a) if np.ndim(a) else int(a)


_SHARED_SIZES: dict[str, arrays.Size | None] = {
    "choice": lambda a, size=None, replace=True, p=None: _population(a) + volume(size) * volume(np.shape(a)[1:]),
    "normal": _two_parameters,
    "permutation": _population,
    "random": lambda size=None, dtype=None: volume(size),
    "shuffle": None,
    "standard_normal": lambda size=None, dtype=None: volume(size),
    "uniform": _two_parameters,
}
_GENERATOR_SIZES = _SHARED_SIZES | {"integers": _two_parameters}
_LEGACY_SIZES = _SHARED_SIZES | {
    "rand": lambda *shape: volume(shape),
    "randint": _two_parameters,
    "randn": lambda *shape: volume(shape),
    "random_sample": _SHARED_SIZES["random"],
}


def _numpy_generator(legacy: bool, seed: Any = None) -> dict[str, Builtin]:
    @cache  # numpy.random is slow to import, and few specs use it
    def generator() -> Any:
        return (np.random.RandomState if legacy else np.random.default_rng)(_seed(seed))

    def call(name: str, /, *values: Any, **named: Any) -> Any:
        return getattr(generator(), name)(*values, **named)

    sizes = _LEGACY_SIZES if legacy else _GENERATOR_SIZES
    functions = {name: arrays.guard(partial(call, name), size) for name, size in sizes.items()}
    if legacy:
        functions["seed"] = arrays.guard(lambda seed=None: generator().seed(_seed(seed)))
    return builtins(functions)


def numpy_module() -> Module:
    def maker(name: str, legacy: bool) -> Guarded:
        return arrays.guard(lambda seed=None: Module(name, _numpy_generator(legacy, _seed(seed))))

    makers = {"RandomState": maker("RandomState", True), "default_rng": maker("Generator", False)}
    return Module("numpy.random", _numpy_generator(legacy=True) | builtins(makers))
