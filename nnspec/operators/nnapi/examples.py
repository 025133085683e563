"""How a declaration describes operands that go together, for `generate`, and the recipes that families share.

A recipe settles only what one operand asks of another. Types, scales, values and the settings that stand alone come
from the slots, and the operator's own function refuses what is not valid.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from nnspec.model.dtypes import Shape
from nnspec.operators.nnapi.operands import Slot
from nnspec.operators.nnapi.shapes import laid_out

T = TypeVar("T")

Example: TypeAlias = dict[str, Any]
"""By role: a tuple is the shape of a tensor to fill, an array holds a tensor's values, and anything else is a setting.
An optional operand that is not there is left out. "outputs" is their number, where it is not the least."""


class Draw(Protocol):
    """The choices of one test. Those with names are combined pair by pair over many tests."""

    random: np.random.Generator
    slots: dict[str, Slot]
    """The inputs of the signature that was chosen, by role."""

    def choice(self, name: str, options: Sequence[T]) -> T: ...

    def size(self, axis: str, summed: bool = False, biased: bool = False) -> int:
        """The length of an axis: small, but for one axis of a test.

        One that is `summed` over may be very long. One that is `biased` has a bias for each position.
        """

    def shape(self, role: str, least_rank: int = 1) -> Shape:
        """Any shape that the operand's slot allows."""

    def setting(self, role: str, absent: Any = None) -> Any:
        """One of the slot's options, or `absent` if the signature ends before it."""


Recipe: TypeAlias = Callable[[Draw], Example]


def any_shape(draw: Draw) -> Example:
    return {"x": draw.shape("x")}


def broadcasting(draw: Draw) -> Example:
    """Tensors of one shape, of which one may lack axes or have size 1 on some."""
    roles = [role for role, slot in draw.slots.items() if not slot.is_setting]
    shape = draw.shape(roles[0])
    example = dict.fromkeys(roles, shape)
    if len(roles) > 1:
        every_other = tuple(size if axis % 2 else 1 for axis, size in enumerate(shape))
        smaller = {"none": shape, "scalar": (1,), "channels": shape[-1:], "rows": (*shape[:-1], 1), "both": every_other}
        kind, (first, second) = (
            draw.choice("broadcast", list(smaller)),
            draw.choice("order", [roles[-2:], roles[:-3:-1]]),
        )
        example[second] = smaller[kind]
        if kind == "both":
            example[first] = tuple(1 if axis % 2 else size for axis, size in enumerate(shape))
    return example


def along_an_axis(draw: Draw) -> Example:
    shape = draw.shape("x")
    return {"x": shape, "axis": an_axis(draw, len(shape))}


def over_axes(draw: Draw) -> Example:
    shape = draw.shape("x")
    count = min(draw.choice("axes", (1, 2, 3, 4)), len(shape))
    axes = draw.random.permutation(len(shape))[:count] - len(shape) * draw.choice("from the end", (False, True))
    return {"x": shape, "axes": axes.tolist()}


def an_axis(draw: Draw, rank: int, from_end: bool = True) -> int:
    axis = (rank - 1 - draw.choice("axes after the axis", (0, 1, 2, 3))) % rank
    return axis - rank if from_end and draw.choice("from the end", (False, True)) else axis


def an_image(draw: Draw, spatial: Sequence[int], depth: int, batch: int = 0) -> Shape:
    """The shape of an image in the layout that the test has."""
    return laid_out((batch or draw.size("batch"), *spatial, depth), draw.setting("nchw", False))


def any_image(draw: Draw) -> Example:
    return {"x": an_image(draw, (draw.size("height"), draw.size("width")), draw.size("channels"))}
