"""One value's arithmetic, step by step, from the `Accumulation` that its operator yields."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnspec.judge.differences import short_name
from nnspec.kernels.fixed_point import Multiplier, rescale
from nnspec.kernels.requantize import Requantizer
from nnspec.model.arithmetic import Arithmetic, Averaging, Precision, Rounding
from nnspec.model.dtypes import Array, Shape
from nnspec.model.graph import Value
from nnspec.operators.accumulation import (
    Accumulation,
    Addends,
    Average,
    Cells,
    DotProduct,
    Maximum,
    Product,
    Quotient,
    Rescaling,
    Sums,
    Total,
)

_SHOWN_CELLS = 64
_FORMULAS = {
    Precision.FLOAT32: "float32(float32({} * {}) / {})",
    Precision.MIXED: "float32({} * {}) / {}",
    Precision.FLOAT64: "{} * {} / {}",
}


@dataclass(frozen=True)
class Step:
    step: str
    value: int | str
    how: str = ""


@dataclass(frozen=True)
class _Element:
    """One element of an operation's output."""

    shape: Shape
    index: Shape
    channel_axis: int

    def of(self, values: Array) -> Any:
        """The number that an array which broadcasts to the output has for this element."""
        return np.broadcast_to(values, self.shape or (1,))[self.index or 0].item()

    def of_channel(self, values: Array | float) -> Any:
        """This element's number, where there is one for the whole tensor or one for each channel."""
        return np.ravel(values)[self.channel if np.size(values) > 1 else 0].item()

    @property
    def channel(self) -> int:
        return self.index[self.channel_axis]


def of(accumulation: Accumulation, arithmetic: Arithmetic, shape: Shape, index: Shape) -> Iterator[Step]:
    element = _Element(shape, index, accumulation.channel_axis)
    if isinstance(accumulation.terms, Cells):
        yield _window(element, accumulation.terms)
    match accumulation:
        case Rescaling():
            yield from _rescaling(element, accumulation, accumulation.under(arithmetic))
        case Sums(terms=DotProduct() as terms):
            yield from _dot_product(
                element, terms, element.of(accumulation.accumulators), element.of(accumulation.bias)
            )
        case Average():
            yield from _average(element, accumulation, arithmetic.averaging or accumulation.averaging)
        case Maximum(values, bounds):
            yield Step("maximum", element.of(values))
            yield from [_clamped(element.of(values), bounds)] if bounds else []
        case Quotient(sums, count):
            total, result = element.of(sums), element.of(accumulation.result(arithmetic))
            yield Step("accumulator", total, f"of {count} stored values, with the zero point left in")
            yield Step("rounding", result, f"{total} / {count} = {total / count:.6f}, cut toward zero")


def _rescaling(element: _Element, rescaling: Rescaling, finishing: Requantizer) -> Iterator[Step]:
    bias = element.of_channel(finishing.bias)
    accumulator = element.of(rescaling.compute(lambda sums: sums.astype(np.int64))) + bias
    formula = _formula(element, finishing)
    match terms := rescaling.terms:
        case DotProduct():
            yield from _dot_product(element, terms, accumulator, bias)
        case Product(a, b):
            yield Step("accumulator", accumulator, f"{_centred(element, a)} * {_centred(element, b)}")
        case Addends():
            yield from _addends(element, terms)
            yield Step("accumulator", accumulator, "first term + second term")
            divisor, shift = finishing.ratio.divisor if finishing.ratio else 1, terms.first.shift
            formula = f"{terms.common_scale:.9g} / (2^{shift} * {divisor / 2**shift:.9g})"
        case Total(name, 1):
            yield Step("accumulator", accumulator, f'"{short_name(name)}" less its zero point')
        case Total(name, count):
            yield Step("accumulator", accumulator, f'of {count} values of "{short_name(name)}", less their zero point')
    scale = element.of_channel(finishing.scale)
    yield Step("real multiplier", repr(scale), formula)
    multiplier = Multiplier(*(np.array(element.of_channel(part)) for part in finishing.multiplier))
    if finishing.rounding.is_fixed_point:
        rounded = int(rescale(np.array(accumulator), multiplier, finishing.rounding))
        yield from _fixed_point(accumulator, multiplier, finishing.rounding)
    else:
        rounded = int(element.of_channel(finishing.rounded(np.array(accumulator))))
        ties = "away from zero" if finishing.rounding is Rounding.AWAY else "to even"
        yield Step("rounding", rounded, f"accumulator * real multiplier = {accumulator * scale:.9f}, ties {ties}")
    yield from _to_output(rounded, finishing.zero_point, finishing.bounds)


