"""Resizing images. Coordinates are computed in float32, whose rounding decides which cell is the nearest."""

import itertools
from typing import Annotated, NamedTuple, TypeAlias

import numpy as np

from nnspec.kernels.fixed_point import shift_right
from nnspec.kernels.floats import round_away
from nnspec.kernels.window import tiles
from nnspec.model.arithmetic import Arithmetic
from nnspec.model.dtypes import Array, Shape
from nnspec.model.errors import require
from nnspec.model.graph import Value
from nnspec.operators.nnapi.declaration import Quirk, operator
from nnspec.operators.nnapi.examples import SIDES, Draw, Example, any_image, image_sides
from nnspec.operators.nnapi.operands import POSITIVE_REAL, SAME_QUANTIZATION, Flag, Image, Slot, integer, pair, rank
from nnspec.operators.nnapi.quantization import wide
from nnspec.operators.nnapi.shapes import enforce, from_nhwc, laid_out, nhwc_shape, reserve, to_nhwc
from nnspec.operators.nnapi.types import FLOAT, INT8, INT32, QUANT8, SYMM16, UINT8, only
from nnspec.operators.registry import Trait

_TILE = 1 << 16  # elements
FRACTION_BITS = 10
_BOTH_FLAGS = "align corners and half pixel centers are both set, expected at most one"


def _two_sizes(sizes: Value) -> Shape:
    require(sizes.size == 2, f"has {sizes.size} values, expected a height and a width")
    return tuple(sizes.data.tolist())


_SIZE_TENSOR = Slot(only(INT32), rank(1), read=_two_sizes, is_setting=True, is_litert_only=True)
Size: TypeAlias = Annotated[
    tuple[float, float], pair(integer(least=1), width_first=True), pair(POSITIVE_REAL, width_first=True), _SIZE_TENSOR
]
"""The new (height, width) as integers, or the factors to them as floats."""


