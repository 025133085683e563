"""The choices that make one operation, steered toward the pairs of options that earlier operations have not had."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from nnspec.model.dtypes import Shape
from nnspec.model.graph import Value
from nnspec.operators.nnapi.operands import Slot

T = TypeVar("T")
Pick: TypeAlias = tuple[str, int]
"""A choice's name, and the number of the option that was taken."""

# Both sides of each power of two, with the lengths that hardware finds hardest first. There is an odd number of them.
_LENGTHS = (257, 17, 33, 64, 9, 255, 129, 128, 65, 63, 256, 16, 7, 31, 127, 8, 15, 32, 300)
_SUM_LENGTHS = (*_LENGTHS[:4], 4200, 1100, *_LENGTHS[4:])


class LongAxis(NamedTuple):
    """The one long axis of a test."""

    name: str
    length: int


@dataclass(frozen=True)
class Demand:
    """What is asked of an operation before it is drawn."""

    is_usual: bool = False
    """Whether to draw the shapes and attributes that real models have."""
    long_axis: LongAxis | None = None
    operands: Sequence[Value] = ()
    """The tensors of a network that it must read."""
    fixed: Mapping[str, Any] = field(default_factory=dict)
    """The choices that are already made, by name."""
    in_network: bool = False


class History:
    """The options that the operations of one operator and type have had so far."""

    def __init__(self, first_length: int) -> None:
        self._first_length = first_length
        self._untried: defaultdict[Pick, dict[Pick, float]] = defaultdict(dict)
        """For two picks, a number that starts at 1 and halves each time that they occur together."""
        self._turns: dict[str, int] = {}
        self._summed: set[str] = set()
        self.free_axes: set[str] = set()
        """The axes that have many lengths in real models. A filter whose side is long is not a usual one."""

    def coverage_penalty(self, pick: Pick, beside: Sequence[Pick]) -> float:
        """How many of the pairs that a pick would add to an operation have been tried before."""
        untried = self._untried[pick]
        return len(beside) + 1 - sum([untried.get(other, 1.0) for other in (*beside, pick)])

    def record(self, picks: Sequence[Pick], weight: float) -> None:
        factor = 0.5**weight
        for position, pick in enumerate(picks):
            untried = self._untried[pick]
            for other in picks[: position + 1]:
                untried[other] = untried.get(other, 1.0) * factor

    def add_axis(self, name: str, summed: bool, is_free: bool) -> None:
        self._turns.setdefault(name, 0)
        if is_free:
            self.free_axes.add(name)
        if summed:
            self._summed.add(name)

    def next_long_axis(self, random: np.random.Generator) -> LongAxis | None:
        """An axis takes every other length, so that two types between them soon have all."""
        if not self._turns:
            return None
        name = min(self._turns, key=lambda name: self._turns[name] + random.random())
        lengths, turn = _SUM_LENGTHS if name in self._summed else _LENGTHS, self._turns[name]
        self._turns[name] += 1
        return LongAxis(name, lengths[(self._first_length + 2 * turn) % len(lengths)])


@dataclass
class Chooser:
    """The `Draw` that recipes are given. Asking twice for one name gives one answer."""

    history: History
    random: np.random.Generator
    demand: Demand
    oversized: int = 0
    """How many earlier attempts came out too large. Each takes some of the larger options away."""
    slots: dict[str, Slot] = field(default_factory=dict)
    aims: list[str] = field(default_factory=list)
    """What is worth saying of the test."""
    has_long_axis: bool = False
    _picks: dict[str, int] = field(default_factory=dict)
    _settings: dict[str, Any] = field(default_factory=dict)

    @property
    def given(self) -> Sequence[Shape]:
        return [value.shape for value in self.demand.operands]

    @property
    def is_usual(self) -> bool:
        return self.demand.is_usual

    def branch(self) -> Chooser:
        """A copy that can make further choices without changing this one."""
        return replace(self, aims=list(self.aims), _picks=dict(self._picks))

    def record(self, weight: float = 1) -> None:
        self.history.record(list(self._picks.items()), weight)

    def choice(self, name: str, options: Sequence[T]) -> T:
        if name in self.demand.fixed:
            fixed: T = self.demand.fixed[name]
            return fixed
        if len(options) == 1:
            return options[0]
        if name not in self._picks:
            made, noise = list(self._picks.items()), self.random.random(len(options)).tolist()
            penalties = [self.history.coverage_penalty((name, at), made) + each / 2 for at, each in enumerate(noise)]
            self._picks[name] = penalties.index(min(penalties))
        return options[self._picks[name] % len(options)]

    def size(
        self, axis: str, usual: Sequence[int] = (), at: int | None = None, summed: bool = False, biased: bool = False
    ) -> int:
        if self.demand.operands and at is not None:
            return self.demand.operands[0].shape[at]
        self.history.add_axis(axis, summed, is_free=len(usual) > 1)
        long_axis = self.demand.long_axis
        if long_axis and long_axis.name == axis:
            self.has_long_axis = True
            return long_axis.length
        if self.is_usual and usual and self.oversized < 8:
            most = max((9 if long_axis else 32) >> (self.oversized // 2), min(usual))
            return self.choice(axis, [length for length in usual if length <= most])
        if long_axis:
            sizes = (2, 1, 3, 17) if biased and not self.oversized else (2, 1, 3)
            return self.choice(axis, sizes[: max(len(sizes) - self.oversized // 3, 1 + (self.oversized < 9))])
        # Each bias aims one accumulator, so a test of numbers wants many.
        many = biased and not self.demand.in_network
        return self.choice(axis, (12, 5, 20) if many else self._smaller((2, 1, 3, 4, 5)))

    def setting(self, role: str, absent: Any = None, usual: Sequence[Any] = ()) -> Any:
        if role not in self.slots:
            return absent
        if role not in self._settings:
            own = self.slots[role].options
            options = usual if self.is_usual and usual else self._smaller(own)
            self._settings[role] = own[0] if len(own) == 1 else self.choice(role, options)
        return self._settings[role]

    def _smaller(self, options: Sequence[T]) -> Sequence[T]:
        return options if len(options) <= 4 else options[: max(len(options) - self.oversized, 2)]
