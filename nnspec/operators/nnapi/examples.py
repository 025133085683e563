"""How a declaration describes operands that go together, for `generate`, and the recipes that families share.

A recipe settles only what one operand asks of another. Types, scales, values and the settings that stand alone come
from the slots, and the operator's own function refuses what is not valid.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

from nnspec.model.dtypes import Shape
from nnspec.operators.nnapi.operands import Slot
from nnspec.operators.nnapi.shapes import laid_out, resized

T = TypeVar("T")

Example: TypeAlias = dict[str, Any]
"""By role: a tuple is the shape of a tensor to fill, an array holds a tensor's values, and anything else is a setting.
An optional operand that is not there is left out. "outputs" is their number, where it is not the least."""

SIDES = ("height", "width")

# The usual lengths of axes, for which backends have special kernels. A repeated option is drawn more often.
BATCHES = (1, 1, 1, 2)
IMAGE_SIDES = (4, 3, 2, 6, 1, 5, 8, 7)
CHANNELS = (4, 8, 3, 16, 5, 2, 9, 7, 1, 17, 15, 12, 32, 8, 16)

_HIGHEST_RANK = 5


class Draw(Protocol):
    """The choices of one operation. Named choices are combined pair by pair over many operations."""

    random: np.random.Generator
    slots: dict[str, Slot]
    """The inputs of the signature that was chosen, by role."""

    @property
    def given(self) -> Sequence[Shape]:
        """In a network, the shapes of the existing tensors that the operation must read. The first is the main one."""

    @property
    def is_usual(self) -> bool:
        """Whether the operation is to have the shapes and settings of real models."""

    def choice(self, name: str, options: Sequence[T]) -> T: ...

    def size(
        self, axis: str, usual: Sequence[int] = (), at: int | None = None, summed: bool = False, biased: bool = False
    ) -> int:
        """The length of an axis: small or one of the `usual`, but for one long axis of a test.

        `at` is its position in the main operand, whose length it takes if that is given. An axis that is `summed`
        over may be very long. One that is `biased` has a bias for each position.
        """

    def setting(self, role: str, absent: Any = None, usual: Sequence[Any] = ()) -> Any:
        """One of the slot's options or of the `usual`, or `absent` if the signature ends before it."""


Recipe: TypeAlias = Callable[[Draw], Example]


def a_shape(draw: Draw, role: str = "x", least_rank: int = 1) -> Shape:
    """The given shape, or any that the operand's slot allows."""
    if draw.given:
        return draw.given[0]
    ranks = [rank for rank in draw.slots[role].ranks if least_rank <= rank <= _HIGHEST_RANK]
    rank = draw.choice("rank", ranks + [4] * 2 * (draw.is_usual and 4 in ranks))
    usual = {-4: BATCHES, -5: BATCHES, -1: CHANNELS}
    return tuple(draw.size(f"axis {axis}", usual.get(axis, IMAGE_SIDES)) for axis in range(-rank, 0))


def any_shape(draw: Draw) -> Example:
    return {"x": a_shape(draw)}


def broadcasting(draw: Draw) -> Example:
    """Tensors of one shape, of which one may lack axes or have size 1 on some."""
    roles = [role for role, slot in draw.slots.items() if not slot.is_setting]
    shape = a_shape(draw, roles[0])
    example = dict.fromkeys(roles, shape)
    if len(roles) > 1:
        smaller = {
            "none": shape,
            "scalar": (1,) * draw.slots[roles[-1]].ranks[0],
            "channels": shape[-1:],
            "rows": (*shape[:-1], 1),
            "both": tuple(size if axis % 2 else 1 for axis, size in enumerate(shape)),
            "channels at full rank": (*[1] * (len(shape) - 1), shape[-1]),
        }
        kind = draw.choice("broadcast", [*smaller, "none"])
        first, second = draw.choice("order", [roles[-2:], roles[:-3:-1]])
        example[second] = smaller[kind]
        if kind == "both" and not draw.given:
            example[first] = tuple(1 if axis % 2 else size for axis, size in enumerate(shape))
    return example


def along_an_axis(draw: Draw) -> Example:
    shape = a_shape(draw)
    return {"x": shape, "axis": an_axis(draw, len(shape))}


def in_equal_parts(draw: Draw, count: int) -> Example:
    """A tensor and an axis of it whose length is a multiple of `count`."""
    shape = a_shape(draw)
    axis = an_axis(draw, len(shape))
    if not draw.given:
        return {"x": resized(shape, axis, shape[axis] * count), "axis": axis}
    others = [other for other, size in enumerate(shape) if size % count == 0]
    return {"x": shape, "axis": others[-1] if others and shape[axis] % count else axis}


def over_axes(draw: Draw) -> Example:
    shape = a_shape(draw)
    rank, kind = len(shape), draw.choice("reduced", ("inner", "last", "any") if draw.is_usual else ("any",))
    if kind == "any":
        axes = draw.random.permutation(rank)[: draw.choice("axes", (1, 2, 3, 4))]
    else:
        axes = np.arange(1, rank - 1) if kind == "inner" and rank > 2 else np.array([rank - 1])
    return {"x": shape, "axes": (axes - rank * draw.choice("from the end", (False, True))).tolist()}


def an_axis(draw: Draw, rank: int, from_end: bool = True) -> int:
    axis = (rank - 1 - draw.choice("axes after the axis", (0, 1, 2, 3, 0) if draw.is_usual else (0, 1, 2, 3))) % rank
    return axis - rank if from_end and draw.choice("from the end", (False, True)) else axis


def image_sides(draw: Draw) -> Shape:
    """The height and width of the image that is the main operand."""
    first = 2 if draw.setting("nchw", False) else 1
    return tuple(draw.size(side, IMAGE_SIDES, at) for at, side in enumerate(SIDES, first))


def image_depth(draw: Draw, summed: bool = False, biased: bool = False) -> int:
    return draw.size("channels", CHANNELS, 1 if draw.setting("nchw", False) else 3, summed, biased)


def an_image(draw: Draw, spatial: Sequence[int], depth: int, batch_multiple: int = 1) -> Shape:
    """The shape of an image in the layout that the operation has."""
    batch = draw.size("batch", BATCHES, at=0) * batch_multiple
    return laid_out((batch, *spatial, depth), draw.setting("nchw", False))


def any_image(draw: Draw) -> Example:
    return {"x": an_image(draw, image_sides(draw), image_depth(draw))}


def a_window(draw: Draw, usual: Sequence[Shape]) -> Shape:
    """The height and width of a filter, or of a pool's window."""
    chosen = draw.choice("window", usual) if draw.is_usual else (0, 0)
    return tuple(
        draw.size(f"window {side}", [length] if length else []) for side, length in zip(SIDES, chosen, strict=True)
    )


def some_steps(draw: Draw, group: str, usual: Sequence[Shape]) -> Example:
    """A stride or a dilation, by role. It is 1 if the signature ends before it."""
    roles = [f"{group}.{side}" for side in SIDES]
    if draw.is_usual and roles[0] in draw.slots:
        return dict(zip(roles, draw.choice(group, usual), strict=True))
    return {role: draw.setting(role, 1) for role in roles}
