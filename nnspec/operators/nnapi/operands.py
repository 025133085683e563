"""The kinds of operand that a declaration is made of.

A parameter is annotated `Annotated[what it receives, form, ...]`. Each form is one way to write it in a spec: a `Slot`
takes one operand, a `Group` several, and `Repeated` as many as there are. Errors raised here are the end of a sentence
that the declaration starts with the operand's name.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from typing import Annotated, Any, TypeAlias

from nnspec.model.dtypes import DType, NnapiType
from nnspec.model.errors import InvalidError
from nnspec.model.graph import Tensor, Value
from nnspec.operators.nnapi import types
from nnspec.operators.nnapi.types import INT32, SCALED, TypeRule, only

MAX_RANK = 32  # numpy has 64 axes, and GATHER adds two ranks up
ANY_RANK = range(1, MAX_RANK + 1)
UP_TO_4 = range(1, 5)
_MAY_HAVE_A_SCALE = SCALED | INT32

QuantizationRule: TypeAlias = Callable[[Tensor, Tensor], tuple[float, int]]
"""The scale and zero point that a quantized operand must have, given it and the main operand."""


def rank(count: int) -> range:
    return range(count, count + 1)


@dataclass(frozen=True)
class Slot:
    types: TypeRule = types.same
    ranks: range = ANY_RANK
    empty_axes: int = 0
    """How many of the leading axes may have size 0."""
    optional: bool = False
    quantization: QuantizationRule | None = None
    read: Callable[[Value], Any] = lambda value: value
    is_setting: bool = False
    """A setting is an operand that serves as an attribute, such as a stride. It is read as Python numbers."""
    options: tuple[Any, ...] = ()
    """Values of a setting that are worth a test, the plainest first. Empty where they depend on other operands."""
    refused: tuple[Any, ...] = ()
    """Values of a setting outside its range, which Android's executor refuses too."""
    is_bias: bool = False
    """Its scale is the main operand's times that of the operand before it."""
    litert: TypeRule | None = None
    """The further types that LiteRT allows."""
    litert_form: "Slot | None" = None
    """The slot that takes this one's place under LiteRT's rules, where they differ in more than types."""
    is_litert_only: bool = False
    """NNAPI has no such operand."""
    is_strict: bool = True
    """NNAPI's rules on scales and zero points hold."""

    @cached_property
    def in_litert(self) -> "Slot":
        """The slot under LiteRT's rules: quantization is free, and data of no fixed rank may have any shape."""
        slot = self.litert_form or self
        own, further = slot.types, slot.litert or slot.types
        if slot.ranks.start == 1 < slot.ranks[-1]:
            slot = replace(slot, ranks=range(MAX_RANK + 1), empty_axes=MAX_RANK)
        return replace(slot, types=lambda main: own(main) | further(main), is_strict=False)

    def with_litert(self, **changes: Any) -> "Slot":
        """The slot with these fields changed under LiteRT's rules."""
        return replace(self, litert_form=replace(self.litert_form or self, **changes))

    def slots(self, role: str) -> Iterator[tuple[str, "Slot"]]:
        yield role, self

    def take(self, operands: Iterator[Any]) -> Any:
        return next(operands)

    def check(self, tensor: Tensor, main: Tensor) -> None:
        """The rules that need no data."""
        if tensor.omitted and self.optional and not self.is_strict:  # a model gives it no type
            return
        if tensor.dtype not in (allowed := self.types(main.dtype)):
            raise InvalidError(f"has type {tensor.dtype}, expected {types.listed(allowed)}")
        if tensor.omitted:
            if not self.optional:
                raise InvalidError("has no value, but is not optional")
            return
        if self.is_strict:
            if tensor.shape:  # no dimensions stand for an unknown rank
                self._check_rank(len(tensor.shape))
            self._check_quantization(tensor, main)

    def _check_quantization(self, tensor: Tensor, main: Tensor) -> None:
        types.check_quantization(tensor)
        if self.quantization and tensor.dtype in _MAY_HAVE_A_SCALE:
            scale, zero_point = self.quantization(tensor, main)
            if (tensor.scale, tensor.zero_point) != (scale, zero_point):
                found = f"has scale {tensor.scale:.9g} and zero point {tensor.zero_point}"
                raise InvalidError(f"{found}, expected {scale:.9g} and {zero_point}")

    def bind(self, value: Value) -> Any:
        marks, shape = value.tensor.nnapi, value.data.shape
        if marks.omitted:
            return value if self.is_bias else None  # its type still says how wide the sums are
        if (len(shape) not in self.ranks or 0 in shape) and marks.subgraph is None:
            self._check_rank(len(shape))
            if 0 in shape[self.empty_axes :]:
                where = "only its first dimension may be 0" if self.empty_axes else "it may not be empty"
                raise InvalidError(f"has shape {list(shape)}, but {where}")
        return self.read(value)

    def _check_rank(self, found: int) -> None:
        if found not in self.ranks:
            low, high = self.ranks[0], self.ranks[-1]
            raise InvalidError(f"has rank {found}, expected {low if low == high else f'{low} to {high}'}")


