"""An example: values for a model, and the variations to make of it."""

# ruff: noqa: N802, N803 - the names that specs use are AOSP's

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

from nnspec.formats.spec.sandbox import meter
from nnspec.formats.spec.sandbox.values import Exposed, listed
from nnspec.formats.spec.vocabulary import session
from nnspec.formats.spec.vocabulary.converters import (
    ACTIVATIONS,
    ActivationConverter,
    AxisConverter,
    DataLayoutConverter,
    DataTypeConverter,
)
from nnspec.formats.spec.vocabulary.models import Model
from nnspec.formats.spec.vocabulary.operands import operands
from nnspec.formats.spec.vocabulary.types import as_written
from nnspec.formats.spec.vocabulary.variations import ParameterAsInputConverter, RelaxedModeConverter, Variation
from nnspec.model.errors import InvalidError, Location, require, suggestion

_NAMED = (DataTypeConverter, RelaxedModeConverter, DataLayoutConverter, ActivationConverter, ParameterAsInputConverter)
_CONVERTERS_BY_WORD: dict[str, Any] = {word: converter for converter in _NAMED for word in converter.words}


class Feed(NamedTuple):
    """Values for the inputs and for the outputs: each a dict by operand, or one value for all of them."""

    inputs: Any
    outputs: Any
    location: Location


class Example(Exposed):
    readable = ("name", "model")

    def __init__(self, *feeds: Any, model: Any = None, name: Any = None) -> None:
        state = session.current()
        require(model is not None or state.models, "an Example needs a Model before it")
        require(model is None or type(model) is Model, f"model must be a Model, not a {type(model).__name__}")
        meter.current().spend(50 * (1 + len(feeds)))
        self.model: Model = state.models[-1] if model is None else model
        self.name = session.optional_name(name)
        self.location = meter.here()
        self.feeds = [self._feed(feed) for feed in feeds]
        self.variations: list[tuple[Variation, ...]] = []
        self.tolerance: float = 0
        self.expect_failure = False
        self.vary_lifetimes = True
        state.examples.append(self)

    def _feed(self, feed: Any) -> Feed:
        if isinstance(feed, dict):
            values = {operand: feed[operand] for operand in operands(feed)}
            return Feed(values, values, self.location)
        require(type(feed) in (list, tuple) and len(feed) == 2, "Example takes dicts, or pairs of inputs and outputs")
        return Feed(feed[0], feed[1], self.location)

    def AddVariations(self, *variations: Any, includeDefault: Any = True, defaultName: Any = None) -> Self:
        default = [Variation(defaultName)] if includeDefault else []
        self.variations.append((*default, *map(_variation, variations)))
        return self

    def _add(self, variations: Iterable[Variation], targets: Any, default: Any = False, name: Any = None) -> Self:
        identified = [variation.Identify(targets) for variation in variations]
        return self.AddVariations(*identified, includeDefault=default, defaultName=name)

    def AddNchw(self, *targets: Any, includeDefault: Any = True, defaultName: Any = "nhwc") -> Self:
        return self._add([DataLayoutConverter("nchw")], targets, includeDefault, defaultName)

    def AddRelaxed(self, isRelaxed: Any = True, includeDefault: Any = True, defaultName: Any = None) -> Self:
        return self._add([RelaxedModeConverter(isRelaxed)], None, includeDefault, defaultName)

    def AddInput(self, *targets: Any, includeDefault: Any = True, defaultName: Any = None) -> Self:
        return self._add([ParameterAsInputConverter()], targets, includeDefault, defaultName)

    def AddRelu(self, *targets: Any, includeDefault: Any = True, defaultName: Any = None) -> Self:
        return self._add([ActivationConverter("relu")], targets, includeDefault, defaultName)

    def AddAllActivations(self, *targets: Any) -> Self:
        return self._add(map(ActivationConverter, ACTIVATIONS), targets)

    def AddAxis(self, axis: Any, *targets: Any, includeDefault: Any = True, defaultName: Any = None) -> Self:
        origin, rank = _axis_and_rank(targets)
        converters = [AxisConverter(origin, each, rank) for each in _one_or_more(axis)]
        return self._add(converters, targets, includeDefault, defaultName)

    def AddAllPositiveAxis(self, *targets: Any) -> Self:
        return self.AddAxis(range(_axis_and_rank(targets)[1]), *targets, includeDefault=False)

    def AddAllAxis(self, *targets: Any) -> Self:
        _, rank = _axis_and_rank(targets)
        return self.AddAxis(range(-rank, rank), *targets, includeDefault=False)

    def AddDims(self, dims: Any, *targets: Any, includeDefault: Any = True, defaultName: Any = None) -> Self:
        origin, rank = _axis_and_rank(targets)
        others = [axis for axis in range(rank) if axis != origin]
        converters = [AxisConverter(origin, origin, rank, others[: rank - kept]) for kept in _one_or_more(dims)]
        return self._add(converters, targets, includeDefault, defaultName)

    def AddAllDims(self, *targets: Any) -> Self:
        return self.AddDims(range(_axis_and_rank(targets)[1], 0, -1), *targets, includeDefault=False)

    def AddAllDimsAndPositiveAxis(self, *targets: Any) -> Self:
        return self._add_ranks_and_axes(targets, negative=False)

    def AddAllDimsAndAxis(self, *targets: Any) -> Self:
        return self._add_ranks_and_axes(targets, negative=True)

    def _add_ranks_and_axes(self, targets: Any, negative: bool) -> Self:
        origin, rank = _axis_and_rank(targets)
        converters = [
            AxisConverter(origin, spelling, rank, range(dropped))
            for dropped in range(rank)
            for axis in range(dropped, rank)
            for spelling in ((axis, axis - rank) if negative else (axis,))
        ]
        return self._add(converters, targets)

    def WithMultinomialDistributionTolerance(self, expectedTolerance: Any) -> Self:
        require(not self.expect_failure, "an example that is expected to fail has no distribution")
        self.tolerance = as_written(expectedTolerance)
        return self

    def ExpectFailure(self) -> Self:
        require(self.tolerance == 0, "an example with a distribution cannot be expected to fail")
        self.expect_failure = True
        return self

    def DisableLifeTimeVariation(self) -> Self:
        self.vary_lifetimes = False
        return self

    def DisableDynamicOutputShapeVariation(self) -> Self:
        """A method of Android 11. The harness makes that variation, so nothing here changes."""
        return self


