"""The choices that make one test, steered toward the pairs of options that earlier tests have not had."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from nnspec.model.dtypes import Shape
from nnspec.operators.nnapi.operands import Slot

T = TypeVar("T")
Pick: TypeAlias = tuple[str, int]
"""A choice's name, and the number of the option that was taken."""

# Both sides of each power of two, those first that most hardware finds hardest. An odd number of them.
_LENGTHS = (257, 17, 33, 64, 9, 255, 129, 128, 65, 63, 256, 16, 7, 31, 127, 8, 15, 32, 300)
_SUM_LENGTHS = (*_LENGTHS[:4], 4200, 1100, *_LENGTHS[4:])


class Stretch(NamedTuple):
    """The one long axis of a test."""

    axis: str
    length: int


class Coverage:
    """What the tests of one operator and type have tried so far."""

    def __init__(self, first_length: int) -> None:
        self._first_length = first_length
        self._uses: defaultdict[tuple[Pick, Pick], float] = defaultdict(float)
        self._stretches: dict[str, int] = {}
        self._summed: set[str] = set()

    def wear(self, pick: Pick, beside: Sequence[Pick]) -> float:
        """How much of what a pick would add to a test has been tried before."""
        return sum(1 - 0.5 ** self._uses.get((other, pick), 0) for other in (*beside, pick))

    def record(self, picks: Sequence[Pick], weight: float) -> None:
        for position, pick in enumerate(picks):
            for other in picks[: position + 1]:
                self._uses[other, pick] += weight

    def meet(self, axis: str, summed: bool) -> None:
        self._stretches.setdefault(axis, 0)
        if summed:
            self._summed.add(axis)

    def next_stretch(self, random: np.random.Generator) -> Stretch | None:
        """An axis takes every other length, so that two types between them soon have all."""
        if not self._stretches:
            return None
        axis = min(self._stretches, key=lambda axis: self._stretches[axis] + random.random())
        lengths, turn = _SUM_LENGTHS if axis in self._summed else _LENGTHS, self._stretches[axis]
        self._stretches[axis] += 1
        return Stretch(axis, lengths[(self._first_length + 2 * turn) % len(lengths)])


class Choices:
    """A recipe's `Draw`. Asking twice for one name gives one answer."""

    def __init__(
        self, coverage: Coverage, random: np.random.Generator, stretch: Stretch | None, restraint: int = 0
    ) -> None:
        """`restraint` counts the attempts that came out too large. Each takes some of the larger options away."""
        self.coverage, self.random, self.stretch, self.restraint = coverage, random, stretch, restraint
        self.slots: dict[str, Slot] = {}
        self.picks: dict[str, int] = {}
        self.aims: list[str] = []
        """What is worth saying of the test."""
        self.is_stretched = self.is_usual = False
        self.given: Sequence[Shape] = ()

    def branch(self) -> Choices:
        """The same choices so far, to go on from without changing these."""
        other = Choices(self.coverage, self.random, self.stretch, self.restraint)
        vars(other).update(vars(self), picks=dict(self.picks), aims=list(self.aims))
        return other

    def record(self, weight: float = 1) -> None:
        self.coverage.record(list(self.picks.items()), weight)

    def choice(self, name: str, options: Sequence[T]) -> T:
        if len(options) == 1:
            return options[0]
        if name not in self.picks:
            made, noise = list(self.picks.items()), self.random.random(len(options)) / 2
            wear = [self.coverage.wear((name, number), made) for number in range(len(options))]
            self.picks[name] = int(np.argmin(wear + noise))
        return options[self.picks[name]]

    def size(
        self, axis: str, usual: Sequence[int] = (), at: int | None = None, summed: bool = False, biased: bool = False
    ) -> int:
        if self.given and at is not None:
            return self.given[0][at]
        self.coverage.meet(axis, summed)
        if self.stretch and self.stretch.axis == axis:
            self.is_stretched = True
            return self.stretch.length
        if self.stretch:
            sizes = (2, 1, 3, 17) if biased and not self.restraint else (2, 1, 3)
            return self.choice(axis, sizes[: max(len(sizes) - self.restraint // 3, 1 + (self.restraint < 9))])
        return self.choice(axis, (12, 5, 20) if biased else self._restrained((2, 1, 3, 4, 5)))

    def setting(self, role: str, absent: Any = None, usual: Sequence[Any] = ()) -> Any:
        if role not in self.slots:
            return absent
        return self.choice(role, self._restrained(self.slots[role].options))

    def _restrained(self, options: Sequence[T]) -> Sequence[T]:
        return options if len(options) <= 4 else options[: max(len(options) - self.restraint, 2)]