class Group:
    """Neighbouring operands that make one argument: `build` gets them by name."""

    def __init__(self, build: Callable[..., Any], **parts: "Slot | Group") -> None:
        self.build, self.parts = build, parts

    def slots(self, role: str) -> Iterator[tuple[str, Slot]]:
        for name, part in self.parts.items():
            yield from part.slots(f"{role}.{name}")

    def take(self, operands: Iterator[Any]) -> Any:
        return self.build(**{name: part.take(operands) for name, part in self.parts.items()})


@dataclass(frozen=True)
class Repeated:
    slot: Slot
    least: int = 1

    def times(self, count: int) -> Group:
        return Group(lambda **parts: list(parts.values()), **{str(index): self.slot for index in range(count)})


Form: TypeAlias = Slot | Group


def scalar(
    rule: TypeRule, convert: Callable[[Any], Any] = lambda number: number, *options: Any, optional: bool = False
) -> Slot:
    def read(value: Value) -> Any:
        if value.size != 1:
            raise InvalidError(f"has {value.size} values, expected one")
        return convert(value.data.item())

    def as_tensors(main: DType) -> types.Types:
        """LiteRT takes some scalars as tensors of one value, and has flags where NNAPI has 0 or 1."""
        return types.WHOLE | {NnapiType.BOOL} if NnapiType.INT32 in rule(main) else frozenset({NnapiType.FLOAT32})

    return Slot(rule, range(2), optional=optional, read=read, is_setting=True, options=options, litert=as_tensors)


def integer(least: int | None = None) -> Slot:
    if least is None:
        return scalar(only(NnapiType.INT32))
    allowed = _such_that(lambda number: number >= least, f"{least} or more")
    options = (number for number in (0, 1, 2, 3, 4, 5, 9) if number >= least)
    return replace(scalar(only(NnapiType.INT32), allowed, *options), refused=(least - 1,))


def choice(members: Iterable[IntEnum]) -> Slot:
    by_code = {member.value: member for member in members}
    known = _such_that(by_code.__contains__, " or ".join(f"{code} ({m.name})" for code, m in by_code.items()))
    return scalar(only(NnapiType.INT32), lambda code: by_code[known(code)], *by_code.values())


def integers(dimensions: int = 1, optional: bool = False) -> Slot:
    """A small tensor that steers an operation, as a list."""
    slot = Slot(only(INT32), rank(dimensions), optional=optional, read=lambda x: x.data.tolist(), is_setting=True)
    slot = slot.with_litert(litert=only(types.INT64), empty_axes=1)
    return slot.with_litert(ranks=range(2), read=lambda x: x.data.ravel().tolist()) if dimensions == 1 else slot


def litert_only(slot: Slot) -> Slot:
    return replace(slot, is_litert_only=True)


def pair(slot: Slot, *, width_first: bool) -> Group:
    """Two scalars as (height, width)."""
    names = ("width", "height") if width_first else ("height", "width")
    return Group(lambda height, width: (height, width), **dict.fromkeys(names, slot))


