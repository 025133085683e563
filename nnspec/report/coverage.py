"""What a suite has of each operator, aspect by aspect, and what the declarations allow that it lacks."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from nnspec.graph import flow
from nnspec.judge.outcome import Findings
from nnspec.model.dtypes import DType, TosaType
from nnspec.model.graph import Operation, OperatorSet
from nnspec.model.testcase import TestCase
from nnspec.operators import nnapi, tosa
from nnspec.operators.nnapi.settings import settings_of
from nnspec.operators.nnapi.signatures import in_words
from nnspec.operators.nnapi.types import QUANT8
from nnspec.operators.tosa.profiles import DRAFT
from nnspec.operators.tosa.signature import WHOLE_SHAPE
from nnspec.runtime.plan import validate

Aspects: TypeAlias = Iterator[tuple[str, Any]]

_ZERO_POINTS = ("least", "middle", "greatest", "other")
_USUAL_RANKS = range(1, 6)
_STEPS = {"stride": (1, 2, 3), "dilation": (1, 2, 3), "pad": (0, 1, 2), "out_pad": (-1, 0, 1)}
"""The values that are worth a test, for TOSA's attributes, whose declarations list none."""


@dataclass(frozen=True)
class Use:
    """What one test has of one operator."""

    operator: str
    has: dict[str, list[str]]
    """The values of each aspect, such as the type or the stride."""
    follows: list[str]
    """The operators that compute its operands."""


@dataclass(frozen=True)
class Uses(Findings):
    """What one test has."""

    operator_set: str
    operators: list[Use]


def uses(test: TestCase) -> Uses:
    """What a test has of each operator. A test that must be refused covers nothing."""
    follows: dict[str, set[str]] = defaultdict(set)
    found: dict[str, dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
    aspects = _of_nnapi if test.graph.operator_set is OperatorSet.NNAPI else _of_tosa
    if not test.expect_failure:
        validate(test.graph)
        operations = test.graph.all_operations()
        producers = flow.producers(operations)
        for operation in operations:
            own = found[operation.operator]
            follows[operation.operator].update(producers[x].operator for x in operation.inputs if x in producers)
            for aspect, value in aspects(operation):
                own[aspect][_label(value)] = None
    listed = [
        Use(name, {aspect: list(values) for aspect, values in has.items()}, sorted(follows[name]))
        for name, has in found.items()
    ]
    return Uses(str(test.graph.operator_set), listed)


class AspectRow(NamedTuple):
    aspect: str
    has: list[str]
    lacks: list[str]


@dataclass
class Coverage:
    """What a suite has of one operator set."""

    operator_set: OperatorSet
    tests: Counter[str] = field(default_factory=Counter)
    pairs: set[tuple[str, str]] = field(default_factory=set)
    """Each producer and consumer of a tensor."""
    _has: dict[str, dict[str, set[str]]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(set)))

    def add(self, found: Uses) -> None:
        for use in found.operators:
            self.tests[use.operator] += 1
            self.pairs.update((producer, use.operator) for producer in use.follows)
            for aspect, values in use.has.items():
                self._has[use.operator][aspect].update(values)

    def consumers(self, producer: str) -> list[str]:
        return sorted(consumer for first, consumer in self.pairs if first == producer)

    @property
    def unused(self) -> list[str]:
        """The operators that no test has."""
        is_nnapi = self.operator_set is OperatorSet.NNAPI
        names = (
            nnapi.STANDARD
            if is_nnapi
            else [name for name, each in tosa.OPERATORS.items() if each.inputs and each.since != DRAFT]
        )
        return sorted(set(names) - self.tests.keys())

    def rows(self, name: str) -> Iterator[AspectRow]:
        allowed: dict[str, dict[str, None]] = defaultdict(dict)
        for aspect, value in (_nnapi_allows if self.operator_set is OperatorSet.NNAPI else _tosa_allows)(name):
            allowed[aspect][_label(value)] = None
        for aspect in dict.fromkeys([*allowed, *self._has[name]]):
            has = self._has[name][aspect]
            yield AspectRow(
                aspect, sorted(has, key=_in_order), [value for value in allowed[aspect] if value not in has]
            )


def _label(value: Any) -> str:
    if isinstance(value, Enum):
        return value.name.removeprefix("TENSOR_")
    return f"{value:g}" if isinstance(value, float) else str(value)


def _in_order(label: str) -> tuple[int, str]:
    return (int(label), "") if label.lstrip("-").isdecimal() else (1 << 64, label)


def _zero_point(value: int, dtype: DType) -> str:
    low, high = dtype.range
    return dict(zip((low, low + 128, high), _ZERO_POINTS, strict=False)).get(value, _ZERO_POINTS[-1])


def _of_nnapi(operation: Operation) -> Aspects:
    declaration = nnapi.OPERATORS[operation.operator]
    operands = declaration.operands(operation)
    main = declaration.main_operand(operation)
    yield "type", main.dtype
    if main.shape:
        yield "rank", len(main.shape)
    if main.dtype in QUANT8:
        yield "zero point", _zero_point(main.zero_point, main.dtype)
    settings = settings_of(operation)
    yield from (
        (in_words(role), settings[role])
        for role, slot, _ in operands
        if role in settings and _is_discrete(slot.options)
    )


def _is_discrete(options: tuple[Any, ...]) -> bool:
    return bool(options) and not isinstance(options[0], float)


def _nnapi_allows(name: str) -> Aspects:
    declaration = nnapi.OPERATORS[name]
    yield from (("type", dtype) for dtype in sorted(declaration.types, key=str))
    signatures = list(declaration.parameters.signatures(0))
    _, main = (*signatures[0].slots, *declaration.output_slots(1))[declaration.main]
    yield from (("rank", rank) for rank in _USUAL_RANKS if rank in main.ranks)
    yield from (("zero point", each) for each in _ZERO_POINTS if declaration.types & QUANT8)
    for role, slot in (slot for signature in signatures for slot in signature.slots if _is_discrete(slot[1].options)):
        yield from ((in_words(role), option) for option in slot.options[:4])


def _of_tosa(operation: Operation) -> Aspects:
    declaration = tosa.OPERATORS[operation.operator]
    for tensor in operation.inputs[:1]:
        yield "rank", len(tensor.shape)
    pairs = list(zip(declaration.inputs, operation.inputs, strict=False))
    yield from [("type", tensor.dtype) for _, tensor in pairs if tensor.dtype in declaration.types][:1]
    for operand, tensor in pairs:
        if operand.is_zero_point and tensor.data is not None and tensor.dtype is TosaType.INT8:
            yield in_words(operand.name), _zero_point(int(tensor.data.flat[0]), tensor.dtype)
    for attribute, value in operation.attributes.items():
        if attribute in _STEPS or isinstance(value, bool | str):
            yield from ((in_words(attribute), each) for each in np.ravel(value).tolist())


def _tosa_allows(name: str) -> Aspects:
    declaration = tosa.OPERATORS[name]
    yield from (("type", dtype) for dtype in declaration.types)
    if declaration.inputs and declaration.inputs[0].sizes in (WHOLE_SHAPE, ()):
        yield from (("rank", rank) for rank in _USUAL_RANKS)
    for operand in (each for each in declaration.inputs if each.is_zero_point):
        yield from ((in_words(operand.name), each) for each in _ZERO_POINTS)
    for attribute in declaration.attributes:
        yield from ((in_words(attribute.name), step) for step in _STEPS.get(attribute.name, ()))