def set_version(ver: Any, *test_names: Any) -> None:
    require(all(type(name) is str for name in test_names), "SetVersion takes a version and the names of tests")
    session.current().versions_by_test.update(dict.fromkeys(test_names, session.optional_version(ver)))


def _variation(value: Any) -> Variation:
    """A variation, a word for one, or a word followed by the operands to vary."""
    if isinstance(value, Variation):
        return value
    word, *targets = value if type(value) in (list, tuple) and value else [value]
    require(type(word) is str, f"expected a variation, found a {type(word).__name__}")
    if word.lower() not in _CONVERTERS_BY_WORD:
        raise InvalidError(f'"{word[:60]}" is not a variation{suggestion(word, _CONVERTERS_BY_WORD)}')
    variation: Variation = _CONVERTERS_BY_WORD[word.lower()](word)
    return variation.Identify(*targets)


def _one_or_more(value: Any) -> list[Any]:
    return [value] if type(value) is int else listed(value)


def _axis_and_rank(targets: Any) -> tuple[int, int]:
    """The axis and the tensors' common rank. The axis is the INT32 among the targets, or else the last."""
    axes = [target.value[0] for target in operands(targets) if target.type.type == "INT32"]
    ranks = {len(target.type.shape) for target in targets if target.type.type != "INT32"}
    require(len(ranks) == 1, "varying the axis needs tensors of one rank")
    axis, rank = axes[-1] if axes else -1, ranks.pop()
    return axis + rank if axis < 0 else axis, rank
