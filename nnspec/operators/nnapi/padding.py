"""Implicit and explicit padding, and the windows that they give."""

from collections.abc import Sequence
from dataclasses import replace
from enum import IntEnum
from typing import Annotated, NamedTuple, TypeAlias

from nnspec.kernels.window import Pads, Window
from nnspec.model.dtypes import Shape
from nnspec.model.errors import InvalidError, require
from nnspec.operators.nnapi.examples import IMAGE_SIDES, SIDES, Draw, Example, an_image, some_steps
from nnspec.operators.nnapi.operands import Group, choice, integer, integers, pair


class Scheme(IntEnum):
    SAME = 1
    VALID = 2


class Padding(NamedTuple):
    scheme: Scheme | None = None
    explicit: Pads = ((0, 0), (0, 0))
    """(top, bottom), (left, right)."""
    output_shape: list[int] | None = None
    """What a transposed convolution's implicit padding must lead to."""

    def pads(self, spatial: Shape, extent: Shape, stride: Shape) -> Pads:
        if self.scheme is not Scheme.SAME:
            return self.explicit
        axes = zip(spatial, extent, stride, strict=True)
        totals = (max(0, (size - 1) // step * step + taps - size) for size, taps, step in axes)
        return tuple((total // 2, total - total // 2) for total in totals)

    def positions(self, spatial: Shape, size: Shape, stride: Shape, dilation: Shape = (1, 1)) -> Shape:
        """The output's height and width by LiteRT's rule, under which a window that does not fit has no position."""
        extent = Window(size, stride, dilation, self.explicit).extent
        axes = zip(spatial, self.pads(spatial, extent, stride), extent, stride, strict=True)
        counts = [(length + sum(pads) - taps + step) / step for length, pads, taps, step in axes]
        require(min(counts) > -1, "the window is so much larger than the input that LiteRT's result is undefined")
        return tuple(map(int, counts))

    def window(self, spatial: Shape, size: Shape, stride: Shape, dilation: Shape = (1, 1)) -> Window:
        """The window over an image of this height and width, which it must fit."""
        extent = Window(size, stride, dilation, self.explicit).extent
        window = Window(size, stride, dilation, self.pads(spatial, extent, stride))
        for side, taps, pads, padded in zip(SIDES, extent, window.pads, window.padded_shape(spatial), strict=True):
            if max(pads) >= taps:
                raise InvalidError(f"padding is {max(pads)}, expected less than the window's {side} of {taps}")
            if taps > padded:
                raise InvalidError(f"the window's {side} is {taps}, expected at most the padded input's {padded}")
        return window


EDGES = (("padding.top", "padding.bottom"), ("padding.left", "padding.right"))
USUAL_STRIDES = ((1, 1), (2, 2), (1, 1), (2, 2), (1, 1), (1, 2), (1, 1))
_USUAL_DILATIONS = ((1, 1), (2, 2), (1, 1), (1, 1), (1, 2), (1, 1))


def under_a_window(draw: Draw, size: Shape, depth: int, strides: Sequence[Shape] = USUAL_STRIDES) -> Example:
    """An image, its padding and the steps with which a window of this size has a drawn number of positions on it."""
    example = some_steps(draw, "stride", strides) | some_steps(draw, "dilation", _USUAL_DILATIONS)
    spatial = []
    for side, taps, edges in zip(SIDES, size, EDGES, strict=True):
        stride, extent = example[f"stride.{side}"], (taps - 1) * example[f"dilation.{side}"] + 1
        pads = {edge: min(draw.setting(edge, usual=(1, 0)), extent - 1) for edge in edges if edge in draw.slots}
        example |= pads
        if not draw.given:
            first = 1 if draw.setting("padding.scheme") is Scheme.SAME else extent - sum(pads.values())
            positions, unreached = draw.size(f"output {side}", IMAGE_SIDES), int(draw.random.integers(stride))
            spatial.append(max(first + (positions - 1) * stride + unreached, 1))
    return example | {"x": draw.given[0] if draw.given else an_image(draw, spatial, depth)}


def _explicit(left: int, right: int, top: int, bottom: int) -> Padding:
    return Padding(explicit=((top, bottom), (left, right)))


# Android's executor uses a padding or a stride before it checks its range, so no negative test may break that.
_PAD, _STEP = (replace(integer(least), refused=()) for least in (0, 1))
_EXPLICIT = Group(_explicit, left=_PAD, right=_PAD, top=_PAD, bottom=_PAD)

AnyPadding: TypeAlias = Annotated[Padding, Group(Padding, scheme=choice(Scheme)), _EXPLICIT]
TransposedPadding: TypeAlias = Annotated[
    Padding,
    Group(Padding, output_shape=integers(), scheme=choice(Scheme)),
    # Less than nothing at the far edges adds cells that hold the bias alone.
    Group(_explicit, left=_PAD, right=integer(), top=_PAD, bottom=integer()),
]
Steps: TypeAlias = Annotated[Shape, pair(_STEP, width_first=True)]
"""A stride, a dilation or a window's size, as (height, width)."""