def _such_that(holds: Callable[[Any], bool], expected: str) -> Callable[[Any], Any]:
    def checked(number: Any) -> Any:
        if not holds(number):
            raise InvalidError(f"is {number}, expected {expected}")
        return number

    return checked


def like_main(_: Tensor, main: Tensor) -> tuple[float, int]:
    return main.scale, main.zero_point


def _like_quantized_main(tensor: Tensor, main: Tensor) -> tuple[float, int]:
    return like_main(tensor, tensor if main.dtype in INT32 else main)


def unit_interval(tensor: Tensor, _: Tensor) -> tuple[float, int]:
    """The 256 steps cover 0 to 1. LiteRT's int16 is symmetric, so its steps cover -1 to 1."""
    return (1 / 32768, 0) if tensor.dtype in types.SYMM16 else (1 / 256, tensor.dtype.range[0])


def signed_unit_interval(tensor: Tensor, _: Tensor) -> tuple[float, int]:
    """The type's steps cover -1 to 1."""
    half = 1 << (tensor.dtype.bits - 1)
    return 1 / half, tensor.dtype.range[0] + half


REAL = scalar(types.real_scalar, float, 1.0, 0.5, 2.0, 0.125)
POSITIVE_REAL = scalar(
    types.real_scalar, _such_that(lambda number: 0 < number < math.inf, "a positive number"), *REAL.options
)
NON_NEGATIVE_REAL = scalar(types.real_scalar, _such_that(lambda number: number >= 0, "0 or more"), 0.0, 0.25, 2.0)

# Outputs.
SAME_TYPE = Slot()
SAME_QUANTIZATION = Slot(quantization=like_main)
SAME_IF_QUANTIZED = Slot(quantization=_like_quantized_main)
"""The scale of a TENSOR_INT32 is free."""
INDICES = Slot(only(INT32), litert=only(types.INT64 | types.SYMM16))
UNSCALED_INDICES = Slot(only(INT32), quantization=lambda *_: (0.0, 0), litert=only(types.SYMM16))

# Parameters. A tensor has the main operand's type, and is not empty, unless its kind says otherwise.
Data: TypeAlias = Annotated[Value, Slot()]
Data4: TypeAlias = Annotated[Value, Slot(ranks=UP_TO_4)]
MaybeEmpty: TypeAlias = Annotated[Value, Slot(empty_axes=MAX_RANK)]
MaybeEmpty4: TypeAlias = Annotated[Value, Slot(ranks=UP_TO_4, empty_axes=4)]
Matrix: TypeAlias = Annotated[Value, Slot(ranks=rank(2))]
Stack: TypeAlias = Annotated[Value, Slot(ranks=rank(3))]
FullImage: TypeAlias = Annotated[Value, Slot(ranks=rank(4))]
Image: TypeAlias = Annotated[Value, Slot(ranks=rank(4), empty_axes=1)]
_BIAS = Slot(types.when_quantized(INT32), rank(1), is_bias=True, litert=types.wide_bias)
Bias: TypeAlias = Annotated[Value, _BIAS.with_litert(optional=True, ranks=range(MAX_RANK + 1))]
"""A model may leave it out, and it then has no elements."""
Integer: TypeAlias = Annotated[int, integer()]
Count: TypeAlias = Annotated[int, integer(least=1)]
Flag: TypeAlias = Annotated[bool, scalar(only(NnapiType.BOOL), bool, False, True)]
LiteRtFlag: TypeAlias = Annotated[bool, litert_only(scalar(only(NnapiType.BOOL), bool, False, True))]
LiteRtInteger: TypeAlias = Annotated[int, litert_only(integer())]
Real: TypeAlias = Annotated[float, REAL]
PositiveReal: TypeAlias = Annotated[float, POSITIVE_REAL]
NonNegativeReal: TypeAlias = Annotated[float, NON_NEGATIVE_REAL]
Integers: TypeAlias = Annotated[list[int], integers()]
OptionalIntegers: TypeAlias = Annotated[list[int] | None, integers(optional=True)]