def _formula(element: _Element, finishing: Requantizer) -> str:
    if not (ratio := finishing.ratio):
        return "multiplier / 2^shift"
    numbers = (ratio.first, element.of_channel(ratio.second), ratio.divisor)
    return _FORMULAS[ratio.precision].format(*(f"{number:.9g}" for number in numbers))


def _dot_product(element: _Element, terms: DotProduct, accumulator: int, bias: int) -> Iterator[Step]:
    product = f"({_plus('input', -terms.input_zero_point)}) * ({_plus('weight', -terms.weight_zero_point)})"
    yield Step("sum of products", accumulator - bias, product)
    yield Step("bias", bias, f"of channel {element.channel}" if terms.has_bias else "there is none")
    yield Step("accumulator", accumulator, "sum of products + bias")


def _addends(element: _Element, terms: Addends) -> Iterator[Step]:
    for name, addend in (("first", terms.first), ("second", terms.second)):
        value, (factor, shift) = addend.value, map(int, addend.multiplier)
        shifted = f"{'-' * (addend.negation == 'before')}{_centred(element, value)} * 2^{addend.shift}"
        scale = f"{value.scale:.9g} / {terms.common_scale:.9g} as {factor} / 2^{shift}"
        negated = ", negated" * (addend.negation == "after")
        yield Step(f"{name} term", element.of(addend.of(value.data)), f"{shifted}, times {scale}{negated}")


def _centred(element: _Element, value: Value) -> str:
    return f"({_plus(element.of(value.data), -value.zero_point)})"


def _plus(term: int | str, number: int) -> str:
    return f"{term} {'+' if number > 0 else '-'} {abs(number)}"


def _fixed_point(accumulator: int, multiplier: Multiplier, rounding: Rounding) -> Iterator[Step]:
    value, shift = int(multiplier.value), int(multiplier.shift)
    product, result = accumulator * value, int(rescale(np.array(accumulator), multiplier, rounding))
    yield Step("fixed-point multiplier", value, f"over 2^{shift}")
    yield Step("product", product, f"{accumulator} * {value}, which stands for {product / 2**shift:.9f}")
    if rounding is Rounding.DOUBLE and shift > 31:
        high = int(rescale(np.array(accumulator), multiplier._replace(shift=np.array(31)), Rounding.SINGLE))
        yield Step("first rounding", high, f"product / 2^31 = {product / 2**31:.6f}, ties upward")
        yield Step(
            "second rounding", result, f"{high} / 2^{shift - 31} = {high / 2 ** (shift - 31)!r}, ties away from zero"
        )
    else:
        yield Step("rounding", result, f"product / 2^{shift}, ties upward")


def _to_output(rounded: int, zero_point: int, bounds: tuple[int, int]) -> Iterator[Step]:
    yield Step("with zero point", rounded + zero_point, _plus(rounded, zero_point) if zero_point else "which is 0")
    yield _clamped(rounded + zero_point, bounds)


def _clamped(value: int, bounds: tuple[int, int]) -> Step:
    return Step("clamped", int(np.clip(value, *bounds)), "to {} .. {}".format(*bounds))


def _window(element: _Element, terms: Cells) -> Step:
    window, position = terms.window, element.index[2:] if element.channel_axis == 1 else element.index[1:3]
    starts = (at * step - before for at, step, (before, _) in zip(position, window.stride, window.pads, strict=True))
    spans = (slice(max(start, 0), start + size) for start, size in zip(starts, window.size, strict=True))
    cells = terms.image[element.index[0], *spans, element.channel].ravel()
    shown = ", ".join(map(str, cells[:_SHOWN_CELLS])) + (", ..." if cells.size > _SHOWN_CELLS else "")
    return Step("cells in the window", cells.size, shown)


def _average(element: _Element, average: Average, averaging: Averaging) -> Iterator[Step]:
    count, rounded, zero = element.of(average.counts), element.of(average.rounded(averaging)), average.input_zero_point
    if averaging is Averaging.STORED:
        total = element.of(average.sums)
        yield Step("accumulator", total, f"of the stored values, with the zero point {zero} left in")
        yield Step("rounding", rounded + zero, f"{total} / {count} = {total / count:.6f}, ties away from zero")
        yield _clamped(rounded + average.zero_point, average.bounds)
        return
    total = element.of(average.centred_sums)
    yield Step("accumulator", total, f"of the values less the zero point {zero}")
    if averaging is Averaging.RECIPROCAL:
        yield Step("real multiplier", repr(1 / count), f"1 / {count}")
        yield from _fixed_point(total, Multiplier.reciprocal(np.array(count)), Rounding.SINGLE)
    else:
        yield Step("rounding", rounded, f"{total} / {count} = {total / count:.6f}, ties away from zero")
    yield from _to_output(rounded, average.zero_point, average.bounds)
