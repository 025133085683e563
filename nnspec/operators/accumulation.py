"""An integer result that is still to be finished: its exact sums, and the way from them to the output, as data.

An operator of either set returns one in place of an array. The run finishes it with its own arithmetic, and `explain`
prints it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

import numpy as np

from nnspec.kernels.fixed_point import Multiplier, clamp, divide, rescale, truncate
from nnspec.kernels.requantize import Requantizer
from nnspec.kernels.window import Window
from nnspec.model.arithmetic import Arithmetic, Averaging, Rounding
from nnspec.model.dtypes import Array
from nnspec.model.graph import Value

Finish: TypeAlias = Callable[[Array], Array]
"""From exact sums, which have their channels last, to their part of the result."""


class DotProduct(NamedTuple):
    """Each sum is of inputs times weights, both less their zero points."""

    input_zero_point: int
    weight_zero_point: int
    has_bias: bool = True


class Product(NamedTuple):
    """Each sum is one product of two broadcast values, both less their zero points."""

    a: Value
    b: Value


class Addend(NamedTuple):
    """A value less its zero point, shifted left, and rescaled to the scale that it shares with another."""

    value: Value
    shift: int
    multiplier: Multiplier
    negation: str = ""
    """Whether it is negated "before" or "after" it is rounded, if at all."""

    def of(self, stored: Array) -> Array:
        if stored.itemsize == 1 and stored.size > 1024:  # a table of every byte is less work
            return self.of(np.arange(256, dtype=np.uint8).view(stored.dtype)).take(stored.view(np.uint8))
        shifted = (stored.astype(np.int64) - self.value.zero_point) << self.shift
        scaled = rescale(-shifted if self.negation == "before" else shifted, self.multiplier)
        return -scaled if self.negation == "after" else scaled


class Addends(NamedTuple):
    first: Addend
    second: Addend
    common_scale: float


class Total(NamedTuple):
    """Each sum is of `length` values of one tensor, less their zero point."""

    name: str
    length: int = 1


class Cells(NamedTuple):
    """Each value comes from the cells of a window that lie inside an image, which is NHWC."""

    image: Array
    window: Window


Terms: TypeAlias = DotProduct | Product | Addends | Total | Cells


@dataclass(frozen=True, kw_only=True)
class Accumulation(ABC):
    terms: Terms
    channel_axis: int = -1

    @abstractmethod
    def result(self, arithmetic: Arithmetic) -> Array: ...


@dataclass(frozen=True)
class Sums(Accumulation):
    """The accumulators themselves are the result."""

    accumulators: Array
    bias: Array

    def result(self, arithmetic: Arithmetic) -> Array:
        return self.accumulators


@dataclass(frozen=True)
class Rescaling(Accumulation):
    compute: Callable[[Finish], Array]
    """The result, given the function that finishes the sums."""
    requantizer: Requantizer

    def under(self, arithmetic: Arithmetic) -> Requantizer:
        chosen = self.requantizer
        if arithmetic.precision and chosen.ratio:
            ratio = chosen.ratio._replace(precision=arithmetic.precision)
            chosen = replace(chosen, ratio=ratio, multiplier=ratio.multiplier)
        return replace(chosen, rounding=arithmetic.rounding) if arithmetic.rounding else chosen

    def result(self, arithmetic: Arithmetic) -> Array:
        return self.compute(self.under(arithmetic))


@dataclass(frozen=True)
class Average(Accumulation):
    sums: Array
    """The sums of the stored values."""
    counts: Array
    input_zero_point: int
    zero_point: int
    bounds: tuple[int, int]
    averaging: Averaging

    @property
    def centred_sums(self) -> Array:
        return np.asarray(self.sums - self.counts * self.input_zero_point)

    def rounded(self, averaging: Averaging) -> Array:
        """The averages less the input's zero point."""
        if averaging is Averaging.STORED:
            return divide(self.sums, self.counts) - self.input_zero_point
        if averaging is Averaging.CENTRED:
            return divide(self.centred_sums, self.counts)
        return rescale(self.centred_sums, Multiplier.reciprocal(self.counts), Rounding.SINGLE)

    def result(self, arithmetic: Arithmetic) -> Array:
        return clamp(self.rounded(arithmetic.averaging or self.averaging) + self.zero_point, *self.bounds)


@dataclass(frozen=True)
class Maximum(Accumulation):
    values: Array
    bounds: tuple[int, int] | None = None

    def result(self, arithmetic: Arithmetic) -> Array:
        return clamp(self.values, *self.bounds) if self.bounds else self.values


@dataclass(frozen=True)
class Quotient(Accumulation):
    """Sums of stored values, divided by their count and cut toward zero."""

    sums: Array
    count: int

    def result(self, arithmetic: Arithmetic) -> Array:
        return truncate(self.sums, self.count)