class Sampling(NamedTuple):
    """How one axis of `size` cells becomes one of `new_size`."""

    size: int
    new_size: int
    align_corners: bool
    half_pixel: bool

    def nearest(self) -> Array:
        """The cell that each new one copies."""
        positions = self._positions()
        return np.minimum(round_away(positions) if self.align_corners else positions, self.size - 1).astype(np.intp)

    def neighbours(self) -> tuple[Array, Array, Array]:
        """The two cells that each new one lies between, and the second one's float32 weight."""
        positions = self._positions() - np.float32(0.5 if self.half_pixel else 0)
        lower, upper = (np.clip(bound(positions), 0, self.size - 1) for bound in (np.floor, np.ceil))
        return lower.astype(np.intp), upper.astype(np.intp), positions - lower

    def fixed_point_steps(self) -> tuple[int, int]:
        """In LiteRT's integer kernel, new cell `i` lies at `(i * step + offset) / 2**10`."""
        ends = int(self.align_corners and self.new_size > 1)
        step = (((self.size - ends) << FRACTION_BITS) + (self.new_size - ends) // 2) // (self.new_size - ends)
        return step, step // 2 - (1 << (FRACTION_BITS - 1)) if self.half_pixel else 0

    def fixed_point_neighbours(self) -> tuple[Array, Array, Array]:
        """Like `neighbours`, with weights in units of 2**-10."""
        step, offset = self.fixed_point_steps()
        positions = np.clip(np.arange(self.new_size) * step + offset, 0, (self.size - 1) << FRACTION_BITS)
        lower = positions >> FRACTION_BITS
        return lower, np.minimum(lower + 1, self.size - 1), positions - (lower << FRACTION_BITS)

    def _positions(self) -> Array:
        ends = int(self.align_corners and self.new_size > 1)
        step = np.float32(self.size - ends) / np.float32(self.new_size - ends)
        return (np.arange(self.new_size, dtype=np.float32) + np.float32(0.5 if self.half_pixel else 0)) * step


def samplings(x: Value, size: tuple[float, float], nchw: bool, align_corners: bool, half_pixel: bool) -> list[Sampling]:
    """For the height and for the width."""
    batch, height, width, depth = nhwc_shape(x, nchw)
    new = _new_size((height, width), size)
    require(min(new) > 0, f"the output has height and width {list(new)}, expected 1 or more")
    reserve((batch, *new, depth))
    return [Sampling(*sizes, align_corners, half_pixel) for sizes in zip((height, width), new, strict=True)]


def _new_size(spatial: Shape, size: tuple[float, float]) -> Shape:
    scaled = np.nan_to_num(np.multiply(spatial, size, dtype=np.float32)) if isinstance(size[0], float) else size
    return tuple(map(int, scaled))


def _resized_shape(x: Value, size: tuple[float, float], nchw: bool) -> Shape:
    batch, height, width, depth = nhwc_shape(x, nchw)
    return laid_out((batch, *_new_size((height, width), size), depth), nchw)


def _example(draw: Draw) -> Example:
    example = any_image(draw)
    by_factor = "size.width" in draw.slots and isinstance(draw.slots["size.width"].options[0], float)
    for side, old in zip(SIDES, image_sides(draw), strict=True):
        if draw.is_usual:
            factor = draw.choice("factor", (2.0, 4.0, 2.0, 0.5))
            example[f"size.{side}"] = factor if by_factor else max(int(old * factor), 1)
        elif by_factor:
            example[f"size.{side}"] = draw.choice(f"{side} factor", (1.0, 2.0, 0.5, 1.5, 4.0))
        else:
            example[f"size.{side}"] = draw.size(f"new {side}")
    return example | {"size": [example[f"size.{side}"] for side in SIDES]}


def _signed_twin_is_off(x: Value, size: tuple[float, float], nchw: bool, align_corners: bool, half_pixel: bool) -> bool:
    """Whether the same real numbers in int8 give a result that is more than one step from that in uint8."""
    if x.dtype not in UINT8 or not x.size:
        return False
    image, axes = to_nhwc(x.data, nchw).astype(np.int16), samplings(x, size, nchw, align_corners, half_pixel)
    return bool(np.abs(_blend_in_floats(image - 128, *axes) + 128 - _blend_in_floats(image, *axes)).max() > 1)


_CORNERS_CAME_LATER = {"V1_3": lambda align_corners: align_corners}


@operator(
    "RESIZE_NEAREST_NEIGHBOR",
    FLOAT | QUANT8,
    SAME_QUANTIZATION,
    shape=_resized_shape,
    later=_CORNERS_CAME_LATER,
    traits=Trait.REPEATABLE | Trait.UNSCALED,
    litert=SYMM16,
    example=_example,
)
def resize_nearest_neighbor(
    x: Image, size: Size, nchw: Flag, align_corners: Flag = False, half_pixel: Flag = False, *, litert: bool
) -> Array:
    require(litert or not (align_corners and half_pixel), _BOTH_FLAGS)
    rows, columns = (sampling.nearest() for sampling in samplings(x, size, nchw, align_corners, half_pixel))
    return from_nhwc(to_nhwc(x.data, nchw)[:, rows[:, np.newaxis], columns], nchw)


@operator(
    "RESIZE_BILINEAR",
    FLOAT | QUANT8,
    SAME_QUANTIZATION,
    shape=_resized_shape,
    since="V1_0",
    later={"V1_2": lambda x, size: x.dtype in UINT8 or size[0].dtype.is_float, **_CORNERS_CAME_LATER},
    litert=SYMM16,
    example=_example,
    quirks=[Quirk("is two off on the signed twin that QuantizationCouplingTest derives", _signed_twin_is_off)],
)
def resize_bilinear(
    x: Image,
    size: Size,
    nchw: Flag = False,
    align_corners: Flag = False,
    half_pixel: Flag = False,
    *,
    arithmetic: Arithmetic,
) -> Array:
    """Integers gain a half and are cut toward zero, so most negative ones end one above the nearest."""
    enforce(not (align_corners and half_pixel), _BOTH_FLAGS)
    vertical, horizontal = samplings(x, size, nchw, align_corners, half_pixel)
    if blends_in_fixed_point(x, arithmetic):
        sums = _blend(_blend(to_nhwc(wide(x), nchw), 1, vertical), 2, horizontal)
        return from_nhwc(shift_right(sums, 2 * FRACTION_BITS), nchw)
    return from_nhwc(_blend_in_floats(to_nhwc(x.data, nchw), vertical, horizontal), nchw)


def _blend_in_floats(image: Array, vertical: Sampling, horizontal: Sampling) -> Array:
    """Each corner times its row's weight and then its column's, in float32. Integers gain a half and are cut."""
    (top, bottom, down), (left, right, across) = vertical.neighbours(), horizontal.neighbours()
    batch, _, _, depth = image.shape
    result = np.empty((batch, len(top), len(left), depth), image.dtype)
    sides = [
        (columns, np.repeat(weights, depth).reshape(-1, depth))
        for columns, weights in ((left, 1 - across), (right, across))
    ]
    for [band] in tiles(top.shape, _TILE // max(result[:, 0].size, 1)):
        halves = ((top[band], 1 - down[band]), (bottom[band], down[band]))
        rows = [image[:, at].astype(np.float32) * weights[:, np.newaxis, np.newaxis] for at, weights in halves]
        blended = np.zeros(result[:, band].shape, np.float32)
        for (columns, weights), half in itertools.product(sides, rows):
            corner = half.take(columns, axis=2)
            blended += np.multiply(corner, weights, out=corner)
        result[:, band] = blended if image.dtype.kind == "f" else np.add(blended, np.float32(0.5), out=blended)
    return result


def blends_in_fixed_point(x: Value, arithmetic: Arithmetic) -> bool:
    return arithmetic.is_litert and x.dtype in INT8 | SYMM16


def _blend(image: Array, axis: int, sampling: Sampling) -> Array:
    lower, upper, weights = sampling.fixed_point_neighbours()
    weights = weights.reshape(-1, *[1] * (3 - axis))
    return np.asarray(image.take(lower, axis) * ((1 << FRACTION_BITS) - weights) + image.take(upper, axis) * weights)
